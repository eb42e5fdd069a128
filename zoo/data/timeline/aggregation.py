"""`--aggregate`: which step each row falls in, and what empty or partly covered steps mean for a sum."""

from dataclasses import replace

import numpy as np

from zoo.data.ingest.rows import Rows
from zoo.data.schema import Schema
from zoo.data.timeline.frequency import with_opening_times
from zoo.data.timeline.grid import Grid
from zoo.data.timeline.placing import exact_positions
from zoo.data.timeline.zones import DAY, split, to_wall
from zoo.messages import InputError

_WHOLE = 0.8  # the share of its readings that a step within a series needs for its sum to count
_SAMPLE = 49_999  # rows that are enough to judge by
_LONG_WEEKEND = 3 * DAY
_MISSED = 3  # transactions: by Poisson's law, a stretch that would hold so many is empty 5% of the time


def gathered_positions(rows: Rows, schema: Schema, own: Grid | None) -> tuple[Rows, np.ndarray]:
    grid = schema.grid
    if own and own.freq == grid.freq and (exact := exact_positions(rows, grid)) is not None:
        return rows, exact
    positions = _floor(rows.times, grid)
    if schema.reading.aggregate != "sum":
        return rows, positions
    if own and schema.reading.gaps != "zero" and _are_readings(rows, own):
        values = {
            name: _whole_steps(rows, name, positions, grid, own)
            for name in schema.targets
            if name in rows.values
        }
        return replace(rows, values=rows.values | values), positions
    return _without_unfinished(rows, positions, schema)


def _without_unfinished(rows: Rows, positions: np.ndarray, schema: Schema) -> tuple[Rows, np.ndarray]:
    """Transactions without the table's first and last step, where it begins or ends partway through one.

    That shows as a silence at the step's edge, clearly longer than the other steps have there.
    """
    grid, known = schema.grid, np.zeros(len(rows), bool)
    for name in set(schema.targets) & set(rows.values):
        known |= ~np.isnan(rows.values[name])
    moments = np.sort(rows.times[known])
    if not len(moments):
        return rows, positions
    if moments[0] == moments[-1]:
        if schema.reading.finer and (schema.reading.gaps != "zero" or grid.stride > DAY):
            raise InputError(
                f"No step ({grid}) is whole: every row of {rows.table.name} is of {grid.show(moments[0])}. "
                "Give rows that cover a whole one."
            )
        return rows, positions
    floors = np.maximum.accumulate(_floor(moments, grid))  # A clock that is put back returns to a step.
    firsts = np.flatnonzero(np.append(True, floors[1:] != floors[:-1]))
    steps = floors[firsts]
    begins, ends = (grid.times(steps, np.array(step)).view(np.int64) for step in (0, 1))
    before, after = moments[firsts] - begins, ends - moments[np.append(firsts[1:], 0) - 1]
    rate = known.sum() / (moments[-1] - moments[0])
    for edge, silences, verb in (0, before, "begins"), (-1, after, "ends"):
        others = np.delete(silences, edge)
        usual = (
            np.quantile(others, 0.9, method="higher")
            if len(others)
            else max(np.diff(moments).max(), _LONG_WEEKEND)
        )
        if silences[edge] <= 1.25 * usual or silences[edge] * rate < _MISSED:
            continue
        unfinished = positions == steps[edge]
        cause = (
            f"{rows.table.name} {verb} at {grid.show(moments[edge])}, partway through the step from "
            f"{grid.show_at(steps[edge])}"
        )
        if unfinished.all():
            raise InputError(f"No step ({grid}) is whole: {cause}. Give rows that cover a whole one.")
        rows.table.notes.append(
            f"Left out {unfinished.sum():,} row(s) whose sum is no whole step's: {cause}."
        )
        rows, positions = rows.without(unfinished), positions[~unfinished]
    return rows, positions


def gathering(rows: Rows, schema: Schema, own: Grid | None) -> Schema:
    """A training table's schema, with what its empty steps mean and when there are none."""
    grid, gaps = schema.grid, schema.reading.gaps
    times = np.sort(rows.times[-_SAMPLE:])
    finer = bool(np.count_nonzero(np.diff(times)) + 1 > 1.5 * len(_step_starts(times, grid)))
    # No transaction means no sales, but no reading from a meter means that we do not know.
    if not gaps and schema.reading.aggregate == "sum" and not _are_readings(rows, own):
        gaps = "zero"
    elif not gaps:
        gaps, grid = "missing", with_opening_times(grid, _step_starts(rows.times, grid))
    return schema.replace(grid=grid, reading=schema.reading.replace(gaps=gaps, finer=finer))


def _step_starts(times: np.ndarray, grid: Grid) -> np.ndarray:
    """When the steps that hold these times begin. Neighbouring rows of one step count once."""
    floors = _floor(times, grid)
    return grid.times_at(floors[np.append(True, floors[1:] != floors[:-1])]).view(np.int64)


def _floor(times: np.ndarray, grid: Grid) -> np.ndarray:
    """The position of the step that each time falls in. Weeks begin on Monday."""
    positions = grid.locate(times)
    if grid.unit == "elapsed":
        return positions - split(to_wall(positions, grid.zone), grid.stride)[1]
    monday = 4 * DAY if grid.unit == "clock" and grid.stride % (7 * DAY) == 0 else 0
    return (positions - monday) // grid.stride * grid.stride + monday


def _are_readings(rows: Rows, own: Grid | None) -> bool:
    """Whether nearly every row comes one step after the last."""
    if own is None:
        return False
    pairs = np.flatnonzero(rows.follows)
    pairs = pairs[:: len(pairs) // _SAMPLE + 1]
    gaps = (own.locate(rows.times[pairs + 1]) - own.locate(rows.times[pairs])) / own.stride
    return bool(np.mean(np.abs(gaps - 1) < 0.2) > 0.9)


def _whole_steps(rows: Rows, name: str, positions: np.ndarray, grid: Grid, own: Grid) -> np.ndarray:
    """The column, masked in steps that it covers only in part: their sums would look like a slump."""
    values = rows.values[name]
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return values
    firsts = np.flatnonzero(np.append(True, ~rows.follows | (positions[1:] != positions[:-1])))
    limits = np.unique(known.searchsorted(rows.bounds))  # where each series' known rows begin and end
    partial = []
    for edge, beyond in (known[limits[:-1]], -1), (known[limits[1:] - 1], 1):
        outside = own.times(own.locate(rows.times[edge]), np.array(beyond)).view(np.int64)
        partial.append(firsts.searchsorted(edge[_floor(outside, grid) == positions[edge]], "right") - 1)
    counts, starts = np.add.reduceat(~np.isnan(values), firsts, dtype=np.int64), positions[firsts]
    begins, ends = (own.locate(grid.times(starts, np.array(step)).view(np.int64)) for step in (0, 1))
    # A step is thin by its own calendar, which may give Saturdays fewer hours, and by the usual step too.
    shares = counts / np.maximum((ends - begins) / own.stride, 1)
    masked = (counts > 0) & (shares < _WHOLE * min(1, np.median(shares[counts > 0])))
    masked[np.concatenate(partial)] = True
    if not masked.any():
        return values
    rows.table.notes.append(
        f"In {name!r}, {masked.sum():,} step(s) such as {grid.show_at(starts[masked][-1])} lack some of "
        "their readings, so their sums count as missing."
    )
    return np.where(masked.repeat(np.diff(firsts, append=len(values))), np.nan, values)
