"""One network on its way to labelling cases."""

import math
from collections.abc import Callable

import keras
import numpy as np

from zoo.distributed.strategy import team
from zoo.graph import Tensor, Window
from zoo.graph.ridge import RidgeNetwork
from zoo.messages import log
from zoo.runtime.inputs import Feeder, batch_size
from zoo.runtime.manifest import Check
from zoo.runtime.signature import Arrays
from zoo.tasks.classify.folds import Course
from zoo.tasks.classify.graph import Voter
from zoo.training import planning
from zoo.training.loop import Loop, Stage, part_way
from zoo.training.options import TrainOptions
from zoo.training.state import Outcome

MOST_SOLVED = 3_000  # the cost of a ridge regression grows with the cube of its cases
FINAL_SHARE = 0.25


class Pupil:
    """One network, and `zoo.graph.Practice` for its `prepare`."""

    def __init__(self, course: Course, options: TrainOptions, fold: int) -> None:
        keras.utils.set_random_seed(options.seed + fold)
        self.course, self.options, self.random = course, options, np.random.default_rng([options.seed, fold])
        panel = course.cases.panel
        self.voter = Voter(course.blueprint, planning.recipe(panel, course.blueprint, options))
        self.feed = Feeder(self.voter.signature, panel, coded=True)
        self.chosen, self.deadline = course.everything, math.inf
        usual = int(np.clip(25 * math.sqrt(len(panel)), 240, 2_500))
        self.steps = usual if options.steps is None else options.steps
        self.size = options.batch_size or int(np.clip(len(panel) // 8, 16, 64))
        self.taken, self.checks = 0, list[Check]()

    def solve(self, network: RidgeNetwork) -> np.ndarray:
        """Fit in one step, and return the leave-one-out evidence for the held-out cases."""
        held_out = self.course.held_out
        others = self.random.permutation(np.setdiff1d(self.chosen, held_out))
        self.chosen = np.concatenate([held_out, others])[:MOST_SOLVED]
        if len(self.chosen) < len(self.course.wanted):
            log.info(f"{self.options.model} is fitted to {MOST_SOLVED:,} of the series, drawn at random.")
        self._prepare()
        features = self._over(self.chosen, lambda inputs: network.features(self.voter.window(inputs)))
        return network.solve(features, self.course.wanted[self.chosen])[: len(held_out)]

    def learn(self, held_out: np.ndarray, deadline: float) -> np.ndarray:
        """Train without a fold and return the evidence for it; then go on briefly with every case."""
        self.chosen, self.deadline = np.setdiff1d(self.chosen, held_out), deadline
        self._prepare()
        if not self.steps or not self.voter.trainable_variables:
            return self._over(held_out, self.voter.evidence)

        def judge() -> float:
            evidence = self._over(held_out, self.voter.evidence)
            return float(self.voter.head.error(evidence, self.course.wanted[held_out]))

        # A dozen held-out cases are too few to say when to stop.
        options = self.options.over({"early_stop": len(self.course.folds) == 1})
        loop, name = Loop(self.voter, self.voter.objective, options), self.options.model
        last = int(FINAL_SHARE * self.steps)
        first = Stage(name, self.steps - last, part_way(deadline, 1 - FINAL_SHARE), (1, 0.1))
        outcome = self._train(loop, first, judge)
        evidence = self._over(held_out, self.voter.evidence)
        self.chosen = self.course.everything
        final = self._train(
            loop, Stage(f"{name}, on all the data", min(last, outcome.kept), deadline, (0.4, 0))
        )
        self.taken, self.checks = outcome.steps + final.steps, outcome.checks
        return evidence

    def _prepare(self) -> None:
        sample = self._batch(self.random.permutation(self.chosen)[:512])
        nothing = np.full((len(sample["label"]), 1, self.voter.targets), np.nan)
        self.voter.adapt(sample, nothing, 0)
        self.voter.network.prepare(self)

    def _batch(self, chosen: np.ndarray) -> Arrays:
        return self.feed(self.course.cases.windows[chosen]) | {"label": self.course.wanted[chosen]}

    def _draw(self, count: int, rows: slice = slice(None)) -> Arrays:
        return self._batch(self.random.choice(self.chosen, count, replace=count > len(self.chosen))[rows])

    def _train(self, loop: Loop, stage: Stage, judge: Callable[[], float] | None = None) -> Outcome:
        rows = team().rows(self.size)
        return loop.run(stage, lambda: self._draw(self.size, rows), judge, self.random)

    def _over(self, chosen: np.ndarray, function: Callable[[Arrays], Tensor]) -> np.ndarray:
        size = 2 * batch_size(self.voter.signature)
        return np.concatenate(
            [function(self._batch(chosen[at : at + size])) for at in range(0, len(chosen), size)]
        )

    def windows(self, count: int) -> Window:
        return self.voter.window(self._draw(count))

    def minimise(self, loss: Callable[[Window], Tensor], steps: int) -> None:
        loop = Loop(self.voter.network, lambda batch, _: loss(self.voter.window(batch)), self.options)
        self._train(loop, Stage(f"{self.options.model}, pretraining", steps, part_way(self.deadline, 0.3)))
