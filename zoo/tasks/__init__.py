"""A package for each task, listed in `TASKS`. The module `task` of each meets the `Task` protocol."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

if TYPE_CHECKING:
    from zoo.graph.exportable import ExportableModel
    from zoo.runtime.config import ModelConfig
    from zoo.runtime.options import ForecastOptions
    from zoo.runtime.predictor import Predictor

TASKS = {"forecast": "forecast", "detect": "detect", "classify": "classify", "regress": "classify"}
"""The package that serves each task."""


class Task(Protocol):
    """What the rest of zoo asks of a task."""

    def build_graph(self, config: "ModelConfig") -> "ExportableModel":
        """The Keras graph that a configuration describes, with untrained weights. This loads TensorFlow."""

    def answer(self, predictor: "Predictor", source: Any, options: "ForecastOptions", future: Any) -> Any:
        """The table that answers a user's table, of the same kind. This loads no TensorFlow."""


def task_named(name: str) -> Task:
    return cast(Task, import_module(f"{__name__}.{TASKS[name]}.task"))
