"""Give each row its position on the grid: as it is, moved to the nearest step, or gathered into one."""

from dataclasses import replace

import numpy as np

from zoo.data.ingest.rows import Rows, in_order
from zoo.data.timeline.calendars import most_strays
from zoo.data.timeline.frequency import ROUND_STEPS, commonest, infer_grid
from zoo.data.timeline.grid import MONTH, Grid
from zoo.data.timeline.zones import DAY, SECOND, split, to_wall
from zoo.messages import InputError

_JITTER = 0.3  # of a step
_STRAYS = 0.01  # the share of rows that may lie further off


class IrregularTimes(InputError):
    """The rows keep to no grid, and must be gathered into steps."""


def place(rows: Rows, grid: Grid) -> tuple[Rows, np.ndarray]:
    """The rows and their positions, for rows that are on the grid or near it."""
    exact = exact_positions(rows, grid)
    return _nearest_positions(rows, grid) if exact is None else (rows, exact)


def exact_positions(rows: Rows, grid: Grid) -> np.ndarray | None:
    """None unless, in every series, all rows are whole steps apart."""
    if grid.pattern:
        wall = to_wall(rows.times, grid.zone)
        steps = grid.pattern.step_at(wall)
        within = wall - grid.pattern.start_of(steps)
        if within.min() < 0:  # at a closed time
            return None
        positions = steps * grid.step + within
    else:
        positions = grid.locate(rows.times)
    if grid.unit == "month":
        positions = _anchor_months(rows, grid, positions)
    gaps = positions[1:] - positions[:-1]
    odd = gaps[(gaps != grid.stride) & rows.follows]
    return None if len(odd) and ((odd % grid.stride).any() or odd.min() < 0) else positions


def _nearest_positions(rows: Rows, grid: Grid) -> tuple[Rows, np.ndarray]:
    """For a clock that wavers, or a few stray rows. Times that keep to no grid are refused."""
    nearest = _nearest(rows.times, grid)
    distances = np.abs(grid.times_at(nearest).view(np.int64) - rows.times)
    astray = distances > _JITTER * (grid.seconds * SECOND if grid.seconds else grid.step)
    if grid.pattern and astray.any():
        return place(_without_strays(rows, grid, astray), grid)
    astray[1:] |= rows.follows & (nearest[1:] == nearest[:-1]) & (rows.times[1:] != rows.times[:-1])
    if astray.mean() > _STRAYS:
        raise IrregularTimes(
            f"The times in {rows.table.name} are irregular: {astray.sum():,} of {len(rows):,} rows fall "
            f"between steps ({grid}), such as {_first(rows, grid, astray)}. {_advice(rows)}"
        )
    if (moved := distances > 0).any():
        rows.table.notes.append(
            f"Moved {moved.sum():,} time(s) to the nearest step ({grid}), such as "
            f"{_first(rows, grid, moved)}."
        )
    return rows, nearest


def _nearest(times: np.ndarray, grid: Grid) -> np.ndarray:
    """The position of the step nearest to each time, among steps that lie where most of the times do."""
    positions, stride = grid.locate(times), grid.stride
    phases = positions % stride
    phase = commonest(phases)
    if np.mean(phases == phase) < 0.3:
        turn = np.angle(np.exp(2j * np.pi * phases / stride).mean()) / (2 * np.pi)  # the circular mean
        phase = 0 if abs(turn) < _JITTER / 2 else int(phases[np.abs(phases - turn % 1 * stride).argmin()])
    if grid.pattern:
        around = positions - phases + phase + stride * np.arange(-1, 2)[:, None]
        return np.choose(np.abs(grid.times_at(around).view(np.int64) - times).argmin(axis=0), around)
    nearest = (positions - phase + stride // 2) // stride * stride + phase
    if grid.unit == "month" and np.median(positions % MONTH) >= 25 * DAY:
        nearest += 30 * DAY - nearest % MONTH // DAY * DAY
    return nearest


def _without_strays(rows: Rows, grid: Grid, astray: np.ndarray) -> Rows:
    strays = f"{astray.sum():,} row(s) outside the usual times ({grid}), such as {_first(rows, grid, astray)}"
    if astray.sum() > most_strays(len(rows)):
        raise IrregularTimes(f"In {rows.table.name} there are {strays}. Remove them. {_every_step(grid)}")
    rows.table.notes.append(f"Left out {strays}. {_every_step(grid)}")
    return rows.without(astray)


def _every_step(grid: Grid) -> str:
    if grid.pattern is None or grid.pattern.duration > 7 * DAY or grid.unit == "integer":
        return "--time-format rows would make each row a step."
    return f"--freq {grid.replace(pattern=None).freq} --gaps missing would keep every step of the week."


def _first(rows: Rows, grid: Grid, among: np.ndarray) -> str:
    row = int(among.argmax())
    return f"{grid.show(rows.times[row])} on {rows.where(row)}"


def at_positions(rows: Rows, positions: np.ndarray) -> Rows:
    """The rows with positions for times. A clock that is put back can upset their order."""
    return rows if positions is rows.times else in_order(replace(rows, times=positions))


def _advice(rows: Rows) -> str:
    """Propose a step long enough that most steps have a row, unless each row is a period already."""
    gaps = np.diff(rows.times)[rows.follows]
    short, usual, long = np.quantile(gaps[gaps > 0], [0.1, 0.75, 0.9])
    if rows.unit is None:
        freq = str(int(usual))
    elif usual > 7 * DAY:
        freq = "1mo"
    else:
        steps = [step for step in ROUND_STEPS if step >= usual and step // 60e6 in (0, 1, 5, 10, 15, 30, 60)]
        freq = Grid(unit="clock", step=int(next(iter(steps), DAY if usual <= DAY else 7 * DAY))).freq
    # A sum would give one step two periods' totals, and the next none.
    amounts = (
        "--time-format rows for a period's total on each row"
        if long < 2.5 * short
        else f"--freq {freq} --aggregate sum for amounts such as sales"
    )
    return f"Add --freq {freq} --aggregate mean for readings, or {amounts}."


def own_grid(rows: Rows) -> Grid | None:
    return infer_grid(rows.times, rows.follows, rows.zone, rows.unit is None)


def _anchor_months(rows: Rows, grid: Grid, positions: np.ndarray) -> np.ndarray:
    """Move the last day of a short month to the day that the rest of its series keeps."""
    days = split(positions, MONTH)[1] // DAY
    if days.max() < 27:
        return positions
    tomorrow = (to_wall(rows.times, grid.zone) + DAY).view("datetime64[us]")
    at_end = tomorrow.astype("datetime64[M]") == tomorrow.astype("datetime64[D]")
    firsts = rows.bounds[:-1]
    anchors = np.where(np.logical_and.reduceat(at_end, firsts), 30, np.maximum.reduceat(days, firsts))
    return positions + np.where(at_end, anchors[rows.series] - days, 0) * DAY
