"""A workbook's sheets as cells of text, and which sheet holds the data."""

from contextlib import suppress

import fastexcel
import numpy as np
import polars as pl

from zoo.data.ingest.columns import flag
from zoo.data.ingest.files.header import is_value
from zoo.data.ingest.files.tables import Choice, choose_table, find_tables
from zoo.data.ingest.table import Table, Upload
from zoo.messages import AmbiguousError, InputError, listed, unknown

_GLANCE = 400  # rows that show whether a sheet holds data


def read_workbook(file: Upload, sheet: str | None, usual: str | None, choice: Choice) -> Table:
    try:
        book = fastexcel.read_excel(file.content)
        names = book.sheet_names
        if sheet is None and usual not in names and len(names) > 1:
            sheet = _only_one_with_data(book, file.name)
            notes = [f"Read the sheet {sheet!r}, the only one with data."]
        else:
            sheet, notes = _named(sheet or (usual if usual and usual in names else names[0]), names), []
        table = choose_table(*_cells(book, sheet), file.name, None, choice)
    except fastexcel.FastExcelError as error:
        raise InputError(f"Cannot read {file.name} as a workbook: {str(error).splitlines()[0]}.") from None
    table.sheet, table.notes[:0] = sheet, notes
    return table


def _only_one_with_data(book: fastexcel.ExcelReader, name: str) -> str:
    sheets = []
    for sheet in book.sheet_names:
        with suppress(InputError):
            if any(map(_has_data, find_tables(*_cells(book, sheet, _GLANCE), name, None))):
                sheets.append(sheet)
    if len(sheets) == 1:
        return sheets[0]
    choices = sheets or book.sheet_names
    raise AmbiguousError(
        f"{len(sheets) or 'No'} sheets of {name} look like data ({listed(choices)}). "
        f"Choose one, as in: {flag('sheet', choices[:1])}",
        "sheet",
        {sheet: sheet for sheet in choices},
    )


def _named(sheet: str, names: list[str]) -> str:
    """By its name in any letter case, or by its number from 1."""
    aliases = {str(number): name for number, name in enumerate(names, 1)} | {n.casefold(): n for n in names}
    if sheet.casefold() not in aliases:
        raise unknown("sheet", sheet, names)
    return aliases[sheet.casefold()]


def _cells(
    book: fastexcel.ExcelReader, sheet: str, rows: int | None = None
) -> tuple[pl.DataFrame, np.ndarray]:
    """A sheet's cells as text, and the number of each row."""
    texts, numbers = (
        book.load_sheet(
            sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind, schema_sample_rows=None
        ).to_polars()
        for kind in ("string", "float")
    )
    columns = []
    for text, number in zip(texts, numbers, strict=True):
        # As text, numbers come rounded to nine places, and times of day on Excel's day zero.
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(number.cast(pl.String).zip_with(rounded, text).str.replace(r"^1899-12-3[01] ", ""))
    return pl.DataFrame(columns), np.arange(1, texts.height + 1)


def _has_data(table: Table) -> bool:
    values = [is_value(table.text(name).head(200)).sum() for name in list(table.columns)[:50]]
    return (
        sum(values) >= 4
        and max(values) >= min(table.height, 200) / 2
        and (table.height > 2 or len(values) > 3)
    )
