"""An object, or a prefix of Parquet files, copied from S3, Google Cloud Storage, Azure or the web."""

import re
import shutil
import tempfile
import weakref
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from zoo.data.ingest.remote import missing_extra
from zoo.messages import InputError
from zoo.urls import without_credentials

# The library's own limit of 30 seconds a request would cut a large file short.
_CLIENT: Any = {"allow_http": True, "timeout": timedelta(hours=6), "read_timeout": timedelta(minutes=1)}
_RETRIES: Any = {"max_retries": 3}


class Download:
    """A temporary file or folder that goes by its URL in messages, and is deleted with this object."""

    def __init__(self, name: str) -> None:
        self.name, folder = name, tempfile.mkdtemp(prefix="zoo-")
        self.path = Path(folder, "data")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.name


def download(url: str) -> Download:
    """Credentials come from the store's own environment variables, such as `AWS_ACCESS_KEY_ID`."""
    copy = Download(without_credentials(url))
    try:
        from obstore.exceptions import BaseError
    except ImportError:
        raise missing_extra(copy.name, "cloud") from None
    try:
        store, key, is_web = _open(url, copy.name)
        if not _save_object(store, key, copy.path) and (is_web or not _save_prefix(store, key, copy.path)):
            raise InputError(f"There is no file at {copy}, and no .parquet file under it.")
        return copy
    except InputError:
        raise
    except (BaseError, OSError, ValueError) as error:
        reason = _reason(error)
    raise InputError(f"Cannot read {copy}: {reason}.")


def _open(url: str, name: str) -> tuple[Any, str, bool]:
    """The store, the key within it, and whether it is a web server, which lists nothing."""
    from obstore.store import HTTPStore, from_url

    parts = urlsplit(url)
    if parts.scheme in ("http", "https"):
        return HTTPStore.from_url(url, client_options=_CLIENT, retry_config=_RETRIES), "", True
    if ":" in parts.netloc or parts.query:
        raise InputError(
            f"The URL of {name} should hold only a bucket and a path. Give keys and the server's address in "
            "the store's environment variables, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
        )
    store = from_url(f"{parts.scheme}://{parts.netloc}", client_options=_CLIENT, retry_config=_RETRIES)
    return store, url.partition(parts.netloc)[2].lstrip("/") or "/", False


def _save_object(store: Any, key: str, path: Path) -> bool:
    """False if there is no such object."""
    if key.endswith("/"):
        return False
    try:
        response = store.get(key)
    except FileNotFoundError:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(response.stream())
    return True


def _save_prefix(store: Any, prefix: str, folder: Path) -> bool:
    """False if no Parquet file lies under it. Folders such as `store=7/` are kept."""
    prefix = prefix.strip("/")
    keys = [found["path"] for page in store.list(prefix) for found in page]
    paths = {key: folder / key.removeprefix(prefix).lstrip("/") for key in keys if key.endswith(".parquet")}
    saved = [
        _save_object(store, key, path)
        for key, path in paths.items()
        if path.resolve().is_relative_to(folder.resolve())
    ]
    return any(saved)


def _reason(error: Exception) -> str:
    """The library's message is not passed on, since it quotes signed URLs and the server's echo of a key."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    code = re.search(r"<Code>(\w+)</Code>|status code: (\d{3}[ A-Za-z]*)", str(error))
    answer = f"the server answered {(code[1] or code[2]).strip()!r}" if code else "no server answered"
    return f"{answer}. Check the URL, and the store's environment variables for keys, region and endpoint"
