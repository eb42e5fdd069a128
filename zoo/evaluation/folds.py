"""Where a backtest cuts the data, and the windows that follow each cutoff."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from zoo.data.future import between
from zoo.data.panel import Panel
from zoo.data.unseen import last_positions, own_clocks, seen_steps
from zoo.data.windows import Windows
from zoo.evaluation.options import BacktestOptions
from zoo.messages import InputError

DEFAULT_FOLDS = 3
ENOUGH_WINDOWS = 100
MAX_VALUES = 10_000_000


@dataclass(frozen=True)
class Folds:
    """In fold `k`, series `i` is known up to its step `ends[i] - backs[k]`. The earliest fold is first."""

    panel: Panel
    horizon: int
    gap: int
    shared: bool  # every series is cut at the same time
    backs: np.ndarray
    seen: np.ndarray | None = None  # [series]: steps that a run has trained on, where no window may begin

    @property
    def reach(self) -> int:
        return self.gap + self.horizon

    @cached_property
    def ends(self) -> np.ndarray:
        """The step of each series at which the test ends. It lies past the end of one that stopped early."""
        panel = self.panel
        if not self.shared:
            return panel.lengths
        return (last_positions(panel).max() - panel.starts) // panel.schema.grid.stride + 1

    @cached_property
    def windows(self) -> Windows:
        """Those with a known value both before the cutoff and in the horizon."""
        panel = self.panel
        origins = self.ends[:, None] - self.backs
        known = np.concatenate([[0], np.isfinite(panel.target).any(axis=1).cumsum()])

        def known_before(steps: np.ndarray) -> np.ndarray:
            rows = panel.offsets[:-1, None] + np.clip(steps, 0, panel.lengths[:, None])
            return known[rows] - known[panel.offsets[:-1, None]]

        usable = (known_before(origins) > 0) & (
            known_before(origins + self.reach) > known_before(origins + self.gap)
        )
        if self.seen is not None:
            usable &= origins >= self.seen[:, None]
        return Windows(np.nonzero(usable)[0], origins[usable])

    @cached_property
    def back_of_window(self) -> np.ndarray:
        return self.ends[self.windows.series] - self.windows.origins

    def apart(self) -> list["Folds"]:
        """Each fold that has a window, on its own."""
        return [replace(self, backs=np.array([back])) for back in np.unique(self.back_of_window)[::-1]]

    def training(self) -> Panel:
        """All that may be learned from: no row after the first cutoff, not even one that is known ahead."""
        stops = np.minimum(self.ends - self.backs[0], self.panel.lengths)
        series = np.flatnonzero(stops > 0)
        return self.panel.slice(series, 0 * series, stops[series])

    def cutoff(self, fold: int) -> str:
        """The last time that a fold knows."""
        if not self.shared:
            return f"{self.backs[fold]:,} steps before each series' end"
        latest = np.array(last_positions(self.panel).argmax())
        return self.panel.schema.grid.show(self.panel.times(latest, self.ends[latest] - self.backs[fold] - 1))


def cut(panel: Panel, horizon: int, options: BacktestOptions, trained: Panel | None = None) -> Folds:
    """The folds that were asked for. `seen` is set if all come after `trained`, the end of a run's data."""
    shared = options.align == "time" or (options.align is None and not own_clocks(panel))
    folds = Folds(panel, horizon, options.gap, shared, np.array([options.gap + horizon]))
    stride = options.stride or horizon
    count = _asked(folds, stride, options)
    seen = None if trained is None else seen_steps(panel, trained, shared)
    newer = 0 if seen is None else (int(np.median(folds.ends - seen)) - folds.reach) // stride + 1
    reused = newer >= (count or 1) and not options.refit
    most = max(1, MAX_VALUES // (len(panel) * folds.reach * panel.target.shape[1]))
    if count and count > most:
        raise InputError(
            f"{count:,} folds would forecast over {MAX_VALUES:,} values. "
            f"Give --folds {most} or fewer, with a longer --stride to cover the same time."
        )
    count = count or min(most, newer if reused else _usual(folds, stride, options.refit))
    return replace(folds, backs=folds.reach + stride * np.arange(count)[::-1], seen=seen if reused else None)


def _asked(folds: Folds, stride: int, options: BacktestOptions) -> int | None:
    if options.start is None:
        return options.folds
    if options.folds or not folds.shared:
        raise InputError("--start takes the place of --folds, and needs --align time.")
    panel, latest = folds.panel, np.array(last_positions(folds.panel).argmax())
    steps = folds.ends[latest] - folds.horizon - np.arange(0, folds.ends.max(), stride)
    if not (count := int(between(panel, np.full_like(steps, latest), steps, options.start, None).sum())):
        last = panel.schema.grid.show(panel.times(latest, steps[0]))
        raise InputError(
            f"--start is {options.start}, but the last whole horizon in the data begins at {last}."
        )
    return count


def _usual(folds: Folds, stride: int, refit: bool) -> int:
    """A few horizons within the last third of the data; for few series, more within the last fifth."""
    live = folds.ends[folds.ends - folds.panel.lengths < folds.horizon]
    horizons = (np.median(live) - 3 * folds.gap) / folds.horizon
    span = max(1, min(DEFAULT_FOLDS, horizons // 3), min(ENOUGH_WINDOWS // len(live), horizons // 5))
    count = int((span - 1) * folds.horizon // stride + 1)
    return min(count, DEFAULT_FOLDS) if refit else count
