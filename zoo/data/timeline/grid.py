"""The regular steps that readings fall on: integers, elapsed time, days, working days or months."""

from typing import Literal

import numpy as np
from pydantic import Field

from zoo.data.timeline.zones import DAY, HOUR, MINUTE, SECOND, to_instants, to_wall
from zoo.declared import FrozenModel

MONTH = 31 * DAY
_UNITS = (("w", "week", 7 * DAY), ("d", "day", DAY), ("h", "hour", HOUR), ("min", "minute", MINUTE))
_SMALL_UNITS = (("s", "second", SECOND), ("ms", "millisecond", 1000), ("us", "microsecond", 1))
_NAMES = {
    "1h": "hourly",
    "1d": "daily",
    "1w": "weekly",
    "1mo": "monthly",
    "3mo": "quarterly",
    "12mo": "yearly",
}


class Grid(FrozenModel):
    """Every time has an int64 *position*, and a step always adds `stride` to it.

    A position is the integer itself, or microseconds since 1970 in a calendar bent to make steps equal:
    the local clock's, one without days off, or one whose months all have 31 days (the 31st is any month's
    end). So a series' first position, its *start*, also holds its anchor: Fridays, noon, the month's end.
    """

    unit: Literal["integer", "elapsed", "clock", "workday", "month"] = "integer"
    step: int = Field(default=1, ge=1)
    """In microseconds for elapsed and clock time, otherwise in the unit."""
    zone: str | None = None
    workdays: str = "1111100"
    """From Monday to Sunday, the days that count when the unit is the workday."""

    @property
    def stride(self) -> int:
        return self.step * (MONTH if self.unit == "month" else DAY if self.unit == "workday" else 1)

    def advance(self, starts: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return np.asarray(starts + np.asarray(steps, np.int64) * self.stride)

    def times(self, starts: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return self.times_at(self.advance(starts, steps))

    def times_at(self, positions: np.ndarray) -> np.ndarray:
        """Integers, or datetime64[us] (UTC instants if there is a zone)."""
        if self.unit == "integer":
            return positions
        instants = positions if self.unit == "elapsed" else to_instants(self._wall(positions), self.zone)
        return np.asarray(instants).view("datetime64[us]")

    def wall_seconds(self, starts: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """What the local clock reads, in seconds since 1970. Integer steps stand for themselves."""
        positions = self.advance(starts, steps)
        return positions if self.unit == "integer" else self._wall(positions) // SECOND

    def locate(self, times: np.ndarray) -> np.ndarray:
        """The positions of int64 times. A day off has the position of the next working day."""
        if self.unit in ("integer", "elapsed"):
            return times
        wall = to_wall(times, self.zone)
        if self.unit == "clock":
            return wall
        if self.unit == "month":
            months = wall.view("datetime64[us]").astype("datetime64[M]")
            return months.view(np.int64) * MONTH + wall - months.astype("datetime64[us]").view(np.int64)
        days, clock = np.divmod(wall, DAY)
        weeks, weekday = np.divmod(days + 3, 7)  # 1970 began on a Thursday
        return (weeks * len(self._open) + np.searchsorted(self._open, weekday)) * DAY + clock

    def last_step(self, starts: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The last step at or before each int64 time."""
        steps = (self.locate(times) - starts) // self.stride
        steps = steps + (self.times(starts, steps + 1).view(np.int64) <= times)
        return steps - (self.times(starts, steps).view(np.int64) > times)

    @property
    def _open(self) -> np.ndarray:
        return np.array([day for day, mark in enumerate(self.workdays) if mark == "1"])

    def _wall(self, positions: np.ndarray) -> np.ndarray:
        if self.unit == "elapsed":
            return to_wall(positions, self.zone)
        if self.unit == "clock" or not positions.size:
            return positions
        days = positions // DAY
        clock = positions - days * DAY
        if self.unit == "workday":
            weeks, nth = np.divmod(days, len(self._open))
            return (weeks * 7 + self._open[nth] - 3) * DAY + clock
        months = days // 31
        first = months.min()
        firsts = (
            np.arange(first, months.max() + 2).view("datetime64[M]").astype("datetime64[D]").view(np.int64)
        )
        return (
            np.minimum(firsts[months - first] + days - months * 31, firsts[months - first + 1] - 1) * DAY
            + clock
        )

    @property
    def seconds(self) -> float | None:
        """A step's typical length."""
        if self.unit == "integer":
            return None
        return self.step * 365.25 / 12 * 86_400 if self.unit == "month" else self.stride / SECOND

    @property
    def seasons(self) -> tuple[int, ...]:
        """The calendar's cycles, in steps, the main one first."""
        if self.unit == "integer":
            return ()
        if self.unit == "workday":
            return (len(self._open),)
        cycles: tuple[int, ...]
        if self.unit == "month":
            cycles = (12,)
        elif self.step >= DAY:
            cycles = (7 * DAY, 365 * DAY) if self.step == DAY else (364 * DAY,)
        elif self.step >= 5 * MINUTE:
            cycles = (DAY, 7 * DAY)
        else:
            cycles = (HOUR, DAY) if self.step >= MINUTE else (MINUTE, HOUR) if self.step >= SECOND else ()
        return tuple(cycle // self.step for cycle in cycles if cycle % self.step == 0 and cycle > self.step)

    @property
    def default_horizon(self) -> int:
        usual = {"1d": 14, "1bd": 10, "1w": 13, "3mo": 8, "12mo": 5}
        return usual.get(self.freq) or next((season for season in self.seasons if season <= 144), 12)

    @property
    def freq(self) -> str:
        """The step as `--freq` spells it."""
        count, short, _ = self._spelling()
        return f"{count}{short}"

    def _spelling(self) -> tuple[int, str, str]:
        if self.unit in ("elapsed", "clock"):
            short, word, size = next(unit for unit in _UNITS + _SMALL_UNITS if self.step % unit[2] == 0)
            return self.step // size, short, word
        short, word = {"integer": ("", "step"), "workday": ("bd", "working day"), "month": ("mo", "month")}[
            self.unit
        ]
        return self.step, short, word

    def __str__(self) -> str:
        count, _, word = self._spelling()
        if self.unit == "integer":
            return "integer steps" if count == 1 else f"integer steps of {count}"
        if self.freq == "1bd":
            return "trading days" if self.workdays == "1111100" else f"daily, {len(self._open)} days a week"
        return _NAMES.get(self.freq) or (f"every {word}" if count == 1 else f"every {count} {word}s")

    def show_at(self, position: np.integer) -> str:
        return self.show(self.times_at(np.asarray(position)))

    def show(self, time: object) -> str:
        """One time, as `times` gives it or as int64, for a message."""
        value = np.asarray(time).astype(np.int64)
        if self.unit == "integer":
            return str(value)
        wall = int(to_wall(value, self.zone))
        unit: Literal["D", "m", "s", "us"]
        unit = (
            "us"
            if wall % SECOND
            else "s"
            if wall % MINUTE
            else "m"
            if wall % DAY or self.stride < DAY
            else "D"
        )
        return str(np.datetime_as_string(np.datetime64(wall, "us"), unit=unit)).replace("T", " ")
