"""The MLflow exporter: the ONNX file, with the source code that turns tables into its tensors and back.

The code is copied, since installing `series-zoo` beside the model would bring TensorFlow.
"""

import json
import platform
import shutil
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import zoo
from zoo import InputError
from zoo.plugin.export import Source, staged
from zoo.telemetry import import_without_telemetry
from zoo_export import onnx_file

REQUIREMENTS = (
    *("mlflow-skinny", "pandas", "charset-normalizer", "numpy", "onnxruntime", "pluggy", "polars"),
    *("pydantic", "safetensors", "tzdata"),
)
"""MLflow's own, and the part of the slim install that answering a table uses."""
DATA, CODE = "data/model.onnx", "code"


def write(source: Source, path: Path, quantize: bool = False) -> Path:
    """Write a folder in MLflow's model format, once it has answered a generated table."""
    if not (find_spec("mlflow") and find_spec("pandas")):
        raise InputError('This format needs MLflow and pandas: pip install "series-zoo[mlflow]".')
    if path.is_file() or any(path.glob("*")):
        raise InputError(f"{path} exists. Give a new folder with -o; MLflow's registry keeps the versions.")
    with staged(path) as draft:
        onnx_file.write(source, draft / DATA, quantize=quantize)
        for package in Path(zoo.__file__).parent, Path(__file__).parent:
            shutil.copytree(
                package, draft / CODE / package.name, ignore=shutil.ignore_patterns("__pycache__")
            )
        _write_environment(draft)
        _write_description(draft, source)
    return path


def _write_environment(folder: Path) -> None:
    """One file for each of MLflow's environment managers. JSON is valid YAML."""
    pinned = [f"{name}=={version(name)}" for name in REQUIREMENTS]
    python = platform.python_version()
    virtualenv = {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
    conda = {"channels": ["conda-forge"], "dependencies": [f"python={python}", "pip", {"pip": pinned}]}
    (folder / "requirements.txt").write_text("\n".join(pinned) + "\n", "utf-8")
    (folder / "python_env.yaml").write_text(json.dumps(virtualenv, indent=2) + "\n", "utf-8")
    (folder / "conda.yaml").write_text(json.dumps(conda, indent=2) + "\n", "utf-8")


def _write_description(folder: Path, source: Source) -> None:
    """The `MLmodel` file, and a request that is ready for `curl`.

    `mlflow.pyfunc.save_model` is not used, since it also copies the `uv.lock` of the working folder.
    """
    mlflow = import_without_telemetry("mlflow")
    import pandas as pd

    from zoo_export.mlflow_loader import PyfuncModel
    from zoo_export.mlflow_signature import model_signature

    loaded = PyfuncModel(folder / DATA)
    request = pd.DataFrame(loaded.model.example().to_dict(as_series=False))
    model = mlflow.models.Model(signature=model_signature(source, request, loaded.predict(request)))
    mlflow.pyfunc.add_to_model(
        model,
        loader_module=PyfuncModel.__module__,
        data=DATA,
        code=CODE,
        conda_env="conda.yaml",
        python_env="python_env.yaml",
    )
    model.save(folder / "MLmodel")
    table: Any = json.loads(request.to_json(orient="split", index=False, date_format="iso"))
    (folder / "request.json").write_text(json.dumps({"dataframe_split": table}) + "\n", "utf-8")
