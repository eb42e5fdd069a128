"""The early part of a memory-mapped panel, as another one."""

from dataclasses import replace

import numpy as np

from zoo.data.large.mapped import gather
from zoo.data.panel import Panel

ROWS_AT_ONCE = 1_000_000


def mapped_heads(panel: Panel, series: np.ndarray, stops: np.ndarray) -> Panel:
    """The chosen series' histories up to their `stops`, copied from disk to disk a few series at a time."""
    edges = np.flatnonzero(np.diff(np.cumsum(stops) // ROWS_AT_ONCE)) + 1
    # The rows are whole already, so there are no gaps left to account for.
    plain = replace(
        panel, schema=panel.schema.replace(reading=panel.schema.reading.replace(gaps=None)), notes=()
    )
    parts = zip(np.split(series, edges), np.split(stops, edges), strict=True)
    heads = gather(plain.slice(some, 0 * some, ends) for some, ends in parts)
    return replace(heads, schema=panel.schema, lengths=stops, notes=panel.notes)
