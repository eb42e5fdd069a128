"""Training one member of a forecaster: first without the held-out tail, then with all the data."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo.graph import Prediction
from zoo.graph.cleaning import cleaned_inputs
from zoo.graph.exportable import tensor_specs
from zoo.graph.losses import ForecastObjective
from zoo.graph.member import Inputs, Member
from zoo.runtime.config import MemberConfig, ModelConfig
from zoo.runtime.inputs import InputBuilder
from zoo.tasks.forecast.despiking import despiked
from zoo.tasks.forecast.validation import ValidationSet
from zoo.training import memory, planning
from zoo.training.estimator import Estimator, Schedule
from zoo.training.options import TrainOptions
from zoo.training.resources import Resources
from zoo.training.sampler import WindowSampler, effective_sample_size
from zoo.training.state import CHECKS, History

# Chosen on origins before the competition sets' test windows, where a brief refit measured worse.
REFIT_SHARE, REFIT_RATE, LAST_RATE = 0.55, 0.8, 0.05
MAX_PREDICTED_AT_ONCE = 512
# On origins before the suite's test windows, the smaller batch halved the time of long windows with
# covariates, at the same error.
MAX_BATCH, COSTLY_BATCH, LONG_WINDOW = 256, 96, 100

_seeding = threading.Lock()  # Keras's seed is the whole process's, so members are built one at a time


@dataclass(frozen=True)
class FittedMember:
    """A trained member, and what it forecast for the held-out windows before it had seen them."""

    member: Member
    prediction: Prediction | None
    history: History

    @property
    def anchor_only(self) -> bool:
        """Whether training was undone for want of a gain, which leaves the anchor's forecast."""
        return self.history.steps > 0 and not self.history.kept

    def __reduce__(self) -> tuple[Any, ...]:
        """Between processes, the member travels as its configuration and its weights."""
        member = self.member
        return _rebuilt, (
            member.config,
            member.member_config,
            member.get_weights(),
            self.prediction,
            self.history,
        )


def _rebuilt(
    config: ModelConfig, member_config: MemberConfig, weights: list[np.ndarray], *results: Any
) -> FittedMember:
    member = Member(config, member_config)
    member.set_weights(weights)
    return FittedMember(member, *results)


def fit_member(held_out: ValidationSet, options: TrainOptions, resources: Resources) -> FittedMember:
    return MemberTraining(held_out, options, resources).run()


class MemberTraining:
    """Gives the `Estimator` a forecaster's sampler, objective and validator. A `member` is fine-tuned."""

    def __init__(
        self,
        held_out: ValidationSet,
        options: TrainOptions,
        resources: Resources,
        member: Member | None = None,
    ) -> None:
        panel, config = held_out.panel, held_out.config
        self.held_out = held_out
        with _seeding:
            keras.utils.set_random_seed(options.seed)
            self.member = member or Member(config, planning.member_config(panel, config, options))
        self.inputs = InputBuilder(self.member.signature, panel, coded=True)
        objective = ForecastObjective(self.member, options.loss)
        if (
            objective.custom_loss
        ):  # validation scores the usual way, and would undo a loss that aims elsewhere
            options = options.over({"early_stop": False})
        sampler = self._sampler(held_out.until, options.seed)
        schedule = self._schedule(options, len(sampler))
        self.estimator = Estimator(
            self.member, sampler, objective, schedule, options, resources, warm_start=member is not None
        )
        self._forward = self.member.outlook
        if self.estimator.takes_steps:  # then it runs often enough to be worth compiling
            specs = tensor_specs(self.member.signature, self.member.member_config.context)
            self._forward = tf.function(self._forward, input_signature=[specs], autograph=False)

    def run(self) -> FittedMember:
        prediction = self.fit()
        self.estimator.refit(self._sampler(self.held_out.panel.lengths, self.estimator.seed + 1))
        return FittedMember(self.member, prediction, self.estimator.history)

    def fit(self, watch: Callable[[float], None] | None = None) -> Prediction | None:
        """Fit with no target from the held-out tail, and forecast it. `watch` hears each validation loss."""

        def validate() -> float:
            loss = self.held_out.loss(self.predict_held_out())
            if watch:
                watch(loss)
            return loss

        self.estimator.fit(validate if self.held_out.values else None)
        return self.predict_held_out() if self.held_out.values else None

    def predict_held_out(self) -> Prediction:
        """Before calibration."""
        batches = [self._forward(inputs) for inputs in self._held_out_inputs]
        prediction = Prediction(*map(np.concatenate, zip(*batches, strict=True)))
        return (
            prediction.map(lambda part: part.cumsum(axis=1))
            if self.held_out.config.cumulative
            else prediction
        )

    @cached_property
    def _held_out_inputs(self) -> list[Inputs]:
        size = min(MAX_PREDICTED_AT_ONCE, memory.windows_at_once(self.member.signature))
        batches = [self.inputs(windows) for windows in self.held_out.windows.batches(size)]
        despike = self.member.member_config.despike
        return [cleaned_inputs(self.member.config, inputs) if despike else inputs for inputs in batches]

    def _sampler(self, until: np.ndarray, seed: int) -> WindowSampler:
        member, panel, inputs = self.member, self.held_out.panel, self.inputs
        if member.member_config.despike:
            config = member.config.replace(members=(member.member_config,))
            inputs = InputBuilder(member.signature, despiked(panel, until, config), coded=True)
        return WindowSampler(inputs, until, seed, self.held_out.distinct)

    def _schedule(self, options: TrainOptions, windows: int) -> Schedule:
        held_out = self.held_out
        steps = planning.default_steps(held_out.panel) if options.steps is None else options.steps
        signature = self.member.signature
        costly = signature.table.covariates and signature.context + signature.horizon > LONG_WINDOW
        largest = COSTLY_BATCH if costly else MAX_BATCH
        usual = min(int(np.clip(windows // 8, 32, largest)), memory.windows_at_once(signature))
        schedule = Schedule(steps, options.batch_size or usual, REFIT_SHARE, LAST_RATE, REFIT_RATE)
        # A gain must exceed what chance gives on so few independent errors.
        errors = effective_sample_size(held_out.values * held_out.distinct, held_out.config.horizon)
        return schedule._replace(
            min_delta=min(0.1, 0.4 / math.sqrt(1 + errors)),
            start_from_step=self._start_from_step(schedule, windows),
        )

    def _start_from_step(self, schedule: Schedule, windows: int) -> int:
        """A tail of one horizon may hold a shock to all the series, which would pass for overfitting.

        So it is believed only once the network has been through the windows, and could have memorised them.
        """
        held_out = self.held_out
        one_pass = int(windows * held_out.distinct) // schedule.batch_size
        short_tail = np.median(held_out.panel.lengths - held_out.until) < 3 * held_out.config.horizon
        between_checks = (schedule.steps - schedule.refit_steps) // CHECKS
        return one_pass if short_tail and not held_out.config.episodes and one_pass > between_checks else 0
