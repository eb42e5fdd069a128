"""One version of a model: finding it on disk, and loading it."""

import time
import timeit
import zlib
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from zoo.data import store
from zoo.data.panel import Panel
from zoo.messages import InputError
from zoo.runtime import folder
from zoo.runtime.engine import OnnxEngine
from zoo.runtime.verify import Case, verify
from zoo.serve.options import ServeOptions


@dataclass(frozen=True, eq=False)
class Version:
    """A loaded graph that has reproduced its worked example."""

    name: str
    number: int
    engine: OnnxEngine
    seconds: float
    """About what a call with one series takes."""
    made: float = 0
    """When it was trained or last updated, in seconds since 1970. For a bare file, when that was written."""
    history: Panel | None = None
    """The end of each series that a run holds. Without `with_history`, only its ids and times."""
    last_shapes: list[tuple[int, ...]] = field(default_factory=list)
    """The input shapes that last passed their check, which most requests repeat."""


@dataclass(frozen=True)
class Candidate:
    """An ONNX file or a run folder as it is on disk now. It has a `number` if its folder is named by one."""

    path: Path
    stamp: tuple[int, ...]
    number: int | None


def scan(path: Path) -> list[Candidate]:
    """The versions at `path`, newest first."""
    try:
        if single := _candidate(path, None):
            return [single]
        numbered = [entry for entry in path.iterdir() if entry.name.isdecimal() and int(entry.name)]
        numbered.sort(key=lambda entry: -int(entry.name))
        return [candidate for entry in numbered if (candidate := _candidate(entry, int(entry.name)))]
    except OSError:  # It is being replaced, or has gone. What is loaded stays.
        return []


def _candidate(path: Path, number: int | None) -> Candidate | None:
    files = [file for file in (path, path / folder.MANIFEST, path / folder.ONNX) if file.is_file()]
    stats = [file.stat() for file in files]
    stamp = tuple(part for stat in stats for part in (stat.st_ino, stat.st_size, stat.st_ctime_ns))
    return Candidate(path, stamp, number) if files else None


def load_version(name: str, candidate: Candidate, options: ServeOptions, scratch: Path) -> Version:
    """Open and verify a version. `scratch` is a folder that all the workers share."""
    graph, window, made = _read(candidate.path)
    engine = OnnxEngine(graph, options.threads)
    signature = engine.signature
    example = Case.from_example(signature)
    verify(engine, [example], "The graph")
    calls = timeit.repeat(lambda: engine(example.request), timer=time.thread_time, repeat=3, number=1)
    history = None
    if window and signature.task == "forecast" and signature.continues:
        history = store.panel_from_bytes(window, signature.table)
        if not options.with_history:
            history = replace(history, target=np.empty((0, 0)), covariates={}, labels={})
    checksum = zlib.crc32(window, zlib.crc32(graph))
    number = candidate.number or _next_number(scratch / f"{name}.versions", checksum)
    return Version(name, number, engine, min(calls) * options.threads, made, history)


def _read(path: Path) -> tuple[bytes, bytes, float]:
    """The graph, the stored history (empty if there is none), and when they were made."""
    if not (path / folder.MANIFEST).is_file():
        file = path if path.is_file() else path / folder.ONNX
        return file.read_bytes(), b"", file.stat().st_mtime
    manifest, files = folder.open_run(path)
    if folder.ONNX not in files:
        raise InputError(
            "Its model has no ONNX graph. `zoo export --format savedmodel` writes it for TensorFlow Serving."
        )
    # A user may have deleted the history, to share the run without its readings.
    has_history = folder.WINDOW in files.checksums and (path / folder.WINDOW).exists()
    made = datetime.fromisoformat(manifest.updated or manifest.created).timestamp()
    return files[folder.ONNX], files[folder.WINDOW] if has_history else b"", made


def _next_number(ledger: Path, checksum: int) -> int:
    """Number a model that is replaced in place, so that every worker gives it the same number."""
    with ledger.open("a") as file:
        print(checksum, file=file)
    return list(dict.fromkeys(ledger.read_text().split())).index(str(checksum)) + 1
