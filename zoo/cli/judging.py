"""Which run `backtest` and `explain` test."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from zoo.cli.shared import open_run
from zoo.data.options import FileOptions
from zoo.messages import InputError
from zoo.training.options import TrainOptions

if TYPE_CHECKING:
    from zoo.api.run import Run

TestedRun = Annotated[
    Path | None,
    typer.Option(
        "--run", help="The run's folder or name. Default: the latest, unless training options are given."
    ),
]


def run_to_test(given: Path | None, data: str | None, options: dict[str, Any]) -> "Run | None":
    """`None` means that a model is to be trained from the options."""
    if given is not None:
        return open_run(given, data)
    if options.keys() & TrainOptions.model_fields.keys() - FileOptions.model_fields.keys():
        return None
    from zoo.runtime.folder import find_run, read_manifest

    try:
        latest = find_run()
    except InputError:
        return None
    return None if data and read_manifest(latest)[0].demo else open_run(latest, data)
