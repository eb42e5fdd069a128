"""The tables of errors that a backtest and a scored forecast file share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from zoo import metrics
from zoo.data.hierarchy import LEVEL, has_totals, id_parts
from zoo.data.ingest.cells.names import plain
from zoo.data.ingest.table import as_label
from zoo.data.output import series_table, target_column
from zoo.data.panel import Panel
from zoo.evaluation.tables import Columns, plain_table, records
from zoo.messages import unknown
from zoo.report.result import Result
from zoo.report.scorecard import Scorecard
from zoo.runtime.manifest import Scores
from zoo.types import Frame_co

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Accuracy(Result, Generic[Frame_co]):
    """Forecasts beside what happened. Its tables are of the kind that the data was."""

    card: Scorecard = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    """What was tested, and then whatever qualifies the figures."""
    like: object = field(repr=False)

    @cached_property
    def overall(self) -> dict[str, Scores]:
        """Each metric, for each model and for seasonal naive."""
        return {model: self.card.overall(model) for model in self.card.forecasts}

    def by(self, column: str) -> Frame_co:
        """A table of errors for each model and each value of a column.

        Args:
            column: An id or static column, or `step`, `series`, `target`, or with totals `level`.

        Returns:
            A row for each model and value, with a column for each metric.

        Example:
            >>> zoo.backtest("sales.csv", model="ets").by("shop")
        """
        usual = {"step": self.by_step, "series": self.by_series, "target": self.by_target}
        return usual[column]() if column in usual else plain_table(self._by_column(column), self.like)

    def by_step(self) -> Frame_co:
        """A row for each model and step."""
        return plain_table(self._stacked(self.card.by_step, step=self.card.steps), self.like)

    def by_target(self) -> Frame_co:
        """A row for each model and target."""
        targets = np.array(self.card.panel.schema.targets)
        return plain_table(self._stacked(self.card.by_target, target=targets), self.like)

    def by_series(self) -> Frame_co:
        """A row for each model, series and target."""
        card = self.card
        series = np.tile(card.series.repeat(card.actual.shape[2]), len(card.forecasts))
        columns = self._stacked(card.by_series, **self._targets(len(card.series)))
        return series_table(card.panel, series, columns, self.like)

    def figures(self, by: str | None = None) -> dict[str, Any]:
        """What `--json` prints: the errors overall, by step, target and series, and `by` another column."""
        card, targets = self.card, self.card.panel.schema.targets
        ids = np.array([as_label(name) for name in card.panel.ids[card.series]]).repeat(len(targets))
        tables = {
            "by_step": self._stacked(card.by_step, step=card.steps),
            "by_target": self._stacked(card.by_target, target=np.array(targets)),
            "by_series": self._stacked(card.by_series, unique_id=ids, **self._targets(len(card.series))),
        }
        for column in filter(None, [LEVEL if has_totals(card.panel) else None, by]):
            if f"by_{column}" not in tables:
                tables[f"by_{column}"] = self._by_column(column)
        found = {name: records(columns) for name, columns in tables.items()}
        return self._about() | {"notes": list(self.notes), "overall": self.overall} | found

    def _about(self) -> dict[str, Any]:
        return {"model": self.card.model, "series": len(self.card.series), "windows": len(self.card.windows)}

    def _by_column(self, column: str) -> Columns:
        card = self.card
        # The errors of a region's total and of its series are on different scales, so levels stay apart.
        names = [LEVEL, column] if has_totals(card.panel) else [column]
        columns = dict(series_labels(card.panel, name) for name in names)
        codes = np.stack([np.unique(labels, return_inverse=True)[1] for labels in columns.values()], axis=1)
        _, firsts, groups = np.unique(
            codes[card.windows.series], return_index=True, return_inverse=True, axis=0
        )
        order = np.argsort(firsts)  # as the data has them
        series = card.windows.series[firsts[order]].repeat(card.actual.shape[2])
        keys = {name: labels[series] for name, labels in columns.items()} | self._targets(len(order))
        return self._stacked(lambda model: card.by_group(model, np.argsort(order)[groups.ravel()]), **keys)

    def _stacked(self, scored: Callable[[str], Columns], /, **keys: np.ndarray) -> Columns:
        """The columns of a table with a block of rows for each model."""
        found = {model: scored(model) for model in self.card.forecasts}
        blank = np.full(found[self.card.model]["mae"].size, np.nan)
        columns = {"model": np.array(list(found)).repeat(len(blank))}
        for name, values in keys.items():
            taken = name == "model" or name in metrics.HEADINGS  # a car maker's data has a `model` too
            columns[name + "_" * taken] = np.tile(values, len(found))
        return columns | {
            name: np.concatenate([figures.get(name, blank).ravel() for figures in found.values()])
            for name in metrics.HEADINGS
        }

    def _targets(self, groups: int) -> Columns:
        targets = self.card.panel.schema.targets
        return target_column(targets, groups * len(targets))

    @property
    def _title(self) -> str:
        return f"{type(self).__name__} of {self.card.model}"

    def _page(self) -> bytes:
        from zoo.report.judging import accuracy_report

        levels = records(self._by_column(LEVEL)) if has_totals(self.card.panel) else []
        return accuracy_report(self._title, self.card, self.notes, levels)

    def _draw(self, path: str | Path | None) -> "Figure":
        """A typical series, the best and the worst."""
        from zoo.report.accuracy import examples
        from zoo.report.image import draw_charts

        return draw_charts(examples(self.card), path, self._title)


def series_labels(panel: Panel, column: str) -> tuple[str, np.ndarray]:
    """The id, level or static column of this name, and its text in each series."""
    columns = id_parts(panel) | ({LEVEL: panel.keys[LEVEL]} if has_totals(panel) else {})
    for name in (covariate.name for covariate in panel.schema.having("static")):
        columns.setdefault(name, panel.decode(name, panel.covariates[name]))
    for name, values in columns.items():
        if plain(name) == plain(column):
            return name, np.array(["" if value is None else as_label(value) for value in values], object)
    raise unknown("id column", column, ["series", "step", "target", *columns])
