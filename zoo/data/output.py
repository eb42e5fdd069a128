"""Results as tables of the kind the user brought, and as files."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.atomic import staged
from zoo.data.ingest.frames import is_pandas
from zoo.data.ingest.table import as_label
from zoo.data.panel import Panel
from zoo.data.workbook import write_excel
from zoo.messages import InputError

if TYPE_CHECKING:
    import polars as pl

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".ndjson", ".xlsx")
# A spreadsheet runs such text as a formula unless an apostrophe comes first. Reading takes it off again.
FORMULA = r"'*[=+\-@\t\r]"
_FEW_ROWS = 1000  # from here on, it is quicker to convert each id once than once a row


def to_table(
    panel: Panel, series: np.ndarray, steps: np.ndarray, columns: dict[str, np.ndarray], like: object = None
) -> Any:
    """`unique_id, ds`, then `columns`, then the parts of a compound id. pandas if `like` is, else polars.

    A column from `panel.times` gets the unit and zone of `ds`.
    """
    return series_table(panel, series, {"ds": panel.times(series, steps), **columns}, like)


def series_table(
    panel: Panel, series: np.ndarray, columns: dict[str, np.ndarray], like: object = None
) -> Any:
    """The same without `ds`, for what is said of whole series."""
    parts = {name: key for name, key in panel.keys.items() if name not in ("unique_id", "ds", *columns)}
    return (_to_pandas if is_pandas(like) else _to_polars)(panel, series, columns, parts)


def target_column(targets: tuple[str, ...], rows: int) -> dict[str, np.ndarray]:
    """For a table whose rows go through the targets in turn. A lone target needs no column."""
    return {"target": np.tile(np.array(targets, object), rows // len(targets))} if len(targets) > 1 else {}


def _to_pandas(
    panel: Panel, series: np.ndarray, columns: dict[str, np.ndarray], parts: dict[str, np.ndarray]
) -> Any:
    import pandas as pd

    def of_series(values: np.ndarray) -> Any:
        return values[series] if len(series) < _FEW_ROWS else pd.Series(values).array.take(series)

    def of_rows(values: np.ndarray) -> Any:
        if values.dtype.kind != "M":
            return values
        times, zone = _in_unit(values, panel, pandas=True), panel.schema.grid.zone
        return times if zone is None else pd.DatetimeIndex(times, tz="UTC").tz_convert(zone)

    table = {"unique_id": of_series(_plain(panel.ids))}
    table |= {name: of_rows(values) for name, values in columns.items()}
    return pd.DataFrame(table | {name: of_series(key) for name, key in parts.items()}, copy=False)


def _to_polars(
    panel: Panel, series: np.ndarray, columns: dict[str, np.ndarray], parts: dict[str, np.ndarray]
) -> pl.DataFrame:
    import polars as pl

    def of_series(name: str, values: np.ndarray) -> pl.Series:
        return _column(name, values[series]) if len(series) < _FEW_ROWS else _column(name, values)[series]

    def of_rows(name: str, values: np.ndarray) -> pl.Series:
        if values.dtype.kind != "M":
            return _column(name, values)
        times = _in_unit(values, panel, pandas=False)
        unit: Any = np.datetime_data(times.dtype)[0]
        kind = pl.Date if unit == "D" else pl.Datetime(unit, panel.schema.grid.zone)
        return pl.Series(name, times.view(np.int64)).cast(kind)

    ids = of_series("unique_id", panel.ids)
    return pl.DataFrame([ids, *starmap(of_rows, columns.items()), *starmap(of_series, parts.items())])


def long_table(panel: Panel) -> pl.DataFrame:
    """The table's rows as `unique_id, ds, y`, then covariates. Several targets keep their names."""
    rows = np.flatnonzero(panel.present)
    series = panel.offsets.searchsorted(rows, side="right") - 1
    targets = panel.schema.targets if len(panel.schema.targets) > 1 else ("y",)
    columns = {name: panel.target[rows, index] for index, name in enumerate(targets)}
    for covariate in panel.schema.covariates:
        if covariate.name not in ("unique_id", "ds", *columns):
            values = panel.covariates[covariate.name][series if covariate.role == "static" else rows]
            columns[covariate.name] = panel.decode(covariate.name, values)
    return to_table(panel, series, rows - panel.offsets[series], columns)


def check_suffix(path: Path | None) -> None:
    """Refuse, before any work is done, a file that `write_table` could not write."""
    if path is not None and path.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"Cannot tell what kind of table {path} should be. End its name in {', '.join(SUFFIXES)}."
        )


def write_table(table: Any, path: Path | str | None) -> None:
    """Write a polars table in the format of the file's suffix, or as CSV to standard output."""
    write_tables([table], path)


def write_tables(tables: Iterable[pl.DataFrame], path: Path | str | None) -> None:
    """As `write_table`, for a table that comes in parts, of which one at a time is in memory."""
    if path is None or str(path) == "-":
        sys.stdout.writelines(_as_text(tables, ".csv"))
        return
    path = Path(path)
    check_suffix(path)
    with staged(path) as draft:
        match path.suffix.lower():
            case ".parquet":
                _write_parquet(tables, draft)
            case ".xlsx":
                write_excel((text_times(table, zoned_only=True) for table in tables), draft)
            case suffix:
                with draft.open("w", encoding="utf-8", newline="") as file:
                    file.writelines(_as_text(tables, suffix))


def _as_text(tables: Iterable[pl.DataFrame], suffix: str) -> Iterator[str]:
    for number, table in enumerate(map(text_times, tables)):
        if suffix in (".jsonl", ".ndjson"):
            yield table.write_ndjson()
        else:
            separator = "\t" if suffix == ".tsv" else ","
            yield _for_spreadsheets(table).write_csv(separator=separator, include_header=not number)


def _write_parquet(tables: Iterable[pl.DataFrame], draft: Path) -> None:
    """The parts wait beside the draft, since polars cannot append to a Parquet file."""
    import polars as pl

    first, parts = None, []
    for number, table in enumerate(tables):
        if first is None:
            first = table
        else:
            parts.append(draft.with_suffix(f".{number}"))
            table.write_ipc(parts[-1], compression="lz4")
    if first is not None:
        waiting = (pl.scan_ipc(part, glob=False) for part in parts)
        pl.concat([first.lazy(), *waiting], how="vertical_relaxed").sink_parquet(draft)


def csv_text(table: pl.DataFrame) -> str:
    return "".join(_as_text([table], ".csv"))


def _in_unit(times: np.ndarray, panel: Panel, pandas: bool) -> np.ndarray:
    """The unit that the user's times came in, if the library has it and it loses nothing."""
    unit = panel.time_unit
    if unit == "us" or (unit == "D" and (pandas or panel.schema.grid.zone is not None)):
        return times
    converted = times.astype(f"datetime64[{'ms' if unit == 's' and not pandas else unit}]")
    return converted if (converted.astype(times.dtype) == times).all() else times


def _plain(values: np.ndarray) -> np.ndarray:
    """Integers that were held as objects become integers again."""
    return np.array(values.tolist()) if values.dtype == object and {*map(type, values)} == {int} else values


def _column(name: str, values: np.ndarray) -> pl.Series:
    import polars as pl

    if values.dtype != object:
        return pl.Series(name, values, nan_to_null=True)
    cells = values.tolist()
    kinds = {*map(type, cells)} - {type(None)}
    if kinds == {int}:
        return pl.Series(name, cells)
    return pl.Series(
        name, cells if kinds <= {str} else [c if c is None else as_label(c) for c in cells], pl.String
    )


def text_times(table: pl.DataFrame, zoned_only: bool = False) -> pl.DataFrame:
    """ISO 8601, no longer than it needs to be."""
    import polars as pl

    for column in table.select(pl.selectors.datetime()):
        zoned = getattr(column.dtype, "time_zone", None) is not None
        if zoned or not zoned_only:
            dates = not zoned and (column.dt.truncate("1d") == column).all()
            clock = " %H:%M:%S" + "%.6f" * bool((column.dt.microsecond() > 0).any()) + "%:z" * zoned
            table = table.with_columns(column.dt.to_string("%Y-%m-%d" + ("" if dates else clock)))
    return table


def _for_spreadsheets(table: pl.DataFrame) -> pl.DataFrame:
    import polars as pl

    def guarded(text: Any) -> Any:
        return text.str.replace(f"^({FORMULA})", "'${1}")

    table = table.with_columns(guarded(pl.selectors.string(include_categorical=True).cast(pl.String)))
    return table.rename(dict(zip(table.columns, guarded(pl.Series(table.columns)), strict=True)))
