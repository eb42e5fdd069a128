"""The calendar, computed inside the graph from wall-clock seconds."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from zoo.graph.window import Tensor
from zoo.runtime.config import Cycle, Holidays

DAY = 86_400
# Days are counted from a Monday long before any data, so that no runtime divides a negative number.
DAYS_TO_1970 = 7 * 146_097 + 3


class Date(NamedTuple):
    """Int64 tensors. All but `days_left` count from 0, and the week begins on Monday."""

    minute: Tensor
    weekday: Tensor
    day_of_month: Tensor
    days_left: Tensor  # in the month, after this one
    day_of_year: Tensor  # from 1 March, so that a leap day moves no other date


def _day_and_minute(time: Tensor) -> tuple[Tensor, Tensor]:
    """Days since that Monday, and minutes since midnight.

    OpenVINO holds integers in 32 bits and divides them as floats, so the first quotient may be one off.
    """
    nearly = time // DAY
    rest = time - nearly * DAY
    return nearly + rest // DAY + DAYS_TO_1970, rest % DAY // 60


def date(time: Tensor) -> Date:
    """The date of each time, by Gregorian arithmetic, in which 400 years have 146,097 days."""
    day, minute = _day_and_minute(time)
    of_era = (day - DAYS_TO_1970 % 146_097 + 719_468) % 146_097  # 1970 began 719,468 days after 1 March 0
    year = (of_era - of_era // 1_460 + of_era // 36_524 - of_era // 146_096) // 365
    day_of_year = of_era - (365 * year + year // 4 - year // 100)
    leap_year = np.arange("2003-03", "2004-03", dtype="datetime64[D]")
    months = leap_year.astype("datetime64[M]")
    of_month, left = (
        (later - earlier).astype(int) for earlier, later in ((months, leap_year), (leap_year + 1, months + 1))
    )
    left[-29:] = np.maximum(left[-29:] - 1, 0)  # February usually has 28 days
    return Date(
        minute,
        day % 7,
        tf.gather(of_month, day_of_year),
        tf.gather(left, day_of_year),
        day_of_year,
    )


def channels(time: Tensor, cycles: tuple[Cycle, ...], holidays: Holidays | None) -> list[Tensor]:
    """`[batch, steps, channels]` float32 for each cycle, and for the holidays."""
    day, minute = _day_and_minute(time)
    tables = {
        "day": lambda: tf.gather(_waves(1440), minute),
        "week": lambda: tf.gather(np.eye(7, dtype="float32"), day % 7),
        "year": lambda: tf.gather(_waves(366), day % 146_097 * 400 % 146_097 // 400),
    }
    found = [tables[cycle]() for cycle in cycles]
    return [*found, _holidays(day - DAYS_TO_1970, holidays)] if holidays else found


def days_since_1970(time: Tensor) -> Tensor:
    return _day_and_minute(time)[0] - DAYS_TO_1970


def weekday(time: Tensor) -> Tensor:
    """The day of the week, from 0 on a Monday."""
    return _day_and_minute(time)[0] % 7


def _waves(length: int) -> np.ndarray:
    angles = 2 * np.pi * np.arange(length)[:, None] / length * [1, 2]
    return np.hstack([np.sin(angles), np.cos(angles)]).astype("float32")


def _holidays(day: Tensor, holidays: Holidays) -> Tensor:
    """Whether it is a holiday, the day before one, or the day after."""
    first = min(holidays.days) - 2
    flags = np.zeros(max(holidays.days) + 3 - first, "float32")
    flags[np.array(holidays.days) - first] = 1
    return by_day(np.stack([flags, np.roll(flags, -1), np.roll(flags, 1)], axis=1), day - first)


def by_day(table: np.ndarray, day: Tensor) -> Tensor:
    """Look each day up in a table. One outside it gets the entry at its end, an ordinary day's."""
    return tf.gather(table, tf.minimum(tf.maximum(day, 0), len(table) - 1))
