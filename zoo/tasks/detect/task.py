"""Anomaly detection as a `zoo.tasks.Task`."""

from typing import Any

from zoo.runtime.anomalies.flagging import Flags, flag
from zoo.runtime.config import ModelConfig
from zoo.runtime.options import ForecastOptions
from zoo.runtime.predictor import Predictor


def build_graph(config: ModelConfig) -> Any:
    from zoo.tasks.detect.graph import Scorer

    return Scorer(config)


def score_table(predictor: Predictor, source: Any, options: ForecastOptions) -> Flags:
    """A table's points with their scores. The result has a `table()` and an `event_table()`."""
    return flag(predictor.signature, predictor.engine, predictor.read(source, options))


def answer(predictor: Predictor, source: Any, options: ForecastOptions, future: Any) -> Any:
    return score_table(predictor, source, options).table(like=source)
