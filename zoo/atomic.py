"""Files and folders that appear whole or not at all, and never in the place of an input."""

import errno
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from zoo.messages import InputError
from zoo.urls import is_url

SCRATCH = ".zoo-unfinished-"
ABANDONED_AFTER = 86_400  # seconds without a change
NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yield a hidden path to write a file or folder at, and move it to `destination` on success.

    A file replaces a file. Nothing replaces a folder that has contents.
    """
    with drafting(destination) as draft:
        yield draft
        publish({draft: destination})


@contextmanager
def drafting(destination: Path) -> Iterator[Path]:
    """Yield a hidden path beside `destination`. Unless it is published, nothing is left afterwards."""
    refuse_url(destination)
    if destination.resolve() == Path.cwd():
        raise InputError(f"{destination} is the working folder. Give a new name to write.")
    new_parents = [parent for parent in destination.parents if not parent.exists()]
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(destination.parent)
        with tempfile.TemporaryDirectory(
            prefix=SCRATCH, dir=destination.parent, ignore_cleanup_errors=True
        ) as scratch:
            yield Path(scratch, destination.name)
    except OSError as error:  # which names no file, or the hidden one
        raise OSError(error.errno, error.strerror or str(error), str(destination)) from error
    except Exception as error:  # TensorFlow, polars and XlsxWriter have their own errors for a full disk
        for code in NO_ROOM:
            if os.strerror(code) in str(error):
                raise OSError(code, os.strerror(code), str(destination)) from error
        raise
    finally:
        with suppress(OSError):
            for parent in new_parents:
                parent.rmdir()


def publish(destinations: dict[Path, Path]) -> None:
    """Move each draft to its destination, once all are on the disk."""
    for draft, destination in destinations.items():
        _flush(draft, destination)
    for draft, destination in destinations.items():
        _move(draft, destination)


def _move(draft: Path, destination: Path) -> None:
    try:
        draft.replace(destination)
    except PermissionError:  # Windows does not put a folder over an empty one.
        if not (draft.is_dir() and destination.is_dir()):
            raise
        destination.rmdir()
        draft.replace(destination)


def publish_over(draft: Path, folder: Path) -> None:
    """Put a draft in the place of a folder that has contents, which is deleted along with the scratch."""
    _flush(draft, folder)
    if _swap(draft, folder):
        return
    # In plain sight, in case the process is killed between the two moves.
    aside = folder.rename(folder.with_name(f"{folder.name}-replaced-{time.time_ns()}"))
    try:
        draft.rename(folder)
    finally:
        aside.rename(folder if draft.exists() else draft)


def _swap(one: Path, other: Path) -> bool:
    """Swap two folders in one step, as Linux can on most file systems. Returns whether it did."""
    import ctypes

    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    at_fdcwd, rename_exchange = -100, 2
    return rename is not None and rename(at_fdcwd, bytes(one), at_fdcwd, bytes(other), rename_exchange) == 0


def _flush(draft: Path, destination: Path) -> None:
    """Flush the draft, and keep it as private as what it replaces."""
    for path in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    with suppress(OSError):  # there is nothing yet, or the file system has no modes
        shutil.copymode(destination, draft)


def _clear_abandoned(folder: Path) -> None:
    """Delete the drafts of killed processes. Only age can tell, since a writer may be on another machine."""
    for scratch in folder.glob(SCRATCH + "*"):
        with suppress(OSError):
            changed = max(path.lstat().st_mtime for path in [scratch, *scratch.rglob("*")])
            if changed < time.time() - ABANDONED_AFTER:
                shutil.rmtree(scratch)


def refuse_url(output: Path) -> None:
    """It would become a local folder, with any password in its name."""
    if is_url(output):
        raise InputError(f"{output} is a URL, and zoo writes only to this machine's files. Give a path.")


def refuse_to_replace(output: Path | None, *inputs: object) -> None:
    """Stop before a file written at `output` would replace a folder or an input, or join a Parquet input."""
    if output is None:
        return
    refuse_url(output)
    if output.is_dir():
        raise InputError(f"{output} is a folder. Give the name of a file to write.")
    if blocked := next(filter(Path.is_file, output.parents), None):
        raise InputError(f"{blocked} is a file, so {output} cannot be written. Choose another name.")
    for source in inputs:
        if isinstance(source, str | os.PathLike) and _changes(output, source):
            name = "on standard input" if source == "-" else source
            raise InputError(f"Writing {output} would destroy the input {name}. Choose another name.")


def _changes(output: Path, source: str | os.PathLike) -> bool:
    """Whether writing `output` would change `source`. Links and letter case give one file many names."""
    with suppress(OSError, ValueError, RuntimeError):  # one of them is no file
        if source == "-":
            return os.path.samestat(output.stat(), os.fstat(sys.stdin.fileno()))
        path = Path(source).expanduser()
        if any(parent.exists() and parent.samefile(path) for parent in output.resolve().parents):
            return output.exists() or (output.suffix == ".parquet" and any(path.rglob("*.parquet")))
        return output.samefile(path)
    return False
