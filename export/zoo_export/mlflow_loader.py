"""The module that MLflow imports, from the copy in a model's own folder, in order to load that model."""

from pathlib import Path
from typing import Any

import pandas as pd

from zoo import InputError
from zoo.serve.table_model import TableModel


class PyfuncModel:
    """A `TableModel` behind the interface of MLflow's `python_function` flavour."""

    def __init__(self, path: Path) -> None:
        self.model = TableModel(path)

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        if not isinstance(model_input, pd.DataFrame):  # The reader would take a string for a path or a URL.
            raise InputError("Send a table: a pandas DataFrame, CSV, dataframe_split or dataframe_records.")
        options = {name: value for name, value in (params or {}).items() if value is not None}
        return self.model.answer(model_input, **options)


def _load_pyfunc(data_path: str) -> PyfuncModel:
    """MLflow calls this by its name."""
    return PyfuncModel(Path(data_path))
