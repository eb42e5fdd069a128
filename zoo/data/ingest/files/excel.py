"""A workbook's sheets as cells of text, and which sheet holds the data."""

from contextlib import suppress

import fastexcel
import numpy as np
import polars as pl

from zoo.data.ingest.columns import flag
from zoo.data.ingest.files.header import find_table, is_value
from zoo.data.ingest.table import Table, Upload
from zoo.messages import InputError, listed, unknown


def read_workbook(file: Upload, sheet: str | None, usual: str | None) -> Table:
    try:
        book = fastexcel.read_excel(file.content)
        names = book.sheet_names
        if sheet is not None:
            return _read_sheet(book, _named(sheet, names), file.name)
        if usual in names or len(names) == 1:
            return _read_sheet(book, usual if usual and usual in names else names[0], file.name)
        tables = []
        for name in names:
            with suppress(InputError):
                tables.append(_read_sheet(book, name, file.name))
    except fastexcel.FastExcelError as error:
        raise InputError(f"Cannot read {file.name} as a workbook: {str(error).splitlines()[0]}.") from None
    tables = [table for table in tables if _has_data(table)]
    if len(tables) != 1:
        choices = [str(table.sheet) for table in tables] or names
        raise InputError(
            f"{len(tables) or 'No'} sheets of {file.name} look like data ({listed(choices)}). "
            f"Choose one, as in: {flag('sheet', choices[:1])}"
        )
    tables[0].notes.insert(0, f"Read the sheet {tables[0].sheet!r}, the only one with data.")
    return tables[0]


def _named(sheet: str, names: list[str]) -> str:
    """By its name in any letter case, or by its number from 1."""
    aliases = {str(number): name for number, name in enumerate(names, 1)} | {n.casefold(): n for n in names}
    if sheet.casefold() not in aliases:
        raise unknown("sheet", sheet, names)
    return aliases[sheet.casefold()]


def _read_sheet(book: fastexcel.ExcelReader, sheet: str, name: str) -> Table:
    texts, numbers = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind, schema_sample_rows=None).to_polars()
        for kind in ("string", "float")
    )
    columns = []
    for text, number in zip(texts, numbers, strict=True):
        # As text, numbers come rounded to nine places, and times of day on Excel's day zero.
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(number.cast(pl.String).zip_with(rounded, text).str.replace(r"^1899-12-3[01] ", ""))
    table = find_table(pl.DataFrame(columns), np.arange(1, texts.height + 1), name, None)
    table.sheet = sheet
    return table


def _has_data(table: Table) -> bool:
    values = [is_value(table.text(name).head(200)).sum() for name in list(table.columns)[:50]]
    return (
        sum(values) >= 4
        and max(values) >= min(table.height, 200) / 2
        and (table.height > 2 or len(values) > 3)
    )
