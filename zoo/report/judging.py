"""The pages and pictures of `backtest`, `score`, `compare`, `tune` and `explain`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.metrics import HEADINGS
from zoo.report import accuracy
from zoo.report.chart import BLUE, GREY, INK, Chart, Line, shortened
from zoo.report.image import figure_at
from zoo.report.page import Alert, Section, Table, render
from zoo.report.scorecard import Scorecard
from zoo.report.series_table import series_section, verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_BARS = 30


def accuracy_report(title: str, card: Scorecard, notes: Sequence[str], levels: list[dict[str, Any]]) -> bytes:
    """The page of a backtest or of a scored forecast. `levels` are the errors at each level of any totals."""
    errors = Section("Accuracy", [*notes[1:], accuracy.error_table(card)])
    by_level = (
        [Table([HEADINGS.get(name, name) for name in levels[0]], [[*row.values()] for row in levels])]
        if levels
        else []
    )
    sections = [
        errors,
        Section("By level", by_level),
        series_section(card),
        accuracy.step_section(card),
    ]
    return render(title, notes[0], accuracy.headline(card), sections, verdict(card))


def leaderboard_table(metric: str, leaderboard: list[dict[str, Any]]) -> Table:
    headings = {
        "model": "model",
        metric: HEADINGS[metric],
        "behind": "behind by",
        "margin": "noise",
        "verdict": "against the best",
    }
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
    sections = [board, accuracy.step_section(card), series_section(card)]
    return render(
        f"{len(leaderboard)} models compared",
        notes[0],
        {"Best": card.model} | accuracy.headline(card),
        sections,
        verdict(card, subject=f"the best model, {card.model},"),
    )


def explanation_report(model: str, metric: str, inputs: list[dict[str, Any]], notes: Sequence[str]) -> bytes:
    header = ["input", "role", f"rise in {HEADINGS[metric]}", "percent", "margin", "verdict"]
    table = Table(header, [list(row.values()) for row in inputs])
    section = Section("When one input is shuffled", [table, *notes[1:]])
    return render(f"What {model} relies on", notes[0], {}, [section])


def tuning_report(trials: Sequence[tuple[str, str, float | None]], loss: float, default_loss: float) -> bytes:
    """Each trial is its settings, its state and its loss."""
    facts = {"Best loss": loss, "Loss of the defaults": default_loss, "Trials": len(trials)}
    section = Section(
        "Trials", [trial_chart([trial[2] for trial in trials]), Table(["settings", "state", "loss"], trials)]
    )
    return render(
        "Tuning", "Losses are on the validation windows, which flatter the best trial.", facts, [section]
    )


def trial_chart(losses: Sequence[float | None]) -> Chart:
    x, y = np.arange(len(losses)) + 1, np.array(losses, float)
    lines = [Line("trial", x, y, GREY, dots=True), Line("best so far", x, np.fmin.accumulate(y))]
    return Chart("Validation loss", lines, x_label="trial")


def draw_importances(inputs: list[dict[str, Any]], title: str, path: str | Path | None) -> "Figure":
    bars = [(row["input"], row["rise"], row["margin"], row["verdict"] == "matters") for row in inputs]
    return _draw_bars(bars, title, "Lines are 95% margins. Blue bars stand clear of them.", path)


def draw_leaderboard(metric: str, leaderboard: list[dict[str, Any]], path: str | Path | None) -> "Figure":
    bars = [(row["model"], row[metric] or 0, row["margin"], row["verdict"] != "worse") for row in leaderboard]
    legend = "Lines are the 95% margins of the difference from the best. Grey bars are behind by more."
    return _draw_bars(bars, f"{HEADINGS[metric]} of each model", legend, path)


def _draw_bars(
    bars: list[tuple[str, float, float | None, bool]], title: str, legend: str, path: str | Path | None
) -> "Figure":
    """Each bar is its name, length and margin, and whether it stands out."""
    names, lengths, margins, marked = zip(*bars[:MAX_BARS][::-1], strict=True)
    with figure_at(path, title, 1.4 + 0.32 * len(names)) as figure:
        axes = figure.subplots()
        axes.barh(
            range(len(names)),
            lengths,
            xerr=[margin or 0 for margin in margins],
            color=[BLUE if mark else GREY for mark in marked],
            ecolor=INK,
            tick_label=list(map(shortened, names)),
        )
        axes.set_xlabel(legend)
    return figure
