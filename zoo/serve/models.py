"""The models on offer. Each takes up new versions from the disk while its old one goes on serving."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException

from zoo.messages import InputError, ZooError, listed, log
from zoo.runtime import folder
from zoo.runtime.wire import breaking_changes
from zoo.serve.options import ServeOptions
from zoo.serve.versions import Candidate, Version, load_version, scan

VERSIONS_KEPT = 2
"""The newest version, and one more for the callers who named it."""


class Rejected(NamedTuple):
    """The newest version on disk, which is not served."""

    number: int
    reason: str


class Model:
    """A run, an ONNX file, or a folder of numbered versions of either."""

    def __init__(self, path: Path, options: ServeOptions, scratch: Path) -> None:
        self.path, self.options, self.scratch = path, options, scratch
        self.name = name_of(path)
        self.versions: list[Version] = []  # newest first; replaced whole, since requests read it meanwhile
        self.rejected: Rejected | None = None
        self._loaded: dict[Candidate, Version | str] = {}  # a version, or why it cannot be served

    def refresh(self) -> None:
        """Serve the newest version on disk that loads, and that takes the requests which work today."""
        loaded: dict[Candidate, Version | str] = {}
        versions: list[Version] = []
        rejected = None
        for candidate in scan(self.path):
            result = self._loaded.get(candidate) or self._load(candidate)
            if isinstance(result, Version) and not versions:
                result = self._incompatibility(candidate, result) or result
            loaded[candidate] = result
            if isinstance(result, Version):
                versions.append(result)
            elif not versions and not rejected:
                next_number = max((version.number for version in self.versions), default=0) + 1
                rejected = Rejected(candidate.number or next_number, result)
            if len(versions) == VERSIONS_KEPT:
                break
        replaced_in_place = not any(candidate.number for candidate in loaded)
        if replaced_in_place or not versions:
            numbers = {version.number for version in versions}
            versions += [version for version in self.versions if version.number not in numbers]
        if self.versions and versions[0].number != self.versions[0].number:
            log.info(f"{self.name} now serves version {versions[0].number}.")
        if self.versions and rejected and rejected != self.rejected:
            log.error(f"{self.name} goes on serving version {versions[0].number}. {rejected.reason}")
        self.versions, self.rejected, self._loaded = versions[:VERSIONS_KEPT], rejected, loaded

    def _load(self, candidate: Candidate) -> Version | str:
        try:
            return load_version(self.name, candidate, self.options, self.scratch)
        except Exception as error:  # Whatever is wrong with the file, the versions before it go on.
            return f"{candidate.path} did not load. {error if isinstance(error, ZooError) else repr(error)}"

    def _incompatibility(self, candidate: Candidate, version: Version) -> str | None:
        if not self.versions or version is self.versions[0]:
            return None
        changes = breaking_changes(self.versions[0].engine.signature, version.engine.signature)
        if not changes:
            return None
        return (
            f"{candidate.path} differs in its {', '.join(changes)}, so callers would break. "
            "Serve it under another name, or restart the server once they are ready for it."
        )


class Catalog:
    """The models by name. `scratch` is a folder that all the workers share."""

    def __init__(self, paths: Sequence[Path], options: ServeOptions, scratch: Path) -> None:
        self.models = {name_of(path): Model(path, options, scratch) for path in paths}
        for model in self.models.values():
            model.refresh()
            if not model.versions:
                raise InputError(model.rejected.reason if model.rejected else f"{model.path} is gone.")
            if model.rejected:
                log.error(model.rejected.reason)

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
    paths = [Path(place) if scan(Path(place)) else folder.find_run(place) for place in given]
    paths = paths or [folder.find_run()]
    names = [name_of(path) for path in paths]
    if twice := [str(path) for path in paths if names.count(name_of(path)) > 1]:
        raise InputError(f"{listed(twice)} would be served under the same name. Rename one.")
    return paths


def name_of(path: Path) -> str:
    # Links are not followed, so that one can be pointed at a new version under the same name.
    return (path.resolve() if path.name in ("", "..") else path).name.removesuffix(".onnx")
