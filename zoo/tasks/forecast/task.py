"""Forecasting as a `zoo.tasks.Task`."""

from typing import Any

from zoo.runtime.config import ModelConfig
from zoo.runtime.options import ForecastOptions
from zoo.runtime.predictor import Predictor


def build_graph(config: ModelConfig) -> Any:
    from zoo.tasks.forecast.graph import Forecaster

    return Forecaster(config)


def answer(predictor: Predictor, source: Any, options: ForecastOptions, future: Any) -> Any:
    return predictor.forecast(predictor.read(source, options), options, future).table(like=source)
