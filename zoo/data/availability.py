"""`--available`: a step at which an item could not be sold says nothing of demand, so it becomes a gap."""

from dataclasses import replace

import numpy as np

from zoo.data.ingest.cells.names import plain
from zoo.data.ingest.rows import Rows
from zoo.data.options import DataOptions
from zoo.data.panel import Panel
from zoo.data.schema import Schema
from zoo.data.timeline.zones import DAY, SECOND, to_wall
from zoo.messages import InputError, listed

WORDS = {"true": 1, "yes": 1, "y": 1, "t": 1, "1": 1, "": 1, "false": 0, "no": 0, "n": 0, "f": 0, "0": 0}
LEAST_SHARE = 0.5  # of an aggregated step; with less of it available, the rest says too little


def read_too(options: DataOptions) -> DataOptions:
    """The options under which the column is read beside the others, as the first past covariate."""
    if options.available is None:
        return options
    if plain(options.available) in map(plain, options.past + options.future + options.static):
        raise InputError(
            f"Column {options.available!r} is named in --available, so it cannot be a covariate."
        )
    return options.replace(past=(options.available, *options.past))


def with_column(schema: Schema) -> Schema:
    """The same for a run's schema."""
    return schema.replace(covariates=(schema.available, *schema.covariates)) if schema.available else schema


def scaled_to_whole_steps(rows: Rows, positions: np.ndarray, schema: Schema) -> Rows:
    """Rows that are yet to be summed or averaged, so that each step comes to what it would have, if on sale.

    Afterwards the column says of every row whether enough of its step was available.
    """
    way = schema.reading.aggregate
    if schema.available is None or way not in ("sum", "mean"):
        return rows
    name = schema.available.name
    on_sale = _on_sale(name, rows.values[name], rows.labels.get(name))
    share = _share_of_step(rows, positions, schema, on_sale)
    usable = share >= LEAST_SHARE
    factor = on_sale / np.maximum(share, LEAST_SHARE) if way == "sum" else np.where(on_sale, 1, np.nan)
    values = dict(rows.values)
    for target in set(schema.targets) & set(values):
        values[target] = values[target] * np.where(usable, factor, 1)
    if name not in rows.labels:
        return replace(rows, values=values | {name: usable.astype(float)})
    labels = rows.labels | {name: np.array(["", "no", "yes"], object)}
    return replace(rows, values=values | {name: 1 + usable.astype(np.int32)}, labels=labels)


def masked(panel: Panel) -> Panel:
    """A panel that was read with the column, now without it, and with a gap wherever nothing was on sale."""
    column, *others = panel.schema.covariates
    covariates, labels = dict(panel.covariates), dict(panel.labels)
    lost = ~_on_sale(column.name, covariates.pop(column.name), labels.pop(column.name, None))
    target = np.where(lost[:, None], np.nan, panel.target)
    count = np.count_nonzero(lost & np.isfinite(panel.target).any(axis=1))
    schema = panel.schema.replace(covariates=tuple(others), available=column)
    panel = replace(panel, schema=schema, target=target, covariates=covariates, labels=labels)
    note = (
        f"{count:,} reading(s) are masked as missing, since {column.name!r} says that nothing could be sold."
    )
    return panel.noting(note) if count else panel


def _on_sale(name: str, values: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
    """An empty cell means available. A stock count may fall below zero, which means none."""
    if labels is None:
        return ~(values <= 0)
    if strange := [label for label in labels if label.strip().lower() not in WORDS]:
        raise InputError(
            f"Column {name!r} of --available holds {listed(map(repr, strange))}. "
            "Write numbers, true and false, or yes and no."
        )
    return np.array([WORDS[label.strip().lower()] for label in labels], bool)[values]


def _share_of_step(rows: Rows, positions: np.ndarray, schema: Schema, on_sale: np.ndarray) -> np.ndarray:
    """For each row, the share of its step that was available.

    Among orders it is counted in days, since a good day has many rows or none, and a stock-out has one.
    """
    grid, step = schema.grid, _runs(rows, positions)
    if schema.reading.gaps != "zero" or (grid.seconds or 0) * SECOND <= DAY:
        return (np.bincount(step, on_sale) / np.bincount(step))[step]
    day = _runs(rows, to_wall(rows.times, grid.zone) // DAY)
    days_out = np.bincount(step, ~on_sale / np.bincount(day)[day])[step]
    begins, ends = (grid.times(positions, np.array(edge)).view(np.int64) for edge in (0, 1))
    return 1 - days_out / np.round((ends - begins) / DAY)


def _runs(rows: Rows, keys: np.ndarray) -> np.ndarray:
    """Numbers the runs of rows that share a series and a key."""
    return np.concatenate([[0], np.cumsum(~rows.follows | (np.diff(keys) != 0))])
