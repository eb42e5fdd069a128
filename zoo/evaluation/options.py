"""What a user can ask of a backtest, a comparison or a search, besides the options of training."""

from datetime import time
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from zoo.data.options import DataOptions
from zoo.declared import FrozenModel, Texts
from zoo.training.options import MAX_STEPS_IN_A_WINDOW, ClusterOptions, Steps, TrainOptions

Count = Annotated[int, Field(ge=1, le=1_000_000)]
Duration = Annotated[str, StringConstraints(pattern=r"^\d* ?[A-Za-z]+$")]


class FoldOptions(FrozenModel):
    folds: Count | None = None
    """How many cutoffs to forecast from. Default: sized to the data, or all that is newer than the run."""
    stride: Annotated[Count | Duration | None, Field(union_mode="left_to_right")] = None
    """Steps from one cutoff to the next, or a time such as 1d. Default: the horizon."""
    start: Any = None
    """Test on everything from this time on, instead of a number of folds."""
    align: Literal["time", "end"] | None = None
    """Cut all series at the same time, or each at the same distance from its own end. Default: time."""


class RollingOptions(FrozenModel):
    gap: Annotated[int, Field(ge=0, le=MAX_STEPS_IN_A_WINDOW)] = 0
    """Steps after each cutoff that are neither seen nor scored, as when data arrives late."""
    cutoff: time | None = None
    """Forecast at this local time each day, such as 10:00, and score the whole local day that follows."""
    refit: bool = False
    """Train again at every cutoff, not only before the first."""


class BacktestOptions(ClusterOptions, TrainOptions, RollingOptions, FoldOptions):
    pass


class ExplainOptions(TrainOptions, FoldOptions):
    pass


class RankingOptions(FrozenModel):
    metric: Literal["mase", "mae", "rmse", "smape", "pinball"] | None = None
    """What to rank by. Default: MASE, or RMSE where the forecast is the mean."""


class CompareOptions(BacktestOptions, RankingOptions):
    pass


class SearchOptions(FrozenModel):
    trials: Count = 20
    """How many trials the search should hold in all, with those from before a stop."""


class TuneOptions(ClusterOptions, TrainOptions, SearchOptions):
    pass


class ScoringOptions(FrozenModel):
    column: Texts = ()
    """The column(s) of FORECAST to judge. Default: the one named forecast, or as the target is."""
    forecast_sheet: str | None = None
    """The Excel sheet that holds the forecast."""
    season: Steps | None = None
    """Steps in the main cycle, for MASE and seasonal naive. Default: from the frequency."""
    cumulative: bool = False
    """The forecasts are running totals."""


class ScoreOptions(DataOptions, ScoringOptions):
    pass


def training_part(options: TrainOptions) -> TrainOptions:
    given = options.model_fields_set & TrainOptions.model_fields.keys()
    return TrainOptions(**{name: getattr(options, name) for name in given})
