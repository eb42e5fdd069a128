"""A training table's layout and columns, from the options and the guesses, and its rows."""

from collections.abc import Iterable
from typing import NamedTuple

from zoo.data.ingest import columns, guessing, layouts
from zoo.data.ingest.cells.names import plain
from zoo.data.ingest.cells.numbers import Numbers
from zoo.data.ingest.cells.times import read_times
from zoo.data.ingest.rows import Rows, collect
from zoo.data.ingest.stacked_frequencies import one_frequency
from zoo.data.ingest.table import Table
from zoo.data.options import DataOptions
from zoo.data.schema import Layout, Reading, Schema
from zoo.data.timeline.grid import Grid
from zoo.messages import InputError, listed
from zoo.wording import spell


class Across(NamedTuple):
    """A table whose header held times, stacked."""

    layout: Layout
    table: Table
    time: tuple[str, ...]
    ids: tuple[str, ...]


def choose(table: Table, options: DataOptions) -> tuple[Rows, Schema]:
    """The schema's grid is left to be found."""
    table = table.at_frequency(options.freq)
    gaps = options.gaps or ("zero" if options.aggregate == "sum" else None)
    numbers = Numbers(table, options.thousands, gaps=gaps)
    no_id = [*map(plain, options.id)] == ["none"] and not columns.find(table, "none")
    ids, time = columns.resolve(table, () if no_id else options.id), columns.resolve(table, options.time)
    targets = columns.resolve(table, options.target)
    moving = {*columns.resolve(table, options.past + options.future)}
    # The id of a stacked table may be named static before it exists.
    inputs = moving | {*columns.resolve(table, options.static, pending=("unique_id",))}
    layout: Layout = "long"
    wide_columns: tuple[str, ...] = ()
    if not targets and not options.wide and (across := stack_times(numbers, time, {*ids, *inputs})):
        layout, table, time, targets = across.layout, across.table, across.time, ("y",)
        ids = ids or across.ids
    time = time or guessing.guess_time(table, {*ids, *targets, *inputs})
    table = one_frequency(table, time, options.freq)
    numbers = numbers.over(table)
    times = read_times(table, time, options.time_format, None)
    if not ids and not no_id:
        known = None if times.format == "rows" else times.values
        ids = guessing.guess_id(numbers, known, {*time, *targets, *moving}, bool(options.aggregate))
    taken = {*ids, *time, *inputs}
    if not targets and not options.wide:
        targets = guessing.guess_target(numbers, taken, may_be_wide=not ids and bool(time))
    used = {*taken, *targets}
    unused = [name for name in table.columns if name not in used]
    if options.wide or not targets:
        layout, wide_columns, unused = "wide", targets, []
        table, key = stack_series(numbers, targets, taken)
        ids, targets, numbers = (*ids, key), ("y",), numbers.over(table)
        times = times._replace(values=times.values[table.rows])
    schema = Schema(
        grid=Grid(), id=ids, time=time, targets=targets, covariates=columns.covariates(numbers, options, ids)
    )
    columns.refuse_double_roles(schema)
    table.notes += _guesses(schema, options, layout, unused)
    rows = collect(numbers, schema, {}, times, options.zone or times.zone)
    reading = Reading(
        layout=layout,
        wide_columns=wide_columns,
        sheet=table.sheet,
        time_format=times.format,
        first_hour=times.first_hour,
        separator=table.separator,
        thousands=numbers.thousands,
        units=tuple(numbers.units.items()),
        aggregate=options.aggregate,
        gaps=options.gaps,
    )
    return rows, schema.replace(reading=reading)


def stack_times(numbers: Numbers, time: tuple[str, ...], taken: set[str]) -> Across | None:
    """Stack a table with a column for each period, or for each month of a year or hour of a day."""
    table = numbers.table
    names = [name for name in table.columns if name not in taken and name not in time]
    if "y" in names or len(names) < 2:
        return None
    if parts := layouts.parts_across(names):
        part, stacked = parts
        time = time or guessing.guess_time(table, {*taken, *stacked})
        if not time:
            raise InputError(
                f"{table.name} has a column for each {part}, but none for the "
                f"{'date' if part == 'hour' else 'year'}. Add one, or name it with --time."
            )
        left = [name for name in names if name not in stacked and name not in time and numbers.fits(name)]
        _note_stacking(table, stacked, f"the {part}s of each {listed(map(repr, time))}", left)
        return Across("parts across", layouts.Stacked(numbers, stacked, part), (*time, part), ())
    stacked = {} if time else layouts.periods_across(names) or layouts.steps_across(names)
    if not stacked or guessing.guess_time(table, {*taken, *stacked}, loosely=False):
        return None
    _note_stacking(table, stacked, "times, and each row as a series", [])
    ids = guessing.row_ids(numbers, stacked)
    result = layouts.Stacked(numbers, stacked, "ds", numbered=not ids and table.height > 1)
    return Across("times across", result, ("ds",), ids or ("unique_id",) * (table.height > 1))


def stack_series(numbers: Numbers, chosen: Iterable[str], taken: set[str]) -> tuple[layouts.Stacked, str]:
    """Stack a table with a column for each series. Also gives the name of the new id column."""
    table = numbers.table
    names = dict.fromkeys(
        name for name in list(chosen) or guessing.quantities(numbers, taken) if not numbers.is_empty(name)
    )
    left = [name for name in table.columns if name not in taken and name not in names]
    if not names:
        raise InputError(
            f"No column of {table.name} holds numbers to make a series of, among {listed(table.columns)}."
        )
    _note_stacking(table, names, "a series each (--target would choose one)", [] if chosen else left)
    key = "column" if "unique_id" in taken and "unique_id" in table.columns else "unique_id"
    return layouts.Stacked(numbers, {name: name for name in names}, key), key


def _note_stacking(table: Table, stacked: Iterable[str], meaning: str, left: list[str]) -> None:
    names = list(stacked)
    rest = f" Left out: {listed(left)}." if left else ""
    table.notes.append(
        f"Read the {len(names):,} columns from {names[0]!r} to {names[-1]!r} as {meaning}.{rest}"
    )


def _guesses(schema: Schema, options: DataOptions, layout: str, unused: list[str]) -> list[str]:
    guessed = {
        "id": () if options.id or layout == "wide" else schema.id,
        "time": () if options.time or layout.endswith("across") else schema.time,
        "target": () if options.target else schema.targets,
    }
    shown = {
        option: names
        for option, names in guessed.items()
        if names and [*map(plain, names)] not in (["uniqueid"], ["ds"], ["y"])
    }
    not_used = f" Not used: {listed(unused)}." if unused else ""
    notes = [f"Guessed {spell(shown)}.{not_used}"] if shown else []
    if not schema.time and options.time_format != "rows":
        notes.append(
            "There is no time column, so the rows are taken in order, oldest first. --time names one."
        )
    return notes
