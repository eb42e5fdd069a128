"""Training one member of a classifier or a regressor."""

import math
from collections.abc import Callable

import keras
import numpy as np

from zoo.graph import Tensor
from zoo.graph.member import Member
from zoo.graph.ridge import RidgeNetwork
from zoo.messages import log
from zoo.runtime.inputs import InputBuilder, batch_size
from zoo.runtime.signature import Arrays
from zoo.tasks.classify.folds import StratifiedFolds
from zoo.tasks.classify.graph import ClassifierMember, LabelObjective
from zoo.training import planning
from zoo.training.estimator import Estimator, Schedule
from zoo.training.options import TrainOptions
from zoo.training.resources import Resources

MAX_SOLVED = 3_000  # the cost of a ridge regression grows with the cube of its cases
MAX_ADAPTED = 512  # cases that the scales are learned from
REFIT_SHARE, REFIT_RATE, LAST_RATE = 0.25, 0.4, 0.1


class CaseSampler:
    """Draws training batches from the `chosen` cases."""

    def __init__(
        self, folds: StratifiedFolds, inputs: InputBuilder, chosen: np.ndarray, random: np.random.Generator
    ) -> None:
        self.folds, self.inputs, self.chosen, self.random = folds, inputs, chosen, random
        self.readings = len(chosen)
        self.effective_readings = float(len(chosen))

    def __call__(self, count: int, rows: slice = slice(None)) -> Arrays:
        return self.batch(self.random.choice(self.chosen, count, replace=count > len(self.chosen))[rows])

    def batch(self, cases: np.ndarray) -> Arrays:
        return self.inputs(self.folds.cases.windows[cases]) | {"label": self.folds.wanted[cases]}

    def adapt(self, member: Member) -> None:
        sample = self.batch(self.random.permutation(self.chosen)[:MAX_ADAPTED])
        member.adapt(sample, np.full((len(sample["label"]), 1, member.targets), np.nan), 0)


class MemberTraining:
    """Gives the `Estimator` a classifier's sampler, objective and validator, for one fold."""

    def __init__(self, folds: StratifiedFolds, options: TrainOptions, fold: int) -> None:
        keras.utils.set_random_seed(options.seed + fold)
        self.folds, self.random = folds, np.random.default_rng([options.seed, fold])
        # A dozen held-out cases are too few to say when to stop.
        self.options = options.over({"early_stop": len(folds.folds) == 1})
        panel = folds.cases.panel
        self.member = ClassifierMember(folds.config, planning.member_config(panel, folds.config, options))
        self.inputs = InputBuilder(self.member.signature, panel, coded=True)

    def solve(self, network: RidgeNetwork, resources: Resources) -> np.ndarray:
        """Fit in one step, and return the leave-one-out logits for the held-out cases."""
        held_out = self.folds.held_out
        others = self.random.permutation(np.setdiff1d(self.folds.everything, held_out))
        chosen = np.concatenate([held_out, others])[:MAX_SOLVED]
        if len(chosen) < len(self.folds.wanted):
            log.info(f"{self.options.model} is fitted to {MAX_SOLVED:,} of the series, drawn at random.")
        self._estimator(chosen, resources).prepare()
        features = self._apply(lambda inputs: network.features(self.member.window(inputs)), chosen)
        return network.solve(features, self.folds.wanted[chosen])[: len(held_out)]

    def fit(self, held_out: np.ndarray, resources: Resources) -> np.ndarray:
        """Train without a fold and return the logits for it; then go on briefly with every case."""

        def validate() -> float:
            logits = self._apply(self.member.logits, held_out)
            return float(self.member.head.error(logits, self.folds.wanted[held_out]))

        estimator = self._estimator(np.setdiff1d(self.folds.everything, held_out), resources)
        estimator.fit(validate)
        logits = self._apply(self.member.logits, held_out)
        estimator.refit(self._sampler(self.folds.everything))
        return logits

    def _estimator(self, chosen: np.ndarray, resources: Resources) -> Estimator:
        cases, options = len(self.folds.wanted), self.options
        steps = int(np.clip(25 * math.sqrt(cases), 240, 2_500)) if options.steps is None else options.steps
        size = options.batch_size or int(np.clip(cases // 8, 16, 64))
        schedule = Schedule(steps, size, REFIT_SHARE, LAST_RATE, REFIT_RATE)
        objective = LabelObjective(self.member)
        self.estimator = Estimator(
            self.member, self._sampler(chosen), objective, schedule, options, resources
        )
        return self.estimator

    def _sampler(self, chosen: np.ndarray) -> CaseSampler:
        return CaseSampler(self.folds, self.inputs, chosen, self.random)

    def _apply(self, function: Callable[[Arrays], Tensor], cases: np.ndarray) -> np.ndarray:
        size, sampler = 2 * batch_size(self.member.signature), self._sampler(cases)
        batches = (sampler.batch(cases[start : start + size]) for start in range(0, len(cases), size))
        return np.concatenate([function(batch) for batch in batches])
