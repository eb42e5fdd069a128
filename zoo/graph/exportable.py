"""What every exportable graph shares: a signature, inputs of any length, and weights by name."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo.graph import masked
from zoo.graph.window import Tensor
from zoo.messages import InputError
from zoo.runtime.inputs import codes
from zoo.runtime.signature import Arrays, Signature

EAGER_CALLS = 4  # as many as verifying an export takes; tracing costs more than these


def tensor_specs(signature: Signature, context: int | None = None) -> dict[str, tf.TensorSpec]:
    """The inputs with categories as codes, for any batch size, and any length unless `context` fixes it."""
    specs = {}
    for tensor in signature.inputs:
        free = [axis if isinstance(axis, int) else None for axis in tensor.shape]
        shape = (None, *tensor.sizes(0, context, signature.horizon)[1:]) if context else free
        specs[tensor.name] = tf.TensorSpec(shape, "int64" if tensor.dtype == "string" else tensor.dtype)
    return specs


class ExportableModel(keras.layers.Layer):
    """Implements `zoo.plugin.contract.Graph` around a subclass's `forward`."""

    def __init__(self, signature: Signature) -> None:
        super().__init__(dtype="float64", autocast=False)
        self.signature = signature
        self._compiled = tf.function(self.serve, input_signature=[tensor_specs(signature)], autograph=False)
        self._calls = 0

    def forward(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """The outputs, for inputs that are exactly the length of the context."""
        raise NotImplementedError

    def serve(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return self.forward(self._fitted(inputs))

    def predict(self, inputs: Arrays) -> Arrays:
        coded = {
            tensor.name: codes(tensor, inputs[tensor.name])
            if tensor.dtype == "string"
            else inputs[tensor.name]
            for tensor in self.signature.inputs
        }
        self._calls += 1
        forward = self._compiled if self._calls > EAGER_CALLS else self.serve
        outputs = {name: values.numpy() for name, values in forward(coded).items()}
        for tensor in self.signature.outputs:
            if tensor.dtype == "string":
                outputs[tensor.name] = np.array(["", *(tensor.categories or ())], object)[
                    outputs[tensor.name]
                ]
        return outputs

    def _fitted(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """Check that the inputs' lengths agree, and pad or cut them to the context."""
        context, horizon = self.signature.context, self.signature.horizon
        first = next(tensor for tensor in self.signature.inputs if len(tensor.shape) > 1)
        size = tf.shape(inputs[first.name])
        batch, n = size[0], size[1] if first.shape[1] == "n" else tf.maximum(size[1] - horizon, 0)
        fitted = {}
        for tensor in self.signature.inputs:
            values = tf.convert_to_tensor(inputs[tensor.name])
            if tensor is not first or first.shape[1] != "n":
                # Converters drop assertions, but a reshape fails in every runtime, and under its name.
                needs = "_by_".join(str(axis).replace("+", "_plus_") for axis in tensor.shape)
                values = tf.reshape(values, tensor.sizes(batch, n, horizon), f"{tensor.name}_needs_{needs}")
            if len(tensor.shape) > 1:
                _, length, *rest = tensor.sizes(0, context, horizon)
                if tensor.dtype == "int64":
                    values = self._earlier_times(values, length)
                else:
                    values = masked.pad(
                        values[:, -length:], length, 0, np.nan if tensor.dtype == "float64" else 0
                    )
                values = tf.ensure_shape(values[:, -length:], [None, length, *rest])
            fitted[tensor.name] = values
        return fitted

    def _earlier_times(self, time: Tensor, length: int) -> Tensor:
        """Count back by the usual step, as training did before the start of a series."""
        step = round(self.signature.table.grid.seconds or 0)
        return tf.concat([time[:, :1] + step * np.arange(-length, 0), time[:, -length:]], axis=1)

    def weights_by_name(self) -> Arrays:
        return {name: np.asarray(variable.numpy()) for name, variable in _variables(self, "", set())}

    def restore(self, weights: Arrays, order: Sequence[str]) -> None:
        """Assign saved weights by name; or in their `order`, if attributes have since been renamed."""
        names = self.weights_by_name().keys()
        if names != weights.keys() == set(order) and len(order) == len(names):
            weights = {name: weights[saved] for name, saved in zip(names, order, strict=True)}
        self.assign(weights)

    def assign(self, weights: Arrays) -> None:
        variables = dict(_variables(self, "", set()))
        shapes = {name: tuple(variable.shape) for name, variable in variables.items()}
        if misfits := set(shapes.items()) ^ {(name, values.shape) for name, values in weights.items()}:
            raise InputError(
                f"The saved weights do not fit the installed {self.signature.model!r}, starting at "
                f"{min(misfits)[0]}. Install the version of its package that the run names, or train again."
            )
        for name, variable in variables.items():
            variable.assign(weights[name])


def _variables(item: Any, path: str, seen: set[int]) -> Iterator[tuple[str, keras.Variable]]:
    """The variables by attribute path. Keras's own names depend on what else the process has built."""
    if id(item) in seen:
        return
    children: dict[Any, Any] = {}
    if isinstance(item, keras.Variable):
        seen.add(id(item))
        yield path[1:], item
    elif isinstance(item, keras.layers.Layer):
        seen.add(id(item))
        children = {name: value for name, value in vars(item).items() if not name.startswith("_")}
        # Keras keeps some weights and sublayers in private attributes; these come last, and once.
        children |= dict(
            enumerate([*item._trainable_variables, *item._non_trainable_variables, *item._layers])
        )
    elif isinstance(item, dict | list | tuple):
        children = dict(item if isinstance(item, dict) else enumerate(item))
    for name, child in children.items():
        yield from _variables(child, f"{path}.{name}", seen)
