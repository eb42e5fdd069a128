"""What a user can ask of `zoo detect`."""

from typing import Annotated

from pydantic import Field, field_validator

from zoo.data.options import DataOptions
from zoo.declared import FrozenModel
from zoo.training.options import Steps, TrainingOptions

DEFAULT_RATE = 0.001
SHORTEST_MEMORY = 200


class AnomalyOptions(FrozenModel):
    rate: Annotated[float, Field(ge=1e-9, le=0.5)] | None = None
    """The share of normal points that may be flagged. Default: 0.001, or a saved scorer's own."""
    memory: Annotated[int, Field(ge=0, le=20_000)] | None = None
    """Steps that show which levels and jolts are usual; 0 for the forecast alone. Default: 1,000 or more."""
    learn_from: Annotated[float, Field(gt=0, le=0.5)] | None = None
    """Without --run, the share of DATA that the model learns from. Default: 0.3 to 0.5."""
    context: Steps | None = None
    """Steps of history that the forecaster sees."""
    season: Steps | None = None
    """Steps in the main cycle. Default: from the frequency, or found in the data."""

    @field_validator("memory")
    @classmethod
    def _long_enough(cls, memory: int | None) -> int | None:
        if memory and memory < SHORTEST_MEMORY:
            raise ValueError(f"it should be 0, or at least {SHORTEST_MEMORY}")
        return memory

    def memory_for(self, season: int) -> int:
        """By default eight seasons, so that last week's weekend is in it."""
        return min(max(8 * season, 1_000), 12_000) if self.memory is None else self.memory


class DetectOptions(TrainingOptions, DataOptions, AnomalyOptions):
    model: str = "tcn"
    """A name from `zoo models`, or auto to try several and combine the best."""
