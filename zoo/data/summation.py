"""How the inputs of series combine into the inputs of their totals. Written once for NumPy and TensorFlow."""

from typing import Any

import numpy as np

Array = Any  # a NumPy array or a TensorFlow tensor, with a row for each bottom series or for each total
LEAST_WEIGHT = np.float64(1e-30)  # so that parts which sold nothing still have a mean


class Summation:
    """The summing matrix of a hierarchy, held as one group number a level for each bottom series.

    Args:
        groups: For each level, the total that each bottom series belongs to, or `count` for none.
        count: How many totals there are, over all levels.
    """

    where: Any = staticmethod(np.where)
    maximum: Any = staticmethod(np.maximum)
    minimum: Any = staticmethod(np.minimum)
    concat: Any = staticmethod(np.concatenate)
    isfinite: Any = staticmethod(np.isfinite)
    add_up: Any = staticmethod(np.sum)
    cast: Any = staticmethod(np.asarray)

    def __init__(self, groups: list[Array], count: int) -> None:
        self.groups, self.count = groups, count

    def level_sums(self, values: Array, group: Array) -> Array:
        """A row for each total, and a last one for the series that belong to none."""
        order = np.argsort(group, kind="stable")
        totals, firsts = np.unique(group[order], return_index=True)
        sums = np.zeros((self.count + 1, *values.shape[1:]))
        sums[totals] = np.add.reduceat(values[order], firsts)
        return sums

    def gather(self, values: Array, rows: Array) -> Array:
        return values[rows]

    def sums(self, values: Array) -> Array:
        """Each total's sum of its parts."""
        return sum(self.level_sums(values, group) for group in self.groups)[: self.count]  # type: ignore[index]

    def spread(self, values: Array) -> Array:
        """The transpose of `sums`: for each bottom series, the sum over the totals that it belongs to."""
        padded = self.concat([values, 0 * values[:1]], 0)
        return sum(self.gather(padded, group) for group in self.groups)

    def history(self, values: Array) -> Array:
        """The totals of readings `[series, steps, ...]`.

        A part counts as zero before its first reading, and keeps its last reading through a gap. Where half
        of the parts or more are in a gap, the total is missing too.
        """
        filled, steps = values, values.shape[1]
        for power in range((steps - 1).bit_length()):
            earlier = self.concat([filled[:, : 2**power], filled[:, : steps - 2**power]], 1)
            filled = self.where(self.isfinite(filled), filled, earlier)
        known, begun = (self.cast(self.isfinite(each), "float64") for each in (values, filled))
        total = self.sums(self._or_zero(filled))
        return self.where(self.sums(2 * known - begun) > 0, total, np.float64("nan"))

    def mean(self, values: Array) -> Array:
        """Each total's mean over the parts that have a value."""
        return self._weighted_mean(values, np.float64(1))

    def covariate(self, values: Array, categorical: bool, history: Array) -> Array:
        """A covariate of each total. Where it changes in time, each part counts by the sum of its `history`.

        By a plain mean, a total could not tell a promotion of its best seller from one of its least.
        """
        if categorical:
            return self.common(values)
        if len(values.shape) == 1:
            return self.mean(values)
        volumes = self.add_up(abs(self._or_zero(history)), tuple(range(1, len(history.shape))))
        return self._weighted_mean(values, volumes[:, None] + LEAST_WEIGHT)

    def _weighted_mean(self, values: Array, weights: Array) -> Array:
        count = self.sums(self.cast(self.isfinite(values), "float64") * weights)
        mean = self.sums(self._or_zero(values) * weights) / self.maximum(count, LEAST_WEIGHT)
        return self.where(count > 0, mean, np.float64("nan"))

    def common(self, codes: Array) -> Array:
        """A categorical covariate of each total: the code that all its parts share, or else 0 for unknown."""
        values = self.cast(codes, "float64")
        mean = self._or_zero(self.mean(values))
        alike = self.sums(values * values) == mean * self.sums(values)
        return self.cast(self.where(alike, mean, np.float64(0)), codes.dtype)

    def _or_zero(self, values: Array) -> Array:
        return self.where(self.isfinite(values), values, np.float64(0))
