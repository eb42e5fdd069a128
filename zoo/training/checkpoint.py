"""Where a training stands, as one safetensors file: JSON and plain arrays for each stage that it has begun.

A resumed training starts from the top, and each stage skips to where it stood. So every kind of training
resumes, and ends as it would have without the stop.
"""

import json
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from zoo.atomic import staged
from zoo.messages import InputError, log

WRITING_SHARE = 0.05  # of the time, at most


class Cancelled(BaseException):
    """Ends a stage between two steps, on a thread that Ctrl-C does not reach."""


class State(NamedTuple):
    facts: dict[str, Any]
    arrays: list[np.ndarray]


class Resumable(Protocol):
    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


def decode(content: bytes, path: Path) -> tuple[dict[str, Any], dict[str, State]]:
    """What the training was about, and its stages."""
    try:
        arrays = load(content)
        stored = json.loads(arrays["checkpoint"].tobytes())
        return dict(stored["about"]), {
            name: State(facts, [arrays[f"{number}.{index}"] for index in range(count)])
            for number, (name, facts, count) in enumerate(stored["stages"])
        }
    except (SafetensorError, KeyError, ValueError, TypeError, RecursionError):
        raise _damaged(path) from None


def steps_in(stages: dict[str, State]) -> int:
    return sum(state.facts.get("steps", 0) for state in stages.values())


class Checkpoint:
    """Written between two steps, `every` so many seconds."""

    def __init__(self, path: Path, about: dict[str, Any], every: float) -> None:
        self.path, self.about, self.every = path, about, every
        self.stages: dict[str, State] = {}
        self.steps_saved = 0  # by an earlier start of this training, whose file stays until it is overtaken
        self.due, self.begun = time.monotonic() + every, Counter[str]()

    @contextmanager
    def following(self, name: str, stage: Resumable) -> Iterator[Callable[[], None]]:
        """Put a stage where it stood. Yields the function to call between its steps."""
        self.begun[name] += 1
        name = f"{name} {self.begun[name]}"
        if name in self.stages:
            try:
                stage.restore(self.stages[name])
            except (KeyError, ValueError, TypeError):
                raise _damaged(self.path) from None

        def tick() -> None:
            if pressed or time.monotonic() >= self.due:
                self.stages[name] = stage.state()
                if pressed:
                    raise KeyboardInterrupt
                self.write()

        with _holding_ctrl_c() as pressed:
            try:
                yield tick
            except Cancelled:
                self.stages[name] = stage.state()
                raise
            self.stages[name] = stage.state()

    def write(self) -> bool:
        """Whether the file now holds this much progress. A full disk costs the file, but not the training."""
        started, stages = time.monotonic(), dict(self.stages)  # a copy, since other threads may add to it
        if steps_in(stages) < self.steps_saved:
            self.due = started + self.every
            return True
        listing = [(name, state.facts, len(state.arrays)) for name, state in stages.items()]
        stored = json.dumps({"about": self.about, "stages": listing}).encode()
        arrays = {
            f"{number}.{index}": np.asarray(array, order="C")
            for number, state in enumerate(stages.values())
            for index, array in enumerate(state.arrays)
        }
        try:
            with staged(self.path) as draft:
                draft.write_bytes(save(arrays | {"checkpoint": np.frombuffer(stored, np.uint8)}))
        except OSError as error:
            log.warning(f"The checkpoint {self.path} could not be written: {error.strerror}.")
            self.due = time.monotonic() + max(self.every, 600)
            return False
        self.due = time.monotonic() + max(self.every, (time.monotonic() - started) / WRITING_SHARE)
        return True


@contextmanager
def _holding_ctrl_c() -> Iterator[list[int]]:
    """Notes a first Ctrl-C in the list, so that the step under way can end. A second one stops at once."""
    pressed: list[int] = []
    usual = signal.default_int_handler
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not usual
    ):
        yield pressed
        return

    def note(number: int, _: object) -> None:
        pressed.append(number)
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, usual)
        if pressed:
            raise KeyboardInterrupt


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged, or is no checkpoint of this training. Move it, or choose another --out."
    )
