"""One view of every kind of table: named columns, handed out one at a time as NumPy arrays."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from itertools import repeat
from string import digits
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from zoo.messages import InputError

if TYPE_CHECKING:
    import polars as pl


ARRAY = "the array"
_SORTED_SAMPLE = 20_000  # rows


@dataclass(frozen=True)
class Upload:
    """A file's bytes, with the name it had."""

    name: str
    content: bytes


class Coded(NamedTuple):
    """A column as positions among its distinct values. -1 is missing."""

    codes: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, cells: list[Any]) -> Coded:
        distinct = [cell for cell in dict.fromkeys(cells) if cell is not None and cell == cell]
        values = np.fromiter(distinct, object, len(distinct))
        if len(distinct) == 1 and cells.count(distinct[0]) == len(cells):
            return cls(np.zeros(len(cells), np.int32), values)
        places = {value: place for place, value in enumerate(distinct)}
        return cls(np.array([places.get(cell, -1) for cell in cells], np.int32), values)

    @classmethod
    def of_array(cls, array: np.ndarray) -> Coded:
        heads = np.flatnonzero(np.concatenate([[True], array[1:] != array[:-1]]))  # ids come in runs
        values, first, codes = _distinct(array[heads])
        order = np.argsort(first)
        order = order[values[order] == values[order]]
        places = np.full(len(values), -1, np.int32)
        places[order] = np.arange(len(order))
        return cls(places[codes], values[order]).repeated(np.diff(heads, append=len(array)))

    def repeated(self, counts: np.ndarray | int) -> Coded:
        return Coded(self.codes.repeat(counts), self.values)

    def in_order(self) -> Coded:
        """The same column with its values in natural order (H2 before H10), whatever the order of rows."""
        if len(self.values) < 2:
            return self
        if self.values.dtype == object:
            # The name without its last digits, then the length, so that a longer number is a larger one.
            texts = self.values.tolist()
            texts = texts if set(map(type, texts)) == {str} else list(map(as_label, texts))
            keys = list(zip(map(str.rstrip, texts, repeat(digits)), map(len, texts), texts, strict=True))
            if all(map(operator.lt, keys, keys[1:])):
                return self
            order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
        else:
            order = np.argsort(self.values)
        if (order[1:] > order[:-1]).all():
            return self
        return Coded(np.append(np.argsort(order), -1).astype(np.int32)[self.codes], self.values[order])


def _distinct(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `np.unique` with its index and inverse, but small whole numbers are counted instead of sorted."""
    if cells.dtype.kind != "i" or cells.min() < 0 or cells.max() > len(cells):
        return np.unique(cells, return_index=True, return_inverse=True)
    first = np.full(int(cells.max()) + 1, len(cells))
    np.minimum.at(first, cells, np.arange(len(cells)))
    used = first < len(cells)
    return np.flatnonzero(used).astype(cells.dtype), first[used], (np.cumsum(used) - 1)[cells]


def as_label(value: object) -> str:
    """The text that stands for an id or a category, whatever type a table gave it."""
    if type(value) is str:
        return value
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


class Table:
    """Columns held as NumPy arrays or `Coded`. The subclasses fetch theirs from a data frame."""

    def __init__(self, columns: dict[str, Any], height: int, name: str = "the table") -> None:
        self.columns = columns
        self.height = height
        self.name = name
        self.notes: list[str] = []
        self.lines: np.ndarray | None = None  # where each row stood in its file
        self.separator: str | None = None
        self.sheet: str | None = None
        self.title = ""  # the line above the header
        self.zones: dict[str, str | None] = {}  # filled in as `native` meets zoned columns
        self._coded: dict[str, Coded] = {}

    def native(self, name: str) -> np.ndarray | None:
        """Numbers, booleans or datetime64 (UTC if zoned); None if the column is text."""
        column = self.columns[name]
        return column if isinstance(column, np.ndarray) and column.dtype.kind in "biufM" else None

    def coded(self, name: str) -> Coded:
        if name not in self._coded:
            values = self.native(name)
            self._coded[name] = self._coded_text(name) if values is None else Coded.of_array(values)
        return self._coded[name]

    def first(self, name: str) -> object:
        """A column's first cell, to rule things out before the whole column is looked at."""
        codes, values = self.coded(name)
        return values[codes[0]] if codes[0] >= 0 else None

    def at_frequency(self, freq: str | None) -> Table:
        """This table with its times, for a format that gives only each series' start."""
        return self

    def text(self, name: str) -> pl.Series:
        import polars as pl

        codes, values = self.coded(name)
        return pl.Series([*map(as_label, values), None], dtype=pl.String).gather(codes % (len(values) + 1))

    def is_category(self, name: str) -> bool:
        """Whether the column's own type says so."""
        return False

    def sample(self, name: str, size: int = 400) -> pl.Series:
        """Some of a text column's cells. Sorting, where it is cheap, frees them of the order of rows."""
        cells = self.text(name).drop_nulls()
        cells = cells.sort() if len(cells) <= _SORTED_SAMPLE else cells
        return cells.gather_every(len(cells) // size + 1)

    def where(self, row: int) -> str:
        return f"row {row + 1:,}" if self.lines is None else f"line {self.lines[row]}"

    def _coded_text(self, name: str) -> Coded:
        column = self.columns[name]
        return column if isinstance(column, Coded) else self._hashed(name, column.tolist())

    def _hashed(self, name: str, cells: list[Any]) -> Coded:
        try:
            return Coded.of(cells)
        except TypeError:
            raise InputError(
                f"Column {name!r} of {self.name} holds lists or objects, not single values."
            ) from None


class Selection(Table):
    """Some rows of another table, each any number of times."""

    def __init__(self, source: Table, rows: np.ndarray) -> None:
        super().__init__(dict.fromkeys(source.columns), len(rows), source.name)
        self.source, self.rows = source, rows
        self.notes, self.zones = source.notes, source.zones
        self.separator, self.sheet = source.separator, source.sheet

    def native(self, name: str) -> np.ndarray | None:
        values = self.source.native(name)
        return None if values is None else values[self.rows]

    def coded(self, name: str) -> Coded:
        codes, values = self.source.coded(name)
        codes = codes[self.rows]
        used = np.bincount(codes + 1, minlength=len(values) + 1)[1:] > 0
        return Coded(np.append(np.cumsum(used) - 1, -1).astype(np.int32)[codes], values[used])

    def text(self, name: str) -> pl.Series:
        return self.source.text(name).gather(self.rows)

    def is_category(self, name: str) -> bool:
        return self.source.is_category(name)

    def where(self, row: int) -> str:
        return self.source.where(int(self.rows[row]))


def from_records(records: list[dict[Any, Any]], name: str = "the table") -> Table:
    keys = dict.fromkeys(key for record in records for key in record)
    if len(keys) * len(records) > 20 * sum(map(len, records)) + 100_000:
        raise InputError(
            f"The rows of {name} have {len(keys):,} different keys. Give every row the same ones."
        )
    return Table(
        {str(key): _typed([record.get(key) for record in records]) for key in keys}, len(records), name
    )


def _typed(cells: list[Any]) -> np.ndarray:
    kinds = set(map(type, cells))
    if int in kinds and any(type(cell) is int and abs(cell) >= 2**63 for cell in cells):
        cells, kinds = [str(cell) if type(cell) is int else cell for cell in cells], {str}
    if kinds <= {int, float, bool, type(None)}:
        return np.array(cells, np.int64 if kinds == {int} else np.float64)
    try:
        "".join(cell for cell in cells if type(cell) is str).encode()
    except UnicodeEncodeError as error:
        raise InputError(f"A row holds {error.object[error.start]!a}, which is not valid text.") from None
    return np.fromiter(cells, object, len(cells))


def from_array(source: Any) -> Table:
    advice = "An array must hold numbers: one series, or a row for each series with time along it"
    if getattr(source, "dtype", np.dtype(float)).kind in "mMcV":
        raise InputError(f"{advice}. This one holds {source.dtype}.")
    try:
        values = np.atleast_2d(
            np.ma.filled(source.astype(float), np.nan) if hasattr(source, "mask") else source
        )
        values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{advice} ({error}).") from None
    if values.ndim > 2:
        raise InputError(f"{advice}. This one has the shape {values.shape}.")
    if values.shape[1] == 1:  # a column vector is one series
        values = values.T
    count, length = values.shape
    ids = Coded(np.repeat(np.arange(count, dtype=np.int32), length), np.arange(count))
    columns = {"unique_id": ids, "ds": np.tile(np.arange(length), count), "y": values.ravel()}
    return Table(columns, values.size, ARRAY)
