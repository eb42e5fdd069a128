"""From raw covariates to the channels that a network sees."""

import keras
import numpy as np
import tensorflow as tf

from zoo.data import expressions
from zoo.data.schema import Role
from zoo.graph import calendar, features, masked
from zoo.graph.scaling import Moments
from zoo.graph.window import Tensor
from zoo.runtime.config import ModelConfig

GATE_INIT = 0.15
FARTHEST = 10.0  # deviations from the training mean; a wild reading is held here


class CovariateEncoder(keras.layers.Layer):
    """All the covariates of one role, with the features and calendar that have that role."""

    def __init__(self, config: ModelConfig, role: Role, used: bool) -> None:
        super().__init__()
        self.config, self.role = config, role
        own = config.table.having(role) if used else ()
        self.numeric = [column.name for column in own if not column.categorical]
        self.categorical = [column.name for column in own if column.categorical]
        parsed = (expressions.parse(text, config.table) for text in config.features if used)
        self.features = [feature for feature in parsed if role == ("future" if feature.ahead else "past")]
        self.gappy = [index for index, name in enumerate(self.numeric) if name in config.gappy]
        self.count = len(self.numeric) + len(self.features)
        # The target is scaled by its own window, so its covariates come that way too, in the first channels.
        self.relative = self.count if role != "static" and config.history else 0
        self.gates = (
            self.add_weight((self.relative,), keras.initializers.Constant(GATE_INIT), autocast=False)
            if self.relative
            else None
        )
        self.moments = Moments(self.count) if self.count else None
        self.embeddings = [self._embedding(len(config.categories[name])) for name in self.categorical]
        self.holidays = config.holidays if (config.table.grid.seconds or 0) <= calendar.DAY else None
        self.dated = used and role == "future" and bool(config.calendar or self.holidays)

    def _embedding(self, categories: int) -> keras.Variable:
        size = min(8, 1 + round(categories**0.35))
        return self.add_weight(
            (categories + 1, size), keras.initializers.RandomNormal(stddev=0.1), autocast=False
        )

    def adapt(self, columns: dict[str, Tensor], inputs: dict[str, Tensor]) -> None:
        if self.moments:
            self.moments.adapt(self._numbers(columns, inputs))

    def encode(self, columns: dict[str, Tensor], inputs: dict[str, Tensor]) -> list[Tensor]:
        """Float32 tensors with the channels on the last axis."""
        channels = [
            tf.gather(embedding, columns[name])
            for name, embedding in zip(self.categorical, self.embeddings, strict=True)
        ]
        if self.dated:
            channels += calendar.channels(inputs["time"], self.config.calendar, self.holidays)
        if not self.moments:
            return channels
        scaled = tf.cast(
            (self._numbers(columns, inputs) - self.moments.mean) / self.moments.deviation, "float32"
        )
        values, known = masked.split_missing(scaled)
        values = tf.clip_by_value(values, -FARTHEST, FARTHEST)
        channels.insert(0, values)
        if self.relative:
            centre, deviation = masked.moments(values, known)
            channels.insert(0, known * (values - centre) / (deviation + 0.05))
        return [*channels, 1 - tf.gather(known, self.gappy, axis=-1)] if self.gappy else channels

    def gated(self, channels: Tensor) -> Tensor:
        """Scale numbers by a learned gate that starts low: a network is slow to unlearn a useless input."""
        if self.gates is None:
            return channels
        ones = tf.ones(channels.shape[-1] - 2 * self.relative)
        return channels * tf.concat([self.gates, self.gates, ones], 0)

    def raw(self, columns: dict[str, Tensor], inputs: dict[str, Tensor]) -> list[Tensor]:
        """The same unscaled, a tensor each, and without the calendar."""
        found = tf.unstack(self._numbers(columns, inputs), axis=-1) if self.count else []
        if self.dated and self.holidays:
            flags = calendar.channels(inputs["time"], (), self.holidays)[0]
            found.append(tf.cast(flags[..., 0], "float64"))
        return [*found, *(columns[name] for name in self.categorical)]

    def _numbers(self, columns: dict[str, Tensor], inputs: dict[str, Tensor]) -> Tensor:
        numbers = [columns[name] for name in self.numeric]
        if self.features:
            timeline, zero = self._timeline(columns, inputs)
            stop = -self.config.horizon if self.role == "past" else None
            numbers += [features.evaluate(feature, timeline, zero)[:, :stop] for feature in self.features]
        return tf.stack(numbers, axis=-1)

    def _timeline(
        self, columns: dict[str, Tensor], inputs: dict[str, Tensor]
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Every numeric column over context and horizon, with NaN for a future that is not known."""
        table = self.config.table
        history = masked.pad(inputs["history"], 0, self.config.horizon, np.nan)
        zero = tf.zeros_like(history[..., 0])
        timeline = {name: history[..., index] for index, name in enumerate(table.targets)}
        for column in table.covariates:
            if not column.categorical:
                values = columns[column.name]
                if column.role == "past":
                    values = masked.pad(values, 0, self.config.horizon, np.nan)
                timeline[column.name] = zero + values[:, None] if column.role == "static" else values
        return timeline, zero
