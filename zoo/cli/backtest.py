"""`zoo backtest`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import zoo
from zoo.cli.judging import By, TestedRun, run_to_test, show_accuracy
from zoo.cli.shared import (
    Config,
    Data,
    Json,
    Plot,
    Report,
    check_outputs,
    emit,
    with_options,
    write_pictures,
)
from zoo.evaluation.options import BacktestOptions


@with_options(BacktestOptions, without=("task", "label", "episodes"))
def backtest(
    data: Data = None,
    run: TestedRun = None,
    by: By = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A table of every forecast made.")
    ] = None,
    report: Report = None,
    plot: Plot = None,
    config: Config = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Forecast DATA from earlier cutoffs, and score the result beside seasonal naive."""
    tested = run_to_test(run, data, options)
    check_outputs([data, config], tested, output, plot=plot, report=report)
    result = zoo.backtest(data, tested, **options)
    show_accuracy(result, by, json)
    if output:
        emit(result.forecasts(), output)
    write_pictures(result, report, plot)
