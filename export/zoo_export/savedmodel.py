"""The SavedModel exporter: a numbered version, as TensorFlow Serving loads it."""

from pathlib import Path

from zoo.plugin.export import Graph, Source, reference_cases, verify
from zoo_export.bundle import TF_SERVING, write_bundle
from zoo_export.publish import SIGNATURE_FILE, add_version, describe


def write(source: Source, path: Path, bundle: bool = False) -> Path:
    """Add a version to the folder `path`, and return that version's folder."""
    if bundle:
        return write_bundle(source, path, TF_SERVING, write)
    return add_version(path, TF_SERVING.model_file, lambda draft: _fill(draft, source.graph, path.name))


def _fill(version: Path, graph: Graph, name: str) -> None:
    # These load TensorFlow, which a wrong path or a missing plugin need not wait for.
    from zoo_export.archive import save, session_engine
    from zoo_export.tracing import as_on_a_cpu
    from zoo_export.warmup import write_warmup

    with as_on_a_cpu(graph):
        save(graph, version)
        cases = reference_cases(graph.signature, graph.predict)
        with session_engine(version) as engine:
            verify(engine, cases, "The SavedModel")
    write_warmup(version, name, [case.request for case in cases])
    signature = graph.signature.replace(opset=None, example=cases[0].as_example())
    describe(signature, version / SIGNATURE_FILE, TF_SERVING.model_file)
