"""What a run stores of an anomaly scorer, and the tensors of its graph."""

import math
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from zoo.declared import FrozenModel

if TYPE_CHECKING:
    from zoo.runtime.signature import Signature

Direction = Literal["both", "up", "down"]

BLOCKS = 5
"""The usual level is the median of so many blocks of history, so a change is usual once it fills three."""
MAX_FILLED = 3
"""The longest gap that the reading before it stands in for."""
FORECAST_LAGS = 3
DETAILS = ("forecast", "score", "ongoing", "cause")
"""The last axis of the output `details`."""


class DetectorConfig(FrozenModel):
    """A detector plugin, and the lengths of the stretches that it judges."""

    name: str
    package: str
    settings: dict[str, Any]
    lengths: tuple[int, ...]


class ScoringConfig(FrozenModel):
    """The shape of a scorer's computation. What it has learned is in its weights."""

    block: int
    """The steps in each of the `BLOCKS`."""
    seasonal: bool = False
    """Whether a block is a whole number of seasons, so that a reading is like those a block earlier."""
    detector: DetectorConfig | None = None
    """Without one, a reading is judged by its forecast alone."""
    network: bool = False
    """The forecast is that of the config's members. Otherwise it is linear."""
    pooled: bool = False
    """It learned from several ids, so each series' level and scale come from its own history alone."""
    wide: bool = False
    """Its targets were the columns of a wide table, which results name as `unique_id`."""

    @property
    def lengths(self) -> tuple[int, ...]:
        return self.detector.lengths if self.detector else ()

    @property
    def least_history(self) -> int:
        """The readings in a block that show its level. Without a learned level, it takes half of them."""
        return max(2, self.block // 2 if self.pooled else min(self.block // 2, 24))

    @property
    def longest(self) -> int:
        return max((FORECAST_LAGS + 1, *self.lengths))


class Alarm(FrozenModel):
    """When a scorer calls a point an anomaly."""

    rate: float
    """The false events that are borne, per step of a series."""
    threshold: float
    direction: Direction = "both"
    min_duration: int = 1
    scoring: ScoringConfig | None = None
    """None in a scorer of run format 1 or 2, which only its stored ONNX graph can run."""
    memory: int = 0
    """Sets the context of a scorer of run format 2."""
    tail: Any = Field(default=None, exclude=True)
    """Stored by run formats 1 and 2, and not read."""

    def echo(self, forecaster_context: int) -> int:
        """For how many steps an anomaly can still disturb the score."""
        assert self.scoring
        return max(self.scoring.longest, forecaster_context)

    def context(self, forecaster_context: int, season: int) -> int:
        """The steps of history that a score rests on."""
        if not self.scoring:
            return max(forecaster_context, 200, self.memory) + 3 * season * math.ceil(8 / season) + 13
        recent = self.min_duration + self.echo(forecaster_context) + self.scoring.longest + FORECAST_LAGS
        return recent + BLOCKS * self.scoring.block + MAX_FILLED


def scorer_signature(forecaster: "Signature", season: int, alarm: Alarm) -> "Signature":
    """The forecaster's inputs with a longer history and a horizon of one, and the `value` at that step."""
    history, *others = forecaster.inputs
    value = history.replace(name="value", shape=("batch", *history.shape[2:]))
    outputs = [
        value.replace(name="score"),
        value.replace(name="anomaly", dtype="bool"),
        value.replace(name="forecast"),
    ]
    models = [forecaster.model]
    if alarm.scoring:
        shape = ("batch", "points", len(forecaster.table.targets), len(DETAILS))
        outputs.append(value.replace(name="details", shape=shape))
        models += [alarm.scoring.detector.name] if alarm.scoring.detector else []
    return forecaster.replace(
        task="detect",
        model="+".join(filter(None, models)) or "linear",
        inputs=(history, value, *others),
        outputs=tuple(outputs),
        horizon=1,
        context=alarm.context(forecaster.context, season),
        levels=(),
        alarm=alarm,
    )
