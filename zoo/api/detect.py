"""`detect`: learn what is normal, score each point and stretch, and gather the flags into events."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, Unpack

import numpy as np

from zoo.api.assembly import new_manifest, run_of
from zoo.api.run import Run, load
from zoo.api.train import check_task, read_training_data, train_panel
from zoo.atomic import refuse_to_replace
from zoo.data import store
from zoo.data.history import first_steps, places_in, with_stored_history
from zoo.data.options import FileOptions
from zoo.data.panel import Panel
from zoo.data.timeline.placing import IrregularTimes
from zoo.keywords import DetectKeywords
from zoo.messages import InputError, flags, log
from zoo.report.image import check_image
from zoo.report.page import check_page, render
from zoo.report.result import Result
from zoo.runtime import folder, weights
from zoo.runtime.manifest import RunManifest, Scores, Summary
from zoo.runtime.signature import Arrays
from zoo.tasks import task_named
from zoo.tasks.detect import learning, planning, report
from zoo.tasks.detect.labels import Spans, file_name, read_spans
from zoo.tasks.detect.options import AlarmOptions, AnomalyOptions, DetectOptions
from zoo.tasks.detect.panels import joined_columns, with_silent_ends, with_stopped_series
from zoo.tasks.detect.points import ScoredPoints, score_panel
from zoo.tasks.detect.scoring import OWN_WEIGHTS
from zoo.tasks.forecast.report import run_page
from zoo.training import planning as forecast_planning
from zoo.training.options import TrainingOptions, TrainOptions
from zoo.types import Data, Frame, Frame_co

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Parts = Callable[[], tuple[RunManifest, Arrays]]
"""Gives a scorer's manifest and weights, which only saving it needs."""


@dataclass(frozen=True)
class Detection(Result, Generic[Frame_co]):
    """What `zoo.detect` found: a `table` of points, their `events`, and the scorer as a `run`."""

    points: ScoredPoints
    spans: Spans | None
    source: Any
    parts: Parts

    def at(
        self,
        rate: float | None = None,
        *,
        false_event_every: str | int | None = None,
        min_duration: str | int | None = None,
    ) -> Self:
        """The same scores under another `rate`, `false_event_every` or `min_duration`."""
        chosen = AlarmOptions.parse(
            {"rate": rate, "false_event_every": false_event_every, "min_duration": min_duration}
        )
        alarm = planning.adjusted(self.points.alarm, self.points.panel.schema.grid, chosen)
        return replace(self, points=replace(self.points, alarm=alarm))

    @cached_property
    def scores(self) -> Scores:
        """Event precision, recall and F1, if labelled windows were given."""
        return self.spans.tally(self.points).scores() if self.spans else {}

    @cached_property
    def table(self) -> Frame_co:
        """`unique_id, ds, y, forecast, score, anomaly`, in the kind of table that was given."""
        return self.points.table(self.source)

    @cached_property
    def events(self) -> Frame_co:
        """`unique_id, start, end, peak, steps`, and the cause, value, forecast and score at the peak."""
        return self.points.event_table(self.source)

    @cached_property
    def run(self) -> Run:
        """The scorer, with the end of the data as its history. Making it takes TensorFlow."""
        manifest, learned = self.parts()
        graph = task_named("detect").build_graph(manifest.config.replace(alarm=self.points.alarm))
        graph.assign(learned)
        manifest, signature = manifest.replace(config=graph.config), graph.signature
        files = {
            folder.WINDOW: store.panel_to_bytes(store.ending(self.points.panel, signature.context)),
            folder.REPORT: run_page(manifest, signature, self._facts(), report.sections(self.points)),
        }
        return run_of(graph, manifest, files)

    def figures(self) -> dict[str, Any]:
        alarm = self.points.alarm
        return {"rate": alarm.rate, "threshold": alarm.threshold, **self.points.figures(), **self.scores}

    def _facts(self) -> dict[str, object]:
        return {name.capitalize(): value for name, value in self.figures().items() if name != "rate"}

    def _page(self) -> bytes:
        name = file_name(self.source) or "a table from Python"
        return render("Anomalies", f"In {name}.", self._facts(), report.sections(self.points))

    def _draw(self, path: str | Path | None) -> "Figure":
        return report.draw_anomalies(self.points, path)


def detect(
    data: Data[Frame] | None = None,
    *,
    run: Run | str | Path | None = None,
    windows: Any = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    plot: str | Path | None = None,
    report: str | Path | None = None,
    **options: Unpack[DetectKeywords],
) -> Detection[Frame]:
    """Find the anomalies in a table. Only the past informs a score.

    Args:
        data: A path, or a pandas or polars table.
        run: A saved scorer, or a forecaster whose knowledge to use. Without a scorer, what is normal is
            learned from the start of `data`.
        windows: Labelled anomalies to measure against: pairs of times, or a table of `start` and `end`.
        out: A folder to save the scorer in.
        overwrite: Replace a run that is in `out`.
        plot: A picture to write.
        report: An HTML page to write.
        **options: Such as `direction`, `false_event_every` and `min_duration`.

    Returns:
        The scored points, their events and the scorer.

    Example:
        >>> found = zoo.detect("sales.csv", direction="down", min_duration="2d")
        >>> found.events
    """
    started, chosen = time.monotonic(), DetectOptions.parse(options)
    base = run if run is None or isinstance(run, Run) else load(run)
    check_image(plot)
    check_page(report)
    for path in filter(None, (plot, report)):
        refuse_to_replace(Path(path), data, windows, base and base.path)
    if out is not None:
        folder.check_free(Path(out), overwrite)
        if report and Path(report).resolve() == Path(out, folder.REPORT).resolve():
            raise InputError(f"--out writes this page to {report} anyway. Leave out --report.")

    panel, first, wide = _read_for(base, data, chosen) if base else _read(data, chosen)
    if windows is not None:
        read_spans(windows, panel, data, wide)  # refuses wrong ones before the work
    if base and base.signature.alarm:
        alarm = planning.adjusted(base.signature.alarm, panel.schema.grid, chosen)
        points = score_panel(base.predictor, panel, first, alarm)
        parts: Parts = lambda: (base.manifest, weights.from_files(base.files))  # noqa: E731
    else:
        points, parts = _learn(panel, first, wide, chosen, base, data, started)

    spans = None if windows is None else read_spans(windows, points.panel, data, wide)
    found: Detection[Frame] = Detection(points, spans, data, parts)
    if spans and (unscored := spans.unscored(points)):
        log.info(f"{unscored:,} labelled window(s) hold no scored point, and count as missed.")
    if out is not None:
        found.run.save(out, overwrite)
    if plot:
        found.plot(plot)
    if report:
        found.report(report)
    return found


def _read(data: Any, options: DetectOptions) -> tuple[Panel, np.ndarray, bool]:
    """The panel, the step at which each series' own rows begin, and whether its targets are wide columns."""
    planning.detector_config(options)  # These two refuse a wrong name or setting before the data is read.
    _training_options(options)
    try:
        panel = read_training_data(data, options)
    except IrregularTimes:
        # Whether readings should be summed matters to a forecast, but not to whether one is out of place.
        panel = read_training_data(data, options.replace(aggregate="mean"))
    joined = joined_columns(panel)
    return joined or panel, 0 * (joined or panel).lengths, joined is not None


def _read_for(base: Run, data: Any, options: DetectOptions) -> tuple[Panel, np.ndarray, bool]:
    """The same for a run, with the rows that continue its history joined to that."""
    signature, config = base.signature, base.manifest.config
    signature.require("detect", "forecast")
    free = {*AlarmOptions.model_fields, *FileOptions.model_fields}
    if not signature.alarm:
        free |= {"seed", *AnomalyOptions.model_fields} - {"context", "holidays"}
    if settled := sorted(options.model_fields_set - free):
        raise InputError(f"{flags(settled[:1])} was settled in training. Leave it out, or leave out --run.")
    if data is None:
        raise InputError("Give the data to score: a run does not keep its training data.")
    if config.members and len(config.levels) < 2:
        raise InputError("This run has no intervals to measure by. Train one with two or more --quantiles.")
    if config.cumulative or config.episodes or config.block > 1 or config.totals or not config.history:
        raise InputError(
            "Scoring needs a forecast of the next step from the history, which runs with --cumulative, "
            "--episodes, --totals, --target-aggregate or --context 0 do not give. Leave out --run."
        )
    new = base.predictor.read(data, options)
    scoring = signature.alarm and signature.alarm.scoring
    wide = bool(scoring and scoring.wide)
    if folder.WINDOW not in base.files:
        return new, 0 * new.lengths, wide
    stored = store.panel_from_bytes(base.files[folder.WINDOW], signature.table)
    panel = with_stored_history(stored, new, signature.context, any_length=True)
    for note in panel.notes[len(new.notes) :]:
        log.info(note)
    first = first_steps(panel, new, places_in(panel, new))
    if scoring:
        panel, first = with_stopped_series(panel, first, stored)
    return panel, first, wide


def _learn(
    panel: Panel,
    first: np.ndarray,
    wide: bool,
    options: DetectOptions,
    base: Run | None,
    data: Any,
    started: float,
) -> tuple[ScoredPoints, Parts]:
    alarm = planning.default_alarm(panel.schema.grid, options)
    learned, network = learning.learned_steps(panel, options.learn_from), None
    if base:
        network = learning.Network(base.manifest.config, base.predictor.engine)
    else:
        learning.check_enough(panel, learned)
        learning.note_learning(panel, learned)
        if _needs_network(panel, options):
            base = _train_network(panel.head(learned).take(np.flatnonzero(learned)), options, started, data)
            network = learning.Network(base.manifest.config, base.predictor.engine, in_sample=True)
    panel = with_silent_ends(panel)
    scoring, details = learning.learn_and_score(panel, learned, alarm, options, network, wide)

    def parts() -> tuple[RunManifest, Arrays]:
        own = {OWN_WEIGHTS + name: values for name, values in scoring.weights.items()}
        if base:
            return base.manifest.replace(config=scoring.config), own | weights.from_files(base.files)
        summary = Summary(series=len(panel), windows=0)
        return new_manifest(scoring.config, summary, panel, options, started, data), own  # type: ignore[arg-type]

    return ScoredPoints(panel, details, scoring.alarm, first), parts


def _needs_network(panel: Panel, options: DetectOptions) -> bool:
    asked = options.model_fields_set & {*TrainingOptions.model_fields, "context", "holidays"} - {"seed"}
    return bool(asked or panel.schema.covariates)


def _training_options(options: DetectOptions) -> TrainOptions:
    """One step ahead, the calendar adds little to the history, and the scorer is spared an input."""
    shared = (options.model_fields_set | {"model"}) & set(TrainOptions.model_fields)
    given = TrainOptions.parse(
        {name: getattr(options, name) for name in shared} | {"horizon": 1, "calendar": False}
    )
    check_task(given)
    return forecast_planning.with_model_defaults(given)


def _train_network(early: Panel, chosen: DetectOptions, started: float, source: Any) -> Run:
    # It will score whole windows, so it must be trained on whole ones.
    options = _training_options(chosen)
    config, longest = forecast_planning.plan(early, options), int(early.lengths.max())
    most = max(4, longest // 4, config.season * (longest >= 2 * config.season))
    context = options.context or min(forecast_planning.default_context(early, config), most)
    return train_panel(early, options.replace(context=context), started, source, convert=False)
