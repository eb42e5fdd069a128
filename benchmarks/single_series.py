"""One series at a time, from files as people publish them, each with its last horizon held out.

    python -m benchmarks.single_series DATA/wild PEERS/bin/python --models tcn auto

Prints each model's MAE as a share of the seasonal naive forecast's.
"""

import argparse
import json
import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import zoo
from benchmarks.timing import whole_process
from zoo.data.options import DataOptions
from zoo.data.output import to_table
from zoo.data.reading import read

# The flags that the reader asks for, where a file is ambiguous.
SETTLED = {"shampoo.csv": {"time_format": "rows"}, "concessoes_pj.csv": {"thousands": "."}}


def errors(file: Path, models: list[str], peers: Path) -> dict[str, float]:
    panel = read(file, DataOptions(**SETTLED.get(file.name, {})))
    if len(panel) > 1:
        return {}
    grid, values = panel.schema.grid, panel.target[: panel.lengths[0], 0]
    horizon, steps = min(grid.default_horizon, len(values) // 4), np.arange(len(values))
    train = to_table(panel, 0 * steps, steps, {"y": values})[:-horizon]
    runs = {model: zoo.train(train, model=model, horizon=horizon) for model in ["seasonal-naive", *models]}
    forecasts = {model: run.forecast()["forecast"].to_numpy() for model, run in runs.items()}
    with tempfile.NamedTemporaryFile(suffix=".npy") as history:
        np.save(history.name, values[:-horizon])
        season = runs["seasonal-naive"].manifest.config.season
        forecasts["AutoETS"] = json.loads(
            whole_process(peers, "-m", "benchmarks.peers.ets", horizon, season, history.name).output
        )
    found = {model: np.nanmean(np.abs(values[-horizon:] - forecast)) for model, forecast in forecasts.items()}
    return {
        model: error / found["seasonal-naive"] for model, error in found.items() if model != "seasonal-naive"
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("peers", type=Path, help="the Python of the peers' environment")
    parser.add_argument("--models", nargs="+", default=["tcn", "auto"])
    given = parser.parse_args()
    logging.getLogger("zoo").setLevel(logging.ERROR)
    files = sorted(file for file in given.folder.iterdir() if file.suffix != ".json")
    table = pd.DataFrame(
        {file.name[:32]: errors(file, given.models, given.peers) for file in files}
    ).T.dropna()
    print(pd.concat([table, table.agg(["mean", "median", "max"])]).round(3).to_string())


if __name__ == "__main__":
    main()
