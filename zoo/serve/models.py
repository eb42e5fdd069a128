"""The models on offer, and keeping each up with the disk while its old version goes on serving."""

import time
import timeit
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from starlette.exceptions import HTTPException

from zoo.messages import InputError, ZooError, listed, log
from zoo.runtime import folder
from zoo.runtime.engine import OnnxEngine
from zoo.runtime.verify import Case, verify

KEPT = 2
"""The newest version, and one more for the callers who named it."""


@dataclass(frozen=True, eq=False)
class Version:
    name: str
    number: int
    engine: OnnxEngine
    seconds: float
    """About what a call with one series takes."""


@dataclass(frozen=True)
class Found:
    """An ONNX file or a run folder as it is now. Its `number` is known if its folder is named by one."""

    path: Path
    stamp: tuple[int, ...]
    number: int | None


class Model:
    """A run, an ONNX file, or a folder of numbered versions of either."""

    def __init__(self, path: Path, threads: int, ledger: Path) -> None:
        self.path, self.threads, self.ledger = path, threads, ledger
        self.name = name_of(path)
        self.versions: list[Version] = []  # newest first; replaced whole, since requests read it meanwhile
        self.broken: tuple[int, str] | None = None  # a version newer than those, and why it did not load
        self._opened: dict[Found, Version | str] = {}

    def refresh(self) -> None:
        opened: dict[Found, Version | str] = {}
        versions: list[Version] = []
        broken = None
        for found in _scan(self.path):
            result = opened[found] = self._opened.get(found) or self._open(found)
            if isinstance(result, Version):
                versions.append(result)
            elif not versions and not broken:
                broken = found.number or max((each.number for each in self.versions), default=0) + 1, result
            if len(versions) == KEPT:
                break
        if not versions or not any(found.number for found in opened):
            numbers = {version.number for version in versions}
            versions += [version for version in self.versions if version.number not in numbers]
        if self.versions and versions[0].number != self.versions[0].number:
            log.info(f"{self.name} now serves version {versions[0].number}.")
        if self.versions and broken and broken != self.broken:
            log.error(f"{self.name} goes on serving version {versions[0].number}. {broken[1]}")
        self.versions, self.broken, self._opened = versions[:KEPT], broken, opened

    def _open(self, found: Found) -> Version | str:
        try:
            content = _graph(found.path)
            engine = OnnxEngine(content, self.threads)
            example = Case.from_example(engine.signature)
            verify(engine, [example], "The graph")
        except Exception as error:  # Whatever is wrong with the file, the versions before it go on.
            return f"{found.path} did not load. {error if isinstance(error, ZooError) else repr(error)}"
        calls = timeit.repeat(lambda: engine(example.request), timer=time.thread_time, repeat=3, number=1)
        seconds = min(calls) * self.threads
        return Version(self.name, found.number or self._count(content), engine, seconds)

    def _count(self, content: bytes) -> int:
        """Number a file that is replaced in place, in a ledger that all the workers share."""
        entry, path = f"{zlib.crc32(content)}", self.ledger / f"{self.name}.versions"
        with path.open("a") as file:
            print(entry, file=file)
        return list(dict.fromkeys(path.read_text().split())).index(entry) + 1


class Catalog:
    def __init__(self, paths: Sequence[Path], threads: int, ledger: Path) -> None:
        self.models = {name_of(path): Model(path, threads, ledger) for path in paths}
        for model in self.models.values():
            model.refresh()
            if not model.versions:
                raise InputError(model.broken[1] if model.broken else f"{model.path} is gone.")
            if model.broken:
                log.error(model.broken[1])

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise HTTPException(404, f"There is no model {name!r}. This server has {listed(self.models)}.")
        return self.models[name]

    def version(self, name: str, version: str | None = None) -> Version:
        versions = self.model(name).versions
        for candidate in versions:
            if version is None or version == str(candidate.number):
                return candidate
        numbers = listed(candidate.number for candidate in versions)
        raise HTTPException(404, f"The model {name!r} has no version {version!r}. It has {numbers}.")


def locate(given: Sequence[str | Path]) -> list[Path]:
    """Where each model is, by default the latest run."""
    paths = [Path(place) if _scan(Path(place)) else folder.find_run(place) for place in given]
    paths = paths or [folder.find_run()]
    names = [name_of(path) for path in paths]
    if twice := [str(path) for path in paths if names.count(name_of(path)) > 1]:
        raise InputError(f"{listed(twice)} would be served under the same name. Rename one.")
    return paths


def name_of(path: Path) -> str:
    # Links are not followed, so that one can be pointed at a new version under the same name.
    return (path.resolve() if path.name in ("", "..") else path).name.removesuffix(".onnx")


def _scan(path: Path) -> list[Found]:
    """What is at `path`, newest first."""
    try:
        if found := _found(path, None):
            return [found]
        numbered = [entry for entry in path.iterdir() if entry.name.isdecimal() and int(entry.name)]
        numbered.sort(key=lambda entry: -int(entry.name))
        return [found for entry in numbered if (found := _found(entry, int(entry.name)))]
    except OSError:  # It is being replaced, or has gone. What is loaded stays.
        return []


def _found(path: Path, number: int | None) -> Found | None:
    files = [file for file in (path, path / folder.MANIFEST, path / folder.ONNX) if file.is_file()]
    stats = [file.stat() for file in files]
    stamp = tuple(part for stat in stats for part in (stat.st_ino, stat.st_size, stat.st_ctime_ns))
    return Found(path, stamp, number) if files else None


def _graph(path: Path) -> bytes:
    if not (path / folder.MANIFEST).is_file():
        return (path if path.is_file() else path / folder.ONNX).read_bytes()
    _, files = folder.open_run(path)
    if folder.ONNX not in files:
        raise InputError(
            "Its model has no ONNX graph. `zoo export --format savedmodel` writes it for TensorFlow Serving."
        )
    return files[folder.ONNX]
