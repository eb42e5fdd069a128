"""A table as an Excel sheet that is ready to use: real dates, sensible decimals, and ids kept whole."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.messages import InputError

if TYPE_CHECKING:
    import polars as pl

MAX_ROWS = 1_048_575
EXACT_DIGITS = 15  # Excel rounds a number to so many
WIDTHS = (12, 40)  # of a column, in letters


def write_excel(tables: Iterable[pl.DataFrame], path: Path) -> None:
    """Write the parts of one table, whose times have no zone. Formats only show numbers; none is rounded."""
    import polars as pl
    from xlsxwriter import Workbook

    parts: list[pl.DataFrame] = []
    for part in tables:
        parts.append(part)
        if (height := sum(map(len, parts))) > MAX_ROWS:
            raise InputError(
                f"An Excel sheet holds {MAX_ROWS:,} rows, not {height:,}. Write .csv or .parquet."
            )
    table = pl.concat(parts, how="vertical_relaxed")
    table = table.with_columns(column.cast(pl.String) for column in table if _must_be_text(column))
    with Workbook(path, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        # Text is never a formula or a link.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        formats = [book.add_format({"num_format": _number_format(column)}) for column in table]
        for number, column in enumerate(table):
            sheet.set_column(number, number, _width(column), formats[number])
        sheet.write_row(0, 0, table.columns, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table), table.width - 1)
        for number, row in enumerate(table.iter_rows(), 1):
            sheet.write_row(number, 0, row)


def _must_be_text(column: pl.Series) -> bool:
    """Excel has no dates before 1900, and would merge long ids."""
    if column.dtype.is_temporal():
        return bool((column.dt.year() <= 1900).any())
    return column.dtype.is_integer() and bool((column.cast(float).abs() >= 10**EXACT_DIGITS).any())


def _number_format(column: pl.Series) -> str:
    import polars as pl

    if column.dtype.is_temporal():
        has_clock = column.dtype == pl.Datetime and (column.dt.truncate("1d") != column).any()
        return "yyyy-mm-dd hh:mm:ss" if has_clock else "yyyy-mm-dd"
    if column.dtype.is_integer():
        return "0"
    if not column.dtype.is_float():
        return "@" if column.dtype == pl.String else "General"
    sizes = column.filter(column.is_finite() & (column != 0)).abs()
    # Three digits of the smaller values, since a total may stand above its parts.
    usual = float(sizes.quantile(0.25) or 0)
    if not 1e-4 <= usual < 1e12:
        return "General"
    decimals = max(0, 2 - math.floor(math.log10(usual)))
    if (sizes.round(2) == sizes).all():  # as typed, such as prices or counts
        decimals = 0 if (sizes.round() == sizes).all() else 2
    return "#,##0" + ("." + "0" * decimals) * bool(decimals)


def _width(column: pl.Series) -> int:
    import polars as pl

    longest = 12 if column.dtype.is_float() else column.head(1000).cast(pl.String).str.len_chars().max() or 0
    return min(max(WIDTHS[0], len(column.name) + 4, int(longest) + 2), WIDTHS[1])  # type: ignore[arg-type]
