"""What the page needs to know of a file that is dropped on it."""

from contextlib import suppress
from typing import Any

from zoo.data.ingest.columns import find
from zoo.data.ingest.sources import as_table
from zoo.data.ingest.table import Upload
from zoo.data.options import FileOptions
from zoo.data.schema import Schema
from zoo.messages import InputError
from zoo.serve.protocols.uploads import ZIP, Rows

MAX_BYTES_SHOWN = 100_000  # A browser's text box is slow with more.


def preview_of(file: Upload | Rows, schema: Schema) -> dict[str, Any]:
    """The file's `text` as the reader decodes it, if it can be shown, and the `field` to send it in."""
    from zoo.data.ingest.files.delimited import decode  # It loads polars, which tensors do not need.

    text = None
    if isinstance(file, Upload) and len(file.content) <= MAX_BYTES_SHOWN and not file.content.startswith(ZIP):
        text, _ = decode(file, None)
    return {"text": text, "field": "future" if _is_future(file, schema) else "file"}


def _is_future(file: Upload | Rows, schema: Schema) -> bool:
    """Whether a table has known-ahead columns and no target values."""
    if schema.having("future"):
        with suppress(InputError):  # The request for a forecast will say what is wrong.
            table = as_table(file, FileOptions(), schema.reading.sheet)
            targets = [column for name in (*schema.targets, "y") if (column := find(table, name))]
            has_values = any(table.text(column).str.contains(r"\d").any() for column in targets)
            return not has_values and any(find(table, one.name) for one in schema.having("future"))
    return False
