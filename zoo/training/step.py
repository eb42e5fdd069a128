"""One step of training: the loss of a batch, its gradient, and new weights."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo.distributed.single import SingleDevice
from zoo.graph import Tensor
from zoo.messages import unknown
from zoo.runtime.signature import Arrays
from zoo.training.options import PEAK_RATE, TrainingOptions
from zoo.training.precision import mixed_precision

WEIGHT_DECAY = 0.2
# These treat each number alike, whichever weight it belongs to.
ELEMENTWISE = ("adam", "adamw", "rmsprop", "sgd", "nadam", "lion")
SMALL_NETWORK = 2_000_000  # weights; to copy more would cost more than it saves

Loss = Callable[[dict[str, Tensor], Tensor], Tensor]


class Step:
    """Where it can, it updates all the weights as one vector, which takes far fewer operators."""

    def __init__(
        self, layer: keras.layers.Layer, loss: Loss, options: TrainingOptions, strategy: SingleDevice
    ) -> None:
        self.layer, self.loss, self.options, self.strategy = layer, loss, options, strategy
        self.variables = layer.trainable_variables
        self.sizes = [math.prod(variable.shape) for variable in self.variables]
        self.optimizer, self.peak = optimizer_for(options)
        plain = all(variable.dtype == "float32" and not variable.constraint for variable in self.variables)
        together = plain and options.optimizer in ELEMENTWISE and sum(self.sizes) <= SMALL_NETWORK
        self.vector = keras.Variable(np.zeros(sum(self.sizes), "float32")) if together else None
        self.optimizer.build([self.vector] if together else self.variables)
        self._compiled = tf.function(self._take, autograph=False)

    def __call__(self, batch: Arrays, progress: float, rate: float) -> float:
        """Returns the loss."""
        return float(self._compiled(batch, np.array(progress, "float32"), np.array(rate, "float32")))

    def _take(self, batch: dict[str, Tensor], progress: Tensor, rate: Tensor) -> Tensor:
        moved: list[bool] = []

        def gradient_fn(part: dict[str, Tensor]) -> Tensor:
            with tf.GradientTape() as tape:
                loss = self.loss(part, progress)
            gradients = tape.gradient(loss, self.variables)
            moved[:] = [gradient is not None for gradient in gradients]
            pairs = zip(gradients, self.sizes, strict=True)
            return _flat([loss, *(tf.zeros(size) if each is None else each for each, size in pairs)])

        def by_variable(vector: Tensor) -> list[tuple[Tensor, keras.Variable]]:
            """Only for weights that the loss depends on: the others must not decay."""
            parts = zip(tf.split(vector, self.sizes), self.variables, moved, strict=True)
            return [(tf.cast(tf.reshape(part, to.shape), to.dtype), to) for part, to, used in parts if used]

        with mixed_precision(self.layer) if self.options.mixed_precision else nullcontext():
            loss, gradient = tf.split(self.strategy.mean(gradient_fn, batch), [1, -1])
        if self.peak:
            self.optimizer.learning_rate = rate
        if self.vector is not None:
            self.vector.assign(_flat(self.variables))
            self.optimizer.apply([gradient], [self.vector])
            for values, variable in by_variable(self.vector):
                variable.assign(values)
        elif pairs := by_variable(gradient):
            self.optimizer.apply_gradients(pairs)
        return loss[0]


def _flat(tensors: list[Any]) -> Tensor:
    dense = map(tf.convert_to_tensor, tensors)
    return tf.concat([tf.reshape(tf.cast(each, "float32"), [-1]) for each in dense], 0)


def optimizer_for(options: TrainingOptions) -> tuple[Any, float | None]:
    """The optimizer, and the peak of the schedule that we apply to it; `None` if it brings its own rate."""
    given, rate = options.optimizer, options.learning_rate
    if isinstance(given, str):
        try:
            config = {
                "learning_rate": rate or PEAK_RATE,
                "global_clipnorm": 1.0,
                "weight_decay": WEIGHT_DECAY,
            }
            optimizer = keras.optimizers.get({"class_name": given, "config": config})
        except (ValueError, TypeError):
            raise unknown("optimizer", given, [*ELEMENTWISE, "muon"]) from None
        return optimizer, None if callable(rate) else rate or PEAK_RATE
    # A copy, since an optimizer belongs to one set of weights and the user's may serve several runs.
    config = given.get_config() | ({"learning_rate": rate} if rate else {})
    return type(given).from_config(config), None
