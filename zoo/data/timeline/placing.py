"""Give each row its position on the grid: as it is, moved to the nearest step, or gathered into one."""

from dataclasses import replace

import numpy as np

from zoo.data.ingest.rows import Rows, in_order
from zoo.data.timeline.frequency import ROUND_STEPS, commonest, infer_grid
from zoo.data.timeline.grid import MONTH, Grid
from zoo.data.timeline.zones import DAY, to_wall
from zoo.messages import InputError

_JITTER = 0.3  # of a step
_STRAYS = 0.01  # the share of rows that may lie further off


class IrregularTimes(InputError):
    """The rows keep to no grid, and must be gathered into steps."""


def exact_positions(rows: Rows, grid: Grid) -> np.ndarray | None:
    """None unless, in every series, all rows are whole steps apart."""
    positions = grid.locate(rows.times)
    if grid.unit == "month":
        positions = _anchor_months(rows, grid, positions)
    elif grid.unit == "workday" and _days_off(rows, grid, positions).any():
        return None
    gaps = positions[1:] - positions[:-1]
    odd = gaps[(gaps != grid.stride) & rows.follows]
    return None if len(odd) and ((odd % grid.stride).any() or odd.min() < 0) else positions


def nearest_positions(rows: Rows, grid: Grid) -> np.ndarray:
    """For a clock that wavers, or a few stray rows. Times that keep to no grid are refused."""
    positions, stride = grid.locate(rows.times), grid.stride
    if grid.unit == "workday" and (off := np.flatnonzero(_days_off(rows, grid, positions))).size:
        raise InputError(
            f"{rows.table.name} has a reading on {grid.show(rows.times[off[0]])} ({rows.where(off[0])}), "
            f"a day off in this frequency ({grid}). Remove such rows, or train with --freq 1d."
        )
    phases = positions % stride
    phase = commonest(phases)
    if np.mean(phases == phase) < 0.3:
        turn = np.angle(np.exp(2j * np.pi * phases / stride).mean()) / (2 * np.pi)
        phase = 0 if abs(turn) < _JITTER / 2 else int(phases[np.abs(phases - turn % 1 * stride).argmin()])
    nearest = (positions - phase + stride // 2) // stride * stride + phase
    if grid.unit == "month" and np.median(positions % MONTH) >= 25 * DAY:
        nearest += 30 * DAY - nearest % MONTH // DAY * DAY
    astray = np.abs(nearest - positions) > _JITTER * stride
    astray[1:] |= rows.follows & (nearest[1:] == nearest[:-1]) & (positions[1:] != positions[:-1])
    if astray.mean() > _STRAYS:
        first = int(astray.argmax())
        raise IrregularTimes(
            f"The times in {rows.table.name} are irregular: {astray.sum():,} of {len(rows):,} rows fall "
            f"between steps ({grid}), such as {grid.show(rows.times[first])} on {rows.where(first)}. "
            f"{aggregating_advice(rows, grid)}"
        )
    moved = np.flatnonzero(grid.times_at(nearest).view(np.int64) != rows.times)
    if len(moved):
        rows.table.notes.append(
            f"Moved {len(moved):,} time(s) to the nearest step ({grid}), such as "
            f"{grid.show(rows.times[moved[0]])} on {rows.where(moved[0])}."
        )
    return nearest


def at_positions(rows: Rows, positions: np.ndarray) -> Rows:
    """The rows with positions for times. A clock that is put back can upset their order."""
    return rows if positions is rows.times else in_order(replace(rows, times=positions))


def aggregating_advice(rows: Rows, grid: Grid) -> str:
    """Propose a step long enough that most steps have a row."""
    gaps = np.diff(rows.times)[rows.follows]
    wanted = float(np.quantile(gaps[gaps > 0], 0.75)) if gaps.any() else 0
    freq = grid.freq
    if grid.seconds is not None and wanted > 1.2e6 * grid.seconds:
        usual = [step for step in ROUND_STEPS if step >= wanted and step // 60e6 in (0, 1, 5, 10, 15, 30, 60)]
        step = next(iter(usual), DAY if wanted <= DAY else 7 * DAY)
        freq = "1mo" if wanted > 7 * DAY else Grid(unit="clock", step=int(step)).freq
    return (
        f"Add --freq {freq} --aggregate mean for readings, or --freq {freq} --aggregate sum for amounts "
        "such as sales. A longer step will do too."
    )


def own_grid(rows: Rows) -> Grid | None:
    return infer_grid(rows.times, rows.follows, rows.zone, rows.unit is None)


def _days_off(rows: Rows, grid: Grid, positions: np.ndarray) -> np.ndarray:
    return grid.times_at(positions).view(np.int64) != rows.times


def _anchor_months(rows: Rows, grid: Grid, positions: np.ndarray) -> np.ndarray:
    """Move the last day of a short month to the day that the rest of its series keeps."""
    days = positions % MONTH // DAY
    if days.max() < 27:
        return positions
    tomorrow = (to_wall(rows.times, grid.zone) + DAY).view("datetime64[us]")
    at_end = tomorrow.astype("datetime64[M]") == tomorrow.astype("datetime64[D]")
    firsts = rows.bounds[:-1]
    anchors = np.where(np.logical_and.reduceat(at_end, firsts), 30, np.maximum.reduceat(days, firsts))
    return positions + np.where(at_end, anchors[rows.series] - days, 0) * DAY
