"""Checks that an uploaded workbook is no larger in memory than the limit on a body allows for."""

import io
import re
import zipfile
import zlib
from xml.parsers import expat

from starlette.exceptions import HTTPException

from zoo.data.ingest.table import Upload

# Set so that a workbook may hold about as much as a CSV at the limit: XML takes some 40 bytes for a cell
# that CSV writes in 5.
UNPACKED_GROWTH, BYTES_PER_CELL, TEXT_GROWTH = 8, 4, 32
REFERENCE = re.compile(r"([A-Za-z]{0,3})(\d{1,9})")


def bounded_workbook(file: Upload, max_bytes: int) -> Upload:
    """The .xlsx file with only the parts that were checked, or a 413 or 415."""
    checked, extent = io.BytesIO(), _Extent()
    try:
        with zipfile.ZipFile(io.BytesIO(file.content)) as archive, zipfile.ZipFile(checked, "w") as copy:
            parts = {
                one.filename: one for one in archive.infolist() if one.filename.endswith((".xml", ".rels"))
            }
            if "xl/workbook.xml" not in parts:
                raise unreadable(file)
            if sum(part.file_size for part in parts.values()) > UNPACKED_GROWTH * max_bytes:
                raise _too_large(file)
            for name, part in parts.items():
                with archive.open(part) as stream:
                    content = stream.read(part.file_size)
                extent.add(content)
                copy.writestr(name, content)
    except (zipfile.BadZipFile, zlib.error, expat.ExpatError, OSError, EOFError, RuntimeError, ValueError):
        raise unreadable(file) from None
    if extent.cells > max_bytes // BYTES_PER_CELL or extent.text > TEXT_GROWTH * max_bytes:
        raise _too_large(file)
    return Upload(file.name, checked.getvalue())


def unreadable(file: Upload) -> HTTPException:
    return HTTPException(
        415,
        f"Cannot read {file.name}, a compressed, binary or damaged file. Send CSV or JSON, or an .xlsx file.",
    )


def _too_large(file: Upload) -> HTTPException:
    return HTTPException(
        413, f"The sheets of {file.name} are too large for this server. Remove stray cells, or send CSV."
    )


class _Extent:
    """Measures sheets as a reader lays them out: every cell from A1 to the farthest, with its text."""

    def __init__(self) -> None:
        self.cells = 0
        self._shared_cells = self._longest_text = self._text_length = 0

    @property
    def text(self) -> int:
        """At most so many characters, once each cell has its own copy of its shared string."""
        return self._shared_cells * self._longest_text

    def add(self, part: bytes) -> None:
        self._row = self._column = self._height = self._width = 0
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.Parse(part, True)
        self.cells += self._height * self._width

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        match tag.rpartition(":")[2]:
            case "c":
                self._move(attributes, self._row, self._column + 1)
                self._shared_cells += attributes.get("t") == "s"
            case "row":
                self._move(attributes, self._row + 1, 0)
            case "sst":
                self.cells += abs(int(attributes.get("uniqueCount", 0)))
                self._parser.CharacterDataHandler = self._characters
            case "si":
                self._text_length = 0

    def _move(self, attributes: dict[str, str], row: int, column: int) -> None:
        """To the place that the element names, or else to the next one."""
        if "r" in attributes:
            if not (reference := REFERENCE.fullmatch(attributes["r"])):
                raise ValueError("not a cell's reference")
            row, column = int(reference[2]), 0
            for letter in reference[1].upper():
                column = 26 * column + ord(letter) - ord("A") + 1
        self._row, self._column = row, column
        self._height, self._width = max(self._height, row), max(self._width, column)

    def _characters(self, text: str) -> None:
        self._text_length += len(text)
        self._longest_text = max(self._longest_text, self._text_length)
