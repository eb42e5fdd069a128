"""`--aggregate`: which step each row falls in, and what empty or partly covered steps mean for a sum."""

from dataclasses import replace
from typing import Literal

import numpy as np

from zoo.data.ingest.rows import Rows
from zoo.data.schema import Schema
from zoo.data.timeline.grid import Grid
from zoo.data.timeline.placing import exact_positions
from zoo.data.timeline.zones import DAY, to_wall


def usual_gaps(rows: Rows, schema: Schema, own: Grid | None) -> Literal["missing", "zero"]:
    """No transaction means no sales, but no reading from a meter means that we do not know."""
    return "zero" if schema.reading.aggregate == "sum" and not _are_readings(rows, own) else "missing"


def gathered_positions(rows: Rows, schema: Schema, own: Grid | None) -> tuple[Rows, np.ndarray]:
    grid = schema.grid
    if own and own.freq == grid.freq and (exact := exact_positions(rows, grid)) is not None:
        return rows, exact
    positions = _floor(rows.times, grid)
    if (
        own
        and schema.reading.aggregate == "sum"
        and schema.reading.gaps != "zero"
        and _are_readings(rows, own)
    ):
        values = {
            name: _whole_steps(rows, name, positions, grid, own)
            for name in schema.targets
            if name in rows.values
        }
        rows = replace(rows, values=rows.values | values)
    return rows, positions


def _floor(times: np.ndarray, grid: Grid) -> np.ndarray:
    """The position of the step that each time falls in. Weeks begin on Monday."""
    positions = grid.locate(times)
    if grid.unit == "elapsed":
        return positions - to_wall(positions, grid.zone) % grid.stride
    monday = 4 * DAY if grid.unit == "clock" and grid.stride % (7 * DAY) == 0 else 0
    return positions - (positions - monday) % grid.stride


def _are_readings(rows: Rows, own: Grid | None) -> bool:
    """Whether nearly every row comes one step after the last."""
    if own is None:
        return False
    gaps = np.diff(own.locate(rows.times))[rows.follows] / own.stride
    return bool(np.mean(np.abs(gaps - 1) < 0.2) > 0.9)


def _whole_steps(rows: Rows, name: str, positions: np.ndarray, grid: Grid, own: Grid) -> np.ndarray:
    """The column, masked in steps that it covers only in part: their sums would look like a slump."""
    values = rows.values[name]
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return values
    steps = np.cumsum(np.concatenate([[0], ~rows.follows | (np.diff(positions) != 0)]))
    ends = np.flatnonzero(np.diff(rows.series[known]))
    partial = []
    for edge, beyond in ((known[np.append(ends + 1, 0)], -1), (known[np.append(ends, -1)], 1)):
        outside = own.times(own.locate(rows.times[edge]), np.array(beyond)).view(np.int64)
        partial.append(steps[edge[_floor(outside, grid) == positions[edge]]])
    edges = np.unique(np.concatenate(partial))
    counts = np.bincount(steps[known])
    thin = np.setdiff1d(np.flatnonzero((counts > 0) & (counts < 0.8 * np.median(counts[counts > 0]))), edges)
    masked = np.isin(steps, np.concatenate([edges, thin]))
    if masked.any():
        example = grid.show_at(positions[masked][-1])
        rows.table.notes.append(
            f"In {name!r}, {len(edges) + len(thin):,} step(s) such as {example} lack some of their readings, "
            "so their sums count as missing. --gaps zero would keep them."
        )
    return np.where(masked, np.nan, values)
