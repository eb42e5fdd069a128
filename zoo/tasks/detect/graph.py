"""The anomaly scorer as a graph of its own: a history and the newest value in, a score and a flag out."""

import numpy as np
import tensorflow as tf

from zoo.graph import masked
from zoo.graph.exportable import ExportableModel, tensor_specs
from zoo.graph.member import Inputs
from zoo.messages import log
from zoo.runtime.config import ModelConfig
from zoo.runtime.signature import Arrays
from zoo.tasks.detect.arrays import Operations
from zoo.tasks.detect.calibration import threshold_for
from zoo.tasks.detect.fit import unlearned_weights
from zoo.tasks.detect.learning import unlearned
from zoo.tasks.detect.scoring import OWN_WEIGHTS, Scoring
from zoo.tasks.detect.signals import under
from zoo.tasks.forecast.graph import Forecaster

TENSORFLOW = Operations(
    where=tf.where,
    minimum=tf.minimum,
    maximum=tf.maximum,
    sqrt=tf.sqrt,
    log=tf.math.log,
    floor=tf.floor,
    isfinite=tf.math.is_finite,
    sum=tf.reduce_sum,
    min=tf.reduce_min,
    max=tf.reduce_max,
    concat=tf.concat,
    stack=tf.stack,
    reshape=tf.reshape,
    transpose=tf.transpose,
    shape=tf.shape,
    arange=tf.range,
    take=lambda values, places, axis: tf.gather(values, places, axis=axis),
    astype=tf.cast,
)


class Scorer(ExportableModel):
    """`Scoring` on TensorFlow. Its own weights are constants of the graph, so assign them before any call."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config.signature())
        self.config = config
        self.forecaster = Forecaster(config.replace(alarm=None)) if config.members else None
        self._own: tuple[tuple[str, np.ndarray], ...] = ()

    def forward(self, inputs: Inputs) -> Inputs:
        forecaster = self.forecaster.forward if self.forecaster else None
        return Scoring(self.config, dict(self._own), forecaster, TENSORFLOW)(inputs)

    def _fitted(self, inputs: Inputs) -> Inputs:
        """Pad a short history to the context. A long one is kept whole, since its points are scored too."""
        size = tf.shape(inputs["history"])
        length, specs = tf.maximum(size[1], self.signature.context), tensor_specs(self.signature)
        fitted = {}
        for tensor in self.signature.inputs:
            # A reshape refuses an input of the wrong size in every runtime, and under this name.
            name = f"{tensor.name}_must_match_history"
            values = tf.reshape(inputs[tensor.name], tensor.sizes(size[0], size[1], 1), name)
            if "n" in tensor.shape or "n+horizon" in tensor.shape:
                context = self.signature.context
                if tensor.name == "time":
                    step = round(self.signature.table.grid.seconds or 0)
                    values = tf.concat([values[:, :1] + step * np.arange(-context, 0), values], axis=1)
                else:
                    values = masked.pad(values, context, 0, np.nan if tensor.dtype == "float64" else 0)
                values = values[:, size[1] + context - length :]
            fitted[tensor.name] = tf.ensure_shape(values, specs[tensor.name].shape)
        return fitted

    def weights_by_name(self) -> Arrays:
        own = {OWN_WEIGHTS + name: np.ascontiguousarray(values) for name, values in self._own}
        return own | (self.forecaster.weights_by_name() if self.forecaster else {})

    def assign(self, weights: Arrays) -> None:
        own = under(weights, OWN_WEIGHTS) or unlearned_weights(len(self.config.table.targets))
        self._own = tuple(own.items())
        if self.forecaster:
            self.forecaster.assign(
                {name: values for name, values in weights.items() if not name.startswith(OWN_WEIGHTS)}
            )


def migrated(config: ModelConfig) -> ModelConfig:
    """A scorer of run format 1 or 2, as its forecaster under today's scoring."""
    assert config.alarm
    log.warning(
        "This scorer was saved by an earlier zoo, and only its ONNX graph scores as it did. This is a "
        "migration: its forecaster under today's scoring. It judges each point by its forecast alone, and "
        "gives other scores. To judge stretches too, make a new scorer with `zoo detect DATA --out RUN`."
    )
    return unlearned(config, config.alarm.replace(threshold=threshold_for(config.alarm.rate))).config
