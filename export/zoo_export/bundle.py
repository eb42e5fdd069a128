"""The folder that TensorFlow Serving or Triton mounts, with all that its caller needs to know."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zoo.messages import InputError, listed
from zoo.plugin.export import (
    DATATYPES,
    Case,
    Signature,
    Source,
    breaking_changes,
    dims,
    infer_request,
    predict_request,
    staged,
)
from zoo_export.publish import SIGNATURE_FILE, TRITON_CONFIG, describe, read_description


@dataclass(frozen=True)
class Server:
    """What a bundle holds for one serving program, and how that program is called."""

    title: str
    model_file: str
    port: int
    route: str
    request: Callable[[Signature, Case], dict[str, Any]]
    templates: dict[str, str]
    """For each file of the bundle, its template."""


def _batches(signature: Signature) -> bool:
    """Whether each row of a request is answered by itself, so that a server may merge requests."""
    return all(tensor.shape[0] == "batch" for tensor in signature.outputs)


def _triton_request(signature: Signature, case: Case) -> dict[str, Any]:
    """A model that Triton batches can have no tensor without a second axis."""
    as_columns = {name: x[:, None] for name, x in case.request.items() if x.ndim == 1 and _batches(signature)}
    return infer_request(signature, case.request | as_columns)


TF_SERVING = Server(
    "TensorFlow Serving",
    "saved_model.pb",
    8501,
    "/v1/models/{name}:predict",
    lambda _, case: predict_request(case.request),
    {"README.md": "README.md", "Dockerfile": "tf_serving.Dockerfile"},
)
TRITON = Server(
    "Triton",
    "model.onnx",
    8000,
    "/v2/models/{name}/infer",
    _triton_request,
    {
        "README.md": "README.md",
        "Dockerfile": "triton.Dockerfile",
        "models/{name}/" + TRITON_CONFIG: TRITON_CONFIG,
    },
)

AddVersion = Callable[[Source, Path], Path]


def write_bundle(source: Source, path: Path, server: Server, add_version: AddVersion) -> Path:
    """Start a bundle, or add a version to one. Files that its owner may have edited are written once."""
    if path.is_file() or any(path.glob("*")):
        version = add_version(source, _model_folder(path, server, source.signature))
        _describe_latest(path, version, server)
        return path
    name = re.sub(r"[^\w-]+", "_", source.name, flags=re.ASCII).strip("_-") or "model"
    with staged(path) as draft:
        version = add_version(source, draft / "models" / name)
        signature = _describe_latest(draft, version, server)
        request = server.request(signature, Case.from_example(signature))
        (draft / "request.json").write_text(json.dumps(request) + "\n", "utf-8")
        for file, template in server.templates.items():
            text = _render(
                template, name=name, server=server, signature=signature, batches=_batches(signature)
            )
            (draft / file.format(name=name)).write_text(text, "utf-8")
    return path


def _model_folder(path: Path, server: Server, signature: Signature) -> Path:
    """The model's folder in an earlier bundle, if its callers would not break on this signature."""
    folders = {file.parents[1] for file in path.glob(f"models/*/*/{server.model_file}")}
    if len(folders) != 1 or not (path / SIGNATURE_FILE).is_file():
        raise InputError(f"{path} exists, and is no bundle for {server.title}. Give a new folder.")
    if changes := breaking_changes(read_description(path / SIGNATURE_FILE)[1], signature):
        raise InputError(
            f"The model in {path} differs from this one in its {listed(changes)}, so its callers "
            "would break. Give a new folder."
        )
    return folders.pop()


def _describe_latest(bundle: Path, version: Path, server: Server) -> Signature:
    _, signature = read_description(version / SIGNATURE_FILE)
    with staged(bundle / SIGNATURE_FILE) as draft:
        describe(signature, draft, (version / server.model_file).relative_to(bundle).as_posix())
    return signature


def _render(template: str, **values: Any) -> str:
    import jinja2  # Training imports this module, and has no use for it.

    loader = jinja2.PackageLoader("zoo_export")
    environment = jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    return environment.get_template(f"{template}.jinja").render(values, datatypes=DATATYPES, dims=dims)
