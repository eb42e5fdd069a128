"""Tables with a column for each series, or for each period, stacked into one reading a row."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from zoo.data.ingest.cells.names import MONTHS, plain
from zoo.data.ingest.cells.numbers import Numbers
from zoo.data.ingest.frames import PolarsTable
from zoo.data.ingest.table import Coded, Selection, Table

if TYPE_CHECKING:
    import polars as pl


class _EndToEnd(PolarsTable):
    """Some columns of a table as one column of text."""

    def __init__(self, source: Table, names: list[str]) -> None:
        import polars as pl

        cells = pl.concat([source.text(name) for name in names], rechunk=False)
        super().__init__(cells.to_frame(f"{names[0]} to {names[-1]}"), source.name)
        self.source, self.names = source, names
        self.notes, self.separator = source.notes, source.separator

    def where(self, row: int) -> str:
        column, row = divmod(row, self.source.height)
        return f"{self.source.where(row)} under {self.names[column]!r}"


class Stacked(Selection):
    """The `stacked` columns end to end as `y`, their labels in `key`, and the other columns repeated."""

    def __init__(self, numbers: Numbers, stacked: dict[str, str], key: str, numbered: bool = False) -> None:
        source = numbers.table
        super().__init__(source, np.tile(np.arange(source.height), len(stacked)))
        codes, labels = Coded.of(list(stacked.values()))
        if key in ("unique_id", "column") or all(source.native(name) is not None for name in stacked):
            values = np.concatenate([numbers.target(name) for name in stacked])
        else:  # Columns that are times hold one quantity, so its marks and units are judged on them all.
            joined = numbers.over(_EndToEnd(source, list(stacked)))
            values = joined.target(next(iter(joined.table.columns)), "y")
            numbers.thousands = joined.thousands
        own = {key: Coded(codes.repeat(source.height), labels), "y": values}
        self.own = Table(own | ({"unique_id": self.rows} if numbered else {}), self.height)
        self.columns = (
            dict.fromkeys(name for name in source.columns if name not in stacked) | self.own.columns
        )

    def native(self, name: str) -> np.ndarray | None:
        return self.own.native(name) if name in self.own.columns else super().native(name)

    def coded(self, name: str) -> Coded:
        return self.own.coded(name) if name in self.own.columns else super().coded(name)

    def text(self, name: str) -> pl.Series:
        return self.own.text(name) if name in self.own.columns else super().text(name)

    def is_category(self, name: str) -> bool:
        return name not in self.own.columns and super().is_category(name)


def periods_across(names: Sequence[str]) -> dict[str, str]:
    """The names that are times, if most are, each with its label."""
    if sum(bool(re.search(r"\d\d", name)) for name in names) < max(2, len(names) / 3):
        return {}
    from zoo.data.ingest.cells import dates

    kinds = dates.label_frequencies(list(names))
    groups = (
        [name for name, kind in zip(names, kinds, strict=True) if kind == one]
        for one in set(kinds) - {None} or {None}
    )
    times = {name for group in groups if len(group) > 1 for name in _in_time_order(group)}
    return {name: name for name in names if name in times} if len(times) >= max(2, len(names) / 3) else {}


def _in_time_order(names: list[str]) -> list[str]:
    """Those of the names that are times, if they run forward or backward."""
    import polars as pl

    from zoo.data.ingest.cells import dates

    readings, clock, _ = dates.parse(pl.Series(names, dtype=pl.String))
    for reading in readings:
        fits = (reading.days > -300 * 365 * 86_400e6) & (reading.days < 200 * 365 * 86_400e6)
        gaps = np.diff(reading.days[fits] + np.nan_to_num(clock[fits]))
        if len(gaps) and ((gaps > 0).all() or (gaps < 0).all()):
            return [name for name, fit in zip(names, fits, strict=True) if fit]
    return []


def steps_across(names: Sequence[str]) -> dict[str, str]:
    """Names such as d_1, d_2, d_3, each with its number."""
    numbers = {name: match[1] for name in names if (match := re.fullmatch(r"[A-Za-z]*[_ ]?(\d+)", name))}
    counted = len(numbers) >= max(8, len(names) / 2) and (np.diff([*map(int, numbers.values())]) == 1).all()
    return numbers if counted else {}


def parts_across(names: Sequence[str]) -> tuple[str, dict[str, str]] | None:
    """The months or quarters of a year, or the hours of a day: which part they are, and their labels."""
    months = {name: name for name in names if plain(name) in MONTHS}
    if len({MONTHS[plain(name)] for name in months}) == len(months) == 12:
        return "month", months
    quarters = {name: name for name in names if re.fullmatch(r"(q|qtr|quarter)[1-4]", plain(name))}
    if len(quarters) == 4:
        return "quarter", quarters
    clocks = {name: name for name in names if re.fullmatch(r"\d\d?:\d\d(:00)?", name)}
    if len(clocks) >= 12:
        return "hour", clocks
    hours = {
        name: match[2] for name in names if (match := re.fullmatch(r"(h|he|hr|hour)(\d\d?)", plain(name)))
    }
    return ("hour", hours) if len(hours) == 24 else None
