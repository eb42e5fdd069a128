"""Data larger than memory, and what sharing a training step between machines could gain.

    python benchmarks/scaling.py memory [--series 1000000] [--steps 200] [--model tcn]
    python benchmarks/scaling.py step [--models tcn,rnn,transformer]

`memory` writes a Parquet folder of daily series, then trains on it and forecasts it, each with the `zoo`
command in a process of its own. It needs about 15 bytes a row in TMPDIR.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

ROWS_A_FILE = 2_000_000
LINKS = {"1 Gbit/s": 1e9 / 8, "10 Gbit/s": 1e10 / 8}  # bytes a second
LATENCY = 0.5e-3  # seconds for one hop, with TensorFlow's own handling: an assumption
MACHINES = 4


def table(first: int, series: int, steps: int) -> pl.DataFrame:
    random, days = np.random.default_rng(first), np.arange(steps)
    week = 1 + 0.3 * np.sin(2 * np.pi * (days + random.integers(7, size=(series, 1))) / 7)
    y = random.lognormal(4, 1, (series, 1)) * week * random.uniform(0.8, 1.2, (series, steps))
    ids = pl.Series([f"item-{first + number}" for number in range(series)])
    return pl.DataFrame(
        {
            "unique_id": ids.gather(np.arange(series).repeat(steps)),
            "ds": np.datetime64("2020-01-01") + np.tile(days, series),
            "y": y.round().ravel(),
        }
    )


def measure(*arguments: object) -> None:
    started = time.perf_counter()
    command = [Path(sys.executable).with_name("zoo"), *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        sys.exit(f"zoo {arguments[0]} failed")
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(f"{arguments[0]}: {seconds:.0f} s, {cpu:.0f} s of CPU, peak {usage.ru_maxrss * 1024 / 1e9:.2f} GB")


def memory(series: int, steps: int, model: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data, run, output = (Path(scratch, name) for name in ("data", "run", "forecast.parquet"))
        data.mkdir()
        each = max(1, ROWS_A_FILE // steps)
        for first in range(0, series, each):
            table(first, min(each, series - first), steps).write_parquet(data / f"{first:09}.parquet")
        print(f"{series:,} series, {series * steps:,} rows")
        measure("train", data, "--model", model, "--horizon", 14, "--out", run)
        measure("forecast", data, "--run", run, "-o", output)
        counts = pl.scan_parquet(output).select(pl.len(), pl.col("unique_id").n_unique()).collect().row(0)
        assert counts == (14 * series, series), counts


def step(models: list[str]) -> None:
    """The default network's step on one machine, and an estimate for several with a ring all-reduce."""
    from zoo.data.reading import read
    from zoo.tasks.forecast.members import MemberTraining
    from zoo.tasks.forecast.splitting import hold_out
    from zoo.training import planning
    from zoo.training.estimator import Estimator
    from zoo.training.loop import Loop, Stage
    from zoo.training.options import TrainOptions
    from zoo.training.resources import Resources

    links = " | ".join(f"{MACHINES} machines, {link}" for link in LINKS)
    print(f"| Model | Batch | Gradient | Step | {links} |\n" + "|---" * (4 + len(LINKS)) + "|")
    for model in models:
        options = planning.with_model_defaults(TrainOptions(model=model, horizon=14))
        panel = read(table(0, 1_000, 400), options)
        held_out = hold_out(panel, planning.plan(panel, options), options)
        estimator = MemberTraining(held_out, options, Resources()).estimator
        size = 4 * sum(np.prod(variable.shape) for variable in estimator.member.trainable_variables)
        loop = Loop(estimator.member, estimator.objective, options, Resources())

        def seconds(batch: int, loop: Loop = loop, estimator: Estimator = estimator) -> float:
            drawn = estimator.sampler(batch)
            loop.run(Stage("", 2), lambda: drawn)
            started = time.perf_counter()
            loop.run(Stage("", 20), lambda: drawn)
            return (time.perf_counter() - started) / 20

        hops = 2 * (MACHINES - 1)
        for batch in 256, 4_096:
            whole, part = seconds(batch), seconds(batch // MACHINES)
            exchanges = (hops * (LATENCY + size / MACHINES / speed) for speed in LINKS.values())
            gains = " | ".join(f"{whole / (part + exchange):.1f}x" for exchange in exchanges)
            print(f"| {model} | {batch:,} | {size / 1e6:.2f} MB | {1e3 * whole:.0f} ms | {gains} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["memory", "step"])
    parser.add_argument("--series", type=int, default=1_000_000)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--model", default="tcn")
    parser.add_argument("--models", default="tcn,rnn,transformer")
    given = parser.parse_args()
    if given.what == "memory":
        memory(given.series, given.steps, given.model)
    else:
        step(given.models.split(","))
