"""A panel's points in chunks, each with a scorer's context before it, so that one call scores many."""

from collections.abc import Callable, Iterator

import numpy as np

from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.runtime.inputs import InputBuilder
from zoo.runtime.signature import Arrays, Signature

CELLS_A_CALL = 2_048  # points by metrics: a detector's arrays then stay in the cache
NETWORK_POINTS = 512  # in a call, if a network forecasts each from a window of its own


def chunks(
    signature: Signature, panel: Panel, first: np.ndarray, stop: np.ndarray
) -> Iterator[tuple[Arrays, np.ndarray]]:
    """A scorer's inputs for each series' steps from `first` up to `stop`.

    With them come the panel's rows that they score, as `[batch, points]` with -1 for padding.
    """
    counts, metrics = np.maximum(stop - first, 0), panel.target.shape[1]
    assert signature.alarm and signature.alarm.scoring
    # A chunk is no shorter than its context, which would otherwise be most of the work.
    most = (
        NETWORK_POINTS if signature.alarm.scoring.network else max(signature.context, CELLS_A_CALL // metrics)
    )
    # Series of about one length go together, so that little is padding.
    groups = np.ceil(np.log2(np.clip(counts, 1, most)))
    for group in np.unique(groups[counts > 0]):
        points = min(most, int(counts[groups == group].max()))
        starts = Windows.spaced(first, np.where(groups == group, stop, first), points)
        feed = InputBuilder(signature.replace(context=signature.context + points - 1), panel)
        for batch in starts.batches(max(1, most // points)):
            steps = batch.steps(0, points)
            rows = np.where(steps < stop[batch.series, None], panel.offsets[batch.series, None] + steps, -1)
            yield feed(Windows(batch.series, steps[:, -1])), rows


def by_row(
    compute: Callable[[Arrays], np.ndarray],
    signature: Signature,
    panel: Panel,
    first: np.ndarray,
    stop: np.ndarray,
    channels: int,
) -> np.ndarray:
    """`[rows, metrics, channels]` from each chunk's `[batch, points, metrics, channels]`; NaN elsewhere."""
    result = np.full((len(panel.target) + 1, panel.target.shape[1], channels), np.nan)
    for inputs, rows in chunks(signature, panel, first, stop):
        result[rows] = compute(inputs)  # padding goes to the spare last row
    return result[:-1]


def rows_of(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Each row's series, and its step."""
    series = np.repeat(np.arange(len(panel)), panel.sizes)
    return series, np.arange(len(series)) - panel.offsets[series]
