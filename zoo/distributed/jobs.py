"""The one place where independent pieces of work are run: here, on threads, or on a Ray cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from importlib.util import find_spec
from typing import Any, TypeVar

from zoo.messages import InputError

Result = TypeVar("Result")


_cluster = ContextVar[Callable[..., Iterator[Any]] | None]("cluster", default=None)


def run_jobs(
    jobs: Iterable[Callable[[], Result]], threads: int = 1, on_interrupt: Callable[[], None] = lambda: None
) -> Iterator[Result]:
    """Each job's result, in the jobs' order. Jobs and results can be pickled, and share no memory.

    Without a cluster they run on `threads` threads, and `on_interrupt` must stop those that are under way.
    """
    if spread := _cluster.get():
        return spread(jobs)
    return _on_threads(jobs, threads, on_interrupt) if threads > 1 else (job() for job in jobs)


def _on_threads(
    jobs: Iterable[Callable[[], Result]], threads: int, on_interrupt: Callable[[], None]
) -> Iterator[Result]:
    pool = ThreadPoolExecutor(threads)
    try:
        for future in [pool.submit(copy_context().run, job) for job in jobs]:
            yield future.result()
    except BaseException:
        on_interrupt()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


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
        token = _cluster.set(cluster.run_jobs)
        try:
            yield
        finally:
            _cluster.reset(token)
