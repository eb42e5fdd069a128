"""Options in the caller's language: `--future-data` in a shell, `future_data=` in Python, a field in HTTP.

Messages are written once, with flags, and `translate` rewrites them when they are shown. Text in quotes or
backticks is left as it is, so a user's own text goes into a message as `{name!r}` or through `listed`.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

Language = Literal["python", "shell", "http"]

SHELL_VARIABLE = "ZOO_IN_SHELL"
"""Set while the command runs. Unlike a context variable, it reaches the command's threads and processes."""

SWITCHES = {
    *("allow-anonymous", "bundle", "check", "components", "cumulative", "episodes", "mixed-precision"),
    *("overwrite", "pretrained", "quantize", "refit", "resume", "wide", "with-history"),
}
"""The flags that take no value."""

WORD_VALUES = {
    "aggregate": {"sum", "mean", "last"},
    "align": {"time", "end"},
    "format": {"onnx", "savedmodel", "mlflow"},
    "gaps": {"zero", "missing"},
    "id": {"none"},
    "max": {"none"},
    "min": {"none"},
    "model": {"auto", "chronos", "ets", "gbdt"},
    "point": {"mean", "median"},
    "strategy": {"mirrored", "multi-worker"},
    "task": {"forecast", "classify", "regress"},
    "thousands": {"none"},
    "time-format": {"rows", "steps"},
}
"""The plain words that are a flag's value when they follow it, and not the rest of the sentence."""

TEMPLATE = "--template -o FILE"
TEMPLATE_IN = {"python": "run.template()", "http": "template=true"}
RENAMED = {"python": {"from": "from_run"}, "http": {"future-data": "future"}}

FLAG = re.compile(r"(?<![^\s(])--([a-z]+(?:-[a-z]+)*)(?=[.,;:)]*(?:\s|$))")
_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`)"""
_QUOTED_OR_FLAG = re.compile(f"{_QUOTED}|{FLAG.pattern}")
_NEXT_WORD = re.compile(r" ('[^']*'|(?!--)\S*[^\s.,;:)])")
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e-?\d+)?")

_language: ContextVar[Language | None] = ContextVar("language", default=None)


def language() -> Language:
    """The language of whoever is calling."""
    return _language.get() or ("shell" if SHELL_VARIABLE in os.environ else "python")


@contextmanager
def speaking(chosen: Language) -> Iterator[None]:
    """Word messages in a language, within this thread or task."""
    token = _language.set(chosen)
    try:
        yield
    finally:
        _language.reset(token)


def spell(options: Mapping[str, Sequence[str]]) -> str:
    """Options whose values are the user's own names, as the caller would write them.

    `spell({"id": ["shop", "item"]})` is `--id shop --id item` or `id=["shop", "item"]`.
    """
    if language() == "shell":
        return " ".join(f"--{flag} {shlex.quote(name)}" for flag, names in options.items() for name in names)
    return ", ".join(
        f"{_name(flag)}={_literal(names[0] if len(names) == 1 else list(names))}"
        for flag, names in options.items()
    )


def translate(message: str) -> str:
    """Rewrite a message's flags for the caller: `--freq 1d --wide` is `freq="1d", wide=True` in Python."""
    if "--" not in message or language() == "shell":
        return message
    message = message.replace(TEMPLATE, TEMPLATE_IN[language()])
    parts: list[str] = []
    position, after_option = 0, False
    while found := _QUOTED_OR_FLAG.search(message, position):
        between, flag = message[position : found.start()], found[1]
        parts.append(", " if flag and after_option and between == " " else between)
        position, after_option = found.end(), flag is not None
        if flag is None:
            parts.append(found[0])
            continue
        word = _NEXT_WORD.match(message, position)
        value = word and _value(flag, word[1])
        if word and value:
            position = word.end()
        parts.append(_option(flag, value))
    return "".join(parts) + message[position:]


def _option(flag: str, value: str | None) -> str:
    if flag in SWITCHES or flag.startswith("no-"):
        return f"{_name(flag.removeprefix('no-'))}={_literal(flag in SWITCHES)}"
    if value is None and language() == "http":
        return repr(_name(flag))
    return f"{_name(flag)}={value or ''}"


def _value(flag: str, word: str) -> str | None:
    """The word after a flag as a literal, or None if it is not the flag's value."""
    if flag in SWITCHES:
        return None
    if word.startswith("'") and word.endswith("'"):
        return _literal(word[1:-1])
    if _NUMBER.fullmatch(word) or (word.isalpha() and word.isupper()):  # The latter is a placeholder.
        return word
    if word in WORD_VALUES.get(flag, ()) or re.search(r"[\d%=]", word):
        return _literal(word)
    return None


def _name(flag: str) -> str:
    return RENAMED[language()].get(flag, flag.replace("-", "_"))


def _literal(value: object) -> str:
    if isinstance(value, bool) and language() == "python":
        return str(value)
    return json.dumps(value, ensure_ascii=False)
