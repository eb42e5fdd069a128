"""`zoo.backtest`: forecast from earlier cutoffs, and compare with what happened."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from zoo.api.run import Run
from zoo.data.output import target_column, to_table
from zoo.distributed.jobs import on_cluster, run_jobs
from zoo.evaluation.accuracy import Accuracy
from zoo.evaluation.coverage import coverage_notes
from zoo.evaluation.folds import Folds
from zoo.evaluation.options import BacktestOptions
from zoo.evaluation.setup import BacktestSetup, fit, forecast, join, prepare
from zoo.evaluation.tables import kind_of
from zoo.keywords import BacktestKeywords
from zoo.report.scorecard import Predicted
from zoo.runtime import baseline
from zoo.runtime.predictor import quantile_columns
from zoo.training.options import TrainOptions
from zoo.types import Data, Frame, Frame_co


@dataclass(frozen=True)
class Backtest(Accuracy[Frame_co]):
    """The result of `zoo.backtest`."""

    setup: BacktestSetup = field(repr=False)

    def forecasts(self) -> Frame_co:
        """Every forecast: `unique_id, ds, cutoff, step, y, forecast`, quantiles, and `seasonal_naive`."""
        card = self.card
        windows, (point, quantiles) = card.windows, card.forecasts[card.model]
        each, count = card.actual[0].size, len(windows)
        ahead = card.steps.repeat(card.actual.shape[2])
        columns = {
            "cutoff": card.panel.times(windows.series, windows.origins - 1).repeat(each),
            "step": np.tile(ahead, count),
            **target_column(card.panel.schema.targets, count * each),
        }
        columns |= {"y": card.actual.ravel(), "forecast": point.ravel()}
        if quantiles is not None:
            for name, index in quantile_columns(card.levels, self.setup.config.point).items():
                columns[name] = quantiles[..., index].ravel()
        columns["seasonal_naive"] = card.forecasts[baseline.NAME].point.ravel()
        steps = (windows.origins[:, None] + (ahead - 1)).ravel()
        rows = self.setup.folds.scored.repeat(card.actual.shape[2])
        columns = {name: values[rows] for name, values in columns.items()}
        return to_table(card.panel, windows.series.repeat(each)[rows], steps[rows], columns, self.like)

    def _about(self) -> dict[str, Any]:
        return {"model": self.card.model, "trained_anew": self.setup.run is None, **self.setup.about()}


def backtest(
    data: Data[Frame] | None = None, run: Run | str | Path | None = None, **options: Unpack[BacktestKeywords]
) -> Backtest[Frame]:
    """Test a model from rolling cutoffs, beside seasonal naive.

    Args:
        data: A path or a table. Default: the demo set.
        run: A saved run, which is tested as it is on data that is newer than it. Otherwise a model is
            trained before the first cutoff, with the run's options or with those given here.
        **options: Such as `folds`, `stride` and `refit`, and those of training.

    Returns:
        The errors `overall` and `by` step, series or column, and all the `forecasts()`.

    Example:
        >>> zoo.backtest("sales.csv", model="ets", horizon=7, folds=4).overall["ets"]["mase"]
    """
    chosen = BacktestOptions.parse(options)
    setup = prepare(data, run, chosen)
    if setup.run:
        predicted = forecast(setup.run.predictor, setup.folds)
    else:
        parts = setup.folds.apart() if chosen.refit else [setup.folds]
        jobs = [partial(_fit_and_forecast, part, setup.options) for part in parts]
        with on_cluster(chosen.cluster):
            predicted = join(list(run_jobs(jobs)), setup.folds)
    card = setup.scorecard({setup.model: predicted})
    return Backtest(card, setup.notes + coverage_notes(card), kind_of(data), setup)


def _fit_and_forecast(folds: Folds, options: TrainOptions) -> Predicted:
    return forecast(fit(folds, options).predictor, folds)
