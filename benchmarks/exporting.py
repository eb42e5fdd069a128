"""The time to convert a run to ONNX, minirocket's export on 1,000 series, and what `--quantize` saves.

    python -m benchmarks.exporting [--chronos]

`--chronos` adds the last of these, which downloads Chronos-2.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import zoo
from benchmarks.timing import whole_process
from zoo.plugin.export import OnnxEngine

LENGTH = 300
CLASSIFY = f"""
import pathlib, sys, time
from benchmarks.timing import peak_megabytes
from zoo.plugin.export import OnnxEngine
engine = OnnxEngine(pathlib.Path(sys.argv[1]))
request = engine.signature.sample(1_000, {LENGTH})
started = time.perf_counter()
engine(request)
print(time.perf_counter() - started, peak_megabytes())
"""


def conversion() -> None:
    for run in zoo.train(model="tcn", steps=10), zoo.train():
        from zoo_export.convert import convert  # after zoo has loaded TensorFlow quietly

        started = time.perf_counter()
        convert(run.graph)
        print(f"Converting {run.signature.model}: {time.perf_counter() - started:.2f} s")


def minirocket(scratch: Path) -> None:
    cases = np.random.default_rng(0).normal(size=(20, LENGTH))
    path = zoo.train(cases, label=np.arange(20) % 2, model="minirocket").export(
        "onnx", scratch / "rocket.onnx"
    )
    seconds, megabytes = map(float, whole_process(sys.executable, "-c", CLASSIFY, path).output.split())
    print(f"minirocket, 1,000 series of {LENGTH}: {seconds:.2f} s, {megabytes:.0f} MB")


def quantization(scratch: Path) -> None:
    run = zoo.train(model="chronos")
    request = run.signature.sample(16, run.signature.context)
    for quantize in False, True:
        path = run.export("onnx", scratch / "chronos.onnx", quantize=quantize)
        engine = OnnxEngine(path)
        started = time.perf_counter()
        engine(request)
        seconds = time.perf_counter() - started
        print(f"chronos, {quantize=}: {path.stat().st_size / 1e6:.0f} MB, 16 series in {seconds:.2f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        conversion()
        minirocket(Path(folder))
        if "--chronos" in sys.argv:
            quantization(Path(folder))
