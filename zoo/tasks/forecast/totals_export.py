"""What an exporter is given for a run with totals. The run's own graph forecasts each row alone."""

import re
from functools import cached_property
from typing import Any

from zoo.data.hierarchy import ALL
from zoo.plugin.contract import Source
from zoo.runtime.signature import Signature, Tensor
from zoo.runtime.totals import UNRECONCILED


class WholeHierarchy:
    """A `Source` whose graph sums, forecasts and reconciles."""

    onnx = None

    def __init__(self, run: Source) -> None:
        self.run, self.name, self.signature = run, run.name, whole_signature(run.signature)

    @cached_property
    def graph(self) -> Any:
        forecaster: Any = self.run.graph  # which loads TensorFlow, quietly
        from zoo.tasks.forecast.totals_graph import TotalsGraph

        return TotalsGraph(forecaster)


def whole_signature(signature: Signature) -> Signature:
    """The forecaster's tensors, then an input for each id column and the outputs for the totals."""
    totals = signature.totals
    assert totals
    inputs = list(signature.inputs)
    for column, values in zip(signature.table.id, zip(*totals.ids, strict=True), strict=True):
        name = "id_" + re.sub(r"\W+", "_", column, flags=re.ASCII).strip("_")
        while name.lower() in (tensor.name.lower() for tensor in inputs):
            name += "_"
        categories = tuple(sorted(set(values) - {ALL}))
        inputs.append(Tensor(name=name, dtype="string", shape=("batch",), categories=categories))
    own = signature.outputs
    summed = (
        each.replace(name="totals_" + each.name, shape=(len(totals.ids), *each.shape[1:])) for each in own
    )
    alone = (each.replace(name=UNRECONCILED + each.name) for each in own)
    return signature.replace(
        inputs=tuple(inputs), outputs=(*own, *summed, *alone), totals=totals.replace(whole=True)
    )
