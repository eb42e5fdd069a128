"""From a caller's JSON to arrays that fit a signature, or to a message that says why they do not."""

import json
import math
from collections.abc import Collection
from typing import Any

import numpy as np
import orjson
from starlette.responses import Response

from zoo.messages import InputError, listed
from zoo.runtime.signature import Arrays, Signature, Tensor
from zoo.serve.options import ServeOptions

MAX_REPLY_VALUES = 5_000_000
ACCEPTED: dict[str, tuple[set[type], str]] = {
    "float64": ({float, int}, "numbers, with NaN for a missing one"),
    "int64": ({int}, "whole numbers"),
    "bool": ({bool}, "true or false"),
    "string": ({str}, "strings"),
}
JSON_NAMES = {type(None): "null", list: "lists of unequal length", dict: "an object", str: "a string"}


def parse_json(body: bytes) -> Any:
    # Each takes some 300 bytes to parse, however few it took to write.
    if (containers := body.count(b"[") + body.count(b"{")) > 200_000 + len(body) // 16:
        raise InputError(f"The body has {containers:,} lists and objects, too many for its size. Split it.")
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        pass
    try:
        return json.loads(body)  # Slower, but it reads the bare NaN that these protocols use.
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body is not valid JSON: {error}.") from None


def json_response(content: object) -> Response:
    body = orjson.dumps(content, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")


def to_array(tensor: Tensor, values: Any, null_is_missing: bool = False) -> np.ndarray:
    """NumPy alone would take "1" and true for numbers, and make every string as long as the longest."""
    accepted, wanted = ACCEPTED[tensor.dtype]
    try:
        cells = np.array(values, object)
        kinds = set(map(type, cells.ravel().tolist())) - accepted
        if kinds and not (null_is_missing and tensor.dtype == "float64" and kinds == {type(None)}):
            arrived = listed(
                sorted(JSON_NAMES.get(kind, f"a value of type {kind.__name__}") for kind in kinds)
            )
            raise TypeError(f"it has {arrived}")
        if tensor.dtype != "string":
            return cells.astype(tensor.dtype)
        "".join(cells.ravel()).encode()  # JSON can spell half of a character, which no runtime takes.
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The input {tensor.name!r} takes {wanted}, but {error}.") from None
    return cells


def require_inputs(signature: Signature, names: Collection[str], exactly: bool) -> None:
    needed = [tensor.name for tensor in signature.inputs]
    if not set(needed) <= set(names) or (exactly and len(names) != len(needed)):
        raise InputError(
            f"The model takes {listed(needed, 50)}, but got {listed(map(ascii, names)) or 'none'}."
        )


def check_shapes(signature: Signature, inputs: Arrays, limits: ServeOptions) -> None:
    for tensor in signature.inputs:
        if inputs[tensor.name].ndim != len(tensor.shape):
            raise _misshapen(tensor, inputs, "")
    first = max(signature.inputs, key=lambda tensor: len(tensor.shape) > 1)
    batch, n, *_ = (*inputs[first.name].shape, 0)
    n -= signature.horizon if "n+horizon" in first.shape else 0
    if batch < 1 or n < signature.reads_history:
        raise _misshapen(first, inputs, f" with the horizon {signature.horizon}, and cannot be empty")
    check_sizes(signature, batch, n, output_size(signature, batch, n), limits)
    for tensor in signature.inputs:
        if inputs[tensor.name].shape != (sizes := tensor.sizes(batch, n, signature.horizon)):
            raise _misshapen(tensor, inputs, f", here {list(sizes)}")


def output_size(signature: Signature, batch: int, n: int) -> int:
    """How many values the graph returns. A scorer returns a point for each step past its context."""
    past_context = max(n - signature.context, 0)
    return sum(math.prod(one.sizes(batch, past_context, signature.horizon)) for one in signature.outputs)


def check_sizes(signature: Signature, batch: int, n: int, values: int, limits: ServeOptions) -> None:
    """Refuse a request of too many series or steps, or whose reply would hold too many `values`."""
    if batch > limits.max_batch:
        raise InputError(
            f"The request has {batch:,} series, and the limit is {limits.max_batch:,}. Split it."
        )
    if n > limits.max_history:
        raise InputError(
            f"A series has {n:,} steps, and the limit is {limits.max_history:,}. "
            f"The model reads only the last {signature.context:,}."
        )
    if values > MAX_REPLY_VALUES:
        raise InputError(
            f"The reply would hold {values:,} values, and the limit is {MAX_REPLY_VALUES:,}. Split it."
        )


def _misshapen(tensor: Tensor, inputs: Arrays, detail: str) -> InputError:
    return InputError(
        f"The input {tensor.name!r} has the shape {list(inputs[tensor.name].shape)}. "
        f"It needs [{', '.join(map(str, tensor.shape))}]{detail}."
    )
