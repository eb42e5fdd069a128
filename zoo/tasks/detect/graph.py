"""The anomaly scorer as a graph of its own: a history and the newest value in, a score and a flag out."""

import tensorflow as tf

from zoo.graph.exportable import ExportableModel
from zoo.graph.member import Inputs
from zoo.runtime.anomalies.arrays import Operations
from zoo.runtime.anomalies.judging import Judge
from zoo.runtime.config import ModelConfig
from zoo.runtime.signature import Arrays
from zoo.tasks.forecast.graph import Forecaster


class TensorFlowOperations(Operations):
    where = staticmethod(tf.where)
    minimum = staticmethod(tf.minimum)
    maximum = staticmethod(tf.maximum)
    concat = staticmethod(tf.concat)
    tile = staticmethod(tf.tile)
    isfinite = staticmethod(tf.math.is_finite)
    reshape = staticmethod(tf.reshape)
    sort = staticmethod(tf.sort)
    sum = staticmethod(tf.reduce_sum)
    max = staticmethod(tf.reduce_max)
    cast = staticmethod(tf.cast)


class Scorer(ExportableModel):
    """Its only weights are its forecaster's, under the same names."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config.signature())
        assert config.alarm
        self.config, self.alarm = config, config.alarm
        self.forecaster = Forecaster(config.replace(alarm=None))

    def forward(self, inputs: Inputs) -> Inputs:
        forecaster, season = self.forecaster, self.config.season
        judge = Judge(
            TensorFlowOperations(), forecaster.signature, forecaster.forward, season, self.alarm.memory
        )
        outputs = judge(inputs)
        score = outputs["score"]
        return {"score": score, "anomaly": score > self.alarm.threshold, "forecast": outputs["forecast"]}

    def weights_by_name(self) -> Arrays:
        return self.forecaster.weights_by_name()

    def assign(self, weights: Arrays) -> None:
        self.forecaster.assign(weights)
