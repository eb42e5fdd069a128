"""A table's columns as numbers, with a note of whatever had to be decided."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from zoo.data.ingest.table import Table
from zoo.data.schema import Reading
from zoo.messages import AmbiguousError, InputError, listed

if TYPE_CHECKING:
    import polars as pl

_UNREADABLE = 0.05  # the share of a column's cells that may be something other than numbers
_SENTINELS = (-99.9, -99.99, -999.0, -999.9, -999.99, -9999.0, -99999.0)
_LARGEST = 1e100  # squares and sums of anything more are not safe
_MARKS = {",": "comma", ".": "dot"}


class Numbers:
    """`given` is the user's thousands mark, and `usual` is how the training table was read."""

    def __init__(self, table: Table, given: str | None = None, usual: Reading | None = None) -> None:
        self.table, self.given, self.usual = table, given, usual
        self.thousands = given  # as far as it has been settled

    def fits(self, name: str) -> bool:
        """Whether a column is one of quantities, and not of categories or codes."""
        if (values := self.table.native(name)) is not None:
            return values.dtype.kind != "M"
        from zoo.data.ingest.cells import spelling

        cells = self.table.text(name).drop_nulls()
        cells = (cells if len(cells) < 100_000 else self.table.sample(name, 100_000)).unique()
        if cells.str.contains(r"^0\d+$").any() and cells.str.len_chars().n_unique() == 1:
            return False
        if not cells.cast(float, strict=False).has_nulls():
            return True
        cells = cells.filter(~spelling.is_missing(cells))
        count = spelling.looks_numeric(cells).sum()
        return count == len(cells) or count > max(len(cells) / 2, 8)

    def is_empty(self, name: str) -> bool:
        if (values := self.table.native(name)) is not None:
            return bool(np.isnan(values).all())
        from zoo.data.ingest.cells import spelling

        cells = self.table.text(name)
        return not cells.cast(float, strict=False).is_finite().any() and bool(
            spelling.is_missing(cells).all()
        )

    def read(self, name: str) -> np.ndarray:
        values = self.table.native(name)
        if values is None:
            values = self._parse(name)
        elif values.dtype.kind == "M":
            raise InputError(f"Column {name!r} of {self.table.name} holds times, where numbers are needed.")
        values = values.astype(np.float64, copy=False)
        lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
        if lowest < -_LARGEST or highest > _LARGEST:
            values = self._masked(name, values, np.abs(values) > _LARGEST)
        # Loggers write -999 for no reading. It is one only when nothing else comes near it.
        if (
            lowest in _SENTINELS
            and lowest < highest
            and not ((values > lowest) & (values < lowest / 10)).any()
        ):
            values = self._masked(name, values, values == lowest)
        return values

    def _masked(self, name: str, values: np.ndarray, bad: np.ndarray) -> np.ndarray:
        first = int(bad.argmax())
        self.table.notes.append(
            f"In {name!r}, {bad.sum():,} cell(s) count as missing, such as {values[first]:g} on "
            f"{self.table.where(first)}."
        )
        return np.where(bad, np.nan, values)

    def _parse(self, name: str) -> np.ndarray:
        import polars as pl

        from zoo.data.ingest.cells import spelling

        table, cells = self.table, self.table.text(name)
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count() and self._dots_are_decimal():
            return numbers.to_numpy()
        digits = spelling.bare(cells)
        numbers = spelling.to_numbers(digits, self.given or self._thousands(name, digits))
        if len(units := spelling.units(cells.filter(numbers.is_not_null()))) > 1:
            raise InputError(
                f"Column {name!r} of {table.name} mixes {listed(units)}. Convert it to one unit."
            )
        if units:
            self._note(f"Took the {units[0]} sign off the numbers, and left them unscaled.")
        failed = numbers.is_null() & cells.is_not_null()
        marked = failed & spelling.is_missing(cells)
        unreadable = (failed & ~marked).arg_true()
        examples = listed((f"{cells[row][:40]!r} on {table.where(row)}" for row in unreadable[:3]), 3)
        other_marks = spelling.looks_numeric(cells.gather(unreadable)).any()
        if other_marks or len(unreadable) > max(_UNREADABLE * cells.count(), cells.count() > 5):
            raise InputError(
                f"Column {name!r} of {table.name} should hold numbers, but {len(unreadable):,} cell(s) "
                f"{'use another decimal mark' if other_marks else 'do not'}: {examples}. "
                f"Correct them, or {'check --thousands' if other_marks else 'name another column'}."
            )
        if len(unreadable):
            table.notes.append(
                f"In {name!r}, {len(unreadable):,} cell(s) are not numbers and count as missing: {examples}."
            )
        if marked.any():
            self._note(
                f"Cells marked {listed(map(repr, cells.filter(marked).unique().sort()))} count as missing."
            )
        return numbers.to_numpy()

    def _dots_are_decimal(self) -> bool:
        """Whether 1.234 can be taken at its word."""
        if self.given:
            return self.given != "."
        as_trained = (
            self.usual and self.usual.thousands == "." and self.usual.separator == self.table.separator
        )
        return self.table.separator != ";" and not as_trained and self._shown_elsewhere != "."

    def _thousands(self, name: str, digits: pl.Series) -> str:
        from zoo.data.ingest.cells import spelling

        votes = {mark: proof.sum() for mark, proof in spelling.proofs(digits).items()}
        open_cells = digits.str.contains(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$").arg_true()
        if any(votes.values()):
            mark = max(votes, key=votes.__getitem__)
        elif not len(open_cells) or ("." in digits[open_cells[0]] and self._dots_are_decimal()):
            return ","
        else:
            mark = self._settle(name, digits[open_cells[0]], open_cells[0])
        if digits.str.contains(",", literal=True).any() or mark == ".":
            self._note(f"Read numbers with a decimal {'comma' if mark == '.' else 'point'}, as in "
                       f"{'1.234,5' if mark == '.' else '1,234.5'}; --thousands overrides that.")  # fmt: skip
        self.thousands = mark
        return mark

    def _settle(self, name: str, cell: str, row: int) -> str:
        """For a column in which every mark is followed by exactly three digits."""
        seen, other = (".", ",") if "." in cell else (",", ".")
        if mark := self._shown_elsewhere or (self.usual and self.usual.thousands):
            return mark if mark in _MARKS else other
        if seen == self.table.separator:
            return seen
        whole, fraction = cell.replace(seen, ""), cell.replace(seen, ".")
        raise AmbiguousError(
            f"In column {name!r} of {self.table.name}, the {_MARKS[seen]} in {cell!r} "
            f"({self.table.where(row)}) could be a thousands mark or a decimal mark, and no cell shows "
            f"which. Add --thousands '{seen}' to read {whole}, or --thousands none to read {fraction}.",
            "thousands",
            {seen: whole, "none": fraction},
        )

    @cached_property
    def _shown_elsewhere(self) -> str | None:
        """The thousands mark that the table's columns agree on."""
        from zoo.data.ingest.cells import spelling

        marks = set()
        for name in [name for name in list(self.table.columns)[:30] if self.table.native(name) is None]:
            cells = self.table.sample(name)
            if not cells.str.contains(r"^(\d\d?\.\d{4}|\d{4}\.\d\d)$").all():  # months, not numbers
                proofs = spelling.proofs(spelling.bare(cells))
                marks |= {mark for mark, proof in proofs.items() if proof.sum() > len(cells) / 10}
        return marks.pop() if len(marks) == 1 else None

    def _note(self, note: str) -> None:
        if note not in self.table.notes:
            self.table.notes.append(note)
