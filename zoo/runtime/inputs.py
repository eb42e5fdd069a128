"""From a panel's windows to the inputs of a graph: the same in training, backtests and forecasts."""

import sys

import numpy as np

from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.runtime.signature import Arrays, Engine, Signature, Tensor

# Windows times steps in one call of the graph: enough to amortise it, small enough to stay in the cache.
CELLS_A_CALL = 1 << 16


def codes(tensor: Tensor, strings: np.ndarray) -> np.ndarray:
    """Each string's number inside the graph, where 0 stands for any that training did not meet."""
    known = {category: code for code, category in enumerate(tensor.categories or (), 1)}
    return np.array([known.get(string, 0) for string in strings.ravel()], np.int64).reshape(strings.shape)


class InputBuilder:
    """Gives categories as strings, as an export takes them, or `coded`, as training does."""

    def __init__(self, signature: Signature, panel: Panel, coded: bool = False) -> None:
        self.signature, self.panel = signature, panel
        self.categories = {
            tensor.name: codes(tensor, panel.labels[tensor.column]) if coded else panel.labels[tensor.column]
            for tensor in signature.inputs
            if tensor.column in panel.labels
        }

    def __call__(self, windows: Windows, horizon: int | None = None) -> Arrays:
        ahead = horizon or self.signature.horizon
        return {tensor.name: self._input(tensor, windows, ahead) for tensor in self.signature.inputs}

    def _input(self, tensor: Tensor, windows: Windows, horizon: int) -> np.ndarray:
        panel, context = self.panel, self.signature.context
        if tensor.name == "history":
            history = windows.gather(panel, panel.target, context, 0)
            return history if len(tensor.shape) == 3 else history[..., 0]
        if tensor.name == "value":
            value = windows.gather(panel, panel.target, 0, 1)[:, 0]
            return value if len(tensor.shape) == 2 else value[:, 0]
        if tensor.column is None and tensor.dtype == "string":
            # The ids of an exported hierarchy. A table's totals are series of their own, which need none.
            return np.full(len(windows), "", object)
        if tensor.column is None:
            return panel.wall_seconds(windows.series[:, None], windows.steps(context, horizon))
        values = panel.covariates[tensor.column]
        if len(tensor.shape) == 1:
            values = values[windows.series]
        else:
            values = windows.gather(panel, values, context, 0 if tensor.shape[1] == "n" else horizon)
        return self.categories[tensor.name][values] if tensor.dtype == "string" else values


def batch_size(signature: Signature) -> int:
    """How many windows to give the graph at once."""
    if signature.totals and signature.totals.whole:
        return sys.maxsize
    # Classifiers do far more for each step than forecasters, which work on patches.
    cells = CELLS_A_CALL // 8 if signature.label else CELLS_A_CALL
    return max(1, cells // (signature.context + signature.horizon))


def joined(parts: list[Arrays], axis: int = 0) -> Arrays:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}


def row_count(tensors: Arrays) -> int:
    return len(next(iter(tensors.values())))


def sliced(tensors: Arrays, start: int, stop: int) -> Arrays:
    return {name: values[start:stop] for name, values in tensors.items()}


def split(tensors: Arrays, size: int) -> list[Arrays]:
    return [sliced(tensors, start, start + size) for start in range(0, row_count(tensors), size)]


def run_windows(
    signature: Signature, engine: Engine, panel: Panel, windows: Windows, horizon: int | None = None
) -> Arrays:
    """The graph's outputs for each window. What is known ahead is fed for `horizon` steps."""
    feed = InputBuilder(signature, panel)
    return joined([engine(feed(batch, horizon)) for batch in windows.batches(batch_size(signature))])
