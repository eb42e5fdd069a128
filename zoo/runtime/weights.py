"""A run's weights on disk. Large arrays that its ONNX graph holds unchanged are not stored again."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy

from zoo.messages import InputError
from zoo.runtime import folder
from zoo.runtime.signature import Arrays

LARGE = 2**17  # bytes
# An empty array named `WEIGHT in model.onnx as INITIALIZER` stands for one that is left out.
LINK = f" in {folder.ONNX} as "
OPENING = 64  # bytes by which an array is looked up, before all of it is compared


def to_bytes(weights: Arrays, model: bytes | None) -> bytes:
    """The content of the weights file that goes with this ONNX `model`."""
    stored = dict(weights)
    large: dict[bytes, list[str]] = {}
    for name, values in weights.items():
        if values.nbytes >= LARGE:
            large.setdefault(values.flat[:OPENING].tobytes()[:OPENING], []).append(name)
    for held in _initializers(model) if large else ():
        content = held.raw_data
        for name in large.get(content[:OPENING], ()):
            values = weights[name]
            if name in stored and values.shape == tuple(held.dims) and values.tobytes() == content:
                del stored[name]
                stored[name + LINK + held.name] = np.empty(0, values.dtype)
    return safetensors.numpy.save(stored)


def from_files(files: Mapping[str, bytes]) -> Arrays:
    """All the weights of a run, by name."""
    try:
        weights = safetensors.numpy.load(files[folder.WEIGHTS])
    except safetensors.SafetensorError:
        raise _damaged(f"{folder.WEIGHTS} cannot be read") from None
    links = [name for name in weights if LINK in name]
    held = {tensor.name: tensor for tensor in _initializers(files.get(folder.ONNX))} if links else {}
    for link in links:
        name, _, source = link.partition(LINK)
        try:
            # Only bytes inside the file: onnx's own reader would follow a tensor's path to another.
            values = np.frombuffer(held[source].raw_data, weights.pop(link).dtype)
            weights[name] = values.reshape(held[source].dims)
        except (KeyError, ValueError):
            raise _damaged(f"{folder.ONNX} does not hold the weight {name}") from None
    return weights


def _initializers(model: bytes | None) -> Any:
    # Forecasting does without these.
    import onnx
    from google.protobuf.message import DecodeError

    try:
        return onnx.ModelProto.FromString(model or b"").graph.initializer
    except DecodeError:
        raise _damaged(f"{folder.ONNX} is no ONNX file") from None


def _damaged(why: str) -> InputError:
    return InputError(f"This run is damaged: its {why}. Restore it from a copy, or train again.")
