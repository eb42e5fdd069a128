"""The ASGI application: its routes, and what happens around every request."""

import asyncio
import json
import time
import traceback
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route, Router
from starlette.types import Message, Receive, Scope, Send

from zoo.messages import AmbiguousError, InputError, log
from zoo.serve.limits import Limiter
from zoo.serve.metrics import Metrics, RequestLog
from zoo.serve.models import Catalog
from zoo.serve.options import ServeOptions
from zoo.serve.protocols import open_inference, tables, tf_serving
from zoo.serve.protocols.openapi import openapi
from zoo.serve.protocols.tensors import json_response
from zoo.serve.service import Service
from zoo.wording import speaking

POLL_SECONDS = 0.5
MAX_ERROR_LENGTH = 2000
PAGE_FOLDER = Path(__file__).with_name("page")
PAGE_FILES = ("page.css", "page.js", "server.js", "view.js", "chart.js")
PAGE = {"/": "index.html"} | {f"/{name}": name for name in PAGE_FILES}
PROBES = ("/health", "/ready", "/v2/health/live", "/v2/health/ready")
POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"


async def page(request: Request) -> Response:
    path = PAGE_FOLDER / PAGE[request.scope["path"]]
    return FileResponse(path, headers={"Content-Security-Policy": POLICY})


async def health(_: Request) -> Response:
    """A worker takes requests only once its models have loaded, and never lets go of a good version."""
    return json_response({"live": True, "ready": True})


async def metrics(request: Request) -> Response:
    text = await asyncio.to_thread(request.app.metrics.render, request.app.service.catalog)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


ROUTES = [
    *tf_serving.ROUTES,
    *open_inference.ROUTES,
    *tables.ROUTES,
    *(Route(path, health) for path in PROBES),
    *(Route(path, page) for path in PAGE),
    Route("/metrics", metrics),
    Route("/openapi.json", openapi),
]


class App:
    """The ASGI application of one worker. `scratch` is a folder that all the workers share."""

    def __init__(self, paths: Sequence[Path], options: ServeOptions, scratch: Path) -> None:
        self.metrics = Metrics()
        self.service = Service(Catalog(paths, options, scratch), options, self.metrics.inputs)
        self._limiter = Limiter(options, {*PAGE, *PROBES})
        self._log = RequestLog() if options.access_log else None
        self._router = Router(ROUTES, redirect_slashes=False, lifespan=self._lifespan)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        if scope["type"] != "http":
            return await self._router(scope, receive, send)
        started, status = time.perf_counter(), 499  # The usual number for a caller who left.

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._route(scope, receive, send_noting_status)
        except ClientDisconnect:
            pass
        except Exception as error:
            await _error_response(error)(scope, receive, send_noting_status)
        self._record(scope, status, time.perf_counter() - started)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._limiter.check(scope)
        if scope["method"] != "POST":  # Probes and metrics must get through when the server is busy.
            return await self._router(scope, receive, send)
        with self._limiter.admitted(receive) as counted:
            await self._router(scope, counted, send)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = scope["route"].path if "route" in scope else ""
        name = scope.get("path_params", {}).get("name")
        model = name if name in self.service.catalog.models else ""
        self.metrics.count(route, model, status, seconds)
        if self._log:
            self._log.add(route, model, status, seconds)

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[None]:
        watcher = asyncio.create_task(self._watch())
        yield
        watcher.cancel()
        if self._log:
            self._log.close()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await asyncio.to_thread(self.service.monitor.flush)
            for model in self.service.catalog.models.values():
                try:
                    await asyncio.to_thread(model.refresh)
                except OSError as error:
                    log.error(f"Could not look for a new version of {model.name}: {error}")


def _error_response(error: Exception) -> Response:
    """All three protocols give an error as `{"error": message}`. An ambiguity adds its choices."""
    question = {"option": error.option, "choices": error.choices} if isinstance(error, AmbiguousError) else {}
    if isinstance(error, InputError):
        with speaking("http"):
            error = HTTPException(400, str(error))
    if not isinstance(error, HTTPException):
        # The message is left out, since it may quote the request.
        log.error("".join(traceback.format_tb(error.__traceback__)) + type(error).__name__)
        error = HTTPException(500, "The server failed. Its log says where.")
    body = json.dumps({"error": error.detail[:MAX_ERROR_LENGTH], **question})
    return Response(body, error.status_code, error.headers, "application/json")
