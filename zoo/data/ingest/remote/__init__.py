"""Data in a database or an object store. Only a source that the caller names is ever contacted."""

import os
from pathlib import Path
from typing import Any

from zoo.messages import InputError
from zoo.urls import scheme_of, without_credentials

_STORES = ("s3", "s3a", "gs", "az", "azure", "adl", "abfs", "abfss", "http", "https")
_SQLITE = b"SQLite format 3\0"


def fetch(source: Any, query: str | None) -> Any:
    """A query's result as a Table, or an object store's files on disk. Other sources come back unchanged."""
    if is_database(source):
        if not query:
            raise InputError(
                f"To read {without_credentials(source)} as a database, say what to read with --query, "
                "such as 'select * from sales'."
            )
        from zoo.data.ingest.remote.database import run_query

        return run_query(source if scheme_of(source) else Path(source).expanduser(), query)
    if scheme_of(source):
        from zoo.data.ingest.remote.object_store import download

        return download(source)
    return source


def is_database(source: Any) -> bool:
    """Whether a source is a database's URL, or an SQLite file."""
    if scheme := scheme_of(source):
        return scheme not in _STORES
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(os.path.expanduser(source)):  # noqa: PTH111, PTH113
        return False
    with Path(source).expanduser().open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE


def missing_extra(name: str, extra: str) -> InputError:
    return InputError(f"Reading {name} needs an extra. Install it with `pip install 'series-zoo[{extra}]'`.")
