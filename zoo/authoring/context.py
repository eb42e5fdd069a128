"""The one small training that the checks of a model share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from unittest import SkipTest

import numpy as np
import tensorflow as tf

from zoo.api.run import Run
from zoo.api.train import read_training_data, train, train_panel
from zoo.authoring import sample
from zoo.messages import ZooError
from zoo.plugin.contract import Model, Task
from zoo.runtime.signature import Arrays
from zoo.training.options import TrainOptions
from zoo.training.planning import with_model_defaults

STEPS = {"forecast": 60, "classify": 15, "regress": 15}
ROWS = 24
TOLERANCE = 1e-4  # as a share of the largest value


class Finding(ZooError):
    """A way in which a model breaks the contract, and what to change."""


@contextmanager
def with_advice(advice: str) -> Iterator[None]:
    """Add what to change to any error from within, and keep that error as the cause."""
    try:
        yield
    except (Finding, SkipTest):
        raise
    except Exception as error:
        raise Finding(advice) from error


class CheckContext:
    """A model with its settings, generated series, and a run on them that is trained when first needed."""

    def __init__(self, model: Model, given: dict[str, Any]) -> None:
        self.model, self.given = model, given
        self.task: Task = "forecast" if "forecast" in model.tasks else model.tasks[0]
        self.uses = tuple(role for role in model.uses if self.task == "forecast" or role != "future")
        self.series = sample.generate(self.task, ROWS, seed=1)

    def require_ready(self) -> None:
        if lack := self.model.missing(self.model.settings.parse(self.given, "setting")):
            raise SkipTest(f"The model lacks {lack}.")

    def train(self, longer: bool = False, convert: bool = False) -> Run:
        """Train without the anchor and the skip, so that whatever is learned is the network's doing."""
        model, table = self.model, sample.table(self.task, self.uses)
        steps = STEPS[self.task] * (10 if longer else 1)
        options: dict[str, Any] = {"model": model.name, "set": self.given, "target": "y", "early_stop": False}
        options |= {"steps": min(steps, model.defaults.get("steps", steps)), "batch_size": 32}
        options |= {role: role for role in self.uses}
        if not longer and "learning_rate" not in model.defaults:
            options["learning_rate"] = 0.01
        if self.task != "forecast":
            return train(table, task=self.task, label="label", **options)
        options |= {"context": sample.CONTEXT, "horizon": sample.HORIZON, "season": sample.SEASON}
        chosen = with_model_defaults(TrainOptions.parse(options | {"anchor": "none", "skip": False}))
        return train_panel(read_training_data(table, chosen), chosen, time.monotonic(), table, convert)

    @cached_property
    def outcome(self) -> Run | Exception:
        self.require_ready()
        try:
            run = self.train(convert=True)
            run.graph.predict(self.request(run))
        except Exception as error:
            return error
        return run

    @property
    def run(self) -> Run:
        if isinstance(self.outcome, Exception):
            raise SkipTest("The model does not train.")
        return self.outcome

    def request(self, run: Run) -> Arrays:
        """A graph's inputs, from series that it was not trained on."""
        n = sample.CONTEXT if self.task == "forecast" else sample.LENGTH
        request = {}
        for tensor in run.signature.inputs:
            corner = tuple(slice(size) for size in tensor.sizes(ROWS, n, run.signature.horizon))
            request[tensor.name] = self.series[tensor.column or "y"][corner].copy()
        return request

    def answer(self, request: Arrays) -> np.ndarray:
        """Every number that the trained graph gives, in a row for each series."""
        return _numbers(self.run.graph.predict(request))

    def disagrees(self, other: Run, request: Arrays) -> bool:
        # Run eagerly, since compiling a graph for one call takes longer.
        outputs = other.graph.serve({name: tf.constant(values) for name, values in request.items()})
        return differ(self.answer(request), _numbers({name: x.numpy() for name, x in outputs.items()}))


def differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two outputs differ by more than rounding can explain."""
    largest = np.abs(first[np.isfinite(first)]).max(initial=0)
    return not np.allclose(first, second, rtol=0, atol=TOLERANCE * largest, equal_nan=True)


def _numbers(outputs: Arrays) -> np.ndarray:
    floats = [values for _, values in sorted(outputs.items()) if values.dtype.kind == "f"]
    return np.concatenate([values.reshape(len(values), -1) for values in floats], axis=1)
