"""The one estimator. It fits any member for any task, given a sampler, an objective and a validator."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from zoo.graph import SelfFittingNetwork, Tensor, Window
from zoo.graph.member import Inputs, Member
from zoo.runtime.signature import Arrays
from zoo.training import memory
from zoo.training.loop import Loop, Stage, Validator
from zoo.training.options import TrainOptions
from zoo.training.resources import Resources
from zoo.training.state import History

PRETRAINING_SHARE = 0.3  # of the time
WINDOWS_A_CALL = 256


class Sampler(Protocol):
    """Draws training examples at random."""

    random: np.random.Generator
    readings: int  # that the examples are drawn from
    effective_readings: float  # with series that move together counted as fewer

    def __call__(self, count: int, rows: slice = ...) -> Arrays:
        """The graph's inputs and the truth for `count` examples, of which only `rows` are read."""

    def adapt(self, member: Member) -> None:
        """Fit the member's scales and its closed-form parts to these examples."""


class Objective(Protocol):
    """What a member is trained to minimise."""

    def window(self, batch: Inputs, progress: Tensor) -> Window:
        """What the network sees of a batch while it trains."""

    def __call__(self, batch: Inputs, progress: Tensor) -> Tensor: ...


class Schedule(NamedTuple):
    """How the gradient steps are spent. Rates are shares of the peak learning rate."""

    steps: int
    batch_size: int
    refit_share: float  # of the steps, taken after validation on all the data
    last_rate: float  # at the end of the fit
    refit_rate: float  # at the start of the refit
    min_delta: float = 0
    start_from_step: int = 0

    @property
    def refit_steps(self) -> int:
        return int(self.refit_share * self.steps)


@dataclass
class Estimator:
    """Fits a member without the held-out examples, and then refits it with all of them.

    It is also the `zoo.graph.TrainingData` that a network receives. With `warm_start`, the member has been
    trained before: it keeps its scales and its anchor, which its network has learned to correct.
    """

    member: Member
    sampler: Sampler
    objective: Objective
    schedule: Schedule
    options: TrainOptions
    resources: Resources
    warm_start: bool = False

    def __post_init__(self) -> None:
        self.history = History()
        self._loop: Loop | None = None
        self._compiled: dict[Callable[..., Any], tuple[Callable[..., Any], int]] = {}
        if self.takes_steps:
            count = sum(math.prod(weight.shape) for weight in self.member.trainable_variables)
            memory.check_weights(count, self.options)

    @property
    def takes_steps(self) -> bool:
        fits_itself = isinstance(self.member.network, SelfFittingNetwork)
        return bool(self.schedule.steps and self.member.trainable_variables) and not fits_itself

    def prepare(self) -> None:
        """All that comes before the first gradient step."""
        if not self.warm_start:
            self.sampler.adapt(self.member)
            self.member.network.prepare(self)
        self._let_network_fit()

    def fit(self, validate: Validator | None) -> None:
        """Train, and keep the weights for which `validate` gives the lowest error."""
        self.prepare()
        if not self.takes_steps:
            return
        schedule = self.schedule
        self._loop = Loop(self.member, self.objective, self.options, self.resources)
        stage = Stage(
            self.options.model,
            schedule.steps - schedule.refit_steps,
            self.resources.share_of_time(1 - schedule.refit_share).deadline,
            rates=(1, schedule.last_rate),
            min_delta=schedule.min_delta,
            start_from_step=schedule.start_from_step,
        )
        self.history = self._run(self._loop, stage, validate)

    def refit(self, sampler: Sampler) -> None:
        """Go on with all the examples; only briefly if the network had begun to overfit."""
        self.sampler, kept = sampler, self.history.kept
        if self.warm_start:  # all that is new may have been held out, so go on even without a gain so far
            kept = kept or self.history.steps // 2
        elif not kept and self.member.member_config.anchor == "fitted":
            sampler.adapt(self.member)
        self._let_network_fit()
        if not self._loop or not kept:
            return
        steps, rate = self.schedule.refit_steps, self.schedule.refit_rate
        if kept < self.history.steps:
            steps, rate = min(steps, 1 + kept // 2), rate / 2
        name = f"{self.options.model}, on all the data"
        stage = Stage(name, steps, self.resources.deadline, (rate, 0), progress=(1, 1))
        self.history.refit_steps = self._run(self._loop, stage).steps

    def _let_network_fit(self) -> None:
        if isinstance(self.member.network, SelfFittingNetwork):
            self.member.network.fit(self)

    def _run(self, loop: Loop, stage: Stage, validate: Validator | None = None) -> History:
        size = self.schedule.batch_size
        rows = self.resources.strategy.rows(size)
        return loop.run(stage, lambda: self.sampler(size, rows), validate, self.sampler.random)

    # The rest is `zoo.graph.TrainingData`.

    @property
    def steps(self) -> int:
        return self.schedule.steps

    @property
    def readings(self) -> int:
        return self.sampler.readings

    @property
    def effective_readings(self) -> float:
        return self.sampler.effective_readings

    @property
    def seed(self) -> int:
        return self.options.seed

    def windows(self, count: int) -> Window:
        return self.objective.window(self.sampler(count), tf.zeros([]))

    def map(self, function: Callable[[Window], tuple[Tensor, ...]], count: int) -> list[np.ndarray]:
        size = min(WINDOWS_A_CALL, memory.windows_at_once(self.member.signature), max(1, count // 8))
        if function not in self._compiled:  # a refit has no need to trace it again

            def of_batch(batch: Inputs, progress: Tensor) -> tuple[Tensor, ...]:
                return function(self.objective.window(batch, progress))

            self._compiled[function] = tf.function(of_batch, autograph=False), size
        compiled, size = self._compiled[function]
        shares = np.arange(0, count, size, dtype="float32") / count
        results = [compiled(self.sampler(size), np.array(share)) for share in shares]
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    def minimise(self, loss: Callable[[Window], Tensor], steps: int) -> None:
        def objective(batch: Inputs, progress: Tensor) -> Tensor:
            return loss(self.objective.window(batch, progress))

        loop = Loop(self.member.network, objective, self.options, self.resources)
        deadline = self.resources.share_of_time(PRETRAINING_SHARE).deadline
        self._run(loop, Stage(f"{self.options.model}, pretraining", steps, deadline))
