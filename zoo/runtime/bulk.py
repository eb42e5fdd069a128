"""A forecast of very many series, as jobs of a few thousand series each."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from zoo.data.future import blank_future, lengths_at
from zoo.data.panel import Panel
from zoo.data.unseen import last_positions
from zoo.runtime.engine import OnnxEngine
from zoo.runtime.forecast_plan import open_plan, steps_ahead, with_recent_history
from zoo.runtime.options import ForecastOptions
from zoo.runtime.predictor import Forecast, Predictor

STEPS = 2_000_000  # of history and horizon, in one shard
MIN_SPREAD = 32  # shards for a cluster


def forecast_jobs(
    predictor: Predictor, panel: Panel, options: ForecastOptions, future: Any, model: bytes | None = None
) -> Iterator[Callable[[], Forecast]]:
    """Every series is in one job. With the ONNX `model`, the jobs can be sent elsewhere."""
    signature, series, sizes = predictor.signature, np.arange(len(panel)), panel.sizes
    windowed = signature.continues
    kept = sizes - np.maximum(0, panel.lengths - signature.context) * (windowed and options.origin is None)
    horizon = steps_ahead(signature, panel, options)
    count = max(math.ceil(int(kept.sum() + horizon * len(panel)) / STEPS), MIN_SPREAD if model else 1)
    future = open_plan(future, panel, options)
    # Totals and new products rest on all the other series.
    if count == 1 or signature.totals or (future is not None and len(future.new)):
        yield partial(predictor.forecast, panel, options, future)
        return
    # Whatever depends on all the series is settled here.
    if options.origin is not None:
        lengths = lengths_at(panel, options.origin)
        panel, series = replace(panel, lengths=np.clip(lengths, 0, panel.lengths)), series[lengths > 0]
    if windowed:
        panel = with_recent_history(panel, signature.context)
    elif not signature.episodes and (unfilled := (panel.lengths < sizes)[series]).any():
        series = series[unfilled]
    forecast = partial(_elsewhere, model) if model else predictor.forecast
    # Each shard carries the series that ends last, so that it judges the others as the whole table would.
    latest = series[last_positions(panel)[series].argmax()]
    work = np.cumsum(kept[series] + horizon)
    for some in np.split(series, np.flatnonzero(np.diff((work - 1) * count // work[-1])) + 1):
        carried = some if latest in some else np.append(some, latest)
        shard = panel.slice(carried, (panel.lengths[carried] - signature.context) * windowed, sizes[carried])
        shard = shard if options.origin is None else blank_future(shard)
        job = partial(forecast, shard, options.replace(origin=None), future)
        yield job if carried is some else partial(_without_last_series, job)


def _without_last_series(job: Callable[[], Forecast]) -> Forecast:
    rows = job()
    last = len(rows.panel) - 1
    return replace(rows.where(rows.series < last), panel=rows.panel.take(np.arange(last)))


def _elsewhere(model: bytes, panel: Panel, options: ForecastOptions, future: Any) -> Forecast:
    engine = OnnxEngine(model, threads=1)
    return Predictor(engine.signature, engine).forecast(panel, options, future)
