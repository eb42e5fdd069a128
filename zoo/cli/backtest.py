"""`zoo backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import zoo
from zoo.cli.judging import TestedRun, run_to_test
from zoo.cli.shared import (
    Config,
    Data,
    Json,
    Plot,
    Report,
    check_outputs,
    emit,
    print_json,
    print_table,
    with_options,
)
from zoo.evaluation.options import BacktestOptions
from zoo.messages import log

if TYPE_CHECKING:
    from zoo.evaluation.backtesting import Backtest

STEPS_SHOWN, SERIES_SHOWN = 8, 5


@with_options(BacktestOptions, without=("task", "label", "episodes"))
def backtest(
    data: Data = None,
    run: TestedRun = None,
    by: Annotated[
        Literal["series", "step", "target"] | None, typer.Option(help="Print this whole table of errors.")
    ] = None,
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
    if json:
        print_json(result.figures())
    elif by:
        emit(getattr(result, f"by_{by}")(), None)
    else:
        _summarise(result)
    if output:
        emit(result.forecasts(), output)
    for path, write in (report, result.report), (plot, result.plot):
        if path:
            write(path)
            log.info(f"Wrote {path}.")


def _summarise(result: "Backtest") -> None:
    import numpy as np

    from zoo.metrics import HEADINGS
    from zoo.report.chart import series_name

    card, metric = result.card, result.card.metric
    rows = ([model, *scores.values()] for model, scores in result.overall.items())
    print_table(
        ["model", *HEADINGS.values()], rows, f"{len(card.windows):,} windows of {len(card.series):,} series"
    )
    shown = np.unique(np.linspace(0, len(card.steps) - 1, STEPS_SHOWN).round().astype(int))
    rows = ([model, *card.by_step(model)[metric][shown]] for model in card.forecasts)
    print_table(["steps ahead", *map(str, card.steps[shown])], rows, f"{HEADINGS[metric]} by step")
    errors = np.stack([card.by_series(model)[metric] for model in card.forecasts], axis=-1)
    own = errors[..., 0]
    if own.size > 1:
        worst = (divmod(at, own.shape[1]) for at in np.argsort(-own, axis=None)[:SERIES_SHOWN])
        rows = (
            [series_name(card.panel, card.series[row], target), *errors[row, target]] for row, target in worst
        )
        print_table(["series", *card.forecasts], rows, f"The highest {HEADINGS[metric]}")
    if flat := np.isnan(card.scale[np.unique(card.windows.series, return_index=True)[1]]).sum():
        log.info(
            f"{flat:,} series had not changed from season to season before their cutoff, and have no MASE."
        )
