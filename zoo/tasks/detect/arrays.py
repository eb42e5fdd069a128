"""Array operations that run on NumPy and on TensorFlow, so that a score is written once.

Series are `[metrics, batch, steps]`, and all end at the newest step. An operation that looks back `k` steps
gives a series that is `k` steps shorter at its start, as a convolution without padding does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any
ZERO, ONE = np.float64(0), np.float64(1)
FAR = np.float64(1e300)


@dataclass(frozen=True)
class Operations:
    """NumPy's functions, with axes given by position. `zoo.tasks.detect.graph` has TensorFlow's."""

    where: Any = np.where
    minimum: Any = np.minimum
    maximum: Any = np.maximum
    sqrt: Any = np.sqrt
    log: Any = np.log
    floor: Any = np.floor
    isfinite: Any = np.isfinite
    sum: Any = np.sum
    min: Any = np.min
    max: Any = np.max
    concat: Any = np.concat
    stack: Any = np.stack
    reshape: Any = np.reshape
    transpose: Any = np.transpose
    shape: Any = np.shape
    arange: Any = np.arange
    take: Any = np.take
    astype: Any = np.astype


NUMPY = Operations()


def lagged(series: Array, *lags: int) -> list[Array]:
    """The series so many steps earlier, for the steps at which every lag exists."""
    longest = max(lags)
    return [series[:, :, longest - lag : -lag or None] for lag in lags]


def rolling(combine: Callable[[Array, Array], Array], series: Array, width: int) -> Array:
    """The sum, maximum or the like of each `width` steps, by doubling.

    Unlike a difference of cumulative sums, it does not depend on readings outside the window.
    """
    result, covered, size = series, 0, 1
    while covered < width:
        if width & size:
            result = combine(result[:, :, size:], series[:, :, :-covered]) if covered else series
            covered += size
        if covered < width:
            series, size = combine(*lagged(series, 0, size)), 2 * size
    return result


def rolling_sum(series: Array, width: int) -> Array:
    return rolling(lambda a, b: a + b, series, width)


def rolling_all(truths: Array, width: int) -> Array:
    return rolling(lambda a, b: a & b, truths, width)


def rolling_any(truths: Array, width: int) -> Array:
    return rolling(lambda a, b: a | b, truths, width)


def run_length(xp: Operations, truths: Array, limit: int) -> Array:
    """For how many steps in a row each step has been true, up to `limit`, which is a power of two."""
    length, size = xp.astype(truths, "float64"), 1
    while size < limit:
        now, before = lagged(length, 0, size)
        length, size = xp.where(now >= size, now + before, now), 2 * size
    return length


def median_of_five(xp: Operations, values: list[Array], known: list[Array]) -> tuple[Array, Array]:
    """The median of those that are known, and how many are. Of two middle ones it is the lower."""
    filled, filler = [], -FAR
    for value, is_known in zip(values, known, strict=True):
        filled.append(xp.where(is_known, value, filler))
        filler = xp.where(is_known, filler, -filler)
    a, b, c, d, e = filled
    low = xp.maximum(xp.minimum(a, b), xp.minimum(c, d))
    high = xp.minimum(xp.maximum(a, b), xp.maximum(c, d))
    median = xp.maximum(xp.minimum(low, high), xp.minimum(xp.maximum(low, high), e))
    count = sum(xp.astype(is_known, "float64") for is_known in known)
    return xp.where(count > 0, median, ZERO), count
