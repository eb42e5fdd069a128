"""A table's points with their scores, flags and events."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from zoo.data.ingest.frames import is_pandas
from zoo.data.output import series_table
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.runtime.inputs import run_windows
from zoo.runtime.predictor import Predictor
from zoo.runtime.scorer import DETAILS, Alarm
from zoo.runtime.signature import Engine, Signature
from zoo.tasks.detect.chunks import by_row, rows_of
from zoo.tasks.detect.events import Events, find_events, run_lengths
from zoo.tasks.detect.panels import with_silent_ends
from zoo.tasks.detect.scoring import CAUSES

FORECAST, SCORE, ONGOING, CAUSE = map(DETAILS.index, ("forecast", "score", "ongoing", "cause"))
STUCK, MISSING = CAUSES.index("stuck"), CAUSES.index("missing")
MAX_NAMED = 5  # columns that an event names


@dataclass(frozen=True)
class ScoredPoints:
    """Arrays are `[rows, metrics]`, beside the panel's target. A point that cannot be judged has NaN."""

    panel: Panel
    details: np.ndarray
    """The graph's `DETAILS` for each row and metric."""
    alarm: Alarm
    first: np.ndarray
    """For each series, the step from which its points were asked for."""

    @property
    def score(self) -> np.ndarray:
        return self.details[..., SCORE]

    @property
    def forecast(self) -> np.ndarray:
        return self.details[..., FORECAST]

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        return rows_of(self.panel)

    @cached_property
    def _asked(self) -> np.ndarray:
        series, steps = self._rows
        return (steps >= self.first[series]) & (steps < self.panel.lengths[series])

    @cached_property
    def anomaly(self) -> np.ndarray:
        return self._flags & self._asked[:, None]

    @cached_property
    def _flags(self) -> np.ndarray:
        """Also before the points that were asked for, where an event may have begun."""
        high = (self.score > self.alarm.threshold) & (self.details[..., ONGOING] > 0)
        if self.alarm.min_duration > 1:
            high = np.minimum(run_lengths(high), self._rows[1][:, None] + 1) >= self.alarm.min_duration
        return high

    def times(self, rows: np.ndarray) -> np.ndarray:
        return self.panel.times(*(part[rows] for part in self._rows))

    @cached_property
    def events(self) -> Events:
        """An event starts where its cause did, which may be before the flag that made it certain."""
        events = find_events(self._rows[0], self.score, self._flags, self.alarm.threshold)
        events = events.take(self._asked[events.last])
        if not len(events):
            return events
        values, metric = self.panel.target, self._flags[events.first].argmax(1)
        first = events.first - self.alarm.min_duration + 1
        cause = self.details[first, metric, CAUSE]
        if (cause == MISSING).any():
            first = first - (cause == MISSING) * (run_lengths(np.isnan(values))[first, metric] - 1)
        if (cause == STUCK).any():
            repeated = np.diff(values, axis=0, prepend=np.nan) == 0
            first = first - (cause == STUCK) * (run_lengths(repeated)[first, metric] - 1)
        earliest = np.maximum(self.panel.offsets[events.series], np.append(0, events.last[:-1] + 1))
        return replace(events, first=np.maximum(first, earliest))

    def figures(self) -> dict[str, int]:
        read, scored = np.isfinite(self.panel.target[self._asked]), np.isfinite(self.score[self._asked])
        return {
            "scored": int(scored.sum()),
            "unscored": int((read & ~scored).sum()),
            "flagged": int(self.anomaly.sum()),
            "events": len(self.events),
        }

    def table(self, like: object = None) -> Any:
        """A row for each that the data had, and for each flagged one that it lacked."""
        kept = (self.panel.present & self._asked)[:, None] | self.anomaly
        rows, targets = np.nonzero(kept.T)[::-1] if self._wide else np.nonzero(kept)
        columns = {"ds": self.times(rows), **self._named(targets), **self._numbers(rows, targets)}
        table = self._table(rows, targets, columns | {"anomaly": self.anomaly[rows, targets]}, like)
        return _unjudged_as_null(table) if self.alarm.scoring else table

    def event_table(self, like: object = None) -> Any:
        """A row for each event, with the cause, value, forecast and score at its peak."""
        events = self.events
        columns = {
            "start": self.times(events.first),
            "end": self.times(events.last),
            "peak": self.times(events.peak),
            "steps": events.last - events.first + 1,
            "cause": self.causes(),
            **self._named(events.target),
        }
        if self.score.shape[1] > 1:
            columns["columns"] = np.array([self.drivers(event) for event in range(len(events))], object)
        return self._table(
            events.peak, events.target, columns | self._numbers(events.peak, events.target), like
        )

    def causes(self) -> np.ndarray:
        codes = self.details[self.events.peak, self.events.target, CAUSE]
        return np.array(CAUSES, object)[codes.astype(int)]

    def drivers(self, event: int) -> str:
        """The metrics that were flagged in an event, the highest first."""
        heights = self.events.heights[event]
        names = [self.panel.schema.targets[at] for at in np.argsort(-heights, kind="stable") if heights[at]]
        more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
        return ", ".join(names[:MAX_NAMED]) + more

    @property
    def _wide(self) -> bool:
        return bool(self.alarm.scoring and self.alarm.scoring.wide)

    def _named(self, targets: np.ndarray) -> dict[str, np.ndarray]:
        names = np.array(self.panel.schema.targets, object)
        return {"target": names[targets]} if len(names) > 1 and not self._wide else {}

    def _numbers(self, rows: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
        numbers = {"y": self.panel.target, "forecast": self.forecast, "score": self.score}
        return {name: values[rows, targets] for name, values in numbers.items()}

    def _table(
        self, rows: np.ndarray, targets: np.ndarray, columns: dict[str, np.ndarray], like: object
    ) -> Any:
        if self._wide:
            names = np.array(self.panel.schema.targets, object)
            return series_table(replace(self.panel, ids=names), targets, columns, like)
        return series_table(self.panel, self._rows[0][rows], columns, like)


def _unjudged_as_null(table: Any) -> Any:
    if is_pandas(table):
        return table.assign(anomaly=table["anomaly"].astype("boolean").mask(table["score"].isna()))
    unjudged = table["score"].is_null()
    return table.with_columns(table["anomaly"].set(unjudged, None)) if unjudged.any() else table


def score_panel(
    predictor: Predictor, panel: Panel, first: np.ndarray, alarm: Alarm | None = None
) -> ScoredPoints:
    """Run a saved scorer on each series from its step `first`. `alarm` replaces the scorer's own."""
    signature = predictor.signature
    alarm = alarm or signature.alarm
    assert alarm
    if alarm.scoring:
        panel = with_silent_ends(panel)
    begin = np.maximum(first - alarm.min_duration + 1, 0)
    points = ScoredPoints(
        panel, details_of(signature, predictor.engine, panel, begin, panel.lengths), alarm, first
    )
    # An event that is under way keeps its start from call to call, so that it can be told from a new one.
    flagged = np.isin(np.arange(len(panel)), points.events.series)
    if not alarm.scoring or not begin[flagged].any():
        return points
    earlier = np.where(flagged, np.maximum(begin - signature.context, 0), begin)
    before = details_of(signature, predictor.engine, panel, earlier, begin)
    return replace(points, details=np.where(np.isnan(points.details), before, points.details))


def details_of(
    signature: Signature, engine: Engine, panel: Panel, first: np.ndarray, stop: np.ndarray
) -> np.ndarray:
    """`[rows, metrics, DETAILS]` for each series' steps from `first` up to `stop`, and NaN for the rest."""
    if signature.alarm and not signature.alarm.scoring:
        return _one_at_a_time(signature, engine, panel, Windows.spaced(first, stop, 1))
    details = by_row(lambda inputs: engine(inputs)["details"], signature, panel, first, stop, len(DETAILS))
    flagged_gap = details[..., CAUSE] == MISSING
    if flagged_gap.any():  # A gap that outlasts the context is still the same gap.
        missing = np.isnan(panel.target) & np.isfinite(details[..., CAUSE]) & (rows_of(panel)[1] > 0)[:, None]
        since = run_lengths(~flagged_gap)
        rows, metrics = np.nonzero(since < run_lengths(missing))
        details[rows, metrics] = details[rows - since[rows, metrics], metrics]
    return details


def _one_at_a_time(signature: Signature, engine: Engine, panel: Panel, windows: Windows) -> np.ndarray:
    """For the graph of a scorer of run format 1 or 2, which gives no details."""
    details = np.full((*panel.target.shape, len(DETAILS)), np.nan)
    rows = panel.offsets[windows.series] + windows.origins
    read = ~np.isnan(panel.target[rows]).all(axis=1)
    if read.any():
        outputs = run_windows(signature, engine, panel, windows[read])
        for name, place in ("forecast", FORECAST), ("score", SCORE):
            details[rows[read], :, place] = outputs[name].reshape(int(read.sum()), -1)
    details[np.isnan(panel.target), SCORE] = np.nan
    details[..., ONGOING], details[..., CAUSE] = 1, CAUSES.index("forecast")
    return details
