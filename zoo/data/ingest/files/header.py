"""Find the table in a sheet of cells: its header, and the titles, footers and blank rows around it."""

from collections import Counter

import numpy as np
import polars as pl

from zoo.data.ingest.cells.dates import looks_like_time
from zoo.data.ingest.cells.names import is_time_name
from zoo.data.ingest.cells.spelling import ascii_digits, is_missing
from zoo.data.ingest.cells.units import looks_numeric
from zoo.data.ingest.frames import PolarsTable
from zoo.data.ingest.layouts import periods_across
from zoo.data.ingest.table import Coded, Table
from zoo.messages import InputError, listed

_ROWS, _COLUMNS = 150, 100  # how much of the top, and of the bottom, is looked at
_REMARKS = 12  # rows that may lie between the header and the data
_SUMMARY = r"(?i)^((grand |sub)?totals?|sum|summe|gesamt|average|mean)\W*$"


def is_value(cells: pl.Series) -> pl.Series:
    cells = ascii_digits(cells)
    return (looks_numeric(cells) | looks_like_time(cells)).fill_null(False)


class Block:
    """Some rows, with each cell known as blank, a value or a word."""

    def __init__(self, cells: pl.DataFrame) -> None:
        codes, distinct = Coded.of(pl.concat(cells.get_columns()[:_COLUMNS]).to_list())
        flat = ascii_digits(pl.Series([*distinct, None], dtype=pl.String))
        self.rows = cells.rows()
        self.filled, self.numbers, self.times, missing = (
            mask.fill_null(False).to_numpy()[codes].reshape(-1, cells.height).T
            for mask in (flat != "", looks_numeric(flat), looks_like_time(flat), is_missing(flat))
        )
        self.values = self.numbers | self.times
        self.words = self.filled & ~self.values & ~missing


def find_table(cells: pl.DataFrame, lines: np.ndarray, name: str, separator: str | None) -> Table:
    """The cells have no spaces around them."""
    cells = cells.select(column for column in cells if (column != "").any())
    if cells.is_empty():
        raise InputError(f"There are no rows in {name}.")
    kept = cells.select(pl.any_horizontal(pl.all().fill_null("") != "")).to_series().to_numpy().copy()
    if cells.width == 1:  # with no time beside it, a blank line is a missing reading
        kept[np.flatnonzero(kept)[:2][-1] : np.flatnonzero(kept)[-1]] = True
    cells, lines = cells.filter(kept), lines[kept]
    top = Block(cells.head(_ROWS))
    numeric = _value_columns(top)
    header = _header_row(top, numeric, lines)
    first = 0 if header is None else header + 1
    if header is not None:
        first += _remarks_under(top, first, numeric)
    bottom, stop = top if cells.height <= _ROWS else Block(cells.tail(_ROWS)), cells.height
    while stop > max(first, cells.height - _ROWS) and _is_remark(bottom, stop - 1 - cells.height, numeric):
        stop -= 1

    notes = []
    for place, rows in {
        "above the header": range(header or 0),
        "under the header": range(first if header is None else header + 1, first),
        "after the data": range(stop, cells.height),
    }.items():
        if rows:
            text = " ".join(filter(None, cells.row(rows[0])))
            notes.append(f"Skipped {len(rows)} line(s) {place}, from line {lines[rows[0]]}: {text[:60]!r}.")
    body, lines = cells[first:stop], lines[first:stop]
    if header is None:
        names = [f"column {place}" for place in range(1, cells.width + 1)]
        notes.append(f"There is no header, so the columns are called {listed(names, 3)}.")
    else:
        if separator:
            _refuse_long_rows(top.rows[header], body, lines, name, separator)
        names = _names(top.rows[header:first], notes)
        same = [
            body[column] == cell
            for column, cell in zip(body.columns[:9], top.rows[header], strict=False)
            if cell
        ]
        if (again := pl.select(pl.all_horizontal(same or [False])).to_series().fill_null(False)).any():
            notes.append(f"Skipped {again.sum()} repeat(s) of the header.")
            body, lines = body.filter(~again), lines[~again.to_numpy()]
    body = body.select(pl.all().replace("", None))
    body.columns = names
    table = PolarsTable(body, name)
    table.notes, table.lines, table.separator = notes, lines, separator
    table.title = " ".join(filter(None, top.rows[header - 1])) if header else ""
    return table


def _value_columns(top: Block) -> np.ndarray:
    """The columns of numbers or times, judged on the later rows, past any preamble."""
    later = slice(min(len(top.rows) // 3, 60), None)
    return (top.values[later].sum(axis=0) >= top.words[later].sum(axis=0)) & top.values[later].any(axis=0)


def _header_row(top: Block, numeric: np.ndarray, lines: np.ndarray) -> int | None:
    filled = top.filled.sum(axis=1)
    if not numeric.any():
        return int(filled.argmax())
    values, words = top.values[:, numeric], top.words[:, numeric]
    data = values.any(axis=1) & ~words[:, 0] & (filled > 0.5 * np.median(filled))
    width = filled + (~top.filled[:, 0] & (filled > 0))  # an index has no name
    wide_enough = width >= max(0.6 * np.median(filled), min(2, top.filled.shape[1]))
    before = np.cumsum(data) - data
    ranks = {}
    for row in np.flatnonzero(wide_enough & (before <= data.sum() - before)):
        cells = [cell or "" for cell in top.rows[row]]
        if str(cells[0]).startswith("#") and not data[row + 1 : row + 2].any():
            continue
        # Names can be numbers too: the ids of a wide table, or its years.
        first = not (data & (filled >= filled[row]))[:row].any()
        has_times = data[row] and not top.values[row, 0] and top.times[row].sum() > 1
        across = first and has_times and bool(periods_across(cells))
        if across or words[row].sum() > values[row].sum() or (first and words[row, 0]):
            next_data = row + data[row:].argmax()
            adjoins = lines[next_data] - lines[row] == next_data - row
            named = numeric.sum() if across else words[row].sum() + (not top.filled[row, 0])
            ranks[int(row)] = (width[row], named, any(map(is_time_name, cells)), adjoins, -row)
    return max(ranks, key=ranks.__getitem__, default=None)


def _remarks_under(top: Block, first: int, numeric: np.ndarray) -> int:
    """How many rows under the header are units or notes. A note, such as a release date, has no number."""
    count = 0
    for row in range(first, min(first + _REMARKS, len(top.rows) - 1)):
        if not (
            _is_remark(top, row, numeric) or (numeric[0] and top.words[row, 0] and not top.numbers[row].any())
        ):
            break
        count += 1
    return count


def _is_remark(block: Block, row: int, numeric: np.ndarray) -> bool:
    if not numeric.any():
        return False
    lead = pl.Series([block.rows[row][0]], dtype=pl.String)
    totals = (numeric[0] or not block.filled[row, 1:2].any()) and bool(lead.str.contains(_SUMMARY)[0])
    if totals and -len(block.rows) < row < 0:  # a series may be called Total
        totals = block.rows[row - 1][0] != block.rows[row][0]
    return totals or (block.words[row].any() and not block.values[row, numeric].any())


def _refuse_long_rows(
    header: tuple, body: pl.DataFrame, lines: np.ndarray, name: str, separator: str
) -> None:
    named = max(place for place, cell in enumerate(header) if cell is not None) + 1
    for column in body.get_columns()[named:]:
        if (row := (column != "").arg_true().first()) is not None:
            raise InputError(
                f"Line {lines[int(str(row))]} of {name} has more cells than the header's {named}. Put quotes "
                f"around values that contain {separator!r}, or name every column."
            )


def _names(rows: list[tuple], notes: list[str]) -> list[str]:
    """From the header, and the row under it where the header leaves a column unnamed or says a name twice."""
    header, below = ([" ".join((cell or "").split()) for cell in row] for row in (rows[0], rows[:2][-1]))
    counts = Counter(header)
    names, seen = [], Counter[str]()
    for place, (name, more) in enumerate(zip(header, below, strict=True), 1):
        if len(rows) > 1 and (not name or counts[name] > 1):
            name = f"{name} {more}".strip()
        name = name or f"column {place}"
        seen[name] += 1
        while seen[name] > 1:
            notes.append(f"Column {place} is also called {name!r}; it goes by '{name} ({place})'.")
            name = f"{name} ({place})"
            seen[name] += 1
        names.append(name)
    return names
