"""How far a stage of training has come: all that is needed to take it up again."""

from dataclasses import dataclass, field
from statistics import fmean

import keras
import numpy as np

from zoo.runtime.manifest import EvalRecord
from zoo.training.checkpoint import State
from zoo.training.early_stopping import EarlyStopping

CHECKS = 10
SNAPSHOTS = 6  # between two checks
_EARLY_STOPPING_FIELDS = ("lowest", "to_beat", "step", "error", "snapshots", "worse")


@dataclass
class History:
    checks: list[EvalRecord] = field(default_factory=list)
    steps: int = 0
    kept: int = 0  # the step whose weights were kept
    refit_steps: int = 0

    @property
    def total_steps(self) -> int:
        return self.steps + self.refit_steps


@dataclass
class TrainState:
    variables: list[keras.Variable]  # the layer's and the optimizer's
    early_stopping: EarlyStopping | None
    random: np.random.Generator | None  # from which the batches are drawn
    done: float = 0  # the share of the stage
    losses: list[float] = field(default_factory=list)  # since the last check
    history: History = field(default_factory=History)

    def review(self, loss: float) -> EvalRecord | None:
        """After a step, validate the weights or take a snapshot of them, if that is due."""
        if not (early_stopping := self.early_stopping):
            return None
        self.losses.append(loss)
        history = self.history
        if self.done * CHECKS >= len(history.checks) + 1:
            error = early_stopping.check(history.steps)
            history.checks.append(
                EvalRecord(step=history.steps, training=fmean(self.losses), validation=error)
            )
            self.losses.clear()
            return history.checks[-1]
        if self.done * CHECKS - len(history.checks) >= (early_stopping.snapshots + 1) / SNAPSHOTS:
            early_stopping.snapshot()
        return None

    def state(self) -> State:
        early_stopping, arrays = self.early_stopping, [variable.numpy() for variable in self.variables]
        facts = {
            "done": self.done,
            "steps": self.history.steps,
            "losses": list(self.losses),
            "checks": [check.model_dump() for check in self.history.checks],
            "random": self.random and self.random.bit_generator.state,
            "early_stopping": early_stopping
            and [getattr(early_stopping, name) for name in _EARLY_STOPPING_FIELDS],
        }
        return State(
            facts, [*arrays, *early_stopping.weights, *early_stopping.mean] if early_stopping else arrays
        )

    def restore(self, state: State) -> None:
        facts, count = state.facts, len(self.variables)
        self.done, self.losses = facts["done"], list(facts["losses"])
        self.history = History([EvalRecord(**check) for check in facts["checks"]], facts["steps"])
        for variable, values in zip(self.variables, state.arrays[:count], strict=True):
            variable.assign(values)
        if self.random:
            self.random.bit_generator.state = facts["random"]
        if early_stopping := self.early_stopping:
            vars(early_stopping).update(zip(_EARLY_STOPPING_FIELDS, facts["early_stopping"], strict=True))
            best = count + len(early_stopping.start)
            early_stopping.weights, early_stopping.mean = state.arrays[count:best], state.arrays[best:]
