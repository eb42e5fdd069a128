"""polars and pandas data frames as Tables. Neither library is imported until a frame of it arrives."""

from __future__ import annotations

from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.data.ingest.table import Coded, Table
from zoo.data.timeline.zones import zone_with
from zoo.messages import InputError

if TYPE_CHECKING:
    import polars as pl

_FEW_ROWS = 2000  # below this, plain Python is quicker than a query
_SAVED_INDEX = "__index_level_0__"  # under which pandas saves its row numbers


class PolarsTable(Table):
    def __init__(self, frame: pl.DataFrame, name: str = "the table") -> None:
        super().__init__({column.name: column for column in frame.get_columns()}, frame.height, name)
        if _SAVED_INDEX in self.columns and self.columns[_SAVED_INDEX].dtype.is_integer():
            del self.columns[_SAVED_INDEX]

    def native(self, name: str) -> np.ndarray | None:
        import polars as pl

        column = self.columns[name]
        kind = type(column.dtype)
        if kind is pl.Datetime:
            self.zones[name] = column.dtype.time_zone
        elif kind is pl.Duration:
            column = column.dt.total_microseconds() / 1e6
        elif kind in (pl.Decimal, pl.Null, pl.Int128) or (kind is pl.Boolean and column.has_nulls()):
            column = column.cast(pl.Float64)
        elif not (kind is pl.Date or kind is pl.Boolean or kind.is_numeric()):
            return None
        return column.to_numpy()

    def text(self, name: str) -> pl.Series:
        import polars as pl

        return self.columns[name] if self.columns[name].dtype == pl.String else super().text(name)

    def first(self, name: str) -> object:
        return self.columns[name][0]

    def is_category(self, name: str) -> bool:
        return type(self.columns[name].dtype).__name__ in ("Categorical", "Enum")

    def _coded_text(self, name: str) -> Coded:
        import polars as pl

        column = self.columns[name]
        if type(column.dtype) not in (pl.String, pl.Categorical, pl.Enum):
            return self._hashed(name, column.to_list())
        if self.height and column[0] == column[-1] and column.n_unique() == 1:
            return Coded.of([column[0]]).repeated(self.height)
        if self.height < _FEW_ROWS:
            return Coded.of(column.to_list())
        runs = column.rle().struct.unnest()
        heads = runs["value"].cast(pl.String)
        values = heads.drop_nulls().unique(maintain_order=True)
        if len(values) == len(heads):  # Each value's rows lie together.
            codes = np.arange(len(values), dtype=np.int32)
        else:
            codes = heads.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return Coded(codes, values.to_numpy()).repeated(runs["len"].to_numpy())


class PandasTable(Table):
    def __init__(self, frame: Any) -> None:
        if frame.ndim == 1:
            frame = frame.to_frame("y" if frame.name is None else frame.name)
        columns = {
            " ".join(map(str, name)) if isinstance(name, tuple) else str(name): column
            for name, column in frame.items()
        }
        if len(columns) < frame.shape[1]:
            raise InputError("Two columns of the table have the same name. Rename or drop one.")
        for level, name in enumerate(frame.index.names):
            index = frame.index.get_level_values(level)
            if name is not None or _holds_times(index):
                columns = {"ds" if name is None else str(name): index} | columns
        super().__init__(columns, len(frame))

    def native(self, name: str) -> np.ndarray | None:
        column = self.columns[name]
        kind = column.dtype.kind
        if isinstance(column.dtype, np.dtype) and kind in "biufM":
            return column.values
        if kind == "M":
            return self._dates(name, column)
        if kind == "m":
            return column.to_numpy() / np.timedelta64(1, "s")
        if kind in "biuf":
            return column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy()
        return column.array.to_timestamp().to_numpy() if column.dtype.name.startswith("period") else None

    def first(self, name: str) -> object:
        return self.columns[name].array[0]

    def is_category(self, name: str) -> bool:
        return self.columns[name].dtype.name == "category"

    def _dates(self, name: str, column: Any) -> np.ndarray:
        import pandas as pd

        index = pd.DatetimeIndex(column)
        if index.tz is not None:
            zone = getattr(index.tz, "key", None) or getattr(index.tz, "zone", None)
            if zone is None and len(known := index.dropna().as_unit("us")):
                zone = zone_with(known.asi8, known.tz_localize(None).asi8 - known.asi8)
            self.zones[name] = zone or "UTC"
        return (index if index.tz is None else index.tz_convert(None)).to_numpy()

    def _coded_text(self, name: str) -> Coded:
        try:
            codes, values = self.columns[name].array.factorize()
        except TypeError:
            return self._hashed(name, self.columns[name].tolist())
        return Coded(codes, np.asarray(values, object))


def _holds_times(index: Any) -> bool:
    if index.dtype.kind != "O" or not len(index):
        return index.dtype.kind == "M"
    return index.dtype.name.startswith("period") or isinstance(index[0], date)


def is_pandas(source: object) -> bool:
    return comes_from(source, "pandas")


def comes_from(source: object, library: str) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(source).__mro__)
