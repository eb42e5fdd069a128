"""`zoo compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import zoo
from zoo.cli.shared import Config, Data, Json, check_outputs, emit, print_json, print_table, with_options
from zoo.evaluation.options import CompareOptions
from zoo.messages import log


@with_options(CompareOptions, without=("task", "label", "episodes", "model"))
def compare(
    data: Data = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--models", "--model", help="Names from `zoo models`, or auto. Default: every model."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A table for the leaderboard.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="The HTML page to write. Default: a new one under runs/.")
    ] = None,
    config: Config = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Backtest several models on the same folds of DATA, and rank them."""
    import polars as pl

    from zoo.report.judging import leaderboard_table
    from zoo.runtime.folder import new_folder

    check_outputs([data, config], None, output, report=report)
    configured = options.pop("model", None)
    result = zoo.compare(data, models or configured, **options)
    if json:
        print_json(result.figures())
    else:
        table = leaderboard_table(result.metric, result.leaderboard)
        print_table(table.header, table.rows)
    if output:
        emit(pl.DataFrame(result.leaderboard), output)
    report = report or new_folder("compare") / "report.html"
    result.report(report)
    log.info(f"Wrote {report}.")
