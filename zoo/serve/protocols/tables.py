"""The friendly protocol: a table in, as JSON rows or CSV, and the table that the command would write out."""

import json
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import numpy as np
import orjson
from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from zoo.data.ingest.table import Upload
from zoo.data.output import csv_text, target_column, text_times, to_table
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.messages import InputError, collecting_notes
from zoo.runtime.forecast_plan import steps_ahead
from zoo.runtime.options import ForecastOptions
from zoo.runtime.predictor import Predictor
from zoo.serve.example import example_table
from zoo.serve.models import Model, Version
from zoo.serve.options import ServeOptions
from zoo.serve.protocols.tensors import check_sizes, json_response, parse_json
from zoo.serve.service import service_of
from zoo.tasks import task_named
from zoo.wording import speaking

COMMANDS = {"forecast": "forecast", "detect": "detect", "classify": "classify", "regress": "classify"}
"""For each task, the command that answers it, which is also the end of its URL."""
PACKED = (b"PAR1", b"ARROW1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"BZh9", b"\xfd7zXZ")
"""How the files start whose size in memory no limit on the body would bound."""


class TableOptions(ForecastOptions):
    encoding: str | None = Field(
        None, pattern=r"^(?i:utf|cp|iso|latin|windows|mac|koi8|shift|euc|gb|big5|ascii)"
    )
    """A CSV's encoding, such as cp1250."""  # Some of Python's other codecs take quadratic time.
    history: int = Field(0, ge=0)
    """Also return so many of the last steps of each series, as they were read."""


@dataclass
class Sent:
    data: Any
    future: Any = None
    options: dict[str, Any] = field(default_factory=dict)


class LimitedPredictor(Predictor):
    """Answers one request, if its table is within the server's limits."""

    def __init__(self, version: Version, limits: ServeOptions, options: ForecastOptions) -> None:
        super().__init__(version.engine.signature, version.engine)
        self.limits, self.options = limits, options

    def admit(self, panel: Panel) -> None:
        signature, self.panel = self.signature, panel
        answers_each_row = signature.task == "detect" or not signature.reads_history
        if answers_each_row:
            steps = int(panel.sizes.sum()) // len(panel)
        else:
            steps = 1 if signature.label else steps_ahead(signature, panel, self.options)
        rounds = -(-steps // signature.horizon)
        check_sizes(signature, len(panel), int(panel.lengths.max()), self.limits, rounds)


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
    signature = service.version(request).engine.signature
    return await service.scheduler.in_thread(lambda: _csv(example_table(signature)))


async def answer(request: Request) -> Response:
    service = service_of(request)
    version = service.version(request)
    command = COMMANDS[version.engine.signature.task]
    if not request.scope["path"].endswith(command):
        raise HTTPException(404, f"This model answers at {url_of(version)}.")
    kind = request.headers.get("content-type", "").lower()
    sent = await _form(request) if kind.startswith("multipart/") else await request.body()
    wants_csv = "text/csv" in request.headers.get("accept", "")

    def job() -> Response:
        given = _parsed(sent, "csv" in kind) if isinstance(sent, bytes) else sent
        options = TableOptions.parse({**request.query_params, **given.options})
        # Notes about a table quote from it, so they go to whoever sent it and stay out of the log.
        with speaking("http"), collecting_notes() as notes:
            return _reply(version, given, options, service.options, wants_csv, notes)

    return await service.scheduler.in_thread(job)


def url_of(version: Version) -> str:
    return f"/models/{quote(version.name, safe='')}/{COMMANDS[version.engine.signature.task]}"


def _summary(model: Model) -> dict[str, Any]:
    version, broken = model.versions[0], model.broken
    signature = version.engine.signature
    return {
        "name": version.name,
        "version": version.number,
        "url": url_of(version),
        "frequency": str(signature.table.grid),
        **signature.model_dump(include={"task", "model", "horizon", "context", "levels"}),
        "error": broken and broken[1],
    }


async def _form(request: Request) -> Sent:
    async with request.form(max_files=2, max_fields=20) as form:
        fields = {
            name: value if isinstance(value, str) else _upload(f"the {name} upload", await value.read())
            for name, value in form.items()
        }
    data, future = fields.pop("file", None), fields.pop("future", None)
    if not isinstance(data, Upload) or isinstance(future, str):
        raise InputError(
            "Upload the table as the file 'file', and any known-ahead values as the file 'future'."
        )
    return Sent(data, future, fields)


def _parsed(body: bytes, is_csv: bool) -> Sent:
    if is_csv or not body.lstrip().startswith((b"{", b"[")):
        return Sent(_upload("the body", body))
    sent = parse_json(body)
    sent = sent if isinstance(sent, dict) else {"rows": sent}
    rows, future = sent.pop("rows", None), sent.pop("future", None)
    return Sent(_rows("rows", rows), None if future is None else _rows("future", future), sent)


def _upload(name: str, content: bytes) -> Upload:
    if content.startswith(PACKED):
        raise HTTPException(415, f"{name.capitalize()} is a compressed or binary file. Send CSV or JSON.")
    return Upload(name, content)


def _rows(name: str, rows: Any) -> list[dict[str, Any]]:
    """Anything else is refused here, since the reader would take a string for a path."""
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError(f'{name!r} must be a list of rows, such as [{{"ds": "2024-01-01", "y": 3.5}}].')
    return rows


def _reply(
    version: Version, sent: Sent, options: TableOptions, limits: ServeOptions, as_csv: bool, notes: list[str]
) -> Response:
    from polars.exceptions import PanicException

    predictor = LimitedPredictor(version, limits, options)
    try:
        table = task_named(predictor.signature.task).answer(predictor, sent.data, options, sent.future)
        if as_csv:
            return _csv(table, {"Zoo-Notes": json.dumps([note[:200] for note in notes[:5]])})
        reply = {"model": version.name, "version": version.number, "rows": _json(table), "notes": notes}
        if options.history:
            reply["history"] = _json(_history(predictor.panel, options.history))
        return json_response(reply)
    except InputError:
        raise
    except (Exception, PanicException) as error:  # The model ran when it was loaded, so it is the table.
        raise InputError(f"The table cannot be used: {type(error).__name__}: {error}") from None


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
    return orjson.Fragment(text_times(table).write_json())


def _csv(table: Any, headers: dict[str, str] | None = None) -> Response:
    return Response(csv_text(table), headers=headers, media_type="text/csv")


ROUTES = [
    *(
        Route(f"/models/{{name}}{version}/{command}", answer, methods=["POST"])
        for command in dict.fromkeys(COMMANDS.values())
        for version in ("", "/versions/{version}")
    ),
    Route("/models", list_models),
    Route("/models/{name}", describe_model),
    Route("/models/{name}/example.csv", example),
]
