"""A later table's rows, found and checked by what a run remembers of its own."""

from dataclasses import replace

import numpy as np

from zoo.data.ingest import columns
from zoo.data.ingest.cells.numbers import Numbers
from zoo.data.ingest.cells.times import DATES, read_times
from zoo.data.ingest.infer_schema import stack_series, stack_times
from zoo.data.ingest.rows import Rows, collect, joined_ids
from zoo.data.ingest.stacked_frequencies import one_frequency
from zoo.data.ingest.table import ARRAY, Table
from zoo.data.options import FileOptions
from zoo.data.panel import Panel
from zoo.data.schema import Schema
from zoo.data.timeline.aggregation import gathered_positions
from zoo.data.timeline.grid import Grid
from zoo.data.timeline.pattern import WEEK
from zoo.data.timeline.placing import exact_positions, own_grid, place
from zoo.messages import InputError, listed


def rows_as(table: Table, schema: Schema, options: FileOptions, need_target: bool) -> Rows:
    """A schema without targets stands for a table of the future, which may lack some or all ids."""
    reading, grid = schema.reading, schema.grid
    table = table.at_frequency(grid.freq)
    if reading.layout != "long" and schema.targets and "y" not in table.columns:
        table = _stacked(Numbers(table, options.thousands, reading), schema)
    ids, time = _found(table, schema.id, "unique_id"), _found(table, schema.time, "ds")
    table = one_frequency(table, time, grid.freq)
    targets = (
        _found(table, schema.targets, "y") if len(schema.targets) == 1 else _found(table, schema.targets)
    )
    sources = {c.name: column for c in schema.covariates if (column := columns.find(table, c.name))}
    if not schema.targets and not ids:  # such as prices by item, which hold for every shop
        ids = tuple(column for name in schema.id if (column := columns.find(table, name)))
    if len(schema.id) == len(ids) == 1:
        sources |= {schema.id[0]: ids[0]}
    lacking = [c.name for c in schema.covariates if c.name not in sources]
    lacking += schema.targets if need_target and not targets else ()
    lacking += schema.time if not time and reading.time_format != "rows" else ()
    lone = not schema.targets or len(table.columns) <= len(time) + len(targets) + len(sources)
    lacking += schema.id if not ids and not lone else ()
    if lacking:
        lacking = [name for name in dict.fromkeys(lacking) if not columns.find(table, name)]
        raise InputError(
            f"The run needs the column(s) {listed(map(repr, lacking), 20)}, which {table.name} lacks. "
            f"It has: {listed(table.columns, 20)}."
        )
    usual = reading.time_format or (None if grid.unit == "integer" else DATES)
    times = read_times(table, time, options.time_format, usual, reading.first_hour)
    if table.name == ARRAY:
        return collect(Numbers(table), schema.replace(id=ids), {schema.targets[0]: "y"}, times, None)
    if (times.unit is None) != (grid.unit == "integer"):
        theirs = "integer steps" if times.unit is None else "dates"
        raise InputError(
            f"The times in {table.name} are {theirs}, but the run's are {grid}. Train a run on this table."
        )
    if (
        times.zone
        and grid.zone
        and times.zone != grid.zone
        and not times.zone.startswith("Etc/")
        and not times.format
    ):
        table.notes.append(f"Converted the times from {times.zone} to the run's zone, {grid.zone}.")
    sources |= dict(zip(schema.targets, targets, strict=False))
    if (ids, len(targets)) != (schema.id, len(schema.targets)):
        schema = schema.replace(id=ids, targets=schema.targets if targets else ())
    return collect(
        Numbers(table, options.thousands, reading), schema, sources, times, grid.zone or times.zone
    )


def with_whole_ids(rows: Rows, panel: Panel) -> Rows:
    """Rows that give only some of a panel's id columns, repeated for every series that agrees with them."""
    names = [name for name in panel.keys if columns.find(rows.table, name)]
    if not 0 < len(names) < len(panel.keys) or columns.find(rows.table, "unique_id"):
        return rows
    places = {name: place for place, name in enumerate(joined_ids(rows.keys.values() or [rows.ids]))}
    matches = np.array([places.get(name, -1) for name in joined_ids(panel.keys[name] for name in names)])
    # Ids that no series has are kept, so that they can be named.
    unmatched = np.setdiff1d(np.arange(len(rows.ids)), matches)
    sources = np.concatenate([matches[matches >= 0], unmatched])
    ids = np.concatenate([panel.ids[matches >= 0], rows.ids[unmatched].astype(object)])
    counts = np.diff(rows.bounds)[sources]
    chosen = np.arange(counts.sum()) + np.repeat(rows.bounds[sources + 1] - counts.cumsum(), counts)
    return replace(rows.take(chosen), series=np.arange(len(ids)).repeat(counts), ids=ids, keys={})


def positions_as(rows: Rows, schema: Schema) -> tuple[Rows, np.ndarray]:
    """The rows' positions on the run's grid. Data of another frequency is refused."""
    grid = schema.grid
    if rows.table.name == ARRAY:
        if grid.unit != "integer":
            rows.unit = "us"
            rows.table.notes.append(f"An array has no times, so it is taken to be {grid}, from 1970-01-01.")
        return rows, rows.times * grid.stride
    positions = exact_positions(rows, grid)
    if positions is not None and not schema.reading.aggregate:
        gaps = positions[1:] - positions[:-1]
        if 2 * np.count_nonzero(gaps == grid.stride) >= len(gaps) + 1 - len(rows.ids):
            return rows, positions
    own = own_grid(rows)
    ratio = 1.0 if own is None else (own.seconds or own.step) / (grid.seconds or grid.step)
    coarser = own is not None and ratio > 1.5 and _shows_its_step(rows, own, ratio, schema)
    if not coarser and schema.reading.aggregate:
        return gathered_positions(rows, schema, own)
    slack = (
        0.2 if grid.pattern else 0.01
    )  # A few rows of a pattern may look like a regular step near its own.
    if not coarser and (positions is not None or abs(ratio - 1) < slack):
        return place(rows, grid)
    raise InputError(
        f"The times in {rows.table.name} are {own}, but the run's are {grid}. Give data of the run's "
        "frequency, or train a run on this table."
    )


def _shows_its_step(rows: Rows, own: Grid, ratio: float, schema: Schema) -> bool:
    """Whether rows keep to a step `ratio` times the run's, more than a table with gaps would by chance."""
    sparse = schema.reading.gaps == "zero"
    if own.pattern and sparse and own.pattern.duration <= WEEK:
        return False
    gaps = np.diff(own.locate(rows.times))[rows.follows] / own.stride
    regular, exact = bool(np.mean(np.abs(gaps - 1) < 0.1) > 0.6), exact_positions(rows, own) is not None
    if not sparse and not schema.reading.aggregate and ratio >= 5:
        return regular or exact
    # Each gap is a multiple of `ratio` steps by chance once in `ratio` times.
    return bool(regular and exact and len(gaps) >= 3 and len(gaps) * np.log10(ratio) > (4 if sparse else 1.5))


def _found(table: Table, names: tuple[str, ...], clean: str | None = None) -> tuple[str, ...]:
    """All the columns of these names, or else the one that the clean table has for them."""
    found = tuple(column for name in names if (column := columns.find(table, name)))
    if names and len(found) == len(names):
        return found
    return (column,) if clean and (column := columns.find(table, clean)) else ()


def _stacked(numbers: Numbers, schema: Schema) -> Table:
    table = numbers.table
    time = _found(table, schema.time[:-1] if schema.reading.layout == "parts across" else schema.time, "ds")
    taken = {
        column
        for name in (*schema.id, *(c.name for c in schema.covariates))
        if (column := columns.find(table, name))
    }
    if schema.reading.layout == "wide":
        if "unique_id" in table.columns and len(schema.id) == 1:
            return table
        return stack_series(numbers, columns.resolve(table, schema.reading.wide_columns), {*taken, *time})[0]
    across = stack_times(numbers, time, taken)
    return across.table if across else table
