"""How long reading takes: a large Parquet file, tables of several kinds, and one small series in and out.

    python benchmarks/reading.py [--series 100000] [--steps 100]

Each large file is read in a fresh process, whose time and peak memory include importing zoo and polars.
The kinds are timed in seconds of CPU. With another version of zoo on PYTHONPATH, it times that one.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from zoo.data.options import DataOptions
from zoo.data.output import to_table
from zoo.data.reading import Upload, read, read_as

READ = """
import re, sys, time
start = time.perf_counter()
from zoo.data.options import DataOptions
from zoo.data.reading import read
read(sys.argv[1], DataOptions())
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e6
print(f"{time.perf_counter() - start:.2f} s, {time.process_time():.2f} s of CPU, {peak:.2f} GB")
"""


def table(series: int, steps: int, step: str = "D") -> pl.DataFrame:
    ids = pl.Series([f"item-{number}" for number in range(series)]).gather(np.arange(series).repeat(steps))
    days = np.datetime64("2020-01-01", "us") + np.tile(np.arange(steps), series) * np.timedelta64(1, step)
    return pl.DataFrame({"unique_id": ids, "ds": days, "y": np.random.default_rng(0).random(series * steps)})


def large(series: int, steps: int) -> None:
    frame = table(series, steps)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        for order, rows in ("in order", frame), ("shuffled", frame.sample(fraction=1, shuffle=True, seed=0)):
            rows.write_parquet(path)
            print(f"{len(rows):,} rows in {series:,} series, {order}: ", end="", flush=True)
            subprocess.run([sys.executable, "-c", READ, path], check=True)


def kinds() -> None:
    chance, daily = np.random.default_rng(0), table(10_000, 100)
    hourly = table(1000, 2000, "h")
    sales = hourly.with_columns(
        ds=hourly["ds"].to_numpy() + chance.integers(3600, size=len(hourly)).astype("m8[s]")
    )
    dates = table(2000, 100).with_columns(pl.col("ds").dt.date())
    german = dates.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    summed = {"freq": "1d", "aggregate": "sum"}
    for name, source, options in (
        ("1M rows in 10,000 series", daily, {}),
        ("1M rows in 100,000 series", table(100_000, 10), {}),
        ("1M rows, shuffled", daily.sample(fraction=1, shuffle=True, seed=0), {}),
        ("1M rows, less a tenth", daily.filter(chance.random(len(daily)) > 0.1), {}),
        ("1M rows on weekdays", table(10_000, 140).filter(pl.col("ds").dt.weekday() < 6), {}),
        ("2M hours summed by day", hourly, summed),
        ("2M transactions summed by day", sales, summed),
        ("200,000 lines of CSV", Upload("a.csv", dates.write_csv().encode()), {}),
        ("The same, quoted", Upload("a.csv", dates.write_csv(quote_style="always").encode()), {}),
        ("The same, in German", Upload("a.csv", german.encode()), {}),
    ):
        once = partial(read, source, DataOptions.parse(options))
        print(f"{name}: {min(timeit.repeat(once, timer=time.process_time, number=1)) * 1000:.0f} ms of CPU")


def small(frame: object, name: str) -> None:
    schema = read(frame, DataOptions()).schema
    series, steps, columns = (
        np.zeros(24, int),
        np.arange(24),
        dict.fromkeys(("forecast", "q0.1", "q0.9"), np.ones(24)),
    )
    seconds = timeit.repeat(
        lambda: to_table(read_as(frame, schema), series, steps, columns, frame), number=20, repeat=50
    )
    print(f"One series of 200 rows, {name} in and out: {min(seconds) / 20 * 1000:.3f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()
    small(table(1, 200), "polars")
    small(table(1, 200).to_pandas(), "pandas")
    kinds()
    for count in arguments.series // 10, arguments.series:
        large(count, arguments.steps)
