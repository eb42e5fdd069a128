"""The usual CSV that a program wrote, which needs no search for its separator, header or footer.

That search costs tens of milliseconds however small the file is, which a server would pay for every request.
"""

import re

import numpy as np
import polars as pl

from zoo.data.ingest.frames import PolarsTable
from zoo.data.ingest.table import Table, Upload

_LETTER = r"""[^,\s"';|=#\x00\x1a\x{feff}]"""
_NAME = re.compile(r"[^\W\d]\w*(?: [\w()%/]+)*")
_TIME = r"(?:[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9:.+Z-]+)?|(?:[0-9]{1,2}[./]){2}[0-9]{4}|[0-9]+)"
_MAX_COLUMNS = 100


def read_plain(file: Upload) -> Table | None:
    """The table, or None unless the file is plain.

    That is UTF-8 with commas, semicolons or tabs: a row of distinct names, and then rows of the same width
    that all have a date or a whole number in one column. Titles, remarks, totals and second tables have none.
    """
    try:
        text = file.content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    top = re.match(r"([^\r\n]+)\r?\n([^\r\n]+)", text)
    header, line = top.groups() if top else ("", "")
    separator = max(",;\t", key=header.count)
    names, first = ([_unquoted(cell) for cell in row.split(separator)] for row in (header, line))
    if not 1 < len(set(names)) == len(names) <= _MAX_COLUMNS or not all(map(_NAME.fullmatch, names)):
        return None
    before = next(
        (place for place, cell in enumerate(first[: len(names)]) if re.fullmatch(_TIME, cell)), None
    )
    if before is None:
        return None
    spaced, with_commas = (rf"{_LETTER}+(?:{between}{_LETTER}+)*" for between in (" ", "[ ,]"))
    cell = f'(?:{spaced if separator == "," else with_commas}|"{with_commas}")'
    after = len(names) - before - 1
    row = rf'(?:{cell}{separator}){{{before}}}(?:{_TIME}|"{_TIME}")(?:{separator}{cell}?){{{after}}}'
    if not pl.Series([text]).str.contains(rf"\A[^\r\n]+(?:\r?\n{row})+(?:\r?\n)?\z")[0]:
        return None
    frame = pl.read_csv(file.content, separator=separator, schema=dict.fromkeys(names, pl.String))
    table = PolarsTable(frame, file.name)
    table.lines, table.separator = np.arange(2, table.height + 2), separator
    return table


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 2 and cell[0] == cell[-1] == '"' else cell
