"""Models at their defaults on the competition cases, through `zoo train` and `zoo forecast`.

    python -m benchmarks.accuracy DATA --models tcn rnn --cases m3_monthly --seeds 0 1 2 > zoo.jsonl

Prints a line of JSON for each run. `benchmarks.table` makes a table of them, beside the peers' lines.
"""

import argparse
import itertools
import json
import tempfile
from pathlib import Path

import pandas as pd

import zoo
from benchmarks.cases import CASES, Case
from benchmarks.suite import FLAGS
from benchmarks.timing import ZOO, median_ms, whole_process


def measure(case: Case, data: Path, scratch: Path, *flags: object) -> dict[str, float]:
    """Leaves the training part in `scratch/train.parquet` and the run in `scratch/run`."""
    train, test = case.split(case.read(data))
    file, folder, result = scratch / "train.parquet", scratch / "run", scratch / "forecast.parquet"
    train.to_parquet(file, index=False)
    sizes = ["--horizon", case.horizon, "--season", case.season]
    trained = whole_process(ZOO, "train", file, "--out", folder, "--overwrite", *sizes, *flags)
    whole_process(ZOO, "forecast", "--run", folder, "-o", result)
    run = zoo.load(folder)
    one = run.signature.sample(1, run.signature.context)
    return case.score(train, test, pd.read_parquet(result)) | {
        "seconds": round(trained.seconds, 2),
        "cpu_seconds": round(trained.cpu_seconds, 1),
        "megabytes": round(trained.megabytes),
        "onnx_ms": round(median_ms(lambda: run.predictor.engine(one), 50), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+", default=["tcn"])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    given = parser.parse_args()
    for seed, model, name in itertools.product(given.seeds, given.models, given.cases):
        with tempfile.TemporaryDirectory() as scratch:
            flags = FLAGS.get(model, ["--model", model])
            figures = measure(CASES[name], given.data, Path(scratch), *flags, "--seed", seed)
        print(json.dumps({"case": name, "model": model, "seed": seed} | figures), flush=True)


if __name__ == "__main__":
    main()
