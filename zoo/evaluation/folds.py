"""Where a backtest cuts the data, and the windows that follow each cutoff."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from zoo.data.future import between
from zoo.data.large import streaming
from zoo.data.large.heads import mapped_heads
from zoo.data.panel import Panel
from zoo.data.unseen import last_positions, own_clocks, seen_steps
from zoo.data.windows import Windows
from zoo.evaluation.options import BacktestOptions
from zoo.evaluation.schedule import Schedule, schedule, stride_in_steps
from zoo.messages import InputError

DEFAULT_FOLDS = 3
ENOUGH_WINDOWS = 100
MAX_VALUES = 10_000_000


@dataclass(frozen=True)
class Folds:
    """In fold `k`, series `i` is known up to its step `ends[i] - backs[k]`. The earliest fold is first."""

    panel: Panel
    shared: bool  # every series is cut at the same time
    schedule: Schedule
    gap: int  # the fewest steps that a fold skips
    reach: int  # the most steps that a fold forecasts
    seen: np.ndarray | None = None  # [series]: steps that a run has trained on, where no window may begin

    @property
    def backs(self) -> np.ndarray:
        return self.schedule.backs

    @property
    def horizon(self) -> int:
        return self.reach - self.gap

    @cached_property
    def ends(self) -> np.ndarray:
        """The step of each series at which the test ends. It lies past the end of one that stopped early."""
        return _ends(self.panel, self.shared)

    @cached_property
    def windows(self) -> Windows:
        """The windows with a known value both before the cutoff and among the steps that are scored."""
        panel, origins = self.panel, self.ends[:, None] - self.backs
        usable = (origins > _first_known(panel)[:, None]) & (origins < panel.lengths[:, None])
        if self.seen is not None:
            usable &= origins >= self.seen[:, None]
        series, folds = np.nonzero(usable)
        windows = Windows(series, origins[usable])
        actual = windows.gather(panel, panel.target, 0, self.reach, panel.lengths)[:, self.gap :]
        return windows[(np.isfinite(actual).any(axis=2) & self._scored(folds)).any(axis=1)]

    @property
    def scored(self) -> np.ndarray:
        """`[windows, horizon]`: which steps count. All do, unless the folds are days of unequal length."""
        return self._scored(np.searchsorted(-self.backs, -self.back_of_window))

    def _scored(self, folds: np.ndarray) -> np.ndarray:
        steps = np.arange(self.gap, self.reach)
        return ((steps >= self.schedule.firsts[:, None]) & (steps < self.schedule.stops[:, None]))[folds]

    @cached_property
    def back_of_window(self) -> np.ndarray:
        """How many steps before the end of the test each window begins."""
        return self.ends[self.windows.series] - self.windows.origins

    def apart(self) -> list["Folds"]:
        """Each fold that has a window, on its own."""
        used = np.flatnonzero(np.isin(self.backs, self.back_of_window))
        return [replace(self, schedule=self.schedule[fold : fold + 1]) for fold in used]

    def training(self) -> Panel:
        """All that may be learned from: no row after the first cutoff, not even one that is known ahead."""
        stops = np.minimum(self.ends - self.backs[0], self.panel.lengths)
        series = np.flatnonzero(stops > 0)
        if stops[series].sum() <= streaming.LARGE:
            return self.panel.slice(series, 0 * series, stops[series])
        return mapped_heads(self.panel, series, stops[series])

    def cutoff(self, fold: int) -> str:
        """The last time that a fold knows."""
        if not self.shared:
            return f"{self.backs[fold]:,} steps before each series' end"
        latest = np.array(last_positions(self.panel).argmax())
        return self.panel.schema.grid.show(self.panel.times(latest, self.ends[latest] - self.backs[fold] - 1))


def cut(panel: Panel, horizon: int, options: BacktestOptions, trained: Sequence[Panel] = ()) -> Folds:
    """The folds that were asked for. `seen` is set if all come after each of `trained`, the end of a run."""
    grid = panel.schema.grid
    shared = options.align == "time" or (options.align is None and not own_clocks(panel))
    if options.cutoff and (options.gap or not shared):
        raise InputError("--cutoff sets the gap itself, and needs --align time.")
    ends, stride = _ends(panel, shared), stride_in_steps(grid, horizon, options)
    end = int(last_positions(panel).max()) + grid.stride
    possible = schedule(grid, end, options.folds or int(ends.max()) // stride + 1, horizon, options)
    count = options.folds if options.start is None else _count_from_start(panel, shared, possible, options)
    seen = np.max([seen_steps(panel, one, shared) for one in trained], axis=0) if trained else None
    newer = 0 if seen is None else int((possible.backs <= np.median(ends - seen)).sum())
    reused = newer >= (count or 1) and not options.refit
    most = max(1, MAX_VALUES // (len(panel) * int(possible.stops.max()) * panel.target.shape[1]))
    if count and count > most:
        raise InputError(
            f"{count:,} folds would forecast over {MAX_VALUES:,} values. "
            f"Give --folds {most} or fewer, with a longer --stride to cover the same time."
        )
    count = count or min(
        most, newer if reused else _default_count(panel, ends, possible, stride, options.refit)
    )
    chosen = possible[-count:]
    return Folds(
        panel, shared, chosen, int(chosen.firsts.min()), int(chosen.stops.max()), seen if reused else None
    )


def _ends(panel: Panel, shared: bool) -> np.ndarray:
    if not shared:
        return panel.lengths
    return (last_positions(panel).max() - panel.starts) // panel.schema.grid.stride + 1


def _first_known(panel: Panel) -> np.ndarray:
    """Each series' first step with a value. Only those that begin with a gap are read."""
    firsts = np.zeros(len(panel), np.int64)
    for series in np.flatnonzero(
        np.isnan(panel.target.take(panel.offsets[:-1], axis=0, mode="clip")).all(axis=1)
    ):
        known = np.isfinite(panel.target[panel.offsets[series] :][: panel.lengths[series]]).any(axis=1)
        firsts[series] = np.append(known, True).argmax()
    return firsts


def _count_from_start(panel: Panel, shared: bool, possible: Schedule, options: BacktestOptions) -> int:
    """How many of the possible folds lie after `--start`."""
    if options.folds or not shared:
        raise InputError("--start takes the place of --folds, and needs --align time.")
    latest = np.array(last_positions(panel).argmax())
    steps = panel.lengths[latest] - possible.backs + possible.firsts
    if not (count := int(between(panel, np.full_like(steps, latest), steps, options.start, None).sum())):
        last = panel.schema.grid.show(panel.times(latest, steps[-1]))
        raise InputError(
            f"--start is {options.start}, but the last whole horizon in the data begins at {last}."
        )
    return count


def _default_count(panel: Panel, ends: np.ndarray, possible: Schedule, stride: int, refit: bool) -> int:
    """The default number of folds: a few horizons in the last third of the data.

    Few series get more, within the last fifth.
    """
    gap, horizon = possible.firsts[-1], possible.stops[-1] - possible.firsts[-1]
    live = ends[ends - panel.lengths < horizon]
    horizons = (np.median(live) - 3 * gap) / horizon
    usual = min(DEFAULT_FOLDS, horizons // 3)
    for_few_series = min(ENOUGH_WINDOWS // len(live), horizons // 5)
    span = max(1, usual, for_few_series)
    count = int((span - 1) * horizon // stride + 1)
    return min(count, DEFAULT_FOLDS) if refit else count
