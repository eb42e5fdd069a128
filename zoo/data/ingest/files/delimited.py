"""CSV and its relatives, split into cells of text."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from zoo.data.ingest.files.plain import read_plain
from zoo.data.ingest.files.tables import Choice, choose_table
from zoo.data.ingest.table import Table, Upload
from zoo.data.output import FORMULA
from zoo.messages import InputError

# Telling further code pages apart takes more text than a header and a few ids, so --encoding names those.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = "\t;|, "  # in a tie the first wins, since decimal commas look like separators too
_LARGE = 4_000_000  # characters, from which polars' speed matters more than the csv module's tolerance


def decode(file: Upload, encoding: str | None) -> tuple[str, str]:
    """A file's text, and the encoding that it was read in."""
    matches = from_bytes(file.content, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=100)
    decoded = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if (
        decoded is None
        or (text := str(decoded).lstrip("\ufeff").rstrip("\0\x1a")).count("\0") > len(text) / 300
    ):
        raise InputError(
            f"{file.name} is not CSV, Excel, Parquet or JSON Lines, or its text is not in "
            f"{encoding or 'a common encoding'}. Save it as UTF-8, or name its encoding with --encoding."
        )
    return text.replace("\0", ""), decoded.encoding


def read_delimited(file: Upload, encoding: str | None, choice: Choice) -> Table:
    if not encoding and not choice.number and (plain := read_plain(file)):
        return plain
    text, read_in = decode(file, encoding)
    if "\r" in text:
        text = re.sub(r"(?<!\r)\r*\n|\r", "\n", text)
    try:
        separator, width = _shape(text)
        cells, lines = _split(text, separator, width, file.name)
    except csv.Error as error:
        raise InputError(
            f"Cannot split {file.name} into cells: {error}. Look for an unclosed quote."
        ) from None
    # Take off what protects text from spreadsheets: our apostrophe, and the ="007" of other programs.
    if "'" in text or '="' in text:
        cells = cells.select(pl.all().str.replace(f"^'({FORMULA})", "${1}").str.replace('^="(.*)"$', "${1}"))
    table = choose_table(cells, lines, file.name, separator, choice)
    if not encoding and read_in == "cp1252" and not text.isascii():
        table.notes.insert(0, "Read the text as Latin-1 (cp1252). If names look wrong, give --encoding.")
    return table


def _records(text: str, separator: str) -> Any:
    lines = map(str.strip, io.StringIO(text)) if separator == " " else io.StringIO(text)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _shape(text: str) -> tuple[str, int]:
    """The separator that gives the most lines the same number of cells, and the most cells on a line."""
    top = text[:1_000_000]
    if (
        re.fullmatch(r"[^,;\t\n]*(\n+-?[\d.]+(,\d+)?)+\n*", top[:2000].rpartition("\n")[0])
        and not top[0].isdigit()
    ):
        return ";", 1  # one column, perhaps with decimal commas
    best, best_share = (",", 1), 0.3
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            widths = [len(row) for row in islice(_records(top, separator), 300) if row and row[0][:1] != "#"]
            count = max((count for width, count in Counter(widths).items() if width > 1), default=0)
            if count > best_share * len(widths) and (separator != " " or best[1] == 1):
                best, best_share = (separator, max(widths)), count / len(widths)
    return best


def _split(text: str, separator: str, width: int, name: str) -> tuple[pl.DataFrame, np.ndarray]:
    """The cells, null past the end of a short row, and each row's line number."""
    if len(text) > _LARGE and separator != " ":
        with suppress(pl.exceptions.PolarsError):
            schema = dict.fromkeys(map(str, range(width)), pl.String)
            cells = pl.read_csv(
                text.encode(), has_header=False, separator=separator, schema=schema, missing_columns="insert"
            )
            if cells.height == text.count("\n") + (text[-1] != "\n"):
                return cells, np.arange(1, cells.height + 1)
    rows, ends = [], [0]
    for row in (records := _records(text, separator)):
        rows.append(row)
        ends.append(records.line_num)
    spans = np.diff(ends)
    if spans.max() > 20 or (spans[-1] > 1 and text.count('"') % 2):
        raise InputError(
            f"A quote opens on line {ends[spans.argmax()] + 1} of {name} and is not closed. Remove it."
        )
    widths = np.array([len(row) for row in rows])
    if widths.max() * len(rows) > 20 * len(text) + 1_000_000:
        raise InputError(
            f"Line {ends[widths.argmax()] + 1} of {name} has {widths.max():,} cells, far more than the rest."
        )
    columns = [pl.Series(str(place), column, pl.String) for place, column in enumerate(zip_longest(*rows))]
    return pl.DataFrame(columns), np.array(ends[:-1]) + 1
