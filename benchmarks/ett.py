"""The long-horizon ETT benchmark, by the protocol of Informer and PatchTST.

    python benchmarks/ett.py DATA_FOLDER [--months validation] [--option context=336] [--seeds 3]

All seven columns are forecast 96 hours ahead, standardised by the 12 training months. The model sees those
months only. It is scored on every window of the next 4 (validation) or of the 4 after them (test). Make
choices with `--months validation`. The tables are ETT-small/ETTh1.csv and ETTh2.csv of
github.com/zhouhaoyi/ETDataset, saved as etth1.parquet and etth2.parquet.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import zoo
from zoo.runtime.engine import OnnxEngine

HORIZON, MONTH = 96, 30 * 24
TRAINING = 12 * MONTH
SCORED = {"validation": (TRAINING, 16 * MONTH), "test": (16 * MONTH, 20 * MONTH)}
COMMON = {"quantiles": "none", "context": 512, "steps": 500, "batch_size": 32, "early_stop": False}
# Of those tried, these had the lowest MSE on the validation months.
OPTIONS: dict[str, dict[str, Any]] = {
    "etth1": {"model": "dlinear", "loss": "mse", "scaling": "global"},
    "etth2": {
        "model": "patchtst",
        "loss": "mae",
        "anchor": "none",
        "set": {"width": 16, "patch": 24, "stride": 12, "dropout": 0.2},
    },
}


def standardised(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path).set_index("date")
    return (table - table[:TRAINING].mean()) / table[:TRAINING].std(ddof=0)


def score(table: pd.DataFrame, months: str, options: dict[str, Any]) -> dict[str, float]:
    training = table[:TRAINING].reset_index()
    run = zoo.train(training, time="date", target=list(table), horizon=HORIZON, calendar=False, **options)
    assert run.onnx
    engine, context, values = OnnxEngine(run.onnx), run.signature.context, table.to_numpy()
    start, stop = SCORED[months]
    errors = []
    for origins in np.array_split(np.arange(start, stop - HORIZON + 1)[:, None], 20):
        forecast = engine({"history": values[origins + np.arange(-context, 0)]})["forecast"]
        errors.append(forecast - values[origins + np.arange(HORIZON)])
    error = np.concatenate(errors)
    return {"mse": np.mean(error**2), "mae": np.mean(np.abs(error))}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--months", choices=SCORED, default="test")
    parser.add_argument("--option", action="append", default=[], help="an option of zoo.train, as key=value")
    parser.add_argument("--tables", nargs="+", choices=OPTIONS, default=list(OPTIONS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--auto", action="store_true", help="auto, with only the loss of each table's model")
    given = parser.parse_args()
    for name in given.tables:
        own = {"model": "auto", "loss": OPTIONS[name]["loss"]} if given.auto else OPTIONS[name]
        options = COMMON | own | dict(option.split("=", 1) for option in given.option)
        table = standardised(given.data / f"{name}.parquet")
        scores = pd.DataFrame(
            score(table, given.months, options | {"seed": seed}) for seed in range(given.seeds)
        )
        print(
            json.dumps({"case": name, "months": given.months, **options, **scores.mean().round(4)}),
            flush=True,
        )


if __name__ == "__main__":
    main()
