"""The floor and the ceiling of a forecast, from the run's bounds and from the history that it follows."""

import numpy as np
import tensorflow as tf

from zoo.graph import masked
from zoo.graph.window import Tensor
from zoo.runtime.config import ModelConfig

INFINITY = np.float64(np.inf)
MIN_VISITS = 3  # separate stays at the highest value, from which it is a ceiling


def limits(config: ModelConfig, history: Tensor | None) -> tuple[Tensor, Tensor]:
    """The floor and the ceiling, which broadcast to `[batch, 1, targets]`. Infinity stands for none.

    A bound that the user gave always holds. One from the data holds unless this history passes it.
    """
    bounds = config.target_bounds
    floor = np.array([-np.inf if each.lower is None else each.lower for each in bounds])
    ceiling = np.array([np.inf if each.upper is None else each.upper for each in bounds])
    zero = np.where(config.nonnegative, 0, -np.inf)
    if history is None:
        return np.maximum(floor, zero), ceiling
    values, known = masked.split_missing(history)
    lowest = tf.reduce_min(tf.where(known > 0, values, INFINITY), 1, keepdims=True)
    highest = tf.reduce_max(tf.where(known > 0, values, -INFINITY), 1, keepdims=True)
    lower = tf.where(lowest < floor, -INFINITY, floor)
    if any(config.nonnegative):
        crosses = (lowest < 0) | ((lowest > 0) & _heads_through_zero(values, known))
        lower = tf.maximum(lower, tf.where(crosses, -INFINITY, zero))
    upper = tf.where(highest > ceiling, INFINITY, ceiling)
    if not bounds[0].upper_given:
        upper = tf.minimum(upper, tf.where(_sits_at(highest, values, known), highest, INFINITY))
    return floor if bounds[0].lower_given else lower, ceiling if bounds[0].upper_given else upper


def _heads_through_zero(values: Tensor, known: Tensor) -> Tensor:
    """Whether the level has fallen far while its changes kept their size, as a balance's do.

    The changes of sales shrink with their level: in proportion, or for small counts as its square root.
    """
    pairs = known * masked.shift(known, 1)
    age = tf.cumsum(pairs, 1, reverse=True) / (tf.reduce_sum(pairs, 1, keepdims=True) + 1)
    early, late = pairs * tf.cast(age > 0.6, "float64"), pairs * tf.cast(age < 0.3, "float64")

    def shrinkage(sizes: Tensor) -> Tensor:
        return masked.ratio(masked.mean(sizes, late), masked.mean(sizes, early))

    level, changes = shrinkage(values), shrinkage(tf.abs(values - masked.shift(values, 1)))
    counts = tf.reduce_max(values - tf.floor(values), 1, keepdims=True) <= 0
    power = tf.where(counts, np.float64(0.1), np.float64(0.5))
    return (level < 0.6) & (changes > tf.abs(level) ** power) & (tf.reduce_sum(pairs, 1, keepdims=True) >= 10)


def _sits_at(highest: Tensor, values: Tensor, known: Tensor) -> Tensor:
    """Whether the history keeps returning to its highest value, far more often than to the next below it."""
    at_top = known * tf.cast(values >= highest, "float64")
    below = tf.where(known - at_top > 0, values, -INFINITY)
    next_highest = tf.cast(below >= tf.reduce_max(below, 1, keepdims=True), "float64")
    visits, stays, others = (
        tf.reduce_sum(part, 1, keepdims=True)
        for part in (at_top * (1 - masked.shift(at_top, 1)), at_top, next_highest)
    )
    return (visits >= MIN_VISITS) & (stays >= 2 * others + 4)
