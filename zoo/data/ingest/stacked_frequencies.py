"""A table that stacks several frequencies, such as years above their quarters and months, cut to one."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from zoo.data.ingest.table import Coded, Selection, Table, as_label
from zoo.data.timeline.frequency import parse_freq
from zoo.messages import InputError, listed

if TYPE_CHECKING:
    from zoo.data.timeline.grid import Grid

_COLUMNS = ("freq", "frequency", "periodicity", "granularity")
_LONGEST_LABEL = 9  # characters; where every time is longer, all are whole dates


def one_frequency(table: Table, time: tuple[str, ...], freq: str | None) -> Table:
    """The rows of the frequency that was asked for, or else of the finest."""
    if (found := _frequencies(table, time)) is None:
        return table
    codes, names = found
    grids = [_grid(name) for name in names]
    kinds = {grid.freq: grid for grid in sorted(filter(None, grids), key=lambda grid: grid.seconds or 0)}
    if len(kinds) < 2:
        return table
    asked = _grid(freq)
    chosen = kinds.get(asked.freq if asked else "") or next(iter(kinds.values()))
    others = np.array([grid not in (None, chosen) for grid in (*grids, None)])[codes]
    choices = ", or ".join(f"--freq {name}" for name, grid in kinds.items() if grid != chosen)
    table.notes.append(
        f"The table stacks {listed(kinds.values())} rows. Read the {chosen} ones, and left out "
        f"{others.sum():,}; {choices} would choose others."
    )
    return Selection(table, np.flatnonzero(~others))


def _frequencies(table: Table, time: tuple[str, ...]) -> Coded | None:
    """Each row's frequency as text: from a column that names it, or from how its time is written."""
    for name in table.columns:
        if name.lower() in _COLUMNS and table.native(name) is None:
            column = table.coded(name)
            if 1 < len(column.values) < 10 and all(_grid(as_label(value)) for value in column.values):
                return column
    if len(time) == 1 and table.native(time[0]) is None:
        codes, cells = table.coded(time[0])
        if min(map(len, map(as_label, cells)), default=99) <= _LONGEST_LABEL:
            from zoo.data.ingest.cells.dates import label_frequencies

            kinds = Coded.of(label_frequencies(list(map(as_label, cells))))
            return Coded(np.append(kinds.codes, -1)[codes], kinds.values)
    return None


def _grid(freq: str | None) -> Grid | None:
    with suppress(InputError):
        return parse_freq(freq, None, False) if freq else None
    return None
