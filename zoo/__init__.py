"""A zoo of time-series models: train one in seconds, and export one file that is the whole forecaster.

Each name loads its module when first used, so `import zoo` is quick and brings no TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from zoo.api.detect import Detection as Detection
    from zoo.api.detect import detect as detect
    from zoo.api.run import Run as Run
    from zoo.api.run import load as load
    from zoo.api.train import train as train
    from zoo.evaluation.backtesting import Backtest as Backtest
    from zoo.evaluation.backtesting import backtest as backtest
    from zoo.evaluation.comparing import Comparison as Comparison
    from zoo.evaluation.comparing import compare as compare
    from zoo.evaluation.explaining import Explanation as Explanation
    from zoo.evaluation.explaining import explain as explain
    from zoo.evaluation.inspection import Inspection as Inspection
    from zoo.evaluation.inspection import inspect as inspect
    from zoo.evaluation.scoring import Score as Score
    from zoo.evaluation.scoring import score as score
    from zoo.evaluation.tuning import Tuning as Tuning
    from zoo.evaluation.tuning import tune as tune
    from zoo.evaluation.updating import Update as Update
    from zoo.evaluation.updating import update as update
    from zoo.graph.standalone import network as network
    from zoo.messages import ExportError as ExportError
    from zoo.messages import InputError as InputError
    from zoo.messages import ZooError as ZooError
    from zoo.plugin.contract import Detector as Detector
    from zoo.plugin.contract import Exporter as Exporter
    from zoo.plugin.contract import Model as Model
    from zoo.plugin.contract import Settings as Settings
    from zoo.plugin.contract import hookimpl as hookimpl
    from zoo.plugin.registry import register as register
    from zoo.report.result import Result as Result
    from zoo.runtime.predictor import Forecast as Forecast
    from zoo.tasks.classify.predict import ClassificationResult as ClassificationResult

    __version__: str

_HOMES = {
    "api.train": ("train",),
    "api.run": ("load", "Run"),
    "runtime.predictor": ("Forecast",),
    "report.result": ("Result",),
    "evaluation.inspection": ("inspect", "Inspection"),
    "evaluation.backtesting": ("backtest", "Backtest"),
    "evaluation.comparing": ("compare", "Comparison"),
    "evaluation.tuning": ("tune", "Tuning"),
    "evaluation.explaining": ("explain", "Explanation"),
    "evaluation.updating": ("update", "Update"),
    "evaluation.scoring": ("score", "Score"),
    "api.detect": ("detect", "Detection"),
    "tasks.classify.predict": ("ClassificationResult",),
    "graph.standalone": ("network",),
    "plugin.contract": ("Detector", "Exporter", "Model", "Settings", "hookimpl"),
    "plugin.registry": ("register",),
    "messages": ("ZooError", "InputError", "ExportError"),
}
"""The module of each public name, in the order of docs/reference.md."""


def __dir__() -> list[str]:
    return [name for names in _HOMES.values() for name in names]


if not TYPE_CHECKING:  # A type checker that saw these would accept any name, and list none.
    __all__ = __dir__()

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("series-zoo")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"zoo.{home}"), name)
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
