"""A table's points, each scored and flagged; and the events that the flags make."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from zoo.data.output import series_table
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.runtime.anomalies.judging import CALM, Judge, scorer_signature
from zoo.runtime.inputs import run_windows
from zoo.runtime.signature import Engine, Signature

GAP = 5  # calm steps in a row that an event may hold


@dataclass(frozen=True)
class Events:
    """Each has a series and a target, and the rows of its first, last and highest flag."""

    series: np.ndarray
    target: np.ndarray
    first: np.ndarray
    last: np.ndarray
    peak: np.ndarray

    def __len__(self) -> int:
        return len(self.series)


@dataclass(frozen=True)
class Flags:
    """Arrays are `[rows, targets]`, beside the panel's target. A point that was not scored has NaN."""

    panel: Panel
    forecast: np.ndarray
    score: np.ndarray
    surprise: np.ndarray  # the score without any drift, which a saved scorer does not give
    anomaly: np.ndarray
    series: np.ndarray  # [rows]
    steps: np.ndarray  # [rows]

    @cached_property
    def times(self) -> np.ndarray:
        return self.panel.times(self.series, self.steps)

    def table(self, like: object = None) -> Any:
        """A row for each that the data had."""
        kept = self.panel.present & (self.steps < self.panel.lengths[self.series])
        rows, targets = np.nonzero(np.broadcast_to(kept[:, None], self.score.shape))
        columns = {
            "ds": self.times[rows],
            **self._columns(rows, targets),
            "anomaly": self.anomaly[rows, targets],
        }
        return series_table(self.panel, self.series[rows], columns, like)

    @cached_property
    def events(self) -> Events:
        """An event goes on until the scores have been calm for a while."""
        targets, rows = np.nonzero(self.anomaly.T)
        every = np.arange(len(self.score))[:, None]
        calm_for = every - np.maximum.accumulate(every * (self.anomaly | (self.score >= CALM)))
        lulls = np.cumsum(calm_for > GAP, axis=0)[rows, targets]
        apart = (np.diff(lulls) != 0) | (np.diff(targets) != 0) | (np.diff(self.series[rows]) != 0)
        opens, closes = (np.concatenate(ends)[: len(rows)] for ends in ([[True], apart], [apart, [True]]))
        by_height = np.lexsort((-self.score[rows, targets], np.cumsum(opens)))
        return Events(
            self.series[rows[opens]], targets[opens], rows[opens], rows[closes], rows[by_height][opens]
        )

    def event_table(self, like: object = None) -> Any:
        """`unique_id, start, end, peak`, and the value, forecast and score at the peak."""
        events, times = self.events, self.times
        columns = {"start": times[events.first], "end": times[events.last], "peak": times[events.peak]}
        return series_table(
            self.panel, events.series, columns | self._columns(events.peak, events.target), like
        )

    def _columns(self, rows: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
        names = self.panel.schema.targets
        columns = {"target": np.array(names, object)[targets]} if len(names) > 1 else {}
        numbers = {"y": self.panel.target, "forecast": self.forecast, "score": self.score}
        return columns | {name: values[rows, targets] for name, values in numbers.items()}


def rows_of(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Each row's series, and its step."""
    series = np.repeat(np.arange(len(panel)), panel.sizes)
    return series, np.arange(len(series)) - panel.offsets[series]


def flag(signature: Signature, engine: Engine, panel: Panel, windows: Windows | None = None) -> Flags:
    """Run a scorer on each known point, or on those at the origins of `windows`."""
    if windows is None:
        windows = Windows.spaced(np.zeros_like(panel.lengths), panel.lengths, 1)
    rows = panel.offsets[windows.series] + windows.origins
    known = ~np.isnan(panel.target[rows]).all(axis=1)
    shape = panel.target.shape
    forecast, score, surprise = np.full((3, *shape), np.nan)
    flags = Flags(panel, forecast, score, surprise, np.zeros(shape, bool), *rows_of(panel))
    if known.any():
        for name, values in run_windows(signature, engine, panel, windows[known]).items():
            getattr(flags, name)[rows[known]] = values.reshape(-1, shape[1])
    flags.score[np.isnan(panel.target)] = np.nan
    return flags


def score_with(judge: Judge, panel: Panel, windows: Windows | None = None) -> Flags:
    """A scorer's scores, with all but the forecast done in NumPy. Nothing is flagged yet."""
    return flag(scorer_signature(judge.signature, judge.season, judge.memory), judge, panel, windows)
