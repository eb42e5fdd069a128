"""One network on its way through training: first without the held-out tail, then with all the data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo.distributed.strategy import team
from zoo.graph import Prediction, Tensor, Window
from zoo.graph.exportable import tensor_specs
from zoo.graph.losses import Objective
from zoo.graph.member import Member
from zoo.runtime.config import MemberConfig, ModelConfig
from zoo.runtime.inputs import InputBuilder
from zoo.tasks.forecast.validation import ValidationSet
from zoo.training import planning
from zoo.training.loop import Loop, Stage, part_way
from zoo.training.options import TrainOptions
from zoo.training.sampler import WindowSampler, effective_sample_size
from zoo.training.state import CHECKS, History

FINAL_SHARE = 0.55  # of the steps, taken after validation on all the data
FINAL_RATE = 0.8  # of the peak learning rate, at which they begin
SAMPLE = 1_024  # windows from which scales and the anchor are learned

Watch = Callable[[float], None]


@dataclass(frozen=True)
class FittedMember:
    """A trained member, and what it forecast for the held-out windows before it had seen them."""

    member: Member
    outlook: Prediction | None
    history: History

    def __reduce__(self) -> tuple[Any, ...]:
        """Between processes, the member travels as its member_config and its weights."""
        member = self.member
        return _arrived, (
            member.config,
            member.member_config,
            member.get_weights(),
            self.outlook,
            self.history,
        )


def _arrived(
    config: ModelConfig, member_config: MemberConfig, weights: list[np.ndarray], *results: Any
) -> FittedMember:
    member = Member(config, member_config)
    member.set_weights(weights)
    return FittedMember(member, *results)


def fit_member(held_out: ValidationSet, options: TrainOptions, deadline: float = math.inf) -> FittedMember:
    """Train one member."""
    return Estimator(held_out, options, deadline).fit_and_refit()


class Estimator:
    """Also the `TrainingData` that a network's `prepare` receives."""

    def __init__(
        self, held_out: ValidationSet, options: TrainOptions, deadline: float, member: Member | None = None
    ) -> None:
        panel, config = held_out.panel, held_out.config
        keras.utils.set_random_seed(options.seed)
        self.held_out, self.options, self.deadline = held_out, options, deadline
        self.member = member or Member(config, planning.member_config(panel, config, options))
        self.feed = InputBuilder(self.member.signature, panel, coded=True)
        self.objective = Objective(self.member, options.loss)
        self.batches = WindowSampler(self.feed, held_out.until, options.seed)
        self.size = options.batch_size or int(np.clip(len(self.batches) // 8, 32, 256))
        self.steps = planning.default_steps(panel) if options.steps is None else options.steps
        self.loop: Loop | None = None
        self.forward = self.member.outlook  # compiled only if it is going to run many times

    def fit_and_refit(self) -> FittedMember:
        history = self.fit()
        outlook = self.outlook() if self.held_out.values else None
        history.steps += self.refit(history)
        return FittedMember(self.member, outlook, history)

    def fit(self, watch: Watch | None = None) -> History:
        """Fit with no target from the held-out tail. `watch` is told each validation error."""

        def validate() -> float:
            point, _, quantiles = self.outlook()
            error = float(np.nanmean(self.held_out.losses(point, quantiles)))
            if watch:
                watch(error)
            return error

        self._prepare()
        if not self.steps or not self.member.trainable_variables:
            return History()
        if self.objective.custom_loss:
            # Validation scores the usual way, and would undo a loss that aims elsewhere.
            self.options = self.options.over({"early_stop": False})
        self.loop = Loop(self.member, self.objective, self.options)
        specs = tensor_specs(self.member.signature, self.member.member_config.context)
        self.forward = tf.function(self.forward, input_signature=[specs], autograph=False)
        steps = self.steps - int(FINAL_SHARE * self.steps)
        min_delta = min(0.1, 0.4 / math.sqrt(1 + self._evidence(self.held_out.values)))
        deadline = part_way(self.deadline, 1 - FINAL_SHARE)
        stage = Stage(
            self.options.model,
            steps,
            deadline,
            rates=(1, 0.05),
            min_delta=min_delta,
            start_from_step=self._start_from_step(steps),
        )
        return self._train(self.loop, stage, validate if self.held_out.values else None)

    def refit(self, so_far: History) -> int:
        """Go on with all the data; only briefly if the network had begun to overfit. Returns the steps."""
        self.batches = WindowSampler(self.feed, self.held_out.panel.lengths, self.options.seed + 1)
        if not self.loop or not so_far.kept:
            if self.member.member_config.anchor == "fitted":
                self._adapt()
            return 0
        steps, rate = int(FINAL_SHARE * self.steps), FINAL_RATE
        if so_far.kept < so_far.steps:
            steps, rate = min(steps, 1 + so_far.kept // 2), FINAL_RATE / 2
        stage = Stage(
            f"{self.options.model}, on all the data", steps, self.deadline, (rate, 0), progress=(1, 1)
        )
        return self._train(self.loop, stage).steps

    def outlook(self) -> Prediction:
        """For the held-out windows, before calibration."""
        outlooks = (self.forward(self.feed(batch)) for batch in self.held_out.windows.batches(512))
        parts = (np.concatenate(same) for same in zip(*outlooks, strict=True))
        return Prediction(
            *(part.cumsum(axis=1) if self.held_out.config.cumulative else part for part in parts)
        )

    def windows(self, count: int) -> Window:
        return self.objective.with_targets(self.batches(count), tf.zeros([]))[0]

    def minimise(self, loss: Callable[[Window], Tensor], steps: int) -> None:
        loop = Loop(
            self.member.network, lambda *batch: loss(self.objective.with_targets(*batch)[0]), self.options
        )
        self._train(loop, Stage(f"{self.options.model}, pretraining", steps, part_way(self.deadline, 0.3)))

    def _start_from_step(self, steps: int) -> int:
        """A tail of one horizon may hold a shock to all the series, which would pass for overfitting.

        So it is believed only once the network has been through the windows, and could have memorised them.
        """
        held_out, one_pass = self.held_out, int(len(self.batches) * self.held_out.distinct) // self.size
        narrow = np.median(held_out.panel.lengths - held_out.until) < 3 * held_out.config.horizon
        return one_pass if narrow and not held_out.config.episodes and one_pass > steps // CHECKS else 0

    def _train(self, loop: Loop, stage: Stage, validate: Callable[[], float] | None = None) -> History:
        rows = team().rows(self.size)
        return loop.run(stage, lambda: self.batches(self.size, rows), validate, self.batches.random)

    def _prepare(self) -> None:
        self._adapt()
        self.member.network.prepare(self)

    def _adapt(self) -> None:
        sample, readings = self.batches(SAMPLE), self.batches.until.sum() * self.member.targets
        self.member.adapt(sample, sample["forecast"], self._evidence(readings))

    def _evidence(self, readings: int) -> float:
        return effective_sample_size(readings * self.held_out.distinct, self.held_out.config.horizon)
