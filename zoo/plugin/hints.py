"""Error messages for a plugin that is broken or absent."""

import contextlib
import shlex
import traceback
from pathlib import Path

from zoo.messages import InputError, ZooError


def describe(error: BaseException) -> str:
    """An error on one line, with the place where the plugin's own module was when it came."""
    text = " ".join(str(error).split()).rstrip(".")
    if isinstance(error, ZooError):
        return text
    frames = traceback.extract_tb(error.__traceback__)
    places = [f" ({frame.filename}, line {frame.lineno})" for frame in frames if frame.name == "<module>"]
    return f"{type(error).__name__}: {text}{''.join(places[:1])}"


def where_to_get(model: str, unpackaged: str) -> str:
    """A sentence that names an absent model's package, if a run nearby remembers it."""
    from zoo.runtime import folder

    for place in folder.RUNS, Path():
        for record in place.glob(f"[!.]*/{folder.MANIFEST}"):
            with contextlib.suppress(InputError, OSError):
                for member in folder.read_manifest(record.parent)[0].config.members:
                    if member.model == model and member.package != unpackaged:
                        package = shlex.quote(member.package)
                        return f" The run {record.parent} had it from a plugin: pip install {package}"
    return ""
