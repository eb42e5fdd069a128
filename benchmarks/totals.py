"""Score `--totals` on a hierarchy, beside sums of a run without it.

    python -m benchmarks.totals DATA aus_retail
    python -m benchmarks.totals DATA large

`benchmarks.peers.hierarchical` is the peer. `large` times a forecast of 30,490 generated series in twelve
levels, as a whole process.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import zoo
from benchmarks.hierarchies import HIERARCHIES, Hierarchy
from benchmarks.timing import ZOO, whole_process

LARGE_TOTALS = (
    "state,state/store,category,category/department,state/category,state/category/department,"
    "state/store/category,state/store/category/department,category/department/item,state/category/department/item"
)


def forecast(case: Hierarchy, table: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """Train once, before the first test window."""
    splits = list(case.splits(table))
    columns = {"id": case.ids, "future": case.future, "horizon": case.horizon, "season": case.season}
    run = zoo.train(splits[0][0], **columns, **options)
    return pd.concat(run.forecast(history, plan if case.future else None) for history, plan in splits)


def bottom_up(case: Hierarchy, bottom: pd.DataFrame, power: int) -> pd.DataFrame:
    """Sums of the points. The quantiles' distances are summed (1), or taken as independent (2)."""
    names = [name for name in bottom if name.startswith("q")]
    gaps = bottom[names].sub(bottom.forecast, axis=0)
    sums = case.summed(bottom.assign(**np.sign(gaps) * gaps.abs() ** power), ["forecast", *names])
    gaps = np.sign(sums[names]) * sums[names].abs() ** (1 / power)
    return sums.assign(**{name: gaps[name].to_numpy() + sums.forecast.to_numpy() for name in names})


def large(model: str) -> dict[str, Any]:
    """The levels of the M5 competition: 3,049 items in 10 stores."""
    random, days = np.random.default_rng(0), 120
    store, item, day = np.indices((10, 3049, days)).reshape(3, -1)
    rate = random.lognormal(0, 1, 3049)[item] * (1 + 0.3 * (day % 7 > 4))
    ids = {
        "state": store // 4,
        "store": store,
        "category": item % 7 // 3,
        "department": item % 7,
        "item": item,
    }
    table = pd.DataFrame(ids | {"ds": np.datetime64("2024-01-01") + day, "y": random.poisson(rate)})
    with tempfile.TemporaryDirectory() as scratch:
        run, result = Path(scratch, "run"), Path(scratch, "forecast.parquet")
        table.to_parquet(data := Path(scratch, "sales.parquet"))
        options = "--id", ",".join(ids), "--totals", LARGE_TOTALS, "--model", model, "--horizon", 28
        whole_process(ZOO, "train", data, *options, "--out", run)
        done = whole_process(ZOO, "forecast", "--run", run, "-o", result)
        rows = pd.read_parquet(result)
    used = {"seconds": done.seconds, "cpu_seconds": done.cpu_seconds, "megabytes": done.megabytes}
    return {"series": rows.unique_id.nunique(), "levels": rows.level.nunique()} | used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("case", choices=[*HIERARCHIES, "large"])
    parser.add_argument("--model", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--back", type=int, default=0, help="test so many periods earlier")
    given = parser.parse_args()
    if given.case == "large":
        print(json.dumps(large(given.model)))
        return
    case = HIERARCHIES[given.case]
    table, options = case.read(given.data, given.back), {"model": given.model, "seed": given.seed}
    started = time.process_time()
    reconciled = forecast(case, table, totals=case.totals, **options)
    seconds = round(time.process_time() - started, 1)
    print(
        json.dumps({"method": "totals", "cpu_seconds": seconds} | case.figures(table, reconciled)), flush=True
    )
    bottom = forecast(case, table, **options)
    for method, power in ("summed quantiles", 1), ("summed as independent", 2):
        print(json.dumps({"method": method} | case.figures(table, bottom_up(case, bottom, power))))


if __name__ == "__main__":
    main()
