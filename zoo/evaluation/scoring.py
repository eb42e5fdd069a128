"""`zoo.score`: the errors of a forecast file against what then happened."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from zoo.api.run import Run, load
from zoo.data import hierarchy
from zoo.data.history import all_joined, on_one_clock
from zoo.data.ingest.frames import is_pandas
from zoo.data.ingest.table import Table
from zoo.data.options import DataOptions, FileOptions
from zoo.data.panel import Panel
from zoo.data.reading import read
from zoo.data.timeline.placing import own_grid
from zoo.evaluation.accuracy import Accuracy
from zoo.evaluation.coverage import coverage_notes
from zoo.evaluation.forecast_file import (
    ForecastFile,
    id_columns,
    open_forecasts,
    read_forecasts,
    target_names,
)
from zoo.evaluation.matching import matched
from zoo.evaluation.options import ScoreOptions
from zoo.evaluation.tables import kind_of
from zoo.keywords import ScoreKeywords
from zoo.messages import InputError, flags, log
from zoo.report.scorecard import Scorecard
from zoo.types import Data, Frame, Frame_co

COARSER = 2.5  # times the readings: a quarter's forecast against one month's, less some error


@dataclass(frozen=True)
class Score(Accuracy[Frame_co]):
    """The result of `zoo.score`."""


def score(
    forecast: Data[Any],
    actuals: Data[Frame],
    run: Run | str | Path | None = None,
    **options: Unpack[ScoreKeywords],
) -> Score[Frame]:
    """Judge a table of forecasts, whoever made it, on those of its steps that have a reading.

    Args:
        forecast: A path or a table with ids, times and a `forecast` column, and perhaps quantiles.
        actuals: The readings. Those from before the forecast give MASE and seasonal naive.
        run: Read `actuals` as this run's data was read, and add the history that it holds.
        **options: Such as `column`, and those that say how to read `actuals`.

    Returns:
        The errors `overall`, and `by` step, series or id column.

    Example:
        >>> zoo.score("last-week.csv", "sales.csv").by("region")
    """
    chosen = ScoreOptions.parse(options)
    run = run if run is None or isinstance(run, Run) else load(run)
    table = open_forecasts(forecast, chosen)
    panel = _read_for(run, actuals, chosen) if run else _read(actuals, table, chosen)
    file = read_forecasts(table, chosen, panel.schema)
    season = chosen.season or (
        run.manifest.config.season if run else next(iter(panel.schema.grid.seasons), 1)
    )
    cumulative = chosen.cumulative or bool(run and run.signature.cumulative)
    card, notes = matched(file, _with_totals(panel, file), season, cumulative)
    _refuse_mismatch(card, file, steps_known=bool(run or chosen.freq), named=bool(chosen.column))
    for note in *file.rows.table.notes, *notes:
        log.info(note)
    return Score(card, (*notes, *coverage_notes(card)), kind_of(forecast if is_pandas(forecast) else actuals))


def _refuse_mismatch(card: Scorecard, file: ForecastFile, steps_known: bool, named: bool) -> None:
    """Stop where the figures would be those of the wrong column, or of months against days."""
    known, name = np.isfinite(card.actual), file.rows.table.name
    actual, point = card.actual[known], card.forecasts[card.model].point[known]
    if not named and card.model in card.panel.schema.targets and (point == actual).all():
        raise InputError(
            f"The column {card.model!r} of {name} holds the readings themselves. Name the forecast with "
            "--column."
        )
    # The times of a forecast one step ahead do not show how long that step is.
    one_step = len(card.steps) == 1 and len(file.rows) <= len(file.rows.ids) * card.actual.shape[2]
    if one_step and not steps_known and np.abs(point).sum() > COARSER * np.abs(actual).sum():
        raise InputError(
            f"{name} has one step of each series, and far larger values than the readings "
            f"({card.panel.schema.grid}). Say how long that step is with --freq, and if need be --aggregate."
        )


def _read(actuals: Any, forecasts: Table, options: ScoreOptions) -> Panel:
    """What the options leave open about the readings, a forecast that zoo wrote may tell."""
    given = DataOptions(**{name: getattr(options, name) for name in DataOptions.model_fields})
    given = given.replace(
        id=given.id or id_columns(forecasts), target=given.target or target_names(forecasts)
    )
    try:
        panel = read(actuals, given)
    except InputError as error:
        if given.freq or "frequency is unknown" not in str(error):
            raise
        # Only one step has passed so far.
        grid = own_grid(read_forecasts(forecasts, options, None).rows)
        panel = read(actuals, given.replace(freq=grid.freq if grid else "1d"))
    for note in panel.notes:
        log.info(note)
    return panel


def _read_for(run: Run, actuals: Any, options: ScoreOptions) -> Panel:
    run.signature.require("forecast")
    if settled := options.model_fields_set & (
        DataOptions.model_fields.keys() - FileOptions.model_fields.keys()
    ):
        raise InputError(
            f"The run {run.name} has its own columns. Leave out {flags(sorted(settled))} or --run."
        )
    panel = run.predictor.read(actuals, options)
    return all_joined(run.last_window, panel) if on_one_clock(run.last_window, panel) else panel


def _with_totals(panel: Panel, file: ForecastFile) -> Panel:
    """Forecasts of totals are compared with the sums of the readings."""
    levels = file.labels(hierarchy.LEVEL)
    if levels is None or hierarchy.GRAND_TOTAL not in levels or hierarchy.LEVEL in panel.schema.id:
        return panel
    return hierarchy.with_totals(panel, hierarchy.parse_levels(dict.fromkeys(levels), panel.schema.id))
