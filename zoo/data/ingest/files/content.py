"""The bytes of a file, a pipe or an upload, unpacked if they are compressed."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from pathlib import Path
from typing import Any

from zoo.data.ingest.table import Upload
from zoo.messages import InputError, listed
from zoo.urls import without_credentials

# Compressed data may grow this many times, or to this many bytes, whichever is more.
GROWTH, BYTES_ANYWAY = 100, 64 << 20
_PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh9": bz2, b"\xfd7zXZ": lzma}


def load(source: str | os.PathLike | Upload) -> Upload:
    file = source if isinstance(source, Upload) else _fetch(source)
    try:
        file = Upload(file.name, _unpack(file))
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot unpack {file.name}: {error}. It may be cut short or damaged.") from None
    if not file.content or file.content.isspace():
        raise InputError(f"There is nothing in {file.name}.")
    return file


def _fetch(source: str | os.PathLike) -> Upload:
    if source == "-":
        return Upload("standard input", sys.stdin.buffer.read())
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"There is no file {without_credentials(source)}.")
    return Upload(str(source), path.read_bytes())


def _unpack(file: Upload) -> bytes:
    limit = max(BYTES_ANYWAY, GROWTH * len(file.content))
    too_large = InputError(
        f"{file.name} unpacks to over {limit >> 20:,} MB, the limit for its size. Unpack it first."
    )
    for mark, packer in _PACKERS.items():
        if file.content.startswith(mark):
            with packer.open(io.BytesIO(file.content)) as stream:
                pieces: list[bytes] = []
                while (content := stream.read(1 << 24)) and len(pieces) << 24 < limit:
                    pieces.append(content)
            if content:
                raise too_large
            return b"".join(pieces)
    if not file.content.startswith(b"PK\x03\x04"):
        return file.content
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise too_large
        names = [
            name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")
        ]
        if {"[Content_Types].xml", "mimetype"} & set(names):  # a workbook
            return file.content
        if len(names) != 1:
            raise InputError(
                f"{file.name} holds {len(names)} files ({listed(names)}). Unpack it, and name one."
            )
        return archive.read(names[0])
