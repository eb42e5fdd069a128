"""Each option as a typed keyword, for `**options: Unpack[...]`. None leaves one at its default.

`python scripts/generate.py` writes this file from the option classes. Change those, and run it again.
"""

import datetime
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class FileKeywords(TypedDict, total=False):
    query: str | None
    """The SQL query to run, if the data is a database's URL."""
    sheet: str | None
    """The Excel sheet to read."""
    table: int | None
    """Which table to read, from 1, if a file or sheet holds several."""
    time_format: str | None
    """How times are written, such as %d/%m/%Y; or epoch-s, epoch-ms, excel, weeks, steps or rows."""
    thousands: str | None
    """The thousands mark in numbers, or 'none'."""
    encoding: str | None
    """A text file's encoding, such as cp1250."""


class DataKeywords(FileKeywords, total=False):
    id: str | Sequence[str] | None
    """The column(s) that tell one series from another, or 'none'."""
    time: str | Sequence[str] | None
    """The time column, or the columns it is split over."""
    target: str | Sequence[str] | None
    """The column(s) to forecast."""
    past: str | Sequence[str] | None
    """Covariates known only up to the present."""
    future: str | Sequence[str] | None
    """Covariates known ahead."""
    static: str | Sequence[str] | None
    """Covariates that are constant in a series. The id column may be one."""
    categorical: str | Sequence[str] | None
    """Covariates whose numbers are codes, not amounts."""
    available: str | None
    """A column that is 0 or false where the item could not be sold. Such readings count as missing."""
    wide: bool | None
    """Each numeric column is a series of its own."""
    freq: str | None
    """The step between readings, such as 15min, 1h, 1d, 1w or 1mo."""
    aggregate: Literal["sum", "mean", "last"] | None
    """How to combine the rows that fall in one step."""
    gaps: Literal["missing", "zero"] | None
    """What a step without a row, or a dash, means. Default: missing, but zero for summed transactions."""
    zone: str | None
    """The time zone, such as Europe/Paris. Times written without one are taken as its clock's."""


class ProblemKeywords(TypedDict, total=False):
    task: Literal["forecast", "classify", "regress"] | None
    """Forecast each series, or give each one class or one number."""
    label: "str | ArrayLike | None"
    """The column that holds each series' class or number."""
    horizon: int | None
    """Steps to forecast. Default: one that suits the frequency."""
    context: int | None
    """Steps of history that the model sees. With 0, the target follows from the known inputs alone."""
    season: int | None
    """Steps in the main cycle. Default: from the frequency, or found in the data."""
    quantiles: float | Sequence[float] | str | None
    """Levels to forecast, or 'none'. Default: 0.1,0.5,0.9."""
    point: Literal["median", "mean"] | None
    """What `forecast` is. Default: the median, or the mean for intermittent data."""
    min: float | Literal["none"] | None
    """The lowest value that the target can take, or none. Default: as the data shows."""
    max: float | Literal["none"] | None
    """The highest value that the target can take, or none. Default: as the data shows."""
    cumulative: bool | None
    """Forecast the running total over the horizon."""
    target_aggregate: int | None
    """Predict the means of blocks of so many steps, and spread them back over the steps."""
    episodes: bool | None
    """Each id is one short example. Validation holds out whole ids."""
    totals: str | Sequence[str] | None
    """Also forecast the grand total and these sums of the id columns, such as state,state/region."""
    feature: str | Sequence[str] | None
    """An input computed inside the graph, such as "diff(price, 1)"."""
    calendar: bool | None
    """Give the model the time of day, week and year. Default: where the data spans enough of them."""
    holidays: str | None
    """A country's code, such as US or DE-BY, whose public holidays the model is told of."""


class TrainingKeywords(TypedDict, total=False):
    model: str | None
    """A name from `zoo models`, or auto to try several and combine the best."""
    pretrained: bool | None
    """Let auto download and use pretrained models too."""
    set: dict[str, Any] | Sequence[str | dict[str, Any]] | str | None
    """One of the model's own settings, as key=value."""
    steps: int | None
    """Training steps at most. Default: sized to the data."""
    time_limit: float | None
    """Seconds that training may take."""
    seed: int | None
    """The same seed gives the same result."""
    loss: Any
    """pinball, mae, mse, huber, smape, student-t, negative-binomial, or any Keras loss."""
    optimizer: Any
    """adam, adamw, rmsprop, sgd, muon, or any Keras optimizer."""
    learning_rate: Any
    """The peak rate, which warms up and decays; in Python, also a Keras schedule. Default: the model's."""
    batch_size: int | None
    """Windows in a step. Default: 256, or fewer on small data."""
    early_stop: bool | None
    """Stop, and go back to the best weights, when validation gets worse."""
    scaling: Literal["window", "log", "global", "none"] | None
    """Scale the target by each window, likewise after a logarithm, by the training set, or not at all."""
    anchor: Literal["fitted", "seasonal", "last", "none"] | None
    """The simple forecast that the network corrects."""
    skip: bool | None
    """Add a linear path around the network."""
    despike: bool | None
    """Leave glitches out of the history, and follow a series that has moved to a new level."""
    max_memory: float | None
    """GB that training a network may take. A larger one is refused at once."""
    mixed_precision: bool | None
    """Train the network's matrix products in bfloat16. The run and its exports stay float32."""


class TrainKeywords(TrainingKeywords, ProblemKeywords, DataKeywords, total=False):
    pass


class ClusterKeywords(TypedDict, total=False):
    cluster: str | None
    """Spread the work with Ray: local, or a cluster's address."""


class RunningKeywords(ClusterKeywords, total=False):
    resume: bool | None
    """Go on from the checkpoint that the same command left when it was stopped."""
    checkpoint_every: float | None
    """Seconds between checkpoints."""
    strategy: Any
    """mirrored for this machine's GPUs, or multi-worker by TF_CONFIG; in Python, also a strategy object."""


class TrainCommandKeywords(RunningKeywords, TrainKeywords, total=False):
    pass


class ForecastKeywords(FileKeywords, total=False):
    horizon: int | None
    """Steps to forecast. Beyond the trained horizon, forecasts are fed back in."""
    origin: Any
    """Forecast from this earlier time, seeing no target after it."""
    start: Any
    """Leave out the forecasts before this time."""
    end: Any
    """Forecast up to this time, even past the trained horizon."""
    quantiles: float | Sequence[float] | str | None
    """Levels to give in place of the trained ones, such as 0.05,0.95."""
    components: bool | None
    """Add columns for trend, season, holidays and each covariate, which add up to the forecast."""
    future_query: str | None
    """The SQL query to run, if --future-data is a database."""


class RankingKeywords(TypedDict, total=False):
    metric: Literal["mase", "mae", "rmse", "smape", "pinball"] | None
    """What to rank by. Default: MASE, or RMSE where the forecast is the mean."""


class FoldKeywords(TypedDict, total=False):
    folds: int | None
    """How many cutoffs to forecast from. Default: sized to the data, or all that is newer than the run."""
    stride: int | str | None
    """Steps from one cutoff to the next, or a time such as 1d. Default: the horizon."""
    start: Any
    """Test on everything from this time on, instead of a number of folds."""
    align: Literal["time", "end"] | None
    """Cut all series at the same time, or each at the same distance from its own end. Default: time."""


class RollingKeywords(TypedDict, total=False):
    gap: int | None
    """Steps after each cutoff that are neither seen nor scored, as when data arrives late."""
    cutoff: datetime.time | str | None
    """Forecast at this local time each day, such as 10:00, and score the whole local day that follows."""
    refit: bool | None
    """Train again at every cutoff, not only before the first."""


class BacktestKeywords(ClusterKeywords, TrainKeywords, RollingKeywords, FoldKeywords, total=False):
    pass


class CompareKeywords(BacktestKeywords, RankingKeywords, total=False):
    pass


class ExplainKeywords(TrainKeywords, FoldKeywords, total=False):
    pass


class SearchKeywords(TypedDict, total=False):
    trials: int | None
    """How many trials the search should hold in all, with those from before a stop."""


class TuneKeywords(ClusterKeywords, TrainKeywords, SearchKeywords, total=False):
    pass


class ScoringKeywords(TypedDict, total=False):
    column: str | Sequence[str] | None
    """The column(s) of FORECAST to judge. Default: the one named forecast, or as the target is."""
    forecast_sheet: str | None
    """The Excel sheet that holds the forecast."""
    season: int | None
    """Steps in the main cycle, for MASE and seasonal naive. Default: from the frequency."""
    cumulative: bool | None
    """The forecasts are running totals."""


class ScoreKeywords(DataKeywords, ScoringKeywords, total=False):
    pass


class AlarmKeywords(TypedDict, total=False):
    false_event_every: str | int | None
    """Bear one false event a series in this time, such as 90d. Default: 30d, or 10,000 steps if more."""
    rate: float | None
    """The same budget as false events a step, such as 0.0001."""
    min_duration: str | int | None
    """Flag only what has lasted so many steps, or a time such as 15min. Default: 1."""


class AnomalyKeywords(TypedDict, total=False):
    direction: Literal["both", "up", "down"] | None
    """Flag only rises, or only falls. Stuck and missing readings always count."""
    memory: str | int | None
    """The steps or time, such as 3d, after which a lasting change is normal; 0 for the forecast alone."""
    learn_from: float | None
    """The share of DATA that shows what is normal. Default: 0.3 to 0.5."""
    detector: str | None
    """What judges stretches: a detector from `zoo models`."""
    detector_set: dict[str, Any] | Sequence[str | dict[str, Any]] | str | None
    """One of the detector's own settings, as key=value."""
    context: int | None
    """Steps of history that the forecaster sees."""
    season: int | None
    """Steps in the main cycle. Default: from the frequency, or found in the data."""
    holidays: str | None
    """A country's code, such as US or DE-BY, whose public holidays the forecaster is told of."""


class DetectKeywords(TrainingKeywords, DataKeywords, AnomalyKeywords, AlarmKeywords, total=False):
    pass


class ServeKeywords(TypedDict, total=False):
    host: str | None
    """The address to listen on. Any but the loopback needs a token, or --allow-anonymous."""
    port: int | None
    """The port; 0 picks a free one."""
    token: str | None
    """What callers must send as 'Authorization: Bearer TOKEN'. Better set as ZOO_TOKEN."""
    allow_anonymous: bool | None
    """Answer anyone who can reach the address, under any host name, without a token."""
    with_history: bool | None
    """Let callers send only new rows, which are joined to the readings that a run holds and can show them."""
    workers: int | None
    """Processes, each with its own copy of the models."""
    threads: int | None
    """Threads for one call of a model. More help only large models."""
    max_body: float | None
    """The largest request, in megabytes."""
    max_batch: int | None
    """The most series in a request."""
    max_history: int | None
    """The most steps in one series."""
    max_pending: int | None
    """The most requests that a worker holds at once. Any more get 429."""
    access_log: bool | None
    """Write a line for each request to standard error."""
