"""Times that are a year and a count within it: weeks, and fiscal periods.

Both come here as one number, such as 201902.
"""

import numpy as np

from zoo.data.timeline.zones import DAY, NO_TIME

WEEKS = "weeks"
# Retailers' years of 52 or 53 weeks begin a few days off ISO's, and so have their week 53 in other years.
SHIFTS = {WEEKS: 0} | {f"{WEEKS}{days:+}": days for days in (-1, 1, -2, 2, -3, 3)}


def week_format(numbers: np.ndarray) -> str:
    """The first of `SHIFTS` that has all these weeks. If none has, they can only be "steps"."""
    distinct = np.unique(numbers[np.isfinite(numbers)])
    distinct = distinct[distinct % 100 <= 53]
    return next((format for format in SHIFTS if (mondays(distinct, format) != NO_TIME).all()), "steps")


def mondays(numbers: np.ndarray, format: str) -> np.ndarray:
    """Each week's Monday in microseconds since 1970, or NO_TIME if its year has no such week."""
    valid = (numbers >= 100_000) & (numbers < 1_000_000) & (numbers % 100 >= 1)
    years, weeks = np.divmod(np.where(valid, numbers, 197_001).astype(np.int64), 100)
    days = _first_monday(years, SHIFTS[format]) + 7 * (weeks - 1)
    return np.where(valid & (days < _first_monday(years + 1, SHIFTS[format])), days * DAY, NO_TIME)


def _first_monday(years: np.ndarray, shift: int) -> np.ndarray:
    """In days since 1970. ISO's week 1 begins on the first Monday from 29 December on."""
    earliest = (years - 1970).astype("datetime64[Y]").astype("datetime64[D]") + (shift - 3)
    return np.busday_offset(earliest, 0, "forward", "Mon").view(np.int64)
