"""Classification and regression as a `zoo.tasks.Task`."""

from typing import Any

from zoo.runtime.config import ModelConfig
from zoo.runtime.options import ForecastOptions
from zoo.runtime.predictor import Predictor
from zoo.tasks.classify.predict import classify


def build_graph(config: ModelConfig) -> Any:
    from zoo.tasks.classify.graph import Classifier

    return Classifier(config)


def answer(predictor: Predictor, source: Any, options: ForecastOptions, future: Any) -> Any:
    return classify(predictor, source, options).table(like=source)
