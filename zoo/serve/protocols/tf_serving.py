"""TensorFlow Serving's REST API. It takes what that server takes, so a client can move between the two."""

import base64
import json
from typing import Any

import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from zoo.messages import InputError
from zoo.runtime.signature import Arrays, Signature, Tensor
from zoo.runtime.wire import TF_TYPES, dims
from zoo.serve.batching import takes_whole_hierarchy
from zoo.serve.protocols.tensors import json_response, parse_json, require_inputs, to_array
from zoo.serve.service import service_of
from zoo.serve.versions import Version

SIGNATURE_NAME = "serving_default"


async def predict(request: Request) -> Response:
    return await service_of(request).answer(request, _read, _write)


async def status(request: Request) -> Response:
    service = service_of(request)
    model, named = service.catalog.model(request.path_params["name"]), request.path_params.get("version")
    states = [_state(version.number, "AVAILABLE", "OK", "") for version in model.versions]
    if rejected := model.rejected:
        states.append(_state(rejected.number, "END", "UNKNOWN", rejected.reason))
    states = [state for state in states if named in (None, state["version"])]
    if not states:
        service.version(request)  # Refuses it, and names those there are.
    return json_response({"model_version_status": states})


async def metadata(request: Request) -> Response:
    version = service_of(request).version(request)
    signature = version.engine.signature
    definition = {
        "inputs": {tensor.name: _tensor_info(tensor) for tensor in signature.inputs},
        "outputs": {tensor.name: _tensor_info(tensor) for tensor in signature.outputs},
        "method_name": "tensorflow/serving/predict",
    }
    return json_response(
        {
            "model_spec": {"name": version.name, "signature_name": "", "version": str(version.number)},
            "metadata": {"signature_def": {"signature_def": {SIGNATURE_NAME: definition}}},
        }
    )


def _state(number: int, state: str, code: str, message: str) -> dict[str, Any]:
    return {"version": str(number), "state": state, "status": {"error_code": code, "error_message": message}}


def _tensor_info(tensor: Tensor) -> dict[str, Any]:
    shape = {"dim": [{"size": str(size), "name": ""} for size in dims(tensor)], "unknown_rank": False}
    return {"dtype": TF_TYPES[tensor.dtype], "tensor_shape": shape, "name": f"{tensor.name}:0"}


def _read(version: Version, body: bytes) -> tuple[Arrays, bool]:
    """The inputs, and whether they came as rows."""
    signature, sent = version.engine.signature, parse_json(body)
    if not isinstance(sent, dict) or ("instances" in sent) == ("inputs" in sent):
        raise InputError("The body must be a JSON object with either 'instances' or 'inputs'.")
    if sent.get("signature_name", "") not in ("", SIGNATURE_NAME):
        raise InputError(f"The model's only signature is {SIGNATURE_NAME!r}.")
    as_rows = "instances" in sent
    if as_rows and takes_whole_hierarchy(signature):
        raise InputError("This model also returns totals, which belong to no one instance. Send 'inputs'.")
    columns = _columns(signature, sent["instances"]) if as_rows else _named(signature, sent["inputs"])
    require_inputs(signature, columns, exactly=False)
    return {tensor.name: _array(tensor, columns[tensor.name]) for tensor in signature.inputs}, as_rows


def _columns(signature: Signature, instances: Any) -> dict[str, Any]:
    if not isinstance(instances, list) or not instances:
        raise InputError("'instances' must be a list with an item for each series.")
    rows = [_named(signature, instance) for instance in instances]
    for row in rows:
        require_inputs(signature, row, exactly=True)
    return {name: [row[name] for row in rows] for name in rows[0]}


def _named(signature: Signature, values: Any) -> dict[str, Any]:
    """A lone input may go unnamed."""
    return values if isinstance(values, dict) else {signature.inputs[0].name: values}


def _array(tensor: Tensor, values: Any) -> np.ndarray:
    if tensor.dtype == "string":
        try:
            values = _decoded(values)
        except (ValueError, TypeError, RecursionError):
            raise InputError(f"The input {tensor.name!r} takes strings, or UTF-8 text under 'b64'.") from None
    return to_array(tensor, values)


def _decoded(values: Any) -> Any:
    if isinstance(values, dict) and list(values) == ["b64"]:
        return base64.b64decode(values["b64"], validate=True).decode()
    return [_decoded(value) for value in values] if isinstance(values, list) else values


def _write(_: Version, outputs: Arrays, as_rows: bool) -> Response:
    content: Any = outputs
    if len(outputs) == 1:  # A lone output loses its name.
        (content,) = outputs.values()
    elif as_rows:
        content = [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]
    content = {"predictions" if as_rows else "outputs": content}
    response = json_response(content)
    if b"null" in response.body:  # orjson writes that for NaN and infinity, which this API spells out.
        return Response(json.dumps(content, default=lambda x: x.tolist()), media_type=response.media_type)
    return response


ROUTES = [
    Route(f"/v1/models/{{name}}{version}{action}", endpoint, methods=[method])
    for method, action, endpoint in [
        ("POST", ":predict", predict),
        ("GET", "/metadata", metadata),
        ("GET", "", status),
    ]
    for version in ("", "/versions/{version}")
]
