"""One network on its way through training: first without the held-out tail, then with all the data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo.distributed.strategy import team
from zoo.graph import Outlook, Tensor, Window
from zoo.graph.exportable import tensor_specs
from zoo.graph.losses import Objective
from zoo.graph.member import Member
from zoo.runtime.config import Blueprint, Recipe
from zoo.runtime.inputs import Feeder
from zoo.tasks.forecast.validation import HeldOut
from zoo.training import planning
from zoo.training.loop import Loop, Stage, part_way
from zoo.training.options import TrainOptions
from zoo.training.sampler import Batches, evidence
from zoo.training.state import CHECKS, Outcome

FINAL_SHARE = 0.55  # of the steps, taken after validation on all the data
FINAL_RATE = 0.8  # of the peak learning rate, at which they begin
SAMPLE = 1_024  # windows from which scales and the anchor are learned

Watch = Callable[[float], None]


@dataclass(frozen=True)
class Graduate:
    """A trained member, and what it forecast for the held-out windows before it had seen them."""

    member: Member
    outlook: Outlook | None
    outcome: Outcome

    def __reduce__(self) -> tuple[Any, ...]:
        """Between processes, the member travels as its recipe and its weights."""
        member = self.member
        return _arrived, (member.blueprint, member.recipe, member.get_weights(), self.outlook, self.outcome)


def _arrived(blueprint: Blueprint, recipe: Recipe, weights: list[np.ndarray], *results: Any) -> Graduate:
    member = Member(blueprint, recipe)
    member.set_weights(weights)
    return Graduate(member, *results)


def study(held_out: HeldOut, options: TrainOptions, deadline: float = math.inf) -> Graduate:
    """Train one member."""
    return Student(held_out, options, deadline).graduate()


class Student:
    """Also the `Practice` that a network's `prepare` receives."""

    def __init__(
        self, held_out: HeldOut, options: TrainOptions, deadline: float, member: Member | None = None
    ) -> None:
        panel, blueprint = held_out.panel, held_out.blueprint
        keras.utils.set_random_seed(options.seed)
        self.held_out, self.options, self.deadline = held_out, options, deadline
        self.member = member or Member(blueprint, planning.recipe(panel, blueprint, options))
        self.feed = Feeder(self.member.signature, panel, coded=True)
        self.objective = Objective(self.member, options.loss)
        self.batches = Batches(self.feed, held_out.until, options.seed)
        self.size = options.batch_size or int(np.clip(len(self.batches) // 8, 32, 256))
        self.steps = planning.default_steps(panel) if options.steps is None else options.steps
        self.loop: Loop | None = None
        self.forward = self.member.outlook  # compiled only if it is going to run many times

    def graduate(self) -> Graduate:
        outcome = self.learn()
        outlook = self.outlook() if self.held_out.values else None
        outcome.steps += self.finish(outcome)
        return Graduate(self.member, outlook, outcome)

    def learn(self, watch: Watch | None = None) -> Outcome:
        """Fit with no target from the held-out tail. `watch` is told each validation error."""

        def judge() -> float:
            point, _, quantiles = self.outlook()
            error = float(np.nanmean(self.held_out.losses(point, quantiles)))
            if watch:
                watch(error)
            return error

        self._prepare()
        if not self.steps or not self.member.trainable_variables:
            return Outcome()
        if self.objective.own_aim:
            # Validation scores the usual way, and would undo a loss that aims elsewhere.
            self.options = self.options.over({"early_stop": False})
        self.loop = Loop(self.member, self.objective, self.options)
        specs = tensor_specs(self.member.signature, self.member.recipe.context)
        self.forward = tf.function(self.forward, input_signature=[specs], autograph=False)
        steps = self.steps - int(FINAL_SHARE * self.steps)
        doubt = min(0.1, 0.4 / math.sqrt(1 + self._evidence(self.held_out.values)))
        deadline = part_way(self.deadline, 1 - FINAL_SHARE)
        stage = Stage(
            self.options.model, steps, deadline, rates=(1, 0.05), doubt=doubt, earliest=self._earliest(steps)
        )
        return self._train(self.loop, stage, judge if self.held_out.values else None)

    def finish(self, so_far: Outcome) -> int:
        """Go on with all the data; only briefly if the network had begun to overfit. Returns the steps."""
        self.batches = Batches(self.feed, self.held_out.panel.lengths, self.options.seed + 1)
        if not self.loop or not so_far.kept:
            if self.member.recipe.anchor == "fitted":
                self._adapt()
            return 0
        steps, rate = int(FINAL_SHARE * self.steps), FINAL_RATE
        if so_far.kept < so_far.steps:
            steps, rate = min(steps, 1 + so_far.kept // 2), FINAL_RATE / 2
        stage = Stage(
            f"{self.options.model}, on all the data", steps, self.deadline, (rate, 0), progress=(1, 1)
        )
        return self._train(self.loop, stage).steps

    def outlook(self) -> Outlook:
        """For the held-out windows, before calibration."""
        outlooks = (self.forward(self.feed(batch)) for batch in self.held_out.windows.batches(512))
        parts = (np.concatenate(same) for same in zip(*outlooks, strict=True))
        return Outlook(
            *(part.cumsum(axis=1) if self.held_out.blueprint.cumulative else part for part in parts)
        )

    def windows(self, count: int) -> Window:
        return self.objective.taught(self.batches(count), tf.zeros([]))[0]

    def minimise(self, loss: Callable[[Window], Tensor], steps: int) -> None:
        loop = Loop(self.member.network, lambda *batch: loss(self.objective.taught(*batch)[0]), self.options)
        self._train(loop, Stage(f"{self.options.model}, pretraining", steps, part_way(self.deadline, 0.3)))

    def _earliest(self, steps: int) -> int:
        """A tail of one horizon may hold a shock to all the series, which would pass for overfitting.

        So it is believed only once the network has been through the windows, and could have memorised them.
        """
        held_out, one_pass = self.held_out, int(len(self.batches) * self.held_out.distinct) // self.size
        narrow = np.median(held_out.panel.lengths - held_out.until) < 3 * held_out.blueprint.horizon
        return one_pass if narrow and not held_out.blueprint.episodes and one_pass > steps // CHECKS else 0

    def _train(self, loop: Loop, stage: Stage, judge: Callable[[], float] | None = None) -> Outcome:
        rows = team().rows(self.size)
        return loop.run(stage, lambda: self.batches(self.size, rows), judge, self.batches.random)

    def _prepare(self) -> None:
        self._adapt()
        self.member.network.prepare(self)

    def _adapt(self) -> None:
        sample, readings = self.batches(SAMPLE), self.batches.until.sum() * self.member.targets
        self.member.adapt(sample, sample["forecast"], self._evidence(readings))

    def _evidence(self, readings: int) -> float:
        return evidence(readings * self.held_out.distinct, self.held_out.blueprint.horizon)
