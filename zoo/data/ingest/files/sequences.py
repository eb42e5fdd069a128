"""Formats with a whole series on each line: Monash's `.tsf`, and the JSON Lines of GluonTS."""

import re
from typing import Any

import numpy as np

from zoo.data.ingest.cells.times import read_times
from zoo.data.ingest.table import Coded, Table, Upload, from_records
from zoo.data.ingest.ts_file import values_of
from zoo.data.timeline.frequency import parse_freq
from zoo.data.timeline.grid import MONTH
from zoo.data.timeline.zones import DAY, NO_TIME
from zoo.messages import InputError

_TSF = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*+)*+@(?:relation|attribute)\s")
_TSF_TIME = re.compile(r"^(\d{4}-\d\d-\d\d) (\d\d)-(\d\d)-(\d\d)$")


class Sequences(Table):
    """Series that give only their start. `ds` counts their steps until a frequency dates them."""

    def __init__(self, fixed: Table, moving: list[dict[str, np.ndarray]], freq: str | None) -> None:
        """`fixed` has a row for each series, and `moving` its sequences by name."""
        self.fixed, self.freq = fixed, freq
        sizes = [max(map(len, sequences.values())) for sequences in moving]
        self.series = np.arange(len(moving)).repeat(sizes)
        columns: dict[str, Any] = {"unique_id": self.series, "ds": np.concatenate([*map(np.arange, sizes)])}
        for name in fixed.columns.keys() - {"start"}:
            codes, values = fixed.coded(name)
            native = fixed.native(name)
            columns[name] = Coded(codes[self.series], values) if native is None else native[self.series]
        for name in dict.fromkeys(name for sequences in moving for name in sequences):
            parts = [sequences.get(name, np.zeros(0)) for sequences in moving]
            padded = (
                np.append(part, [np.nan] * (size - len(part)))
                for part, size in zip(parts, sizes, strict=True)
            )
            columns[name] = np.concatenate([*padded])
        super().__init__(columns, len(self.series), fixed.name)

    def at_frequency(self, freq: str | None) -> Table:
        if "start" not in self.fixed.columns or (freq or "").isdecimal():
            return self
        if not (freq := self.freq or freq):
            raise InputError(
                f"{self.name} says when each series starts, but not how long a step is. Give that with "
                "--freq 1h, --freq 1d, --freq 1mo or the like, or --freq 1 for steps without dates."
            )
        starts = read_times(self.fixed, ("start",), None, None)
        if starts.unit is None or (starts.values == NO_TIME).any():
            raise InputError(f"The start of a series in {self.name} is no date. Write it like 2024-01-31.")
        grid = parse_freq(freq, starts.zone, False)
        firsts = grid.locate(starts.values)
        if grid.unit == "month":  # A series that starts on a month's last day keeps to the last.
            at_end = grid.locate(starts.values + DAY) % MONTH < DAY
            firsts = np.where(at_end, firsts + (30 - firsts % MONTH // DAY) * DAY, firsts)
        times = grid.times(firsts[self.series], self.columns["ds"])
        dates = starts.unit == "D" and (grid.seconds or 0) >= 86_400
        table = Table(
            self.columns | {"ds": times.astype("datetime64[D]") if dates else times}, self.height, self.name
        )
        table.notes, table.zones = self.notes, {"ds": starts.zone}
        return table


def is_tsf(content: bytes) -> bool:
    return _TSF.match(content) is not None


def read_tsf(file: Upload, text: str) -> Table:
    """After `@data`, a line has the attributes with colons between, and then the values."""
    attributes, tags, records, moving = [], {}, [], []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line[0] == "#":
            continue
        if "@data" not in tags:
            tag, *words = line.split()
            tags[tag] = " ".join(words)
            attributes += words[:1] * (tag == "@attribute")
            continue
        *cells, values = line.split(":")
        try:
            if len(cells) != len(attributes):
                raise ValueError(f"has {len(cells)} attribute(s), but the header names {len(attributes)}")
            moving.append({"y": values_of(values)})
        except ValueError as error:
            raise InputError(f"Line {number} of {file.name} {error}. Correct that line.") from None
        names = [
            {"series_name": "unique_id", "start_timestamp": "start"}.get(name, name) for name in attributes
        ]
        records.append(
            {name: _TSF_TIME.sub(r"\1 \2:\3:\4", cell) for name, cell in zip(names, cells, strict=True)}
        )
    if not records:
        raise InputError(f"{file.name} has no series: they should follow a line that reads @data.")
    freq = tags.get("@frequency", "").replace("half_hourly", "30min").replace("_", "")
    table = Sequences(from_records(records, file.name), moving, freq or None)
    if tags.get("@horizon", "").isdecimal():
        table.notes.append(f"The file proposes --horizon {tags['@horizon']}.")
    return table


def is_gluonts(records: list[dict[str, Any]]) -> bool:
    return bool(records) and all(isinstance(record.get("target"), list) for record in records)


def read_gluonts(records: list[dict[str, Any]], name: str) -> Table:
    """A field with several features gives a column for each, such as `feat_static_cat_0`."""
    fixed, moving = [], []
    for number, record in enumerate(records, 1):
        cells: dict[str, Any] = {}
        sequences: dict[str, np.ndarray] = {}
        for key, value in record.items():
            if not isinstance(value, list):
                cells["unique_id" if key == "item_id" and value is not None else key] = value
            elif "static" in key:
                cells |= {f"{key}_{place}": cell for place, cell in enumerate(value)}
            else:
                try:
                    values = np.array(value, float)  # Missing values are written "NaN".
                except (TypeError, ValueError, OverflowError):
                    values = np.zeros(())
                if values.ndim not in (1, 2) or not values.size:
                    raise InputError(f"In series {number} of {name}, {key!r} should be a list of numbers.")
                rows = {f"{key}_{place}": row for place, row in enumerate(values)} if values.ndim == 2 else {}
                sequences |= rows or {"y" if key == "target" else key: values}
        fixed.append(cells)
        moving.append(sequences)
    return Sequences(from_records(fixed, name), moving, None)
