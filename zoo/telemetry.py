"""Imports the libraries that report to their makers by default, with that reporting switched off."""

import os
from importlib import import_module
from typing import Any

OPT_OUTS = {
    "huggingface_hub": ("HF_HUB_DISABLE_TELEMETRY", "1"),
    "mlflow": ("MLFLOW_DISABLE_TELEMETRY", "true"),
    "onnxruntime": ("ORT_DISABLE_TELEMETRY", "1"),
    "ray": ("RAY_USAGE_STATS_ENABLED", "0"),
}
"""Each library's documented environment variable, which it reads when it is first imported."""


def import_without_telemetry(module: str) -> Any:
    """Import a module of one of those libraries. A value that the user gave the variable is kept."""
    os.environ.setdefault(*OPT_OUTS[module.partition(".")[0]])
    return import_module(module)
