"""Which windows are held out from training."""

import math
from collections.abc import Iterable

import numpy as np

from zoo.data.hierarchy import has_totals
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.messages import InputError
from zoo.metrics import known_mean
from zoo.runtime.config import ModelConfig
from zoo.tasks.forecast.totals import joint_windows
from zoo.tasks.forecast.validation import ValidationSet
from zoo.training.options import TrainOptions
from zoo.training.planning import affordable_windows

HELD_OUT = 0.15
ENOUGH_HORIZONS = 60  # held out end to end, over all the series
ORIGINS = 4  # in each series that is long enough: one stretch of time may be unlike the next
MAX_WINDOWS = 1_500
MAX_VALUES = 1_000_000  # in all the windows, so that a long horizon gets fewer


def hold_out(
    panel: Panel, config: ModelConfig, options: TrainOptions, models: Iterable[TrainOptions] = ()
) -> ValidationSet:
    """The latest windows of every series, or some whole episodes; fewer if one of the `models` is slow."""
    fitting = MAX_VALUES // (config.horizon * panel.target.shape[1])
    most = min(
        [
            MAX_WINDOWS,
            max(fitting, ORIGINS),
            *(affordable_windows(panel, config, each) or MAX_WINDOWS for each in models),
        ]
    )
    first = options.context or 0 if config.episodes else int(config.history)
    until, windows = _episodes(panel, first, options.seed) if config.episodes else _tails(panel, config)
    if not (until > first).any():
        raise InputError("There is too little to learn from: no series has two steps.")
    if has_totals(panel):  # whose errors are measured over whole hierarchies
        until, windows = joint_windows(panel, config)
    elif len(windows) > most:
        windows = _thinned(windows, most, options.seed)
    return observed(panel, config, windows, until)


def observed(panel: Panel, config: ModelConfig, windows: Windows, until: np.ndarray) -> ValidationSet:
    """What happened in these windows, without those of which nothing is known."""
    actual = windows.gather(panel, panel.target, 0, config.horizon)
    if config.cumulative:
        # As in the loss, a gap counts as the mean of the known steps; its own total stays unknown.
        actual = (
            np.where(np.isnan(actual), known_mean(actual, 1)[:, None], actual).cumsum(axis=1) + 0 * actual
        )
    known = np.isfinite(actual).any(axis=(1, 2))
    return ValidationSet(panel, config, windows[known], until, actual[known])


def _thinned(windows: Windows, count: int, seed: int) -> Windows:
    """A random choice, in which no series has a second window before every other has one."""
    order = np.lexsort((np.random.default_rng(seed).random(len(windows)), windows.series))
    rank = np.arange(len(order)) - np.searchsorted(windows.series[order], windows.series[order])
    shuffled = np.lexsort((np.random.default_rng(seed + 1).random(len(order)), rank))
    return windows[np.sort(order[shuffled[:count]])]


def _episodes(panel: Panel, origin: int, seed: int) -> tuple[np.ndarray, Windows]:
    count = min(MAX_WINDOWS, int(np.ceil(HELD_OUT * (len(panel) - 1))))
    chosen = np.sort(np.random.default_rng(seed).permutation(len(panel))[:count])
    until = panel.lengths.copy()
    until[chosen] = 0
    return until, Windows(chosen, np.full_like(chosen, origin))


def _tails(panel: Panel, config: ModelConfig) -> tuple[np.ndarray, Windows]:
    lengths, horizon = panel.lengths, config.horizon
    enough = horizon * max(ORIGINS, math.ceil(ENOUGH_HORIZONS / len(panel)))
    tail = np.minimum(np.clip(HELD_OUT * lengths, horizon, enough).astype(int), lengths // 3)
    until = lengths - tail
    # Windows that run past the end say little of the far steps, so they serve only when whole ones are few.
    stop = np.where(tail > 0, np.maximum(until + 1, lengths - horizon + 1), until)
    if (stop - until).sum() < 50:
        stop = lengths
    stride = math.ceil(int((stop - until).sum()) / max(MAX_WINDOWS // 3, ORIGINS * len(panel))) or 1
    while np.gcd(stride, config.season) > 1:  # so that origins fall on every part of the season
        stride += 1
    return until, Windows.spaced(until, stop, stride)
