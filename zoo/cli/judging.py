"""What the commands that judge a model share: which run they test, and how they print errors."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from zoo.cli.shared import emit, open_run, print_errors, print_json, print_table
from zoo.data.options import FileOptions
from zoo.messages import InputError, log
from zoo.training.options import TrainOptions

if TYPE_CHECKING:
    from zoo.api.run import Run
    from zoo.evaluation.accuracy import Accuracy

STEPS_SHOWN, SERIES_SHOWN = 8, 5

By = Annotated[
    str | None,
    typer.Option(help="Print the errors by series, step, target, level, or an id or static column."),
]
TestedRun = Annotated[
    Path | None,
    typer.Option(
        "--run", help="The run's folder or name. Default: the latest, unless training options are given."
    ),
]


def run_to_test(given: Path | None, data: str | None, options: dict[str, Any]) -> "Run | None":
    """The named run, or else the latest; or `None` if a model is to be trained from the options."""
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


def show_accuracy(result: "Accuracy", by: str | None, json: bool) -> None:
    if json:
        print_json(result.figures(by))
    elif by:
        emit(result.by(by), None)
    else:
        _summarise(result)


def _summarise(result: "Accuracy") -> None:
    import numpy as np

    from zoo.data.hierarchy import LEVEL, has_totals
    from zoo.metrics import HEADINGS
    from zoo.report.chart import series_name

    card, metric = result.card, result.card.metric
    print_errors(result.overall, f"{len(card.windows):,} windows of {len(card.series):,} series")
    if has_totals(card.panel):
        levels = result.by(LEVEL)
        print_table(["model", LEVEL, *HEADINGS.values()], levels.iter_rows(), "By level")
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
        log.info(f"{flat:,} series have no change from season to season before their cutoff, and so no MASE.")
