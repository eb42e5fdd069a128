"""How far a stage of training has come: all that is needed to take it up again."""

from dataclasses import dataclass, field
from statistics import fmean

import keras
import numpy as np

from zoo.runtime.manifest import Check
from zoo.training.checkpoint import State
from zoo.training.early_stopping import Keeper

CHECKS = 10
SNAPSHOTS = 6  # between two checks
_KEEPERS_FIGURES = ("lowest", "to_beat", "step", "error", "snapshots", "worse")


@dataclass
class Outcome:
    checks: list[Check] = field(default_factory=list)
    steps: int = 0
    kept: int = 0  # the step whose weights were kept


@dataclass
class Standing:
    variables: list[keras.Variable]  # the layer's and the optimizer's
    keeper: Keeper | None
    random: np.random.Generator | None  # from which the batches are drawn
    done: float = 0  # the share of the stage
    losses: list[float] = field(default_factory=list)  # since the last check
    outcome: Outcome = field(default_factory=Outcome)

    def review(self, loss: float) -> None:
        """After a step, let the keeper check the weights or take a snapshot of them, if that is due."""
        if not (keeper := self.keeper):
            return
        self.losses.append(loss)
        outcome = self.outcome
        if self.done * CHECKS >= len(outcome.checks) + 1:
            error = keeper.check(outcome.steps)
            outcome.checks.append(Check(step=outcome.steps, training=fmean(self.losses), validation=error))
            self.losses.clear()
        elif self.done * CHECKS - len(outcome.checks) >= (keeper.snapshots + 1) / SNAPSHOTS:
            keeper.snapshot()

    def state(self) -> State:
        keeper, arrays = self.keeper, [variable.numpy() for variable in self.variables]
        facts = {
            "done": self.done,
            "steps": self.outcome.steps,
            "losses": list(self.losses),
            "checks": [check.model_dump() for check in self.outcome.checks],
            "random": self.random and self.random.bit_generator.state,
            "keeper": keeper and [getattr(keeper, name) for name in _KEEPERS_FIGURES],
        }
        return State(facts, [*arrays, *keeper.weights, *keeper.mean] if keeper else arrays)

    def restore(self, state: State) -> None:
        facts, count = state.facts, len(self.variables)
        self.done, self.losses = facts["done"], list(facts["losses"])
        self.outcome = Outcome([Check(**check) for check in facts["checks"]], facts["steps"])
        for variable, values in zip(self.variables, state.arrays[:count], strict=True):
            variable.assign(values)
        if self.random:
            self.random.bit_generator.state = facts["random"]
        if keeper := self.keeper:
            vars(keeper).update(zip(_KEEPERS_FIGURES, facts["keeper"], strict=True))
            best = count + len(keeper.start)
            keeper.weights, keeper.mean = state.arrays[count:best], state.arrays[best:]
