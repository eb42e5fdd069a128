"""What a series' own past says of each step: its usual level and scale, and its seasonal baseline."""

from functools import cached_property

import numpy as np

from zoo.runtime.scorer import BLOCKS, MAX_FILLED, ScoringConfig
from zoo.runtime.signature import Arrays
from zoo.tasks.detect.arrays import (
    FAR,
    ONE,
    ZERO,
    Array,
    Operations,
    lagged,
    median_of_five,
    rolling,
    rolling_all,
    rolling_sum,
    run_length,
)

MAJORITY = BLOCKS // 2 + 1
LARGEST = 1e100  # a reading beyond it would overflow when squared
CONSTANT_RESOLUTION = 1e-3  # of its value, for a series that has never changed


class History:
    """Readings `[metrics, batch, context + points]`, of which the last `points` are to be scored.

    Each series here covers those points and the `reach` steps before them.
    """

    def __init__(
        self, xp: Operations, config: ScoringConfig, weights: Arrays, raw: Array, context: int
    ) -> None:
        self.xp, self.config, self.weights, self.context = xp, config, weights, context
        self.reach = context - BLOCKS * config.block - MAX_FILLED
        self._read = xp.isfinite(raw)
        self._raw = xp.minimum(xp.maximum(xp.where(self._read, raw, ZERO), -LARGEST), LARGEST)
        self._values, self._known = self._filled()
        self.read = self._read[:, :, context - self.reach :]
        """Whether there is a reading."""
        self.values, self.known = (
            part[:, :, BLOCKS * config.block :] for part in (self._values, self._known)
        )
        """The readings, with short gaps filled."""

    def last(self, series: Array, steps: int) -> Array:
        """A series that covers the `reach`, cut to the points and `steps` before them."""
        return series[:, :, self.reach - steps :]

    def _filled(self) -> tuple[Array, Array]:
        values, known = self._raw, self._read
        for lag in 1, MAX_FILLED - 1:
            (now, before), (has_now, had) = lagged(values, 0, lag), lagged(known, 0, lag)
            values, known = self.xp.where(has_now, now, before), has_now | had
        return values, known

    def _blocks(self, values: Array, known: Array) -> tuple[list[Array], list[Array]]:
        """Each block's mean, the newest first, and whether it holds enough readings."""
        xp, block = self.xp, self.config.block
        counts = rolling_sum(xp.astype(known, "float64"), block)
        means = rolling_sum(xp.where(known, values, ZERO), block) / xp.maximum(counts, 1)
        lags = range(0, BLOCKS * block, block)
        return lagged(means, *lags), lagged(counts >= self.config.least_history, *lags)

    @cached_property
    def _levels(self) -> tuple[list[Array], list[Array]]:
        return self._blocks(self._values[:, :, :-1], self._known[:, :, :-1])

    @cached_property
    def _level(self) -> tuple[Array, Array]:
        return median_of_five(self.xp, *self._levels)

    @cached_property
    def _changes(self) -> tuple[Array, Array]:
        (now, before), (has_now, had) = (
            lagged(part[:, :, MAX_FILLED - 1 : -1], 0, 1) for part in (self._raw, self._read)
        )
        return abs(now - before), has_now & had

    @cached_property
    def _change(self) -> tuple[Array, Array]:
        return median_of_five(self.xp, *self._blocks(*self._changes))

    @cached_property
    def resolution(self) -> Array:
        """The smallest change in the history, or 1 for counts. Series of several ids have each their own."""
        xp, width, (changes, known) = self.xp, BLOCKS * self.config.block, self._changes
        smallest = rolling(xp.minimum, xp.where(known & (changes > 0), changes, FAR), width)
        counts = rolling_all((xp.floor(self._raw) >= self._raw)[:, :, MAX_FILLED:-1], width)
        size = abs(self.level)
        if_constant = xp.where(size > 0, CONSTANT_RESOLUTION * size, self.weights["resolution"])
        return xp.where(smallest < FAR, xp.where(counts, ONE, smallest), if_constant)

    @property
    def level(self) -> Array:
        return self._level[0]

    @cached_property
    def scale(self) -> Array:
        """The usual size of a change from one step to the next, and no less than it was in learning."""
        change, blocks = self._change
        if self.config.pooled:
            change = self.xp.maximum(change, self.resolution)
        else:  # fewer blocks could be mostly an anomaly
            change = self.xp.where(blocks >= MAJORITY, change, ZERO)
        return self.xp.maximum(change, self.weights["scale"])

    @cached_property
    def judged(self) -> Array:
        """Whether there is a reading, and enough history to judge it by."""
        _, blocks = self._change if self.config.pooled else self._level
        return self.read & (blocks > 0)

    @cached_property
    def _moved(self) -> Array:
        """Whether the level has left its range in learning for good. One that wandered has no range."""
        level_range = self.weights["level-range"]
        settled = self._level[1] >= np.where(level_range > 0, MAJORITY, 1.0)
        return settled & (abs(self.level - self.weights["level"]) > level_range)

    @cached_property
    def baseline(self) -> tuple[Array, Array]:
        """The median of the same step in earlier blocks, or without a season the level; and where known."""
        median, holds, latest = self.level, self._level[1] > 0, self.level
        if self.config.seasonal:
            lags = range(self.config.block, (BLOCKS + 1) * self.config.block, self.config.block)
            seasons = lagged(self._values, *lags)
            median, count = median_of_five(self.xp, seasons, lagged(self._known, *lags))
            median, holds, latest = (
                self.xp.where(count > 0, median, self.level),
                count >= MAJORITY,
                seasons[0],
            )
        return median, holds if self.config.pooled else holds & ~self._stale(abs(median - latest))

    def _stale(self, disagreement: Array) -> Array:
        """Whether the baseline is from a time at another level, and the readings are back from it.

        The level leaves that time a little before a seasonal baseline does. Then the oldest block is still
        away, the newest is back, and the baseline is in `disagreement` with the latest season.
        """
        learned, level_range = self.weights["level"], self.weights["level-range"]
        back = self._moved & (abs(self.values - learned) < abs(self.values - self.level))
        (newest, *_, oldest), (*_, has_oldest) = self._levels
        shift = abs(oldest - learned)
        returned = has_oldest & (shift > 2 * level_range) & (abs(newest - learned) < shift / 2)
        return (back | (returned & (disagreement > shift / 4))) & (level_range > 0)

    @cached_property
    def views(self) -> list[tuple[Array, Array]]:
        """Each level and scale at which the readings would be normal.

        The first is the history's own, where that has left the range of learning: so a lasting change becomes
        normal. The second is that of learning: so a return to it is too. A series that wandered has no level
        to return to, only a scale.
        """
        if self.config.pooled:
            return [(self.level, self.scale)]
        where, level, scale = self.xp.where, self.weights["level"], self.weights["scale"]
        grown, zeros = self.scale > self.weights["scale-range"], 0 * self.level
        recent = where(self._moved, self.level, level), where(grown, self.scale, scale)
        return [recent, (where(self.weights["level-range"] > 0, level, recent[0]), zeros + scale)]

    def repeats(self) -> Array:
        """How many readings in a row have equalled the one before."""
        (now, before), (has_now, had) = lagged(self._raw, 0, 1), lagged(self._read, 0, 1)
        same = (now <= before) & (now >= before) & has_now & had
        return self._run(same[:, :, MAX_FILLED - 1 :])

    def gaps(self) -> Array:
        """How many readings in a row are missing; 0 where the series may not have begun."""
        length = self._run(~self._read[:, :, MAX_FILLED:])
        return self.xp.where(length < longest_run(self.config), length, ZERO)

    def _run(self, truths: Array) -> Array:
        limit = longest_run(self.config)
        return run_length(self.xp, truths[:, :, BLOCKS * self.config.block - limit + 1 :], limit)


def longest_run(config: ScoringConfig) -> int:
    """The longest run of equal or missing readings that the history can show: a power of two."""
    return 1 << (BLOCKS * config.block).bit_length() - 1
