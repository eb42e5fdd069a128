"""The Open Inference Protocol (KServe v2), with Triton's binary tensors."""

import math
from functools import partial
from importlib.metadata import version as package_version
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from zoo.messages import InputError, listed
from zoo.runtime.signature import Arrays, Tensor
from zoo.runtime.wire import DATATYPES, dims
from zoo.serve.protocols.tensors import json_response, parse_json, require_inputs, to_array
from zoo.serve.service import service_of
from zoo.serve.versions import Version

JSON_LENGTH = "Inference-Header-Content-Length"


class Parameters(BaseModel):
    binary_data_size: NonNegativeInt | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False


class Output(BaseModel):
    name: str = Field(min_length=1)
    parameters: Parameters | None = None


class Input(Output):
    datatype: str
    shape: list[NonNegativeInt] = Field(max_length=8)
    data: Any = None


class Inference(BaseModel):
    id: str | None = Field(None, max_length=1000)
    inputs: Annotated[list[Input], Field(fail_fast=True)]
    outputs: Annotated[list[Output], Field(fail_fast=True, max_length=64)] | None = None
    parameters: Parameters | None = None


async def infer(request: Request) -> Response:
    return await service_of(request).answer(request, partial(_read, request.headers.get(JSON_LENGTH)), _write)


async def server_metadata(_: Request) -> Response:
    about = {"name": "zoo", "version": package_version("series-zoo"), "extensions": ["binary_tensor_data"]}
    return json_response(about)


async def model_metadata(request: Request) -> Response:
    service = service_of(request)
    version = service.version(request)
    signature = version.engine.signature
    return json_response(
        {
            "name": version.name,
            "versions": [str(each.number) for each in reversed(service.catalog.model(version.name).versions)],
            "platform": "onnx_onnxv1",
            "inputs": [_described(tensor, dims(tensor)) for tensor in signature.inputs],
            "outputs": [_described(tensor, dims(tensor)) for tensor in signature.outputs],
        }
    )


async def model_ready(request: Request) -> Response:
    return json_response({"name": service_of(request).version(request).name, "ready": True})


def _described(tensor: Tensor, shape: Any) -> dict[str, Any]:
    return {"name": tensor.name, "datatype": DATATYPES[tensor.dtype], "shape": shape}


def _read(json_length: str | None, version: Version, body: bytes) -> tuple[Arrays, Inference]:
    signature = version.engine.signature
    if json_length is not None and not (json_length.isdecimal() and len(json_length) < 19):
        raise InputError(f"{JSON_LENGTH} must be the length of the JSON that starts the body.")
    end = len(body) if json_length is None else int(json_length)
    sent = _validated(parse_json(body[:end]))
    require_inputs(signature, [given.name for given in sent.inputs], exactly=True)
    known = [tensor.name for tensor in signature.outputs]
    if unknown := [ascii(output.name) for output in sent.outputs or () if output.name not in known]:
        raise InputError(f"The model has no output {listed(unknown)}. It has {listed(known)}.")
    tensors, inputs = {tensor.name: tensor for tensor in signature.inputs}, {}
    for given in sent.inputs:
        size = given.parameters.binary_data_size if given.parameters else None
        start, end = end, end + (size or 0)
        inputs[given.name] = _array(tensors[given.name], given, None if size is None else body[start:end])
        given.data = None  # The request outlives this, and its lists are far larger than the arrays.
    if end != len(body):
        raise InputError(f"The request's sizes add up to {end:,} bytes, but its body has {len(body):,}.")
    return {name: inputs[name] for name in tensors}, sent


def _validated(sent: Any) -> Inference:
    try:
        return Inference.model_validate(sent)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise InputError(
            f"In the request's {'.'.join(map(str, first['loc'])) or 'body'}: {first['msg']}."
        ) from None


def _array(tensor: Tensor, given: Input, binary: bytes | None) -> np.ndarray:
    if given.datatype != DATATYPES[tensor.dtype]:
        raise InputError(f"The input {tensor.name!r} is {DATATYPES[tensor.dtype]}, not {given.datatype!a}.")
    if binary is None and not isinstance(given.data, list):
        raise InputError(f"The input {tensor.name!r} needs a list as its 'data', or a 'binary_data_size'.")
    values = to_array(tensor, given.data, null_is_missing=True) if binary is None else _unpack(tensor, binary)
    if (
        not values.size
        or values.size != math.prod(given.shape)
        or (values.ndim > 1 and [*values.shape] != given.shape)
    ):
        raise InputError(
            f"The input {tensor.name!r} has the shape {given.shape}, but data of {[*values.shape]}."
        )
    as_triton_takes_it = len(tensor.shape) == 1 and given.shape[1:] == [1]
    return values.ravel() if as_triton_takes_it else values.reshape(given.shape)


def _unpack(tensor: Tensor, binary: bytes) -> np.ndarray:
    """Numbers are little-endian. Each string follows its length, in four bytes."""
    try:
        if tensor.dtype != "string":
            return np.frombuffer(binary, np.dtype(tensor.dtype).newbyteorder("<")).copy()
        texts, end = [], 0
        while end < len(binary):
            start = end + 4
            end = start + int.from_bytes(binary[end:start], "little")
            texts.append(binary[start:end].decode())
        if end != len(binary):
            raise ValueError("its last string is cut short")
    except ValueError as error:
        raise InputError(f"The bytes of the input {tensor.name!r} cannot be read: {error}.") from None
    return np.array(texts, object)


def _pack(values: np.ndarray) -> bytes:
    if values.dtype != object:
        return values.astype(values.dtype.newbyteorder("<")).tobytes()
    return b"".join(len(text).to_bytes(4, "little") + text for text in map(str.encode, values.ravel()))


def _write(version: Version, outputs: Arrays, sent: Inference) -> Response:
    tensors = {tensor.name: tensor for tensor in version.engine.signature.outputs}
    wanted = {output.name: output.parameters for output in sent.outputs or ()} or dict.fromkeys(tensors)
    described, parts = [], []
    for name, parameters in wanted.items():
        binary = parameters.binary_data if parameters else None
        entry = _described(tensors[name], outputs[name].shape)
        if binary or (binary is None and sent.parameters and sent.parameters.binary_data_output):
            parts.append(_pack(outputs[name]))
            described.append(entry | {"parameters": {"binary_data_size": len(parts[-1])}})
        else:
            described.append(entry | {"data": outputs[name].ravel()})
    reply = {"model_name": version.name, "model_version": str(version.number), "outputs": described}
    response = json_response(reply if sent.id is None else reply | {"id": sent.id})
    if not parts:
        return response
    headers = {JSON_LENGTH: str(len(response.body))}
    return Response(b"".join([response.body, *parts]), headers=headers, media_type="application/octet-stream")


ROUTES = [
    *(
        Route(f"/v2/models/{{name}}{version}{action}", endpoint, methods=[method])
        for method, action, endpoint in [
            ("POST", "/infer", infer),
            ("GET", "/ready", model_ready),
            ("GET", "", model_metadata),
        ]
        for version in ("", "/versions/{version}")
    ),
    Route("/v2", server_metadata),
]
