"""The tables in a sheet of cells, one under another or side by side, and which of them is wanted."""

import re
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from zoo.data.ingest.cells.dates import looks_like_time
from zoo.data.ingest.cells.names import MONTHS, is_time_name
from zoo.data.ingest.cells.units import looks_numeric
from zoo.data.ingest.columns import resolve
from zoo.data.ingest.files.header import Block, find_table
from zoo.data.ingest.layouts import periods_across
from zoo.data.ingest.table import Table
from zoo.messages import AmbiguousError, InputError, listed

_COLUMNS = 100  # that are looked at
_MAX_BREAKS = 200  # A sheet with more has a remark between any two rows, and not a table.


class Choice(NamedTuple):
    """How to choose among several tables: by a number from 1, or else as the one that has some columns."""

    number: int | None = None
    columns: tuple[str, ...] = ()


def choose_table(
    cells: pl.DataFrame, lines: np.ndarray, name: str, separator: str | None, choice: Choice
) -> Table:
    """The one table of a sheet, or the one that is chosen. Several that could be meant are refused."""
    tables = find_tables(cells, lines, name, separator)
    if choice.number and choice.number > len(tables):
        raise InputError(f"--table is {choice.number}, but {name} holds {len(tables)} table(s).")
    if len(tables) == 1:
        return tables[0]
    about = [f"{listed(table.columns, 4)} from {table.where(0)}" for table in tables]
    places = range(len(tables))
    fitting = (
        [choice.number - 1] if choice.number else [at for at in places if _has(tables[at], choice.columns)]
    )
    fitting = fitting or [at for at in places if _has_times(tables[at])]
    if len(fitting) != 1:
        advice = ", or ".join(f"--table {at + 1} for {about[at]}" for at in places[:8])
        choices = {str(at + 1): about[at] for at in places}
        raise AmbiguousError(f"{name} holds {len(tables)} tables. Add {advice}.", "table", choices)
    (at,) = fitting
    tables[at].notes.insert(0, f"Read table {at + 1} of the {len(tables)} in the file: {about[at]}.")
    return tables[at]


def find_tables(cells: pl.DataFrame, lines: np.ndarray, name: str, separator: str | None) -> list[Table]:
    cells = cells.select(pl.all().str.strip_chars())
    parts = [part for side in _side_by_side(cells) for part in _one_under_another(side, lines)]
    if len(parts) > 1:
        tables = [table for part in parts if (table := find_table(*part, name, separator)).height]
        side_by_side = parts[0][0].width < cells.width
        if tables and (side_by_side or not _are_pages(tables)):
            return tables
    return [find_table(cells, lines, name, separator)]


def _has_times(table: Table) -> bool:
    names = list(table.columns)
    return bool(periods_across(names)) or any(
        is_time_name(name) or _are_times(table.text(name)) for name in names[: min(len(names) - 1, 5)]
    )


def _are_times(cells: pl.Series) -> bool:
    cells = cells.head(200).replace("", None).drop_nulls()
    years = cells.cast(pl.Int64, strict=False).drop_nulls().to_numpy()
    if len(years) > 1 and years.max() < 3000 and np.ptp(years) > 10 * len(years):  # amounts such as 1200
        return False
    return bool(looks_like_time(cells).sum() > len(cells) / 2)


def _has(table: Table, columns: tuple[str, ...]) -> bool:
    with suppress(InputError):
        return bool(resolve(table, columns))
    return False


def _side_by_side(cells: pl.DataFrame) -> list[pl.DataFrame]:
    """A table with its own dates begins after an empty column, or where the dates' name comes again."""
    filled = [bool((column != "").any()) for column in cells[:, :_COLUMNS]]
    headers = [row for row in cells[:10, :_COLUMNS].rows() if row[0] and is_time_name(row[0])]
    starts = [
        place
        for place in range(1, len(filled))
        if (filled[place] and not filled[place - 1])
        or (
            any((row[place] or "").rstrip("._ 0123456789") == row[0] for row in headers)
            and not cells[:, place].equals(cells[:, 0])
        )
    ]
    sides = [cells[:, first:stop] for first, stop in pairwise([0, *starts, cells.width])]
    if len(sides) < 2:
        return [cells]
    dated = [side for side in sides if side.width > 1 and _are_times(side.to_series())]
    return dated if len(dated) > 1 else [cells]


def _one_under_another(cells: pl.DataFrame, lines: np.ndarray) -> list[tuple[pl.DataFrame, np.ndarray]]:
    """A new table begins at a row of names that has rows of data before it, and one after it."""
    text = pl.all().fill_null("")
    left = cells[:, :_COLUMNS]
    blank = left.select(pl.all_horizontal(text == "")).to_series().to_numpy()
    worded = left.select(pl.all_horizontal(~text.str.contains(r"^[^\pL#]*\d"))).to_series().to_numpy()
    breaks = np.flatnonzero(~(blank | worded)[:-1] & (blank | worded)[1:]) + 1
    filled = np.flatnonzero(~blank)
    starts: list[int] = []
    for row in breaks[:_MAX_BREAKS] if len(breaks) <= _MAX_BREAKS else ():
        place = filled.searchsorted(row)
        if (
            place >= 3
            and place + 1 < len(filled)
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
            return bool(block.words[row, 0] and periods_across([cell or "" for cell in block.rows[row]]))
    return False


def _subject(title: str) -> frozenset[str]:
    """A title's words, without those that change from page to page."""
    words = frozenset(re.findall(r"[^\W\d_]{2,}", title.casefold())) - {*MONTHS, "continued"}
    return frozenset() if words & {"page", "seite"} else words


def _are_pages(tables: list[Table]) -> bool:
    """Whether tables have the same columns and mostly other rows, or copies, as in files that were joined."""
    names = list(tables[0].columns)
    if any(list(table.columns) != names for table in tables):
        return False
    if len({words for table in tables if (words := _subject(table.title))}) > 1:  # such as Actual and Budget
        return False
    # A row is known by the columns up to the last one of words or times.
    labels = [
        place
        for place, name in enumerate(names[:-1][:20])
        if _are_times(column := tables[0].text(name)) or not looks_numeric(column.head(200)).any()
    ]
    key = names[: max(labels, default=0) + 1]
    frames = [pl.DataFrame([table.text(name) for name in names]) for table in tables]
    rows, keys = pl.concat(frames), [frame.select(pl.selectors.by_name(key)).n_unique() for frame in frames]
    distinct = rows.select(pl.selectors.by_name(key)).n_unique()
    return sum(keys) - distinct <= min(keys) / 2 or rows.n_unique() == distinct
