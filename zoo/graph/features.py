"""Feature expressions, computed inside the graph. NaN marks what is unknown."""

import operator

import numpy as np
import tensorflow as tf

from zoo.data.expressions import Expression
from zoo.graph import masked
from zoo.graph.window import Tensor

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def evaluate(expression: Expression, columns: dict[str, Tensor], zero: Tensor) -> Tensor:
    """The expression over one window. The columns and `zero` are `[batch, steps]` float64."""
    kind, steps = expression.kind, expression.value
    if isinstance(steps, str):
        return columns[steps]
    if kind == "number":
        return zero + np.float64(steps)
    operands = [evaluate(operand, columns, zero) for operand in expression.operands]
    return ARITHMETIC[kind](*operands) if kind in ARITHMETIC else _function(kind, operands[0], int(steps))


def _function(name: str, column: Tensor, steps: int) -> Tensor:
    if name in ("lag", "lead"):
        return masked.shift(column, steps if name == "lag" else -steps, np.nan)
    if name == "diff":
        return column - masked.shift(column, steps, np.nan)
    values, known = masked.split_missing(column)
    total, count = tf.cumsum(values, 1), tf.cumsum(known, 1)
    if name == "cumsum":
        return total * (count / count)  # unknown until the first known value
    if name == "rolling_mean":
        return (total - masked.shift(total, steps)) / (count - masked.shift(count, steps))
    if name.endswith("mean"):
        whole = total[:, -1:] / count[:, -1:]
    else:
        whole = tf.reduce_max(tf.where(known > 0, values, np.float64(-np.inf)), 1, keepdims=True)
    return column - whole if name.startswith("from") else whole * (known / known)
