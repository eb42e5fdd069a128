"""The table protocol: rows, CSV or a workbook in, and the table that the command would write out."""

import json
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import numpy as np
import orjson
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from zoo.data.output import csv_text, target_column, text_times, to_table
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.messages import InputError, collecting_notes
from zoo.runtime.options import ForecastOptions
from zoo.serve.example import example_table
from zoo.serve.models import Model
from zoo.serve.predictor import RequestPredictor
from zoo.serve.preview import preview_of
from zoo.serve.protocols import uploads
from zoo.serve.protocols.tensors import json_response
from zoo.serve.service import service_of
from zoo.serve.versions import Version
from zoo.tasks import TASKS, task_named
from zoo.tasks.detect.task import score_table
from zoo.wording import speaking


class TableOptions(ForecastOptions):
    encoding: str | None = Field(
        None, pattern=r"^(?i:utf|cp|iso|latin|windows|mac|koi8|shift|euc|gb|big5|ascii)"
    )
    """A CSV's encoding, such as cp1250."""  # Some of Python's other codecs take quadratic time.
    query: SkipJsonSchema[None] = None  # The server reads no database.
    future_query: SkipJsonSchema[None] = None
    history: int = Field(0, ge=0)
    """Also return so many of the last steps of each series, as they were read."""
    template: bool = False
    """Return the table of known-ahead values to fill in, in place of the forecast."""
    csv: bool = False
    """Also return the rows as the text of a CSV file, in a JSON reply."""


async def list_models(request: Request) -> Response:
    return json_response(
        {"models": [_summary(model) for model in service_of(request).catalog.models.values()]}
    )


async def describe_model(request: Request) -> Response:
    model = service_of(request).catalog.model(request.path_params["name"])
    signature = orjson.Fragment(model.versions[0].engine.signature.model_dump_json())
    return json_response(_summary(model) | {"signature": signature})


async def example(request: Request) -> Response:
    service = service_of(request)
    engine = service.version(request).engine
    return await service.scheduler.in_thread(lambda: _csv(example_table(engine.signature, engine)))


async def preview(request: Request) -> Response:
    schema = service_of(request).version(request).engine.signature.table
    return await _on_tables(request, lambda sent, _: json_response(preview_of(sent.data, schema)))


async def answer(request: Request) -> Response:
    service = service_of(request)
    version = service.version(request)
    if not request.scope["path"].endswith(TASKS[version.engine.signature.task]):
        raise HTTPException(404, f"This model answers at {url_of(version)}.")

    def respond(sent: uploads.Tables, notes: list[str]) -> Response:
        options = TableOptions.parse({**request.query_params, **sent.options})
        predictor = RequestPredictor(service, version, options)
        tables = _results(predictor, sent, options)
        if "text/csv" in request.headers.get("accept", ""):
            return _csv(tables["rows"], {"Zoo-Notes": json.dumps([note[:200] for note in notes[:5]])})
        if options.history:
            tables["history"] = _history(predictor.panel, options.history)
        reply: dict[str, Any] = {"model": version.name, "version": version.number}
        reply |= {name: _json(table) for name, table in tables.items()}
        if options.csv:
            reply["csv"] = csv_text(tables["rows"])
        return json_response(reply | {"notes": notes})

    return await _on_tables(request, respond)


async def _on_tables(request: Request, respond: Callable[[uploads.Tables, list[str]], Response]) -> Response:
    """Call `respond` on a thread, with the request's tables and the list that gathers the notes on them."""
    service, body = service_of(request), await uploads.receive(request)

    def job() -> Response:
        from polars.exceptions import PanicException

        # Notes about a table quote from it, so they go to whoever sent it and stay out of the log.
        with speaking("http"), collecting_notes() as notes:
            try:
                return respond(uploads.unpack(request, body, service.options.max_bytes), notes)
            except (InputError, HTTPException):
                raise
            except (Exception, PanicException) as error:  # The model ran when loaded, so it is the table.
                raise InputError(f"The table cannot be used: {type(error).__name__}: {error}") from None

    return await service.scheduler.in_thread(job)


def _results(predictor: RequestPredictor, sent: uploads.Tables, options: TableOptions) -> dict[str, Any]:
    """The reply's tables by name: `rows`, and a scorer's `events`."""
    signature = predictor.signature
    if options.template:
        if signature.task != "forecast" or not signature.table.having("future"):
            raise InputError("This model needs nothing that is known ahead, so it has no template.")
        return {"rows": predictor.template(predictor.read(sent.data, options), options).table()}
    if signature.task == "detect":
        scored = score_table(predictor, sent.data, options)
        return {"rows": scored.table(), "events": scored.event_table()}
    return {"rows": task_named(signature.task).answer(predictor, sent.data, options, sent.future)}


def url_of(version: Version) -> str:
    return f"/models/{quote(version.name, safe='')}/{TASKS[version.engine.signature.task]}"


def _summary(model: Model) -> dict[str, Any]:
    version, rejected = model.versions[0], model.rejected
    signature = version.engine.signature
    return {
        "name": version.name,
        "version": version.number,
        "url": url_of(version),
        "frequency": str(signature.table.grid),
        **signature.model_dump(include={"task", "model", "horizon", "context", "levels"}),
        "error": rejected and rejected.reason,
    }


def _history(panel: Panel, steps: int) -> Any:
    first = np.maximum(panel.lengths - min(steps, int(panel.lengths.max())), 0)
    rows = Windows.spaced(first, panel.lengths, 1)
    series, at = rows.series, rows.origins
    values, targets = panel.target[panel.offsets[series] + at], panel.schema.targets
    named = target_column(targets, values.size)
    return to_table(
        panel, series.repeat(len(targets)), at.repeat(len(targets)), named | {"y": values.ravel()}
    )


def _json(table: Any) -> orjson.Fragment:
    return orjson.Fragment(text_times(table).write_json() if len(table) else "[]")


def _csv(table: Any, headers: dict[str, str] | None = None) -> Response:
    return Response(csv_text(table), headers=headers, media_type="text/csv")


ROUTES = [
    *(
        Route(f"/models/{{name}}{version}/{command}", answer, methods=["POST"])
        for command in dict.fromkeys(TASKS.values())
        for version in ("", "/versions/{version}")
    ),
    Route("/models", list_models),
    Route("/models/{name}", describe_model),
    Route("/models/{name}/example.csv", example),
    Route("/models/{name}/preview", preview, methods=["POST"]),
]
