"""How `zoo update` keeps its intervals, when it advises training again, and how long it takes.

python -m benchmarks.updating year DATA    a model of four winter months of vic_elec, updated daily
python -m benchmarks.updating advice       generated series that stay as they were, or change
python -m benchmarks.updating speed        the whole command, for a day of 1,000 series
"""

import argparse
import json
import logging
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import zoo

TRAINED_DAYS, LATER_DAYS, HORIZON = 300, 364, 7


def year(data: Path, model: str) -> None:
    table = pd.read_parquet(data / "vic_elec.parquet", columns=["unique_id", "ds", "y"])
    days = table.ds.dt.strftime("%Y-%m-%d")
    run = frozen = zoo.train(table[days.between("2013-05-01", "2013-08-31")], model=model, horizon=48)
    later, advised = table[days.between("2013-09-01", "2014-08-31")], []
    for day, rows in later.groupby(days):
        result = zoo.update(rows, run)
        run = result.run
        if result.retrain:
            advised.append(day)
    # All the rows at once are forecast with the calibration of training.
    for name, record in ("daily", result.record()), ("frozen", zoo.update(later, frozen).record()):
        quarters = [part.mean() for part in np.array_split(record.coverage.to_numpy(), 4)]
        print(json.dumps({"updates": name, "coverage": record.coverage.mean(), "quarters": quarters}))
    months = record.groupby(record["from"].str[:7])[["mae", "naive_mae"]].mean()
    print(months.assign(days_advised=pd.Series(advised, dtype=str).str[:7].value_counts()).fillna(0).round())
    print("MAE in validation:", next(iter(run.manifest.summary.validation.values()))["mae"])


def generated(
    series: int, seed: int, kind: str, change: str = "none", days: int = LATER_DAYS
) -> pd.DataFrame:
    """Daily series with a weekly pattern. The `change` comes 50 days after training."""
    random, steps = np.random.default_rng(seed), np.arange(TRAINED_DAYS + days)
    changed = steps >= TRAINED_DAYS + 50
    level, pattern = random.lognormal(4, 1, (series, 1)), random.normal(0, 0.2, (series, 7))
    noise = random.normal(0, 0.05, (series, len(steps))) * np.where(changed & (change == "noise"), 3, 1)
    if kind == "wandering":
        noise += random.normal(0, 0.02, noise.shape).cumsum(axis=1)
    values = level * (1 + pattern[:, steps % 7] + noise)
    if kind == "counts":
        values = random.poisson(np.maximum(values / 40, 0))
    times = pd.date_range("2022-01-01", periods=len(steps))
    ids = np.arange(series).repeat(len(steps))
    return pd.DataFrame({"unique_id": ids, "ds": np.tile(times, series), "y": values.ravel()})


def advice(model: str, seeds: int) -> None:
    for kind in "steady", "wandering", "counts":
        for series in 1, 20:
            first_advised: dict[str, list[int | None]] = {"none": [], "noise": []}
            for seed in range(seeds):
                table = generated(series, seed, kind)
                weeks = (table.ds - table.ds.min()).dt.days.sub(TRAINED_DAYS) // 7
                trained = zoo.train(table[weeks < 0], model=model, horizon=HORIZON)
                for change in first_advised if kind != "counts" else ["none"]:
                    later = generated(series, seed, kind, change)[weeks >= 0]
                    first_advised[change].append(_first_advice(trained, later.groupby(weeks)))
            print(json.dumps({"kind": kind, "series": series, "day of the first advice": first_advised}))


def _first_advice(run: zoo.Run, weeks: "pd.api.typing.DataFrameGroupBy") -> int | None:
    for week, rows in weeks:
        result = zoo.update(rows, run)
        if result.retrain:
            return 7 * (int(week) + 1)
        run = result.run
    return None


def speed(model: str) -> None:
    table = generated(1_000, 0, "steady", days=20)
    days = (table.ds - table.ds.min()).dt.days - TRAINED_DAYS
    with tempfile.TemporaryDirectory() as scratch:
        run, file, walls, cpus = Path(scratch, "run"), Path(scratch, "day.csv"), [], []
        zoo.train(table[days < 0], model=model, horizon=14, steps=50, out=run)
        for day in range(20):
            table[days == day].to_csv(file, index=False)
            if day < 15:  # until a whole horizon of forecasts is pending
                zoo.update(file, run)
                continue
            started, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run(["zoo", "update", file, "--run", run], check=True, capture_output=True)
            walls.append(time.perf_counter() - started)
            cpus.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used)
    print(json.dumps({"seconds": np.median(walls), "cpu_seconds": np.median(cpus)}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["year", "advice", "speed"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--model", default="tcn")
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    logging.getLogger("zoo").setLevel(logging.ERROR)
    if given.what == "year":
        year(given.data, given.model)
    elif given.what == "advice":
        advice(given.model, given.seeds)
    else:
        speed(given.model)


if __name__ == "__main__":
    main()
