"""One network on its way to labelling cases."""

import math
from collections.abc import Callable

import keras
import numpy as np

from zoo.distributed.strategy import team
from zoo.graph import Tensor, Window
from zoo.graph.ridge import RidgeNetwork
from zoo.messages import log
from zoo.runtime.inputs import InputBuilder, batch_size
from zoo.runtime.manifest import EvalRecord
from zoo.runtime.signature import Arrays
from zoo.tasks.classify.folds import StratifiedFolds
from zoo.tasks.classify.graph import ClassifierMember
from zoo.training import planning
from zoo.training.loop import Loop, Stage, part_way
from zoo.training.options import TrainOptions
from zoo.training.state import History

MAX_SOLVED = 3_000  # the cost of a ridge regression grows with the cube of its cases
FINAL_SHARE = 0.25


class ClassifierEstimator:
    """One network, and `zoo.graph.TrainingData` for its `prepare`."""

    def __init__(self, folds: StratifiedFolds, options: TrainOptions, fold: int) -> None:
        keras.utils.set_random_seed(options.seed + fold)
        self.folds, self.options, self.random = folds, options, np.random.default_rng([options.seed, fold])
        panel = folds.cases.panel
        self.member = ClassifierMember(folds.config, planning.member_config(panel, folds.config, options))
        self.feed = InputBuilder(self.member.signature, panel, coded=True)
        self.chosen, self.deadline = folds.everything, math.inf
        usual = int(np.clip(25 * math.sqrt(len(panel)), 240, 2_500))
        self.steps = usual if options.steps is None else options.steps
        self.size = options.batch_size or int(np.clip(len(panel) // 8, 16, 64))
        self.taken, self.checks = 0, list[EvalRecord]()

    def solve(self, network: RidgeNetwork) -> np.ndarray:
        """Fit in one step, and return the leave-one-out logits for the held-out cases."""
        held_out = self.folds.held_out
        others = self.random.permutation(np.setdiff1d(self.chosen, held_out))
        self.chosen = np.concatenate([held_out, others])[:MAX_SOLVED]
        if len(self.chosen) < len(self.folds.wanted):
            log.info(f"{self.options.model} is fitted to {MAX_SOLVED:,} of the series, drawn at random.")
        self._prepare()
        features = self._over(self.chosen, lambda inputs: network.features(self.member.window(inputs)))
        return network.solve(features, self.folds.wanted[self.chosen])[: len(held_out)]

    def fit(self, held_out: np.ndarray, deadline: float) -> np.ndarray:
        """Train without a fold and return the logits for it; then go on briefly with every case."""
        self.chosen, self.deadline = np.setdiff1d(self.chosen, held_out), deadline
        self._prepare()
        if not self.steps or not self.member.trainable_variables:
            return self._over(held_out, self.member.logits)

        def validate() -> float:
            logits = self._over(held_out, self.member.logits)
            return float(self.member.head.error(logits, self.folds.wanted[held_out]))

        # A dozen held-out cases are too few to say when to stop.
        options = self.options.over({"early_stop": len(self.folds.folds) == 1})
        loop, name = Loop(self.member, self.member.objective, options), self.options.model
        last = int(FINAL_SHARE * self.steps)
        first = Stage(name, self.steps - last, part_way(deadline, 1 - FINAL_SHARE), (1, 0.1))
        history = self._train(loop, first, validate)
        logits = self._over(held_out, self.member.logits)
        self.chosen = self.folds.everything
        final = self._train(
            loop, Stage(f"{name}, on all the data", min(last, history.kept), deadline, (0.4, 0))
        )
        self.taken, self.checks = history.steps + final.steps, history.checks
        return logits

    def _prepare(self) -> None:
        sample = self._batch(self.random.permutation(self.chosen)[:512])
        nothing = np.full((len(sample["label"]), 1, self.member.targets), np.nan)
        self.member.adapt(sample, nothing, 0)
        self.member.network.prepare(self)

    def _batch(self, chosen: np.ndarray) -> Arrays:
        return self.feed(self.folds.cases.windows[chosen]) | {"label": self.folds.wanted[chosen]}

    def _draw(self, count: int, rows: slice = slice(None)) -> Arrays:
        return self._batch(self.random.choice(self.chosen, count, replace=count > len(self.chosen))[rows])

    def _train(self, loop: Loop, stage: Stage, validate: Callable[[], float] | None = None) -> History:
        rows = team().rows(self.size)
        return loop.run(stage, lambda: self._draw(self.size, rows), validate, self.random)

    def _over(self, chosen: np.ndarray, function: Callable[[Arrays], Tensor]) -> np.ndarray:
        size = 2 * batch_size(self.member.signature)
        return np.concatenate(
            [function(self._batch(chosen[at : at + size])) for at in range(0, len(chosen), size)]
        )

    def windows(self, count: int) -> Window:
        return self.member.window(self._draw(count))

    def minimise(self, loss: Callable[[Window], Tensor], steps: int) -> None:
        loop = Loop(self.member.network, lambda batch, _: loss(self.member.window(batch)), self.options)
        self._train(loop, Stage(f"{self.options.model}, pretraining", steps, part_way(self.deadline, 0.3)))
