"""zoo on the suite of real, dated tasks. Seconds are those of the whole `zoo train` command.

    python -m benchmarks.suite SUITE default tcn gbdt anchor pretrained --seeds 0 1 2 > suite.jsonl

Prints a line of JSON for each run. `benchmarks.suite_table` sums them up, beside the peers' lines.
"""

import itertools
import logging
import tempfile
from pathlib import Path

import pandas as pd

import zoo
from benchmarks.tasks import Predict, Task, parser_for, read_tasks, report
from benchmarks.timing import ZOO, Process, median_ms, whole_process

FLAGS = {"default": [], "pretrained": ["--pretrained"], "anchor": ["--model", "tcn", "--steps", "0"]}


def train(task: Task, model: str, seed: int, scratch: Path) -> Process:
    """Leaves the run in `scratch/run`."""
    task.training.to_parquet(table := scratch / "table.parquet", index=False)
    flags = ["--id", "unique_id", "--time", "ds", "--target", "y", "--horizon", task.horizon, "--seed", seed]
    for role in "future", "past", "static":
        if columns := getattr(task, role):
            flags += [f"--{role}", ",".join(columns)]
    chosen = FLAGS.get(model, ["--model", model])
    return whole_process(ZOO, "train", table, "--out", scratch / "run", *flags, *chosen)


def forecaster(task: Task, run: zoo.Run) -> Predict:
    def predict(history: pd.DataFrame, ahead: pd.DataFrame) -> pd.DataFrame:
        forecast = run.forecast(history, ahead if task.future else None)
        return forecast if "q0.5" in forecast else forecast.rename(columns={"forecast": "q0.5"})

    return predict


def export_figures(run: zoo.Run) -> dict[str, float]:
    one = run.signature.sample(1, run.signature.context)
    return {"onnx_mb": len(run.onnx) / 1e6, "onnx_ms": median_ms(lambda: run.predictor.engine(one), 20)}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    given = parser.parse_args()
    logging.getLogger("zoo").setLevel(logging.ERROR)
    tasks = list(read_tasks(given.suite, given.tasks, given.earlier))
    for seed, model, task in itertools.product(given.seeds, given.models, tasks):
        with tempfile.TemporaryDirectory() as scratch:
            process = train(task, model, seed, Path(scratch))
            run = zoo.load(Path(scratch, "run"))
            times = {"seconds": process.seconds, "cpu_seconds": process.cpu_seconds}
            forecasts = task.forecasts(forecaster(task, run))
            report(task, model, forecasts, given.keep, seed=seed, **times, **export_figures(run))


if __name__ == "__main__":
    main()
