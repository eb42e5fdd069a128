"""What surrounds one call of `zoo.train`: its checkpoint, its strategy and its cluster."""

import json
import math
import time
import zlib
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.panel import Panel
from zoo.distributed.jobs import on_cluster
from zoo.distributed.single import SingleDevice
from zoo.messages import InputError, log
from zoo.runtime.folder import RUNS
from zoo.training import checkpoint
from zoo.training.options import RunningOptions, TrainOptions
from zoo.training.resources import Callback, Resources

SUFFIX = ".checkpoint"


class Session(ExitStack):
    """Enter it, `begin` once the data is read, and leave it when the run is safe."""

    def __init__(
        self, running: RunningOptions, out: str | Path | None, callbacks: Sequence[Callback] = ()
    ) -> None:
        super().__init__()
        self.running, self.chief, self.out = running, running.chief, out
        self.callbacks, self.started = callbacks if self.chief else (), time.monotonic()

    def begin(
        self, options: TrainOptions, panel: Panel, extra: Any = None, spreads: bool = True
    ) -> Resources:
        """`extra` is whatever else the result rests on, as JSON. Only a search `spreads` over a cluster."""
        running = self.running
        if running.cluster and not (spreads and options.model == "auto"):
            raise InputError(
                "--cluster spreads the models that auto tries for a forecast. Leave it out here."
            )
        about = options.without_time_limit()
        about |= {"zoo": version("series-zoo"), "data": _checksum(extra, _data_checksum(panel))}
        if self.out is None:
            path = RUNS / f"{options.model}-{_checksum(about):08x}{SUFFIX}"
        else:
            path = Path(self.out).parent / (Path(self.out).resolve().name + SUFFIX)
            if self.chief:
                self._claim(path.with_name(f".{path.stem}.lock"))
        every = running.checkpoint_every if self.chief else math.inf
        self.checkpoint = checkpoint.Checkpoint(path, about, every)
        saved = self._saved() if self.chief else b""
        self.push(lambda kind, *_: self._end(kind))
        strategy = SingleDevice() if running.strategy is None else self._join_workers(_checksum(about))
        saved = strategy.broadcast_bytes(saved)  # so that workers need share no disk
        if saved:
            self.checkpoint.stages = checkpoint.decode(saved, path)[1]
        self.enter_context(on_cluster(running.cluster))
        resources = Resources(strategy=strategy, checkpoint=self.checkpoint, callbacks=self.callbacks)
        return resources.within(options.time_limit, self.started)

    def _claim(self, lock: Path) -> None:
        """Lock the output folder. A second training would share the checkpoint."""
        from filelock import FileLock, Timeout

        try:
            self.enter_context(FileLock(lock, blocking=False))
        except Timeout:
            raise InputError(
                f"Another training is under way for {self.out}. Wait for it, or choose another --out."
            ) from None
        self.callback(_remove_lock, lock)

    def _saved(self) -> bytes:
        """The checkpoint to go on from, or nothing."""
        path, about, resume = self.checkpoint.path, self.checkpoint.about, self.running.resume
        if resume and self.out is None and not path.exists():  # to say how it differs
            path = max(RUNS.glob(f"*{SUFFIX}"), key=lambda other: other.stat().st_mtime, default=path)
        if not path.exists():
            if resume:
                log.warning(f"There is no checkpoint at {path}, so training starts from the beginning.")
            return b""
        theirs, stages = checkpoint.decode(content := path.read_bytes(), path)
        steps = checkpoint.steps_in(stages)
        was = [
            _difference(name, theirs.get(name))
            for name in theirs | about
            if theirs.get(name) != about.get(name)
        ]
        if was and resume:
            raise InputError(
                f"The checkpoint {path} is of another training: it had {', '.join(was)}. "
                "Give the same data and options, or leave out --resume."
            )
        if was:
            log.warning(f"Starting afresh, in place of the checkpoint {path}, which had {', '.join(was)}.")
        elif resume:
            log.info(f"Going on from {path}, after {steps:,} steps.")
        else:
            self.checkpoint.steps_saved = steps
            log.warning(f"Starting afresh. --resume would go on from {path}, after {steps:,} steps.")
        return content if resume else b""

    def _join_workers(self, checksum: int) -> SingleDevice:
        from zoo.distributed.strategy import use_strategy

        strategy = self.enter_context(use_strategy(self.running.strategy))
        if strategy.broadcast(checksum) != checksum:
            raise InputError("This worker's data, options or version of zoo differ from the chief's.")
        return strategy

    def _end(self, stop: type[BaseException] | None) -> None:
        if not self.chief:
            return
        path = self.checkpoint.path
        if stop is None:
            path.unlink(missing_ok=True)
        elif (
            issubclass(stop, KeyboardInterrupt | OSError)
            and self.checkpoint.stages
            and self.checkpoint.write()
        ):
            log.warning(
                f"Stopped. The best weights so far are in {path}: run the same command with --resume."
            )


def _remove_lock(lock: Path) -> None:
    with suppress(OSError):  # Windows deletes no open file, and there filelock does it afterwards
        lock.unlink()


def _difference(name: str, value: Any) -> str:
    flag = "--" + name.replace("_", "-")
    special = {"data": "other data", "zoo": f"zoo {value}"}
    return special.get(name) or (f"no {flag}" if value is None else f"{flag} {value}")


def _checksum(facts: Any, start: int = 0) -> int:
    return zlib.crc32(json.dumps(facts, sort_keys=True).encode(), start)


def _data_checksum(panel: Panel) -> int:
    found = _checksum(
        [panel.schema.model_dump(mode="json"), [each.tolist() for each in panel.labels.values()]]
    )
    for array in panel.starts, panel.offsets, panel.lengths, panel.target, *panel.covariates.values():
        found = zlib.crc32(np.ascontiguousarray(array).data, found)
    return found
