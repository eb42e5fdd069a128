"""The whole forecaster: the one forward pass that validation, forecasts and exports all run."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from zoo.graph import bounds, masked
from zoo.graph.cleaning import cleaned_inputs
from zoo.graph.exportable import ExportableModel
from zoo.graph.heads import Prediction
from zoo.graph.member import Inputs, Member
from zoo.graph.window import Tensor
from zoo.runtime.config import ModelConfig


class Forecaster(ExportableModel):
    """A weighted mean of members, calibrated, and held within the target's bounds."""

    def __init__(self, config: ModelConfig, members: Sequence[Member] = ()) -> None:
        if members:
            config = config.replace(members=tuple(member.member_config for member in members))
        super().__init__(config.signature())
        self.config = config
        self.members = list(members or (Member(config, member_config) for member_config in config.members))
        equal = keras.initializers.Constant(1 / len(self.members))
        self.shares = self.add_weight((len(self.members),), equal, trainable=False)
        # How far to stretch each quantile from the median, by step.
        self.stretch = self.add_weight((config.horizon, 1, len(config.levels)), "ones", trainable=False)

    def outlook(self, inputs: Inputs) -> Prediction:
        """The members' weighted mean before calibration and clipping, for inputs as long as the context."""
        despiked = [member.member_config.despike for member in self.members]
        cleaned = cleaned_inputs(self.config, inputs) if any(despiked) else inputs
        predictions = [
            member.outlook(cleaned if despike else inputs)
            for member, despike in zip(self.members, despiked, strict=True)
        ]
        parts = list(predictions[0])
        if len(predictions) > 1:
            shares = tf.unstack(self.shares)
            parts = [sum(map(tf.multiply, shares, same)) for same in zip(*predictions, strict=True)]
        return Prediction(*(tf.cumsum(part, 1) if self.config.cumulative else part for part in parts))

    def forward(self, inputs: Inputs) -> Inputs:
        outputs = self.finished(self.outlook(inputs), inputs.get("history"))
        several = len(self.config.table.targets) > 1
        return outputs if several else {name: values[:, :, 0] for name, values in outputs.items()}

    def finished(self, prediction: Prediction, history: Tensor | None = None) -> Inputs:
        """The outputs, calibrated and clipped, with an axis of targets."""
        outputs = {"forecast": prediction.point[..., None]}
        if self.config.levels:
            outputs["quantiles"] = self._calibrated(prediction)
        if history is not None and len(history.shape) == 2:
            history = history[..., None]
        floor, ceiling = (limit[..., None] for limit in bounds.limits(self.config, history))
        if history is not None:
            outputs = self._snapped(outputs, bounds.next_to_nothing(history)[..., None])
        outputs = {name: self._clipped(values, floor, ceiling) for name, values in outputs.items()}
        return outputs | {"forecast": outputs["forecast"][..., 0]}

    def _calibrated(self, prediction: Prediction) -> Tensor:
        levels, median = self.config.levels, prediction.median[..., None]
        gaps = tf.unstack((prediction.quantiles - median) * self.stretch, axis=-1)
        # Stretching could make two quantiles cross, so each is held outside its inner neighbour.
        below = [index for index, level in enumerate(levels) if level < 0.5][::-1]
        above = [index for index, level in enumerate(levels) if level > 0.5]
        for side, outer in (below, tf.minimum), (above, tf.maximum):
            inner = np.float64(0)
            for index in side:
                inner = gaps[index] = outer(gaps[index], inner)
        return median + tf.stack(gaps, axis=-1)

    def _snapped(self, outputs: Inputs, smallest: Tensor) -> Inputs:
        """A quantile of rare sales is zero or a whole sale. A mean may lie between them."""
        mean = tf.where(tf.math.is_finite(smallest), np.float64(0), smallest)  # unless nothing was ever sold
        limits = {"quantiles": smallest, "forecast": smallest if self.config.point == "median" else mean}
        return {
            name: values * tf.cast(tf.abs(values) >= limits[name], "float64")
            for name, values in outputs.items()
        }

    def _clipped(self, values: Tensor, floor: Tensor, ceiling: Tensor) -> Tensor:
        if not self.config.cumulative:
            return tf.minimum(tf.maximum(values, floor), ceiling)
        steps = np.arange(1.0, self.config.horizon + 1)[:, None, None]
        values = tf.minimum(tf.maximum(values, steps * floor), steps * ceiling)
        # A total of non-negative values never falls: a running maximum, by doubling.
        rises = tf.where(floor >= 0, np.float64(0), np.float64(-np.inf))
        for power in range((self.config.horizon - 1).bit_length()):
            values = tf.maximum(values, masked.shift(values, 2**power) + rises)
        return values
