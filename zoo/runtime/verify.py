"""Checks an export by running it beside the model that it came from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from zoo.messages import ExportError
from zoo.runtime.signature import Arrays, Engine, Signature

TOLERANCE = 1e-3
"""The gap allowed, as a share of the largest value in its row. Networks compute in float32."""
MAX_EXAMPLE_LENGTH = 24
MAX_SCORER_EXAMPLE = 2_000  # values


@dataclass(frozen=True)
class Case:
    """A request of generated values, and the trained model's reply."""

    about: str
    request: Arrays
    reply: Arrays
    tolerance: float = TOLERANCE

    def as_example(self) -> dict[str, Any]:
        return {
            "request": {name: values.tolist() for name, values in self.request.items()},
            "reply": {name: values.tolist() for name, values in self.reply.items()},
            **({} if self.tolerance == TOLERANCE else {"tolerance": self.tolerance}),
        }

    @classmethod
    def from_example(cls, signature: Signature) -> "Case":
        if signature.example is None:
            raise ExportError("The stored graph has no worked example to check it with. Train it again.")
        request, reply = signature.example["request"], signature.example["reply"]
        return cls(
            "its worked example",
            {tensor.name: _array(request[tensor.name], tensor.dtype) for tensor in signature.inputs},
            {tensor.name: _array(reply[tensor.name], tensor.dtype) for tensor in signature.outputs},
            signature.example.get("tolerance", TOLERANCE),
        )


def _array(values: list[Any], dtype: str) -> np.ndarray:
    return np.array(values, object if dtype == "string" else dtype)


def reference_cases(signature: Signature, model: Engine) -> list[Case]:
    """Generated requests with the replies of `model`, for `verify` to hold an export to.

    Args:
        signature: What the model takes and returns.
        model: The reference, usually `source.graph.predict`.

    Returns:
        Histories that are short, exact and too long, whole and with gaps. The first is the worked example.

    Example:
        >>> cases = reference_cases(source.signature, source.graph.predict)
    """
    context = max(signature.context, 1)
    # A scorer gives no score after a short history, which would make a poor example.
    longest = MAX_SCORER_EXAMPLE // len(signature.table.targets) if signature.alarm else MAX_EXAMPLE_LENGTH
    sizes = [
        (1, min(context, longest), 0.0),
        (2, context, 0.0),
        (4, context + 7, 0.2),
        (3, 1, 0.3),
    ]
    cases = []
    for seed, (batch, n, missing) in enumerate(sizes):
        request = signature.sample(batch, n, missing=missing, seed=seed)
        if missing and "history" in request:
            request["history"][-1] = np.nan
        if seed == 1:  # A graph may clip covariates to the range that it knows, so try smaller ones too.
            for name in (t.name for t in signature.inputs if t.column and t.dtype == "float64"):
                request[name] *= 10 ** np.random.default_rng(0).uniform(-4, 0, request[name].shape)
        about = f"a batch of {batch} with a history of {n}" + (" and missing values" if missing else "")
        cases.append(Case(about, request, model(request)))
    for name, values in cases[1].reply.items():
        if values.dtype.kind == "f" and np.isnan(values).all():
            raise ExportError(f"The model's {name!r} is NaN for ordinary inputs.")
    return cases


def verify(engine: Engine, cases: list[Case], what: str) -> None:
    """Run an export on each case, and compare its reply within the case's tolerance.

    Args:
        engine: Runs the export: a function from named input arrays to named output arrays.
        cases: From `reference_cases`.
        what: The export's name in messages.

    Raises:
        ExportError: If the export fails or disagrees.

    Example:
        >>> verify(OnnxEngine(path), cases, "The ONNX graph")
    """
    for case in cases:
        try:
            reply = engine(case.request)
        except Exception as error:
            raise ExportError(f"{what} fails on {case.about}: {error}") from error
        for name, expected in case.reply.items():
            if difference := _difference(reply[name], expected, case.tolerance):
                raise ExportError(
                    f"{what} disagrees with the trained model on {case.about}: {name!r} {difference}."
                )


def _difference(got: np.ndarray, expected: np.ndarray, tolerance: float) -> str | None:
    if got.shape != expected.shape:
        return f"has the shape {got.shape}, not {expected.shape}"
    if expected.dtype.kind == "f":
        sizes = np.where(np.isfinite(expected), np.abs(expected), 0)
        largest = sizes.max(axis=tuple(range(1, sizes.ndim)), keepdims=True, initial=0)
        # The floor is for rows near zero, such as a forecast that is clipped there.
        scale = np.maximum(largest, max(0.01 * sizes.max(initial=0), 0.01))
        agrees = np.isclose(got / scale, expected / scale, rtol=0, atol=tolerance, equal_nan=True)
    else:
        agrees = got == expected
    if agrees.all():
        return None
    first = tuple(np.argwhere(~agrees)[0].tolist())
    return f"is {got[first]} at {list(first)}, not {expected[first]}"
