"""`zoo.detect`: score each point against its forecast, and flag the few that chance does not explain."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from zoo.api.run import Run, load
from zoo.api.train import read_training_data, run_of
from zoo.atomic import refuse_to_replace
from zoo.data.options import FileOptions
from zoo.data.panel import Panel
from zoo.data.timeline.placing import IrregularTimes
from zoo.evaluation.detection_options import DEFAULT_RATE, AnomalyOptions, DetectOptions
from zoo.evaluation.detection_training import judge_of, learn_and_score, training_options
from zoo.evaluation.labelled_windows import Spans, read_spans
from zoo.messages import InputError, log
from zoo.report.image import check_image
from zoo.report.page import check_page, write_page
from zoo.runtime import folder
from zoo.runtime.anomalies.flagging import Flags, flag, score_with
from zoo.runtime.anomalies.tail import Alarm, Tail
from zoo.runtime.anomalies.thresholds import Thresholds
from zoo.runtime.manifest import Scores
from zoo.tasks.detect import report

DRIFTS_SHARE = 0.2


@dataclass(frozen=True)
class Detection:
    """What `zoo.detect` found."""

    scored: Flags
    thresholds: Thresholds
    rate: float
    memory: int
    spans: Spans | None
    base: Run
    like: Any

    def at(self, rate: float) -> "Detection":
        """The same scores, flagged at another false-alarm rate."""
        return replace(self, rate=AnomalyOptions.parse({"rate": rate}).rate or self.rate)

    @property
    def _rate_of_jolts(self) -> float:
        """The thresholds are fitted without drifts, whose false alarms count towards the rate too."""
        return self.rate * (1 - DRIFTS_SHARE if self.memory else 1)

    @cached_property
    def flags(self) -> Flags:
        return replace(self.scored, anomaly=self.scored.score > self.thresholds.at(self._rate_of_jolts))

    @property
    def alarm(self) -> Alarm:
        """The threshold for points yet to come."""
        tail = self.thresholds.tails[-1]
        return Alarm(
            rate=self.rate, threshold=tail.threshold(self._rate_of_jolts), tail=tail, memory=self.memory
        )

    @cached_property
    def scores(self) -> Scores:
        """Event precision, recall and F1, if labelled windows were given."""
        return self.spans.tally(self.flags).scores() if self.spans else {}

    @cached_property
    def table(self) -> Any:
        """`unique_id, ds, y, forecast, score, anomaly`, in the kind of table that was given."""
        return self.flags.table(self.like)

    @cached_property
    def events(self) -> Any:
        """`unique_id, start, end, peak`, and the value, forecast and score at the peak."""
        return self.flags.event_table(self.like)

    @cached_property
    def run(self) -> Run:
        """The scorer, to save, export or serve. Making it takes TensorFlow."""
        manifest = self.base.manifest
        manifest = manifest.replace(config=manifest.config.replace(alarm=self.alarm))
        learned = self.base.graph.weights_by_name()
        from zoo.tasks.detect.graph import Scorer

        graph = Scorer(manifest.config)
        graph.assign(learned)
        return run_of(graph, manifest, {folder.REPORT: self.report()})

    def figures(self) -> dict[str, Any]:
        return {
            "rate": self.alarm.rate,
            "threshold": self.alarm.threshold,
            "scored": int(np.isfinite(self.flags.score).sum()),
            "flagged": int(self.flags.anomaly.sum()),
            "events": len(self.flags.events),
            **self.scores,
        }

    def report(self) -> bytes:
        return report.anomaly_report(self.base.manifest, self.alarm, self.flags, self.figures())


def detect(
    data: Any = None,
    *,
    run: Run | str | Path | None = None,
    windows: Any = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    plot: str | Path | None = None,
    report: str | Path | None = None,
    **options: Any,
) -> Detection:
    """Find anomalies with a `run`'s forecasts, or else with a model trained on the start of `data`.

    `windows` are labelled anomalies to measure against. `out` saves the scorer as a run. For the other
    options, see `zoo detect --help`.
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
    panel = _read_for(base, data, chosen) if base else _read(data, chosen)
    spans = None if windows is None else read_spans(windows, panel, data)

    if base is None:
        base, scored, thresholds = learn_and_score(panel, chosen, started, data)
    else:
        scored, thresholds = _score(base, panel, chosen)
    saved = base.signature.alarm
    rate = chosen.rate or (saved.rate if saved else DEFAULT_RATE)
    memory = saved.memory if saved else chosen.memory_for(base.manifest.config.season)
    found = Detection(scored, thresholds, rate, memory, spans, base, data)
    if spans and (unscored := spans.unscored(scored)):
        log.info(f"{unscored:,} labelled window(s) hold no scored point, and count as missed.")
    if out is not None:
        found.run.save(out, overwrite)
    if plot:
        report.draw_anomalies(found.flags, plot)
    if report:
        write_page(found.report(), report)
    return found


def _read(data: Any, options: DetectOptions) -> Panel:
    training_options(options)  # refuses a wrong model or setting before the data is read
    try:
        return read_training_data(data, options)
    except IrregularTimes:
        # Whether readings should be summed matters to a forecast, but not to whether one is out of place.
        return read_training_data(data, options.replace(aggregate="mean"))


def _read_for(base: Run, data: Any, options: DetectOptions) -> Panel:
    signature, config = base.signature, base.manifest.config
    signature.require("detect", "forecast")
    free = {"rate"} if signature.alarm else {"rate", "memory"}
    for name in sorted(options.model_fields_set - {*free, *FileOptions.model_fields}):
        raise InputError(
            f"--{name.replace('_', '-')} was settled in training. Leave it out, or leave out --run."
        )
    if data is None:
        raise InputError("Give the data to score: a run does not keep its training data.")
    if len(config.levels) < 2:
        raise InputError("This run has no intervals to measure by. Train one with two or more --quantiles.")
    if config.cumulative or config.episodes or config.block > 1 or not config.history:
        raise InputError(
            "Scoring needs a forecast of the next step from the history, which runs with --cumulative, "
            "--episodes, --target-aggregate or --context 0 do not give. Leave out --run to train one."
        )
    return base.predictor.read(data, options)


def _score(run: Run, panel: Panel, options: DetectOptions) -> tuple[Flags, Thresholds]:
    signature, engine = run.signature, run.predictor.engine
    if signature.alarm:
        scored = flag(signature, engine, panel)
        return scored, Thresholds.fixed(scored, Tail.model_validate(signature.alarm.tail))
    scored = score_with(judge_of(run, options), panel)
    return scored, Thresholds.refitted(scored, Tail())
