"""When a backtest's cutoffs fall: every so many steps, or by the local clock."""

from dataclasses import dataclass

import numpy as np

from zoo.data.timeline.frequency import parse_freq
from zoo.data.timeline.grid import Grid
from zoo.data.timeline.zones import DAY, MINUTE, to_instants, to_wall
from zoo.evaluation.options import BacktestOptions
from zoo.messages import InputError


@dataclass(frozen=True)
class Schedule:
    """Fold `k` begins `backs[k]` steps before the end of the test. The earliest is first.

    Counted from there, it scores the steps from `firsts[k]` up to `stops[k]`.
    """

    backs: np.ndarray
    firsts: np.ndarray
    stops: np.ndarray

    def __len__(self) -> int:
        return len(self.backs)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Schedule":
        return Schedule(self.backs[chosen], self.firsts[chosen], self.stops[chosen])


def stride_in_steps(grid: Grid, horizon: int, options: BacktestOptions) -> int:
    """The steps from one cutoff to the next. A stride in days is counted on days without a clock change."""
    if isinstance(options.stride, int):
        return options.stride
    if options.stride is None and options.cutoff is None:
        return horizon
    text = options.stride or "1d"
    try:
        span = parse_freq(text, None, integer=False)
    except InputError:
        raise InputError(
            f"--stride is {text!r}. Give a number of steps, or write it like 6h, 1d or 1w."
        ) from None
    alike = span.unit == grid.unit or {span.unit, grid.unit} == {"elapsed", "clock"}
    if not alike or grid.pattern or span.stride % grid.stride:
        raise InputError(f"--stride {text} is no whole number of steps ({grid}). Give a number of steps.")
    return span.stride // grid.stride


def schedule(grid: Grid, end: int, count: int, horizon: int, options: BacktestOptions) -> Schedule:
    """The last `count` folds of a test that ends before the position `end`."""
    stride, earlier = stride_in_steps(grid, horizon, options), np.arange(count)[::-1]
    reach = np.full(count, options.gap + horizon)
    in_days = not isinstance(options.stride, int) and (options.stride or options.cutoff)
    by_clock = in_days and grid.unit != "integer" and grid.stride < DAY and stride * grid.stride % DAY == 0
    if not by_clock:
        if options.cutoff:
            raise InputError(
                "--cutoff needs readings several times a day, and a --stride in days, such as 1d."
            )
        return Schedule(reach + stride * earlier, reach - horizon, reach)

    def wall_at(step: int) -> int:
        return int(to_wall(grid.times(np.array(end), np.array(step)).view(np.int64), grid.zone))

    def back_of(walls: np.ndarray) -> np.ndarray:
        """Steps from the first step at or after each local time to the end of the test."""
        return -1 - grid.last_step(np.full(count, end), to_instants(walls, grid.zone) - 1)

    shifts = earlier * stride * grid.stride
    if options.cutoff is None:
        return Schedule(back_of(wall_at(-reach[0]) - shifts), reach - horizon, reach)
    days = whole_days(grid, horizon)
    mornings = wall_at(0) // DAY * DAY - days * DAY - shifts
    minutes = 60 * options.cutoff.hour + options.cutoff.minute
    backs = back_of(mornings - DAY + minutes * MINUTE + 1)
    return Schedule(backs, backs - back_of(mornings), backs - back_of(mornings + days * DAY))


def whole_days(grid: Grid, horizon: int) -> int:
    """The days that `--cutoff` scores: as many as fit in the horizon, and at least one."""
    return max(1, horizon * grid.stride // DAY)
