"""Mixed precision: a network's matrix products run in bfloat16 while it trains; all else stays float32."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from zoo.graph import Network

HEAVY = (
    *(layers.Dense, layers.EinsumDense, layers.Conv1D, layers.Conv2D),
    *(layers.SimpleRNNCell, layers.GRUCell, layers.LSTMCell),
)


@contextmanager
def mixed_precision(root: keras.layers.Layer) -> Iterator[None]:
    """Give the heavy layers Keras's `mixed_bfloat16` policy, for what is traced in this block.

    Under that policy a layer returns bfloat16, which a network could not add to its float32 tensors. Keras
    has no hook for a layer's output, so each `call` is wrapped to cast it back. bfloat16 has the range of
    float32, so the loss needs no scaling.
    """
    networks = [layer for layer in root._flatten_layers() if isinstance(layer, Network)]
    heavy = [
        layer
        for network in networks
        for layer in network._flatten_layers()
        if isinstance(layer, HEAVY) and layer.compute_dtype == "float32"
    ]
    for layer in heavy:
        layer.dtype_policy, vars(layer)["call"] = "mixed_bfloat16", _widened(layer.call)
    try:
        yield
    finally:
        for layer in heavy:
            layer.dtype_policy = "float32"
            vars(layer).pop("call", None)


def _widened(call: Callable[..., Any]) -> Callable[..., Any]:
    def widened(*arguments: Any, **named: Any) -> Any:
        return tf.nest.map_structure(lambda output: tf.cast(output, "float32"), call(*arguments, **named))

    return widened
