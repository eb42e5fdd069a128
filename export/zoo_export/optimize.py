"""Rewrites a frozen TensorFlow graph so that its ONNX form has fewer nodes, and quicker ones.

The time for one series depends on the number of nodes. The time for a batch depends on onnxruntime's inner
loops, which handle one number at a time when the last axis has size one, as it has for a single target.
"""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from zoo_export.tracing import nodes_of

ARITHMETIC = {"AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum"}
BROADCASTING = ARITHMETIC | {"SelectV2", "Greater", "Less", "Equal"}
REDUCING = {"Sum", "Mean", "Max", "Min"}

Definition = Any  # a GraphDef


def optimized(frozen: Definition, traced: tf.Graph, kept: list[str]) -> Definition:
    """The same function, with only the nodes that the tensors named in `kept` need."""
    for node in nodes_of(frozen):
        if node.op in ARITHMETIC:  # Constant folding reorders these, and leaves their old shapes on them.
            node.attr.pop("_output_shapes", None)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(frozen, name="")
    nodes = {node.name: node for node in frozen.node}
    # Freezing forgets the shapes that were only declared, as those of a matrix product over tokens are.
    shapes = {each.name: each.outputs[0].shape for each in traced.get_operations() if each.type == "Reshape"}
    for operation in graph.get_operations():
        node = nodes[operation.name]
        if operation.type == "Reshape":
            operation.outputs[0].set_shape(shapes.get(operation.name))
        if _is_view(operation):
            _reshape_once(frozen, node, operation)
        elif operation.type in BROADCASTING and _ends_in_one(operation.outputs[0]) and not _fuses(operation):
            _give_scalars_axes(frozen, node, operation)
        elif operation.type in REDUCING and _ends_in_one(operation.inputs[0]):
            _reduce_last_axis_too(frozen, node, operation)
    return _pruned(frozen, kept)


def _pruned(frozen: Definition, kept: list[str]) -> Definition:
    unmet, waiting = {node.name: node for node in frozen.node}, list(kept)
    while waiting:
        if node := unmet.pop(waiting.pop().lstrip("^").partition(":")[0], None):
            waiting += node.input
    needed = [node for node in frozen.node if node.name not in unmet]
    return tf.compat.v1.GraphDef(node=needed, library=frozen.library, versions=frozen.versions)


def _is_view(operation: tf.Operation) -> bool:
    """Whether it only gives its input another shape, and all of that shape but one axis is known."""
    if operation.type not in ("Reshape", "Squeeze", "ExpandDims", "Transpose", "Tile", "StridedSlice"):
        return False
    before, after = _sizes(operation.inputs[0]), _sizes(operation.outputs[0])
    if after is None or after.count(-1) > 1 or 0 in after or operation.control_inputs:
        return False
    if operation.type in ("Reshape", "Squeeze", "ExpandDims"):
        return "_needs_" not in operation.name  # which is there to fail on inputs that do not agree
    arguments = [tf.get_static_value(tensor) for tensor in operation.inputs[1:]]
    if before is None or any(argument is None for argument in arguments):
        return False
    if operation.type == "Transpose":
        moved = [axis for axis in arguments[0] % len(before) if before[axis] != 1]
        return moved == sorted(moved)
    if operation.type == "Tile":
        return bool((arguments[0] == 1).all())
    # Sizes show that a slice takes all of each axis, but for the batch's, which only its masks can.
    masks = ("begin", "end", "ellipsis", "new_axis")
    begin, end, ellipsis, new = (operation.get_attr(f"{mask}_mask") for mask in masks)
    strides = arguments[2]
    if len(strides) - new.bit_count() > len(before):
        ellipsis = 0  # it stands for no axis
    whole_batch = (begin & end & ~new | ellipsis) & 1 and -1 not in before[1:]
    return bool(whole_batch and (strides == 1).all()) and math.prod(before) == math.prod(after)


def _reshape_once(frozen: Definition, node: Any, operation: tf.Operation) -> None:
    """A chain of views becomes one reshape to a constant shape, or nothing."""
    source, result = operation.inputs[0], operation.outputs[0]
    while _is_view(source.op):
        source = source.op.inputs[0]
    node.ClearField("attr")
    node.attr["T"].type = result.dtype.as_datatype_enum
    if _sizes(source) == _sizes(result):
        node.op, node.input[:] = "Identity", [source.name]
    else:
        shape = _constant(frozen, np.array(_sizes(result), "int32"))
        node.op, node.input[:] = "Reshape", [source.name, shape]


def _fuses(operation: tf.Operation) -> bool:
    """tf2onnx makes one operator of `max(a * x, x)` and of `x * cast(x > a)`, and needs `a` as a scalar."""
    users = operation.outputs[0].consumers()
    users += [later for user in users if user.type == "Cast" for later in user.outputs[0].consumers()]
    reread = {tensor.name for user in users if user.type in ("Maximum", "Mul") for tensor in user.inputs}
    return operation.type in ("Mul", "Greater") and any(tensor.name in reread for tensor in operation.inputs)


def _give_scalars_axes(frozen: Definition, node: Any, operation: tf.Operation) -> None:
    for place, tensor in enumerate(operation.inputs):
        if tensor.op.type == "Const" and tensor.shape.rank == 0:
            value = np.full([1] * operation.outputs[0].shape.rank, tf.get_static_value(tensor))
            node.input[place] = _constant(frozen, value)


def _reduce_last_axis_too(frozen: Definition, node: Any, operation: tf.Operation) -> None:
    values, axes = operation.inputs[0], tf.get_static_value(operation.inputs[1])
    if axes is not None and operation.get_attr("keep_dims"):
        rank = values.shape.rank
        node.input[1] = _constant(frozen, np.union1d(axes % rank, [rank - 1]).astype(axes.dtype))


def _sizes(tensor: tf.Tensor) -> list[int] | None:
    return None if tensor.shape.rank is None else [-1 if size is None else size for size in tensor.shape]


def _ends_in_one(tensor: tf.Tensor) -> bool:
    return (_sizes(tensor) or [])[-1:] == [1]


def _constant(frozen: Definition, value: np.ndarray) -> str:
    node = frozen.node.add(name=f"constant_{len(frozen.node)}", op="Const")
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
    node.attr["dtype"].type = node.attr["value"].tensor.dtype
    return node.name
