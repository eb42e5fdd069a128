"""Ids that were typed in another way on a row or two, such as `north.` for `North`."""

import unicodedata
from dataclasses import replace

import numpy as np

from zoo.data.ingest.rows import Rows, in_order
from zoo.data.ingest.table import as_label
from zoo.messages import listed

_FEW, _MANY = 2, 10  # the most rows of a slip, and the fewest of the series that it is taken to mean


def mend_ids(rows: Rows) -> Rows:
    """Give such rows to their series, if it has none at their times. Other ids stay as they came."""
    if len(rows.ids) < 2 or rows.ids.dtype != object or rows.counted:
        return rows
    bounds = rows.bounds
    sizes = np.diff(bounds)
    if sizes.min() > _FEW or sizes.max() < _MANY:
        return rows
    meant = {_loosely(rows.ids[series]): series for series in np.flatnonzero(sizes >= _MANY)}
    places = np.arange(len(rows.ids), dtype=rows.series.dtype)
    for slip in np.flatnonzero(sizes <= _FEW):
        if (series := meant.get(_loosely(rows.ids[slip]))) is not None:
            own, others = (rows.times[bounds[one] : bounds[one + 1]] for one in (slip, series))
            places[slip] = slip if np.isin(own, others).any() else series
    slips = np.flatnonzero(places != np.arange(len(places)))
    if not len(slips):
        return rows
    pairs = (f"{rows.ids[slip]!r} for {rows.ids[places[slip]]!r}" for slip in slips)
    rows.table.notes.append(f"Took the id {listed(pairs, 3)}, which has no other row at that time.")
    return in_order(replace(rows, series=places[rows.series])).without(np.zeros(len(rows), bool))


def _loosely(name: object) -> str:
    return unicodedata.normalize("NFKC", as_label(name)).casefold().strip(" .,;")
