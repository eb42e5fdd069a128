"""Several rows in one step: copies are dropped, a few small conflicts averaged, and others refused."""

from dataclasses import replace

import numpy as np

from zoo.data.ingest.columns import flag
from zoo.data.ingest.rows import Rows
from zoo.data.schema import Schema
from zoo.data.timeline.pattern import MONDAY, WEEK
from zoo.data.timeline.zones import DAY, SECOND
from zoo.messages import InputError

_CONFLICTS = 0.02  # the share of rows that may disagree with another of the same time
_CLOSE = 0.25  # of the larger value: two readings of one thing, such as a figure and its correction


def merge_repeats(rows: Rows, schema: Schema, tied: bool = True) -> Rows:
    """The rows' times are positions on the grid. Unless some `tied` in time, their order is settled."""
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
    values = {
        name: _combine(column, firsts, ways.get(name, "mean"), tied) for name, column in rows.values.items()
    }
    return replace(replace(rows, values={}).take(firsts), values=values)


def _judge(rows: Rows, schema: Schema, later: np.ndarray) -> None:
    grid, table = schema.grid, rows.table
    differs = np.zeros(len(later), bool)
    for values in rows.values.values():
        this, last = values[later], values[later - 1]
        differs |= (this != last) & ((this == this) | (last == last))
    # Where every row says 1, and steps have one row or many, each row is a sale and no copy.
    counted = all((values == 1).all() for values in rows.values.values())
    differs |= counted and bool((np.diff(later) == 1).any())
    copies, conflicts = later[~differs], later[differs]

    def example(row: int) -> str:
        return f"{grid.show_at(rows.times[row])} on {rows.where(row)}"

    # One doubled hour a year is a clock being put back, however short the file.
    doubled_hour = len(rows.ids) * int(3600 // grid.seconds) if grid.seconds else 0
    few = max(_CONFLICTS * len(rows), min(max(doubled_hour, 2), len(rows) // 5))
    # Equal values are no copies if other columns show them to be of different series.
    if len(conflicts) <= few < len(later) and _telling_ids(rows, schema, later):
        conflicts = later
    too_many = len(conflicts) > few
    if len(refused := conflicts if too_many else _far_apart(rows, schema, conflicts)):
        ids = _telling_ids(rows, schema, later)
        raise InputError(
            f"In {table.name}, {len(refused):,} of {len(rows):,} rows repeat a time"
            f"{'' if too_many else ' with a very different value'}, such as {example(refused[0])}. "
            + (
                f"If they are different series, add {flag('id', ids)}. "
                if ids
                else "No column shows them to be different series. "
            )
            + "To combine them, add --aggregate sum for amounts such as sales and refunds, --aggregate mean "
            "for readings, or --aggregate last if the later row is a correction."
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


def _far_apart(rows: Rows, schema: Schema, conflicts: np.ndarray) -> np.ndarray:
    """The rows whose target is further from the row before than that series moves in a usual step."""
    grid, far = schema.grid, np.zeros(len(conflicts), bool)
    # Clocks are put back at weekends, and the two passes of that hour are different readings.
    weekend = (grid.wall_seconds(rows.times[conflicts], 0 * conflicts) * SECOND - MONDAY) % WEEK >= 5 * DAY
    allowance = np.where(weekend & (grid.unit != "integer" and grid.stride < DAY), 10, 1)
    for name in set(schema.targets) & set(rows.values):
        values = rows.values[name]
        changes = np.abs(np.diff(values))
        ordinary = rows.follows & ~np.isnan(changes)
        for shift in -2, -1, 0:
            ordinary[np.clip(conflicts + shift, 0, len(ordinary) - 1)] = False
        series, count = rows.series[1:][ordinary], len(rows.ids)
        usual = np.bincount(series, changes[ordinary], count) / np.maximum(
            np.bincount(series, None, count), 1
        )
        size = np.maximum(np.abs(values[conflicts]), np.abs(values[conflicts - 1]))
        far |= changes[conflicts - 1] > np.maximum(_CLOSE * size, allowance * usual[rows.series[conflicts]])
    return conflicts[far]


def _telling_ids(rows: Rows, schema: Schema, later: np.ndarray) -> list[str]:
    """The id columns, with unused ones that tell all repeated rows apart. Empty if none do."""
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
            return chosen
    return []


def _combine(values: np.ndarray, firsts: np.ndarray, way: str, tied: bool) -> np.ndarray:
    known = values > 0 if way == "label" else ~np.isnan(values)
    if way in ("last", "label"):
        return values[
            np.maximum(np.maximum.reduceat(np.where(known, np.arange(len(values)), 0), firsts), firsts)
        ]
    counts = np.add.reduceat(known, firsts, dtype=np.int64)
    add = _sums if tied else np.add.reduceat
    sums = np.where(counts > 0, add(values if known.all() else np.where(known, values, 0), firsts), np.nan)
    if way == "sum":
        return sums
    lowest, highest = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
    return np.where(lowest == highest, lowest, sums / np.maximum(counts, 1))  # copies stay exact


def _sums(values: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Each group's sum, to the same last bit in any order: reproducible summation by pre-rounding.

    Values are rounded so coarsely that adding them is exact. What that left over is summed in the same way.
    """
    sizes, total = np.diff(firsts, append=len(values)), np.zeros(len(firsts))
    exponents = np.frexp(np.maximum.reduceat(np.abs(values), firsts))[1]
    for _ in range(2):
        exponents = exponents + np.frexp(sizes)[1] + 1
        large = np.ldexp(1.5, exponents).repeat(sizes)
        rounded = (values + large) - large
        total += np.add.reduceat(rounded, firsts)
        values, exponents = values - rounded, exponents - 52
    return total
