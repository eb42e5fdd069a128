"""Times that are split over columns: a date and an hour, or year, month and day."""

from collections.abc import Callable

import numpy as np
import polars as pl

from zoo.data.ingest.cells import counts, dates, periods
from zoo.data.ingest.cells.names import ENGLISH, FISCAL_YEARS, MONTHS, part_named, plain
from zoo.data.ingest.cells.times import Times, dated
from zoo.data.ingest.table import Table
from zoo.data.timeline.zones import DAY, HOUR, MINUTE, NO_TIME, SECOND
from zoo.messages import InputError, listed


def read_split(
    table: Table, names: tuple[str, ...], read_date: Callable[[str], Times], first_hour: int
) -> Times:
    parts = _parts(table, names)
    date = read_date(parts["date"]) if "date" in parts else dated(_from_parts(table, parts))
    if date.unit is None:
        raise InputError(f"Column {parts['date']!r} of {table.name} holds no dates to add a time of day to.")
    clock = np.zeros(table.height)
    if "hour" in parts:
        clock, first_hour = _hours(table, parts["hour"], first_hour)
    for part, size in (("minute", MINUTE), ("second", SECOND)):
        if part in parts:
            clock = clock + _numbers(table, parts[part]) * size
    clock = counts.as_int64(clock)
    values = np.where((date.values == NO_TIME) | (clock == NO_TIME), NO_TIME, date.values + clock)
    return date._replace(values=values, unit="us") if date.zone else dated(values, date.format, first_hour)


def year_and_count(table: Table, names: tuple[str, ...]) -> tuple[np.ndarray, str] | None:
    """A year with a week or a fiscal period, as numbers such as 201902, and their format."""
    parts = _parts(table, names)
    if len(parts) != 2 or "year" not in parts:
        return None
    (part,) = parts.keys() - {"year"}
    spans_two_years = table.text(parts["year"]).head(100).str.contains(r"\d[-/]\d").any()
    fiscal = spans_two_years or plain(parts["year"]) in FISCAL_YEARS
    if fiscal and part == "month":
        raise InputError(
            f"In {table.name}, {parts['year']!r} does not say in which calendar year each month lies. Give "
            "a column of dates, or add --time-format rows if the rows are in order."
        )
    if part not in ("week", "period") and not (fiscal and part == "quarter"):
        return None
    numbers = _numbers(table, parts[part])
    values = 100 * _years(table, parts["year"]) + np.where(numbers < 100, numbers, np.nan)
    return values, periods.WEEKS if part == "week" else "steps"


def holds_clock(table: Table, name: str) -> bool:
    return table.native(name) is None and np.isfinite(dates.clock_of(table.sample(name))).sum() > 0.6 * len(
        table.sample(name)
    )


def _parts(table: Table, names: tuple[str, ...]) -> dict[str, str]:
    """What each column is: by its name, or else by its place."""
    kinds = [part_named(name) for name in names]
    highest = np.nanmax(_numbers(table, names[0]), initial=0)
    if "year" not in kinds and not (highest <= 9999 and (len(names) > 2 or 1000 <= highest <= 2200)):
        kinds = ["date", "hour", "minute", "second"][: len(names)]  # type: ignore[assignment]
    elif len(names) == 2 and kinds[1] in (None, "period") and kinds[0] in (None, "year"):
        marks = table.text(names[1]).str.extract(r"^([MQW])\d").drop_nulls().unique().to_list()
        months = kinds == ["year", None] and np.nanmax(_numbers(table, names[1]), initial=0) <= 12
        usual = "month" if months and plain(names[0]) not in FISCAL_YEARS else "period"
        kinds = ["year", {"M": "month", "Q": "quarter", "W": "week"}.get("".join(marks), usual)]
    elif None in kinds:
        kinds = ["year", "month", "day", "hour", "minute", "second"][: len(names)]  # type: ignore[assignment]
    if len(set(kinds)) != len(names):
        raise InputError(
            f"Cannot make one time of the columns {listed(names)}. Give a date and an hour, or year, month, "
            "day and so on, in that order."
        )
    return {str(kind): name for kind, name in zip(kinds, names, strict=True)}


def _years(table: Table, name: str) -> np.ndarray:
    year = _numbers(table, name)
    if np.nanmax(year, initial=0) < 100:
        if plain(name) in FISCAL_YEARS:
            return year + 2000
        raise InputError(f"Column {name!r} of {table.name} holds no calendar years. Write them in full.")
    if np.isnan(year).mean() > 0.3 and not np.isnan(year[0]):
        table.notes.append(f"Carried each value of {name!r} down over the blanks under it.")
        year = year[np.maximum.accumulate(np.where(np.isnan(year), 0, np.arange(len(year))))]
    return year


def _from_parts(table: Table, parts: dict[str, str]) -> np.ndarray:
    if {"week", "period"} & parts.keys():
        raise InputError(
            f"Cannot make one time of the columns {listed(parts.values())}. A week or a period goes with a "
            "year alone."
        )
    fields = {part: _numbers(table, name) for part, name in parts.items() if part not in ("year", "hour")}
    year = _years(table, parts["year"])
    if "month" in fields or "quarter" in fields:
        month = fields["month"] if "month" in fields else fields["quarter"] * 3 - 2
        return counts.from_fields(year, month, fields.get("day", np.ones(1)))
    new_year = counts.from_fields(year)
    days = fields.get("day of year", fields.get("day", np.ones(1))) - 1
    return np.where(
        (new_year == NO_TIME) | ~(np.abs(days) < 372), NO_TIME, new_year + counts.as_int64(days) * DAY
    )


def _hours(table: Table, name: str, first_hour: int) -> tuple[np.ndarray, int]:
    if holds_clock(table, name):
        codes, cells = table.coded(name)
        return np.append(dates.clock_of(pl.Series(list(map(str, cells)))), np.nan)[codes], 0
    hours = _numbers(table, name)
    low, high = np.nanmin(hours, initial=np.inf), np.nanmax(hours, initial=0)
    if 100 <= high <= 2400 and not (hours % 100 >= 60).any():
        return hours // 100 * HOUR + hours % 100 * MINUTE, 0
    if high > 25 or low < 0 or low > high:
        worst = table.text(name)[int(np.nan_to_num(hours).argmax())] or ""
        raise InputError(
            f"Column {name!r} of {table.name} should hold hours of the day, but has "
            f"{worst[:40]!r}. Name the time column(s) with --time."
        )
    if low >= 1 and (high >= 24 or first_hour):
        table.notes.append(f"{name!r} runs from 1 to 24, so hour 1 is taken to begin at 00:00.")
        return (np.minimum(hours, 24) - 1) * HOUR, 1
    return hours * HOUR, 0


def _numbers(table: Table, name: str) -> np.ndarray:
    """Also from month names, Q1, M01, H24 and FY2019/20."""
    values = table.native(name)
    if values is not None:
        return values.astype(np.float64) if values.dtype.kind != "M" else np.full(table.height, np.inf)
    codes, cells = table.coded(name)
    texts = [
        str(ENGLISH.index(MONTHS[word]) + 1) if (word := plain(str(c))) in MONTHS else str(c) for c in cells
    ]
    digits = pl.Series(texts, dtype=pl.String).str.extract(r"^\pL{0,7}\s?(\d+(\.\d+)?)([-/]\d{2,4})?$")
    numbers = digits.cast(pl.Float64, strict=False).to_numpy()
    return np.append(numbers, np.nan)[codes] if np.isfinite(numbers).any() else np.full(table.height, np.inf)
