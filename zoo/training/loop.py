"""The one training loop. It knows a layer, a loss and a source of batches, and nothing of forecasting."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import count

import keras
import numpy as np

from zoo.messages import InputError
from zoo.runtime.manifest import EvalRecord
from zoo.runtime.signature import Arrays
from zoo.training.checkpoint import Cancelled
from zoo.training.early_stopping import EarlyStopping
from zoo.training.options import TrainingOptions
from zoo.training.progress import progress_bar
from zoo.training.resources import Resources
from zoo.training.state import History, TrainState
from zoo.training.step import Loss, Step

WARM_UP = 0.05  # of a stage

Validator = Callable[[], float]
"""Gives the loss of the present weights on the held-out examples."""


@dataclass(frozen=True)
class Stage:
    """A stretch of training. It ends after `steps`, or at the `deadline` by `time.monotonic`."""

    name: str
    steps: int
    deadline: float = math.inf
    rates: tuple[float, float] = (1, 0)  # shares of the peak rate, after warming up and at the end
    progress: tuple[float, float] = (0, 1)  # what the loss is told of how far training has come
    min_delta: float = 0  # the share by which held-out error must fall for the stage to count
    start_from_step: int = 0  # the first step at which a rise in held-out error is taken for overfitting


class Loop:
    def __init__(
        self, layer: keras.layers.Layer, loss: Loss, options: TrainingOptions, resources: Resources
    ) -> None:
        self.layer, self.options, self.resources = layer, options, resources
        self.strategy = resources.strategy
        self.strategy.broadcast_weights(layer)
        self.step = Step(layer, loss, options, self.strategy)

    def run(
        self,
        stage: Stage,
        draw: Callable[[], Arrays],
        validate: Validator | None = None,
        random: np.random.Generator | None = None,
    ) -> History:
        """Train; with `validate`, stop when the held-out loss worsens and keep the best weights.

        A checkpoint holds `random`, so that a resumed stage draws the batches that it would have drawn.
        """
        early_stopping = (
            EarlyStopping(self.layer, self._agreed(validate), stage.min_delta, stage.start_from_step)
            if validate
            else None
        )
        stopper = early_stopping if self.options.early_stop else None
        now = TrainState([*self.layer.variables, *self.step.optimizer.variables], early_stopping, random)
        name = f"{stage.name} {self.options.without_time_limit()}"
        checkpoint = self.resources.checkpoint
        following = checkpoint.following(name, now) if checkpoint else nullcontext(lambda: None)
        with following as tick, progress_bar(stage.name) as show:
            history, clock = now.history, self._clock(stage.deadline, now.done)
            if not stage.steps or next(clock) >= 1:
                now.done = 1
            while now.done < 1 and not (stopper and stopper.should_stop):
                loss = self._advance(stage, draw(), now.done, history.steps)
                history.steps += 1
                now.done = max(history.steps / stage.steps, next(clock))
                if record := now.review(loss):
                    self._tell_callbacks(stage, record)
                show(now.done)
                tick()
                if self.resources.cancelled.is_set():
                    raise Cancelled
            history.kept = stopper.restore() if stopper else history.steps
        return history

    def _agreed(self, validate: Validator) -> Validator:
        """Validate by the chief's loss. Rounding may differ between workers, which must stop together."""
        return lambda: float(self.strategy.broadcast(validate()))

    def _tell_callbacks(self, stage: Stage, record: EvalRecord) -> None:
        losses = {"training_loss": record.training, "validation_loss": record.validation}
        for callback in self.resources.callbacks:
            callback({"model": stage.name, "step": record.step, **losses})

    def _clock(self, deadline: float, done: float) -> Iterator[float]:
        """How far time alone has moved a stage on from `done`: before it begins, and after each step."""
        for calls in count():
            now = time.monotonic()
            if calls <= 1:
                started = now  # the first step compiles
            spent = done + (1 - done) * (now - started) / (deadline - started) if now < deadline else 1
            yield float(self.strategy.broadcast(spent)) if deadline < math.inf else 0

    def _advance(self, stage: Stage, batch: Arrays, done: float, step: int) -> float:
        warm = min(1, (done + 1 / stage.steps) / WARM_UP)
        rate = (self.step.peak or 0) * warm * np.interp(done, (0, 1), stage.rates)
        progress = np.interp(done, (0, 1), stage.progress)
        loss = self.step(batch, progress, rate)
        if not math.isfinite(loss):
            raise InputError(_why_not_finite(self.options, loss, step, rate))
        return loss


def _why_not_finite(options: TrainingOptions, loss: float, step: int, rate: float) -> str:
    if step == 0:
        return (
            f"The loss was {loss} before any weight had changed: either the loss {options.loss!r} is "
            "undefined for some of these values (such as zeros or negatives), or the network's first output "
            "is not finite."
        )
    return (
        f"The loss became {loss} at step {step + 1}. Training diverged, or the loss {options.loss!r} "
        "is undefined for a forecast that it reached. Give a lower --learning-rate"
        + (f" than {rate:.2g}." if rate else ".")
    )
