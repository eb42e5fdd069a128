"""The floor and the ceiling of a forecast, from the run's bounds and from the history that it follows."""

import numpy as np
import tensorflow as tf

from zoo.graph import masked
from zoo.graph.cleaning.statistics import flag, is_sparse, total
from zoo.graph.window import Tensor
from zoo.runtime.config import ModelConfig

INFINITY = np.float64(np.inf)
SMALL_COUNT = 200
MIN_VISITS = 3  # separate stays at the highest value, from which it is a ceiling


def limits(config: ModelConfig, history: Tensor | None) -> tuple[Tensor, Tensor]:
    """The floor and the ceiling, which broadcast to `[batch, 1, targets]`. Infinity stands for none.

    A bound that the user gave always holds. One from the data holds unless this history passes it.
    """
    bounds = config.target_bounds
    floor = np.array([-np.inf if each.lower is None else each.lower for each in bounds])
    ceiling = np.array([np.inf if each.upper is None else each.upper for each in bounds])
    if history is None:
        return np.maximum(floor, np.where(config.nonnegative, 0, -np.inf)), ceiling
    values, known = masked.split_missing(history)
    lowest = tf.reduce_min(tf.where(known > 0, values, INFINITY), 1, keepdims=True)
    highest = tf.reduce_max(tf.where(known > 0, values, -INFINITY), 1, keepdims=True)
    lower = tf.where(lowest < floor, -INFINITY, floor)
    fell, calmed = _decline(values, known)
    # Where the run's series stop at zero this one must show that it does not, and elsewhere that it does.
    usual = np.array(config.nonnegative)
    crosses = (lowest < 0) | ((lowest > 0) & fell & ~calmed)
    stops = (lowest >= 0) & ((fell & calmed) | _sits_at(np.float64(0), -values, known))
    lower = tf.maximum(lower, tf.where((usual & ~crosses) | stops, np.float64(0), -INFINITY))
    upper = tf.where(highest > ceiling, INFINITY, ceiling)
    if not bounds[0].upper_given:
        capped = _sits_at(highest, values, known) | _is_a_full_share(highest, values, known)
        upper = tf.minimum(upper, tf.where(capped, highest, INFINITY))
    return floor if bounds[0].lower_given else lower, ceiling if bounds[0].upper_given else upper


def next_to_nothing(history: Tensor) -> Tensor:
    """The size under which a quantile stands for zero, in a history that is often zero."""
    values, known = masked.split_missing(history)
    sold = flag(tf.abs(values) > 0)
    smallest = tf.reduce_min(tf.where(sold > 0, tf.abs(values), INFINITY), 1, keepdims=True)
    size = tf.maximum(0.2 * smallest, 0.01 * masked.mean(tf.abs(values), sold))
    return tf.where(is_sparse(values, known) & (total(known) > 0), size, np.float64(0))


def _decline(values: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Whether the level has fallen far, and whether its changes shrank with it, which a balance's do not.

    The changes of sales shrink with their level: in proportion, or for small counts as its square root.
    """
    pairs = known * masked.shift(known, 1)
    age = tf.cumsum(pairs, 1, reverse=True) / (total(pairs) + 1)
    early, late = pairs * flag(age > 0.6), pairs * flag(age < 0.3)

    def shrinkage(sizes: Tensor) -> Tensor:
        return masked.ratio(masked.mean(sizes, late), masked.mean(sizes, early))

    level, changes = shrinkage(values), shrinkage(tf.abs(values - masked.shift(values, 1)))
    small_counts = _are_whole(values) & (masked.mean(values, late) < SMALL_COUNT)
    power = tf.where(small_counts, np.float64(0.1), np.float64(0.5))
    fell = (level < 0.6) & (total(pairs) >= 10)
    return fell, changes <= tf.abs(level) ** power


def _are_whole(values: Tensor) -> Tensor:
    return tf.reduce_max(values - tf.floor(values), 1, keepdims=True) <= 0


def _is_a_full_share(highest: Tensor, values: Tensor, known: Tensor) -> Tensor:
    """Whether the history has been at exactly 100 or 1 a few times, and never above."""
    full = tf.equal(highest, 100) | (tf.equal(highest, 1) & ~_are_whole(values))
    stays = total(known * flag(values >= highest))
    return full & (stays >= MIN_VISITS)


def _sits_at(highest: Tensor, values: Tensor, known: Tensor) -> Tensor:
    """Whether the history keeps returning to its highest value, far more often than to the next below it."""
    at_top = known * flag(values >= highest)
    below = tf.where(known - at_top > 0, values, -INFINITY)
    next_highest = flag(below >= tf.reduce_max(below, 1, keepdims=True))
    visits, stays, others = (
        total(part) for part in (at_top * (1 - masked.shift(at_top, 1)), at_top, next_highest)
    )
    return (visits >= MIN_VISITS) & (stays >= 2 * others + 4)
