"""Loads TensorFlow and Keras without their chatter."""

import logging
import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from zoo.messages import InputError


def load_tensorflow() -> Any:
    if not find_spec("tensorflow"):
        raise InputError(
            "This needs TensorFlow, which the slim install leaves out: pip install series-zoo in full."
        )
    # Its libraries greet on the raw descriptor as they load, before any log level applies.
    wanted = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0"
    original = os.dup(2)
    try:
        if not wanted:
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), 2)
        tensorflow = import_module("tensorflow")
        _load_keras()
    finally:
        os.dup2(original, 2)
        os.close(original)
    # Each new model is traced anew, which TensorFlow mistakes for one function traced over and over.
    logging.getLogger("tensorflow").addFilter(lambda record: "function retracing" not in record.getMessage())
    return tensorflow


def _load_keras() -> None:
    """Keras reads its backend from the environment once. The variable is put back, for child processes."""
    before = os.environ.get("KERAS_BACKEND")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    try:
        backend = import_module("keras").backend.backend()
    finally:
        del os.environ["KERAS_BACKEND"]
        if before is not None:
            os.environ["KERAS_BACKEND"] = before
    if backend != "tensorflow":
        raise InputError(
            f"Keras is already loaded with the backend {backend!r}, and zoo trains on TensorFlow. "
            "Set KERAS_BACKEND=tensorflow, or train in a process of its own."
        )


tf = load_tensorflow()
