"""Putting a finished export where a server finds it."""

import json
from collections.abc import Callable
from pathlib import Path

from zoo.messages import InputError
from zoo.plugin.export import Signature, drafting, publish

SIGNATURE_FILE = "signature.json"
TRITON_CONFIG = "config.pbtxt"


def describe(signature: Signature, path: Path, file: str) -> None:
    """Write the signature of the model in `file`, a name relative to the folder of `path`."""
    described = {"file": file, **json.loads(signature.model_dump_json())}
    path.write_text(json.dumps(described, indent=2, ensure_ascii=False) + "\n", "utf-8")


def read_description(path: Path) -> tuple[str, Signature]:
    try:
        described = json.loads(path.read_bytes())
        return str(described.pop("file")), Signature.model_validate(described)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"{path} is no signature that this version of zoo wrote. Give a new folder."
        ) from None


def add_version(folder: Path, file: str, fill: Callable[[Path], object]) -> Path:
    """Have `fill` write a `file` and its signature in a new folder, and give that the next number."""
    with drafting(_next_version(folder, file)) as draft:
        draft.mkdir()
        fill(draft)
        while True:
            version = _next_version(folder, file)
            try:
                publish({draft: version})
                return version
            except OSError:
                if not version.exists():  # or else another export has just taken the number
                    raise


def _next_version(folder: Path, file: str) -> Path:
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give the name of a folder to write.")
    entries = [entry for entry in folder.glob("[!.]*") if entry.name != TRITON_CONFIG]
    for entry in entries:
        if not (entry.name.isdecimal() and (entry / file).is_file() and (entry / SIGNATURE_FILE).is_file()):
            raise InputError(
                f"{folder} holds {entry.name}, which is no earlier version of this export. Give a new folder."
            )
    return folder / str(max((int(entry.name) for entry in entries), default=0) + 1)
