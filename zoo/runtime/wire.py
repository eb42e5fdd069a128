"""How TensorFlow Serving's REST API and the Open Inference Protocol spell a graph's tensors."""

from typing import Any

from zoo.runtime.signature import Arrays, Signature, Tensor

DATATYPES = {"float64": "FP64", "int64": "INT64", "bool": "BOOL", "string": "BYTES"}
TF_TYPES = {"float64": "DT_DOUBLE", "int64": "DT_INT64", "bool": "DT_BOOL", "string": "DT_STRING"}


def dims(tensor: Tensor) -> list[int]:
    """Both write a free axis as -1."""
    return [axis if isinstance(axis, int) else -1 for axis in tensor.shape]


def predict_request(inputs: Arrays) -> dict[str, Any]:
    return {"inputs": {name: values.tolist() for name, values in inputs.items()}}


def infer_request(signature: Signature, inputs: Arrays) -> dict[str, Any]:
    return {
        "inputs": [
            {
                "name": tensor.name,
                "datatype": DATATYPES[tensor.dtype],
                "shape": inputs[tensor.name].shape,
                "data": inputs[tensor.name].ravel().tolist(),
            }
            for tensor in signature.inputs
        ]
    }


def breaking_changes(old: Signature, new: Signature) -> list[str]:
    """What differs between two versions of a model such that a caller of `old` could not go on as it is."""
    before, after = _interface(old), _interface(new)
    return [part for part in before if before[part] != after[part]]


def _interface(signature: Signature) -> dict[str, object]:
    table = signature.table
    return {
        "task": signature.task,
        "horizon": signature.horizon,
        "time step": (table.grid.freq, table.grid.zone),
        "columns": (table.id, table.time, table.targets, set(table.covariates)),
        "inputs": {tensor.name: (tensor.dtype, tensor.shape) for tensor in signature.inputs},
        "outputs": {tensor.name: (tensor.dtype, tensor.shape) for tensor in signature.outputs},
        "quantiles": signature.levels,
        "running totals": signature.cumulative,
        "totals": signature.totals and (signature.totals.levels, signature.totals.whole),
        "episodes": signature.episodes and signature.context,
        "classes": signature.label and signature.label.classes,
    }
