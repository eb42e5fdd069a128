"""The tables in a sheet of cells, one under another or side by side, and which of them is wanted."""

from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from zoo.data.ingest.cells.dates import looks_like_time
from zoo.data.ingest.columns import resolve
from zoo.data.ingest.files.header import Block, find_table, has_data
from zoo.data.ingest.table import Table
from zoo.messages import AmbiguousError, InputError, listed

_MAX_BREAKS = 200  # A sheet with more has a remark between any two rows, and not a table.


class Choice(NamedTuple):
    """How to choose among several tables: by a number from 1, or else as the one that has some columns."""

    number: int | None = None
    columns: tuple[str, ...] = ()


def choose_table(
    cells: pl.DataFrame, lines: np.ndarray, name: str, separator: str | None, choice: Choice
) -> Table:
    cells = cells.select(pl.all().str.strip_chars())
    parts = [part for side in _side_by_side(cells) for part in _one_under_another(side, lines)]
    tables = []
    for part in parts if len(parts) > 1 else ():
        with suppress(InputError):
            tables.append(find_table(*part, name, separator))
    tables = [table for table in tables if has_data(table, least=2)]
    if not tables or _are_pages(tables):
        tables = [find_table(cells, lines, name, separator)]
    about = {
        str(number): f"{listed(table.columns, 4)} from {table.where(0)}" if table.height else ""
        for number, table in enumerate(tables, 1)
    }
    if choice.number and choice.number > len(tables):
        raise InputError(f"--table is {choice.number}, but {name} holds {len(tables)} table(s).")
    if len(tables) == 1:
        return tables[0]
    fitting = (
        [choice.number]
        if choice.number
        else [n for n, table in enumerate(tables, 1) if _has(table, choice.columns)]
    )
    if len(fitting) != 1:
        advice = ", or ".join(f"--table {number} for {text}" for number, text in list(about.items())[:8])
        raise AmbiguousError(f"{name} holds {len(tables)} tables. Add {advice}.", "table", about)
    table = tables[fitting[0] - 1]
    table.notes.insert(
        0, f"Read table {fitting[0]} of the {len(tables)} in the file: {about[str(fitting[0])]}."
    )
    return table


def _has(table: Table, columns: tuple[str, ...]) -> bool:
    with suppress(InputError):
        return bool(resolve(table, columns))
    return False


def _side_by_side(cells: pl.DataFrame) -> list[pl.DataFrame]:
    """An empty column parts two tables if there are dates on both sides of it."""
    filled = [bool((column != "").any()) for column in cells]
    starts = [place for place in range(1, min(cells.width, 100)) if filled[place] and not filled[place - 1]]
    sides = [cells[:, first:stop] for first, stop in pairwise([0, *starts, cells.width])]
    if len(sides) < 2:
        return [cells]
    dated = [side for side in sides if side.width > 1 and _begins_with_dates(side)]
    return dated if len(dated) > 1 else [cells]


def _begins_with_dates(side: pl.DataFrame) -> bool:
    cells = side.to_series().head(200).replace("", None).drop_nulls()
    return bool(looks_like_time(cells).sum() > len(cells) / 2)


def _one_under_another(cells: pl.DataFrame, lines: np.ndarray) -> list[tuple[pl.DataFrame, np.ndarray]]:
    """A new table begins at a row of names that has rows of data before it, and one after it."""
    text = pl.all().fill_null("")
    blank = cells.select(pl.all_horizontal(text == "")).to_series().to_numpy()
    worded = cells.select(pl.all_horizontal(~text.str.contains(r"^[^\pL#]*\d"))).to_series().to_numpy()
    breaks = np.flatnonzero(~(blank | worded)[:-1] & (blank | worded)[1:]) + 1
    filled = np.flatnonzero(~blank)
    starts: list[int] = []
    for row in breaks[:_MAX_BREAKS] if len(breaks) <= _MAX_BREAKS else ():
        place = filled.searchsorted(row)
        if (
            place >= 3
            and place + 2 < len(filled)
            and _begins_table(cells[filled[place - 2 : place + 14]], blank[row])
        ):
            starts.append(row)
    return [(cells[first:stop], lines[first:stop]) for first, stop in pairwise([0, *starts, cells.height])]


def _begins_table(cells: pl.DataFrame, after_blank: bool) -> bool:
    """Of some rows without blank ones, whether the first two are data, and a header comes before any more."""
    block = Block(cells)
    numeric = block.values[0] & block.values[1]
    data = block.values.any(axis=1) & (block.filled.sum(axis=1) >= min(2, block.filled[1].sum()))
    if not data[:2].all() or not numeric.any():
        return False
    for row in range(2, len(data) - 1):
        named = block.words[row].sum() >= max(block.filled[row + 1].sum() - 1, min(2, block.filled[1].sum()))
        if (
            data[row + 1]
            and named
            and block.words[row, block.values[row + 1]].sum() > block.values[row].sum()
        ):
            return after_blank or block.filled[row].sum() > 1
        if data[row] and data[row + 1]:
            return False
    return False


def _are_pages(tables: list[Table]) -> bool:
    """Whether tables have the same columns and no row's labels twice, as in files that were joined."""
    names = list(tables[0].columns)
    if len(tables) < 2 or any(list(table.columns) != names for table in tables):
        return False
    if any(note.startswith("Skipped") and "above" in note for table in tables[1:] for note in table.notes):
        labels = pl.concat([table.text(names[0]).unique() for table in tables])
        return labels.n_unique() == len(labels)
    return True
