"""Anomaly detection as a `zoo.tasks.Task`."""

from typing import Any

import numpy as np

from zoo.data.future import between
from zoo.data.panel import Panel
from zoo.runtime.config import ModelConfig
from zoo.runtime.options import ForecastOptions
from zoo.runtime.predictor import Predictor
from zoo.tasks.detect.chunks import rows_of
from zoo.tasks.detect.points import ScoredPoints, score_panel


def build_graph(config: ModelConfig) -> Any:
    import zoo.graph  # noqa: F401  # It loads TensorFlow quietly.
    from zoo.tasks.detect.graph import Scorer, migrated

    return Scorer(config if config.alarm and config.alarm.scoring else migrated(config))


def score_table(predictor: Predictor, source: Any, options: ForecastOptions) -> ScoredPoints:
    """A table's points from `options.start` on, with their scores. Earlier ones are only their history."""
    panel = predictor.read(source, options)
    return score_panel(predictor, panel, steps_before(panel, options.start))


def answer(predictor: Predictor, source: Any, options: ForecastOptions, future: Any) -> Any:
    return score_table(predictor, source, options).table(like=source)


def steps_before(panel: Panel, start: object) -> np.ndarray:
    """How many steps of each series come before a time, if one is given."""
    if start is None:
        return np.zeros(len(panel), np.int64)
    series, steps = rows_of(panel)
    return np.bincount(series[~between(panel, series, steps, start, None)], minlength=len(panel))
