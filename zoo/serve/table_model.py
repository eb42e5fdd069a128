"""An exported ONNX file that takes and returns tables, for exporters that wrap it for another server."""

from pathlib import Path
from typing import Any

from zoo.runtime.engine import OnnxEngine
from zoo.runtime.options import ForecastOptions
from zoo.runtime.predictor import Predictor
from zoo.serve.example import example_table
from zoo.tasks import task_named


class TableModel:
    """Answers tables as `zoo serve` does, from an ONNX file alone. It needs only the slim install.

    Args:
        path: A file that `zoo export --format onnx` wrote.

    Example:
        >>> model = TableModel(Path("shops.onnx"))
        >>> model.answer(model.example(), horizon=3)
    """

    def __init__(self, path: Path) -> None:
        engine = OnnxEngine(path)
        self.signature = engine.signature
        self._predictor = Predictor(engine.signature, engine)

    def answer(self, table: Any, **options: Any) -> Any:
        """Forecast, classify or score a table, whichever the model was trained to do.

        Args:
            table: A pandas or polars table. Its rows without a target hold what is known ahead.
            **options: Those of `Run.forecast`.

        Returns:
            The table that the command would write, of the same kind as `table`.
        """
        task = task_named(self.signature.task)
        return task.answer(self._predictor, table, ForecastOptions.parse(options), None)

    def example(self) -> Any:
        """A polars table of generated values that `answer` accepts."""
        return example_table(self.signature)
