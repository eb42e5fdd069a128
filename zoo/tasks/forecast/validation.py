"""Forecasts of the held-out windows, and their errors."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from zoo import metrics
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.messages import log
from zoo.runtime.config import ModelConfig
from zoo.runtime.manifest import Scores

if TYPE_CHECKING:
    from zoo.graph import Prediction

ORDINARY_LOSS = 3  # beyond this, a window counts less than in proportion


@dataclass(frozen=True)
class ValidationSet:
    """What happened in the held-out windows. Arrays are `[windows, horizon, targets]`."""

    panel: Panel
    config: ModelConfig
    windows: Windows
    until: np.ndarray  # [series]: where training stopped
    actual: np.ndarray

    @cached_property
    def scale(self) -> np.ndarray:
        """MASE's denominator, from the training part of each window's series; from all of an episode."""
        series, window = np.unique(self.windows.series, return_inverse=True)
        firsts, stops = (
            self.panel.offsets[series],
            self.panel.lengths if self.config.episodes else self.until,
        )
        errors = metrics.seasonal_error(self.panel.target, firsts, firsts + stops[series], self.config.season)
        return errors[window][:, None]

    @cached_property
    def values(self) -> int:
        """How many distinct readings the windows hold, since they may overlap."""
        rows = self.panel.offsets[self.windows.series, None] + self.windows.steps(0, self.config.horizon)
        return sum(len(np.unique(rows[known])) for known in np.moveaxis(np.isfinite(self.actual), -1, 0))

    @cached_property
    def distinct(self) -> float:
        """The share of the series that count as separate evidence: turbines in one wind count as few."""
        season, count = self.config.season, len(self.panel)
        lag = season * math.ceil(self.config.horizon / season)
        if count == 1 or self.config.episodes:
            return 1
        some = np.unique(np.linspace(0, count - 1, 64).astype(int))
        values = Windows(some, self.until[some]).gather(self.panel, self.panel.target, lag + 500, 0)[..., 0]
        changes = values[:, lag:] - values[:, :-lag]
        changes -= metrics.known_mean(changes, 1)[:, None]
        changes = np.nan_to_num(metrics.ratio(changes, np.sqrt(metrics.known_mean(changes**2, 1))[:, None]))
        own = np.sum(changes**2)
        correlation = (np.sum(changes.sum(0) ** 2) - own) / (own * (len(some) - 1) + 1e-9)
        return float(count ** -np.clip(correlation, 0, 1))

    @property
    def independent_horizons(self) -> float:
        """How many horizons the windows hold end to end, counting series that move together as few."""
        return self.values * self.distinct / self.config.horizon

    def only(self, chosen: np.ndarray) -> "ValidationSet":
        some = replace(self, windows=self.windows[chosen], actual=self.actual[chosen])
        vars(some)["scale"] = self.scale[chosen]  # already worked out
        return some

    def losses(self, point: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
        """One figure a window, for point and intervals together, by which weights and models are chosen."""
        scale = self.scale if np.isfinite(self.scale).any() else np.ones_like(self.scale)
        miss, levels = (self.actual - point) / scale, self.config.levels
        squared = self.config.point == "mean"
        loss = (
            np.sqrt(metrics.known_mean(miss**2, (1, 2)))
            if squared
            else metrics.known_mean(np.abs(miss), (1, 2))
        )
        if levels:
            loss = loss / 2 + metrics.known_mean(
                metrics.pinball(self.actual, quantiles, levels) / scale, (1, 2)
            )
        # A few series that were nearly flat in training must not decide for all the rest.
        return ORDINARY_LOSS * np.log1p(loss / ORDINARY_LOSS)

    def loss(self, prediction: "Prediction") -> float:
        """The mean of `losses`."""
        return float(np.nanmean(self.losses(prediction.point, prediction.quantiles)))

    def scores(self, point: np.ndarray, quantiles: np.ndarray | None = None) -> Scores:
        errors = metrics.point_errors(self.actual, point, quantiles, self.config.levels, self.scale)
        found = metrics.overall(errors, self.windows.series)
        coverage = {"raw_coverage": found["coverage"]} if "coverage" in errors else {}
        return {name: found[name] for name in ("mase", "mae", "rmse")} | coverage


def say_if_beaten(scores: dict[str, Scores], config: ModelConfig) -> None:
    """Warn if a baseline beat the model. `scores` has the model's first, then the baselines'."""
    measure = "rmse" if config.point == "mean" else "mase"
    if any(found[measure] is None for found in scores.values()):
        measure = "mae"
    errors = {name: round(found[measure] or 0, 6) for name, found in scores.items()}
    if (
        errors
        and errors[best := min(errors, key=errors.__getitem__)] < 0.999 * errors[name := next(iter(errors))]
    ):
        log.warning(
            f"{name} lost to {best} on validation: {measure.upper()} {errors[name]:.4g} against "
            f"{errors[best]:.4g}. `zoo compare` tests models on more windows."
        )
