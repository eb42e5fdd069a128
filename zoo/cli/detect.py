"""`zoo detect`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import zoo
from zoo.cli.shared import (
    Config,
    Data,
    Output,
    Overwrite,
    Plot,
    Report,
    check_outputs,
    emit,
    open_run,
    print_json,
    print_table,
    with_options,
)
from zoo.messages import InputError, log
from zoo.tasks.detect.options import DetectOptions

EVENTS_SHOWN = 20


@with_options(DetectOptions)
def detect(
    data: Data = None,
    run: Annotated[
        Path | None,
        typer.Option(help="A saved scorer, or a forecaster. Default: learn from the start of DATA."),
    ] = None,
    output: Output = None,
    events: Annotated[
        Path | None, typer.Option(help="A file for the events: start, end, peak and cause.")
    ] = None,
    windows: Annotated[
        str | None, typer.Option(help="Labelled anomalies to measure against: a table of start and end.")
    ] = None,
    plot: Plot = None,
    report: Report = None,
    out: Annotated[
        Path | None, typer.Option(help="Save the scorer in this folder, to export or serve.")
    ] = None,
    overwrite: Overwrite = False,
    config: Config = None,
    json: Annotated[bool, typer.Option("--json", help="Print the figures and events as JSON.")] = False,
    **options: Any,
) -> None:
    """Score each point and stretch by how unlike normal data it is, and list the events."""
    opened = open_run(run) if run else None
    if output and events and output.resolve() == events.resolve():
        raise InputError(f"-o and --events both name {output}. Give each its own file.")
    check_outputs([data, windows, config], opened, output, events)
    found = zoo.detect(
        data, run=opened, windows=windows, out=out, overwrite=overwrite, plot=plot, report=report, **options
    )
    figures, listing = found.figures(), found.points.event_table()
    log.info(
        f"Found {figures['events']:,} event(s) in {figures['scored']:,} points, with a budget of one false "
        f"event in {1 / figures['rate']:,.0f} steps of a series."
    )
    if figures["unscored"]:
        log.info(
            f"{figures['unscored']:,} reading(s) have too little before them to be judged, and no score."
        )
    if found.scores:
        said = (f"{name} {value:.3f}" for name, value in found.scores.items() if value is not None)
        log.info(f"Events against the labelled windows: {', '.join(said)}.")
    if events:
        emit(listing, events)
    if output or not (json or sys.stdout.isatty()):
        emit(found.points.table(), output)
    if json:
        print_json(figures | {"events": listing.to_dicts()})
    elif len(listing) and (output or sys.stdout.isatty()):
        highest = listing.top_k(EVENTS_SHOWN, by="score").sort("unique_id", "start")
        title = (
            "Events"
            if len(listing) <= EVENTS_SHOWN
            else f"The {EVENTS_SHOWN} highest events; --events FILE has all"
        )
        print_table(highest.columns, highest.iter_rows(), title)
    if out:
        log.info(f"Saved the scorer {out}. `zoo detect`, `zoo export` and `zoo serve` take it as --run.")
