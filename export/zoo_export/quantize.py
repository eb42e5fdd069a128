"""8-bit weights for the large matrix products of an ONNX model, in standard operators.

This is dynamic quantization with a scale for each column of the weights and each row of the input.
onnxruntime's own tool takes one scale for the whole input, so a series would depend on its batch.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from zoo.messages import InputError
from zoo.plugin.export import METADATA_KEY, OnnxEngine, Signature, reference_cases, verify
from zoo_export.simplify import all_nodes

MIN_WEIGHTS = 2**15
"""In a smaller matrix, rounding the input takes longer than the integer product saves."""
INPUT_LEVELS, WEIGHT_LEVELS = 127, 64
"""On each side of zero. Processors without VNNI add pairs of products in 16 bits, and 2 * 255 * 64 fits."""
TOLERANCE = 0.05
"""As a share of the largest value in a row. The gaps measured on Chronos-2 are under half of this."""
MIN_SCALE = np.float32(1e-30)  # for a row or column of zeros
CONSTANTS = {
    "int8_last_axis": np.array([-1]),
    "int8_levels": np.float32(INPUT_LEVELS),
    "int8_tiny": MIN_SCALE,
    "int8_one": np.float32(1),
    "int8_zero_point": np.uint8(128),
}


def quantized(content: bytes, original: OnnxEngine) -> tuple[bytes, Signature]:
    """A model's file with 8-bit weights, once it has agreed with the `original`, and its new signature."""
    model = onnx.ModelProto.FromString(content)
    quantize_weights(model)
    engine = OnnxEngine(model.SerializeToString())
    # The other cases have rows with one reading or none, which give a network no scale to be close on.
    cases = [replace(case, tolerance=TOLERANCE) for case in reference_cases(original.signature, original)[:2]]
    verify(engine, cases, "The quantized graph")
    example = replace(cases[0], reply=engine(cases[0].request)).as_example()
    signature = original.signature.replace(example=example)
    helper.set_model_props(model, {METADATA_KEY: signature.model_dump_json()})
    return model.SerializeToString(), signature


def quantize_weights(model: onnx.ModelProto) -> None:
    """Change the model in place. A matrix that is also used in another way is left as it is."""
    body = model.graph
    uses = Counter(name for node in all_nodes(body) for name in node.input)
    products = Counter(node.input[1] for node in body.node if _is_plain_product(node))
    matrices = {
        tensor.name: tensor
        for tensor in body.initializer
        if tensor.data_type == TensorProto.FLOAT
        and len(tensor.dims) == 2
        and np.prod(tensor.dims) >= MIN_WEIGHTS
        and uses[tensor.name] == products[tensor.name]
    }
    if not matrices:
        raise InputError(
            "This model has no large weight matrix, so 8 bits would gain nothing. Leave out --quantize."
        )
    for tensor in matrices.values():
        body.initializer.append(_round_in_place(tensor))
    body.initializer.extend(numpy_helper.from_array(np.asarray(x), name) for name, x in CONSTANTS.items())
    nodes: list[onnx.NodeProto] = []
    for node in body.node:
        nodes += _integer_product(node) if _is_plain_product(node) and node.input[1] in matrices else [node]
    del body.node[:]
    body.node.extend(nodes)


def _is_plain_product(node: onnx.NodeProto) -> bool:
    """Whether it is `x @ weights`, with or without a bias."""
    plain = {"alpha": 1, "beta": 1, "transA": 0, "transB": 0}
    return node.op_type in ("MatMul", "Gemm") and all(
        helper.get_attribute_value(attribute) == plain[attribute.name] for attribute in node.attribute
    )


def _round_in_place(tensor: TensorProto) -> TensorProto:
    """Round a matrix to 8 bits, and return the scale of each of its columns."""
    weights = numpy_helper.to_array(tensor)
    scales = np.maximum(np.abs(weights).max(0) / WEIGHT_LEVELS, MIN_SCALE)
    tensor.CopyFrom(numpy_helper.from_array(np.rint(weights / scales).astype(np.int8), tensor.name))
    return numpy_helper.from_array(scales, f"{tensor.name}_scales")


def _integer_product(product: onnx.NodeProto) -> list[onnx.NodeProto]:
    """The nodes that take the place of one product."""
    x, weights, *bias = product.input
    nodes: list[onnx.NodeProto] = []

    def op(operator: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"{product.output[0]}_{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    largest = op("ReduceMax", op("Abs", x), "int8_last_axis")
    scale = op("Max", op("Div", largest, "int8_levels"), "int8_tiny")
    rounded = op("QuantizeLinear", op("Div", x, scale), "int8_one", "int8_zero_point")
    sums = op("Cast", op("MatMulInteger", rounded, weights, "int8_zero_point"), to=TensorProto.FLOAT)
    result = op("Mul", op("Mul", sums, f"{weights}_scales"), scale)
    if bias:
        op("Add", result, *bias)
    nodes[-1].output[0] = product.output[0]
    return nodes
