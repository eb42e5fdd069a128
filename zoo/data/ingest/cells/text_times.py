"""One reading for a whole column of times in text: its order of day and month, and its zone."""

import re
import shlex

import numpy as np
import polars as pl

from zoo.data.ingest.cells import counts, dates, periods
from zoo.data.ingest.cells.names import names_weeks
from zoo.data.ingest.cells.spelling import ascii_digits, is_missing
from zoo.data.ingest.table import Table, as_label
from zoo.data.timeline.zones import DAY, NO_TIME, zone_with
from zoo.messages import AmbiguousError, InputError

_ORDERS = {"d": "day first", "m": "month first", "y": "year first"}


class TextTimes:
    """Each distinct cell is parsed once, and `codes` spreads the results over the rows."""

    def __init__(self, table: Table, name: str, codes: np.ndarray, cells: np.ndarray) -> None:
        self.table, self.name, self.codes = table, name, codes
        self.cells = pl.Series([as_label(cell).strip() for cell in cells], dtype=pl.String)
        self.cells = ascii_digits(self.cells).str.replace(r"\s*(\*+|\([a-zA-Z]\))$", "")  # footnote marks

    def numbers(self, given: str | None) -> np.ndarray | None:
        """The rows as numbers, if that is what the column holds."""
        cells = self.cells.str.replace(r"^(\d+),(\d+)$", "${1}.${2}")
        months = cells.str.contains(r"^(\d\d?\.\d{4}|\d{4}\.(0[1-9]|1[0-2]))$") & self.cells.str.contains(
            r"\."
        )
        numbers = cells.cast(pl.Float64, strict=False)
        if given not in ("steps", *counts.FORMATS):
            as_months = months.sum() >= numbers.count() and self._mostly(
                dates.parse(cells).readings[0].days != NO_TIME
            )
            if given or as_months or not self._mostly(numbers.is_not_null().to_numpy()):
                return None
        whole = cells.cast(pl.Int64, strict=False)
        if not whole.has_nulls() and self.codes.min() >= 0:
            return whole.to_numpy()[self.codes]
        return np.append(numbers.to_numpy(), np.nan)[self.codes]

    def year_and_count(self, usual: str | None) -> tuple[np.ndarray, str] | None:
        """Labels such as 2019-W02 or FY2019 P2 as numbers such as 201902, and their format."""
        parts = dates.years_and_counts(self.cells)
        years, numbers = (parts[part].cast(pl.Float64, strict=False).to_numpy() for part in ("year", "count"))
        if not self._mostly(~np.isnan(years)):
            return None
        highest, widths = np.nanmax(numbers), parts["count"].str.len_chars().drop_nulls().to_numpy()
        if parts["word"].count():
            format = periods.WEEKS if parts["word"].str.contains("w").any() else "steps"
        elif (parts["mark"] == ".").any() and (widths.min() < 2 or highest > 53 or np.nanmin(numbers) < 1):
            return None  # years with fractions
        elif usual in periods.SHIFTS or usual == "steps":
            format = periods.WEEKS if usual != "steps" else usual
        elif highest > 53 or np.mean(numbers == (years + 1) % 100) >= 0.5:  # years such as 2009-10
            return None
        elif highest > 13 or names_weeks(self.name):
            format = periods.WEEKS
        elif highest == 13 or widths.min() == 3:
            format = "steps"
        else:
            return None
        return np.append(100 * years + numbers, np.nan)[self.codes], format

    def times(self, given: str | None, usual: str | None) -> tuple[np.ndarray, str | None, str | None]:
        """Each row's time, the zone, and the format to remember."""
        format = given or usual
        if format and "%" in format and "z" not in format.lower():
            exact = dates.with_format(self.cells, format)
            if (exact != NO_TIME).all() or (given and self._mostly(exact != NO_TIME, 0.9)):
                return self._spread(exact), None, format
        readings, clock, offsets = dates.parse(self.cells)
        if not self._mostly(readings[0].days != NO_TIME):
            raise self._unreadable(readings[0].days, given)
        chosen = self._choose(readings, given, usual)
        known = chosen.days != NO_TIME
        values = np.where(known, chosen.days + np.nan_to_num(clock).astype(np.int64), NO_TIME)
        zone = None
        if (zoned := known & ~np.isnan(offsets)).any():
            if (zoned != known).any():
                raise InputError(
                    f"In column {self.name!r} of {self.table.name}, {self._example(zoned)} has a zone and "
                    f"{self._example(known & ~zoned)} has none. Write all the times in the same way."
                )
            values[known] -= offsets[known].astype(np.int64)
            zone = zone_with(values[known], offsets[known].astype(np.int64)) or "UTC"
            if not zone.startswith("Etc/") and offsets[known].any():
                self.table.notes.append(
                    f"Took the zone to be {zone}, from the times' offsets; --zone names another."
                )
        open_order = re.fullmatch(r"%[dmy] %[dm] %[dyY]", chosen.format)
        return self._spread(values), zone, self._as_written(chosen.format) if open_order else None

    def _choose(self, readings: list[dates.Dates], given: str | None, usual: str | None) -> dates.Dates:
        agreed = [reading for reading in readings if _order(reading.format) == _order(given or usual or "")]
        if agreed:
            return agreed[0]
        if given:
            raise self._unreadable(dates.with_format(self.cells, given), given)
        if (
            len(readings) > 1 and not self.cells.str.contains("-").any()
        ):  # years hardly ever come first in 20/07/01
            fullest = max(_fullness(reading.days) for reading in readings[:-1])
            if readings[-1].format.startswith("%y") and _fullness(readings[-1].days) < 3 * fullest:
                readings = readings[:-1]
        ranked = sorted(readings, key=lambda reading: -_fullness(reading.days))
        chosen, why = ranked[0], ""
        if len(ranked) > 1:
            best, next_best = (_fullness(reading.days) for reading in ranked[:2])
            if best < max(0.6, 3 * next_best):
                raise self._ambiguous(readings)
            why = ", since only then are they evenly spaced"
        if re.fullmatch(r"%[dmy] %[dm] %[dyY]", chosen.format) or "%y" in chosen.format:
            days = chosen.days.view("datetime64[us]").astype("datetime64[D]")
            months = days.astype("datetime64[M]")
            telling = (days - months).view(np.int64) != months.view(np.int64) % 12  # unlike 01/01
            row = (chosen.days != NO_TIME) & (telling | ~telling.any())
            order = _ORDERS[_order(chosen.format)[0]]
            self.table.notes.append(
                f"Read the dates {order}{why}: {self._example(row)} is {_day(chosen.days[row.argmax()])}."
            )
        elif chosen.format == "%Y" and (spans := self.cells.str.contains(r"^\d{4}\W\d").to_numpy()).any():
            self.table.notes.append(f"Dated years such as {self._example(spans)} by the first of the two.")
        return chosen

    def _ambiguous(self, readings: list[dates.Dates]) -> InputError:
        differs = readings[0].days != readings[1].days
        choices = {self._as_written(format): _day(days[differs.argmax()]) for format, days in readings}
        advice = [f"--time-format {shlex.quote(format)} for {day}" for format, day in choices.items()]
        return AmbiguousError(
            f"The dates in column {self.name!r} of {self.table.name} could be day first or month first, such "
            f"as {self._example(differs)}. Add {', or '.join(advice)}.",
            "time_format",
            choices,
        )

    def _unreadable(self, times: np.ndarray, given: str | None) -> InputError:
        bad = (times == NO_TIME) & ~is_missing(self.cells).to_numpy()
        if not bad.any():
            bad = np.ones(len(self.cells), bool)
        place = f"Column {self.name!r} of {self.table.name}"
        if not len(self.cells):
            return InputError(f"{place} is empty. Name the time column with --time.")
        if given:
            return InputError(
                f"{place} does not fit --time-format {shlex.quote(given[:80])}: {self._example(bad)}."
            )
        rows = "--time-format rows to take the rows in order as plain steps"
        if (
            self._mostly(dates.looks_like_time(self.cells).fill_null(False).to_numpy())
            and (times == NO_TIME).all()
        ):
            formats = [self._as_written(format) for format in ("%y %m", "%m %y")]
            fitting = [
                format for format in formats if (dates.with_format(self.cells, format) != NO_TIME).all()
            ]
            months = (
                f"--time-format {fitting[0]} if they are months of a two-digit year, or " if fitting else ""
            )
            return InputError(
                f"{place} runs from {self.cells[0]!r} to {self.cells[-1]!r}, which is ambiguous: these carry "
                f"no full date with a calendar year. Add {months}{rows}."
            )
        return InputError(
            f"{place} holds {self._example(bad)}, which is not a time that can be read. Give its spelling, "
            f"as in --time-format '%d.%m.%Y %H:%M', name another column with --time, or add {rows}."
        )

    def _as_written(self, format: str) -> str:
        """A format for tidied dates, with this column's own separator."""
        marks = self.cells.str.extract(r"^\d\d?([-/. ])").drop_nulls()
        return format.replace(" ", marks[0] if len(marks) else "/")

    def _mostly(self, good: np.ndarray, share: float = 0.6) -> bool:
        return bool(good.any() and np.mean(good[self.codes[self.codes >= 0]]) >= share)

    def _example(self, among: np.ndarray) -> str:
        cell = int(among.argmax())
        return f"{self.cells[cell][:40]!r} ({self.table.where(int((self.codes == cell).argmax()))})"

    def _spread(self, values: np.ndarray) -> np.ndarray:
        return np.append(values, NO_TIME)[self.codes]


def _order(format: str) -> str:
    return "".join(
        re.findall("%([dmy])", re.sub("%[bBV]", "%m", format).replace("%Y", "%y").replace("%G", "%y"))
    )


def _day(time: np.integer) -> str:
    return str(np.datetime64(int(time) // DAY, "D"))


def _fullness(times: np.ndarray) -> float:
    """The share of steps, of their usual length, that these days fill."""
    gaps = np.diff(np.unique(times[times != NO_TIME]))
    return min(1.0, float(np.median(gaps) / gaps.mean())) if len(gaps) else 1.0
