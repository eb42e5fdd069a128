"""Starting and stopping the server's processes."""

import os
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import uvicorn
from uvicorn.supervisors import Multiprocess

from zoo.keywords import ServeKeywords
from zoo.messages import InputError, log
from zoo.serve.app import App
from zoo.serve.metrics import SHARED_FOLDER
from zoo.serve.models import Catalog, locate
from zoo.serve.options import ServeOptions

SECONDS_TO_FINISH = 30


def serve(run: str | Path | Sequence[str | Path] = (), **options: Unpack[ServeKeywords]) -> None:
    """Serve models over HTTP until the process is interrupted.

    Args:
        run: Runs, ONNX files or folders of numbered versions. By default, the latest run.
        **options: The fields of `ServeOptions`, such as `port`, `workers` and `with_history`.

    Example:
        >>> serve("runs/shops", port=8000)  # doctest: +SKIP
    """
    chosen = ServeOptions.parse({"token": os.environ.get("ZOO_TOKEN"), **options})
    paths = locate([run] if isinstance(run, str | Path) else run)
    with _stopping_on_sigterm(), tempfile.TemporaryDirectory(prefix="zoo-serve-") as scratch:
        if chosen.workers == 1:
            app = App(paths, chosen, Path(scratch))
            with _listen(chosen, app.service.catalog) as listener:
                uvicorn.Server(_config(app)).run([listener])
        else:
            config = _config(partial(App, paths, chosen, Path(scratch)), factory=True, workers=chosen.workers)
            with (
                _listen(chosen, Catalog(paths, chosen, Path(scratch))) as listener,
                _sharing_metrics(scratch),
            ):
                Multiprocess(config, [listener]).run()


@contextmanager
def _sharing_metrics(folder: str) -> Iterator[None]:
    """Workers inherit the variable. It is put back, since the folder goes when the server stops."""
    before = os.environ.get(SHARED_FOLDER)
    os.environ[SHARED_FOLDER] = folder
    try:
        yield
    finally:
        del os.environ[SHARED_FOLDER]
        if before is not None:
            os.environ[SHARED_FOLDER] = before


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """uvicorn finishes its requests, then raises the signal again. As an exception, it lets clean-up run."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in signal.Signals} if on_main_thread else {}
    if on_main_thread:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:  # With several workers, uvicorn leaves its own handlers in place.
        for number, handler in before.items():
            if handler is not None and signal.getsignal(number) != handler:
                signal.signal(number, handler)


def _config(app: Any, **settings: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="on",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        headers=[("x-content-type-options", "nosniff")],
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
        **settings,
    )


def _listen(options: ServeOptions, catalog: Catalog) -> socket.socket:
    host = options.host
    try:
        listener = socket.create_server(
            (host, options.port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {options.port}: {error.strerror}. Choose another --port."
        ) from None
    for name, model in catalog.models.items():
        signature = model.versions[0].engine.signature
        log.info(
            f"{name}: {signature.model}, to {signature.task} {signature.table.grid} data, from {model.path}"
        )
    log.info(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
    return listener
