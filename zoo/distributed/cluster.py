"""Jobs as Ray tasks. Ray runs a lost task again, and each result is handed over once, in order."""

import logging
import os
import pickle
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from logging.handlers import BufferingHandler
from typing import Any
from unittest.mock import patch

from zoo.messages import InputError, ZooError, log
from zoo.plugin.contract import Model
from zoo.plugin.registry import THIS_PROGRAM, Failure, register, registry
from zoo.telemetry import import_without_telemetry

RETRIES = 3
JOBS_PER_CORE = 2  # submitted at a time
CONNECT_TIMEOUT = 10  # seconds


@contextmanager
def private_start() -> Iterator[None]:
    """A Ray node that is started in this block keeps to the loopback address, and reports to nobody.

    Ray has no public switch for either patch below. If it renames one, this fails before a node starts.
    """
    from ray._private import node, ray_constants

    # Ray otherwise looks for a route to a public address, and listens on the interface that has it.
    loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        patch.dict(os.environ, loopback),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # That process asks the clouds' metadata services where it is, even with statistics and dashboard off.
        patch.object(node.Node, "start_api_server"),
    ):
        yield


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Connect to a Ray cluster. A program that has called `ray.init` itself keeps its own connection."""
    ray = import_without_telemetry("ray")
    with ExitStack() as stack:
        if not ray.is_initialized():
            quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
            if address == "local" or _answering_host(address) in ("127.0.0.1", "localhost"):
                stack.enter_context(private_start())
            stack.callback(ray.shutdown)
            try:
                ray.init(address, **quiet, **({"include_dashboard": False} if address == "local" else {}))
            except (ConnectionError, RuntimeError, ValueError) as error:
                raise InputError(f"The Ray cluster {address} could not be joined: {error}") from None
        nodes = sum(node["Alive"] for node in ray.nodes())
        log.info(f"Using Ray: {nodes} node(s) with {ray.cluster_resources().get('CPU', 0):.0f} cores.")
        yield


def _answering_host(address: str) -> str | None:
    """The address's host, once it has answered. Ray itself would retry a wrong address for many minutes."""
    if address == "auto":
        return None
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not host or not port.isdigit() or int(port) > 65_535:
        raise InputError(f"--cluster is {address!r}. Give local, auto, or the head node's HOST:PORT.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_TIMEOUT).close()
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None
    return host


def run_jobs(jobs: Iterable[Callable[[], Any]]) -> Iterator[Any]:
    import ray

    task = ray.remote(max_retries=RETRIES)(_work)
    packages = {model.name: registry().models.package(model.name) for model in registry().models.usable()}
    unpackaged = [registry().models[name] for name, package in packages.items() if package == THIS_PROGRAM]
    under_way: deque[Any] = deque()
    for job in jobs:
        under_way.append(task.remote(ray.cloudpickle.dumps((job, unpackaged)), packages))
        if len(under_way) >= JOBS_PER_CORE * max(1, ray.cluster_resources().get("CPU", 0)):
            yield _result(under_way.popleft())
    while under_way:
        yield _result(under_way.popleft())


def _result(task: Any) -> Any:
    import ray

    try:
        result, notes = ray.get(task)
    except ray.exceptions.RayTaskError as error:
        raise (error.cause if isinstance(error.cause, ZooError) else error) from None
    except ray.exceptions.RayError as error:
        raise ZooError(f"Ray gave up on a task: {str(error).strip().splitlines()[0]}") from None
    for level, note in notes:
        log.log(level, note)
    return result


def _work(pickled: bytes, packages: dict[str, str]) -> tuple[Any, list[tuple[int, str]]]:
    """On a worker: a job's result, with the notes that it made."""
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")  # a task has one core
    where = f"it is missing on the Ray worker {socket.gethostname()}; install it on every node"
    try:
        job, unpackaged = pickle.loads(pickled)
    except ModuleNotFoundError as error:
        raise InputError(f"The module {error.name!r} is not loaded: {where}.") from None
    _register_models(unpackaged, packages, where)
    notes = BufferingHandler(capacity=10_000)
    handlers, log.handlers = log.handlers, [notes]
    try:
        return job(), [(record.levelno, record.msg) for record in notes.buffer]
    finally:
        log.handlers = handlers


def _register_models(unpackaged: list[Model], packages: dict[str, str], where: str) -> None:
    """Register the caller's own models, and note which installed ones this worker lacks."""
    for model in unpackaged:
        register(model)
    absent = (Failure(name, packages[name], where) for name in packages.keys() - registry().models.claims)
    registry().failures.extend([failure for failure in absent if failure not in registry().failures])
