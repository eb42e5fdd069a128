"""A Panel as the bytes of one safetensors file. Text is kept as JSON, so opening one runs nothing."""

import json

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from zoo.data.ingest.table import as_label
from zoo.data.panel import Panel
from zoo.data.schema import Schema
from zoo.messages import InputError

MAX_KEPT = 20_000_000  # values
_ARRAYS = ("ids", "starts", "offsets", "lengths", "target", "present")
_GROUPS = ("covariates", "labels", "keys")


def ending(panel: Panel, context: int) -> Panel:
    """What a run keeps of each series: its last window, or if there are too many, only where it ends."""
    columns = panel.target.shape[1] + len(panel.covariates)
    if (np.minimum(panel.lengths, context) + panel.sizes - panel.lengths).sum() * columns <= MAX_KEPT:
        return panel.tail(context)
    return panel.slice(np.arange(len(panel)), panel.lengths, panel.lengths)


def same_rows(one: Panel, other: Panel) -> bool:
    """Whether two panels hold the same series, times and values. Their ids may be typed differently."""
    if list(map(as_label, one.ids)) != list(map(as_label, other.ids)):
        return False
    pairs = [(getattr(one, name), getattr(other, name)) for name in _ARRAYS if name != "ids"]
    pairs += [(values, other.covariates[name]) for name, values in one.covariates.items()]
    return all(np.array_equal(*pair, equal_nan=True) for pair in pairs)


def panel_to_bytes(panel: Panel) -> bytes:
    arrays = {name: getattr(panel, name) for name in _ARRAYS}
    arrays |= {f"{group}/{name}": array for group in _GROUPS for name, array in getattr(panel, group).items()}
    tensors = {
        name: np.ascontiguousarray(array) for name, array in arrays.items() if array.dtype.kind in "biuf"
    }
    texts = {name: array.tolist() for name, array in arrays.items() if name not in tensors}
    about = json.dumps({"texts": texts, "time_unit": panel.time_unit, "keys": list(panel.keys)}, default=str)
    return save(tensors | {"about": np.frombuffer(about.encode(), np.uint8)})


def panel_from_bytes(content: bytes, schema: Schema) -> Panel:
    try:
        arrays = load(content)
        about = json.loads(arrays["about"].tobytes())
        arrays |= {name: np.array(cells, object) for name, cells in about["texts"].items()}
        return Panel(
            schema,
            **{name: arrays[name] for name in _ARRAYS},  # type: ignore[arg-type]
            covariates={c.name: arrays[f"covariates/{c.name}"] for c in schema.covariates},
            labels={c.name: arrays[f"labels/{c.name}"] for c in schema.covariates if c.categorical},
            keys={name: arrays[f"keys/{name}"] for name in about["keys"]},
            time_unit=about["time_unit"],
        )
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(
            f"The run's stored history is damaged ({error}). Give the data to forecast from, or train again."
        ) from None
