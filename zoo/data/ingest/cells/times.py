"""A table's time column, or the columns it is split over, as int64."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from zoo.data.ingest.cells import counts, periods
from zoo.data.ingest.table import Table
from zoo.data.timeline.zones import DAY, NO_TIME
from zoo.messages import InputError

DATES = "dates"  # as a usual format: any spelling, but not steps
_ISO = re.compile(r"(?:[12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?\n)+")
_DESCRIPTIONS = {
    "%Y": "years",
    "excel": "Excel's day counts",
    "decimal-year": "years with fractions",
    **{format: f"Unix time in {format[6:]} (UTC)" for format in counts.EPOCHS},
}


class Times(NamedTuple):
    values: np.ndarray  # integer steps, or microseconds since 1970 (UTC if zoned); NO_TIME where unreadable
    unit: str | None = None  # NumPy's name for the unit they came in; None for steps
    zone: str | None = None
    format: str | None = None  # as --time-format would give it; "rows" if only their order counts
    first_hour: int = 0


@np.errstate(all="ignore")  # numbers that are no times, such as 1e999, come out as NO_TIME
def read_times(
    table: Table, names: tuple[str, ...], given: str | None, usual: str | None, first_hour: int = 0
) -> Times:
    """`given` is the user's format. `usual`, the training table's, settles what this one leaves open."""
    if not names:
        return Times(np.arange(table.height), format="rows")
    if "rows" in (given, usual) and given in (None, "rows"):
        return Times(_order(table, names), format="rows")
    if len(names) > 1:
        from zoo.data.ingest.cells.split import read_split, year_and_count

        if (numbers := year_and_count(table, names)) is not None:
            values, format = numbers
            return _from_numbers(table, " and ".join(names), values, given, usual, format)
        return read_split(table, names, lambda name: _read_column(table, name, given, usual), first_hour)
    return _read_column(table, names[0], given, usual)


def _order(table: Table, names: tuple[str, ...]) -> np.ndarray:
    """What to sort rows by if each is a step: their times if all can be read, or else their places."""
    kept, order = len(table.notes), np.arange(table.height)
    with suppress(InputError):
        times = read_times(table, names, None, None)
        if (times.unit or times.format == "rows") and times.values.min() > NO_TIME:
            order = times.values
    del table.notes[kept:]
    return order


def dated(values: np.ndarray, format: str | None = None, first_hour: int = 0) -> Times:
    """Times that came without a unit are dates, if they all fall on midnight."""
    return Times(values, "us" if (values[values != NO_TIME] % DAY).any() else "D", None, format, first_hour)


def _read_column(table: Table, name: str, given: str | None, usual: str | None) -> Times:
    values = table.native(name)
    if values is not None and values.dtype.kind == "M":
        unit = np.datetime_data(values.dtype)[0]
        times = values.astype("datetime64[us]", copy=False).view(np.int64)
        return Times(times, unit if unit in ("D", "s", "ms", "ns") else "us", table.zones.get(name))
    if values is not None and (given is None or given in (*counts.FORMATS, "steps")):
        return _from_numbers(table, name, values, given, usual)
    codes, cells = table.coded(name)
    if not given and len(cells) and _ISO.fullmatch("\n".join(texts := list(map(str, cells))) + "\n"):
        with suppress(ValueError):  # the usual case needs no polars
            return dated(np.array([*texts, "NaT"], "datetime64[us]").view(np.int64)[codes])
    from zoo.data.ingest.cells.text_times import TextTimes

    column = TextTimes(table, name, codes, cells)
    if given in (None, "steps", periods.WEEKS) and (counted := column.year_and_count(usual)):
        return _from_numbers(table, name, counted[0], given, usual, counted[1])
    if (numbers := column.numbers(given)) is not None:
        return _from_numbers(table, name, numbers, given, usual)
    values, zone, format = column.times(given, usual)
    return Times(values, "us", zone, format) if zone else dated(values, format)


def _from_numbers(
    table: Table,
    name: str,
    values: np.ndarray,
    given: str | None,
    usual: str | None,
    written: str | None = None,
) -> Times:
    """`written` is the format that the cells or the columns' names show, if they do."""
    fractional = values.dtype.kind == "f"
    known = values[np.isfinite(values)] if fractional else values
    if not len(known):
        return Times(np.full(len(values), NO_TIME))
    settled = usual == "steps" or (
        usual in periods.SHIFTS and known.max() < 220_000 and known.min() > 180_000
    )
    format = given or (usual if usual and settled else written or counts.guess_format(name, known))
    if format in periods.SHIFTS:
        format = _week_format(table, name, known, usual)
    elif not given and not written and format == "steps" and usual not in (None, "steps"):
        # The run has dates. A spreadsheet that lost their formatting leaves its day counts.
        if usual not in counts.EPOCHS and 20_000 <= known.min() <= known.max() <= 80_000:
            format = "excel"
        elif usual in counts.FORMATS:
            format = usual
    if format != "steps":
        if not given and format != usual and format not in periods.SHIFTS:
            meaning = _DESCRIPTIONS.get(format, format)
            table.notes.append(f"Read {name!r} as {meaning}; --time-format steps would keep the numbers.")
        return dated(counts.to_times(values, format), format)
    if not fractional or not (known % 1).any():
        return Times(
            counts.as_int64(values) if fractional else values.astype(np.int64, copy=False), format="steps"
        )
    if (steps := counts.even_steps(values)) is not None:
        table.notes.append(f"Numbered the evenly spaced fractions in {name!r} as whole steps.")
        return Times(steps, format="steps")
    table.notes.append(f"{name!r} holds uneven fractions, so it only orders the rows: each is one step.")
    return Times(
        np.where(np.isfinite(values), np.unique(values, return_inverse=True)[1], NO_TIME), format="rows"
    )


def _week_format(table: Table, name: str, weeks: np.ndarray, usual: str | None) -> str:
    if usual in periods.SHIFTS:
        if (lacking := (periods.mondays(weeks, usual) == NO_TIME) & (weeks % 100 == 53)).any():
            raise InputError(
                f"{table.name} has a week 53 in {int(weeks[lacking][0]) // 100}, which the run's calendar "
                "lacks. Train on a table that holds this week."
            )
        return usual
    format = periods.week_format(weeks)
    how = {
        periods.WEEKS: "ISO weeks, each dated by its Monday",
        "steps": "numbered weeks such as 202453, since they are not ISO weeks, nor all of seven days",
    }.get(format, "weeks dated by a Monday. They are not ISO weeks, whose week 53 comes in other years")
    table.notes.append(f"Read {name!r} as {how}.")
    return format
