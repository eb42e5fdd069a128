"""Any table in, a Panel out: `read` works out what the table holds, and `read_as` is told by a run."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from zoo.data import availability
from zoo.data.ingest.apply_schema import positions_as, rows_as
from zoo.data.ingest.assembly import assemble
from zoo.data.ingest.doubts import refuse_changing_units, refuse_unclear_gaps, refuse_yearly_totals
from zoo.data.ingest.infer_schema import choose
from zoo.data.ingest.mistyped_ids import mend_ids
from zoo.data.ingest.rows import Rows, ties_by_value
from zoo.data.ingest.sources import as_table, resolve
from zoo.data.ingest.table import Table, Upload
from zoo.data.ingest.warnings import early_ends, leaks
from zoo.data.large.streaming import stream
from zoo.data.options import DataOptions, FileOptions
from zoo.data.panel import Panel
from zoo.data.schema import Schema
from zoo.data.timeline.aggregation import gathered_positions, gathering
from zoo.data.timeline.frequency import parse_freq
from zoo.data.timeline.grid import Grid
from zoo.data.timeline.placing import at_positions, own_grid, place
from zoo.data.timeline.repeats import merge_repeats
from zoo.data.timeline.zones import DAY
from zoo.messages import AmbiguousError, InputError, listed

__all__ = ["Upload", "read", "read_as"]

_NO_OPTIONS = FileOptions()
_TRAINING_FLAG = re.compile(r" --(id|time|target|freq|aggregate|gaps)\b(?!-)")


def read(source: Any, options: DataOptions, keep_empty: bool = False) -> Panel:
    """Read a table to train on. With `keep_empty`, series without a known value stay in."""
    source = resolve(source, options)
    schemas: list[Schema] = []
    options = availability.read_too(options)

    def outline(first_rows: Table) -> Schema:
        schemas.append(choose(first_rows, options)[1])
        return schemas[0]

    def read_shard(shard: Table) -> Panel:
        """The first settles how the others are read."""
        if len(schemas) > 1:
            return _read_as(shard, schemas[1], options, True, keep_empty)
        columns = {"id": schemas[0].id, "time": schemas[0].time, "target": schemas[0].targets}
        first = _read(shard, options.replace(**columns), keep_empty)
        schemas.append(first.schema)
        return first

    panel = stream(source, outline, read_shard) or _read(
        as_table(source, options, wanted=options.target), options, keep_empty
    )
    panel = availability.masked(panel) if options.available else panel
    return replace(panel, notes=(*panel.notes, *leaks(panel)))


def read_as(
    source: Any, schema: Schema, options: FileOptions = _NO_OPTIONS, need_target: bool = True
) -> Panel:
    """Read a later table as a run's own was read, or refuse it."""
    schema = availability.with_column(schema)

    def read_table(table: Table) -> Panel:
        try:
            return _read_as(table, schema, options, need_target, not need_target)
        except InputError as error:
            if isinstance(error, AmbiguousError) or not _TRAINING_FLAG.search(error.args[0]):
                raise
            raise type(error)(
                f"{error.args[0]} A run keeps the options on columns and steps that it was trained with, so "
                "give those to a new training, or change the table."
            ) from None

    source = resolve(source, options)
    streamed = stream(source, lambda _: schema, read_table)
    panel = streamed or read_table(as_table(source, options, schema.reading.sheet, schema.targets))
    return availability.masked(panel) if schema.available else panel


def _read(table: Table, options: DataOptions, keep_empty: bool) -> Panel:
    rows, schema = choose(table, options)
    schema = schema.replace(available=schema.covariates[0]) if options.available else schema
    rows = _tidied(rows, schema)
    refuse_changing_units(rows, {*schema.id, *rows.values})
    own = own_grid(rows)
    schema = schema.replace(grid=_grid(rows, own, options))
    if not options.aggregate:
        panel = _finish(*place(rows, schema.grid), schema, True, keep_empty)
        refuse_unclear_gaps(panel, table.name)
        refuse_yearly_totals(panel, table.name)
        return panel
    schema = gathering(rows, schema, own)
    return _finish(*gathered_positions(rows, schema, own), schema, True, keep_empty)


def _tidied(rows: Rows, schema: Schema) -> Rows:
    way = schema.reading.aggregate
    rows = rows if way else mend_ids(rows)
    # Only `--aggregate last` gives the order of rows a meaning. Sums and means do not depend on it.
    return ties_by_value(rows) if way is None or (way != "last" and rows.labels) else rows


def _read_as(
    table: Table, schema: Schema, options: FileOptions, need_target: bool, keep_empty: bool
) -> Panel:
    rows = _tidied(rows_as(table, schema, options, need_target), schema)
    if rows.zone != schema.grid.zone:
        schema = schema.replace(grid=schema.grid.replace(zone=rows.zone))
    return _finish(*positions_as(rows, schema), schema, need_target, keep_empty)


def _grid(rows: Rows, own: Grid | None, options: DataOptions) -> Grid:
    if options.freq:
        asked = parse_freq(options.freq, rows.zone, rows.unit is None)
        # With --gaps, the user speaks of every step, those at closed times too.
        round_the_clock = options.gaps and own and own.pattern and own.step < DAY
        return own if own and own.freq == asked.freq and not round_the_clock else asked
    if own is None and rows.unit is not None:
        raise InputError(
            f"No series in {rows.table.name} has two different times, so its frequency is unknown. "
            "Check --id and --time, or give --freq."
        )
    return own or Grid()


def _finish(rows: Rows, positions: np.ndarray, schema: Schema, need_target: bool, keep_empty: bool) -> Panel:
    tied = not schema.reading.aggregate or bool((rows.times[1:] == rows.times[:-1]).any())
    rows = availability.scaled_to_whole_steps(rows, positions, schema)
    panel = assemble(merge_repeats(at_positions(rows, positions), schema, tied), schema)
    notes = rows.table.notes
    if need_target and not panel.lengths.all():
        if not panel.lengths.any():
            raise InputError(
                f"There is no value in {listed(map(repr, schema.targets))} of {rows.table.name}."
            )
        empty = panel.ids[panel.lengths == 0]
        notes.append(f"{len(empty):,} series have no known value, and are not forecast: {listed(empty)}.")
        if not keep_empty:
            panel = panel.take(np.flatnonzero(panel.lengths))
    if len(panel) > 1:
        notes += early_ends(panel)
    return replace(panel, notes=tuple(notes)) if notes else panel
