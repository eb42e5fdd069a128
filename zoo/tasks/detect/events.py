"""From flagged points to events: one for each incident in a series, whichever metrics it shows in."""

from dataclasses import dataclass, fields

import numpy as np

MAX_CALM_STEPS = 5  # in a row, that an event may hold
CALM = 0.6  # the share of the threshold under which a step is calm


@dataclass(frozen=True)
class Events:
    """Each event's series; the rows of its start, end and highest flag; and the metric flagged highest."""

    series: np.ndarray
    first: np.ndarray
    last: np.ndarray
    peak: np.ndarray
    target: np.ndarray
    heights: np.ndarray
    """`[events, metrics]`: each metric's highest flagged score, or 0."""

    def __len__(self) -> int:
        return len(self.series)

    def take(self, chosen: np.ndarray) -> "Events":
        return Events(*(getattr(self, field.name)[chosen] for field in fields(self)))


def find_events(series: np.ndarray, score: np.ndarray, flagged: np.ndarray, threshold: float) -> Events:
    """Flags belong to one event until the score has been calm for a while. Arrays are by row and metric."""
    rows = np.flatnonzero(flagged.any(1))
    if not len(rows):
        return Events(rows, rows, rows, rows, rows, np.zeros((0, score.shape[1])))
    calm = ~np.any(score > CALM * threshold, axis=1)
    lulls = np.cumsum(run_lengths(calm) > MAX_CALM_STEPS)[rows]
    opens = (np.diff(lulls, prepend=-1) != 0) | (np.diff(series[rows], prepend=-1) != 0)
    # The score fades for a while after an anomaly. A leap in that time is another one.
    leaps = np.any(flagged[rows] & (score[rows] - score[rows - 1] > CALM * threshold), axis=1)
    opens[1:] |= leaps[1:] & (np.diff(rows) > MAX_CALM_STEPS + 1)
    scores, starts = np.where(flagged[rows], score[rows], 0), np.flatnonzero(opens)
    by_height = np.lexsort((-scores.max(1), np.cumsum(opens)))
    peak = by_height[starts]
    return Events(
        series=series[rows[starts]],
        first=rows[starts],
        last=rows[np.append(starts[1:], len(rows)) - 1],
        peak=rows[peak],
        target=scores[peak].argmax(1),
        heights=np.maximum.reduceat(scores, starts),
    )


def run_lengths(truths: np.ndarray) -> np.ndarray:
    """For how many rows in a row each has been true."""
    rows = np.arange(1, len(truths) + 1).reshape(-1, *[1] * (truths.ndim - 1))
    return rows - np.maximum.accumulate(rows * ~truths)
