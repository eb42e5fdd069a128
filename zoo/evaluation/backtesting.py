"""`zoo.backtest`: forecast from earlier cutoffs, and compare with what happened."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from zoo import metrics
from zoo.api.run import Run
from zoo.data.ingest.frames import is_pandas
from zoo.data.ingest.table import as_label
from zoo.data.output import series_table, target_column, to_table
from zoo.distributed.jobs import on_cluster, run_jobs
from zoo.evaluation.folds import Folds
from zoo.evaluation.options import BacktestOptions
from zoo.evaluation.setup import BacktestSetup, fit, forecast, join, prepare
from zoo.report.scorecard import Figures, Predicted, Scorecard
from zoo.runtime import baseline
from zoo.runtime.manifest import Scores
from zoo.runtime.predictor import quantile_columns
from zoo.training.options import TrainOptions


@dataclass(frozen=True)
class Backtest:
    """The result of `zoo.backtest`. Its tables are of the kind that the data was."""

    setup: BacktestSetup = field(repr=False)
    card: Scorecard = field(repr=False)
    like: object = field(repr=False)
    overall: dict[str, Scores]
    """Each metric, for the model and for seasonal naive."""

    def by_step(self) -> Any:
        """A row for each model and step."""
        return self._plain_table(self._stacked(self.card.by_step, step=self.card.steps))

    def by_target(self) -> Any:
        targets = np.array(self.card.panel.schema.targets)
        return self._plain_table(self._stacked(self.card.by_target, target=targets))

    def by_series(self) -> Any:
        """A row for each model, series and target."""
        card = self.card
        series = np.tile(card.series.repeat(card.actual.shape[2]), len(card.forecasts))
        columns = self._stacked(card.by_series, **self._targets_of_series())
        return series_table(card.panel, series, columns, self.like)

    def forecasts(self) -> Any:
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
        return to_table(card.panel, windows.series.repeat(each), steps, columns, self.like)

    def figures(self) -> dict[str, Any]:
        """Everything but the forecasts, as `--json` prints it."""
        card, targets = self.card, self.card.panel.schema.targets
        ids = np.array([as_label(name) for name in card.panel.ids[card.series]]).repeat(len(targets))
        tables = {
            "by_step": self._stacked(card.by_step, step=card.steps),
            "by_target": self._stacked(card.by_target, target=np.array(targets)),
            "by_series": self._stacked(card.by_series, unique_id=ids, **self._targets_of_series()),
        }
        about = {"model": card.model, "trained_anew": self.setup.run is None, **self.setup.about()}
        return (
            about | {"overall": self.overall} | {name: _records(columns) for name, columns in tables.items()}
        )

    def report(self, path: str | Path) -> None:
        """Write a self-contained HTML page."""
        from zoo.report.judging import backtest_report
        from zoo.report.page import write_page

        write_page(backtest_report(self.card, self.setup.notes), path)

    def plot(self, path: str | Path) -> None:
        """Draw a typical series, the best and the worst, in a PNG or SVG file."""
        from zoo.report.accuracy import examples
        from zoo.report.image import draw_charts

        draw_charts(examples(self.card), path, f"Backtest of {self.card.model}")

    def _stacked(self, scored: Any, **keys: np.ndarray) -> Figures:
        """The columns of a table with a block of rows for each model."""
        found = {model: scored(model) for model in self.card.forecasts}
        blank = np.full(found[self.card.model]["mae"].size, np.nan)
        columns = {"model": np.array(list(found)).repeat(len(blank))}
        columns |= {name: np.tile(values, len(found)) for name, values in keys.items()}
        return columns | {
            name: np.concatenate([figures.get(name, blank).ravel() for figures in found.values()])
            for name in metrics.HEADINGS
        }

    def _targets_of_series(self) -> Figures:
        targets = self.card.panel.schema.targets
        return target_column(targets, len(self.card.series) * len(targets))

    def _plain_table(self, columns: Figures) -> Any:
        if is_pandas(self.like):
            import pandas as pd

            return pd.DataFrame(columns)
        import polars as pl

        return pl.DataFrame(columns, nan_to_null=True)


def backtest(data: Any = None, run: Run | str | Path | None = None, **options: Any) -> Backtest:
    """Test a model from rolling cutoffs. For the options, see `zoo backtest --help`.

    A `run` is tested as it is on data that is newer than it. Otherwise a model is trained before the
    first cutoff, with the run's options or with those given here.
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
    like = data.head(0) if is_pandas(data) else None
    return Backtest(setup, card, like, {model: card.overall(model) for model in card.forecasts})


def _fit_and_forecast(folds: Folds, options: TrainOptions) -> Predicted:
    return forecast(fit(folds, options).predictor, folds)


def _records(columns: Figures) -> list[dict[str, Any]]:
    cells = [
        np.where(np.isfinite(values), values, np.array(None)) if values.dtype.kind == "f" else values
        for values in columns.values()
    ]
    return [
        dict(zip(columns, row, strict=True)) for row in zip(*(cell.tolist() for cell in cells), strict=True)
    ]
