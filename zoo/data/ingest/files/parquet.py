"""A Parquet file, or a folder of them, as one table: whole, or a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from zoo.messages import InputError

MAGIC = b"PAR1"


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Whatever goes wrong in reading a file is a fault of that input."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"Cannot read {name}: {str(error).strip().splitlines()[0].rstrip('.')}.") from None


class ParquetSet:
    """False if the path is no Parquet file or folder."""

    def __init__(self, path: Path) -> None:
        # Folders such as `store=7/` give a column, unless they lie above the one that was named.
        self.parts = [_scan(*found) for found in _files(path.expanduser())]

    def __bool__(self) -> bool:
        return bool(self.parts)

    @cached_property
    def heights(self) -> list[int]:
        return [part.select(pl.len()).collect().item() for part in self.parts]

    @cached_property
    def _empty(self) -> pl.DataFrame:
        """Every column, in a type that suits all the files."""
        return _joined([pl.DataFrame(schema=part.collect_schema()) for part in self.parts])

    def whole(self) -> pl.DataFrame:
        return _joined([part.collect() for part in self.parts])

    def batches(self, size: int, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """`size` rows each, but for the last."""
        empty = self._empty if columns is None else self._empty.select(pl.selectors.by_name(columns))
        held, room = [empty], size
        for part, height in zip(self.parts, self.heights, strict=True):
            part, first = part.select(pl.selectors.by_name(empty.columns, require_all=False)), 0
            while first < height:
                count = min(room, height - first)
                held.append(part.slice(first, count).collect())
                first, room = first + count, room - count
                if not room:
                    yield _joined(held)
                    held, room = [empty], size
        if room < size:
            yield _joined(held)


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal_relaxed")


def _files(path: Path) -> list[tuple[Path, tuple[str, ...]]]:
    """Each file, with the folders between it and `path`."""
    if path.is_file():
        with path.open("rb") as file:
            return [(path, ())] if file.read(4) == MAGIC else []
    if not path.is_dir():
        return []
    files = [
        (file, file.relative_to(path).parts) for file in sorted(path.rglob("*.parquet")) if file.is_file()
    ]
    parts = [(file, names[:-1]) for file, names in files if not any(name[0] in "._" for name in names)]
    if not parts:
        raise InputError(f"{path} is a folder without .parquet files. Name one file.")
    return parts


def _scan(path: Path, folders: tuple[str, ...]) -> pl.LazyFrame:
    frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    pairs = [unquote(folder).partition("=") for folder in folders if "=" in folder]
    return frame.with_columns(
        pl.lit(value).alias(key) for key, _, value in pairs if key not in frame.collect_schema()
    )
