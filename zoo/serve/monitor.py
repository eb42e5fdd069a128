"""Counts how the models' inputs differ from what they were trained on.

Counting one small request would cost a tenth of answering it, so requests are queued and counted together.
The counters' labels are the names of models and of their inputs, never anything that a caller wrote.
"""

import threading
from collections import Counter, defaultdict

import numpy as np
import prometheus_client as prometheus

from zoo.runtime.inputs import joined
from zoo.runtime.signature import Arrays, Signature, Tensor
from zoo.serve.versions import Version

MAX_QUEUED_BYTES = 4 << 20
OF_VALUES = {
    "values": "Values that the model read.",
    "missing": "Values that were missing.",
    "unknown_categories": "Values that were a category which training did not meet.",
    "out_of_range": "Values outside the range that training met.",
}


class InputMonitor:
    """Prometheus counters of the values that reach each model. Threads may share it."""

    def __init__(self, registry: prometheus.CollectorRegistry) -> None:
        def counter(name: str, about: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(f"zoo_input_{name}", about, ["model", *labels], registry=registry)

        self._of_values = {name: counter(name, about, "input") for name, about in OF_VALUES.items()}
        self._histories = counter("histories", "Histories that the model read.")
        self._short = counter("short_histories", "Histories that were shorter than the model's context.")
        self._queue: list[tuple[Version, Arrays]] = []
        self._bytes = 0
        self._queue_lock, self._flush_lock = threading.Lock(), threading.Lock()

    def add(self, version: Version, inputs: Arrays) -> bool:
        """Queue the inputs of one call. Returns whether the queue is full, and should be flushed."""
        with self._queue_lock:
            self._queue.append((version, inputs))
            for values in inputs.values():
                self._bytes += values.nbytes
            return self._bytes > MAX_QUEUED_BYTES

    def flush(self) -> None:
        """Count what is queued. On return, so is whatever another thread was counting."""
        with self._flush_lock:
            with self._queue_lock:
                queue, self._queue, self._bytes = self._queue, [], 0
            groups: dict[tuple[Version, tuple], list[Arrays]] = defaultdict(list)
            for version, inputs in queue:
                groups[version, tuple([values.shape for values in inputs.values()])].append(inputs)
            for (version, _), calls in groups.items():
                self._count(version.name, version.engine.signature, joined(calls))

    def _count(self, model: str, signature: Signature, inputs: Arrays) -> None:
        read = None
        if signature.reads_history:
            history = inputs["history"]
            reads_all = signature.alarm and signature.alarm.scoring  # It scores each point that it can.
            read = _steps_read(history, history.shape[1] if reads_all else signature.context)
            self._histories.labels(model).inc(len(read))
            self._short.labels(model).inc(int((read.sum(axis=1) < signature.context).sum()))
        for tensor in signature.inputs:
            values = inputs[tensor.name]
            if read is not None and "n" in tensor.shape:
                values = values[read]
            elif read is not None and "n+horizon" in tensor.shape:
                ahead = np.ones((len(read), values.shape[1] - read.shape[1]), bool)
                values = values[np.hstack([read, ahead])]
            for name, count in _tally(signature, tensor, values).items():
                self._of_values[name].labels(model, tensor.name).inc(count)


def _steps_read(history: np.ndarray, context: int) -> np.ndarray:
    """`[batch, n]`: the steps within the context, from the first reading on. Those before it are padding."""
    known = ~np.isnan(history).reshape(*history.shape[:2], -1).all(axis=2)
    read = np.logical_or.accumulate(known, axis=1)
    read[:, :-context] = False
    return read


def _tally(signature: Signature, tensor: Tensor, values: np.ndarray) -> dict[str, int]:
    if tensor.dtype == "string" and tensor.column:
        seen = Counter(values.ravel().tolist())
        unknown = sum(seen[category] for category in seen.keys() - {"", *(tensor.categories or ())})
        return {"values": values.size, "missing": seen[""], "unknown_categories": unknown}
    if tensor.dtype != "float64":
        return {}
    counts = {"values": values.size, "missing": int(np.isnan(values).sum())}
    of_targets = [signature.target_ranges.get(name) for name in signature.table.targets]
    ranges = of_targets if tensor.column is None else [tensor.trained_range]
    if any(ranges):  # Runs of earlier releases have none.
        low, high = np.transpose([(one.low, one.high) if one else (-np.inf, np.inf) for one in ranges])
        counts["out_of_range"] = int(((values < low) | (values > high)).sum())
    return counts
