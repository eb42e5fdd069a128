"""Stretches of time that are known to be anomalous, and how well events match them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zoo import metrics
from zoo.data.future import between
from zoo.data.ingest import columns
from zoo.data.ingest.files.content import load
from zoo.data.ingest.remote import fetch
from zoo.data.ingest.sources import as_table
from zoo.data.ingest.table import Table, as_label
from zoo.data.options import FileOptions
from zoo.data.panel import Panel
from zoo.messages import InputError, listed
from zoo.runtime.manifest import Scores
from zoo.tasks.detect.points import ScoredPoints
from zoo.urls import without_credentials

MAX_WINDOWS = 10_000


class Tally(NamedTuple):
    events: int
    right: int
    windows: int
    found: int

    def scores(self) -> Scores:
        precision, recall = (
            metrics.ratio(np.array(part), np.array(whole))
            for part, whole in ((self.right, self.events), (self.found, self.windows))
        )
        f1 = 2 * precision * recall / (precision + recall) if self.right else 0
        return {"precision": metrics.figure(precision), "recall": metrics.figure(recall), "f1": float(f1)}


@dataclass(frozen=True)
class Spans:
    """For each labelled window, the panel's rows that lie in it."""

    rows: list[np.ndarray]

    def tally(self, points: ScoredPoints) -> Tally:
        """An event matches a window that holds its start or its peak, so a long one cannot claim all."""
        events = points.events
        right, found = np.zeros(len(events), bool), 0
        for rows in self.rows:
            matches = np.isin(events.first, rows) | np.isin(events.peak, rows)
            right, found = right | matches, found + int(matches.any())
        return Tally(len(events), int(right.sum()), len(self.rows), found)

    def unscored(self, points: ScoredPoints) -> int:
        return sum(bool(np.isnan(points.score[rows]).all()) for rows in self.rows)


def file_name(source: Any) -> str | None:
    """The last part of a path or a URL, without credentials. A table in memory has none."""
    return Path(without_credentials(source)).name if isinstance(source, str | Path) else None


def read_spans(source: Any, panel: Panel, data: Any, wide: bool = False) -> Spans:
    """From a table of `start`, `end` and any `unique_id`; pairs of times; or JSON of pairs by file."""
    if (file_name(source) or "").lower().endswith(".json"):
        source = _from_json(fetch(source, None), file_name(data))
    if isinstance(source, list | tuple) and not any(isinstance(row, dict) for row in source):
        if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in source):
            raise InputError("Each labelled window should be a pair of times: its start and its end.")
        windows = [(None, *pair) for pair in source]
    else:
        windows = _from_table(as_table(source, FileOptions()), panel)
    if len(windows) > MAX_WINDOWS:
        raise InputError(f"There are {len(windows):,} labelled windows, and the limit is {MAX_WINDOWS:,}.")
    places = {as_label(name): place for place, name in enumerate(panel.ids)}
    places = dict.fromkeys(panel.schema.targets, 0) if wide else places
    spans = []
    for number, (name, start, end) in enumerate(windows, 1):
        if name is not None and name not in places:
            raise InputError(
                f"Labelled window {number} is for the series {name!r}, but the data has {listed(places)}."
            )
        if start is None or end is None:
            raise InputError(f"Labelled window {number} lacks its start or its end.")
        first, stop = panel.offsets[[0, -1] if name is None else [places[name], places[name] + 1]]
        rows = np.arange(first, stop)
        series = panel.offsets.searchsorted(rows, side="right") - 1
        spans.append(rows[between(panel, series, rows - panel.offsets[series], start, end)])
    return Spans(spans)


def _from_json(path: str | Path, data_name: str | None) -> Any:
    try:
        found = json.loads(load(path).content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read the labelled windows in {path}: {error}") from None
    if not isinstance(found, dict):
        return found if isinstance(found, list) else [found]
    named = [windows for name, windows in found.items() if Path(name).name == data_name]
    if len(named) != 1 or not isinstance(named[0], list):
        raise InputError(
            f"{path} should have one list of windows for {data_name or 'the file'}. It has: {listed(found)}."
        )
    return named[0]


def _from_table(table: Table, panel: Panel) -> list[tuple[Any, ...]]:
    start, end = columns.resolve(table, ("start", "end"))
    named = next(filter(None, (columns.find(table, name) for name in ("unique_id", *panel.schema.id))), None)
    names = table.text(named) if named else [None] * table.height
    return list(zip(names, table.text(start), table.text(end), strict=True))
