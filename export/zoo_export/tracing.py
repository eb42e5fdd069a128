"""What both formats need in order to trace a graph that runs anywhere, and the same way each time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf

from zoo.messages import ExportError
from zoo.plugin.export import Graph, Tensor

UNPORTABLE = {
    r".*Random.*|.*Multinomial|.*TruncatedNormal.*": "draws random numbers. Keep the noise in a weight",
    r"CudnnRNNV.*|Nccl.*": "runs only on a GPU",
    r".*PyFunc.*": "calls back into Python. Write it with keras.ops",
}


def tensor_spec(tensor: Tensor, dtype: str, name: str) -> tf.TensorSpec:
    return tf.TensorSpec([None if isinstance(axis, str) else axis for axis in tensor.shape], dtype, name)


def vocabulary(tensor: Tensor) -> tuple[tuple[str, ...], list[int]]:
    """A string tensor's texts and their codes. Neither format allows an empty table."""
    if not tensor.categories:
        return ("",), [0]
    return tensor.categories, list(range(1, len(tensor.categories) + 1))


@contextmanager
def as_on_a_cpu(graph: Graph) -> Iterator[None]:
    """Switch off cuDNN's operators and TensorFloat-32 rounding, which Keras would trace beside a GPU."""
    layers = graph._flatten_layers() if isinstance(graph, keras.Layer) else []
    recurrent = [(layer, layer.use_cudnn) for layer in layers if hasattr(layer, "use_cudnn")]
    rounding = tf.config.experimental.tensor_float_32_execution_enabled()
    try:
        tf.config.experimental.enable_tensor_float_32_execution(False)
        for layer, _ in recurrent:
            layer.use_cudnn = False
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(rounding)
        for layer, use_cudnn in recurrent:
            layer.use_cudnn = use_cudnn


def refuse_unportable(traced: Any) -> None:
    """Stop at an operator of this concrete function that no server could run, or run repeatably."""
    for operator, name in {node.op: node.name for node in nodes_of(traced.graph.as_graph_def())}.items():
        for pattern, reason in UNPORTABLE.items():
            if re.fullmatch(pattern, operator):
                raise ExportError(f"{locate(operator, name)} {reason}.")


def nodes_of(definition: tf.compat.v1.GraphDef) -> list[Any]:
    """A graph's nodes, with those inside its loops and branches."""
    return [*definition.node, *(node for body in definition.library.function for node in body.node_def)]


def locate(operator: str, node: str) -> str:
    """Words for a node in a message. Keras names each node after the layers that it lies in."""
    layer = node.rpartition("/")[0]
    return f"The operator {operator}" + (f" in the layer {layer!r}" if layer else "")
