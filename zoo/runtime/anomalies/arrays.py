"""The few operations that a score is made of, on `[batch, steps, targets]` in NumPy or in TensorFlow."""

from typing import Any

import numpy as np

Array = Any


class Operations:
    """In NumPy. `zoo.tasks.detect.graph` replaces the first group, from which the methods follow."""

    where: Any = staticmethod(np.where)
    minimum: Any = staticmethod(np.minimum)
    maximum: Any = staticmethod(np.maximum)
    concat: Any = staticmethod(np.concat)
    tile: Any = staticmethod(np.tile)
    isfinite: Any = staticmethod(np.isfinite)
    reshape: Any = staticmethod(np.reshape)
    sort: Any = staticmethod(np.sort)
    sum: Any = staticmethod(np.sum)
    max: Any = staticmethod(np.max)
    cast: Any = staticmethod(np.asarray)

    def number(self, truths: Array) -> Array:
        return self.cast(truths, "float64")

    def total(self, values: Array) -> Array:
        return self.sum(values, 1, keepdims=True)

    def mean(self, values: Array, known: Array) -> Array:
        """`values` are 0 where they are not known."""
        return self.total(values) / self.maximum(self.total(known), 1)

    def filled(self, raw: Array) -> tuple[Array, Array]:
        """With the mean of the steps before the newest in each gap; and 1 where there was none."""
        finite = self.isfinite(raw)
        known = self.number(finite)
        mean = self.mean(self.where(finite, raw, np.float64(0))[:, :-1], known[:, :-1])
        return self.where(finite, raw, mean), known

    def spread(self, misses: Array, known: Array) -> Array:
        """A standard deviation that a few wild misses do not inflate."""
        sizes = abs(misses)
        typical = self.mean(sizes, known)
        for _ in range(5):
            typical = self.mean(self.minimum(sizes, 4 * typical), known)
        return typical * np.sqrt(np.pi / 2)

    def median3(self, a: Array, b: Array, c: Array) -> Array:
        return self.maximum(self.minimum(a, b), self.minimum(self.maximum(a, b), c))

    def median5(self, a: Array, b: Array, c: Array, d: Array, e: Array) -> Array:
        low = self.maximum(self.minimum(a, b), self.minimum(c, d))
        high = self.minimum(self.maximum(a, b), self.maximum(c, d))
        return self.median3(low, high, e)
