"""What a user can say about a table."""

import codecs
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, PositiveInt, StringConstraints

from zoo.declared import FrozenModel, Texts


def _known_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name.removesuffix("-sig").replace("-", "_")
    except LookupError:
        raise ValueError("there is no such encoding") from None


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError("write a zone like Europe/Paris or UTC") from None


Encoding = Annotated[str, AfterValidator(_known_encoding)]
Zone = Annotated[str, AfterValidator(_known_zone)]


class FileOptions(FrozenModel):
    """How to read a file. These apply wherever a command takes data."""

    # No run stores a query: it may hold a secret, and a stranger's must never reach the user's database.
    query: str | None = Field(default=None, exclude=True)
    """The SQL query to run, if the data is a database's URL."""
    sheet: str | None = None
    """The Excel sheet to read."""
    table: PositiveInt | None = None
    """Which table to read, from 1, if a file or sheet holds several."""
    time_format: str | None = None
    """How times are written, such as %d/%m/%Y; or epoch-s, epoch-ms, excel, weeks, steps or rows."""
    thousands: Annotated[str, StringConstraints(pattern=r"^([,. ']|none)$")] | None = None
    """The thousands mark in numbers, or 'none'."""
    encoding: Encoding | None = None
    """A text file's encoding, such as cp1250."""


class DataOptions(FileOptions):
    """What a table's columns and rows mean. A run remembers these."""

    id: Texts = ()
    """The column(s) that tell one series from another, or 'none'."""
    time: Texts = ()
    """The time column, or the columns it is split over."""
    target: Texts = ()
    """The column(s) to forecast."""
    past: Texts = ()
    """Covariates known only up to the present."""
    future: Texts = ()
    """Covariates known ahead."""
    static: Texts = ()
    """Covariates that are constant in a series. The id column may be one."""
    categorical: Texts = ()
    """Covariates whose numbers are codes, not amounts."""
    available: str | None = None
    """A column that is 0 or false where the item could not be sold. Such readings count as missing."""
    wide: bool = False
    """Each numeric column is a series of its own."""
    freq: str | None = None
    """The step between readings, such as 15min, 1h, 1d, 1w or 1mo."""
    aggregate: Literal["sum", "mean", "last"] | None = None
    """How to combine the rows that fall in one step."""
    gaps: Literal["missing", "zero"] | None = None
    """What a step without a row, or a dash, means. Default: missing, but zero for summed transactions."""
    zone: Zone | None = None
    """The time zone, such as Europe/Paris. Times written without one are taken as its clock's."""
