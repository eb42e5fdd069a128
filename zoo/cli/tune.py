"""`zoo tune`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

import zoo
from zoo.atomic import refuse_to_replace
from zoo.cli.shared import Config, Data, Json, print_json, print_table, with_options
from zoo.evaluation.options import TuneOptions
from zoo.messages import log
from zoo.urls import without_credentials

TRIALS_SHOWN = 5


@with_options(TuneOptions, without=("task", "label"))
def tune(
    data: Data = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The config to write. The trials are kept beside it.")
    ] = Path("tuned.toml"),
    config: Config = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Search a model's settings, and write the best as a config. Run it again to go on after a stop."""
    from zoo.evaluation.tuning import describe

    refuse_to_replace(output, config)
    result = zoo.tune(data, output, **options)
    if json:
        print_json(result.figures())
    else:
        complete = sorted(
            (one for one in result.trials if one["state"] == "complete"), key=lambda one: one["loss"]
        )
        rows = ([one["loss"], describe(one["changes"])] for one in complete[:TRIALS_SHOWN])
        print_table(["validation loss", "settings"], rows, f"The best of {len(result.trials)} trials")
        print(f"The defaults reach {result.default_loss:.4g}. A small gain on that may be luck.")
    source = [without_credentials(data)] if data else []
    query = ["--query", "QUERY"] if options.get("query") else []
    command = shlex.join(["zoo", "train", *source, *query, "--config", str(output)])
    log.info(f"Wrote {output}. Next: {command}")
