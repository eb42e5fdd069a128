"""`chronos` beside the chronos-forecasting package: the same quantiles, and how much sooner.

    python benchmarks/pretrained.py DATA --peer PYTHON [--only agreement|speed]

DATA holds bike_hourly, m3_monthly and m4_hourly as Parquet files. PYTHON has chronos-forecasting.
It exits with 1 if any quantile is further than 1e-3 of its series' scale from the package's.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import zoo
from zoo_models.chronos import checkpoint

HORIZON = 24
LEVELS = [0.01, 0.025, 0.1, 0.5, 0.9, 0.975, 0.99]
TOLERANCE = 1e-3
COVARIATES = {"past": ["hum"], "future": ["temp", "weather"]}
GROUPS = {
    "alone": {"target": ["y"]},
    "covariates": {"target": ["y"], **COVARIATES},
    "two targets": {"target": ["y", "y2"], **COVARIATES},
}


def hourly(table: pd.DataFrame) -> pd.DataFrame:
    """With times that both packages read in the same way."""
    hours = pd.to_timedelta(table.groupby("unique_id").cumcount(), "h")
    return table.assign(ds=pd.Timestamp("2020-01-01") + hours).reset_index(drop=True)


def columns(roles: dict[str, list[str]]) -> list[str]:
    return ["unique_id", "ds", *(name for names in roles.values() for name in names)]


def cases(bikes: pd.DataFrame, alone: bool) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each ends with the horizon's rows."""
    yield "long", bikes[: (9_000 if alone else 2_000) + HORIZON]
    yield "short", bikes[500 : 507 + HORIZON]
    gappy = bikes[3_000 : 3_500 + HORIZON].copy()
    gappy.loc[np.random.default_rng(0).random(len(gappy)) < 0.2, ["y", "y2", "hum"]] = np.nan
    gappy.loc[3_200:3_280, "y"] = np.nan
    gappy.loc[3_499] = bikes.loc[3_499]  # a table's history ends at its last known target
    yield "gappy", gappy
    yield "constant", bikes[: 100 + HORIZON].assign(y=40.0)


def uncalibrated(table: pd.DataFrame, roles: dict[str, Any], context: int) -> zoo.Run:
    """Too few rows to calibrate on, and negative ones, so that nothing is stretched or clipped."""
    few = table[: HORIZON + 3].copy()
    few[roles["target"]] -= 1_000
    few.loc[2 : HORIZON - 2, roles["target"]] = np.nan
    few.loc[HORIZON - 1 : HORIZON, roles["target"]] = np.nan
    if "weather" in few:
        few["weather"] = np.resize(table.weather.unique(), len(few))
    run = zoo.train(few, model="chronos", horizon=HORIZON, context=context, quantiles=LEVELS, **roles)
    assert not run.manifest.summary.calibrated
    return run


def agreement(data: Path, scratch: Path, peer: Callable[..., str]) -> bool:
    bikes = hourly(pd.read_parquet(data / "bike_hourly.parquet"))
    bikes = bikes.assign(y2=bikes.windspeed, weather="kind " + bikes.weathersit.clip(upper=3).astype(str))
    ours = {}
    for group, roles in GROUPS.items():
        table = bikes[columns(roles)]
        run = uncalibrated(table, roles, checkpoint.MAX_CONTEXT if group == "alone" else 2_048)
        for name, rows in cases(bikes, group == "alone"):
            file, history = scratch / f"{name}, {group}.parquet", rows[columns(roles)][:-HORIZON]
            history.to_parquet(file)
            future = None
            if "future" in roles:
                future = rows[["unique_id", "ds", *roles["future"]]][-HORIZON:]
                future.to_parquet(file.with_suffix(".future"))
            ours[file] = history[roles["target"]], run.forecast(history, future)
    peer("answer", *ours)
    gaps = {
        file.stem: gap(*answer, pd.read_parquet(file.with_suffix(".answer"))) for file, answer in ours.items()
    }
    print("Largest gap in any quantile, over the series' standard deviation (its level, if constant)")
    for name, size in gaps.items():
        print(f"  {name:24}{size:.1e}")
    return all(size <= TOLERANCE for size in gaps.values())


def gap(history: pd.DataFrame, ours: pd.DataFrame, theirs: pd.DataFrame) -> float:
    gaps = []
    for target, values in history.items():
        mine = ours[ours.target == target] if "target" in ours else ours
        mine = mine[["forecast" if level == 0.5 else f"q{level}" for level in LEVELS]].to_numpy()
        other = theirs[theirs.target_name == target][list(map(str, LEVELS))].to_numpy()
        gaps.append(np.abs(mine - other).max() / (values.std() or abs(values.mean())))
    return float(np.max(gaps))


def speed(data: Path, scratch: Path, peer: Callable[..., str]) -> None:
    monthly, hours = (pd.read_parquet(data / f"{name}.parquet") for name in ("m3_monthly", "m4_hourly"))
    ids = monthly.unique_id.unique()
    tables = {
        "one short series": monthly[monthly.unique_id == ids[700]],
        "one long series": hours[hours.unique_id == hours.unique_id.iloc[0]],
        "a panel": monthly[monthly.unique_id.isin(ids[::12])],
    }
    files = {name: scratch / f"{name}.parquet" for name in tables}
    for name, table in tables.items():
        hourly(table).to_parquet(files[name])
    short = files["one short series"]
    zoo.train(short, model="chronos", horizon=HORIZON, context=1_024, out=scratch / "run")
    run = zoo.load(scratch / "run")

    print(f"{'Median seconds':52}{'zoo':>8}{'package':>9}{'ratio':>7}")
    for (name, file), theirs in zip(files.items(), peer("time", *files.values()).split(), strict=True):
        table = pd.read_parquet(file)
        series = table.unique_id.nunique()
        ours = median(partial(run.forecast, table), 12 if series == 1 else 3)
        report(f"{name} ({series} by {len(table) // series} steps)", ours, float(theirs))
    command = [Path(sys.executable).with_name("zoo"), "forecast", short, "--run", scratch / "run"]
    ours = median(partial(subprocess.run, command, check=True, capture_output=True), 3)
    report("from starting the command to its answer", ours, median(partial(peer, "forecast", short), 3))


def median(call: Callable[[], object], repeat: int) -> float:
    return float(np.median(timeit.repeat(call, number=1, repeat=repeat)))


def report(name: str, ours: float, theirs: float) -> None:
    print(f"  {name:50}{ours:8.3f}{theirs:9.3f}{theirs / ours:7.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", required=True)
    parser.add_argument("--only", choices=["agreement", "speed"])
    given = parser.parse_args()
    logging.getLogger("zoo").setLevel(logging.ERROR)
    weights = checkpoint.fetch(checkpoint.Settings()).parent

    def peer(job: str, *files: Path) -> str:
        script = Path(__file__).parent / "peers" / "pretrained.py"
        command = [given.peer, script, weights, job, str(HORIZON), *files]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    with tempfile.TemporaryDirectory() as scratch:
        agrees = given.only == "speed" or agreement(given.data, Path(scratch), peer)
        if given.only != "agreement":
            speed(given.data, Path(scratch), peer)
    sys.exit(not agrees)


if __name__ == "__main__":
    main()
