"""The effect of prices and their like, at a constant elasticity. `zoo.training.elasticities` finds them.

A member sees the history divided by this effect, with the covariates held level. Its forecast is multiplied.
So whatever the model, the forecast moves only one way with each of them.
"""

import numpy as np
import tensorflow as tf

from zoo.graph import masked, regression
from zoo.graph.window import Tensor
from zoo.runtime.config import LOG_OFFSET, ModelConfig

MAX_LOG_EFFECT = 3.0


def factor(columns: dict[str, Tensor], history: Tensor, config: ModelConfig) -> Tensor:
    """`[batch, context + horizon]`: what the covariates multiply by, beside their mean in the context."""
    found, context = config.elasticities, history.shape[1]
    raw = [tf.math.log(columns[each.name]) if each.log else columns[each.name] for each in found]
    inputs, seen = masked.split_missing(tf.stack(raw, -1))
    seen *= tf.reduce_max(seen[:, :context], 1, keepdims=True)  # or there is nothing to compare a plan with
    inputs = (inputs - masked.mean(inputs[:, :context], seen[:, :context])) * seen
    reach = np.array([each.reach for each in found])
    inputs = tf.minimum(tf.maximum(inputs, -reach), reach)
    common = np.array([[each.slope] for each in found])
    slopes = common * np.array([[each.signed] for each in found])
    if any(each.trust for each in found):
        own = _departures(inputs[:, :context], seen[:, :context], history, common, found[0].lag)
        slopes += own * np.array([[each.trust] for each in found])
        slopes = np.sign(common) * tf.nn.relu(np.sign(common) * slopes)
    effect = tf.reduce_sum(inputs * tf.reshape(slopes, [-1, 1, len(found)]), -1)
    return tf.exp(tf.minimum(tf.maximum(effect, -MAX_LOG_EFFECT), MAX_LOG_EFFECT))


def held_level(columns: dict[str, Tensor], context: int, config: ModelConfig) -> dict[str, Tensor]:
    """The columns, with those that `factor` accounts for at their mean in the context."""
    held = dict(columns)
    for name in (each.name for each in config.elasticities if each.signed):
        values, known = masked.split_missing(columns[name])
        total, count = (tf.reduce_sum(part[:, :context], 1, keepdims=True) for part in (values, known))
        held[name] = tf.zeros_like(values) + total / count
    return held


def _departures(inputs: Tensor, seen: Tensor, history: Tensor, common: np.ndarray, lag: int) -> Tensor:
    """`[batch, covariates, 1]`: how each window's own slopes differ from the `common` ones."""
    values, known = masked.split_missing(history)
    values = tf.maximum(values, 0)
    logs = tf.math.log(tf.maximum(values + LOG_OFFSET * masked.mean(values, known), np.float64(1e-100)))
    known *= tf.reduce_min(seen, -1, keepdims=True)
    pairs = known * masked.shift(known, lag)
    moved, changed = (part - masked.shift(part, lag) for part in (inputs, logs))
    moved, changed = ((part - masked.mean(part, pairs)) * pairs for part in (moved, changed))
    # Scaled up, since `regress_each` takes a column of small numbers for an empty one.
    unexplained = changed - tf.reduce_sum(moved * common[:, 0], -1, keepdims=True)
    return 10 * regression.regress_each(10 * moved, unexplained, ridge=0.1)
