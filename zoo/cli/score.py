"""`zoo score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import zoo
from zoo.cli.judging import By, show_accuracy
from zoo.cli.shared import Json, Plot, Report, check_outputs, emit, open_run, with_options, write_pictures
from zoo.evaluation.options import ScoreOptions


@with_options(ScoreOptions, without=("past", "future"))
def score(
    forecast: Annotated[str, typer.Argument(help="A table of forecasts, from zoo or from anywhere else.")],
    actuals: Annotated[str, typer.Argument(help="The readings. The options on columns describe this table.")],
    run: Annotated[
        Path | None, typer.Option(help="Read ACTUALS as this run's data was read, and add its history.")
    ] = None,
    by: By = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A table of the errors by series, or as --by says.")
    ] = None,
    report: Report = None,
    plot: Plot = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Judge the forecasts in FORECAST by the readings in ACTUALS, as far as those go."""
    reference = open_run(run) if run else None
    check_outputs([forecast, actuals], reference, output, plot=plot, report=report)
    result = zoo.score(forecast, actuals, reference, **options)
    show_accuracy(result, by, json)
    if output:
        emit(result.by(by or "series"), output)
    write_pictures(result, report, plot)
