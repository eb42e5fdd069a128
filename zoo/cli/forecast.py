"""`zoo forecast`."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from zoo.cli.shared import Data, Output, Plot, RunFolder, check_outputs, emit, open_run, with_options
from zoo.messages import InputError, log
from zoo.runtime.options import ForecastOptions

if TYPE_CHECKING:
    from zoo.runtime.predictor import Forecast


@with_options(ForecastOptions)
def forecast(
    data: Data = None,
    run: RunFolder = None,
    future_data: Annotated[
        str | None, typer.Option(help="The plan: covariates that are known ahead, and any new products.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(help="Another plan, to show the effect of --future-data beside.")
    ] = None,
    template: Annotated[
        bool, typer.Option("--template", help="Write the table to fill in for --future-data.")
    ] = False,
    output: Output = None,
    plot: Plot = None,
    cluster: Annotated[
        str | None, typer.Option(help="Spread the series with Ray: local, or a cluster's address.")
    ] = None,
    **options: Any,
) -> None:
    """Forecast past the end of DATA, by default the training data."""
    opened = open_run(run, data)
    check_outputs([data, future_data, against], opened, output, plot=plot)
    if template:
        if output and output.exists():
            raise InputError(
                f"{output} exists, and may have been filled in. Delete it, or choose another name."
            )
        emit(_table(opened.template_rows(data, **options), output), output)
        log.info("Prices, and other columns that are always above zero, hold their last known value.")
    elif against:
        _show(opened.forecast_rows(data, future_data, against, **options), (), output, plot)
    else:
        with closing(opened.forecast_shards(data, future_data, cluster, **options)) as shards:
            _show(next(shards), shards, output, plot)


def _show(rows: "Forecast", others: Iterable["Forecast"], output: Path | None, plot: Path | None) -> None:
    """Draw and write a forecast, which may go on in other shards."""
    if plot:
        from zoo.report.forecast import draw_forecast

        draw_forecast(rows, plot)
    others = iter(others)
    if (second := next(others, None)) is None:
        log.info(rows.describe())
        emit(_table(rows, output), output)
    else:
        _write(chain([rows, second], others), output)


def _table(rows: "Forecast", output: Path | None) -> Any:
    """In a workbook the id columns come first, as a planner filters by them, and the joined id last."""
    table = rows.table()
    if output is None or output.suffix.lower() != ".xlsx" or not rows.panel.keys:
        return table
    first = [name for name in rows.panel.keys if name in table.columns]
    return table.select(sorted(table.columns, key=lambda name: (name not in first, name == "unique_id")))


def _write(shards: Iterable["Forecast"], output: Path | None) -> None:
    from zoo.data.output import write_tables

    series = rows = 0

    def tables() -> Iterator[Any]:
        nonlocal series, rows
        for shard in shards:
            if len(shard.series) and not rows:
                log.info(f"The first shard: {shard.describe()}")
            series, rows = series + len(shard.panel), rows + len(table := _table(shard, output))
            yield table

    write_tables(tables(), output)
    log.info(f"Wrote {rows:,} rows for {series:,} series" + (f" to {output}." if output else "."))
