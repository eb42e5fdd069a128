"""From a user's options and the normal data to a scorer's config. Every default follows from the data."""

import math

import numpy as np

from zoo.data.panel import Panel
from zoo.data.seasons import find_seasons
from zoo.data.timeline.grid import Grid
from zoo.plugin.registry import registry
from zoo.runtime.scorer import Alarm, DetectorConfig, ScoringConfig
from zoo.tasks.detect.calibration import USUAL_RATE, threshold_for
from zoo.tasks.detect.history import MAJORITY
from zoo.tasks.detect.options import AlarmOptions, DetectOptions, steps_in
from zoo.tasks.detect.scoring import LENGTH_WEIGHTS

DAY = 86_400
LENGTHS = tuple(LENGTH_WEIGHTS)
STRETCHES_NEEDED = 6  # a length is used if a series holds it so many times
DATED_BLOCK, UNDATED_BLOCK, MAX_DAY_BLOCK = 28, 256, 1_440
SEASON_GAIN = 0.7  # readings a season apart must differ by under this share of what others do
MAX_MEMORY, MAX_MIN_DURATION = 20_000, 1_000


def default_alarm(grid: Grid, options: DetectOptions) -> Alarm:
    """With no scoring yet."""
    rate = min(USUAL_RATE, (grid.seconds or DAY) / (30 * DAY))
    return adjusted(
        Alarm(rate=rate, threshold=threshold_for(rate), direction=options.direction), grid, options
    )


def adjusted(alarm: Alarm, grid: Grid, options: AlarmOptions) -> Alarm:
    """With the budget and the minimum duration that the options give, if they do."""
    rate = options.rate or alarm.rate
    if options.false_event_every:
        rate = 1 / max(2, steps_in(options.false_event_every, grid, "--false-event-every", 10**9))
    if rate != alarm.rate:
        alarm = alarm.replace(
            rate=rate, threshold=alarm.threshold * threshold_for(rate) / threshold_for(alarm.rate)
        )
    if options.min_duration:
        steps = steps_in(options.min_duration, grid, "--min-duration", MAX_MIN_DURATION)
        alarm = alarm.replace(min_duration=max(1, steps))
    return alarm


def detector_config(options: DetectOptions) -> DetectorConfig:
    """This checks the detector's name and settings."""
    detectors = registry().detectors
    settings = detectors[options.detector].settings.parse(options.detector_set, "setting")
    return DetectorConfig(
        name=options.detector,
        package=detectors.package(options.detector),
        settings=settings.model_dump(mode="json"),
        lengths=LENGTHS,
    )


def plan_scoring(normal: Panel, options: DetectOptions) -> ScoringConfig:
    grid, steps, pooled = normal.schema.grid, int(np.quantile(normal.sizes, 0.9)), len(normal) > 1
    memory = None if options.memory is None else steps_in(options.memory, grid, "--memory", MAX_MEMORY)
    wanted = max(4, memory // MAJORITY) if memory else _default_block(grid, steps, pooled)
    # Each season gives the nearest block of whole seasons that keeps to the memory, or else is no shorter.
    blocks = {
        season: season * (wanted // season if memory else math.ceil(wanted / season))
        for season in _seasons(normal, options)
    }
    misses = {
        block: _seasonal_miss(normal, block, season)
        for season, block in blocks.items()
        if 0 < block <= steps // (MAJORITY + 1)
    }
    block, needed = 0, np.inf if options.season else SEASON_GAIN
    for candidate, miss in sorted(misses.items()):
        if miss < needed:
            block, needed = candidate, 0.9 * miss  # a longer one must do clearly better
    lengths = tuple(length for length in LENGTHS if length * STRETCHES_NEEDED <= steps)
    return ScoringConfig(
        block=block or wanted,
        seasonal=bool(block),
        detector=None if memory == 0 else detector_config(options).replace(lengths=lengths or LENGTHS[:1]),
        pooled=pooled,
    )


def _default_block(grid: Grid, steps: int, pooled: bool) -> int:
    """A day or more, so that an outage of hours does not become the level; less if the data is short."""
    block = min(DATED_BLOCK if grid.seconds else UNDATED_BLOCK, steps // 4)
    day = min(int(DAY // (grid.seconds or DAY)), MAX_DAY_BLOCK)
    return max(4, block, min(day, steps // 2) if pooled else day)


def _seasons(normal: Panel, options: DetectOptions) -> list[int]:
    seasons = (options.season,) if options.season else normal.schema.grid.seasons or find_seasons(normal)
    return [season for season in seasons if season > 1]


def _seasonal_miss(normal: Panel, block: int, season: int) -> float:
    """How much readings a block apart differ, over how much those at other places in the season do."""
    series = np.repeat(np.arange(len(normal)), normal.sizes)

    def difference(lag: int) -> np.ndarray:
        changes = (normal.target[lag:] - normal.target[:-lag])[series[lag:] == series[:-lag]]
        return np.abs(np.ma.masked_invalid(changes)).mean(0).filled(0)

    elsewhere = np.mean([difference(block - max(1, season * part // 4)) for part in (1, 2, 3)], 0)
    return float(np.min((difference(block) + 1e-300) / (elsewhere + 1e-300)))
