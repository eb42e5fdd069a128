"""Event F1 on files of the Numenta Anomaly Benchmark, and the false-alarm rate on clean generated data.

    python benchmarks/anomalies.py FOLDER --peers PYTHON

FOLDER holds CSV files from github.com/numenta/NAB and a windows.json, as in its labels/combined_windows.json.
PYTHON has scikit-learn. Events are pooled over the files. zoo runs at several rates; the baselines get the
threshold that suits the labels best, and the better of two ways to merge flags into events.
They are judged both on whole files and on the points that zoo scores.
"""

import argparse
import logging
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import zoo
from zoo.evaluation.detection import Detection
from zoo.evaluation.labelled_windows import Spans, Tally, read_spans
from zoo.runtime.anomalies.judging import CALM

RATES = (3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5)
Z_WINDOWS = (24, 100, 288, 1000, 2304)
FOREST_WINDOWS = (1, 4, 16)
Files = list[tuple[Detection, Spans]]


def total(tallies: Iterable[Tally]) -> Tally:
    return Tally(*np.sum([*tallies], axis=0).tolist())


def best(files: Files, scores: list[np.ndarray], whole: bool) -> Tally:
    """Over one threshold for all the files."""
    scores = [
        np.where(whole | np.isfinite(found.flags.score), score[:, None], np.nan)
        for (found, _), score in zip(files, scores, strict=True)
    ]
    tallies = [
        total(
            spans.tally(replace(found.flags, score=score * unit, anomaly=score > threshold))
            for (found, spans), score in zip(files, scores, strict=True)
        )
        for threshold in np.nanquantile(np.concatenate(scores), 1 - np.geomspace(3e-5, 0.1, 120))
        # No step keeps an event open; or those at 60% of the threshold do, as with zoo's.
        for unit in (1e-12, CALM / (0.6 * threshold))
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


def compare(files: Files, peers: Path) -> None:
    for rate in RATES:
        show(f"zoo at a rate of {rate:g}", total(spans.tally(found.at(rate).flags) for found, spans in files))
    series = [found.flags.panel.target[:, 0] for found, _ in files]
    baselines = {f"z-score over {window}": [rolling_z(y, window) for y in series] for window in Z_WINDOWS}
    baselines |= {f"forest on {width}": scores for width, scores in forest(peers, series).items()}
    for name, scores in baselines.items():
        show(f"{name}, same points", best(files, scores, whole=False))
        show(f"{name}, whole files", best(files, scores, whole=True))


def false_alarms(seed: int, length: int = 20_000, fresh: int = 100_000) -> None:
    """Train on one hourly series, and count the flags on a much longer stretch that follows it."""
    random, hours = np.random.default_rng(seed), np.arange(length + fresh)
    white = random.normal(size=len(hours))
    noises = {
        "normal": white,
        "autocorrelated": np.convolve(white, 0.8 ** np.arange(50))[: len(hours)],
        "Student's t(5)": random.standard_t(5, len(hours)),
        "random-walk": random.normal(size=len(hours)).cumsum(),
    }
    for name, noise in noises.items():
        values = 100 + 10 * np.sin(hours * 2 * np.pi / 24) + noise
        table = pd.DataFrame({"ds": pd.date_range("2010-01-01", periods=len(hours), freq="h"), "y": values})
        found = zoo.detect(table[:length], seed=seed)
        later = zoo.detect(table[length:], run=found.base).scored.score[1_000:]
        ratios = (
            f"{rate:g}: {np.mean(later > found.at(rate).alarm.threshold) / rate:.2f}"
            for rate in (0.01, 0.001)
        )
        print(f"False alarms over those asked for, {name} noise:", *ratios, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    logging.getLogger("zoo").setLevel(logging.ERROR)
    files = []
    for path in sorted(given.folder.glob("*.csv")):
        found = zoo.detect(path, seed=given.seed)
        files.append((found, read_spans(given.folder / "windows.json", found.flags.panel, path)))
    compare(files, given.peers)
    false_alarms(given.seed)


if __name__ == "__main__":
    main()
