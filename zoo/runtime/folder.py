"""A run on disk: JSON and plain arrays, written whole and checked when read. Opening one executes nothing."""

import json
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from zoo.atomic import drafting, publish, publish_over, refuse_url
from zoo.messages import InputError, listed
from zoo.runtime.manifest import FORMAT, RunManifest
from zoo.runtime.plausibility import absurd_part

RUNS = Path("runs")
MANIFEST, ONNX, WEIGHTS, WINDOW, REPORT = (
    "run.json",
    "model.onnx",
    "weights.safetensors",
    "window.safetensors",
    "report.html",
)
UPDATES = "updates.safetensors"
FILES = (ONNX, WEIGHTS, WINDOW, UPDATES, REPORT)


class Files(Mapping[str, bytes]):
    """A saved run's files, each read when asked for, and only if it matches its checksum."""

    def __init__(self, folder: Path, checksums: dict[str, int]) -> None:
        self.folder, self.checksums = folder, {name: checksums[name] for name in FILES if name in checksums}
        self._checked: dict[str, tuple[int, ...]] = {}
        for name in self.keys() - {REPORT}:  # on which no forecast rests
            if (folder / name).exists():  # a file that was deleted is missed only when it is needed
                self.path(name)

    def __getitem__(self, name: str) -> bytes:
        return self.path(name).read_bytes()

    def path(self, name: str) -> Path:
        """The checked file, for a reader that opens it itself. This spares two copies of a large one."""
        wanted, path = self.checksums[name], _inside(self.folder, name)
        status = path.stat()
        stamp = status.st_ino, status.st_size, status.st_ctime_ns
        if self._checked.get(name) != stamp and _file_checksum(path) != wanted:
            if name in self._checked:
                raise InputError(f"The run {self.folder} has changed since it was opened. Load it again.")
            raise _damaged(self.folder, f"{name} has been cut short or changed")
        self._checked[name] = stamp
        return path

    def __contains__(self, name: object) -> bool:
        return name in self.checksums

    def __iter__(self) -> Iterator[str]:
        return iter(self.checksums)

    def __len__(self) -> int:
        return len(self.checksums)


def open_run(folder: Path) -> tuple[RunManifest, Files]:
    manifest, checksums = read_manifest(folder)
    return manifest, Files(folder.resolve(), checksums)


def read_manifest(folder: Path) -> tuple[RunManifest, dict[str, int]]:
    """A run's manifest, and the checksum of each of its files."""
    try:
        stored = json.loads(_inside(folder, MANIFEST).read_bytes())
        if stored["format"] > FORMAT:
            raise InputError(
                f"The run {folder} has format {stored['format']}, and this zoo reads up to {FORMAT}. "
                "Upgrade series-zoo."
            )
        checksums = dict(stored.pop("checksums"))
        if checksums[MANIFEST] != _checksum(stored):
            raise _damaged(folder, f"{MANIFEST} has been edited")
        if WEIGHTS not in checksums:
            raise _damaged(folder, f"{MANIFEST} lists no {WEIGHTS}")
        manifest = RunManifest.model_validate(stored)
        if part := absurd_part(manifest.config):
            raise _damaged(folder, f"{MANIFEST} has an impossible value for the {part}")
        return manifest, checksums
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        raise _damaged(folder, f"{MANIFEST} has been cut short or changed") from None


def save_run(
    folder: Path, manifest: RunManifest, files: Mapping[str, bytes], overwrite: bool = False
) -> None:
    check_free(folder, overwrite)
    place = folder.resolve() if folder.is_symlink() else folder  # a link keeps pointing at the run
    try:
        with drafting(place) as draft:
            _write(draft, manifest, files)
            check_free(folder, overwrite)
            if overwrite and is_run(place):
                publish_over(draft, place.resolve())
            else:
                publish({draft: place})
    finally:
        with suppress(OSError):
            place.rmdir()  # a name that was reserved and never filled


def _write(folder: Path, manifest: RunManifest, files: Mapping[str, bytes]) -> None:
    folder.mkdir()
    stored = manifest.model_dump(mode="json", by_alias=True) | {
        "format": FORMAT
    }  # an older run is saved as today's
    checksums = {MANIFEST: _checksum(stored)}
    for name, content in files.items():
        (folder / name).write_bytes(content)
        checksums[name] = zlib.crc32(content)
    (folder / MANIFEST).write_text(json.dumps(stored | {"checksums": checksums}, indent=1), "utf-8")


def is_run(folder: Path) -> bool:
    """Whether a folder holds a run, even a damaged one. Other programs write a `run.json` too."""
    manifest = folder / MANIFEST
    return manifest.is_file() and ((folder / WEIGHTS).is_file() or b'"blueprint"' in manifest.read_bytes())


def refuse_inside_run(path: Path) -> None:
    if any(map(is_run, path.resolve().parents)):
        raise InputError(f"{path} is inside a run's folder, which must stay as it is. Choose another place.")


def check_free(folder: Path, overwrite: bool) -> None:
    """Stop unless the folder is new or empty, or with `overwrite` holds a run and nothing else."""
    refuse_url(folder)
    if folder.resolve() == Path.cwd() or any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"A run needs a folder of its own, which {folder} cannot be. Choose another --out.")
    refuse_inside_run(folder)
    names = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if foreign := names - {MANIFEST, *FILES} if is_run(folder) else names:
        raise InputError(
            f"{folder} holds files that are no part of a run: {listed(sorted(foreign))}. "
            "Choose another --out."
        )
    if names and not overwrite:
        raise InputError(f"There is already a run in {folder}. Choose another --out, or add --overwrite.")


def new_folder(model: str) -> Path:
    """A name under `runs/` that no other training, even one at the same moment, can take."""
    RUNS.mkdir(exist_ok=True)
    name = re.sub(r"[^\w-]", "_", model)  # which may come from a stranger's run
    stem, count = f"{name}-{datetime.now():%Y%m%d-%H%M%S}", 1
    while True:
        folder = RUNS / (stem if count == 1 else f"{stem}-{count}")
        try:
            folder.mkdir()
        except FileExistsError:
            count += 1
        else:
            return folder


def find_run(given: str | Path | None = None) -> Path:
    """A run by its folder or its name under `runs/`; by default the latest there or in the current folder."""
    if given is not None:
        for folder in Path(given), RUNS / given:
            if (folder / MANIFEST).is_file():
                return folder
        raise InputError(
            f"There is no run at {given}: a run is a folder with a {MANIFEST}, made by `zoo train`."
        )
    records = [
        path for place in (RUNS, Path()) for path in place.glob(f"[!.]*/{MANIFEST}") if is_run(path.parent)
    ]
    if not records:
        raise InputError("There is no run here yet. Make one with `zoo train`, or name one with --run.")
    return max(records, key=lambda path: path.stat().st_mtime_ns).parent


def _inside(folder: Path, name: str) -> Path:
    path = folder / name
    if not path.is_file() or path.resolve().parent != folder.resolve():
        raise _damaged(folder, f"{name} is missing, or links to a file elsewhere")
    return path


def _file_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 18):
            checksum = zlib.crc32(piece, checksum)
    return checksum


def _checksum(stored: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(stored, sort_keys=True).encode())


def _damaged(folder: Path, why: str) -> InputError:
    return InputError(f"The run {folder} is damaged: {why}. Restore it from a copy, or train again.")
