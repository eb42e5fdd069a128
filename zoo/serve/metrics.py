"""Prometheus metrics and the request log. Neither holds anything that a caller wrote."""

import functools
import os
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

import orjson
import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector

from zoo.serve.models import Catalog
from zoo.serve.monitor import InputMonitor

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that tells prometheus_client where several processes keep their metrics."""
BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    """The server's counters and gauges, over all its workers."""

    def __init__(self) -> None:
        self.registry = own = prometheus.CollectorRegistry()
        self.inputs = InputMonitor(own)
        self._requests = prometheus.Counter(
            "zoo_requests", "Requests answered.", ["route", "model", "status"], registry=own
        )
        self._seconds = prometheus.Histogram(
            "zoo_request_seconds", "Time to answer.", ["route", "model"], buckets=BUCKETS, registry=own
        )
        gauge = functools.partial(
            prometheus.Gauge, labelnames=["model"], multiprocess_mode="mostrecent", registry=own
        )
        self._version = gauge("zoo_model_version", "The version that answers by default.")
        self._broken = gauge("zoo_model_broken", "1 while the newest version on disk cannot be served.")
        self._age = gauge("zoo_model_age_seconds", "Time since the model was trained or last updated.")
        self._series = functools.cache(self._find_series)
        if SHARED_FOLDER in os.environ:  # Then any worker reports the sum of all.
            self.registry = prometheus.CollectorRegistry()
            MultiProcessCollector(self.registry)

    def _find_series(self, route: str, model: str, status: int) -> tuple[Any, Any]:
        return self._requests.labels(route, model, status), self._seconds.labels(route, model)

    def count(self, route: str, model: str, status: int, seconds: float) -> None:
        requests, durations = self._series(route, model, status)
        requests.inc()
        durations.observe(seconds)

    def render(self, catalog: Catalog) -> bytes:
        self.inputs.flush()
        for name, model in catalog.models.items():
            self._version.labels(name).set(model.versions[0].number)
            self._broken.labels(name).set(model.rejected is not None)
            self._age.labels(name).set(time.time() - model.versions[0].made)
        return prometheus.generate_latest(self.registry)


class RequestLog:
    """JSON lines on standard error. A thread writes them, so a slow reader costs lines, and no answers."""

    def __init__(self) -> None:
        self._entries: deque[tuple[float, str, str, int, float]] = deque(maxlen=10_000)
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def add(self, route: str, model: str, status: int, seconds: float) -> None:
        self._entries.append((time.time(), route, model, status, seconds))

    def close(self) -> None:
        self._closing.set()
        self._writer.join(timeout=1)

    def _write(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(0.1)
            while self._entries:
                # Few enough for a pipe to take whole, so that the workers' lines do not mix.
                lines = [_line(*self._entries.popleft()) for _ in range(min(20, len(self._entries)))]
                with suppress(OSError):
                    os.write(2, b"".join(lines))


def _line(moment: float, route: str, model: str, status: int, seconds: float) -> bytes:
    entry = {
        "time": round(moment, 3),
        "route": route,
        "model": model,
        "status": status,
        "ms": round(seconds * 1e3, 2),
    }
    return orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE)
