"""A table's series as a scorer takes them."""

from dataclasses import replace

import numpy as np

from zoo.data.merging import places_in
from zoo.data.panel import Panel
from zoo.data.unseen import own_clocks
from zoo.tasks.detect.chunks import rows_of

MAX_METRICS = 200  # wide columns that are scored together; more are series of their own
MAX_SILENT_END = 500  # steps for which a series that has stopped is followed


def joined_columns(panel: Panel) -> Panel | None:
    """A wide table's columns as the targets of one series; None for any other table."""
    schema = panel.schema
    alone = len(schema.id) == 1 and not schema.having("static")
    if schema.reading.layout != "wide" or not alone or not 1 < len(panel) <= MAX_METRICS:
        return None
    series, steps = rows_of(panel)
    steps = steps + ((panel.starts - panel.starts.min()) // schema.grid.stride)[series]
    size = int(steps.max()) + 1

    def placed(values: np.ndarray, empty: float) -> np.ndarray:
        shared = np.full(size, empty, values.dtype)
        shared[steps[panel.present]] = values[panel.present]
        return shared

    target = np.full((size, len(panel)), np.nan)
    target[steps, series] = panel.target[:, 0]
    reading = schema.reading.replace(layout="long", wide_columns=())
    return replace(
        panel,
        schema=schema.replace(id=(), targets=tuple(map(str, panel.ids)), reading=reading),
        ids=np.array(["series"], object),
        keys={},
        starts=panel.starts.min(keepdims=True),
        offsets=np.array([0, size]),
        lengths=steps[np.isfinite(panel.target[:, 0])].max(keepdims=True) + 1,
        target=target,
        present=placed(panel.present, 0),
        covariates={
            name: placed(values, 0 if name in panel.labels else np.nan)
            for name, values in panel.covariates.items()
        },
    )


def with_stopped_series(panel: Panel, first: np.ndarray, stored: Panel) -> tuple[Panel, np.ndarray]:
    """With the `stored` series that have no new rows, so that they are found missing; and each `first` step.

    Unless most of the series go on, the table is taken for a choice among them, and none has stopped.
    """
    grid = panel.schema.grid
    due = (grid.advance(panel.starts, first).min() - stored.starts) // grid.stride
    absent = (places_in(panel, stored) < 0) & (stored.lengths > 0) & (due < stored.sizes + MAX_SILENT_END)
    if not 0 < absent.sum() < np.count_nonzero(first) or panel.schema.having("future"):
        return panel, first
    stopped = stored.take(np.flatnonzero(absent))
    return panel.followed_by(stopped), np.concatenate([first, np.maximum(due[absent], stopped.lengths)])


def with_silent_ends(panel: Panel) -> Panel:
    """With each series running on to the table's last time.

    The readings there are missing: its rows stopped, or have no value. Blank rows are left alone if they
    may be the future of a covariate.
    """
    if panel.schema.having("future"):
        return panel
    extra = 0 * panel.sizes
    if len(panel) > 1 and panel.schema.time and not own_clocks(panel):
        ends = panel.schema.grid.advance(panel.starts, panel.sizes)
        extra = np.minimum((ends.max() - ends) // panel.schema.grid.stride, MAX_SILENT_END)
    if not extra.any():
        return replace(panel, lengths=panel.sizes)
    places = panel.offsets[1:].repeat(extra)
    static = {covariate.name for covariate in panel.schema.having("static")}
    return replace(
        panel,
        offsets=np.concatenate([[0], np.cumsum(panel.sizes + extra)]),
        lengths=panel.sizes + extra,
        target=np.insert(panel.target, places, np.nan, 0),
        present=np.insert(panel.present, places, False),
        covariates={
            name: values
            if name in static
            else np.insert(values, places, 0 if name in panel.labels else np.nan)
            for name, values in panel.covariates.items()
        },
    )
