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
_SENTINELS = (
    *(less - 10.0**digits for digits in range(2, 9) for less in (1, 0.1, 0.01)),
    *(-888, -8888, -999.25, -6999, -7999, -32767, -32768),
)
_HIGH_SENTINELS = (999.9, 9999, 9999.9, 99_999, 99_999.9, 999_999)
_BARE = "numbers without a unit"
_DASHES = 5  # cells; so many, in a column without a zero, may each be one
_LARGEST = 1e100  # squares and sums of anything more are not safe
_MARKS = {",": "comma", ".": "dot"}


class Numbers:
    """Reads columns of numbers from a table.

    Args:
        table: The table.
        given: The user's thousands mark.
        usual: How the training table was read, if this is a later one.
        gaps: What a step without a value means, if that is settled. A dash in a target means the same.
    """

    def __init__(
        self, table: Table, given: str | None = None, usual: Reading | None = None, gaps: str | None = None
    ) -> None:
        self.table, self.given, self.usual = table, given, usual
        self.gaps = usual.gaps if usual else gaps
        # What has been settled so far.
        self.thousands, self.units = given, dict(usual.units if usual else ())

    def over(self, table: Table) -> Numbers:
        """The same reader for a table that was made from this one."""
        if table is self.table:
            return self
        other = Numbers(table, self.given, self.usual, self.gaps)
        other.thousands, other.units = self.thousands, self.units
        return other

    def fits(self, name: str) -> bool:
        """Whether a column is one of quantities, and not of categories or codes."""
        if (values := self.table.native(name)) is not None:
            return values.dtype.kind != "M"
        from zoo.data.ingest.cells import spelling, units

        cells = self.table.text(name).drop_nulls()
        cells = (cells if len(cells) < 100_000 else self.table.sample(name, 100_000)).unique()
        if cells.str.contains(r"^0\d+$").any() and cells.str.len_chars().n_unique() == 1:
            return False
        if not cells.cast(float, strict=False).has_nulls():
            return True
        missing = spelling.is_missing(cells)
        if missing.all():  # Without any number, an x is a tick and not a gap.
            return not cells.str.to_lowercase().is_in(["x", "*"]).any()
        cells = spelling.ascii_digits(cells.filter(~missing))
        count = units.looks_numeric(cells).sum()
        return count == len(cells) or count > max(len(cells) / 2, 8)

    def is_empty(self, name: str) -> bool:
        if (values := self.table.native(name)) is not None:
            return bool(np.isnan(values).all())
        from zoo.data.ingest.cells import spelling

        cells = self.table.text(name)
        return not cells.cast(float, strict=False).is_finite().any() and bool(
            spelling.is_missing(cells).all()
        )

    def target(self, name: str, quantity: str | None = None) -> np.ndarray:
        """A column to forecast, in which a dash may be a zero."""
        values = self.read(name, quantity)
        if self.table.native(name) is not None or not len(blanks := np.flatnonzero(np.isnan(values))):
            return values
        from zoo.data.ingest.cells import spelling

        cells = self.table.text(name).gather(blanks).str.strip_chars()
        dashes = blanks[cells.str.contains(spelling.DASH).fill_null(False).to_numpy()]
        if (zeros := self._zero_dashes(cells)).any():
            self._note(f"In {name!r}, a dash such as {cells.filter(zeros)[0]!r} counts as zero.")
            values = values.copy()
            values[blanks[zeros.to_numpy()]] = 0
        elif not self.gaps and len(dashes) >= max(_DASHES, _UNREADABLE * len(values)) and values.all():
            raise InputError(
                f"Column {name!r} of {self.table.name} has {len(dashes):,} dashes, such as on "
                f"{self.table.where(int(dashes[0]))}, and no 0. Add --gaps zero if they are zeros, as "
                "in accounts, or --gaps missing if the values are unknown."
            )
        return values

    def _zero_dashes(self, cells: pl.Series) -> pl.Series:
        """A dash with a currency sign is always a zero, and another if steps without a value are."""
        from zoo.data.ingest.cells import spelling

        is_zero = cells.str.contains(r"\p{Sc}") | (self.gaps == "zero")
        return (cells.str.contains(spelling.DASH) & is_zero).fill_null(False)

    def read(self, name: str, quantity: str | None = None) -> np.ndarray:
        """`quantity` is the name under which a run remembers the column's unit, if it is another."""
        values = self.table.native(name)
        if values is None:
            values = self._parse(name, quantity or name)
        elif values.dtype.kind == "M":
            raise InputError(f"Column {name!r} of {self.table.name} holds times, where numbers are needed.")
        values = values.astype(np.float64, copy=False)
        lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
        if lowest < -_LARGEST or highest > _LARGEST:
            values = self._masked(name, values, np.abs(values) > _LARGEST)
        if lowest <= -99 and lowest < highest and (sentinels := _sentinels(values)).any():
            values = self._masked(name, values, sentinels)
        if highest in _HIGH_SENTINELS and (sentinels := _high_sentinels(values, highest)).any():
            values = self._masked(name, values, sentinels)
        return values

    def _masked(self, name: str, values: np.ndarray, bad: np.ndarray) -> np.ndarray:
        first = int(bad.argmax())
        self.table.notes.append(
            f"In {name!r}, {bad.sum():,} cell(s) count as missing, such as {values[first]:g} on "
            f"{self.table.where(first)}."
        )
        return np.where(bad, np.nan, values)

    def _parse(self, name: str, quantity: str) -> np.ndarray:
        import polars as pl

        from zoo.data.ingest.cells import spelling, units

        table, cells = self.table, self.table.text(name)
        numbers = cells.cast(pl.Float64, strict=False)
        others = cells.filter(numbers.is_null()).drop_nulls()
        if (others.is_empty() or spelling.is_missing(others).all()) and self._dots_are_decimal():
            self._note_missing(others)
            return numbers.to_numpy()
        parts = units.split(spelling.ascii_digits(cells))
        digits = spelling.bare(parts.numbers)
        numbers = spelling.to_numbers(digits, self.given or self._thousands(name, digits))
        if len(signs := spelling.signs(parts.numbers.filter(numbers.is_not_null()))) > 1:
            raise self._mixed(name, signs)
        if signs == ["%"]:  # 0.06 beside 5% has lost its formatting.
            percent = cells.str.contains("%")
            if not units.alike(numbers.filter(percent), numbers.filter(~percent)):
                raise self._mixed(name, ["%", _BARE])
        if signs:
            self._note(f"Took the {signs[0]} sign off the numbers, and left them unscaled.")
        numbers = self._in_one_unit(name, quantity, numbers, parts.suffixes, bool(signs))
        failed = numbers.is_null() & cells.is_not_null()
        marked = failed & spelling.is_missing(cells)
        unreadable = (failed & ~marked).arg_true()
        examples = listed((f"{cells[row][:40]!r} on {table.where(row)}" for row in unreadable[:3]), 3)
        other_marks = spelling.looks_like_digits(cells.gather(unreadable)).any()
        # Several cells with digits are a spelling that is not understood, and not readings that are missing.
        garbled = cells.gather(unreadable).str.contains(r"\d").sum() > max(1, len(cells) / 1000)
        if other_marks or garbled or len(unreadable) > max(_UNREADABLE * cells.count(), cells.count() > 5):
            raise InputError(
                f"Column {name!r} of {table.name} should hold numbers, but {len(unreadable):,} cell(s) "
                f"{'use another decimal mark' if other_marks else 'do not'}: {examples}. "
                f"Correct them, or {'check --thousands' if other_marks else 'name another column'}."
            )
        if len(unreadable):
            table.notes.append(
                f"In {name!r}, {len(unreadable):,} cell(s) are not numbers and count as missing: {examples}."
            )
        self._note_missing(cells.filter(marked))
        if not parts.bounds.count():
            return numbers.to_numpy()
        self._note(
            f"In {name!r}, a bound such as '<5' counts as half of it, and one such as '>5' as just over it."
        )
        return units.within_bounds(numbers.to_numpy(), parts.bounds)

    def _note_missing(self, marks: pl.Series) -> None:
        if len(marks) and len(marks := marks.filter(~self._zero_dashes(marks)).unique().sort()):
            self._note(f"Cells marked {listed(map(repr, marks))} count as missing.")

    def _in_one_unit(
        self, name: str, quantity: str, numbers: pl.Series, suffixes: pl.Series, money: bool
    ) -> pl.Series:
        """The numbers, scaled as their suffixes say. Null where a suffix is not understood."""
        from zoo.data.ingest.cells import units

        known = numbers.is_not_null() & ~(suffixes.is_null() & numbers.is_in(list(map(float, _SENTINELS))))
        values, found, usual = numbers.filter(known), suffixes.filter(known), self.units.get(quantity)
        if not found.count():
            return numbers
        if (meaning := units.interpret(values, found, money, usual)) is None:
            words = {repr(word.strip()) for word in (*found.unique(), usual) if word}
            raise self._mixed(name, [*sorted(words), *[_BARE] * (found.is_null() & (values != 0)).any()])
        if meaning.unit is not None:
            self.units[quantity] = meaning.unit
        if meaning.note:
            self._note(f"In {name!r}, {meaning.note}.")
        factors = suffixes.fill_null("").replace_strict(
            meaning.factors | {"": 1.0}, default=None, return_dtype=numbers.dtype
        )
        return (numbers * factors).round_sig_figs(15)

    def _mixed(self, name: str, units: list[str]) -> InputError:
        return InputError(
            f"Column {name!r} of {self.table.name} mixes units: {listed(units)}. Convert it to one unit."
        )

    def _dots_are_decimal(self) -> bool:
        """Whether 1.234 can be taken at its word."""
        if self.given:
            return self.given != "."
        as_trained = (
            self.usual and self.usual.thousands == "." and self.usual.separator == self.table.separator
        )
        if self.table.separator == ";" or as_trained:
            return False
        return not self._has_other_marks or self._shown_elsewhere != "."

    @cached_property
    def _has_other_marks(self) -> bool:
        """Only a comma or a second dot can show that dots part thousands. This is quick to rule out."""
        texts = [name for name in list(self.table.columns)[:30] if self.table.native(name) is None]
        samples = (self.table.text(name).gather_every(self.table.height // 5000 + 1) for name in texts)
        return any(cells.str.contains(r"[,\uff0c\uff0e\u066b\u066c]|\..*\.").any() for cells in samples)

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
                proofs = spelling.proofs(spelling.bare(spelling.ascii_digits(cells)))
                marks |= {mark for mark, proof in proofs.items() if proof.sum() > len(cells) / 10}
        return marks.pop() if len(marks) == 1 else None

    def _note(self, note: str) -> None:
        if note not in self.table.notes:
            self.table.notes.append(note)


def _sentinels(values: np.ndarray) -> np.ndarray:
    """Where a logger wrote -999 or the like for no reading. It must lie far under the readings."""
    # float32 holds -999.9 only nearly
    marks = np.isin(values, [*_SENTINELS, *np.array(_SENTINELS, np.float32).tolist()])
    if not marks.any():
        return marks
    readings = np.where(marks, np.nan, values)
    lowest, highest = np.fmin.reduce(readings), np.fmax.reduce(readings)
    return marks & (lowest - values > np.clip(highest - lowest, -values / 10, -values / 2))


def _high_sentinels(values: np.ndarray, highest: float) -> np.ndarray:
    """Where 9999.9 or the like stands for no reading, too often for a model to take it for a glitch."""
    marks = values == highest
    others = np.fmax.reduce(np.where(marks, np.nan, np.abs(values)))
    return marks & (marks.mean() > 0.1) & (0 < others < highest / 10)
