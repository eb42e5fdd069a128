"""`zoo compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import zoo
from zoo.cli.judging import By
from zoo.cli.shared import (
    Config,
    Data,
    Json,
    Plot,
    check_outputs,
    emit,
    print_json,
    print_table,
    with_options,
    write_pictures,
)
from zoo.evaluation.options import CompareOptions


@with_options(CompareOptions, without=("task", "label", "episodes", "model"))
def compare(
    data: Data = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--models", "--model", help="Names from `zoo models`, or auto. Default: every model."),
    ] = None,
    run: Annotated[
        list[Path] | None,
        typer.Option(help="A saved run to test as it is, on data newer than it. May be repeated."),
    ] = None,
    by: By = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A table for the leaderboard.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="The HTML page to write. Default: a new one under runs/.")
    ] = None,
    plot: Plot = None,
    config: Config = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Backtest several models or saved runs on the same folds of DATA, and rank them."""
    import polars as pl

    from zoo.report.judging import leaderboard_table
    from zoo.runtime.folder import new_folder

    check_outputs([data, config, *(run or ())], None, output, plot=plot, report=report)
    configured = options.pop("model", None)
    result = zoo.compare(data, models or configured, run, **options)
    if json:
        print_json(result.figures(by))
    elif by:
        emit(result.by(by), None)
    else:
        table = leaderboard_table(result.metric, result.leaderboard)
        print_table(table.header, table.rows)
    if output:
        emit(pl.DataFrame(result.leaderboard), output)
    write_pictures(result, report or new_folder("compare") / "report.html", plot)
