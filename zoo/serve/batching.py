"""Where the work is done: brief jobs on the event loop, and long ones on a few threads."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from zoo.messages import InputError
from zoo.runtime.inputs import batch_size, joined, row_count, sliced, split
from zoo.runtime.signature import Arrays, Signature
from zoo.serve.versions import Version

Result = TypeVar("Result")
Waiting = tuple[Arrays, "asyncio.Future[Arrays]"]

THREADS = 2
BRIEF_BYTES, BRIEF_SECONDS = 1 << 16, 0.003
"""Below these, handing a job to a thread costs more than the wait that it spares other requests."""


class Scheduler:
    """Chooses where each job runs, and merges small calls of a model."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(THREADS)
        self._groups: dict[tuple[object, ...], list[Waiting]] = {}

    async def in_thread(self, job: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._threads, job, *arguments)

    async def by_size(self, size: int, job: Callable[..., Result], *arguments: Any) -> Result:
        """Run a job that reads or writes about `size` bytes."""
        return job(*arguments) if size <= BRIEF_BYTES else await self.in_thread(job, *arguments)

    async def predict(self, version: Version, inputs: Arrays) -> Arrays:
        """Run the model. Brief requests of one shape that arrive in one turn of the loop share a call."""
        is_long = row_count(inputs) * version.seconds > BRIEF_SECONDS
        if is_long or takes_whole_hierarchy(version.engine.signature):
            return await self.in_thread(_run, version, inputs)
        loop = asyncio.get_running_loop()
        key = (version, *(values.shape[1:] for values in inputs.values()))
        if key not in self._groups:
            self._groups[key] = []
            loop.call_soon(lambda: _answer(version, self._groups.pop(key)))
        reply = loop.create_future()
        self._groups[key].append((inputs, reply))
        return await reply


def takes_whole_hierarchy(signature: Signature) -> bool:
    """Whether the graph sums its rows into totals, so that a call must be exactly one request."""
    return bool(signature.totals and signature.totals.whole)


def _answer(version: Version, group: list[Waiting]) -> None:
    try:
        outputs = _run(version, joined([inputs for inputs, _ in group]))
    except Exception as error:
        # One request's failure must not be another's.
        for inputs, reply in group:
            if len(group) > 1:
                _answer(version, [(inputs, reply)])
            elif not reply.done():
                reply.set_exception(error)
        return
    stop = 0
    for inputs, reply in group:
        start, stop = stop, stop + row_count(inputs)
        if not reply.done():
            reply.set_result(sliced(outputs, start, stop))


def _run(version: Version, inputs: Arrays) -> Arrays:
    """Run the graph on a few rows at a time, since its layers take far more memory than the inputs."""
    try:
        if takes_whole_hierarchy(version.engine.signature):
            return version.engine(inputs)
        return joined([version.engine(part) for part in split(inputs, batch_size(version.engine.signature))])
    except Exception as error:  # The graph ran when it was loaded, so the cause is in these values.
        raise InputError(f"The model cannot run on these values: {str(error).strip()}") from None
