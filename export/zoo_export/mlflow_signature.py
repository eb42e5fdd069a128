"""The columns and parameters that an MLflow model declares.

MLflow converts or refuses each column by its declared type before the model sees it. It refuses 64-bit
integers as `double` and timestamps as `string`, and as `datetime` it would guess the order of day and month.
So most columns are declared as `any`, and zoo's own reader checks them.
"""

from typing import Any

import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

import zoo
from zoo.plugin.export import Source

OUTPUT_TYPES = {"f": DataType.double, "i": DataType.long, "b": DataType.boolean, "M": DataType.datetime}
"""By NumPy's kind of dtype."""


def model_signature(source: Source, request: pd.DataFrame, reply: pd.DataFrame) -> ModelSignature:
    """The signature of a model that answers this example `request` with this `reply`."""
    outputs = [ColSpec(OUTPUT_TYPES.get(reply[name].dtype.kind, AnyType()), name) for name in reply]
    params = [ParamSpec("horizon", DataType.long, None)] if source.signature.task == "forecast" else []
    return ModelSignature(_inputs(source, request), Schema(outputs), ParamSchema(params) if params else None)


def _inputs(source: Source, request: pd.DataFrame) -> Schema | None:
    """The training table's columns. Where an id or a time was in parts, one column may stand for them."""
    table = source.signature.table
    if table.reading.layout != "long":
        return None  # Its columns are named after series or periods, and MLflow drops undeclared ones.
    trained = [*table.id, *table.time, *table.targets, *(covariate.name for covariate in table.covariates)]
    required = set(trained) & set(request) - (set() if source.signature.reads_history else set(table.targets))
    texts = _text_columns(source)
    names = dict.fromkeys([*trained, *request])
    return Schema([ColSpec(DataType.string if n in texts else AnyType(), n, n in required) for n in names])


def _text_columns(source: Source) -> set[str]:
    """The ids and categories that would change, as 007 does, if MLflow took them for numbers in a CSV."""
    signature = source.signature
    values: dict[str, Any] = {t.column: t.categories or () for t in signature.inputs if t.column}
    if signature.task == "forecast" and isinstance(source, zoo.Run):
        panel = source.last_window
        values |= panel.keys or dict.fromkeys(signature.table.id, panel.ids)
    return {name for name, known in values.items() if any(map(_changes_as_a_number, known))}


def _changes_as_a_number(value: object) -> bool:
    try:
        return isinstance(value, str) and str(pd.to_numeric(value)) != value
    except ValueError:
        return False
