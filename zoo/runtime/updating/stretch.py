"""Change a run's calibration in its weights and in its ONNX graph alike, without TensorFlow."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from zoo.runtime import folder, weights
from zoo.runtime.engine import OnnxEngine
from zoo.runtime.signature import METADATA_KEY
from zoo.runtime.verify import Case

STRETCH = "stretch"
"""The weight `[horizon, 1, levels]` that multiplies each quantile's distance from the median."""


def stretched(files: Mapping[str, bytes], ratios: np.ndarray) -> dict[str, bytes] | None:
    """The files that change when each level is stretched by its ratio; None if the graph cannot be."""
    held = weights.from_files(files)
    before, after = held[STRETCH], held[STRETCH] * ratios
    changed = {}
    if folder.ONNX in files:
        if (model := _with_stretch(files[folder.ONNX], before, after)) is None:
            return None
        changed[folder.ONNX] = model
    return changed | {folder.WEIGHTS: weights.to_bytes(held | {STRETCH: after}, changed.get(folder.ONNX))}


def _with_stretch(content: bytes, before: np.ndarray, after: np.ndarray) -> bytes | None:
    import onnx  # which forecasting does without

    model = onnx.ModelProto.FromString(content)
    if (tensor := _find(model.graph.initializer, before)) is None:
        return None
    tensor.raw_data = after.astype(before.dtype).tobytes()
    # Servers and exports check a graph against its worked example, whose intervals have now changed.
    engine = OnnxEngine(model.SerializeToString(), threads=1)
    case = Case.from_example(engine.signature)
    entry = next(entry for entry in model.metadata_props if entry.key == METADATA_KEY)
    example = Case(case.about, case.request, engine(case.request)).as_example()
    entry.value = engine.signature.replace(example=example).model_dump_json()
    return model.SerializeToString()


def _find(initializers: Any, stretch: np.ndarray) -> Any:
    """By its name. Runs of formats 1 and 2 did not name it, and there its values tell, unless all are 1."""
    equal = [tensor for tensor in initializers if tensor.raw_data == stretch.tobytes()]
    named = [tensor for tensor in equal if tensor.name == STRETCH]
    if named or (len(equal) == 1 and (stretch != 1).any()):
        return (named or equal)[0]
    return None
