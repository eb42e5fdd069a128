"""Runs the checks on a model: all at once for a report, or one at a time for pytest."""

import logging
import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal
from unittest import SkipTest

from zoo.messages import ZooError, log
from zoo.plugin.registry import normal, registry
from zoo.training.options import TrainingOptions

if TYPE_CHECKING:
    from zoo.authoring.context import CheckContext


@dataclass(frozen=True)
class Result:
    check: str
    outcome: Literal["passed", "failed", "skipped"]
    message: str = ""


@dataclass(frozen=True)
class Case:
    """One check of one model."""

    name: str
    function: Callable[["CheckContext"], None]
    context: "CheckContext"

    def __str__(self) -> str:
        return "-".join(
            [self.context.model.name, *(f"{k}={v}" for k, v in self.context.given.items()), self.name]
        )

    def run(self) -> None:
        """Raise if the check fails, or `unittest.SkipTest`, which pytest honours, if it does not apply."""
        with _quietly():
            self.function(self.context)

    def result(self) -> Result:
        try:
            self.run()
        except SkipTest as reason:
            return Result(self.name, "skipped", str(reason))
        except Exception as error:
            return Result(self.name, "failed", _explanation(error))
        return Result(self.name, "passed")


def cases(name: str, set: Any = None) -> list[Case]:
    """A case for each check of the model `name`, with the settings in `set`. They share one training."""
    model, given = registry().models[name], TrainingOptions.parse({"set": set}).set
    model.settings.parse(given, "setting")
    import zoo.graph  # noqa: F401 (loads TensorFlow quietly, before anything else asks for it)
    from zoo.authoring.checks import CHECKS
    from zoo.authoring.context import CheckContext

    context = CheckContext(model, given)
    return [Case(function.__name__.replace("_", "-"), function, context) for function in CHECKS]


def check(name: str, set: Any = None) -> list[Result]:
    """The result of every check of the model `name`, or why its plugin did not load."""
    if name not in registry().models.claims:
        for failure in registry().failures:
            if failure.cause and normal(name) in (normal(failure.plugin), normal(failure.package)):
                return [Result("declaration", "failed", _explanation(failure.cause))]
    return [case.result() for case in cases(name, set)]


@contextmanager
def _quietly() -> Iterator[None]:
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def _explanation(error: BaseException) -> str:
    """A finding's message, followed by the traceback of any error that caused it."""
    if not isinstance(error, ZooError):
        return _traceback(error)
    return f"{error}\n{_explanation(error.__cause__)}" if error.__cause__ else str(error)


def _traceback(error: BaseException) -> str:
    """An error's traceback, cut to the plugin author's own frames if there are any."""
    specs = (find_spec(name) for name in ("zoo", "keras", "tensorflow", "pluggy", "importlib", "pydantic"))
    foreign = tuple(
        place + os.sep for spec in specs if spec for place in spec.submodule_search_locations or ()
    )
    report = traceback.TracebackException.from_exception(error)
    if own := [frame for frame in report.stack if not frame.filename.startswith((*foreign, "<frozen"))]:
        report.stack = traceback.StackSummary.from_list(own)
    return "".join(report.format()).rstrip()
