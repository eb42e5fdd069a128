"""Times that are written as numbers: steps, years, weeks, 20240131, epochs, and Excel's day counts."""

from contextlib import suppress

import numpy as np

from zoo.data.ingest.cells import periods
from zoo.data.ingest.cells.names import names_weeks, part_named, plain
from zoo.data.timeline.zones import DAY, HOUR, MINUTE, NO_TIME, SECOND

EPOCHS = {"epoch-s": 1e6, "epoch-ms": 1e3, "epoch-us": 1.0, "epoch-ns": 1e-3}
_DIGITS = {"%Y": 4, "%Y%m": 6, "%Y%m%d": 8, "%Y%m%d%H": 10, "%Y%m%d%H%M": 12, "%Y%m%d%H%M%S": 14}
FORMATS = (*EPOCHS, *_DIGITS, *periods.SHIFTS, "excel", "decimal-year")
_STEP_NAMES = ("step", "t", "timeidx", "timestep", "index")


@np.errstate(all="ignore")
def guess_format(name: str, known: np.ndarray) -> str:
    """One of FORMATS, or "steps"."""
    low, high = float(known.min()), float(known.max())
    if low < 1000 or plain(name) in _STEP_NAMES:
        return "steps"
    whole = known.dtype.kind != "f" or bool((known % 1 == 0).all())
    if high <= 2200 and (low >= 1700 or part_named(name) == "year") and (low < 2100 or name != "ds"):
        return "%Y" if whole else "decimal-year"
    counted = whole and 180_000 < low <= high < 220_000 and (last := (known % 100).max()) <= 53
    if counted and (last > 13 or names_weeks(name)):
        return periods.WEEKS
    some = known[:: len(known) // 5000 + 1]
    for format, digits in list(_DIGITS.items())[1:]:
        scale = 10 ** (digits - 4)
        if (
            whole
            and 1800 <= low // scale <= high // scale <= 2200
            and (to_times(known if digits == 6 else some, format) != NO_TIME).all()
        ):
            return format
    dated = any(word in plain(name) for word in ("date", "datum", "fecha", "timestamp", "month"))
    if (dated and 10_000 <= low <= high <= 80_000) or (not whole and 30_000 <= low <= high <= 60_000):
        return "excel"
    middle = float(np.quantile(some, 0.5, method="lower"))
    return next((format for format, unit in EPOCHS.items() if 1e14 <= middle * unit < 5e15), "steps")


def to_times(values: np.ndarray, format: str) -> np.ndarray:
    """Microseconds since 1970, or NO_TIME."""
    if (
        format in EPOCHS
        and values.dtype.kind != "f"
        and np.abs(values.astype(float)).max() * EPOCHS[format] < 2e17
    ):
        whole = values.astype(np.int64)
        return whole // 1000 if format == "epoch-ns" else whole * int(EPOCHS[format])
    values = values.astype(np.float64)
    if format in EPOCHS:
        return as_int64(values * EPOCHS[format])
    if format in periods.SHIFTS:
        return periods.mondays(values, format)
    if format == "excel":
        return as_int64(np.round((values - 25_569) * 86_400) * SECOND)
    if format == "decimal-year":
        return _decimal_years(values)
    fields = [values // 10 ** (_DIGITS[format] - 4)]
    fields += [values // 10**place % 100 for place in range(_DIGITS[format] - 6, -1, -2)]
    return from_fields(*fields)


def from_fields(year: np.ndarray, *rest: np.ndarray) -> np.ndarray:
    """From year down to second, as far as they are given. NO_TIME if there is no such time."""
    month, day, hour, minute, second = list(rest) + list(np.array([1, 1, 0, 0, 0])[len(rest) :])
    valid = (year >= 100) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    valid &= (
        (year % 1 == 0) & (month % 1 == 0) & (day % 1 == 0) & (hour <= 24) & (minute < 60) & (second < 60)
    )
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).view("datetime64[M]")
    dates = months.astype("datetime64[D]") + np.where(valid, day - 1, 0).astype(np.int64)
    valid &= dates.astype("datetime64[M]") == months
    clock = np.where(valid, hour * HOUR + minute * MINUTE + second * SECOND, 0)
    return np.where(valid, dates.view(np.int64) * DAY + np.round(clock).astype(np.int64), NO_TIME)


def as_int64(values: np.ndarray) -> np.ndarray:
    """Rounded; NO_TIME for NaN and for what lies past the year 8000."""
    valid = np.abs(values) < 2e17
    return np.where(valid, np.round(np.where(valid, values, 0)).astype(np.int64), NO_TIME)


def even_steps(values: np.ndarray) -> np.ndarray | None:
    """Fractions such as 0.0, 0.1, 0.3 as the steps 0, 1, 3, if they are evenly spaced."""
    distinct = np.unique(values[np.isfinite(values)])
    with suppress(IndexError):
        step = np.sort(np.diff(distinct))[len(distinct) // 2 - 1]
        step = np.ptp(distinct) / np.round(np.diff(distinct) / step).sum()
        steps = (values - distinct[0]) / step
        if np.nanmax(np.abs(steps - np.round(steps))) < 0.05 and np.nanmax(steps) < 1.5 * len(distinct):
            return as_int64(steps + np.round(distinct[0] / step))
    return None


def _decimal_years(values: np.ndarray) -> np.ndarray:
    gaps = np.diff(np.unique(values[np.isfinite(values)]))
    if not len(gaps) or gaps.min() > 0.07:  # months or longer, stamped at their start or middle
        months = np.floor(values * 12 + 0.1)
        return from_fields(months // 12, months % 12 + 1)
    first, following = (from_fields(np.floor(values) + more) for more in (0, 1))
    return np.where(first == NO_TIME, NO_TIME, first + as_int64(values % 1 * (following - first) / DAY) * DAY)
