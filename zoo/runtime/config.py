"""Everything needed, besides the weights, to build a run's graph again."""

import keyword
import re
from typing import Any, Literal

import numpy as np

from zoo.data.cases import Label
from zoo.data.ranges import TrainedRange
from zoo.data.schema import Covariate, Role, Schema
from zoo.declared import FrozenModel
from zoo.runtime.scorer import Alarm, scorer_signature
from zoo.runtime.signature import Bounds, Signature, Tensor
from zoo.runtime.totals import Totals

Scaling = Literal["window", "log", "global", "none"]
Anchor = Literal["fitted", "seasonal", "last", "none"]
Cycle = Literal["day", "week", "year"]

RESERVED = ("history", "time", "value", "forecast", "quantiles", "score", "anomaly", "label", "probabilities")


class Holidays(FrozenModel):
    country: str
    days: tuple[int, ...]
    """Counted from 1970."""
    last_year: int


MAX_NEGATIVE = 0.03  # the share of readings, such as returns, up to which a series takes events
CLOSED = 0.3  # under this factor of an event, a reading says too little of an ordinary day to be scaled up


class CalendarEvent(FrozenModel):
    """Dates on which the target is `factor` times what it would have been."""

    name: str
    days: tuple[int, ...]
    """Where each occurrence begins, counted from 1970."""
    span: int = 1
    """The days that one lasts; 0 for a calendar month."""
    factor: float
    spread: float = 0
    """How much the factor differs between series. If it does, each window's history measures its own."""

    def every_day(self) -> np.ndarray:
        first = np.array(self.days, "datetime64[D]")[:, None]
        stop = first + self.span if self.span else first.astype("datetime64[M]") + 1
        days = first + np.arange(self.span or 31)
        return days[days < stop].astype(int)


class FlagEffect(FrozenModel):
    """The same for the days on which a known-ahead covariate has a rare value, such as a holiday flag's 1."""

    name: str
    kind: float | str
    factors: tuple[float, ...]
    """From Monday to Sunday."""


LOG_OFFSET = 0.05  # of a series' mean, added before the logarithm for an elasticity is taken


class Elasticity(FrozenModel):
    """The slope of the target's logarithm on a known-ahead covariate, or with `log` on its logarithm."""

    name: str
    log: bool
    slope: float
    signed: bool
    """Whether its sign is sure, so that the core applies it. The others are only controlled for."""
    trust: float
    """How far each window's own slope counts beside this one, from 0 to 1."""
    reach: float
    """How far from its mean the covariate is followed. Beyond that, the data says nothing."""
    lag: int
    """The steps over which changes are compared."""


class MemberConfig(FrozenModel):
    """One network, and what the core puts around it."""

    model: str
    package: str
    settings: dict[str, Any]
    context: int
    head: str = "quantile"
    scaling: Scaling = "window"
    anchor: Anchor = "fitted"
    skip: bool = True
    despike: bool = False
    tokens: int = 10
    """About how many patches a window is cut into, unless the settings give their size."""
    events: bool = False
    """Whether the calendar events are taken out of its history and put into its forecast."""
    elasticities: bool = False
    """The same for the effect of the covariates that have a sure sign."""
    anchor_only: bool = False
    """In an ensemble, a network that learned nothing goes by the name of what it forecasts."""
    linear_steps: tuple[int, int] | None = None
    """The newest steps of the context and the first of the horizon that the linear path joins, or all."""
    # What the plugin declared at training. Runs before format 3 lack these, and take the installed plugin's.
    uses: tuple[Role, ...] | None = None
    multivariate: bool | None = None
    own_anchor: bool | None = None
    """The model switches the core's anchor off because it has one of its own."""


class ModelConfig(FrozenModel):
    table: Schema
    horizon: int
    seasons: tuple[int, ...]
    """The main one first; `(1,)` if there is none."""
    levels: tuple[float, ...]
    point: Literal["median", "mean"] = "median"
    history: bool = True
    """False in a simulation, whose context holds only the inputs that are known ahead."""
    episodes: bool = False
    cumulative: bool = False
    block: int = 1
    """The network works on means of so many steps."""
    nonnegative: tuple[bool, ...] = (False,)
    bounds: tuple[Bounds, ...] = ()
    cycles: tuple[int, ...] = ()
    """The seasons, and any longer cycle that the series reach past, such as the year of daily data."""
    events: tuple[CalendarEvent, ...] = ()
    flags: tuple[FlagEffect, ...] = ()
    elasticities: tuple[Elasticity, ...] = ()
    features: tuple[str, ...] = ()
    calendar: tuple[Cycle, ...] = ()
    holidays: Holidays | None = None
    categories: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    ranges: dict[str, TrainedRange] = {}  # noqa: RUF012
    gappy: tuple[str, ...] = ()
    """The numeric covariates that had missing values in training."""
    members: tuple[MemberConfig, ...] = ()
    error_shape: tuple[float, ...] = ()
    totals: Totals | None = None
    label: Label | None = None
    """Makes it a classifier or a regressor, whose networks have a horizon of one."""
    alarm: Alarm | None = None
    """Makes it an anomaly scorer around the forecaster that the rest describes."""

    @property
    def season(self) -> int:
        return self.seasons[0]

    @property
    def has_events(self) -> bool:
        return bool(self.events or self.flags)

    @property
    def target_bounds(self) -> tuple[Bounds, ...]:
        return self.bounds or (Bounds(),) * len(self.table.targets)

    @property
    def context(self) -> int:
        return max((member.context for member in self.members), default=0)

    @property
    def model(self) -> str:
        return "+".join(dict.fromkeys("anchor" if each.anchor_only else each.model for each in self.members))

    def tensor_names(self) -> dict[str, str]:
        """For each covariate, its own name, or the nearest one that both formats accept."""
        names: dict[str, str] = {}
        taken = set(RESERVED)
        for covariate in self.table.covariates:
            name = re.sub(r"\W+", "_", covariate.name, flags=re.ASCII).strip("_")
            name = name if name[:1].isalpha() else f"x_{name}"
            while name.lower() in taken or keyword.iskeyword(name.lower()):
                name += "_"
            taken.add(name.lower())
            names[covariate.name] = name
        return names

    @property
    def continues(self) -> bool:
        """As `Signature.continues`."""
        return self.history and not self.episodes

    def signature(self) -> Signature:
        forecaster = self._forecaster()
        if self.label:
            return _labelling(forecaster, self.label)
        if self.alarm:
            return scorer_signature(forecaster, self.season, self.alarm)
        return forecaster

    def _forecaster(self) -> Signature:
        targets = (len(self.table.targets),) if len(self.table.targets) > 1 else ()
        names = self.tensor_names()
        inputs = [self._input(covariate, names[covariate.name]) for covariate in self.table.covariates]
        if self.calendar or self.holidays or self.has_events:
            inputs.insert(0, Tensor(name="time", dtype="int64", shape=("batch", "n+horizon")))
        if self.history:
            inputs.insert(0, Tensor(name="history", dtype="float64", shape=("batch", "n", *targets)))
        outputs = [Tensor(name="forecast", dtype="float64", shape=("batch", self.horizon, *targets))]
        if self.levels:
            outputs.append(outputs[0].replace(name="quantiles", shape=(*outputs[0].shape, len(self.levels))))
        return Signature(
            model=self.model,
            inputs=tuple(inputs),
            outputs=tuple(outputs),
            horizon=self.horizon,
            context=self.context,
            levels=self.levels,
            point=self.point,
            cumulative=self.cumulative,
            nonnegative=self.nonnegative,
            bounds=self.bounds,
            episodes=self.episodes,
            seasons=self.seasons,
            error_shape=self.error_shape,
            totals=self.totals,
            holidays=self._special_days(),
            holidays_until=self.holidays.last_year if self.holidays else None,
            target_ranges={name: self.ranges[name] for name in self.table.targets if name in self.ranges},
            table=self.table,
        )

    def _special_days(self) -> tuple[int, ...]:
        around = [np.add(self.holidays.days, offset) for offset in (-1, 0, 1)] if self.holidays else []
        days = [*around, *(event.every_day() for event in self.events)]
        return tuple(np.unique(np.concatenate(days)).tolist()) if days else ()

    def _input(self, covariate: Covariate, name: str) -> Tensor:
        steps: Any = {"past": ("n",), "future": ("n+horizon",), "static": ()}[covariate.role]
        return Tensor(
            name=name,
            dtype="string" if covariate.categorical else "float64",
            shape=("batch", *steps),
            column=covariate.name,
            categories=self.categories.get(covariate.name),
            trained_range=self.ranges.get(covariate.name),
        )


def _labelling(forecaster: Signature, label: Label) -> Signature:
    if not label.classes:
        number = Tensor(name="label", dtype="float64", shape=("batch",))
        return forecaster.replace(task="regress", label=label, outputs=(number,))
    outputs = (
        Tensor(name="label", dtype="string", shape=("batch",), categories=label.classes),
        Tensor(name="probabilities", dtype="float64", shape=("batch", len(label.classes))),
    )
    return forecaster.replace(task="classify", label=label, outputs=outputs)
