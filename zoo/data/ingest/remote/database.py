"""The result of an SQL query as a Table, from any database that SQLAlchemy has a driver for."""

import re
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from zoo.data.ingest.frames import PolarsTable
from zoo.data.ingest.remote import missing_extra
from zoo.data.ingest.table import Table
from zoo.messages import InputError
from zoo.urls import without_credentials

_BATCH = 100_000  # rows that are held as Python objects at once
_CONNECT_SECONDS = 20
_SECRET_PARAMETER = re.compile("pass|pwd|secret|token|key|credential|connect$", re.IGNORECASE)
_PLAIN_TYPES = (int, float, str, date, timedelta, type(None))


def run_query(source: str | Path, query: str) -> Table:
    """Run a query in a transaction that is never committed. A path is an SQLite file."""
    name = without_credentials(source)
    try:
        import sqlalchemy
    except ImportError:
        raise missing_extra(name, "sql") from None
    url = _parsed(source, name)
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            return _read(connection, query, name)
    except InputError:
        raise
    except ImportError as error:
        reason = f"its driver, {error.name or 'psycopg'}, is not installed"
    except Exception as error:  # Each driver has errors of its own, and any of them may quote the URL.
        reason = _reason(error, url)
    raise InputError(f"Cannot read {name}: {reason}.")


def _parsed(source: str | Path, name: str) -> Any:
    from sqlalchemy import URL, exc, make_url

    try:
        url = URL.create("sqlite", database=str(source)) if isinstance(source, Path) else make_url(source)
    except (exc.ArgumentError, ValueError):
        url = None
    # With a bare @ in the password, the rest of it would be looked up as the host's name.
    if url is None or (url.host and "@" in f"{url.host}{url.database}"):
        raise InputError(
            f"{name} is not a database URL. Write it like postgresql://host:5432/database, with "
            "user:password@ before the host, and %40 for an @ in the password."
        )
    if url.drivername == "postgres":
        url = url.set(drivername="postgresql")
    if url.drivername == "postgresql":
        url = url.set(
            drivername="postgresql+psycopg", query={"connect_timeout": str(_CONNECT_SECONDS), **url.query}
        )
    # SQLite would make a file that is not there.
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        raise InputError(
            f"There is no SQLite file at {name}. A relative path follows three slashes, and an absolute "
            "path four."
        )
    return url


def _read(connection: Any, query: str, name: str) -> Table:
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("pragma query_only = on")
    # Without parameters, the driver leaves % and : in the query alone.
    connection.execution_options(no_parameters=True, stream_results=True, postgresql_readonly=True)
    result = connection.exec_driver_sql(query)
    names = list(result.keys())
    if len(set(names)) < len(names):
        raise InputError(
            f"The query gives two columns of the same name, among {names!r}. Rename one with AS."
        )
    batches = [
        pl.DataFrame(list(map(_column, names, zip(*rows, strict=True)))) for rows in result.partitions(_BATCH)
    ]
    return PolarsTable(pl.concat(batches, how="vertical_relaxed") if batches else pl.DataFrame(), name)


def _column(name: str, cells: tuple[Any, ...]) -> pl.Series:
    """Decimals, UUIDs and the like become text, which keeps every digit of an id."""
    if not all(issubclass(kind, _PLAIN_TYPES) for kind in set(map(type, cells))):
        cells = tuple(None if cell is None else str(cell) for cell in cells)
    return pl.Series(name, cells, strict=False)


def _reason(error: Exception, url: Any) -> str:
    """The first line of the driver's own message, with the URL's secrets masked."""
    text = str(getattr(error, "orig", None) or error)
    parameters = [values for key, values in url.normalized_query.items() if _SECRET_PARAMETER.search(key)]
    for secret in filter(None, (url.password, *(value for values in parameters for value in values))):
        text = text.replace(secret, "***")
    return text.strip().partition("\n")[0].rstrip(".") or type(error).__name__
