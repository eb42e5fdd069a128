"""`zoo update`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import zoo
from zoo.cli.shared import (
    DATA_HELP,
    Json,
    Overwrite,
    Plot,
    Report,
    RunFolder,
    check_outputs,
    emit,
    open_run,
    print_errors,
    print_json,
    with_options,
    write_pictures,
)
from zoo.data.options import FileOptions
from zoo.messages import log

if TYPE_CHECKING:
    from zoo.evaluation.updating import Update

RETRAIN = 3  # the exit code; 1 and 2 are failures


@with_options(FileOptions)
def update(
    data: Annotated[str, typer.Argument(help=DATA_HELP)],
    run: RunFolder = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the next version. Default: it replaces the run.")
    ] = None,
    overwrite: Overwrite = False,
    check: Annotated[
        bool, typer.Option("--check", help=f"Exit with {RETRAIN} if the model should be trained again.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A table of the errors since training.")
    ] = None,
    report: Report = None,
    plot: Plot = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Take in the new readings of DATA: score the run's forecasts of them, recalibrate, and move on."""
    current = open_run(run, data)
    check_outputs([data], current, output, plot=plot, report=report)
    result = zoo.update(data, current.path, out=out, overwrite=overwrite, **options)
    if json:
        print_json(result.figures())
    else:
        _summarise(result)
    if output:
        emit(result.record(), output)
    write_pictures(result, report, plot)
    place = shlex.quote(str(result.run.path))
    log.info(
        f"Saved the next version in {place}." if result.changed else f"{place} has all these rows already."
    )
    if result.retrain:
        log.warning(
            f"Train this model again. {' '.join(result.reasons)} Next: `zoo train DATA --config {place}`"
        )
        if check:
            raise typer.Exit(RETRAIN)


def _summarise(result: "Update") -> None:
    if counts := [f"{name.replace('_', ' ')}: {count:,}" for name, count in result.counts.items() if count]:
        print(", ".join(counts).capitalize() + ".")
    if result.overall:
        print_errors(result.overall, "On the new readings")
        if len(result.run.signature.levels) > 1:
            print(f"The intervals are now {result.interval_factor:.2f} times as wide as after training.")
