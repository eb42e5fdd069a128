"""Readings that stand far out, and that no season, date or covariate accounts for."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from zoo.graph import masked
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

FAR_FROM_ITS_SEASON, FAR_FROM_ALL = 10, 22  # robust mean absolute deviations
RETURNED = 1 / 3  # of those distances, within which a series is back to normal
IMPLAUSIBLE = 25  # times the usual size, which no promotion explains
MAX_SHARE = 0.2
MIN_READINGS = 8


def glitches(values: Tensor, known: Tensor, covariates: Tensor | None, config: ModelConfig) -> Tensor:
    """1 for each glitch."""
    found = _outliers(values, known, covariates, config)
    if config.point == "median":
        return found
    return tf.where(is_sparse(values, known), _implausible_sales(values, known), found)


def _outliers(values: Tensor, known: Tensor, covariates: Tensor | None, config: ModelConfig) -> Tensor:
    centre, spread = robust_moments(values, known)
    excess, active = (values - centre) * known, flag(tf.abs(values) > 0)
    lag = comparison_lag(config, values.shape[1])
    from_neighbours, from_earlier = _seasonal_distances(excess, known, active, lag, spread)
    from_all = masked.ratio(tf.abs(excess), FAR_FROM_ALL * spread)
    distance = tf.maximum(from_neighbours, from_all)
    far = flag(distance > 1)
    implausible = flag(tf.abs(excess) > IMPLAUSIBLE * (tf.abs(centre) + spread))

    # A departure that reaches the end may be a new level, unless it is brief, and huge or empty.
    at_the_end = after_the_last(active * known * flag(tf.maximum(from_earlier, from_all) < RETURNED))
    brief = flag(total(at_the_end * tf.maximum(far, active)) <= MAX_GLITCH_AT_THE_END)
    far *= 1 - at_the_end * (1 - brief * tf.maximum(flag(distance > 3), 1 - active))
    far *= 1 - _recurs(excess, implausible, config.cycles or config.seasons)

    # A plausible peak stays if it has had no chance to recur, or if a covariate was unusual with it.
    excused = flag(masked.shift(known, config.season) + masked.shift(known, -config.season) < 1)
    if covariates is not None:
        excused = tf.maximum(excused, _goes_with_a_covariate(tf.abs(excess), known, covariates))
    far *= 1 - excused * (1 - implausible)

    # In a series that is otherwise constant, such as rare sales, more than a few are its nature.
    count = total(known)
    allowed = tf.where(spread > 0, MAX_SHARE * count, np.float64(MAX_GLITCH_AT_THE_END))
    return far * flag((total(far) <= allowed) & (count >= MIN_READINGS))


def _goes_with_a_covariate(sizes: Tensor, known: Tensor, covariates: Tensor) -> Tensor:
    """1 where a covariate is unusual, and the reading is in proportion to those of other such steps."""
    sizes, known, scores = sizes[..., None], known[..., None], tf.abs(covariates)[:, :, None]

    def in_proportion(deviations: float, times: float, min_others: int) -> Tensor:
        unusual = known * flag(scores > deviations)
        others = total(unusual) - 1
        usual = masked.ratio(total(sizes * unusual) - sizes, others)
        return unusual * flag((others < min_others) | (sizes < times * usual))

    # The effect of a rare value may vary widely, and that of a common one is well known.
    return tf.reduce_max(tf.maximum(in_proportion(UNUSUAL_COVARIATE, 15, 3), in_proportion(0.9, 3, 1)), -1)


def _implausible_sales(values: Tensor, known: Tensor) -> Tensor:
    """Where the mean is wanted, rare large values are the signal, unless a few dwarf the usual sale."""
    sold = known * flag(tf.abs(values) > 0)
    logs = tf.math.log(tf.abs(values) + 1 - sold)
    far = sold * flag(logs - masked.mean(logs, sold) > np.log(IMPLAUSIBLE))
    return far * flag(total(far) <= MAX_GLITCH_AT_THE_END)


def _seasonal_distances(
    excess: Tensor, known: Tensor, active: Tensor, lag: int, overall: Tensor
) -> tuple[Tensor, Tensor]:
    """From the nearer neighbour at the same point of the season, and from the reading two seasons before.

    Both are over 1 where that is far.
    """
    # Two zeros, as at night, say nothing of the noise.
    pairs = known * masked.shift(known, lag) * tf.maximum(active, masked.shift(active, lag))
    changes = (excess - masked.shift(excess, lag)) * pairs
    drift, spread = robust_moments(changes, pairs)
    # Trimming leaves no spread at all if most changes are the same, as they may be in small whole numbers.
    spread = tf.maximum(spread, 0.6 * tf.minimum(masked.mean(tf.abs(changes - drift), pairs), overall))
    side, steps = tf.sign(excess), np.arange(excess.shape[1])[:, None]

    def above(cycles: int) -> Tensor:
        difference = excess - masked.shift(excess, cycles * lag) - cycles * drift
        return side * difference * masked.shift(known, cycles * lag)

    earlier = above(2)
    other = tf.where(steps < len(steps) - lag, above(-1), earlier)
    nearest = tf.minimum(tf.minimum(above(1), other), 2 * tf.abs(excess))
    far = FAR_FROM_ITS_SEASON * spread
    return masked.ratio(nearest, far), masked.ratio(tf.abs(earlier), far)


def _recurs(excess: Tensor, implausible: Tensor, cycles: Sequence[int]) -> Tensor:
    """1 where the reading a cycle before or after, give or take a step, stands out likewise.

    An implausible reading must recur twice, if the history holds enough cycles for that.
    """
    length, found = excess.shape[1], tf.zeros_like(excess)
    side, third = tf.sign(excess), tf.abs(excess) / 3

    def echo(lag: int) -> Tensor:
        slips = (-1, 0, 1) if abs(lag) > 24 else (0,)
        then = tf.reduce_max([side * masked.shift(excess, lag + slip) for slip in slips], 0)
        return flag(then > third)

    for cycle in (cycle for cycle in cycles if 1 < cycle < length):
        # A run that lasts for a whole cycle is no echo of itself.
        echoes = sum(
            echo(lag) * flag(side * masked.shift(excess, lag // 2) <= third) for lag in (cycle, -cycle)
        )
        if length >= 5 * cycle:
            echoes += flag(echoes > 0) * (echo(2 * cycle) + echo(-2 * cycle) - implausible)
        found = tf.maximum(found, flag(echoes > 0))
    return found
