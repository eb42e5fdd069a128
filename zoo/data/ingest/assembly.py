"""Lay rows, one for each position, out as a Panel: gaps filled, and history told from future."""

import numpy as np

from zoo.data.ingest.rows import Rows
from zoo.data.ingest.table import as_label
from zoo.data.panel import Panel
from zoo.data.schema import Schema
from zoo.messages import InputError

# A grid may have this many steps for each row, or this many in all, whichever is more.
STEPS_A_ROW, STEPS_ANYWAY = 20, 5_000_000


def assemble(rows: Rows, schema: Schema) -> Panel:
    bounds, stride = rows.bounds, schema.grid.stride
    starts, ends = rows.times[bounds[:-1]], rows.times[bounds[1:] - 1]
    zero_gaps = schema.reading.gaps == "zero"
    if zero_gaps:
        ends = np.maximum(ends, ends.max())
    sizes = (ends - starts) // stride + 1
    if sizes.sum(dtype=np.float64) == len(rows):
        offsets, present, columns = bounds, np.ones(len(rows), bool), rows.values
    else:
        _refuse_vast_grid(rows, schema, sizes)
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        places = (rows.times - starts[rows.series]) // stride + offsets[rows.series]
        present = np.zeros(offsets[-1], bool)
        present[places] = True
        columns = {name: spread(values, places, len(present)) for name, values in rows.values.items()}
    target = np.empty((len(present), len(schema.targets)))
    for index, name in enumerate(schema.targets):
        target[:, index] = columns.get(name, np.nan)
    blank_ends = np.isnan(target[offsets[1:] - 1]).any()
    lengths = history_lengths(known_lengths(target, offsets), sizes, starts, stride) if blank_ends else sizes
    if columns is not rows.values:
        lengths = _account_for_gaps(rows, schema, target, present, offsets, lengths)
    covariates = {
        covariate.name: _constant(rows, covariate.name)
        if covariate.role == "static"
        else columns[covariate.name]
        for covariate in schema.covariates
    }
    return Panel(
        schema, rows.ids, starts, offsets, lengths, target, present, covariates, rows.labels,
        time_unit=rows.unit or "us", keys=rows.keys,
    )  # fmt: skip


def spread(values: np.ndarray, places: np.ndarray, size: int) -> np.ndarray:
    """A column of missing values, with these at their places."""
    column = np.full((size, *values.shape[1:]), np.nan if values.dtype.kind == "f" else 0, values.dtype)
    column[places] = values
    return column


def known_lengths(target: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each series' steps up to its last known value."""
    known = np.concatenate([[-1], np.flatnonzero(~np.isnan(target).all(axis=1))])
    return np.maximum(known[known.searchsorted(offsets[1:]) - 1] + 1 - offsets[:-1], 0)


def history_lengths(lengths: np.ndarray, sizes: np.ndarray, starts: np.ndarray, stride: int) -> np.ndarray:
    """Where history ends and the future begins, from each series' steps up to its last known value."""
    alive = lengths > 0
    # Series that all end in equally many blanks were given a future, each from its own last reading.
    if len(np.unique((sizes - lengths)[alive])) <= 1:
        return lengths
    now = (starts + (lengths - 1) * stride)[alive].max()
    return np.where(alive, np.minimum((now - starts) // stride + 1, sizes), 0)


def _account_for_gaps(
    rows: Rows,
    schema: Schema,
    target: np.ndarray,
    present: np.ndarray,
    offsets: np.ndarray,
    lengths: np.ndarray,
) -> np.ndarray:
    absent = f"{len(present) - len(rows):,} of {len(present):,} steps have no row"
    if schema.reading.gaps != "zero":
        sparse = len(rows) < 0.85 * len(present) and not (schema.reading.aggregate or schema.reading.gaps)
        hint = " If that means nothing was sold or counted, train with --gaps zero." if sparse else ""
        rows.table.notes.append(f"{absent}, and are masked as missing.{hint}")
        return lengths
    rows.table.notes.append(f"{absent}, and count as zero. --gaps missing would mask them.")
    # The zeros run to the end, unless each series closes with blank rows of a future.
    sizes, with_rows = np.diff(offsets), known_lengths(np.where(present, 0, np.nan)[:, None], offsets)
    lengths = lengths if (known_lengths(target, offsets) < with_rows).all() else sizes
    filled = ~present & (np.arange(len(present)) < np.repeat(offsets[:-1] + lengths, sizes))
    target[filled], present[filled] = 0, True
    return lengths


def _refuse_vast_grid(rows: Rows, schema: Schema, sizes: np.ndarray) -> None:
    grid, total = schema.grid, sizes.sum(dtype=np.float64)
    gaps = np.where(rows.follows, np.diff(rows.times), 0) // grid.stride
    widest = int(gaps.argmax()) if len(gaps) else 0
    bounds = rows.bounds
    if len(gaps) and gaps[widest] > max(1000, 10 * np.diff(bounds).max()):
        first, stop = bounds[rows.series[widest] :][:2]
        stray, neighbour = (
            (widest, widest + 1) if widest - first < stop - widest - 2 else (widest + 1, widest)
        )
        shown = [grid.show_at(rows.times[row]) for row in (stray, neighbour)]
        raise InputError(
            f"In {rows.table.name}, the time {shown[0]} on {rows.where(stray)} is {gaps[widest]:,} steps "
            f"({grid}) from the next one, {shown[1]}. Correct or remove that row. If the break is real, give "
            "each stretch its own --id, or choose a longer step with --freq and --aggregate."
        )
    if total > max(STEPS_ANYWAY, STEPS_A_ROW * len(rows)):
        raise InputError(
            f"The {len(rows):,} rows of {rows.table.name} are spread over {total:,.0f} steps ({grid}); the "
            f"limit is {STEPS_A_ROW} steps a row. Choose a longer step with --freq and --aggregate."
        )


def _constant(rows: Rows, name: str) -> np.ndarray:
    """A static covariate's one value in each series. It need not be written on every row."""
    values, firsts = rows.values[name], rows.bounds[:-1]
    highest = np.fmax.reduceat(values, firsts)
    known = values > 0 if name in rows.labels else ~np.isnan(values)
    changed = known & (values != highest[rows.series])
    if changed.any():
        row = int(changed.argmax())
        pair = (values[row], highest[rows.series[row]])
        shown = [as_label(rows.labels[name][value] if name in rows.labels else value) for value in pair]
        raise InputError(
            f"Column {name!r} of {rows.table.name} must be the same throughout a series, but it is "
            f"{shown[0]} on {rows.where(row)}, and {shown[1]} elsewhere. Check --id. A covariate that "
            "changes goes in --past or --future."
        )
    return highest
