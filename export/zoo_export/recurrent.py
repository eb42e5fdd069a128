"""A Keras GRU or LSTM as one ONNX node, which converts and runs many times faster than its loop.

While the graph is traced, such a layer leaves a single `CudnnRNN` node. That node is never run. It only
carries the layer's inputs, and its weights in ONNX's order, to the handler below.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo.plugin.export import Graph
from zoo_export.operators import Emitter, converts
from zoo_export.tracing import layers_of

GATES = {"gru": [0, 1, 2], "lstm": [0, 3, 1, 2]}
"""Where Keras keeps each of ONNX's gates."""


@contextmanager
def fused_recurrences(graph: Graph) -> Iterator[None]:
    layers = [layer for layer in layers_of(graph, keras.layers.RNN) if _is_standard(layer)]
    try:
        for layer in layers:
            vars(layer)["inner_loop"] = partial(_marker, layer, _weights(layer.cell))
        yield
    finally:
        for layer in layers:
            vars(layer).pop("inner_loop", None)


def _is_standard(layer: Any) -> bool:
    cell = layer.cell
    return (
        type(cell) in (keras.layers.GRUCell, keras.layers.LSTMCell)
        and cell.built
        and cell.activation is keras.activations.tanh
        and cell.recurrent_activation is keras.activations.sigmoid
        and getattr(cell, "reset_after", True)
        and cell.compute_dtype == "float32"
    )


def _marker(
    layer: Any,
    weights: np.ndarray,
    sequences: Any,
    initial_state: list[Any],
    mask: Any,
    training: bool = False,
) -> Any:
    if training or any(part is not None for part in tf.nest.flatten(mask)):
        return type(layer).inner_loop(layer, sequences, initial_state, mask, training)
    steps = tf.transpose(sequences[:, ::-1] if layer.go_backwards else sequences, [1, 0, 2])
    outputs, *states, _ = tf.raw_ops.CudnnRNN(
        input=steps,
        input_h=initial_state[0][None],
        input_c=initial_state[-1][None],
        params=weights,
        rnn_mode=_kind(layer.cell),
    )
    states = [state[0] for state in states[: len(initial_state)]]
    return states[0], tf.transpose(outputs, [1, 0, 2]), states


def _kind(cell: Any) -> str:
    return "gru" if isinstance(cell, keras.layers.GRUCell) else "lstm"


def _weights(cell: Any) -> np.ndarray:
    """Input weights, recurrent weights, input biases and recurrent biases, end to end."""
    gates = GATES[_kind(cell)]
    biases = np.zeros((2, len(gates) * cell.units), np.float32)
    if cell.use_bias:
        given = np.atleast_2d(cell.bias.numpy())
        biases[: len(given)] = given
    parts = [cell.kernel.numpy().T, cell.recurrent_kernel.numpy().T, *biases]
    return np.concatenate([part.reshape(len(gates), -1)[gates].ravel() for part in parts])


@converts("CudnnRNN")
def recurrence(op: Emitter, steps: str, hidden: str, memory: str, _: str) -> list[str]:
    kind = op.node.get_attr_value("rnn_mode").decode()
    units = op.graph.get_shape(hidden)[-1]
    rows = len(GATES[kind]) * units
    packed = op.node.inputs[3].get_tensor_value(as_list=False)
    kernel, recurrent, biases = np.split(packed, [-rows * (units + 2), -rows * 2])
    inputs = (steps, kernel.reshape(1, rows, -1), recurrent.reshape(1, rows, units), biases[None], "", hidden)
    if kind == "gru":
        outputs, *states = op.several(2, "GRU", *inputs, hidden_size=units, linear_before_reset=1)
    else:
        outputs, *states = op.several(3, "LSTM", *inputs, memory, hidden_size=units)
    return [op("Squeeze", outputs, np.array([1])), *states]
