"""Files, folders, pipes and uploads in; a table with a header and nothing but data under it out."""

import io
import json
import os
import re
from pathlib import Path

import polars as pl

from zoo.data.ingest.files.content import load
from zoo.data.ingest.files.delimited import decode, read_delimited
from zoo.data.ingest.files.excel import read_workbook
from zoo.data.ingest.files.parquet import MAGIC, ParquetSet, reading
from zoo.data.ingest.files.sequences import is_gluonts, is_tsf, read_gluonts, read_tsf
from zoo.data.ingest.files.tables import Choice
from zoo.data.ingest.frames import PolarsTable
from zoo.data.ingest.table import Table, Upload, from_records
from zoo.data.ingest.ts_file import is_ts, read_ts
from zoo.data.options import FileOptions
from zoo.messages import InputError

_ARROW, _WORKBOOKS = b"ARROW1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')


def open_file(
    source: str | os.PathLike | Upload, options: FileOptions, usual_sheet: str | None, wanted: tuple[str, ...]
) -> Table:
    """A file's kind is told from its first bytes, since pipes have no names and names can be wrong."""
    name = source.name if isinstance(source, Upload) else str(source)
    choice = Choice(options.table, wanted)
    with reading(name):
        if not isinstance(source, Upload) and source != "-" and (files := ParquetSet(Path(source))):
            return PolarsTable(files.whole(), name)
        file = load(source)
        if is_ts(file.content):
            return read_ts(file)
        if is_tsf(file.content):
            return read_tsf(file, decode(file, options.encoding)[0])
        if file.content.startswith(_WORKBOOKS):
            return read_workbook(file, options.sheet, usual_sheet, choice)
        if file.content.startswith((MAGIC, _ARROW)):
            reader = pl.read_parquet if file.content.startswith(MAGIC) else pl.read_ipc
            return PolarsTable(reader(io.BytesIO(file.content)), file.name)
        is_json = _JSON.match(file.content) or file.name.endswith((".json", ".jsonl", ".ndjson"))
        return _read_json(file) if is_json else read_delimited(file, options.encoding, choice)


def _read_json(file: Upload) -> Table:
    """A list of rows, or a row on each line."""
    is_list = file.content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
    records = []
    for number, line in enumerate([file.content] if is_list else file.content.splitlines(), 1):
        try:
            parsed = json.loads(line) if line.strip() else []
        except (ValueError, RecursionError) as error:
            place = getattr(error, "lineno", 1) + number - 1
            raise InputError(
                f"Line {place} of {file.name} is not valid JSON: {getattr(error, 'msg', error)}."
            ) from None
        records += parsed if isinstance(parsed, list) else [parsed]
    if not all(isinstance(record, dict) for record in records):
        raise InputError(
            f'Each row of {file.name} must be an object, such as {{"ds": "2024-01-31", "y": 3}}.'
        )
    return (read_gluonts if is_gluonts(records) else from_records)(records, file.name)
