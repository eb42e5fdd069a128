"""Several models' forecasts of the same held-out windows, and their errors."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zoo import metrics
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.runtime import baseline
from zoo.runtime.manifest import Scores

Figures = dict[str, np.ndarray]


class Predicted(NamedTuple):
    point: np.ndarray  # [windows, horizon, targets]
    quantiles: np.ndarray | None = None  # the same, by levels


@dataclass(frozen=True)
class Scorecard:
    """Windows are in order of series, then of time. The first model is the one of interest."""

    panel: Panel
    windows: Windows
    actual: np.ndarray  # [windows, horizon, targets]
    scale: np.ndarray  # [windows, 1, targets]: MASE's denominator, NaN if there is none
    forecasts: dict[str, Predicted]
    levels: tuple[float, ...] = ()
    cumulative: bool = False
    gap: int = 0  # steps between each origin and the first that is scored
    ranked_by: str | None = None  # the metric that the user chose
    _errors: dict[str, Figures] = field(default_factory=dict, init=False, repr=False)

    @property
    def model(self) -> str:
        return next(iter(self.forecasts))

    @property
    def steps(self) -> np.ndarray:
        """How far each scored step lies past the cutoff."""
        return self.gap + 1 + np.arange(self.actual.shape[1])

    @cached_property
    def series(self) -> np.ndarray:
        """The series that have a window."""
        return np.unique(self.windows.series)

    @cached_property
    def metric(self) -> str:
        """The one to show: the user's, or else MASE, unless no series has ever changed."""
        return self.ranked_by or ("mase" if np.isfinite(self.actual / self.scale).any() else "mae")

    def metric_for(self, point: str) -> str:
        """What to judge by. An absolute error would favour the median over a forecast of the mean."""
        return "rmse" if point == "mean" else self.metric

    def errors(self, model: str) -> Figures:
        if model not in self._errors:
            self._errors[model] = metrics.point_errors(
                self.actual, *self.forecasts[model], self.levels, self.scale
            )
        return self._errors[model]

    def terms(self, model: str, metric: str) -> np.ndarray:
        """The errors whose plain mean is the metric, or RMSE's square. In MASE all series weigh alike."""
        errors = self.errors(model)[metric]
        if metric != "mase":
            return errors
        counts = metrics.group_totals(errors, self.windows.series)[1]
        return (
            errors
            * metrics.ratio(counts.sum() / max(np.count_nonzero(counts), 1), counts)[
                self.windows.series, None
            ]
        )

    def overall(self, model: str) -> Scores:
        return metrics.overall(self.errors(model), self.windows.series)

    def by_step(self, model: str) -> Figures:
        return {name: found[0, :, 0] for name, found in self._summary(model, by_step=True).items()}

    def by_target(self, model: str) -> Figures:
        return {name: found[0, 0] for name, found in self._summary(model, by_target=True).items()}

    def by_series(self, model: str) -> Figures:
        """Each figure is `[series, targets]`."""
        return self.by_group(model, self.series.searchsorted(self.windows.series))

    def by_group(self, model: str, groups: np.ndarray) -> Figures:
        """Each figure is `[groups, targets]`, given the number of each window's group."""
        return {name: found[:, 0] for name, found in self._summary(model, groups, by_target=True).items()}

    def _summary(self, model: str, groups: np.ndarray | None = None, **apart: bool) -> Figures:
        return metrics.summarise(self.errors(model), self.windows.series, groups, **apart)


def scorecard_of(
    panel: Panel,
    windows: Windows,
    scored: np.ndarray,
    forecasts: dict[str, Predicted],
    levels: tuple[float, ...],
    season: int,
    cumulative: bool,
    gap: int = 0,
) -> Scorecard:
    """These forecasts beside seasonal naive, at the points that are `scored`, `[windows, horizon, 1]`."""
    reach = gap + scored.shape[1]
    actual = windows.gather(panel, panel.target, 0, reach)[:, gap:]
    naive = baseline.seasonal_naive(panel, windows, reach, season)[:, gap:]
    if cumulative:
        actual, naive = actual.cumsum(axis=1), naive.cumsum(axis=1)
    series, earliest, of_window = np.unique(windows.series, return_index=True, return_inverse=True)
    firsts = panel.offsets[series]
    scale = metrics.seasonal_error(panel.target, firsts, firsts + windows.origins[earliest], season)
    forecasts = forecasts | {baseline.NAME: forecasts.get(baseline.NAME, Predicted(naive))}
    actual = np.where(scored, actual, np.nan)
    return Scorecard(panel, windows, actual, scale[of_window, None], forecasts, levels, cumulative, gap)
