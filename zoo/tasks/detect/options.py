"""What a user can ask of `zoo detect`."""

import math
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from zoo.data.options import DataOptions
from zoo.data.timeline.frequency import parse_freq
from zoo.data.timeline.grid import Grid
from zoo.declared import FrozenModel
from zoo.messages import InputError
from zoo.runtime.scorer import Direction
from zoo.training.options import Steps, TrainingOptions

Duration = Annotated[str, BeforeValidator(str)]
"""A number of steps, or a time such as 90min or 30d."""


class AlarmOptions(FrozenModel):
    """These may also be changed for a saved scorer."""

    false_event_every: Duration | None = None
    """Bear one false event a series in this time, such as 90d. Default: 30d, or 10,000 steps if more."""
    rate: Annotated[float, Field(ge=1e-9, le=0.5)] | None = None
    """The same budget as false events a step, such as 0.0001."""
    min_duration: Duration | None = None
    """Flag only what has lasted so many steps, or a time such as 15min. Default: 1."""

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.rate and self.false_event_every:
            raise ValueError("--rate and --false-event-every set the same budget: give one")
        return self


class AnomalyOptions(FrozenModel):
    direction: Direction = "both"
    """Flag only rises, or only falls. Stuck and missing readings always count."""
    memory: Duration | None = None
    """The steps or time, such as 3d, after which a lasting change is normal; 0 for the forecast alone."""
    learn_from: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of DATA that shows what is normal. Default: 0.3 to 0.5."""
    detector: str = "mixture"
    """What judges stretches: a detector from `zoo models`."""
    detector_set: Annotated[dict[str, Any], *TrainingOptions.model_fields["set"].metadata] = {}  # noqa: RUF012
    """One of the detector's own settings, as key=value."""
    context: Steps | None = None
    """Steps of history that the forecaster sees."""
    season: Steps | None = None
    """Steps in the main cycle. Default: from the frequency, or found in the data."""
    holidays: str | None = None
    """A country's code, such as US or DE-BY, whose public holidays the forecaster is told of."""


class DetectOptions(TrainingOptions, DataOptions, AnomalyOptions, AlarmOptions):
    model: str = "tcn"
    """The forecaster. Without this, another training option or a covariate, a linear one is used instead."""


def steps_in(duration: str, grid: Grid, flag: str, most: float = float("inf")) -> int:
    """A `Duration` as a whole number of the grid's steps, rounded up."""
    try:
        if duration.strip().isdecimal():
            steps = int(duration)
        else:
            seconds = parse_freq(duration, None, grid.seconds is None).seconds
            steps = math.ceil((seconds or 0) / (grid.seconds or 1))
    except InputError:
        times = ", or a time like 15min, 6h or 30d" if grid.seconds else ", as the data has no dates"
        raise InputError(f"{flag} is {duration!r}. Give a number of steps{times}.") from None
    if steps > most:
        raise InputError(f"{flag} is {steps:,} steps, and the limit is {most:,}.")
    return steps
