"""Lasting changes: a new level, a series that has stopped, and one that was closed and has opened."""

import numpy as np
import tensorflow as tf

from zoo.graph import calendar, masked
from zoo.graph.cleaning.statistics import (
    MAX_GLITCH_AT_THE_END,
    UNUSUAL_COVARIATE,
    after_the_last,
    comparison_lag,
    flag,
    is_sparse,
    robust_moments,
    total,
)
from zoo.graph.window import Tensor
from zoo.runtime.config import ModelConfig

MIN_READINGS = 12
SHIFT = 5  # mean absolute changes over a season
MIN_SHIFT = 0.2  # of the level
MIN_CLOSURE = 5  # steps


def at_new_level(values: Tensor, known: Tensor, covariates: Tensor | None, config: ModelConfig) -> Tensor:
    """Finds the largest step in the changes over a season, and if it is unlike all others, undoes it."""
    lag = comparison_lag(config, values.shape[1])
    min_run = _min_run(config, lag)
    earlier = masked.shift(values, lag)
    # Two zeros, as on a day of rest, say nothing of the level.
    pairs = known * masked.shift(known, lag) * flag(tf.abs(values) + tf.abs(earlier) > 0)
    changes = (values - earlier) * pairs
    changes -= robust_moments(changes, pairs)[0] * pairs
    strength = tf.abs(_sums_ahead(changes, lag)) / tf.sqrt(_sums_ahead(pairs, lag) + 1) * pairs
    since = flag(tf.cumsum(flag(strength >= tf.reduce_max(strength, 1, keepdims=True)), 1) > 0)
    inside = since * (1 - masked.shift(since, lag)) * pairs
    outside, old = pairs - inside, known * (1 - since)
    step = masked.mean(changes, inside)
    other_steps = tf.reduce_max(tf.abs(_sums_ahead(changes * outside, min_run)), 1, keepdims=True) / min_run
    before, after = masked.mean(earlier, inside), masked.mean(values, inside)
    size = tf.abs(step)
    large = (size > SHIFT * masked.mean(tf.abs(changes), outside)) & (size > MIN_SHIFT * tf.abs(before))
    even = masked.mean(tf.abs(changes - step), inside) < size / 2
    # Neither one of several, nor the end of a rise or a fall that came before it.
    last_season = old * masked.shift(since, -lag, 1)
    lead_in = tf.abs(masked.mean(values, last_season) - masked.mean(values, old))
    alone = (size > 2 * other_steps) & (size > 3 * lead_in)
    shifted = large & even & alone & (total(inside) >= min_run) & (total(outside) >= MIN_READINGS)
    shifted &= ~is_sparse(earlier, inside)  # a burst among zeros is no level

    # The season keeps its size or grows with the level, whichever the readings since the step show.
    season = earlier - before
    slope = masked.ratio(masked.mean(season * values, inside), masked.mean(season**2, inside))
    growth = masked.ratio(tf.abs(after), tf.abs(before))
    growth = tf.where((before * after >= 0) & (growth < 1e3), growth, np.float64(1))
    slope = tf.minimum(tf.maximum(slope, tf.minimum(growth, 1)), tf.maximum(growth, 1))
    moved = before + step + slope * (values - before)
    chosen = flag(shifted) * (1 - _explained(since, covariates)) * old * flag(tf.abs(values) > 0)
    return values + chosen * (moved - values)


def has_stopped(values: Tensor, known: Tensor, covariates: Tensor | None, config: ModelConfig) -> Tensor:
    """1 for a series that ends in a run of zeros some three times as long as any that it had before."""
    active = flag(tf.abs(values) > 0)
    at_the_end = after_the_last(active)
    length = total(at_the_end * known)
    runs = known * (1 - active) * (1 - at_the_end) * flag(tf.cumsum(active, 1) > 0)
    needed = np.float64(_min_run(config, comparison_lag(config, values.shape[1])))
    for size in 2 ** np.arange(min(9, (values.shape[1] // 4).bit_length())):
        needed = tf.maximum(needed, 6 * size * tf.reduce_max(runs, 1, keepdims=True))
        runs *= masked.shift(runs, int(size))  # now marks the runs of twice that size
    stopped = (length >= needed) & (tf.maximum(total(known) - length, length) >= MIN_READINGS)
    return flag(stopped) * (1 - _explained(at_the_end, covariates))


def single_closure(values: Tensor, known: Tensor, covariates: Tensor | None, config: ModelConfig) -> Tensor:
    """1 on a history's only long run of zeros, if it has ended: a refit, or the time before a launch."""
    active = flag(tf.abs(values) > 0)
    starts = flag(_sums_ahead(known - active * known, MIN_CLOSURE) >= MIN_CLOSURE)
    begun = tf.cumsum(starts, 1)
    closed = flag(begun > masked.shift(begun, MIN_CLOSURE))
    only_one = tf.abs(total(starts * (1 - masked.shift(starts, 1))) - 1) < 0.5
    reopened = total(active * after_the_last(closed)) > MAX_GLITCH_AT_THE_END
    # With few seasons in view, it may be a night or a winter.
    seasons_seen = total(known) >= 3 * config.season
    ordinary = ~is_sparse(values, known * (1 - closed))
    return closed * flag(only_one & reopened & seasons_seen & ordinary) * (1 - _explained(closed, covariates))


def _min_run(config: ModelConfig, lag: int) -> int:
    """The steps for which a change must have lasted. Within a day, a disturbance may go on for hours."""
    within_days = (config.table.grid.seconds or calendar.DAY) < calendar.DAY
    return max(MAX_GLITCH_AT_THE_END + 1, lag // (2 if within_days else 8))


def _explained(during: Tensor, covariates: Tensor | None) -> Tensor:
    """Whether a covariate moved when the target did, as when a shop is marked as closed."""
    if covariates is None:
        return np.float64(0)
    values, during = covariates[:, :, None], during[..., None]
    usual = masked.mean(values, 1 - during)
    deviation = tf.sqrt(masked.mean((values - usual) ** 2, 1 - during))
    moved = tf.abs(masked.mean(values, during) - usual) > UNUSUAL_COVARIATE * deviation + 1e-9
    return tf.reduce_max(flag(moved), -1)


def _sums_ahead(values: Tensor, steps: int) -> Tensor:
    rest = tf.cumsum(values, 1, reverse=True)
    return rest - masked.shift(rest, -steps)
