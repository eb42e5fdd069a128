"""`train`: from a user's data and options to a `Run`, by the steps of docs/architecture.md."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from zoo.api.assembly import forecaster_run
from zoo.api.classify import train_classifier
from zoo.api.configuration import configured
from zoo.api.finetune import fine_tune_run
from zoo.api.run import Run
from zoo.data.cases import from_array
from zoo.data.options import DataOptions
from zoo.data.panel import Panel
from zoo.data.reading import read
from zoo.keywords import TrainCommandKeywords
from zoo.messages import InputError, listed, log
from zoo.plugin.registry import registry
from zoo.runtime import folder
from zoo.tasks.forecast import totals
from zoo.tasks.forecast.validation import say_if_beaten
from zoo.training import planning
from zoo.training.options import RunningOptions, TrainOptions
from zoo.training.resources import Callback, Resources
from zoo.training.seeding import restoring_random_state
from zoo.training.session import Session
from zoo.types import Data, Frame


def train(
    data: Data[Frame] | None = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    from_run: Run | str | Path | None = None,
    config: Run | str | Path | None = None,
    new_folder: bool = False,
    callbacks: Sequence[Callback] = (),
    **options: Unpack[TrainCommandKeywords],
) -> Run[Frame]:
    """Train a model, validate and calibrate it, and convert it to ONNX.

    Args:
        data: A path or URL, a pandas or polars table, or a NumPy array. Default: a generated demo set.
        out: A folder to save the run in. Without this or `new_folder`, nothing is saved.
        overwrite: Replace a run that is in `out`.
        from_run: A run to fine-tune on `data`.
        config: A TOML file of options, or a run whose options to repeat. Keywords take precedence.
        new_folder: Without `out`, save the run in a new folder under `runs/`.
        callbacks: Each is called at every validation, with a dict of the `model`, `step`, `training_loss`
            and `validation_loss`.
        **options: Such as `horizon`, `model` and `future`. With an array of cases, `label` is an array too.

    Returns:
        The trained run.

    Example:
        >>> run = zoo.train("sales.csv", model="tcn", horizon=12, out="runs/sales")
        >>> run.forecast()
    """
    asked = configured(config, options, data)
    source: Any = data
    if np.ndim(asked.get("label", "")):
        source = from_array(data, asked.pop("label"))
        asked.setdefault("task", "classify")
    session = Session(RunningOptions.take(asked), out, callbacks)
    given = TrainOptions.parse(asked)
    if out is not None and session.chief:
        _check_out(Path(out), overwrite, data)
    if from_run is None:
        check_task(given)
    with restoring_random_state(), session:
        if from_run is not None:
            run = fine_tune_run(from_run, source, given, session)
        elif given.task == "forecast":
            run = train_forecaster(source, given, session)
        else:
            run = train_classifier(source, given, session)
        if run.signature.task == "forecast":
            say_if_beaten(run.manifest.summary.validation, run.manifest.config)
        if (out is not None or new_folder) and session.chief:
            run.save(out, overwrite)
    return run


def train_forecaster(data: Any, given: TrainOptions, session: Session) -> Run:
    """Read the data, and train on it with the session's checkpoint, devices and time limit."""
    options = planning.with_model_defaults(given)
    panel = read_training_data(data, options)
    return train_panel(panel, options, session.started, data, resources=session.begin(options, panel))


def read_training_data(data: Any, options: DataOptions) -> Panel:
    """Step 1: read any table into a panel, and say what was guessed."""
    if data is None:
        from zoo.data.demo import demo_table

        log.info("No data was given, so this uses a generated demo set: the monthly sales of some shops.")
        data = demo_table()
    panel = read(data, options)
    for note in panel.notes:
        log.info(note)
    return panel


def train_panel(
    panel: Panel,
    options: TrainOptions,
    started: float,
    source: Any,
    convert: bool = True,
    resources: Resources | None = None,
) -> Run:
    """The steps after reading, which backtests share. Without `convert`, the run predicts on TensorFlow."""
    resources = resources or Resources().within(options.time_limit, started)

    # Step 2: settle every default.
    panel, config = totals.plan(panel, options)

    # Steps 3 to 5: hold out, fit the members, combine and calibrate. Only now does TensorFlow load.
    from zoo.tasks.forecast import fit

    with restoring_random_state():
        trained = fit.train(panel, config, options, resources)

    # Step 6: convert to ONNX, verify, and gather the run's files.
    return forecaster_run(trained, options, started, source, convert)


def check_task(options: TrainOptions) -> None:
    """Refuse a label without a task that has one, and a model that cannot do the task."""
    if options.label and options.task == "forecast":
        raise InputError(
            "--label goes with --task classify or --task regress. To forecast a column, use --target."
        )
    if options.model == planning.AUTO:
        return
    tasks = registry().models[options.model].tasks
    if options.task not in tasks:
        able = [model.name for model in registry().models.usable() if options.task in model.tasks]
        raise InputError(
            f"The model {options.model!r} can {' and '.join(tasks)}, but not {options.task}. "
            f"Change --task, or choose from: {listed(able, 30)}."
        )


def _check_out(out: Path, overwrite: bool, data: object) -> None:
    folder.check_free(out, overwrite)
    if data is None and folder.is_run(out) and not folder.read_manifest(out)[0].demo:
        raise InputError(f"Give the data to train on. Without it, a demo would replace the run {out}.")
