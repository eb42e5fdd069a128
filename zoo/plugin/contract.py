"""What a plugin declares. Importing this loads no TensorFlow, so listing models stays quick."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args

import pluggy

from zoo.declared import FrozenModel

if TYPE_CHECKING:
    from zoo.runtime.signature import Arrays, Signature

CONTRACT = 1

Use = Literal["past", "future", "static"]
Task = Literal["forecast", "classify", "regress"]
Context = int | Callable[[int, tuple[int, ...]], int] | None

hookimpl = pluggy.HookimplMarker("zoo")
hookspec = pluggy.HookspecMarker("zoo")


class Settings(FrozenModel):
    """A model's own typed settings, which users change with `--set`. Give each a default."""


@dataclass(frozen=True)
class Model:
    """A model's entry in the registry."""

    name: str
    network: str | type
    """A `zoo.graph.Network` subclass; as `"package.module:Class"`, it loads only when used."""
    summary: str = ""
    settings: type[Settings] = Settings
    search: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """For each setting worth tuning, the values to try."""
    uses: tuple[Use, ...] = get_args(Use)
    """The kinds of covariate that the network reads."""
    tasks: tuple[Task, ...] = get_args(Task)
    multivariate: bool = False
    """The network sees all targets together. Otherwise each is a row of the batch, on shared weights."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Training options that suit this model, such as `loss` or `anchor`. The user's come first."""
    context: Context = None
    """As much history as the model can use, or a function of the horizon and the cycles that gives it."""
    baseline: bool = False
    """Every training summary shows this model's validation error."""
    auto: int = 0
    """How early `auto` tries this model: the highest goes first, and 0 is never."""
    portfolio: Sequence[tuple[float, Mapping[str, Any]]] = ()
    """Puts it in the set that `auto` always trains: a prior weight and training options for each member."""
    pretrained: bool = False
    """`auto` fetches and uses it only with `--pretrained`."""
    missing: Callable[[Any], str | None] = lambda settings: None
    """Names what the model lacks on this machine, such as "its weights"; `auto` then passes over it."""
    fetch: Callable[[Any], object] = lambda settings: None
    """Gets what is `missing`, or raises `InputError`, once the user names this model."""
    validation_values: int | None = None
    """For a slow model: how many values (windows by steps by columns) it may read in one validation."""
    contract: int = CONTRACT

    def __post_init__(self) -> None:
        _check_name(self.name)
        if self.name == "auto":
            raise ValueError("the name 'auto' is taken by the choice among models")
        for label, given, kind in ("uses", self.uses, Use), ("tasks", self.tasks, Task):
            if not set(given) <= set(get_args(kind)):
                raise ValueError(f"{label} is {given!r}, but should be a tuple of some of {get_args(kind)}")
        if not (isinstance(self.settings, type) and issubclass(self.settings, Settings)):
            raise TypeError(f"settings is {self.settings!r}, but should be a subclass of zoo.Settings")
        for name, setting in self.settings.model_fields.items():
            if setting.is_required():
                raise ValueError(f"the setting {name!r} needs a default")


class Graph(Protocol):
    """A trained model from raw inputs to real units, as exporters receive it."""

    @property
    def signature(self) -> "Signature": ...

    def serve(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """The forward pass, on TensorFlow tensors, with each string input replaced by its int64 code."""

    def predict(self, inputs: "Arrays") -> "Arrays":
        """The same on NumPy arrays with real strings: the reference that an export must agree with."""


@dataclass(frozen=True)
class Exporter:
    """An export format's entry in the registry."""

    name: str
    write: str | Callable[..., Path]
    """`write(source, path) -> Path`: export, verify, publish, and return what was written."""
    summary: str = ""
    suffix: str = ""
    """What follows the run's name when the user gives no path."""
    contract: int = CONTRACT

    def __post_init__(self) -> None:
        _check_name(self.name)


class DetectorMethod(Protocol):
    """Measures how unlike normal ones a stretch of readings is. It is made from its `Settings`.

    The core cuts and scales the stretches, at several lengths, and calibrates and exports the distances.
    """

    def fit(self, stretches: Any, random: Any) -> "Arrays":
        """Weights from one metric's normal `[stretches, points]`, with a NumPy generator to draw from.

        Their shapes may depend only on the settings and `points`. Exports hold them, so they must be a
        summary, and none of the stretches.
        """

    def distance(self, xp: Any, weights: "Arrays", stretches: Any) -> Any:
        """`[metrics, stretches]` from `[metrics, points, stretches]`, with weights stacked by metric.

        It must grow in proportion to a departure. It runs on NumPy and on TensorFlow, so it may use
        arithmetic, `@`, slices, and the functions of `xp`, a `zoo.tasks.detect.arrays.Operations`.
        """


@dataclass(frozen=True)
class Detector:
    """An anomaly detector's entry in the registry."""

    name: str
    method: str | type[DetectorMethod]
    """As `"package.module:Class"`, it loads only when used."""
    summary: str = ""
    settings: type[Settings] = Settings
    contract: int = CONTRACT

    def __post_init__(self) -> None:
        _check_name(self.name)


def _check_name(name: str) -> None:
    """Names become parts of folder names and addresses."""
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
        raise ValueError(f"the name {name!r} should be letters, digits, '-', '_' and '.'")


class Source(Protocol):
    """What an exporter is given. Only `graph` needs TensorFlow and the model's plugin."""

    @property
    def name(self) -> str: ...

    @property
    def signature(self) -> "Signature": ...

    @property
    def graph(self) -> Graph: ...

    @property
    def onnx(self) -> bytes | None:
        """The graph as converted and verified at training, if it was."""


@hookspec
def zoo_models() -> list[Model]:  # type: ignore[empty-body]
    """Return the models that this plugin provides."""


@hookspec
def zoo_exporters() -> list[Exporter]:  # type: ignore[empty-body]
    """Return the export formats that this plugin provides."""


@hookspec
def zoo_detectors() -> list[Detector]:  # type: ignore[empty-body]
    """Return the anomaly detectors that this plugin provides."""
