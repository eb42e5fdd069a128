"""The tables and options in a request's body: JSON rows, a file, or a form with one or two files.

A table is always bytes or rows, and never a string, which the reader would take for a path or a URL.
"""

from dataclasses import dataclass, field
from typing import Any

from starlette.datastructures import UploadFile
from starlette.requests import Request

from zoo.data.ingest.table import Upload
from zoo.messages import InputError
from zoo.serve.protocols.tensors import parse_json
from zoo.serve.workbooks import bounded_workbook, unreadable

ZIP = b"PK\x03\x04"
PACKED = (b"PAR1", b"ARROW1", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"BZh9", b"\xfd7zXZ")
"""How the files start whose size in memory no limit on the body would bound."""

Rows = list[dict[str, Any]]


@dataclass
class Tables:
    data: Upload | Rows
    future: Upload | Rows | None = None
    options: dict[str, Any] = field(default_factory=dict)


async def receive(request: Request) -> bytes | dict[str, Upload | str]:
    """The body as it came, or a form's fields."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/"):
        return await request.body()
    async with request.form(max_files=2, max_fields=20) as form:
        return {
            name: value if isinstance(value, str) else await _upload(name, value)
            for name, value in form.items()
        }


async def _upload(field: str, file: UploadFile) -> Upload:
    name = file.filename[:100] if file.filename and file.filename != "-" else f"the {field} upload"
    return Upload(name, await file.read())


def unpack(request: Request, body: bytes | dict[str, Upload | str], max_bytes: int) -> Tables:
    """The tables in what `receive` returned. This can be slow, so it belongs on a thread."""
    if isinstance(body, dict):
        data, future = body.pop("file", None), body.pop("future", None)
        if not isinstance(data, Upload) or isinstance(future, str):
            raise InputError(
                "Upload the table as the file 'file', and any known-ahead values as the file 'future'."
            )
        return Tables(_checked(data, max_bytes), future and _checked(future, max_bytes), body)
    is_csv = "csv" in request.headers.get("content-type", "").lower()
    if is_csv or not body.lstrip().startswith((b"{", b"[")):
        return Tables(_checked(Upload("the body", body), max_bytes))
    sent = parse_json(body)
    sent = sent if isinstance(sent, dict) else {"rows": sent}
    rows, ahead = sent.pop("rows", None), sent.pop("future", None)
    return Tables(_rows("rows", rows), None if ahead is None else _rows("future", ahead), sent)


def _checked(file: Upload, max_bytes: int) -> Upload:
    if file.content.startswith(PACKED):
        raise unreadable(file)
    return bounded_workbook(file, max_bytes) if file.content.startswith(ZIP) else file


def _rows(name: str, rows: Any) -> Rows:
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError(f'{name!r} must be a list of rows, such as [{{"ds": "2024-01-01", "y": 3.5}}].')
    return rows
