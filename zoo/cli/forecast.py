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
        Path | None, typer.Option(help="A table of the covariates that are known ahead.")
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
    check_outputs([data, future_data], opened, output, plot=plot)
    if template:
        if output and output.exists():
            raise InputError(
                f"{output} exists, and may have been filled in. Delete it, or choose another name."
            )
        emit(opened.template(data, **options), output)
        return
    with closing(opened.forecast_shards(data, future_data, cluster, **options)) as shards:
        rows, more = next(shards), next(shards, None)
        if plot:
            from zoo.report.forecast import draw_forecast

            draw_forecast(rows, plot)
        if more is None:
            log.info(rows.describe())
            emit(rows.table(), output)
        else:
            _write(chain([rows, more], shards), output)


def _write(shards: Iterable["Forecast"], output: Path | None) -> None:
    from zoo.data.output import write_tables

    series = rows = 0

    def tables() -> Iterator[Any]:
        nonlocal series, rows
        for shard in shards:
            if len(shard.series) and not rows:
                log.info(f"The first shard: {shard.describe()}")
            series, rows = series + len(shard.panel), rows + len(table := shard.table())
            yield table

    write_tables(tables(), output)
    log.info(f"Wrote {rows:,} rows for {series:,} series" + (f" to {output}." if output else "."))
