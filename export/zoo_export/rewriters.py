"""Spares tf2onnx the search for patterns that a graph cannot hold, which is a fifth of a conversion's time.

It has no option for that, so its `run_rewriters` is wrapped for the length of one conversion.
"""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tf2onnx import tfonnx

# For rewriters by their names, an operator without which they find nothing. All others always run.
NEEDS = {
    "quantize": "Quantize",
    "fused": "_Fused",
    "random|dropout": "Random",
    "conv": "Conv",
    "eye": "Diag",
    "_tf2": "Sigmoid",
    "single_direction|custom_rnn_cell|generic_loop": "LoopCond",
    "bi_direction": "Sigmoid",
    "cond": "Merge",
    "layer_normalization": "Rsqrt|FusedBatchNorm",
    "ragged": "Ragged",
}

_wrapping = threading.Lock()


@contextmanager
def only_needed_rewriters() -> Iterator[None]:
    def run_needed(graph: Any, rewriters: list[Callable[..., Any]], continue_on_error: bool) -> None:
        operators = " ".join({node.type for node in graph.get_nodes()})
        needless = [name for name, needed in NEEDS.items() if not re.search(needed, operators)]
        kept = [each for each in rewriters if not any(re.search(name, each.__name__) for name in needless)]
        run_all(graph, kept, continue_on_error)

    with _wrapping:
        run_all, tfonnx.run_rewriters = tfonnx.run_rewriters, run_needed
        try:
            yield
        finally:
            tfonnx.run_rewriters = run_all
