"""`zoo train`."""

import contextlib
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import zoo
from zoo.cli.shared import Config, Data, Json, Overwrite, print_json, print_table, with_options
from zoo.messages import InputError, log
from zoo.training.options import TrainCommandOptions

if TYPE_CHECKING:
    from zoo.api.run import Run

HEADINGS = {"mase": "MASE", "raw_coverage": "coverage before calibration"}
PREVIEW_ROWS = 6


@with_options(TrainCommandOptions)
def train(
    data: Data = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. Default: a new one under runs/.")
    ] = None,
    overwrite: Overwrite = False,
    from_run: Annotated[Path | None, typer.Option("--from", help="A run to fine-tune on DATA.")] = None,
    config: Config = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Train a model, validate and calibrate it, and save it as a run."""
    run = zoo.train(data, out=out, overwrite=overwrite, from_run=from_run, new_folder=True, **options)
    if (path := run.path) is None:  # of several workers, only the chief saves and prints
        return
    signature = run.signature
    if json:
        about = {
            "run": path,
            "model": signature.model,
            "horizon": signature.horizon,
            "context": signature.context,
        }
        print_json(about | run.manifest.summary.model_dump())
    else:
        _summarise(run)
    place = shlex.quote(str(path))
    use = _next_command(run)
    log.info(
        f"Saved the run {path}. Next: zoo {use} --run {place}, or zoo export --run {place} --format onnx"
    )


def _next_command(run: "Run") -> str:
    signature = run.signature
    if signature.label:
        return "classify DATA"
    if not signature.continues:
        return "forecast DATA"
    lacking = signature.table.having("future") and (run.last_window.sizes == run.last_window.lengths).all()
    return "forecast --template -o future.csv" if lacking else "forecast"


def _summarise(run: "Run") -> None:
    from zoo.tasks.classify import predict

    summary, signature = run.manifest.summary, run.signature
    print(
        f"Trained {signature.model} on {summary.series:,} series: "
        f"{summary.steps:,} steps, {summary.seconds:.1f} s."
    )
    if signature.task == "forecast" and all(signature.nonnegative):
        print("Forecasts stop at zero, unless a series is heading straight through it; --min says otherwise.")
    for target, bounds in zip(signature.table.targets, signature.bounds, strict=False):
        if bounds.upper is not None and not bounds.upper_given:
            print(f"Forecasts of {target} stop at {bounds.upper:g}, as the data does; --max says otherwise.")
    if summary.validation:
        names = list(next(iter(summary.validation.values())))
        rows = ([model, *map(scores.get, names)] for model, scores in summary.validation.items())
        headings = [(predict.HEADINGS | HEADINGS).get(name, name) for name in names]
        print_table(["model", *headings], rows, f"{summary.windows:,} held out")
    if signature.task == "forecast" and signature.continues:
        _preview(run)


def _preview(run: "Run") -> None:
    """Print the first series' forecast, unless that needs covariates for the future."""
    import numpy as np

    window = run.last_window
    if window.lengths.any():
        needed = window if run.signature.totals else window.take(np.arange(1))
        with contextlib.suppress(InputError):
            first = run.predictor.forecast(needed).table()
            print_table(first.columns, first.head(PREVIEW_ROWS).iter_rows(), "The forecast begins")
