"""The one place where independent pieces of work are run: here, or on a Ray cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any, TypeVar

from zoo.messages import InputError

Result = TypeVar("Result")


def _one_by_one(jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    return (job() for job in jobs)


_runner = ContextVar[Callable[..., Iterator[Any]]]("runner", default=_one_by_one)


def run_jobs(jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """Each job's result, in the jobs' order. Jobs and results can be pickled, and share no memory."""
    return _runner.get()(jobs)


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Inside this block, `run_jobs` uses the Ray cluster at `address`, or a `local` one that it starts."""
    if address is None:
        yield
        return
    if not find_spec("ray"):
        raise InputError('--cluster needs Ray: pip install "series-zoo[ray]".')
    from zoo.distributed import cluster

    with cluster.connected(address):
        token = _runner.set(cluster.run_jobs)
        try:
            yield
        finally:
            _runner.reset(token)
