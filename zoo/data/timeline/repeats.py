"""Several rows in one step: copies are dropped, a few conflicts averaged, and many refused."""

from dataclasses import replace

import numpy as np

from zoo.data.ingest.columns import flag
from zoo.data.ingest.rows import Rows
from zoo.data.schema import Schema
from zoo.data.timeline.placing import aggregating_advice
from zoo.messages import InputError

_CONFLICTS = 0.02  # the share of rows that may disagree with another of the same time


def merge_repeats(rows: Rows, schema: Schema) -> Rows:
    """The rows' times are positions on the grid."""
    repeats = rows.follows & (rows.times[1:] == rows.times[:-1])
    if not repeats.any():
        return rows
    later = np.flatnonzero(repeats) + 1
    if schema.reading.aggregate:
        rows.table.notes.append(
            f"Took the {schema.reading.aggregate} of each step ({schema.grid}): "
            f"{len(rows):,} rows became {len(rows) - len(later):,}."
        )
    else:
        _judge(rows, schema, later)
    firsts = np.flatnonzero(np.concatenate([[True], ~repeats]))
    ways = dict.fromkeys(schema.targets, schema.reading.aggregate or "mean") | dict.fromkeys(
        rows.labels, "label"
    )
    values = {name: _combine(column, firsts, ways.get(name, "mean")) for name, column in rows.values.items()}
    return replace(replace(rows, values={}).take(firsts), values=values)


def _judge(rows: Rows, schema: Schema, later: np.ndarray) -> None:
    grid, table = schema.grid, rows.table
    differs = np.zeros(len(later), bool)
    for values in rows.values.values():
        this, last = values[later], values[later - 1]
        differs |= (this != last) & ((this == this) | (last == last))
    copies, conflicts = later[~differs], later[differs]

    def example(row: int) -> str:
        return f"{grid.show_at(rows.times[row])} on {rows.where(row)}"

    # One doubled hour a year is a clock being put back, however short the file.
    doubled_hour = len(rows.ids) * int(3600 // grid.seconds) if grid.seconds else 0
    if len(conflicts) > max(_CONFLICTS * len(rows), min(max(doubled_hour, 2), len(rows) // 5)):
        times = replace(rows, times=grid.times_at(rows.times).view(np.int64))
        raise InputError(
            f"In {table.name}, {len(conflicts):,} of {len(rows):,} rows repeat a time with another value, "
            f"such as {example(conflicts[0])}. If they are different series, add "
            f"{_id_advice(rows, schema, later)}. If not, they must be combined. "
            f"{aggregating_advice(times, grid)}"
        )
    if len(copies):
        table.notes.append(
            f"Dropped {len(copies):,} exact copies of other rows, such as {example(copies[0])}."
        )
    if len(conflicts):
        table.notes.append(
            f"Averaged {len(conflicts):,} row(s) with others of the same time, such as "
            f"{example(conflicts[0])}. --aggregate sum or --aggregate last would combine them otherwise."
        )


def _id_advice(rows: Rows, schema: Schema, later: np.ndarray) -> str:
    """The unused columns that tell repeated rows apart, those with the fewest values first."""
    table = rows.table
    origins = np.arange(len(rows)) if rows.origins is None else rows.origins
    unused = [name for name in table.columns if name not in (*schema.id, *schema.time, *schema.targets)]
    columns = sorted(
        ((table.coded(name), name) for name in unused[:50]), key=lambda pair: len(pair[0].values)
    )
    moments = np.ones(len(rows), np.int64)
    moments[later] = 0
    moments, count, chosen = np.cumsum(moments), len(rows) - len(later), list(schema.id)
    for (codes, values), name in columns:
        if len(values) > len(rows) // 2:
            break
        distinct, finer = np.unique(moments * (len(values) + 1) + codes[origins] + 1, return_inverse=True)
        if len(rows) - len(distinct) < 0.9 * (len(rows) - count):
            moments, count, chosen = finer, len(distinct), [*chosen, name]
        if count == len(rows):
            return flag("id", chosen)
    return "--id COLUMN"


def _combine(values: np.ndarray, firsts: np.ndarray, way: str) -> np.ndarray:
    known = values > 0 if way == "label" else ~np.isnan(values)
    if way in ("last", "label"):
        return values[
            np.maximum(np.maximum.reduceat(np.where(known, np.arange(len(values)), 0), firsts), firsts)
        ]
    counts = np.add.reduceat(known, firsts, dtype=np.int64)
    sums = np.where(counts > 0, np.add.reduceat(np.where(known, values, 0), firsts), np.nan)
    if way == "sum":
        return sums
    lowest, highest = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
    return np.where(lowest == highest, lowest, sums / np.maximum(counts, 1))  # copies stay exact
