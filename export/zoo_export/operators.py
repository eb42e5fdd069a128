"""ONNX for the TensorFlow operators that tf2onnx lacks, or converts to something subtly different.

Importing this registers them with tf2onnx. Each is a function from its inputs' names to its result's.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto
from tf2onnx import utils
from tf2onnx.handler import tf_op

OPSET = 18
Operand = str | float | np.ndarray


class Emitter:
    """Adds nodes in place of one: `op("Add", x, 1)`. A number becomes a constant of that node's type."""

    def __init__(self, graph: Any, node: Any) -> None:
        self.graph, self.node = graph, node
        self.dtype = graph.get_dtype(node.output[0])
        self.numpy_type = np.dtype(utils.map_onnx_to_numpy_type(self.dtype))

    def __call__(self, operator: str, *inputs: Operand, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def _constant(self, value: float | np.ndarray) -> str:
        array = value if isinstance(value, np.ndarray) else np.array(value, self.numpy_type)
        return self.graph.make_const(utils.make_name(self.node.name), array).output[0]

    def several(self, count: int, operator: str, *inputs: Operand, **attributes: Any) -> list[str]:
        """The same for a node with `count` results."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        scope = self.node.name
        return self.graph.make_node(
            operator, names, attributes, output_count=count, op_name_scope=scope
        ).output


Formula = Callable[..., str | list[str]]


def converts(operator: str) -> Callable[[Formula], Any]:
    def register(formula: Formula) -> Formula:
        def handle(graph: Any, node: Any, **_: Any) -> None:
            results = formula(Emitter(graph, node), *node.input)
            results = [results] if isinstance(results, str) else results
            replaced = list(zip(results, node.output, node.output_shapes, node.output_dtypes, strict=False))
            graph.remove_node(node.name)
            for result, output, shape, dtype in replaced:
                graph.make_node("Identity", [result], outputs=[output], shapes=[shape], dtypes=[dtype])

        tf_op.register_handler(handle, OPSET, [operator], "", {})
        return formula

    return register


@converts("SelectV2")
def where(op: Emitter, condition: str, yes: str, no: str) -> str:
    """tf2onnx multiplies by the condition instead, which lets a NaN in the unused branch through."""
    if op.dtype == TensorProto.BOOL:
        return op("Or", op("And", condition, yes), op("And", op("Not", condition), no))
    return op("Where", condition, yes, no)


@converts("Log")
def log(op: Emitter, x: str) -> str:
    """tf2onnx takes float64 through float32."""
    return op("Log", x)


@converts("Log1p")
def log1p(op: Emitter, x: str) -> str:
    """The second factor undoes the rounding of 1 + x, and is left out where it would be 0/0 or inf/inf."""
    rounded = op("Add", x, 1)
    kept, plain = op("Sub", rounded, 1), op("Log", rounded)
    exact = op("Where", op("Equal", kept, x), plain, op("Mul", plain, op("Div", x, kept)))
    return op("Where", op("Equal", kept, 0), x, exact)


@converts("Expm1")
def expm1(op: Emitter, x: str) -> str:
    """Near zero, exp(x) - 1 cancels, and tanh(x / 2) * (exp(x) + 1) does not."""
    grown = op("Exp", x)
    near_zero = op("Mul", op("Tanh", op("Mul", x, 0.5)), op("Add", grown, 1))
    return op("Where", op("Less", op("Abs", x), 0.5), near_zero, op("Sub", grown, 1))


@converts("Erf")
def erf(op: Emitter, x: str) -> str:
    """onnxruntime has it in float32 only."""
    return op("Cast", op("Erf", op("Cast", x, to=TensorProto.FLOAT)), to=op.dtype)


@converts("Erfc")
def erfc(op: Emitter, x: str) -> str:
    """Keras's exact GELU is written with this."""
    return op("Sub", 1, erf(op, x))


@converts("Asinh")
def asinh(op: Emitter, x: str) -> str:
    if op.dtype != TensorProto.DOUBLE:
        return op("Asinh", x)
    square = op("Mul", x, x)
    excess = op("Div", square, op("Add", 1, op("Sqrt", op("Add", square, 1))))
    return op("Mul", op("Sign", x), log1p(op, op("Add", op("Abs", x), excess)))


@converts("Sinh")
def sinh(op: Emitter, x: str) -> str:
    if op.dtype != TensorProto.DOUBLE:
        return op("Sinh", x)
    return op("Mul", op("Sub", expm1(op, x), expm1(op, op("Neg", x))), 0.5)


@converts("Lgamma")
def lgamma(op: Emitter, x: str) -> str:
    """For positive x: Stirling's series at x + 6, brought back by gamma(x + 1) = x * gamma(x)."""
    z = op("Add", x, 6)
    inverse_square = op("Reciprocal", op("Mul", z, z))
    series = op("Add", op("Mul", op("Sub", op("Div", inverse_square, 1260), 1 / 360), inverse_square), 1 / 12)
    leading = op("Sub", op("Mul", op("Sub", z, 0.5), op("Log", z)), z)
    result = op("Add", leading, op("Add", op("Div", series, z), math.log(2 * math.pi) / 2))
    for step in range(6):
        result = op("Sub", result, op("Log", op("Add", x, step)))
    return result


@converts("FloorMod")
def floor_mod(op: Emitter, x: str, y: str) -> str:
    """tf2onnx rounds integers towards zero, which is a day out for every time before 1970."""
    if op.numpy_type.kind == "f":
        return op("Sub", x, op("Mul", floor_div(op, x, y), y))
    return op("Mod", x, y)


@converts("FloorDiv")
def floor_div(op: Emitter, x: str, y: str) -> str:
    if op.numpy_type.kind == "f":
        return op("Floor", op("Div", x, y))
    return op("Div", op("Sub", x, floor_mod(op, x, y)), y)


@converts("Xlogy")
def xlogy(op: Emitter, x: str, y: str) -> str:
    return op("Where", op("Equal", x, 0), 0, op("Mul", x, op("Log", y)))


@converts("Xdivy")
def xdivy(op: Emitter, x: str, y: str) -> str:
    return op("Where", op("Equal", x, 0), 0, op("Div", x, y))


@converts("DivNoNan")
def divide_no_nan(op: Emitter, x: str, y: str) -> str:
    return op("Where", op("Equal", y, 0), 0, op("Div", x, y))


@converts("MulNoNan")
def multiply_no_nan(op: Emitter, x: str, y: str) -> str:
    return op("Where", op("Equal", y, 0), 0, op("Mul", x, y))


@converts("UnsortedSegmentSum")
def segment_sum(op: Emitter, x: str, segments: str, count: str) -> str:
    """For a vector of segments, as one scatter, whose cost is that of reading `x` once."""
    rest, one = op("Shape", x, start=1), np.array([1])
    size = op("Concat", op("Reshape", op("Cast", count, to=TensorProto.INT64), one), rest, axis=0)
    column = op("Concat", -one, op("Min", rest, one), axis=0)
    rows = op("Expand", op("Reshape", op("Cast", segments, to=TensorProto.INT64), column), op("Shape", x))
    return op("ScatterElements", op("Expand", 0, size), rows, x, axis=0, reduction="add")


@converts("TopKV2")
def top_k(op: Emitter, x: str, count: str) -> list[str]:
    """Sorting is written with this. tf2onnx takes float64 through float32."""
    counts = op("Reshape", op("Cast", count, to=TensorProto.INT64), np.array([1]))
    values, positions = op.several(2, "TopK", x, counts)
    return [values, op("Cast", positions, to=op.node.output_dtypes[1])]
