"""`--available`: a step at which an item could not be sold says nothing of demand, so it becomes a gap."""

from dataclasses import replace

import numpy as np

from zoo.data.ingest.cells.names import plain
from zoo.data.options import DataOptions
from zoo.data.panel import Panel
from zoo.data.schema import Schema
from zoo.messages import InputError, listed

WORDS = {"true": 1, "yes": 1, "y": 1, "t": 1, "1": 1, "": 1, "false": 0, "no": 0, "n": 0, "f": 0, "0": 0}
LEAST_SHARE = 0.5  # of an aggregated step's rows; with fewer available, the rest say too little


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


def masked(panel: Panel) -> Panel:
    """A panel that was read with the column, now without it, and with a gap wherever it is 0 or false.

    An empty cell means available. A step that combines several rows is scaled up by the share that were.
    """
    column, *others = panel.schema.covariates
    covariates, labels = dict(panel.covariates), dict(panel.labels)
    values = covariates.pop(column.name)
    if column.categorical:
        values = _meanings(column.name, labels.pop(column.name))[values]
    share = (values != 0).astype(float)
    if panel.schema.reading.aggregate in ("sum", "mean"):
        share = np.where((values > 0) & (values < 1), values, share)
    lost = share < LEAST_SHARE
    target = panel.target / np.where(lost, np.nan, share)[:, None]
    count = np.count_nonzero(lost & np.isfinite(panel.target).any(axis=1))
    schema = panel.schema.replace(covariates=tuple(others), available=column)
    panel = replace(panel, schema=schema, target=target, covariates=covariates, labels=labels)
    note = (
        f"{count:,} reading(s) are masked as missing, since {column.name!r} says that nothing could be sold."
    )
    return panel.noting(note) if count else panel


def _meanings(name: str, labels: np.ndarray) -> np.ndarray:
    if strange := [label for label in labels if label.strip().lower() not in WORDS]:
        raise InputError(
            f"Column {name!r} of --available holds {listed(map(repr, strange))}. "
            "Write numbers, true and false, or yes and no."
        )
    return np.array([WORDS[label.strip().lower()] for label in labels], float)
