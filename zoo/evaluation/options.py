"""What a user can ask of a backtest, a comparison or a search, besides the options of training."""

from typing import Annotated, Any, Literal

from pydantic import Field

from zoo.declared import FrozenModel
from zoo.training.options import MAX_STEPS_IN_A_WINDOW, ClusterOptions, TrainOptions

Count = Annotated[int, Field(ge=1, le=1_000_000)]


class FoldOptions(FrozenModel):
    folds: Count | None = None
    """How many cutoffs to forecast from. Default: sized to the data, or all that is newer than the run."""
    stride: Count | None = None
    """Steps from one cutoff to the next. Default: the horizon."""
    start: Any = None
    """Test on everything from this time on, instead of a number of folds."""
    align: Literal["time", "end"] | None = None
    """Cut all series at the same time, or each at the same distance from its own end. Default: time."""


class RollingOptions(FrozenModel):
    gap: Annotated[int, Field(ge=0, le=MAX_STEPS_IN_A_WINDOW)] = 0
    """Steps after each cutoff that are neither seen nor scored, as when data arrives late."""
    refit: bool = False
    """Train again at every cutoff, not only before the first."""


class BacktestOptions(ClusterOptions, TrainOptions, RollingOptions, FoldOptions):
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


def training_part(options: TrainOptions) -> TrainOptions:
    given = options.model_fields_set & TrainOptions.model_fields.keys()
    return TrainOptions(**{name: getattr(options, name) for name in given})
