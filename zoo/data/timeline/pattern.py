"""A repeating pattern of steps: opening hours, working days, paydays, fiscal periods."""

from functools import lru_cache
from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from zoo.data.timeline.zones import DAY, split
from zoo.declared import FrozenModel

WEEK = 7 * DAY
MONDAY = -3 * DAY  # 1970 began on a Thursday
MEAN_MONTH = round(365.2425 / 12 * DAY)
MONDAY_TO_FRIDAY = "1111100"
MAX_STEPS = 7 * 86_400  # in a cycle: a week of seconds

Roll = Literal["backward", "forward"]


class Pattern(FrozenModel):
    """Steps at the same offsets in every cycle, numbered on through the cycles.

    Times are microseconds on the local clock, or integers. Some patterns, and how they are held:

    - Monday to Friday: a cycle of a week, with five offsets a day apart.
    - The 15th and the last working day: a cycle of a month, offsets of 14 and 30 days, rolled backward.
    - 4-4-5 periods: a cycle of 12 months, offsets of 0, 4, 8, 13... weeks, rolled to a Saturday.
    - Fiscal year and period, as in 202412: a cycle of 100, and the offsets 1 to 12.
    """

    cycle: PositiveInt
    in_months: bool = False
    """Whether `cycle` and `origin` count calendar months."""
    origin: int = 0
    """Where cycle 0 begins."""
    length: PositiveInt = DAY
    """How long a step lasts."""
    spans: tuple[tuple[int, PositiveInt], ...] = Field(min_length=1)
    """The offsets, as runs of adjoining steps: where each run begins, and how many steps it has."""
    roll: Roll | None = None
    """The business-day convention: which way a step moves if it falls on none of the `weekdays`."""
    weekdays: str = Field(default=MONDAY_TO_FRIDAY, pattern="^[01]{7}$")

    @model_validator(mode="after")
    def _within_limits(self) -> "Pattern":
        if sum(count for _, count in self.spans) > MAX_STEPS or "1" not in self.weekdays:
            raise ValueError(f"a pattern has up to {MAX_STEPS:,} steps, and at least one weekday")
        return self

    @classmethod
    def of_week(cls, mask: str) -> "Pattern":
        """The days that are marked 1, from Monday to Sunday."""
        days = np.flatnonzero([mark == "1" for mark in mask])
        return cls(cycle=WEEK, origin=MONDAY, spans=as_spans(days * DAY, DAY))

    @property
    def offsets(self) -> np.ndarray:
        return _offsets(self.spans, self.length)

    @property
    def duration(self) -> int:
        """A cycle's mean length."""
        return self.cycle * MEAN_MONTH if self.in_months else self.cycle

    @property
    def typical_gap(self) -> float:
        """From one step to the next. Within a week, nights and days off do not count."""
        if self.duration > WEEK:
            return self.duration / len(self.offsets)
        gaps = np.diff(self.offsets, append=self.offsets[0] + self.cycle)
        return float(np.quantile(gaps, 0.5, method="lower"))

    def start_of(self, steps: np.ndarray) -> np.ndarray:
        """When each numbered step begins."""
        cycles, places = split(steps, len(self.offsets))
        begins = self.origin + cycles * self.cycle
        if not self.in_months:
            return begins + self.offsets[places]
        months = np.asarray(begins).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + self.offsets[places] // DAY
        if self.cycle == 1:  # The 31st is any month's last day.
            days = np.minimum(days, (months + 1).astype("datetime64[D]") - 1)
        if self.roll:
            days = np.busday_offset(days, 0, self.roll, self.weekdays)
        return np.asarray(days).view(np.int64) * DAY

    def step_at(self, times: np.ndarray) -> np.ndarray:
        """The number of the step that holds each time, or else of the next one."""
        count, ended = len(self.offsets), times - self.length
        if not self.in_months:
            cycles, within = split(ended - self.origin, self.cycle)
            return cycles * count + self.offsets.searchsorted(within, side="right")
        if not times.size:
            return times
        first, last = ((at // MEAN_MONTH - self.origin) // self.cycle for at in (times.min(), times.max()))
        around = np.arange((first - 2) * count, (last + 3) * count)
        return around[self.start_of(around).searchsorted(ended, side="right")]

    @property
    def seasons(self) -> tuple[int, ...]:
        """The steps in a day, if all days are alike, and in a week; or those in a year."""
        count = len(self.offsets)
        if self.duration > WEEK:
            seasons = [round(12 * MEAN_MONTH / self.duration) * count]
        elif self.cycle == DAY:
            seasons = [count, 7 * count]
        elif self.cycle == WEEK and self.length < DAY:
            clocks = len(np.unique(self.offsets % DAY))
            seasons = [clocks, count] if clocks * len(np.unique(self.offsets // DAY)) == count else [count]
        else:
            seasons = [count]
        return tuple(dict.fromkeys(season for season in seasons if season > 1))


def as_spans(offsets: np.ndarray, length: int) -> tuple[tuple[int, int], ...]:
    runs = np.split(offsets, np.flatnonzero(np.diff(offsets) != length) + 1)
    return tuple((int(run[0]), len(run)) for run in runs)


@lru_cache(maxsize=64)
def _offsets(spans: tuple[tuple[int, int], ...], length: int) -> np.ndarray:
    return np.concatenate([first + length * np.arange(count) for first, count in spans])
