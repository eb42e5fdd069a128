"""Rewrites of a converted ONNX model that leave its results unchanged."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import numpy_helper

from zoo.messages import ExportError
from zoo.telemetry import import_without_telemetry

INT32_MAX, INT64_MAX = np.iinfo(np.int32).max, np.iinfo(np.int64).max


def simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model after onnxruntime's basic passes, which fold constants and drop needless nodes.

    At this level it writes only standard operators, whatever the processor.
    """
    _share_constants(model.graph)
    onnxruntime = import_without_telemetry("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 4  # Every error also arrives as an exception.
    with TemporaryDirectory() as scratch:
        options.optimized_model_filepath = str(path := Path(scratch, "model.onnx"))
        try:
            onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise ExportError(f"The model does not open in onnxruntime: {str(error).strip()}") from None
        model = onnx.ModelProto.FromString(path.read_bytes())
    _widen_open_ends(model.graph)
    return model


def _widen_open_ends(body: onnx.GraphProto) -> None:
    """tf2onnx slices to the end with the int32 maximum, which OpenVINO takes for a real size."""
    constants = {tensor.name: tensor for tensor in body.initializer}
    for node in body.node:
        if node.op_type != "Slice" or not all(name in constants for name in node.input[1:]):
            continue
        if INT32_MAX in numpy_helper.to_array(constants[node.input[2]]):
            for place, name in enumerate(node.input[1:], 1):  # They must all have one type.
                values = numpy_helper.to_array(constants[name]).astype(np.int64)
                node.input[place] = wide = f"{name}_int64"
                if wide not in constants:
                    values[values == INT32_MAX] = INT64_MAX
                    constants[wide] = numpy_helper.from_array(values, wide)
                    body.initializer.append(constants[wide])
    used = {name for node in all_nodes(body) for name in node.input} | {out.name for out in body.output}
    for tensor in [tensor for tensor in body.initializer if tensor.name not in used]:
        body.initializer.remove(tensor)


def _share_constants(body: onnx.GraphProto) -> None:
    """Use one of each set of equal constants, so that onnxruntime sees what an ensemble computes twice."""
    firsts: dict[tuple[object, ...], str] = {}
    names = {
        tensor.name: firsts.setdefault((tensor.data_type, *tensor.dims, tensor.raw_data), tensor.name)
        for tensor in body.initializer
        if tensor.raw_data
    }
    rename_inputs(body, names)


def rename_inputs(body: onnx.GraphProto, names: dict[str, str]) -> None:
    for node in all_nodes(body):
        node.input[:] = [names.get(name, name) for name in node.input]


def all_nodes(body: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """A graph's nodes, with those inside its loops and branches."""
    for node in body.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)
