"""The last step of every training: a trained graph becomes a `Run`, with its manifest and its files."""

import time
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoo.api.run import Run
from zoo.data import store
from zoo.data.fingerprint import data_hash
from zoo.data.hierarchy import without_totals
from zoo.data.ingest.frames import is_pandas
from zoo.data.panel import Panel
from zoo.messages import ExportError, InputError, log
from zoo.plugin.registry import THIS_PROGRAM
from zoo.runtime import folder, weights
from zoo.runtime.config import ModelConfig
from zoo.runtime.forecast_plan import with_recent_history
from zoo.runtime.manifest import RunManifest, Summary
from zoo.tasks.forecast import totals
from zoo.training.options import TrainOptions
from zoo.urls import without_credentials

if TYPE_CHECKING:
    from zoo.tasks.forecast.fit import Trained


def forecaster_run(
    trained: "Trained", options: TrainOptions, started: float, source: Any, convert: bool = True
) -> Run:
    """The run of a forecaster: its graph, the end of each series to forecast from, and its report."""
    from zoo.tasks.forecast.report import training_report

    trained = totals.calibrate(trained)
    panel = without_totals(trained.held_out.panel)
    manifest = new_manifest(trained.graph.config, trained.summary, panel, options, started, source)
    context = trained.graph.signature.context
    files = {folder.WINDOW: store.panel_to_bytes(store.ending(with_recent_history(panel, context), context))}
    run = run_of(trained.graph, manifest, files, convert)
    files[folder.REPORT] = training_report(manifest, trained, run.predictor if run.onnx else None)
    return run


def new_manifest(
    config: ModelConfig, summary: Summary, panel: Panel, options: TrainOptions, started: float, source: Any
) -> RunManifest:
    """What `run.json` records of a training that began at `started`, on the data `source`."""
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
