"""The regular steps that readings fall on: integers, elapsed time, days, months, or a pattern of steps."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from zoo.data.timeline.pattern import MEAN_MONTH, MONDAY_TO_FRIDAY, WEEK, Pattern
from zoo.data.timeline.zones import DAY, HOUR, MINUTE, SECOND, split, to_instants, to_wall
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


def _days_added(days: np.ndarray) -> np.ndarray:
    """How much later these days would come if every month since 1970 had 31, in microseconds."""
    months = np.asarray(days).view("datetime64[D]").astype("datetime64[M]")
    return months.view(np.int64) * MONTH - months.astype("datetime64[us]").view(np.int64)


class Grid(FrozenModel):
    """Every time has an int64 *position*, and a step always adds `stride` to it.

    A position is the integer itself, or microseconds since 1970 in a calendar bent to make steps equal:
    the local clock's, one with only a pattern's steps, or one whose months all have 31 days (the 31st is any
    month's end). So a series' first position, its *start*, also holds its anchor, such as Fridays or noon.
    """

    unit: Literal["integer", "elapsed", "clock", "month"] = "integer"
    step: int = Field(default=1, ge=1)
    """In microseconds for elapsed and clock time, otherwise in the unit."""
    zone: str | None = None
    pattern: Pattern | None = None
    """The steps that count, if not all do. It goes with integer or clock time, and `step` is its length."""

    @model_validator(mode="before")
    @classmethod
    def _from_run_format_2(cls, fields: Any) -> Any:
        """Runs of that format name working days as a unit, whose positions are those of the pattern."""
        if not isinstance(fields, dict) or "workdays" not in fields:
            return fields
        fields = dict(fields)
        mask = fields.pop("workdays")
        if fields.get("unit") == "workday":
            fields |= {"unit": "clock", "step": DAY, "pattern": Pattern.of_week(str(mask))}
        return fields

    def on(self, pattern: Pattern | None) -> "Grid":
        """This grid with only a pattern's steps, if there is one."""
        unit = "integer" if self.unit == "integer" else "clock"
        return self.replace(unit=unit, step=pattern.length, pattern=pattern) if pattern else self

    @property
    def stride(self) -> int:
        return self.step * MONTH if self.unit == "month" else self.step

    def advance(self, starts: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return np.asarray(starts + np.asarray(steps, np.int64) * self.stride)

    def times(self, starts: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return self.times_at(self.advance(starts, steps))

    def times_at(self, positions: np.ndarray) -> np.ndarray:
        """Integers, or datetime64[us] (UTC instants if there is a zone)."""
        if self.unit == "integer":
            return self._wall(positions)
        instants = positions if self.unit == "elapsed" else to_instants(self._wall(positions), self.zone)
        return np.asarray(instants).view("datetime64[us]")

    def wall_seconds(self, starts: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """What the local clock reads, in seconds since 1970. Integer steps stand for themselves."""
        wall = self._wall(self.advance(starts, steps))
        return wall if self.unit == "integer" else wall // SECOND

    def locate(self, times: np.ndarray) -> np.ndarray:
        """The positions of int64 times. One between a pattern's steps has a position in the next step."""
        if self.unit == "elapsed":
            return times
        wall = to_wall(times, self.zone)
        if self.pattern:
            steps = self.pattern.step_at(wall)
            return steps * self.step + split(wall - self.pattern.start_of(steps), self.step)[1]
        if self.unit != "month":
            return wall
        days = wall // DAY
        if days.size > 1000 and np.ptp(days) < days.size:  # Dates repeat, and are slow to take apart.
            first = days.min()
            return wall + _days_added(np.arange(first, days.max() + 1))[days - first]
        return wall + _days_added(days)

    def last_step(self, starts: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The last step at or before each int64 time."""
        steps = (self.locate(times) - starts) // self.stride
        steps = steps + (self.times(starts, steps + 1).view(np.int64) <= times)
        return steps - (self.times(starts, steps).view(np.int64) > times)

    def _wall(self, positions: np.ndarray) -> np.ndarray:
        if self.unit == "elapsed":
            return to_wall(positions, self.zone)
        if self.pattern:
            steps, within = split(positions, self.step)
            return np.asarray(self.pattern.start_of(steps) + within)
        if self.unit != "month" or not positions.size:
            return positions
        days, clock = split(positions, DAY)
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
        if self.pattern:
            return self.pattern.typical_gap / SECOND
        return self.step * 365.25 / 12 * 86_400 if self.unit == "month" else self.stride / SECOND

    @property
    def seasons(self) -> tuple[int, ...]:
        """The calendar's cycles, in steps, the main one first."""
        if self.pattern:
            return self.pattern.seasons
        if self.unit == "integer":
            return ()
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
        """The step as `--freq` spells it. For a pattern, that is the nearest regular step."""
        count, short, _ = self._spelling()
        return f"{count}{short}"

    def _spelling(self) -> tuple[int, str, str]:
        if self.unit == "integer":
            return self.step, "", "step"
        if self.unit == "month":
            return self.step, "mo", "month"
        if self.pattern and self.step == DAY:
            months = round(self.pattern.typical_gap / MEAN_MONTH - 0.25)
            return (months, "mo", "month") if months else (1, "bd", "working day")
        short, word, size = next(unit for unit in _UNITS + _SMALL_UNITS if self.step % unit[2] == 0)
        return self.step // size, short, word

    def __str__(self) -> str:
        count, _, word = self._spelling()
        regular = _NAMES.get(self.freq) or (f"every {word}" if count == 1 else f"every {count} {word}s")
        if self.pattern:
            return self._named(self.pattern, regular)
        if self.unit == "integer":
            return "integer steps" if count == 1 else f"integer steps of {count}"
        return regular

    def _named(self, pattern: Pattern, regular: str) -> str:
        count = len(pattern.offsets)
        if self.unit == "integer":
            return f"{count} numbered periods a year"
        if self.step < DAY:
            return f"{regular} while open, {count:,} steps a {'day' if pattern.cycle == DAY else 'week'}"
        if pattern.duration == WEEK:
            trading = pattern == Pattern.of_week(MONDAY_TO_FRIDAY)
            return "trading days" if trading else f"daily, {count} days a week"
        if count == 1:
            return (
                f"{regular}, on {'working days' if pattern.weekdays == MONDAY_TO_FRIDAY else 'one weekday'}"
            )
        if pattern.cycle == 1:
            return "twice a month" if count == 2 else f"{count} times a month"
        return f"{pattern.seasons[0]} fiscal periods a year"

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
