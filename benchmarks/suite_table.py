"""Markdown tables of the suite's results: a summary of each model, and its loss on each task.

python -m benchmarks.suite_table suite.jsonl peers.jsonl
"""

import sys

import numpy as np
import pandas as pd

REFERENCE, BASELINE = "Chronos-2", "seasonal-naive"


def markdown(table: pd.DataFrame) -> str:
    rows = [["", *table.columns], ["---"] * (1 + table.shape[1]), *table.round(3).astype(str).itertuples()]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def main(*files: str) -> None:
    runs = pd.concat(pd.read_json(file, lines=True) for file in files)
    means = runs.groupby(["task", "model"]).mean(numeric_only=True).unstack()
    ratios = means.loss.div(means.loss[REFERENCE], axis=0)
    allowed = np.maximum(0.05, 2 * means.coverage_error.fillna(0))
    summary = {
        "tasks": ratios.count(),
        f"loss over {REFERENCE}'s": np.exp(np.log(ratios).mean()),
        "worst task": ratios.max(),
        f"tasks lost to {BASELINE}": ratios.gt(ratios[BASELINE], axis=0).sum(),
        "tasks covered": ((means.coverage - 0.8).abs() <= allowed).sum(),
        "median seconds": means.seconds.median(),
    }
    print(markdown(pd.DataFrame(summary)), markdown(ratios), markdown(means.coverage), sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
