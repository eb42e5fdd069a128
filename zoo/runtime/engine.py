"""Runs an exported ONNX graph on onnxruntime, without TensorFlow."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from zoo.messages import InputError
from zoo.runtime.inputs import batch_size, joined, row_count, split
from zoo.runtime.signature import METADATA_KEY, Arrays, Signature
from zoo.telemetry import import_without_telemetry

onnxruntime = import_without_telemetry("onnxruntime")

MAX_THREADS_PER_BATCH = 8  # a smaller part of a usual batch is not worth a thread


class OnnxEngine:
    """An `Engine` for one ONNX file, which describes itself in `signature`. Threads may share it."""

    def __init__(self, model: bytes | Path, threads: int | None = None) -> None:
        name = "The model" if isinstance(model, bytes) else str(model)
        try:
            self._session = onnxruntime.InferenceSession(
                model, _options(threads), providers=["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise InputError(f"{name} does not open in onnxruntime: {str(error).strip()}") from None
        try:
            metadata = self._session.get_modelmeta().custom_metadata_map
            self.signature = Signature.model_validate_json(metadata[METADATA_KEY])
        except (KeyError, ValidationError):
            raise InputError(
                f"{name} has no signature that this version of zoo can read. Write it with `zoo export`."
            ) from None
        self._outputs = [tensor.name for tensor in self.signature.outputs]
        self._threads = threads or os.cpu_count() or 1
        self._min_rows_per_thread = math.ceil(batch_size(self.signature) / MAX_THREADS_PER_BATCH)

    def __call__(self, inputs: Arrays) -> Arrays:
        """Most operators are too brief for onnxruntime to share among cores, so the rows are shared."""
        rows = row_count(inputs)
        threads = min(self._threads, rows // self._min_rows_per_thread)
        if threads < 2:
            return self._run(inputs)
        own, *others = split(inputs, math.ceil(rows / threads))
        with ThreadPoolExecutor(len(others)) as pool:  # One that was kept would hang a forked process.
            replies = pool.map(self._run, others)
            return joined([self._run(own), *replies])

    def _run(self, inputs: Arrays) -> Arrays:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))


def _options(threads: int | None) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 4  # Every error also arrives as an exception.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # ONNX weights may point at other files. onnxruntime confines those to the model's folder, but takes
    # the working directory as the folder of a model given as bytes.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    return options
