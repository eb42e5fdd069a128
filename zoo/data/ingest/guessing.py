"""Which columns are the time, the id and the target, where the table makes it plain."""

import re
from collections.abc import Iterable

import numpy as np

from zoo.data.ingest.cells import counts
from zoo.data.ingest.cells.names import PARTS, TIMES, is_time_name, part_named, plain
from zoo.data.ingest.cells.numbers import Numbers
from zoo.data.ingest.columns import flag
from zoo.data.ingest.table import Coded, Table
from zoo.messages import InputError, listed

_IDS = ("uniqueid", "itemid", "seriesid", "series", "seriesname", "id")
_TARGETS = ("y", "target", "value", "close", "closelast")
_CALENDARS = (("month", "day"), ("day of year",), ("month",), ("week",), ("period",), ("quarter",), ("day",))
_MEASURES = re.compile(
    r"price|temp|sales|revenue|cost|units|quantity|qty|volume|humid|wind|load|demand|promo|rate"
)


def named(table: Table, usual: tuple[str, ...], taken: Iterable[str]) -> tuple[str, ...]:
    """The free column with the first of these names."""
    free = {plain(name): name for name in reversed(table.columns) if name not in taken}
    return next(((free[name],) for name in usual if name in free), ())


def guess_time(table: Table, taken: set[str], loosely: bool = True) -> tuple[str, ...]:
    if "ds" in table.columns:
        return ("ds",)
    free = [name for name in table.columns if name not in taken]
    parts = {part: name for name in reversed(free) if (part := part_named(name))}
    dated = [name for name in free[:100] if _holds_dates(table, name)]
    dated = [] if dated == [parts.get("year")] and len(parts) > 1 else dated  # such as FY2024
    if dated:
        preferred = named(table, TIMES, set(table.columns) - set(dated)) or [
            n for n in dated if is_time_name(n)
        ]
        if len(dated) > 1 and len(preferred) != 1 and dated[0] != free[0]:
            raise InputError(
                f"Several columns of {table.name} hold times: {listed(dated)}. Choose one, as in: "
                f"{flag('time', dated[:1])}"
            )
        date = (preferred or dated)[0]
        return (date, *_time_of_day(table, date, free, parts))
    if "period" in parts and not table.text(parts["period"]).str.contains(r"\d").any():
        del parts["period"]
    if "year" in parts:
        calendar = next((split for split in _CALENDARS if {*split} <= {*parts}), ())
        clock = (
            [part for part in ("hour", "minute", "second") if part in parts]
            if "day" in "".join(calendar)
            else []
        )
        return tuple(parts[part] for part in ("year", *calendar, *clock))
    if not loosely:
        return named(table, TIMES, taken)
    usual = named(
        table, (*TIMES, *(name for names in PARTS.values() for name in names if len(name) > 3)), taken
    )
    return (
        usual
        or tuple(name for name in free if is_time_name(name))[:1]
        or _counter(table, free)
        or _unknown_spelling(table, free)
    )


def guess_id(
    numbers: Numbers, times: np.ndarray | None, taken: set[str], transactions: bool = False
) -> tuple[str, ...]:
    """By its name, or as the one column that tells rows of the same time apart."""
    table = numbers.table
    for name in named(table, _IDS, taken):
        vague = plain(name) == "id"
        if transactions and len(table.coded(name).values) >= table.height / (5 if vague else 1):
            break  # orders, of one line or a few
        if plain(name) == "uniqueid" or _names_series(table.coded(name), times, vague):
            return (name,)
    if times is None or transactions:
        return ()
    _, moments, repeats = np.unique(times, return_inverse=True, return_counts=True)
    free = [name for name in table.columns if name not in taken and plain(name) not in _TARGETS][:50]
    if len(repeats) > 0.9 * table.height:
        return _stretches(numbers, times, free)
    for name in sorted(free, key=numbers.fits):
        codes, values = table.coded(name)
        if 1 < len(values) <= min(table.height / 2, repeats.max() * (1.5 if numbers.fits(name) else 50)):
            pairs = np.sort(codes.astype(np.int64) * len(repeats) + moments)
            if np.mean(pairs[1:] == pairs[:-1]) < 0.02:
                return (name,)
    return ()


def _names_series(column: Coded, times: np.ndarray | None, vague: bool) -> bool:
    """Whether ids come at several times, as a series' does and an order's number does not."""
    codes, values = column
    if times is None:
        return len(values) < len(codes)
    if vague and codes.min() < 0:
        return False
    one_time = np.zeros(len(values) + 1, times.dtype)
    one_time[codes] = times
    moving = np.zeros(len(values) + 1, bool)
    moving[codes[one_time[codes] != times]] = True
    return bool(moving[:-1].any() and (not vague or moving[:-1].mean() > 0.2))


def _stretches(numbers: Numbers, times: np.ndarray, free: list[str]) -> tuple[str, ...]:
    """A text column whose values each cover one stretch of time, if those overlap or lie well apart."""
    for name in free:
        if numbers.fits(name):
            continue
        codes, values = numbers.table.coded(name)
        if not 1 < len(values) <= len(times) / 3 or codes.min() < 0:
            continue
        order = np.lexsort((times, codes))
        gaps, same = np.diff(times[order]), np.diff(codes[order]) == 0
        firsts, lasts = (
            np.sort(times[order][np.append(True, ~same)]),
            np.sort(times[order][np.append(~same, True)]),
        )
        between, longest = firsts[1:] - lasts[:-1], gaps[same].max()
        unbroken = gaps[same].min() > 0 and longest <= 4 * np.diff(np.unique(times)).min()
        if (
            unbroken
            and np.mean(gaps[same] <= 1.15 * gaps[same].min()) > 0.7
            and np.mean((between <= 0) | (between > 4 * longest)) >= 0.5
        ):
            return (name,)
    return ()


def row_ids(numbers: Numbers, stacked: Iterable[str]) -> tuple[str, ...]:
    """With the times across, the columns that name each row: one if possible, or none if none do."""
    table = numbers.table
    names = [name for name in table.columns if name not in stacked]
    names = [name for name in names if plain(name) in _IDS or not numbers.fits(name)] or names
    coded = {name: table.coded(name) for name in names}
    columns = dict(sorted(coded.items(), key=lambda item: item[1].codes.min() < 0))  # those with blanks last
    for name, column in columns.items():
        if len(column.values) == table.height:
            return (name,)
    chosen: list[str] = []
    key = Coded(np.zeros(table.height, np.int64), np.zeros(1))
    for name, column in columns.items():
        finer = Coded.of_array(key.codes.astype(np.int64) * (len(column.values) + 1) + column.codes)
        if len(finer.values) > len(key.values):
            chosen, key = [*chosen, name], finer
    return tuple(chosen) if len(key.values) > 0.9 * table.height else ()


def quantities(numbers: Numbers, taken: set[str]) -> list[str]:
    """The free columns of numbers, without row counters."""
    table = numbers.table
    free = [name for name in table.columns if name not in taken and numbers.fits(name)]
    return [name for name in free if len(free) == 1 or not _is_row_number(table, name)]


def guess_target(numbers: Numbers, taken: set[str], may_be_wide: bool) -> tuple[str, ...]:
    """Empty if each column of numbers is a series."""
    table = numbers.table
    if usual := named(table, _TARGETS, taken):
        return usual
    candidates = [name for name in quantities(numbers, taken) if not numbers.is_empty(name)]
    candidates = [name for name in candidates if plain(name) not in _IDS] or candidates
    free = [name for name in table.columns if name not in taken]
    if len(candidates) == 1 or len(free) == 1:
        return ((candidates or free)[0],)
    if not candidates:
        raise InputError(
            f"Found no column of numbers to forecast in {table.name}, among {listed(table.columns, 20)}. "
            "Name one with --target."
        )
    if may_be_wide and _alike(numbers, candidates):
        return ()
    raise InputError(
        f"Several columns of {table.name} could be the one to forecast: {listed(candidates, 20)}. Add "
        f"{flag('target', candidates[:1])} (or another of them), or --wide if each is a series of its own."
    )


def _alike(numbers: Numbers, names: list[str]) -> bool:
    """Whether columns measure the same thing in different places, as far as names and sizes show."""
    measures = {tuple(_MEASURES.findall(name.casefold())) for name in names}
    if len(names) < 3 or len(measures) > 1:
        return False
    kept = len(numbers.table.notes)
    columns = [values[~np.isnan(values)] for values in map(numbers.read, names[:30])]
    del numbers.table.notes[kept:]
    sizes = [np.abs(values).mean() for values in columns if len(values)]
    return max(sizes) < 10 * min(sizes) and len({bool((values < 0).any()) for values in columns}) == 1


def _holds_dates(table: Table, name: str) -> bool:
    if (values := table.native(name)) is not None:
        numbers = values if values.dtype.kind in "iu" and is_time_name(name) else None
        return values.dtype.kind == "M" or (numbers is not None and _is_full_date(name, numbers))
    import polars as pl

    from zoo.data.ingest.cells import dates

    cells = table.sample(name)
    numbers = cells.cast(pl.Float64, strict=False).drop_nulls().drop_nans().to_numpy()
    if len(numbers) >= 0.6 * len(cells):
        return len(numbers) > 0 and is_time_name(name) and _is_full_date(name, numbers)
    fits = dates.looks_like_time(cells).fill_null(False).to_numpy() & np.isnan(dates.clock_of(cells))
    amounts = cells.str.contains(r"^[-+]?[\d ]+([.,]\d+)?$|^\d{1,3}([.,]\d{3})+([.,]\d+)?$").to_numpy()
    return bool(np.mean(fits & ~amounts) >= 0.6)


def _is_full_date(name: str, numbers: np.ndarray) -> bool:
    return counts.guess_format(name, numbers) not in ("steps", "%Y", "decimal-year")


def _time_of_day(table: Table, date: str, free: list[str], parts: dict[str, str]) -> tuple[str, ...]:
    """The columns that tell a date's rows apart, unless it has a time of day already."""
    from zoo.data.ingest.cells import dates
    from zoo.data.ingest.cells.split import holds_clock

    days = table.coded(date).values
    if len(days) > 0.9 * table.height:
        return ()
    if days.dtype.kind == "M":
        timed = bool((days != days.astype("datetime64[D]")).any())
    elif table.native(date) is not None:
        timed = counts.guess_format(date, days) not in ("%Y%m%d", "excel")
    else:
        timed = bool((dates.parse(table.sample(date)).clock > 0).any())
    hour = parts.get("hour") or next((name for name in free[:20] if holds_clock(table, name)), None)
    if timed or hour in (None, date):
        return ()
    return (
        str(hour),
        *([parts["minute"]] if "minute" in parts and not holds_clock(table, str(hour)) else []),
    )


def _counter(table: Table, free: list[str]) -> tuple[str, ...]:
    """An unnamed or oddly named first column that counts rows, years or seconds."""
    if len(free) < 2:
        return ()
    import polars as pl

    cells = table.text(free[0]).drop_nulls()
    numbers = cells.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    if len(numbers) < len(cells) / 2:
        return ()
    gaps, moves = np.diff(np.sort(numbers)), np.diff(numbers)
    if len(gaps) < 2 or not (gaps > 0).all() or plain(free[0]) in _TARGETS:
        return ()
    regular = np.mean(gaps < 1.15 * gaps.min()) > 0.9 or (moves > 0).all() or (moves < 0).all()
    counts_rows = np.mean(gaps == 1) > 0.99
    return (free[0],) if counts_rows or (regular and counts.guess_format(free[0], numbers) != "steps") else ()


def _unknown_spelling(table: Table, free: list[str]) -> tuple[str, ...]:
    """Text that differs on every row and has digits: times that must stop the reading, not be passed over."""
    for name in free[:20]:
        if table.native(name) is None and not Numbers(table).fits(name):
            cells = table.sample(name)
            if cells.n_unique() > 0.9 * len(cells) and cells.str.contains(r"\d\D+\d").all():
                return (name,)
    return ()


def _is_row_number(table: Table, name: str) -> bool:
    if not re.fullmatch(r"column1|unnamed0|index|no|nr|id|row|rownames|", plain(name)):
        return False
    cells = table.text(name).cast(float, strict=False).to_numpy()
    gaps = np.diff(np.sort(cells))  # A filtered table keeps the numbers of the rows that are left.
    return bool((gaps >= 1).all() and (cells % 1 == 0).all() and np.mean(gaps == 1) > 0.8)
