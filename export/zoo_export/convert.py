"""From a graph to ONNX, through tf2onnx, which by itself only logs what it could not convert."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import onnx
import tensorflow as tf
from onnx import TensorProto, helper, numpy_helper
from tf2onnx import optimizer, tf_loader, tfonnx

from zoo.messages import ExportError
from zoo.plugin.export import Graph, Signature, Tensor
from zoo_export.fourier import prepare_transforms
from zoo_export.operators import OPSET
from zoo_export.optimize import optimized
from zoo_export.rewriters import only_needed_rewriters
from zoo_export.simplify import all_nodes, rename_inputs, simplified
from zoo_export.tracing import locate, nodes_of, refuse_unportable, tensor_spec, vocabulary

MAX_FILE_BYTES = 2**31 - 2**24
"""Protocol buffers stop at 2 GB. This leaves room for the nodes and the signature."""
LARGE_WEIGHT = 2**15
"""tf2onnx copies each constant dozens of times, so weights of this size pass by it as arguments."""
CALIBRATION = "stretch"
"""A forecaster's weight that `zoo update` replaces in the file, where it has this name too."""
PASSES = {"Einsum": optimizer.EinsumOptimizer, "TensorListFromTensor": optimizer.IdentityOptimizer}
"""The operators that need one of tf2onnx's slow passes. `simplified` does the work of the others."""
TYPES = {
    "float64": TensorProto.DOUBLE,
    "int64": TensorProto.INT64,
    "bool": TensorProto.BOOL,
    "string": TensorProto.STRING,
}


def convert(graph: Graph) -> onnx.ModelProto:
    """The graph as an ONNX model with its signature's inputs and outputs. It has not been run yet."""
    weights = graph.weights if isinstance(graph, keras.Layer) else []
    _refuse_oversized(weights)
    kept = _kept_weights(graph, weights)
    traced = _trace(graph, weights, kept)
    refuse_unportable(traced)
    count = len(graph.signature.inputs)
    arguments = [tensor.name for tensor in traced.inputs[: count + len(kept)]]  # Captured tensors follow.
    outputs = [tensor.name for tensor in traced.outputs]
    model = simplified(_translate(traced, arguments, outputs))
    _add_weights(model.graph, dict(zip(arguments[count:], kept, strict=True)), kept)
    _connect(model, graph.signature, arguments[:count], outputs)
    return model


def _kept_weights(graph: Graph, weights: list[keras.Variable]) -> dict[str, keras.Variable]:
    """The weights that must reach the file unchanged, each by the name of its initializer there."""
    calibration = getattr(getattr(graph, "forecaster", graph), CALIBRATION, None)
    large = [w for w in weights if math.prod(w.shape) >= LARGE_WEIGHT and w is not calibration]
    kept = {f"weight_{index}": weight for index, weight in enumerate(large)}
    return kept if calibration is None else kept | {CALIBRATION: calibration}


def _trace(graph: Graph, weights: list[keras.Variable], kept: dict[str, keras.Variable]) -> Any:
    """A concrete function of the inputs and the `kept` weights, in which the other weights are constants."""
    signature, kept_ids = graph.signature, set(map(id, kept.values()))
    constants = [(weight, weight.numpy()) for weight in weights if id(weight) not in kept_ids]

    def serve(values: list[tf.Tensor], arguments: list[tf.Tensor]) -> list[tf.Tensor]:
        inputs = {tensor.name: x for tensor, x in zip(signature.inputs, values, strict=True)}
        with keras.StatelessScope([*constants, *zip(kept.values(), arguments, strict=True)]):
            outputs = graph.serve(inputs)
        return [outputs[tensor.name] for tensor in signature.outputs]

    values = [
        tensor_spec(tensor, "int64" if tensor.dtype == "string" else tensor.dtype, f"input_{tensor.name}")
        for tensor in signature.inputs
    ]
    arguments = [tf.TensorSpec(weight.shape, weight.dtype, name) for name, weight in kept.items()]
    return tf.function(serve, autograph=False).get_concrete_function(values, arguments)


def _add_weights(body: onnx.GraphProto, names: dict[str, str], kept: dict[str, keras.Variable]) -> None:
    """Put an initializer in the place of each argument that is used. `names` maps the one to the other."""
    rename_inputs(body, names)
    used = {name for node in all_nodes(body) for name in node.input}
    for name, weight in kept.items():
        if name in used:
            body.initializer.add().CopyFrom(numpy_helper.from_array(weight.numpy(), name))


def _refuse_oversized(weights: list[keras.Variable]) -> None:
    size = sum(math.prod(weight.shape) * tf.as_dtype(weight.dtype).size for weight in weights)
    if size > MAX_FILE_BYTES:
        raise ExportError(
            f"The weights take {size / 2**30:.1f} GB, and an ONNX file holds under 2 GB. "
            "Use a smaller model, or --format savedmodel."
        )


def _translate(traced: Any, inputs: list[str], outputs: list[str]) -> onnx.ModelProto:
    with _failures_raised() as failures, tf.device("/cpu:0"):
        frozen = _frozen(traced, inputs, outputs)
        prepare_transforms(frozen)
        frozen = optimized(frozen, traced.graph, inputs + outputs)
        failures.operators = {node.name: node.op for node in nodes_of(frozen)}
        with tf.Graph().as_default() as imported, only_needed_rewriters():
            tf.import_graph_def(frozen, name="")
            converted = tfonnx.process_tf_graph(
                imported, opset=OPSET, input_names=inputs, output_names=outputs
            )
    with _failures_raised():
        operators = failures.operators.values()
        if passes := {operator: PASSES[operator] for operator in sorted(PASSES.keys() & operators)}:
            # To catch errors, tf2onnx would copy the whole graph before each pass.
            converted = optimizer.optimize_graph(converted, catch_errors=False, optimizers=passes)
        return converted.make_model("")


def _frozen(traced: Any, inputs: list[str], outputs: list[str]) -> tf.compat.v1.GraphDef:
    """The function's graph with its constants folded. Only one that captured a tensor needs freezing."""
    if traced.captured_inputs:
        return tf_loader.from_function(traced, inputs, outputs)
    definition = traced.graph.as_graph_def(add_shapes=True)
    for node in nodes_of(definition):
        node.attr.pop("_lower_using_switch_merge", None)  # which would take loops and branches apart
    with tf.Graph().as_default():
        return tf_loader.tf_optimize(inputs, outputs, definition)


class _Failures(logging.Handler):
    """Reads tf2onnx's log, the only place where it says which node it failed on."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.operators: dict[str, str] = {}
        self.found: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        arguments: Any = record.args
        if str(record.msg).startswith("Tensorflow op ["):
            self.found.append(f"{locate(arguments[1], arguments[0])} has no ONNX form")
        elif str(record.msg).startswith("Failed to convert node") and record.exc_info:
            operator = self.operators.get(arguments[0], arguments[0].rpartition("/")[2])
            self.found.append(f"{locate(operator, arguments[0])} did not convert: {record.exc_info[1]}")


@contextmanager
def _failures_raised() -> Iterator[_Failures]:
    logger, failures = logging.getLogger("tf2onnx"), _Failures()
    propagate, logger.propagate = logger.propagate, False
    logger.addHandler(failures)
    try:
        yield failures
    except ExportError:
        raise
    except Exception as error:
        failures.found.append(f"tf2onnx failed with {error!r}")
    finally:
        logger.removeHandler(failures)
        logger.propagate = propagate
    if failures.found:
        raise ExportError(f"{failures.found[0]}. Write it with other operators, or use --format savedmodel.")


def _connect(model: onnx.ModelProto, signature: Signature, inputs: list[str], outputs: list[str]) -> None:
    """Give the model the signature's names and axes, and strings in place of codes."""
    body = model.graph
    for tensor, inner in zip(signature.inputs, inputs, strict=True):
        body.node.insert(0, _edge(tensor, tensor.name, inner))
    for tensor, inner in zip(signature.outputs, outputs, strict=True):
        body.node.append(_edge(tensor, inner, tensor.name))
    for declared, tensors in ((body.input, signature.inputs), (body.output, signature.outputs)):
        del declared[:]
        declared.extend(helper.make_tensor_value_info(t.name, TYPES[t.dtype], t.shape) for t in tensors)
    body.name = signature.model
    del model.opset_import[:]
    model.opset_import.append(helper.make_opsetid("", OPSET))
    if any(node.domain == "ai.onnx.ml" for node in body.node):
        model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 2))


def _edge(tensor: Tensor, source: str, result: str) -> onnx.NodeProto:
    if tensor.dtype != "string":
        return helper.make_node("Identity", [source], [result])
    texts, codes = vocabulary(tensor)
    lookup: dict[str, Any] = (
        {"keys_strings": texts, "values_int64s": codes, "default_int64": 0}
        if source == tensor.name
        else {"keys_int64s": codes, "values_strings": texts, "default_string": ""}
    )
    return helper.make_node("LabelEncoder", [source], [result], domain="ai.onnx.ml", **lookup)
