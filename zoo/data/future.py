"""The steps after a history: their known inputs, an earlier origin, and cutting a forecast to a period."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from zoo.data.ingest.apply_schema import rows_as, with_whole_ids
from zoo.data.ingest.assembly import STEPS_A_ROW, STEPS_ANYWAY, spread
from zoo.data.ingest.columns import find
from zoo.data.ingest.rows import Rows, in_order
from zoo.data.ingest.sources import as_table
from zoo.data.ingest.table import as_label
from zoo.data.options import FileOptions
from zoo.data.panel import Panel
from zoo.data.timeline.repeats import merge_repeats
from zoo.data.timeline.zones import DAY, to_instants, to_wall
from zoo.messages import InputError, listed

_NO_OPTIONS = FileOptions()


@dataclass(frozen=True)
class Plan:
    """A table of what is known ahead, as read for one panel."""

    rows: Rows
    new: np.ndarray  # positions in `rows.ids` of the ids that have no history


def read_plan(
    source: Any, panel: Panel, options: FileOptions = _NO_OPTIONS, established: Iterable[object] = ()
) -> Plan:
    """Read `--future-data`, with any static columns that it has.

    `established` are ids that have a history elsewhere, and so are no new products. They are left out.
    """
    if isinstance(source, Plan):
        return source
    schema = panel.schema
    table = as_table(source, options.replace(query=None), schema.reading.sheet)
    statics = [column for column in schema.having("static") if find(table, column.name)]
    wanted = schema.replace(covariates=(*schema.having("future"), *statics), targets=())
    given = rows_as(table, wanted, options, need_target=False)
    rows = with_whole_ids(given, panel)
    if schema.grid.zone is None and not rows.counted:
        rows.times = to_wall(rows.times, rows.zone)
    strangers = np.flatnonzero((_places(rows.ids, panel.ids) < 0) & rows.has_ids)
    new = strangers[(_places(rows.ids[strangers], established) < 0) & (rows is given)]
    if len(left_out := np.setdiff1d(strangers, new)):
        table.notes.append(
            f"Left out of {table.name}, since the data has no such series: {listed(rows.ids[left_out])}."
        )
    return Plan(rows, new)


def with_future(panel: Panel, source: Any, horizon: int | None, options: FileOptions = _NO_OPTIONS) -> Panel:
    """The panel with the known-ahead covariates of `source` in the `horizon` steps after each history.

    Without a horizon, as far as `source` goes.
    """
    schema, grid = panel.schema, panel.schema.grid
    if not schema.having("future"):
        raise InputError(
            "This run uses nothing that is known ahead. Drop --future-data, or train with --future."
        )
    wanted = schema.replace(covariates=schema.having("future"), targets=())
    given = read_plan(source, panel, options).rows
    given = replace(given, values={column.name: given.values[column.name] for column in wanted.covariates})
    table = given.table
    open_ended, horizon = horizon is None, horizon or STEPS_A_ROW * len(np.unique(given.times))
    rows = _of_panel(given, panel) if given.has_ids else _for_every_series(in_order(given), panel, horizon)
    if rows.counted:
        rows.times = panel.times(rows.series, panel.lengths[rows.series] + rows.times).view(np.int64)
    steps = grid.last_step(panel.starts[rows.series], rows.times)
    ahead = steps - panel.lengths[rows.series]
    usable = (ahead >= 0) & (ahead < horizon)
    if not schema.reading.aggregate:
        usable &= panel.times(rows.series, steps).view(np.int64) == rows.times
    if not usable.any():
        series = int(rows.series[0]) if len(rows) else 0
        first, last = (
            grid.show(panel.times(np.array(series), panel.lengths[series] + k)) for k in (0, horizon - 1)
        )
        raise InputError(
            f"{table.name} runs from {grid.show(given.times.min())} to {grid.show(given.times.max())}, but "
            f"the forecast of {as_label(panel.ids[series])} needs {first} to {last} ({grid}). "
            "--template -o FILE writes the table to fill in."
        )
    horizon = int(ahead[usable].max()) + 1 if open_ended else horizon
    rows = replace(rows, times=grid.advance(panel.starts[rows.series], steps)).take(np.flatnonzero(usable))
    rows = merge_repeats(in_order(rows), wanted)
    panel = extended(panel, panel.lengths + horizon)
    places = panel.offsets[rows.series] + (rows.times - panel.starts[rows.series]) // grid.stride
    panel.present[places] = True
    labels = dict(panel.labels)
    for name, values in rows.values.items():
        if name in labels:
            codes = {label: code for code, label in enumerate(labels[name])}
            values = np.array([codes.setdefault(label, len(codes)) for label in rows.labels[name]])[values]
            labels[name] = np.array(list(codes), object)
        panel.covariates[name][places] = values
    return replace(panel, labels=labels)


def require_future(panel: Panel, horizon: int) -> None:
    """Stop unless every series has a row for each step ahead. Single cells may be empty."""
    names = [covariate.name for covariate in panel.schema.having("future")]
    series, steps = _ahead(panel, horizon)
    rows, given = _rows_at(panel, series, steps)
    advice = "Give them with --future-data FILE; --template -o FILE writes the table to fill in."
    if not given.all():
        raise InputError(
            f"The forecast needs {listed(names)} for the {horizon} steps ahead, and {(~given).sum():,} of "
            f"{len(given):,} rows are missing: {_named(panel, series[~given], steps[~given])}. {advice}"
        )
    # An empty category may well mean "no event", so only numbers count as left unfilled.
    for name in (name for name in names if name not in panel.labels):
        values = panel.covariates[name]
        empty = np.isnan(values[rows]).reshape(-1, horizon).all(axis=1)
        if empty.any() and not empty.all():
            # A series that has never had this covariate cannot be expected to have it now.
            empty &= ~np.isnan(np.fmax.reduceat(values, panel.offsets[:-1]))
        if empty.any():
            raise InputError(
                f"The forecast needs {name}, but all {horizon} steps ahead are empty for "
                f"{listed(panel.ids[empty])}. {advice}"
            )


def blank_cells(panel: Panel, horizon: int) -> list[str]:
    """A note for each numeric covariate that is empty at some steps ahead, though not in the history."""
    series, steps = _ahead(panel, horizon)
    notes = []
    for column in (column for column in panel.schema.having("future") if not column.categorical):
        values = panel.covariates[column.name]
        had = ~np.isnan(np.fmax.reduceat(values, panel.offsets[:-1]))
        if len(blank := np.flatnonzero(np.isnan(values[panel.offsets[series] + steps]) & had[series])):
            notes.append(
                f"{column.name} is empty in {len(blank):,} row(s) ahead, which are forecast without it: "
                f"{_named(panel, series[blank], steps[blank])}."
            )
    return notes


def _named(panel: Panel, series: np.ndarray, steps: np.ndarray, most: int = 8) -> str:
    """Some rows for a message, such as `a at 2024-03-01`."""
    times = map(panel.schema.grid.show, panel.times(series[:most], steps[:most]))
    pairs = [
        f"{as_label(name)} at {time}" for name, time in zip(panel.ids[series[:most]], times, strict=True)
    ]
    return ", ".join(pairs) + (f" and {len(series) - most:,} more" if len(series) > most else "")


def template(panel: Panel, horizon: int) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """The future table as `series, steps, columns` for `to_table`, with what is known filled in.

    A column that has always been above zero, as a price is, holds each series' last known value. A promotion
    is left empty, since last week's says nothing of next week's.
    """
    series, steps = _ahead(panel, horizon)
    rows, given = _rows_at(panel, series, steps)
    columns = {}
    for name in (covariate.name for covariate in panel.schema.having("future")):
        known = panel.covariates[name]
        values = spread(known[rows[given]], np.flatnonzero(given), len(rows))
        if name not in panel.labels and not (known <= 0).any():
            values = np.where(given & ~np.isnan(values), values, last_known(panel, name)[series])
        columns[name] = panel.decode(name, values)
    return series, steps, columns


def last_known(panel: Panel, name: str) -> np.ndarray:
    """Each series' latest value of a numeric covariate within its history, or NaN."""
    values = np.append(panel.covariates[name], np.nan)
    known = np.concatenate([[-1], np.flatnonzero(~np.isnan(values))])
    latest = known[known.searchsorted(panel.offsets[:-1] + panel.lengths) - 1]
    return values[np.where(latest >= panel.offsets[:-1], latest, -1)]


def at_origin(panel: Panel, origin: object) -> Panel:
    """The panel as it stood at `origin`. Later rows keep only what was known ahead."""
    lengths, notes = lengths_at(panel, origin), panel.notes
    if (lengths <= 0).any():
        notes += (f"Left out series that begin after the origin: {listed(panel.ids[lengths <= 0])}.",)
    earlier = replace(panel, lengths=np.minimum(lengths, panel.lengths), notes=notes)
    return blank_future(earlier.take(np.flatnonzero(lengths > 0)))


def lengths_at(panel: Panel, origin: object) -> np.ndarray:
    """Each series' steps up to `origin`, whether or not it has so many."""
    grid = panel.schema.grid
    first, last = _period(panel, origin, "--origin")
    # A date alone is midnight in hourly data, but includes the noon of daily data.
    moment = last if grid.stride >= DAY and last - first < 2 * DAY else first
    lengths = grid.last_step(panel.starts, np.full(len(panel), moment)) + 1
    if (lengths <= 0).all() or (
        lengths > np.maximum(panel.lengths, panel.sizes * (panel.lengths == 0))
    ).all():
        series = np.arange(len(panel))
        begins, ends = panel.times(series, 0 * series).min(), panel.times(series, panel.lengths - 1).max()
        raise InputError(
            f"--origin is {origin}, but the history runs from {grid.show(begins)} to {grid.show(ends)}."
        )
    return lengths


def steps_until(panel: Panel, end: object, origin: object = None) -> np.ndarray:
    """For each series, the steps after its history, or after `origin`, up to `end`."""
    lengths = panel.lengths if origin is None else np.minimum(lengths_at(panel, origin), panel.lengths)
    last = np.full(len(panel), _period(panel, end, "--end")[1])
    return panel.schema.grid.last_step(panel.starts, last) + 1 - lengths


def blank_future(panel: Panel) -> Panel:
    """Erase, in a panel that is a copy, all after each history that was not known ahead."""
    later = np.arange(len(panel.target)) >= np.repeat(panel.offsets[:-1] + panel.lengths, panel.sizes)
    panel.target[later] = np.nan
    for covariate in panel.schema.having("past"):
        panel.covariates[covariate.name][later] = 0 if covariate.categorical else np.nan
    return panel


def between(panel: Panel, series: np.ndarray, steps: np.ndarray, start: object, end: object) -> np.ndarray:
    """Which steps lie from `start` to `end`, both included. Either may be None."""
    times = panel.times(series, steps).view(np.int64)
    chosen = np.ones(times.shape, bool)
    if start is not None:
        chosen &= times >= _period(panel, start, "--start")[0]
    if end is not None:
        chosen &= times <= _period(panel, end, "--end")[1]
    return chosen


def _period(panel: Panel, when: object, option: str) -> tuple[int, int]:
    """The first and last instant of a year, month or day; or a moment, twice."""
    grid, text = panel.schema.grid, str(when).strip()
    try:
        if grid.unit == "integer":
            return (int(np.int64(text)),) * 2
        if re.fullmatch(r"\d{4}(-\d\d){0,2}", text):
            period = np.datetime64(text) + np.arange(2)
            first, stop = to_instants(period.astype("datetime64[us]").view(np.int64), grid.zone)
            return int(first), int(stop) - 1
        moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        example = (
            "a whole number, as the times are"
            if grid.unit == "integer"
            else "2024-03-31 or '2024-03-31 18:00'"
        )
        raise InputError(f"{option} is {text!r}. Write it like {example}.") from None
    wall, offset = np.array(moment.replace(tzinfo=None), "datetime64[us]").view(np.int64), moment.utcoffset()
    if offset is None or grid.zone is None:
        return (int(to_instants(wall, grid.zone)),) * 2
    return (int(wall) - round(offset.total_seconds() * 1e6),) * 2


def _ahead(panel: Panel, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    return np.repeat(np.arange(len(panel)), horizon), (panel.lengths[:, None] + np.arange(horizon)).ravel()


def _rows_at(panel: Panel, series: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row of each step, and whether the table had it."""
    inside = steps < panel.sizes[series]
    rows = np.where(inside, panel.offsets[series] + steps, 0)
    return rows, inside & panel.present[rows]


def _for_every_series(rows: Rows, panel: Panel, horizon: int) -> Rows:
    """A table without ids holds for all the series. Each gets the rows that fall within its horizon."""
    series, ends = np.arange(len(panel)), np.array([[0], [horizon]])
    edges = ends + 0 * series if rows.counted else panel.times(series, panel.lengths + ends).view(np.int64)
    first, stop = rows.times.searchsorted(edges)
    counts = stop - first
    if counts.sum() > max(STEPS_ANYWAY, STEPS_A_ROW * len(panel) * horizon, len(rows)):
        raise InputError(
            f"{rows.table.name} has {counts.max():,} rows within the {horizon} steps ahead, too many to "
            f"repeat for {len(panel):,} series. Give it one row a step."
        )
    shared = rows.take(np.arange(counts.sum()) + np.repeat(stop - counts.cumsum(), counts))
    return replace(shared, series=np.repeat(series, counts), ids=panel.ids)


def _places(ids: np.ndarray, among: Iterable[object]) -> np.ndarray:
    places = {as_label(name): place for place, name in enumerate(among)}
    return np.array([places.get(as_label(name), -1) for name in ids], np.int64)


def _of_panel(rows: Rows, panel: Panel) -> Rows:
    """The rows with the panel's numbering of series."""
    series = _places(rows.ids, panel.ids)[rows.series]
    if series.max() < 0:
        raise InputError(
            f"{rows.table.name} is about the series {listed(rows.ids)}, but the history is about "
            f"{listed(panel.ids)}."
        )
    return replace(rows, series=series, ids=panel.ids).take(np.flatnonzero(series >= 0))


def extended(panel: Panel, sizes: np.ndarray) -> Panel:
    """A copy in which each series has at least `sizes` rows. The added ones are empty."""
    offsets = np.concatenate([[0], np.cumsum(np.maximum(sizes, panel.sizes))])
    places = np.arange(len(panel.target)) + np.repeat(offsets[:-1] - panel.offsets[:-1], panel.sizes)
    moving = [covariate.name for covariate in panel.schema.covariates if covariate.role != "static"]
    return replace(
        panel,
        offsets=offsets,
        target=spread(panel.target, places, offsets[-1]),
        present=spread(panel.present, places, offsets[-1]),
        covariates=panel.covariates
        | {name: spread(panel.covariates[name], places, offsets[-1]) for name in moving},
    )
