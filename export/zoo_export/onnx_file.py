"""The ONNX exporter: one file that is the whole model, and its signature beside it."""

from functools import partial
from pathlib import Path

from zoo.messages import ExportError, InputError, log
from zoo.plugin.export import (
    METADATA_KEY,
    Case,
    Graph,
    OnnxEngine,
    Signature,
    Source,
    drafting,
    publish,
    reference_cases,
    refuse_to_replace,
    verify,
)
from zoo_export.bundle import TRITON, write_bundle
from zoo_export.publish import SIGNATURE_FILE, add_version, describe, read_description


def write(source: Source, path: Path, bundle: bool = False, quantize: bool = False) -> Path:
    """Write the graph that training converted, or else convert it now. Either way, it is run first."""
    if bundle:
        return write_bundle(source, path, TRITON, partial(_write_version, quantize=quantize))
    refuse_to_replace(path)
    if path.exists() and path.suffix != ".onnx":
        raise InputError(f"{path} exists, and is no .onnx file. Choose another name.")
    if path.suffix == ".json":
        raise InputError(f"{path} is a name for the signature. End the model's name in .onnx.")
    model, engine = _verified(source)
    model, signature = _quantized(model, engine) if quantize else (model, engine.signature)
    beside = _signature_path(path)  # only now, since another export may have finished meanwhile
    with drafting(path) as draft:
        draft.write_bytes(model)
        describe(signature, description := draft.with_name(beside.name), path.name)
        if beside.exists() and beside.read_bytes() != description.read_bytes():
            # A kill between the two moves must not leave the old signature with the new model.
            beside.unlink()
        publish({draft: path, description: beside})
    if beside.name != SIGNATURE_FILE:
        log.info("%s describes something else, so this file's is %s.", path.with_name(SIGNATURE_FILE), beside)
    return path


def _write_version(source: Source, folder: Path, quantize: bool) -> Path:
    file = TRITON.model_file
    return add_version(folder, file, lambda draft: write(source, draft / file, quantize=quantize))


def _quantized(model: bytes, engine: OnnxEngine) -> tuple[bytes, Signature]:
    from zoo_export.quantize import quantized  # It loads onnx, which a plain copy does without.

    return quantized(model, engine)


def _verified(source: Source) -> tuple[bytes, OnnxEngine]:
    stored = source.onnx
    model, cases = (stored, []) if stored else _converted(source.graph)
    try:
        engine = OnnxEngine(model)
    except InputError as error:
        raise ExportError(str(error)) from None
    verify(engine, cases or [Case.from_example(engine.signature)], "The ONNX graph")
    return model, engine


def _converted(graph: Graph) -> tuple[bytes, list[Case]]:
    # These load TensorFlow, which a stored graph does without.
    from zoo_export.convert import convert
    from zoo_export.operators import OPSET
    from zoo_export.tracing import as_on_a_cpu

    with as_on_a_cpu(graph):
        model = convert(graph)
        cases = reference_cases(graph.signature, graph.predict)
    signature = graph.signature.replace(opset=OPSET, example=cases[0].as_example())
    model.metadata_props.add(key=METADATA_KEY, value=signature.model_dump_json())
    return model.SerializeToString(), cases


def _signature_path(path: Path) -> Path:
    """`signature.json`, unless that belongs to another export in the folder, or to something else."""
    usual, own = path.with_name(SIGNATURE_FILE), path.with_name(f"{path.stem}.{SIGNATURE_FILE}")
    for choice in (own, usual) if own.exists() else (usual, own):
        described = _described_by(choice)
        if not choice.exists() or described == path or (described and not described.exists()):
            return choice
    raise InputError(f"{usual} and {own} both describe something else. Choose another name.")


def _described_by(description: Path) -> Path | None:
    try:
        return description.parent / read_description(description)[0]
    except (OSError, InputError):
        return None
