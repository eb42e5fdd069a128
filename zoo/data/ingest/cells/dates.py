"""Dates and times in text. Cells are brought to one spelling, and polars parses that."""

import re
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from zoo.data.ingest.cells.names import MONTHS
from zoo.data.timeline.zones import DAY, HOUR, MINUTE, NO_TIME, SECOND

_OFFSETS = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "bst": 1,
    "jst": 9,
    "aest": 10,
}
_OFFSETS |= {"aedt": 11, "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CLOCK = (
    r"^(?<date>.*?)(?:(?:^|[\s,_t]+|\sat\s)(?<hour>\d\d?)[:h](?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    rf"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?<zone>{'|'.join(_OFFSETS)})?"
    r"\s*(?:(?<sign>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?)?(?:\s*[\[(].*[\])])?)?$"
)
_SMALL, _NAME = r"\d\d?", "[a-z]{3}"
# What a date looks like once it is tidied, and the ways to read it. There are several if the order is open.
_SHAPES = {
    rf"\d{{4}} {_SMALL} {_SMALL}": ("%Y %m %d",),
    rf"{_SMALL} {_SMALL} \d{{4}}": ("%d %m %Y", "%m %d %Y"),
    rf"{_SMALL} {_SMALL} {_SMALL}": ("%d %m %y", "%m %d %y", "%y %m %d"),
    rf"{_SMALL} {_NAME} \d{{4}}": ("%d %b %Y",),
    rf"{_SMALL} {_NAME} \d\d": ("%d %b %y",),
    rf"{_NAME} {_SMALL} \d{{4}}": ("%b %d %Y",),
    rf"{_NAME} {_SMALL} \d\d": ("%b %d %y",),
    rf"\d{{4}} {_NAME} {_SMALL}": ("%Y %b %d",),
    r"\d{8}": ("%Y%m%d",),
    rf"\d{{4}} {_SMALL}": ("%Y %m",),
    rf"{_SMALL} \d{{4}}": ("%m %Y",),
    rf"\d{{4}} {_NAME}": ("%Y %b",),
    rf"{_NAME} \d{{4}}": ("%b %Y",),
    rf"{_NAME} \d\d": ("%b %y",),
    rf"{_SMALL} {_NAME}": ("%y %b",),
    rf"\d{{4}} w {_SMALL} \d": ("%G w %V %u",),
    r"[12]\d{3}": ("%Y",),
}
_YEAR, _COUNT = r"(?:fy\s?)?[12]\d{3}|fy\s?\d\d", r"w|wk|week|kw|p|fp|per|period"
_YEAR_AND_COUNT = rf"^(?<year>{_YEAR})(?:\W*(?<word>{_COUNT})\s?|(?<mark>[-/_. ]))(?<count>0?\d?\d)$"
_COUNT_AND_YEAR = rf"^((?:{_COUNT})?\s?\d{{1,3}})(\W)\W*({_YEAR})$"
_FREQUENCIES = {
    "1y": r"^(fy|cy)?\s?\d{4}$",
    "1q": r"q ?[1-4]|\dq\b",
    "6mo": r"[hs][12]\b",
    "1w": r"\dw|\bw\d",
}
_YEARLESS = rf"^{_SMALL} {_SMALL}$"


class Dates(NamedTuple):
    """One way to read some cells."""

    format: str  # of most cells, in their tidied spelling
    days: np.ndarray  # microseconds at midnight; NO_TIME where a cell does not fit


class Parsed(NamedTuple):
    readings: list[Dates]  # those that fit the most cells, and differ
    clock: np.ndarray  # microseconds since midnight; NaN where none is written
    offsets: np.ndarray  # microseconds ahead of UTC; NaN where none is written


def parse(cells: pl.Series) -> Parsed:
    parts = _parts(cells)
    dates = _tidy(parts["date"])
    orders = [np.full(len(cells), NO_TIME) for _ in range(3)]  # day, month and year first
    shapes = {
        formats: dates.str.contains(f"^{shape}$").fill_null(False).to_numpy()
        for shape, formats in _SHAPES.items()
    }
    shapes = {
        formats: fits
        for formats, fits in shapes.items()
        if fits.any() and _plausible(dates.filter(fits), formats)
    }
    # Years among quarters are totals, not readings of the same series.
    usual = _precision(max(shapes, key=lambda formats: shapes[formats].sum(), default=("",)))
    shapes = {formats: fits for formats, fits in shapes.items() if _precision(formats) == usual}
    for formats, fits in shapes.items():
        options = [with_format(dates.filter(fits), format) for format in formats]
        for order, days in zip(orders, options * 3 if len(options) == 1 else options, strict=False):
            order[fits] = days
    main = max(shapes, key=lambda formats: (len(formats) > 1, shapes[formats].sum()), default=("",))
    most = max((days != NO_TIME).sum() for days in orders)
    readings: list[Dates] = []
    for format, days in zip(main, orders, strict=False):
        if (days != NO_TIME).sum() == most and not any((days == other.days).all() for other in readings):
            readings.append(Dates(format, days))
    clock = _clock(parts)
    for reading in readings:
        reading.days[parts["hour"].is_not_null().to_numpy() & np.isnan(clock)] = NO_TIME
    return Parsed(readings, clock, _offsets(parts))


def with_format(cells: pl.Series, format: str) -> np.ndarray:
    """Microseconds since 1970 by a strptime format, or NO_TIME."""
    if "%H" in format and "%M" not in format:  # polars wants both or neither
        cells, format = cells + " 0", format + " %M"
    if re.search("%[UVW]", format) and not re.search("%[aAuw]", format):  # a week begins on its first day
        cells, format = cells + (" 7" if "%U" in format else " 1"), format + " %u"
    if not re.search("%[-_0]?[dejuwVFDsc]", format):  # and a day
        cells, format = cells + " 1", format + " %d"
        if not re.search("%-?[mbB]", format):
            cells, format = cells + " 1", format + " %m"
    if mark := re.search(r"([^\w%])%f", format):  # polars reads a fraction of any length only after a dot
        cells, format = cells.str.replace_all(mark[1], ".", literal=True), format.replace(mark[1], ".")
    format = format.replace(".%f", "%.f").replace("%f", "%6f")
    try:
        times = cells.str.to_datetime(format, strict=False, time_unit="us")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return np.full(len(cells), NO_TIME)
    if "%y" in format and times.count():
        times = _in_their_century(times)
    values = times.dt.epoch("us").fill_null(NO_TIME).to_numpy()
    return np.where(values < -1900 * 365 * DAY, NO_TIME, values)  # %Y takes "20" for the year 20


def clock_of(cells: pl.Series) -> np.ndarray:
    """Microseconds since midnight, or NaN, for cells that hold only a time of day."""
    parts = _parts(cells.str.replace(r"^([01]\d|2[0-4])\.([0-5]\d)\.(00|30)$", "${1}:${2}:${3}"))
    return np.where((parts["date"] == "").fill_null(False).to_numpy(), _clock(parts), np.nan)


def looks_like_time(cells: pl.Series) -> pl.Series:
    parts = _parts(cells)
    shapes = "|".join([*(f"^{shape}$" for shape in _SHAPES), _YEARLESS])
    dates = _tidy(parts["date"])
    named = dates.str.extract(f"({_NAME})").is_in(list(set(MONTHS.values()))).fill_null(True)
    labels = years_and_counts(cells)
    counted = labels["year"].is_not_null() & labels["mark"].ne_missing(".")  # 2019.25 is an amount
    return counted | (dates.str.contains(shapes) & named) | ((dates == "") & parts["hour"].is_not_null())


def years_and_counts(cells: pl.Series) -> pl.DataFrame:
    """Labels such as 2019-W02 or P2 FY19 as `year` and `count`, and the `word` or `mark` between them."""
    cells = cells.str.to_lowercase().str.replace(_COUNT_AND_YEAR, "${3}${2}${1}")
    cells = cells.str.replace(r"^(fy\s?\d+)\W*q(\d)$", "${1}p${2}")  # fiscal quarters have no known dates
    parts = cells.str.extract_groups(_YEAR_AND_COUNT).struct.unnest()
    return parts.with_columns(pl.col("year").str.replace(r"^fy\s?", "").str.replace(r"^(\d\d)$", "20${1}"))


def label_frequencies(labels: list[str]) -> list[str | None]:
    """The frequency that each label's spelling shows, as `--freq` gives it. None for one that is no time."""
    cells = pl.Series(labels, dtype=pl.String).str.strip_chars().str.to_lowercase()
    if not cells.cast(pl.Float64, strict=False).has_nulls():
        return [None] * len(labels)
    words = _tidy(_parts(cells)["date"]).str.count_matches(" ")
    kind: pl.Expr = pl.when(words == 1).then(pl.lit("1mo")).otherwise(pl.lit("1d"))
    for freq, pattern in _FREQUENCIES.items():
        kind = pl.when(cells.str.contains(pattern)).then(pl.lit(freq)).otherwise(kind)
    return pl.select(pl.when(looks_like_time(cells)).then(kind)).to_series().to_list()


def _parts(cells: pl.Series) -> pl.DataFrame:
    text = (
        pl.first()
        .str.strip_chars(" \t'\u00a0")
        .str.to_lowercase()
        .str.replace(r"^(.*?\d:\d\d) (?:-|to) .*\d:\d\d$|^(\d\d?:\d\d)-\d\d?:\d\d$", "${1}${2}")  # spans
        .str.replace(r"^(\d{8})[t _](\d\d)(\d\d)(\d\d)", "${1} ${2}:${3}:${4}")
        .str.replace(r"^(\d{8})[t _](\d\d)(\d\d)", "${1} ${2}:${3}")
        .str.replace(r"^(\d{4}-\d\d-\d\d)[t ](\d\d)$", "${1} ${2}:00")
        .str.replace(r"(^|\s)(\d\d?)\s*([ap]m)$", "${1}${2}:00${3}")
        .str.replace(r"^(.*\d) (\d\d:\d\d:\d\d(?: [-+]\d{4}| [a-z]{3,4})?) (\d{4})$", "${1} ${3} ${2}")
    )
    return cells.to_frame().select(text.str.extract_groups(_CLOCK)).to_series().struct.unnest()


def _tidy(dates: pl.Series) -> pl.Series:
    """Numbers and three-letter English months, with one space between them."""
    text = (
        pl.first()
        .str.replace(
            r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+|,?\s+\(?(mon|tue|wed|thu|fri|sat|sun)[a-z]*\)?$",
            "",
        )
        .str.replace(r"^(\d{4}) \[yr\d{4}\]$|^(?:fy|cy|yr|x)\s?(\d{4})$", "${1}${2}")
        .str.replace(r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$", "${1}")
        .str.replace(r"(\d)(st|nd|rd|th|er)\b", "${1}")
        .str.replace_all(r"(\d)(\pL)", "${1} ${2}")
        .str.replace_all(r"(\pL)(\d)", "${1} ${2}")
        .str.replace_all(r"\b(de|of)\b|[年月日]", " ")
        .str.replace_all(r"[-\u2013/.,_'\s]+", " ")
        .str.strip_chars()
        .str.replace(r"\b(quarter|qtr|t)\b", "q")
        .str.replace(r"\b(week|wk|kw)\b", "w")
        .str.replace(r"^(?:q ([1-4])|([1-4]) q) (\d{4}|\d\d)$", "${3} q ${1}${2}")
        .str.replace(r"^w (\d\d?) (\d{4})$", "${2} w ${1}")
        .str.replace(r"^(\d{4} w \d\d?)$", "${1} 1")
        .str.replace(r"^(\d{4}) m ", "${1} ")
        .str.replace_many(
            ["q 1", "q 2", "q 3", "q 4", " h 1", " h 2"], ["jan", "apr", "jul", "oct", " jan", " jul"]
        )
    )
    dates = dates.to_frame().select(text).to_series()
    pairs = dates.str.extract_groups(r"^(\d{4}) (\d\d|\d{4})$").struct.unnest()
    years = pairs.cast(pl.Int32, strict=False).to_numpy()
    if len(years) > 1 and np.mean((years[:, 1] - years[:, 0]) % 100 == 1) > 0.8:  # fiscal years: 2009-10
        dates = dates.str.replace(r"^(\d{4}) \d+$", "${1}")
    words = dates.str.extract(r"(\pL{3,})").drop_nulls().unique()
    for word in words.filter(words.is_in(list(MONTHS))):
        dates = dates.str.replace(rf"\b{word}\b", MONTHS[word])
    return dates


def _precision(formats: tuple[str, ...]) -> int:
    return formats[0].count("%")


def _plausible(dates: pl.Series, formats: tuple[str, ...]) -> bool:
    """In Jan-20, Feb-20 the number is a year. In Jan-20, Jan-21 it may well be a day."""
    if formats not in (("%b %y",), ("%y %b",)):
        return True
    numbers = dates.str.extract(r"(\d+)").cast(pl.Int32, strict=False)
    return bool((numbers > 31).any()) or len(numbers.rle()) - 1 < len(dates) / 2


def _in_their_century(times: pl.Series) -> pl.Series:
    """Two-digit years lie at most ten years ahead, and as close together as they can."""
    latest = date.today().year + 10
    years = np.sort(latest - (latest - times.dt.year().drop_nulls().unique().to_numpy()) % 100)
    if years[-1] - years[0] > 90 and np.diff(years).max() > 10:
        latest = int(years[np.diff(years).argmax()])
    shift = (latest - (latest - times.dt.year()) % 100 - times.dt.year()).cast(pl.String) + "y"
    return times.dt.offset_by(shift)


def _numbers(parts: pl.DataFrame, *names: str) -> list[np.ndarray]:
    return [parts[name].str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy() for name in names]


def _clock(parts: pl.DataFrame) -> np.ndarray:
    hour, minute, second = _numbers(parts, "hour", "minute", "second")
    twelve, after_noon = (
        parts["half"].is_not_null().to_numpy(),
        (parts["half"] == "p").fill_null(False).to_numpy(),
    )
    hour = np.where(twelve & (hour <= 12), hour % 12 + 12 * after_noon, hour)
    clock = hour * HOUR + minute * MINUTE + np.round(np.nan_to_num(second) * SECOND)
    return np.where((clock > DAY) | (minute > 59) | (second >= 61), np.nan, clock)


def _offsets(parts: pl.DataFrame) -> np.ndarray:
    hours, minutes = _numbers(parts, "hours", "minutes")
    sign = np.where((parts["sign"] == "-").fill_null(False).to_numpy(), -1, 1)
    named = parts["zone"].replace_strict(_OFFSETS, default=None, return_dtype=pl.Float64).to_numpy() * HOUR
    return np.where(np.isnan(hours), named, sign * (hours * HOUR + np.nan_to_num(minutes) * MINUTE))
