"""The pages and pictures of `backtest`, `compare` and `explain`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zoo.metrics import HEADINGS
from zoo.report import accuracy
from zoo.report.chart import BLUE, GREY, INK, shortened
from zoo.report.image import figure_at
from zoo.report.page import Alert, Section, Table, render
from zoo.report.scorecard import Scorecard

MAX_BARS = 30


def backtest_report(card: Scorecard, notes: Sequence[str]) -> bytes:
    errors = Section("Accuracy", [*notes[1:], accuracy.error_table(card)])
    sections = [errors, accuracy.example_section(card), accuracy.step_section(card)]
    return render(f"Backtest of {card.model}", notes[0], accuracy.headline(card), sections)


def leaderboard_table(metric: str, leaderboard: list[dict[str, Any]]) -> Table:
    headings = {"model": "model", metric: HEADINGS[metric], "margin": "noise", "verdict": "against the best"}
    headings |= {name: HEADINGS[name] for name in ("mase", "smape", "mae", "pinball", "coverage")}
    headings |= {"train_seconds": "training, s", "latency_ms": "latency, ms"}
    return Table(list(headings.values()), [[row[name] for name in headings] for row in leaderboard])


def comparison_report(
    card: Scorecard,
    notes: Sequence[str],
    metric: str,
    leaderboard: list[dict[str, Any]],
    failures: dict[str, str],
) -> bytes:
    text = (
        f"Ranked by {HEADINGS[metric]}. Noise is the 95% margin of the difference from the best: a model "
        "that is behind by less may well be as good. Latency is for one series, on one thread of onnxruntime."
    )
    alerts = [Alert(f"{model} failed: {error}") for model, error in failures.items()]
    board = Section("Leaderboard", [text, leaderboard_table(metric, leaderboard), *alerts, *notes[1:]])
    sections = [board, accuracy.step_section(card), accuracy.example_section(card)]
    return render(
        f"{len(leaderboard)} models compared",
        notes[0],
        {"Best": card.model} | accuracy.headline(card),
        sections,
    )


def draw_importances(inputs: list[dict[str, Any]], title: str, path: str | Path) -> None:
    rows = inputs[:MAX_BARS][::-1]
    with figure_at(path, title, 1.4 + 0.32 * len(rows)) as figure:
        axes = figure.subplots()
        axes.barh(
            range(len(rows)),
            [row["rise"] for row in rows],
            xerr=[row["margin"] or 0 for row in rows],
            color=[BLUE if row["verdict"] == "matters" else GREY for row in rows],
            ecolor=INK,
            tick_label=[shortened(row["input"]) for row in rows],
        )
        axes.set_xlabel("Lines are 95% margins. Blue bars stand clear of them.")
