"""What a network sees."""

from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

Tensor = Any


@dataclass(frozen=True)
class Window:
    """A batch of scaled, finite float32 inputs, oldest step first. Any channel count may be zero."""

    target: Tensor  # [batch, context, targets], 0 where missing
    observed: Tensor  # [batch, context, targets], 1 or 0
    past: Tensor  # [batch, context, channels]
    future: Tensor  # [batch, context + horizon, channels]
    static: Tensor  # [batch, channels]
    loc: Tensor  # [batch, 1, targets] float64; a real value is loc + scale * target
    scale: Tensor
    base: Tensor  # [batch, horizon, targets]: the anchor and skip, which the head adds to the output
    unit: Tensor  # [batch, 1, targets]: the size of a typical error, in which the head measures the output
    # Under "past", "future" and "static": each covariate, feature and holiday flag, unscaled.
    columns: dict[str, list[Tensor]]  # [batch, steps] or [batch]: float64 with NaN, or codes
    teacher: Tensor | None = None  # [batch, horizon, targets]: the truth, only while training
    progress: Tensor | None = None  # from 0 to 1 over training
    teacher_known: Tensor | None = None  # as `teacher`: 1 or 0. Where it is 0, `teacher` holds `base`.
    log_unit: Tensor | None = None  # with log scaling, a real value is log_unit * sinh(loc + scale * target)
    time: Tensor | None = None  # [batch, context + horizon] int64 wall-clock seconds, if the run reads them
    # [batch, context + horizon] float64: by what calendar events multiply each step. The core applies it.
    event_factor: Tensor | None = None
    elasticity_factor: Tensor | None = None  # the same for prices. It is not for a network to read.

    def history(self) -> Tensor:
        """Everything known at each step of the context: `[batch, context, channels]`."""
        return join(self.target, self.observed, self.past, self.future[:, : self.target.shape[1]])

    def ahead(self) -> Tensor:
        """What is known over the horizon: `[batch, horizon, channels]`."""
        return self.future[:, self.target.shape[1] :]


def join(*tensors: Tensor) -> Tensor:
    """Concatenate on the last axis, keeping tensors without channels out of the graph."""
    return tf.concat([tensor for tensor in tensors if tensor.shape[-1]] or tensors[:1], axis=-1)


class WindowLayer(keras.layers.Layer):
    """A layer whose `call` takes a `window`. Make sublayers and weights in `__init__`."""

    def __call__(self, window: Window, **arguments: Any) -> Any:
        # Keras takes anything but a tensor by keyword only.
        return super().__call__(window=window, **arguments)

    def build(self) -> None:
        """Sublayers build themselves in the first call."""
