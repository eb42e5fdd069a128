"""Every option of training, declared once for the command line, TOML files and Python."""

import json
import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from zoo.data.options import DataOptions
from zoo.declared import FrozenModel, Texts
from zoo.messages import InputError
from zoo.runtime.config import Anchor, Scaling

PEAK_RATE = 3e-3  # for a model that names no learning rate of its own
MAX_STEPS_IN_A_WINDOW = 50_000
Steps = Annotated[int, Field(ge=1, le=MAX_STEPS_IN_A_WINDOW)]


def _levels(given: Any) -> Any:
    parts = given if isinstance(given, list | tuple) else [given]
    texts = [text.strip() for part in parts for text in str(part).split(",")]
    return [] if texts == ["none"] else texts


def _settings(given: Any) -> Any:
    """A mapping, `key=value`, or a list of either."""
    settings: dict[str, Any] = {}
    for part in given if isinstance(given, list | tuple) else [given]:
        if isinstance(part, dict):
            settings |= part
            continue
        key, equals, text = str(part).partition("=")
        if not equals:
            raise ValueError("write each setting as key=value")
        settings[key.strip().replace("-", "_")] = _setting(text.strip())
    return settings


def _setting(text: str) -> Any:
    """Lists are written as JSON. Anything else is left for the setting's own type to convert."""
    return json.loads(text) if text.startswith("[") else None if text == "null" else text


def _name(item: Any) -> str:
    return (
        os.fspath(item) if isinstance(item, os.PathLike) else getattr(item, "__name__", type(item).__name__)
    )


class ProblemOptions(FrozenModel):
    task: Literal["forecast", "classify", "regress"] = "forecast"
    """Forecast each series, or give each one class or one number."""
    label: str | None = None
    """The column that holds each series' class or number."""
    horizon: Steps | None = None
    """Steps to forecast. Default: one that suits the frequency."""
    context: Annotated[int, Field(ge=0, le=MAX_STEPS_IN_A_WINDOW)] | None = None
    """Steps of history that the model sees. With 0, the target follows from the known inputs alone."""
    season: Steps | None = None
    """Steps in the main cycle. Default: from the frequency, or found in the data."""
    quantiles: Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], BeforeValidator(_levels)] = (
        0.1,
        0.5,
        0.9,
    )
    """Levels to forecast, or 'none'. Default: 0.1,0.5,0.9."""
    point: Literal["median", "mean"] | None = None
    """What `forecast` is. Default: the median, or the mean for intermittent data."""
    min: float | Literal["none"] | None = None
    """The lowest value that the target can take, or none. Default: as the data shows."""
    max: float | Literal["none"] | None = None
    """The highest value that the target can take, or none. Default: as the data shows."""
    cumulative: bool = False
    """Forecast the running total over the horizon."""
    target_aggregate: Steps = 1
    """Predict the means of blocks of so many steps, and spread them back over the steps."""
    episodes: bool = False
    """Each id is one short example. Validation holds out whole ids."""
    totals: Texts = ()
    """Also forecast the grand total and these sums of the id columns, such as state,state/region."""
    feature: Texts = ()
    """An input computed inside the graph, such as "diff(price, 1)"."""
    calendar: bool | None = None
    """Give the model the time of day, week and year. Default: where the data spans enough of them."""
    holidays: str | None = None
    """A country's code, such as US or DE-BY, whose public holidays the model is told of."""

    @field_validator("quantiles")
    @classmethod
    def _in_order(cls, levels: tuple[float, ...]) -> tuple[float, ...]:
        if len(levels) > 99:
            raise ValueError("at most 99 levels are supported")
        return tuple(sorted(set(levels)))


class TrainingOptions(FrozenModel):
    model: str = "auto"
    """A name from `zoo models`, or auto to try several and combine the best."""
    pretrained: bool = False
    """Let auto download and use pretrained models too."""
    set: Annotated[dict[str, Any], BeforeValidator(_settings)] = {}  # noqa: RUF012
    """One of the model's own settings, as key=value."""
    steps: Annotated[int, Field(ge=0)] | None = None
    """Training steps at most. Default: sized to the data."""
    time_limit: Annotated[float, Field(gt=0)] | None = None
    """Seconds that training may take."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """The same seed gives the same result."""
    loss: Any = "pinball"
    """pinball, mae, mse, huber, smape, student-t, negative-binomial, or any Keras loss."""
    optimizer: Any = "adam"
    """adam, adamw, rmsprop, sgd, muon, or any Keras optimizer."""
    learning_rate: Any = None
    """The peak rate, which warms up and decays; in Python, also a Keras schedule. Default: the model's."""
    batch_size: Annotated[int, Field(ge=1, le=65_536)] | None = None
    """Windows in a step. Default: 256, or fewer on small data."""
    early_stop: bool = True
    """Stop, and go back to the best weights, when validation gets worse."""
    scaling: Scaling = "window"
    """Scale the target by each window, likewise after a logarithm, by the training set, or not at all."""
    anchor: Anchor = "fitted"
    """The simple forecast that the network corrects."""
    skip: bool = True
    """Add a linear path around the network."""
    despike: bool = True
    """Leave glitches out of the history, and follow a series that has moved to a new level."""
    max_memory: Annotated[float, Field(gt=0)] = 4
    """GB that training a network may take. A larger one is refused at once."""
    mixed_precision: bool = False
    """Train the network's matrix products in bfloat16. The run and its exports stay float32."""

    @field_validator("learning_rate")
    @classmethod
    def _positive(cls, rate: Any) -> Any:
        if rate is None or callable(rate):
            return rate
        if not isinstance(rate, str | int | float) or not 0 < float(rate) < float("inf"):
            raise ValueError("it should be a number above 0")
        return float(rate)

    @field_validator("loss", "optimizer")
    @classmethod
    def _name_or_object(cls, given: Any) -> Any:
        if isinstance(given, int | float | list | dict):
            raise ValueError("it should be a name")
        return given

    def stored(self) -> dict[str, Any]:
        """What the user set, for a run's record. A Keras object is kept only as its name."""
        given = self.model_dump(exclude_unset=True)
        return json.loads(json.dumps(given, default=_name))

    def without_time_limit(self) -> dict[str, Any]:
        """What a resumed training must have in common with the stopped one."""
        return {name: value for name, value in self.stored().items() if name != "time_limit"}


class TrainOptions(TrainingOptions, ProblemOptions, DataOptions):
    _defaulted: frozenset[str] = PrivateAttr(frozenset())

    def over(self, defaults: Mapping[str, Any]) -> "TrainOptions":
        """These options, with `defaults` for those that neither the user nor an earlier call has settled.

        The defaults are validated, and do not count as the user's choices.
        """
        checked = TrainOptions.parse(dict(defaults))
        open_names = defaults.keys() - self.model_fields_set - self._defaulted
        merged = self.replace(**{name: getattr(checked, name) for name in open_names})
        merged.model_fields_set.difference_update(open_names)
        merged._defaulted = self._defaulted | open_names
        return merged


class ClusterOptions(FrozenModel):
    cluster: str | None = None
    """Spread the work with Ray: local, or a cluster's address."""


class RunningOptions(ClusterOptions):
    """How one training is carried out. A run keeps none of these, so a backtest cannot inherit them."""

    resume: bool = False
    """Go on from the checkpoint that the same command left when it was stopped."""
    checkpoint_every: Annotated[float, Field(ge=0)] = 20
    """Seconds between checkpoints."""
    strategy: Any = None
    """mirrored for this machine's GPUs, or multi-worker by TF_CONFIG; in Python, also a strategy object."""

    @classmethod
    def take(cls, options: dict[str, Any]) -> Self:
        """Remove these options from `options`, and parse them."""
        return cls.parse({name: options.pop(name, None) for name in cls.model_fields})

    @field_validator("strategy")
    @classmethod
    def _known(cls, given: Any) -> Any:
        if given not in ("mirrored", "multi-worker") and not hasattr(given, "num_replicas_in_sync"):
            raise ValueError("it should be mirrored, multi-worker or a tf.distribute strategy")
        return given

    @model_validator(mode="after")
    def _one_engine(self) -> Self:
        if self.cluster and self.strategy is not None:
            raise ValueError(
                "--strategy shares one model's batches and --cluster hands out models: choose one"
            )
        return self

    @property
    def chief(self) -> bool:
        """Whether this process is the one that writes."""
        if self.strategy != "multi-worker":
            return self.strategy in (None, "mirrored") or self.strategy.extended.should_checkpoint
        try:
            config = json.loads(os.environ["TF_CONFIG"])
            jobs, job, index = config["cluster"], config["task"]["type"], int(config["task"]["index"])
            if job not in ("chief", "worker") or not 0 <= index < len(jobs[job]):
                raise ValueError
        except (KeyError, ValueError, TypeError):
            raise InputError(
                f"--strategy multi-worker needs TF_CONFIG, which is {os.getenv('TF_CONFIG', 'not set')}. "
                'Set it like {"cluster": {"worker": ["one:2222", "two:2222"]}, '
                '"task": {"type": "worker", "index": 0}}.'
            ) from None
        return job == "chief" or (index == 0 and "chief" not in jobs)


class TrainCommandOptions(RunningOptions, TrainOptions):
    pass
