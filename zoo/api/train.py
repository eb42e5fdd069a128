"""`train`: from a user's data and options to a `Run`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.api.configuration import configured
from zoo.api.run import Run, load
from zoo.data import store
from zoo.data.cases import from_array, read_cases
from zoo.data.fingerprint import data_hash
from zoo.data.hierarchy import without_totals
from zoo.data.ingest.frames import is_pandas
from zoo.data.panel import Panel
from zoo.data.reading import read
from zoo.data.urls import without_credentials
from zoo.messages import ExportError, InputError, listed, log
from zoo.plugin.registry import THIS_PROGRAM, registry
from zoo.runtime import folder, weights
from zoo.runtime.config import ModelConfig
from zoo.runtime.forecast_plan import with_recent_history
from zoo.runtime.manifest import RunManifest, Summary
from zoo.runtime.updating.state import training_end
from zoo.tasks.classify import plan
from zoo.tasks.forecast import inheritance, totals
from zoo.tasks.forecast.validation import say_if_beaten
from zoo.training import planning
from zoo.training.options import RunningOptions, TrainOptions
from zoo.training.resources import Callback, Resources
from zoo.training.session import Session

if TYPE_CHECKING:
    from zoo.tasks.forecast.fit import Trained


def train(
    data: Any = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    from_run: Run | str | Path | None = None,
    config: Run | str | Path | None = None,
    new_folder: bool = False,
    callbacks: Sequence[Callback] = (),
    **options: Any,
) -> Run:
    """Train on a path, a pandas or polars table, or a NumPy array; without one, on generated data.

    The options are those of `zoo train`, with underscores. The run is saved in `out`, or with
    `new_folder` under `runs/`, or else not at all.
    With an array of cases, `label` is an array too. `from_run` is a run to fine-tune.
    `config` is a TOML file of options, or a run whose options to repeat.
    """
    started = time.monotonic()
    options = configured(config, options)
    if np.ndim(options.get("label", "")):
        data = from_array(data, options.pop("label"))
        options.setdefault("task", "classify")
    session = Session(RunningOptions.take(options), out, callbacks)
    given = TrainOptions.parse(options)
    if out is not None and session.chief:
        folder.check_free(Path(out), overwrite)
    with session:
        if from_run is not None:
            run = _fine_tune(from_run, data, given, started, session)
        else:
            check_task(given)
            chosen = planning.with_model_defaults(given)
            if given.task == "forecast":
                panel = read_training_data(data, chosen)
                run = train_panel(panel, chosen, started, data, resources=session.begin(chosen, panel))
            else:
                run = _train_on_cases(data, given, started, session)
        if run.signature.task == "forecast":
            say_if_beaten(run.manifest.summary.validation, run.manifest.config)
        if (out is not None or new_folder) and session.chief:
            run.save(out, overwrite)
    return run


def check_task(options: TrainOptions) -> None:
    if options.label and options.task == "forecast":
        raise InputError(
            "--label goes with --task classify or --task regress. To forecast a column, use --target."
        )
    if options.model != planning.AUTO and options.task not in (
        tasks := registry().models[options.model].tasks
    ):
        able = [model.name for model in registry().models.usable() if options.task in model.tasks]
        raise InputError(
            f"The model {options.model!r} can {' and '.join(tasks)}, but not {options.task}. "
            f"Change --task, or choose from: {listed(able, 30)}."
        )


def read_training_data(data: Any, options: Any) -> Panel:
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
    """Train a forecaster. Unless it is `convert`ed to ONNX, it predicts on TensorFlow."""
    panel, config = totals.plan(panel, options)
    from zoo.tasks.forecast import fit

    trained = fit.train(panel, config, options, resources or Resources().within(options.time_limit, started))
    return _forecaster(trained, options, started, source, convert)


def _fine_tune(source: Any, data: Any, given: TrainOptions, started: float, session: Session) -> Run:
    parent = source if isinstance(source, Run) else load(source)
    parent.signature.require("forecast")
    if data is None:
        raise InputError(f"Give the data to fine-tune {parent.name} on.")
    chosen = inheritance.inherit_options(parent.manifest, given)
    panel = parent.read(data, given, any_length=True)
    config = inheritance.inherit_config(parent.manifest.config, panel)
    held_out = inheritance.hold_out_new(panel, training_end(parent.last_window, parent.files), config, chosen)
    carried = inheritance.Carried()
    if not held_out.values:
        carried = inheritance.carried_on(parent.manifest, parent.files, parent.predictor, panel)
    resources = session.begin(chosen, panel, parent.manifest.model_dump_json(), spreads=False)
    from zoo.tasks.forecast.finetune import fine_tune

    graph = Run(
        parent.manifest.replace(config=config), {**parent.files, **carried.calibration}
    ).graph  # a copy
    trained = fine_tune(graph, parent.manifest.summary, held_out, chosen, resources, parent.name)
    trained = replace(trained, summary=trained.summary.replace(**carried.summary))
    # A backtest trains anew with a run's options, so it keeps those that made its networks.
    run = _forecaster(trained, inheritance.recorded(parent.manifest), started, data)
    run.files = {**run.files, **carried.history}
    return run


def _forecaster(
    trained: "Trained", options: TrainOptions, started: float, source: Any, convert: bool = True
) -> Run:
    from zoo.tasks.forecast.report import training_report

    trained = totals.calibrate(trained)
    panel = without_totals(trained.held_out.panel)
    manifest = new_manifest(trained.graph.config, trained.summary, panel, options, started, source)
    context = trained.graph.signature.context
    files = {folder.WINDOW: store.panel_to_bytes(store.ending(with_recent_history(panel, context), context))}
    run = run_of(trained.graph, manifest, files, convert)
    files[folder.REPORT] = training_report(manifest, trained, run.predictor if run.onnx else None)
    return run


def _train_on_cases(data: Any, options: TrainOptions, started: float, session: Session) -> Run:
    candidates = plan.candidates(options)
    if data is None:
        raise InputError(f"--task {options.task} needs labelled data: a long table, or a .ts file.")
    cases = read_cases(data, options, options.label, options.task == "classify")
    config, context = plan.plan(cases, candidates[0])
    for note in *cases.panel.notes, *cases.cut(context):
        log.info(note)
    resources = session.begin(options, cases.panel, cases.labels.tolist(), spreads=False)
    from zoo.tasks.classify import fit as classifier_fit
    from zoo.tasks.classify.report import labelling_report

    candidates = [candidate.replace(context=context) for candidate in candidates]
    graph, summary, answers = classifier_fit.train(cases, config, candidates, resources)
    manifest = new_manifest(graph.config, summary, cases.panel, options, started, data)
    return run_of(graph, manifest, {folder.REPORT: labelling_report(manifest, answers)})


def new_manifest(
    config: ModelConfig, summary: Summary, panel: Panel, options: TrainOptions, started: float, source: Any
) -> RunManifest:
    packages = {"series-zoo", "keras", "tensorflow", *(member.package for member in config.members)}
    return RunManifest(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions={name: version(name) for name in sorted(packages - {THIS_PROGRAM})},
        data_hash=data_hash(source, panel),
        source=without_credentials(source) if isinstance(source, str | Path) else None,
        demo=source is None,
        pandas=is_pandas(source),
        notes=panel.notes,
        options=options.stored(),
        config=config,
        summary=summary.replace(seconds=round(time.monotonic() - started, 2)),
    )


def run_of(graph: Any, manifest: RunManifest, files: dict[str, bytes], convert: bool = True) -> Run:
    """The run that holds a trained graph, with its ONNX form and its weights added to `files`."""
    named = graph.weights_by_name()
    run = Run(manifest.replace(weight_order=tuple(named)), files)
    run.graph = graph
    if convert:
        try:
            files[folder.ONNX] = run.convert()
        except (ExportError, InputError) as error:
            log.warning(f"This run has no ONNX graph, so it will predict on TensorFlow. {error}")
    files[folder.WEIGHTS] = weights.to_bytes(named, files.get(folder.ONNX))
    return run
