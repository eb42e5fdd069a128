"""The anomaly scorer as a graph of its own: a history and the newest value in, a score and a flag out."""

import tensorflow as tf

from zoo.graph.exportable import Served
from zoo.graph.member import Inputs
from zoo.runtime.anomalies.arrays import Operations
from zoo.runtime.anomalies.judging import Judge
from zoo.runtime.config import Blueprint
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


class Scorer(Served):
    """Its only weights are its forecaster's, under the same names."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint.signature())
        assert blueprint.alarm
        self.blueprint, self.alarm = blueprint, blueprint.alarm
        self.forecaster = Forecaster(blueprint.replace(alarm=None))

    def forward(self, inputs: Inputs) -> Inputs:
        forecaster, season = self.forecaster, self.blueprint.season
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
