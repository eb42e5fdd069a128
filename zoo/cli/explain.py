"""`zoo explain`."""

from typing import Any

import zoo
from zoo.cli.judging import TestedRun, run_to_test
from zoo.cli.shared import (
    Config,
    Data,
    Json,
    Output,
    Plot,
    check_outputs,
    emit,
    print_json,
    print_table,
    with_options,
)
from zoo.evaluation.options import ExplainOptions
from zoo.messages import log


@with_options(ExplainOptions, without=("task", "label", "episodes"))
def explain(
    data: Data = None,
    run: TestedRun = None,
    output: Output = None,
    plot: Plot = None,
    config: Config = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Show which covariates and parts of the history matter, by shuffling each on held-out windows."""
    import polars as pl

    from zoo.metrics import HEADINGS

    tested = run_to_test(run, data, options)
    check_outputs([data, config], tested, output, plot=plot)
    result = zoo.explain(data, tested, **options)
    if json:
        print_json(result.figures())
    else:
        title = f"The rise in {HEADINGS[result.metric]}, from {result.error:.4g}, when an input is shuffled"
        print_table(list(result.inputs[0]), (list(row.values()) for row in result.inputs), title)
    if output:
        emit(pl.DataFrame(result.inputs), output)
    if plot:
        result.plot(plot)
        log.info(f"Wrote {plot}.")
