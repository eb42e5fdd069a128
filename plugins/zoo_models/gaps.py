"""Missing values, for networks whose filters would take each gap for a sharp edge."""

import tensorflow as tf

from zoo.graph import Tensor, Window, join, masked


def bridged(window: Window) -> tuple[Tensor, Tensor]:
    """The targets and past covariates with short gaps bridged, and 1 for each step since the series began."""
    values, known = window.target, window.observed
    begun = tf.minimum(tf.cumsum(tf.reduce_max(known, 2, keepdims=True), 1), 1)
    # Each round reaches twice as far, and fills a gap with the mean of what it finds on the two sides.
    for reach in (1, 2, 4):
        total, count = (masked.shift(part, reach) + masked.shift(part, -reach) for part in (values, known))
        values += (1 - known) * total / tf.maximum(count, 1)
        known = tf.minimum(known + count, 1)
    return join(values, window.past) * begun, begun
