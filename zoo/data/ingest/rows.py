"""A table's chosen columns as plain arrays, a row for each reading, sorted by series and time."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from zoo.data.ingest.cells.counts import EPOCHS
from zoo.data.ingest.cells.numbers import Numbers
from zoo.data.ingest.cells.times import Times
from zoo.data.ingest.table import Coded, Table, as_label
from zoo.data.schema import Schema
from zoo.data.timeline.zones import NO_TIME, to_instants
from zoo.messages import InputError, listed


@dataclass
class Rows:
    table: Table
    series: np.ndarray  # [rows]: positions in `ids`
    times: np.ndarray  # [rows] int64
    values: dict[str, np.ndarray]  # targets and covariates, as a Panel holds them
    ids: np.ndarray
    keys: dict[str, np.ndarray] = field(default_factory=dict)
    labels: dict[str, np.ndarray] = field(default_factory=dict)
    unit: str | None = None  # of the times as they came; None for integer steps
    zone: str | None = None
    has_ids: bool = True
    counted: bool = False  # the times only number each series' rows from 0
    origins: np.ndarray | None = None  # each row's place in the table, once they have been moved

    def __len__(self) -> int:
        return len(self.series)

    def take(self, chosen: np.ndarray) -> "Rows":
        return replace(
            self,
            series=self.series[chosen],
            times=self.times[chosen],
            values={name: values[chosen] for name, values in self.values.items()},
            origins=chosen if self.origins is None else self.origins[chosen],
        )

    def without(self, unwanted: np.ndarray) -> "Rows":
        """The other rows. A series that has none left is gone."""
        rows = self.take(np.flatnonzero(~unwanted))
        series, used = Coded.of_array(rows.series).in_order()
        keys = {name: key[used] for name, key in self.keys.items()}
        return replace(rows, series=series, ids=self.ids[used], keys=keys)

    def where(self, row: int) -> str:
        place = self.table.where(int(row if self.origins is None else self.origins[row]))
        return place + (f", series {as_label(self.ids[self.series[row]])}" if len(self.ids) > 1 else "")

    @cached_property
    def follows(self) -> np.ndarray:
        """[rows - 1]: the next row is of the same series."""
        return self.series[1:] == self.series[:-1]

    @property
    def bounds(self) -> np.ndarray:
        """[series + 1]: where each series' rows begin."""
        return self.series.searchsorted(np.arange(len(self.ids) + 1, dtype=self.series.dtype))


def collect(
    numbers: Numbers, schema: Schema, sources: dict[str, str], times: Times, zone: str | None
) -> Rows:
    """`sources` gives the columns that the table calls something else. The times are brought into `zone`."""
    table = numbers.table
    values = {name: numbers.target(sources.get(name, name), name) for name in schema.targets}
    labels = {}
    for covariate in schema.covariates:
        column = sources.get(covariate.name, covariate.name)
        if covariate.categorical:
            values[covariate.name], labels[covariate.name] = _categories(table.coded(column).in_order())
        else:
            values[covariate.name] = numbers.read(column, covariate.name)
    series, keys = _series(table, schema.id)
    zone = zone if times.unit else None
    rows = Rows(table, series.codes, times.values, values, series.values, keys, labels, times.unit, zone)
    rows.has_ids, rows.counted = bool(schema.id), times.format == "rows"
    if rows.times.min() == NO_TIME or rows.series.min() < 0:
        rows = _without_unplaced(rows, schema)
    newest_first = rows.times[0] > rows.times[-1]
    rows = in_order(rows.take(np.arange(len(rows))[::-1]) if newest_first and len(rows.ids) == 1 else rows)
    if rows.counted:
        rows.times = np.arange(len(rows)) - rows.bounds[rows.series]
    elif zone and not times.zone and times.format not in EPOCHS:
        # When clocks go back, a time comes twice. Its second row is the later one.
        again = np.concatenate([[False], rows.follows & (rows.times[1:] == rows.times[:-1])])
        rows.times = np.where(again, to_instants(rows.times, zone, later=True), to_instants(rows.times, zone))
        rows = in_order(rows)
    return rows


def in_order(rows: Rows) -> Rows:
    """Rows that tie keep the table's order."""
    series, times = rows.series, rows.times
    if ((series[1:] > series[:-1]) | (rows.follows & (times[1:] >= times[:-1]))).all():
        return rows
    ticks = times - times.min()
    ticks //= max(np.gcd.reduce(ticks), 1)
    span = int(ticks.max()) + 1
    if span * len(rows.ids) * len(rows) >= 2**63:
        return rows.take(np.lexsort((times, series)))
    # Sorting one number that ends in the row's place is several times quicker than sorting by two keys.
    ticks += series.astype(np.int64) * span
    ticks *= len(rows)
    ticks += np.arange(len(rows))
    ticks.sort()
    ticks %= len(rows)
    return rows.take(ticks)


def ties_by_value(rows: Rows) -> Rows:
    """Rows of one series and time in the order of their values, so that the table's order changes nothing."""
    ties = rows.follows & (rows.times[1:] == rows.times[:-1])
    if not ties.any():
        return rows
    tied = np.flatnonzero(np.append(ties, False) | np.append(False, ties))
    groups = np.cumsum(np.append(True, ~ties))[tied]
    order = np.arange(len(rows))
    order[tied] = tied[np.lexsort([*(values[tied] for values in rows.values.values()), groups])]
    return rows.take(order)


def _categories(column: Coded) -> tuple[np.ndarray, np.ndarray]:
    places = {"": 0}
    codes = [places.setdefault(as_label(value), len(places)) for value in column.values]
    return np.array([*codes, 0], np.int32)[column.codes], np.array(list(places), object)


def _series(table: Table, names: tuple[str, ...]) -> tuple[Coded, dict[str, np.ndarray]]:
    if not names:
        return Coded(np.zeros(table.height, np.int32), np.array(["series"], object)), {}
    parts = [table.coded(name).in_order() for name in names]
    if len(parts) == 1:
        return parts[0], {}
    # A part may be blank, as the province of a country that has none.
    codes = parts[0].codes
    for part in parts[1:]:
        codes = Coded.of_array(codes.astype(np.int64) * (len(part.values) + 1) + part.codes).in_order().codes
    samples = np.zeros(codes.max() + 1, np.int64)
    samples[codes] = np.arange(len(codes))
    keys = {
        name: (values if cells.min() >= 0 else np.array([*values.tolist(), None], object))[cells[samples]]
        for name, (cells, values) in zip(names, parts, strict=True)
    }
    return Coded(codes, np.array(joined_ids(keys.values()), object)), keys


def joined_ids(parts: Iterable[np.ndarray]) -> list[str]:
    """The parts of each compound id as one text, such as `store/item`."""
    return ["/".join(map(_escaped, key)) for key in zip(*parts, strict=True)]


def _escaped(part: object) -> str:
    return "" if part is None else as_label(part).replace("\\", "\\\\").replace("/", "\\/")


def _without_unplaced(rows: Rows, schema: Schema) -> Rows:
    table = rows.table
    timeless = rows.times == NO_TIME
    nameless = np.flatnonzero((rows.series < 0) & ~timeless)
    if len(nameless):
        raise InputError(
            f"In {table.name}, {listed(map(repr, schema.id))} is empty on {table.where(nameless[0])} "
            f"({len(nameless):,} such rows), so the series is unknown. Fill it in, or remove those rows. "
            "If the column names no series, add --id none."
        )
    lost = np.flatnonzero(timeless)
    time = [table.text(name).gather(lost[:3]).fill_null("") for name in schema.time if name in table.columns]
    examples = listed(
        f"{' '.join(cells)[:40]!r} on {table.where(row)}" for row, *cells in zip(lost[:3], *time, strict=True)
    )
    if len(lost) > max(min(3, len(rows) // 4), len(rows) // 20):
        raise InputError(
            f"In {table.name}, {len(lost):,} of {len(rows):,} rows have no readable time, such as "
            f"{examples}. Correct them, give their spelling with --time-format, or name another column with "
            "--time."
        )
    table.notes.append(f"Dropped {len(lost):,} row(s) without a readable time: {examples}.")
    return rows.without(timeless)
