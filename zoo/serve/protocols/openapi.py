"""The OpenAPI description of the friendly protocol, with each model's own columns."""

from importlib.metadata import version as package_version
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from zoo.runtime.predictor import quantile_columns
from zoo.runtime.signature import Signature
from zoo.serve.protocols.tables import TableOptions, url_of
from zoo.serve.protocols.tensors import json_response
from zoo.serve.service import service_of
from zoo.serve.versions import Version

Json = dict[str, Any]
TEXT = {"type": "string"}
FILE = {"type": "string", "contentMediaType": "text/csv"}
KEY = {"type": ["string", "integer"]}
NUMBER: Json = {"type": ["number", "null"]}
NAME = {"name": "name", "in": "path", "required": True, "schema": TEXT}
ROLES = {"past": "Known up to the present.", "future": "Known ahead.", "static": "Constant in a series."}


async def openapi(request: Request) -> Response:
    service = service_of(request)
    versions = [model.versions[0] for model in service.catalog.models.values()]
    described: Json = {
        "openapi": "3.1.0",
        "info": {
            "title": "zoo",
            "version": package_version("series-zoo"),
            "description": "TensorFlow Serving's API is under /v1, the Open Inference Protocol under /v2.",
        },
        "paths": {
            **{url_of(version): {"post": _operation(version)} for version in versions},
            "/models": _get("The models, with the URL of each.", "application/json"),
            "/models/{name}": _get("A model and its signature.", "application/json", NAME),
            "/models/{name}/example.csv": _get("A generated table that the model takes.", "text/csv", NAME),
            "/health": _get("Whether the server is alive.", "application/json"),
            "/ready": _get("Whether the server takes requests.", "application/json"),
            "/metrics": _get("Prometheus metrics.", "text/plain"),
        },
    }
    if service.options.token:
        described["components"] = {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
        described["security"] = [{"token": []}]
    return json_response(described)


def _get(summary: str, media_type: str, *parameters: Json) -> Json:
    responses = {"200": {"description": summary, "content": {media_type: {}}}}
    return {"get": {"summary": summary, "parameters": parameters, "responses": responses}}


def _operation(version: Version) -> Json:
    signature = version.engine.signature
    options = TableOptions.model_json_schema()["properties"]
    rows = _array(_object(_input_columns(signature)))
    future = _array(_object({})) | {"description": "Rows for the steps ahead, with the known-ahead columns."}
    sent = {
        "application/json": {"schema": _object({"rows": rows, "future": future, **options}, "rows")},
        "text/csv": {"schema": TEXT},
        "multipart/form-data": {"schema": _object({"file": FILE, "future": FILE}, "file")},
    }
    answer = _array(_object(_output_columns(signature)))
    reply = {"model": TEXT, "version": {"type": "integer"}, "rows": answer, "notes": _array(TEXT)}
    if signature.task == "detect":
        reply["events"] = _array(_object({})) | {"description": "A row for each, with its start and end."}
    optional = {"history": _array(_object({})), "csv": TEXT}
    return {
        "summary": f"{signature.task.capitalize()} with {version.name} ({signature.table.grid}).",
        "parameters": [{"name": name, "in": "query", "schema": schema} for name, schema in options.items()],
        "requestBody": {"required": True, "content": sent},
        "responses": {
            "200": {
                "description": "The table, as CSV if the request accepts that.",
                "content": {
                    "application/json": {"schema": _object(reply | optional, *reply)},
                    "text/csv": {"schema": TEXT},
                },
            },
            "4XX": {
                "description": "What was wrong, and what to do.",
                "content": {"application/json": {"schema": _object({"error": TEXT}, "error")}},
            },
        },
    }


def _input_columns(signature: Signature) -> Json:
    schema = signature.table
    columns: Json = dict.fromkeys((*schema.id, *schema.time), KEY)
    columns |= dict.fromkeys(schema.targets, NUMBER | {"description": "null where missing."})
    for covariate in schema.covariates:
        kind = {"type": ["string", "number", "null"]} if covariate.categorical else NUMBER
        columns[covariate.name] = kind | {"description": ROLES[covariate.role]}
    return columns


def _output_columns(signature: Signature) -> Json:
    if signature.label:
        shares = {f"p_{name}": NUMBER for name in signature.label.classes}
        return {"unique_id": KEY, "label": {"type": ["string", "number", "boolean"]}, **shares}
    if signature.alarm:
        numbers = dict.fromkeys(["y", "forecast", "score"], NUMBER)
        return {"unique_id": KEY, "ds": KEY, **numbers, "anomaly": {"type": ["boolean", "null"]}}
    numbers = dict.fromkeys(["forecast", *quantile_columns(signature.levels, signature.point)], NUMBER)
    return {"unique_id": KEY, "ds": KEY, **numbers}


def _object(properties: Json, *required: str) -> Json:
    return {"type": "object", "properties": properties, "required": required}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}
