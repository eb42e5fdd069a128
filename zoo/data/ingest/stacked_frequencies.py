"""A table that stacks several frequencies, such as years above their quarters and months, cut to one."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from zoo.data.ingest.table import Coded, Selection, Table, as_label
from zoo.data.timeline.frequency import parse_freq
from zoo.messages import InputError, listed

if TYPE_CHECKING:
    from zoo.data.timeline.grid import Grid

_COLUMNS = ("freq", "frequency", "periodicity", "granularity")
_WORD = re.compile(r"(?i)(?:^|(?<=: ))(daily|day|annual|(hour|week|month|quarter|year)(ly)?)$")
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
    for name in list(table.columns)[:50]:
        if name not in time and (found := _named_frequencies(table, name)):
            return found
    if len(time) == 1 and table.native(time[0]) is None:
        codes, cells = table.coded(time[0])
        if min(map(len, map(str, cells.tolist())), default=99) <= _LONGEST_LABEL:
            from zoo.data.ingest.cells.dates import label_frequencies

            kinds = Coded.of(label_frequencies(list(map(as_label, cells))))
            return Coded(np.append(kinds.codes, -1)[codes], kinds.values)
    return None


def _named_frequencies(table: Table, name: str) -> Coded | None:
    """Words such as Monthly name a frequency in any column, and codes such as M in one that says so."""
    coded = name.lower() in _COLUMNS
    if table.native(name) is not None or not (coded or _WORD.search(as_label(table.first(name)))):
        return None
    codes, cells = table.coded(name)
    words = [
        match[0] if (match := _WORD.search(cell)) else cell * coded for cell in map(as_label, cells[:10])
    ]
    return Coded(codes, np.array(words, object)) if 1 < len(words) < 10 and all(map(_grid, words)) else None


def _grid(freq: str | None) -> Grid | None:
    with suppress(InputError):
        return parse_freq(freq, None, False) if freq else None
    return None
