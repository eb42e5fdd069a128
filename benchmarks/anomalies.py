"""Anomaly detection: event F1 on files of the Numenta Anomaly Benchmark, false events, and speed.

    python benchmarks/anomalies.py nab FOLDER --peers PYTHON
    python benchmarks/anomalies.py false-events
    python benchmarks/anomalies.py speed

FOLDER holds CSV files from github.com/numenta/NAB and a windows.json, as in its labels/combined_windows.json.
PYTHON has scikit-learn. Events are pooled over the files. zoo runs at its defaults; each baseline gets the
threshold that suits the labels best, and the better of two ways to merge flags into events.
"""

import argparse
import logging
import subprocess
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import zoo
from zoo.api.detect import Detection
from zoo.tasks.detect.labels import Tally
from zoo.tasks.detect.points import ONGOING, SCORE, ScoredPoints

Z_WINDOWS = (24, 100, 288, 1000, 2304)
FOREST_WINDOWS = (1, 4, 16)


def total(tallies: Iterable[Tally]) -> Tally:
    return Tally(*np.sum([*tallies], axis=0).tolist())


def tally(found: Detection, score: np.ndarray, threshold: float) -> Tally:
    """With another method's scores in place of zoo's."""
    details = np.zeros_like(found.points.details)
    details[:, 0, SCORE], details[:, 0, ONGOING] = score, 1
    points = replace(found.points, details=details, alarm=found.points.alarm.replace(threshold=threshold))
    return found.spans.tally(points)


def without_gaps(found: Detection) -> ScoredPoints:
    """NAB labels no gap in the readings, and no baseline can flag one."""
    details = np.where(np.isnan(found.points.panel.target)[..., None], np.nan, found.points.details)
    return replace(found.points, details=details)


def best(files: list[Detection], scores: list[np.ndarray], whole: bool) -> Tally:
    """Over one threshold for all the files."""
    scores = [
        np.where(whole | np.isfinite(found.points.score[:, 0]), score, np.nan)
        for found, score in zip(files, scores, strict=True)
    ]
    tallies = [
        total(
            tally(found, score * (holds_open | (score > threshold)), threshold)
            for found, score in zip(files, scores, strict=True)
        )
        for threshold in np.nanquantile(np.concatenate(scores), 1 - np.geomspace(3e-5, 0.1, 120))
        for holds_open in (
            False,
            True,
        )  # whether a score near the threshold keeps an event open, as zoo's does
    ]
    return max(tallies, key=lambda found: found.scores()["f1"] or 0)


def rolling_z(values: np.ndarray, window: int) -> np.ndarray:
    before = pd.Series(values).shift().rolling(window, min_periods=8)
    return np.abs((values - before.mean()) / (before.std() + 1e-9)).to_numpy()


def forest(python: Path, series: list[np.ndarray]) -> dict[int, list[np.ndarray]]:
    with tempfile.TemporaryDirectory() as scratch:
        given, scored = Path(scratch, "series.npz"), Path(scratch, "scores.npz")
        np.savez(given, *series)
        subprocess.run(
            [python, Path(__file__).parent / "peers" / "forest.py", given, scored, *map(str, FOREST_WINDOWS)],
            check=True,
        )
        return dict(zip(FOREST_WINDOWS, map(list, zip(*np.load(scored).values(), strict=True)), strict=True))


def show(name: str, found: Tally) -> None:
    figures = "  ".join(f"{key} {value or 0:.3f}" for key, value in found.scores().items())
    print(
        f"{name:32} {figures}  ({found.right}/{found.events} events, {found.found}/{found.windows} windows)"
    )


def nab(folder: Path, peers: Path) -> None:
    for seed in range(3):
        files = [
            zoo.detect(path, windows=folder / "windows.json", seed=seed) for path in folder.glob("*.csv")
        ]
        show(f"zoo, seed {seed}", total(found.spans.tally(found.points) for found in files))
        show(
            "  without its events for gaps", total(found.spans.tally(without_gaps(found)) for found in files)
        )
    series = [found.points.panel.target[:, 0] for found in files]
    baselines = {f"z-score over {window}": [rolling_z(y, window) for y in series] for window in Z_WINDOWS}
    baselines |= {f"forest on {width}": scores for width, scores in forest(peers, series).items()}
    for name, scores in baselines.items():
        show(f"{name}, same points", best(files, scores, whole=False))
        show(f"{name}, whole files", best(files, scores, whole=True))


def hourly(noise: np.ndarray) -> pd.DataFrame:
    values = 100 + 10 * np.sin(np.arange(len(noise)) * np.pi / 12) + noise
    return pd.DataFrame({"ds": pd.date_range("2010-01-01", periods=len(noise), freq="h"), "y": values})


def false_events(learned: int = 3_000, fresh: int = 100_000, seeds: int = 3) -> None:
    """Learn from the start of a clean series, and count the events in the much longer rest."""
    size = learned + fresh
    noises = {
        "normal": lambda random: random.normal(size=size),
        "autocorrelated": lambda random: np.convolve(random.normal(size=size), 0.8 ** np.arange(50))[:size],
        "Student's t(5)": lambda random: random.standard_t(5, size),
        "random-walk": lambda random: random.normal(size=size).cumsum(),
    }
    for name, noise in noises.items():
        runs = [
            zoo.detect(hourly(noise(np.random.default_rng(seed))), learn_from=learned / size)
            for seed in range(seeds)
        ]
        for rate in 1e-3, 1e-4:
            events = sum(int((found.at(rate).points.events.first >= learned).sum()) for found in runs)
            print(f"{name} noise, rate {rate:g}: {events / (seeds * fresh * rate):.2f} of the budget")


def speed(rows: int = 500_000) -> None:
    """A saved scorer on a long table, and its graph on one point."""
    noise = np.random.default_rng(0).normal(size=rows)
    run, table = zoo.detect(hourly(noise[:5_000])).run, hourly(noise)
    request = {"history": table.y.to_numpy()[None, : run.signature.context], "value": np.array([100.0])}
    jobs = {
        "a row of a table": (lambda: zoo.detect(table, run=run).table, rows),
        "one point through the graph": (lambda: [run.predictor.engine(request) for _ in range(500)], 500),
    }
    for name, (job, count) in jobs.items():
        job()
        wall, cpu = time.perf_counter(), time.process_time()
        job()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{name}: {wall / count * 1e6:.1f} microseconds, {cpu / count * 1e6:.1f} of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    labelled = commands.add_parser("nab")
    labelled.add_argument("folder", type=Path)
    labelled.add_argument("--peers", type=Path, required=True)
    labelled.set_defaults(job=nab)
    commands.add_parser("false-events").set_defaults(job=false_events)
    commands.add_parser("speed").set_defaults(job=speed)
    given = vars(parser.parse_args())
    logging.getLogger("zoo").setLevel(logging.ERROR)
    given.pop("job")(**given)


if __name__ == "__main__":
    main()
