"""What a training runs with, apart from its data and its options."""

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from zoo.distributed.single import SingleDevice
from zoo.training.checkpoint import Checkpoint

MAX_THREADS = 6

Callback = Callable[[dict[str, Any]], object]
"""Called at each validation with its `model`, `step`, `training_loss` and `validation_loss`."""


@dataclass(frozen=True)
class Resources:
    """The time, the devices, the checkpoint and the callbacks of a training."""

    deadline: float = math.inf  # by `time.monotonic`
    strategy: SingleDevice = field(default_factory=SingleDevice)
    checkpoint: Checkpoint | None = None
    callbacks: Sequence[Callback] = ()
    cancelled: threading.Event = field(default_factory=threading.Event)  # tells other threads of Ctrl-C

    @property
    def threads(self) -> int:
        """How many members may train at once. The workers of a strategy must all take them in one order."""
        if type(self.strategy) is not SingleDevice:
            return 1
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, MAX_THREADS)

    def within(self, seconds: float | None, started: float) -> "Resources":
        """The same, with a time limit that counts from the moment `started`."""
        return replace(self, deadline=started + (seconds or math.inf))

    def share_of_time(self, share: float) -> "Resources":
        """The same, with only this share of the time that is left."""
        now = time.monotonic()
        return replace(self, deadline=now + share * (self.deadline - now))

    def time_left(self) -> float:
        """In seconds, by the chief's clock, so that all workers decide alike."""
        return float(self.strategy.broadcast(self.deadline - time.monotonic()))

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the deadline travels to another machine, where it stands for the same moment."""
        return _until, (self.deadline - time.monotonic() + time.time(),)


def _until(wall_clock: float) -> Resources:
    return Resources(wall_clock - time.time() + time.monotonic())
