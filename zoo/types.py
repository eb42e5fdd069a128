"""The types of what the Python calls take as data, and of the tables that they give back."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, Union

import numpy as np
from typing_extensions import TypeVar

if TYPE_CHECKING:
    import polars as pl


class DataFrame(Protocol):
    """A pandas or polars data frame, described by its attributes so that neither library need be there."""

    @property
    def columns(self) -> Any: ...

    @property
    def shape(self) -> tuple[int, int]: ...


Frame = TypeVar("Frame", bound=DataFrame, default="pl.DataFrame")
"""The kind of table that a call answers with: pandas if it was given pandas, and otherwise polars."""

Frame_co = TypeVar("Frame_co", bound=DataFrame, default=Any, covariant=True)
"""The same for a run or a result, which remembers the kind that it was given."""


class Series(Protocol[Frame_co]):
    """A pandas or polars series."""

    def to_frame(self) -> Frame_co: ...


Data: TypeAlias = Union[Frame, Series[Frame], "pl.LazyFrame", str, PathLike[str], np.ndarray, Sequence[Any]]
"""A path or URL, a pandas or polars table or series, a NumPy array, or a list of values or of records."""
