"""Feature expressions and the calendar, computed inside the graph. NaN marks what is unknown."""

import operator

import numpy as np
import tensorflow as tf

from zoo.data.expressions import Expression
from zoo.graph import masked
from zoo.graph.window import Tensor
from zoo.runtime.config import Cycle, Holidays

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
DAY = 86_400
# ONNX rounds an integer division toward zero, so days are counted from a Monday long before any data.
DAYS_TO_1970 = 7 * 146_097 + 3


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


def calendar(time: Tensor, cycles: tuple[Cycle, ...], holidays: Holidays | None) -> list[Tensor]:
    """`[batch, steps, channels]` float32 for each cycle, from wall-clock seconds."""
    seconds = time + DAYS_TO_1970 * DAY
    day = seconds // DAY
    tables = {
        "day": lambda: tf.gather(_waves(1440), seconds % DAY // 60),
        "week": lambda: tf.gather(np.eye(7, dtype="float32"), day % 7),
        "year": lambda: tf.gather(_waves(366), day * 400 % 146_097 // 400),  # 400 years have 146,097 days
    }
    channels = [tables[cycle]() for cycle in cycles]
    return [*channels, _holidays(day - DAYS_TO_1970, holidays)] if holidays else channels


def _waves(length: int) -> np.ndarray:
    angles = 2 * np.pi * np.arange(length)[:, None] / length * [1, 2]
    return np.hstack([np.sin(angles), np.cos(angles)]).astype("float32")


def _holidays(day: Tensor, holidays: Holidays) -> Tensor:
    """Whether it is a holiday, the day before one, or the day after."""
    first = min(holidays.days) - 2
    flags = np.zeros(max(holidays.days) + 3 - first, "float32")
    flags[np.array(holidays.days) - first] = 1
    table = np.stack([flags, np.roll(flags, -1), np.roll(flags, 1)], axis=1)
    return tf.gather(table, tf.minimum(tf.maximum(day - first, 0), len(table) - 1))
