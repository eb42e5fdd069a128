"""The graph that a run with totals exports: one whole hierarchy in, every level out."""

import math

import numpy as np
import tensorflow as tf

from zoo.data.hierarchy import ALL
from zoo.data.summation import Summation
from zoo.graph.exportable import ExportableModel
from zoo.graph.window import Tensor
from zoo.messages import InputError
from zoo.runtime.reconciliation import reconcile
from zoo.runtime.totals import UNRECONCILED
from zoo.tasks.forecast.graph import Forecaster
from zoo.tasks.forecast.totals_export import whole_signature


class TensorFlowSummation(Summation):
    where = staticmethod(tf.where)
    maximum = staticmethod(tf.maximum)
    minimum = staticmethod(tf.minimum)
    concat = staticmethod(tf.concat)
    isfinite = staticmethod(tf.math.is_finite)
    add_up = staticmethod(tf.reduce_sum)
    cast = staticmethod(tf.cast)

    def level_sums(self, values: Tensor, group: Tensor) -> Tensor:
        return tf.math.unsorted_segment_sum(values, group, self.count + 1)

    def gather(self, values: Tensor, rows: Tensor) -> Tensor:
        return tf.gather(values, rows)


class TotalsGraph(ExportableModel):
    """Sums the rows into the run's totals, forecasts all of them with the `forecaster`, and reconciles."""

    def __init__(self, forecaster: Forecaster) -> None:
        super().__init__(whole_signature(forecaster.signature))
        self.forecaster = forecaster

    def forward(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        groups, stretch = self._groups(inputs)
        summation = TensorFlowSummation(groups, len(stretch))
        rows = tf.shape(inputs["history"])[0]
        both = {}
        for tensor in self.forecaster.signature.inputs:
            values = inputs[tensor.name]
            if tensor.name == "time":
                summed = tf.tile(values[:1], [summation.count, 1])
            elif tensor.name == "history":
                summed = summation.history(values)
            else:
                summed = summation.covariate(values, tensor.dtype == "string", inputs["history"])
            both[tensor.name] = tf.concat([values, summed], 0)
        outputs = self.forecaster.forward(both)
        alone = {name: values[:rows] for name, values in outputs.items()}
        own = {name: values[rows:] for name, values in outputs.items()}
        parts, totals = reconcile(summation, self.signature, alone, own, stretch)
        has_parts = summation.sums(tf.ones([rows], "float64")) > 0
        for name, values in totals.items():
            shown = tf.reshape(has_parts, [-1, *[1] * (len(values.shape) - 1)])
            parts["totals_" + name] = tf.where(shown, values, np.float64(0))
        return parts | {UNRECONCILED + name: values for name, values in alone.items()}

    def _groups(self, inputs: dict[str, Tensor]) -> tuple[list[Tensor], np.ndarray]:
        """For each level, the total of each row; and for each total, the stretch of its level."""
        totals, columns = self.signature.totals, self.signature.table.id
        assert totals
        tensors = dict(zip(columns, self.signature.inputs[-len(columns) :], strict=True))
        ids = np.array(totals.ids, object)
        groups, stretch = [], np.ones(len(ids))
        for level, factor in zip(totals.levels, totals.stretch or [1.0] * len(totals.levels), strict=True):
            places = np.flatnonzero(((ids != ALL) == [name in level for name in columns]).all(axis=1))
            stretch[places] = factor
            if math.prod(len(tensors[name].categories or ()) + 1 for name in level) >= 2**62:
                raise InputError(f"The level {'/'.join(level)} has too many possible ids to be exported.")
            # Each combination of codes becomes one number.
            keys: np.ndarray = np.zeros(len(places), np.int64)
            asked = 0 * inputs[tensors[columns[0]].name]
            for name in level:
                codes = {label: code for code, label in enumerate(tensors[name].categories or (), 1)}
                keys = keys * (len(codes) + 1) + [codes[label] for label in ids[places, columns.index(name)]]
                asked = asked * (len(codes) + 1) + inputs[tensors[name].name]
            groups.append(_look_up(keys, places, asked, len(ids)))
        return groups, stretch


def _look_up(keys: np.ndarray, values: np.ndarray, asked: Tensor, default: int) -> Tensor:
    """A binary search, unrolled, since ONNX has none."""
    order, depth = np.argsort(keys), (len(keys) - 1).bit_length()
    keys = np.pad(keys[order], (0, 2**depth - len(keys)), constant_values=2**62)
    place = 0 * asked
    for power in reversed(range(depth)):
        place += 2**power * tf.cast(tf.gather(keys, place + 2**power) <= asked, "int64")
    return tf.where(
        tf.equal(tf.gather(keys, place), asked), tf.gather(values[order], place), np.int64(default)
    )
