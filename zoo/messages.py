"""How the core speaks to its user: errors that name a cause, and notes on standard error.

Both are written with `--flags`, and read in the caller's language: see `zoo.wording`.
"""

import difflib
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from zoo.urls import mask_urls
from zoo.wording import FLAG, SHELL_VARIABLE, translate


class ZooError(Exception):
    """A failure whose message is all that the user needs. The command exits with 1."""

    def __str__(self) -> str:
        return translate(mask_urls(str(self.args[0]))) if self.args else ""


class InputError(ZooError, ValueError):
    """The user's data or options cannot be used. The command exits with 2."""


class AmbiguousError(InputError):
    """The data can be read in several ways, and one option says which. The server's page asks in place.

    Args:
        message: The cause and the choices, as for any error.
        option: The option's name, such as `time_format`.
        choices: Each value that it could take, with what that would mean: `{"%d/%m/%Y": "1 February 2024"}`.
    """

    def __init__(self, message: str, option: str, choices: dict[str, str]) -> None:
        super().__init__(message, option, choices)
        self.option, self.choices = option, choices


class ExportError(ZooError):
    """A graph did not convert, or disagreed with the model it came from."""


class _Note(str):
    """A log message that is translated when it is shown, which may be in another process."""

    __slots__ = ()

    def __str__(self) -> str:
        return translate(super().__str__())


class _StandardError(logging.Handler):
    """Prints a note, unless the program's own logging prints it."""

    def emit(self, record: logging.LogRecord) -> None:
        others = [*log.handlers, *(logging.root.handlers if log.propagate else ())]
        if not any(_prints(handler, record) for handler in others):
            # The stream is looked up each time, since progress bars and notebooks replace it.
            print(record.getMessage(), file=sys.stderr)


def _prints(handler: logging.Handler, record: logging.LogRecord) -> bool:
    terminals = sys.stderr, sys.stdout, sys.__stderr__, sys.__stdout__
    on_terminal = isinstance(handler, logging.StreamHandler) and handler.stream in terminals
    return on_terminal and record.levelno >= handler.level


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def _translate_or_collect(record: logging.LogRecord) -> bool:
    record.msg, record.args = _Note(mask_urls(record.getMessage())), None
    if (notes := _collected.get()) is not None:
        notes.append(record.getMessage())
    return notes is None


log = logging.getLogger("zoo")
log.addHandler(_StandardError())
log.addFilter(_translate_or_collect)
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """Keep this thread's notes out of the log, and yield the list that receives them."""
    notes: list[str] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)


@contextmanager
def in_shell() -> Iterator[None]:
    """Speak as the `zoo` command: in flags, and in plain lines even if a library has set up logging."""
    propagate, log.propagate = log.propagate, False
    os.environ[SHELL_VARIABLE] = "1"
    try:
        yield
    finally:
        os.environ.pop(SHELL_VARIABLE, None)
        log.propagate = propagate


def listed(names: Iterable[object], most: int = 8) -> str:
    """The user's names for a message: `a, b, c and 5 more`. One that looks like a flag is quoted."""
    texts = [mask_urls(str(name))[:200] for name in names]  # a damaged file may be one long name
    shown = [repr(text) if FLAG.search(text) else text for text in texts[:most]]
    return ", ".join(shown) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def flags(names: Iterable[str]) -> str:
    """Options' names for a message: `--horizon, --batch-size`."""
    return ", ".join("--" + name.replace("_", "-") for name in names)


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among the choices, with the nearest one."""
    choices = list(choices)
    near = difflib.get_close_matches(name, choices, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return InputError(f"There is no {kind} {name!r}.{hint} Choose from: {listed(choices, 30) or 'none'}.")
