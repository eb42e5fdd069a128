"""All that an exporter may use of the core. Importing this loads no TensorFlow.

An exporter takes a `Source`, writes its file inside `staged`, wraps that file as an `Engine`, and passes it
to `verify` with the `reference_cases` of the trained graph.
"""

from zoo.atomic import drafting, publish, refuse_to_replace, staged
from zoo.plugin.contract import Graph, Source
from zoo.runtime.engine import OnnxEngine
from zoo.runtime.signature import METADATA_KEY, Arrays, Engine, Signature, Tensor
from zoo.runtime.verify import Case, reference_cases, verify
from zoo.runtime.wire import DATATYPES, breaking_changes, dims, infer_request, predict_request

__all__ = [
    "DATATYPES",
    "METADATA_KEY",
    "Arrays",
    "Case",
    "Engine",
    "Graph",
    "OnnxEngine",
    "Signature",
    "Source",
    "Tensor",
    "breaking_changes",
    "dims",
    "drafting",
    "infer_request",
    "predict_request",
    "publish",
    "reference_cases",
    "refuse_to_replace",
    "staged",
    "verify",
]
