"""Tables in, forecast tables out, around a graph that only knows tensors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from zoo.data.future import template
from zoo.data.hierarchy import at_one_time, has_totals
from zoo.data.ingest.table import as_label
from zoo.data.options import FileOptions
from zoo.data.output import target_column, to_table
from zoo.data.panel import Panel
from zoo.data.ranges import refuse_unit_slips, untrained_values
from zoo.data.reading import read_as
from zoo.data.windows import Windows
from zoo.messages import InputError, listed, log
from zoo.runtime import finishing
from zoo.runtime.components import PREFIX, with_components
from zoo.runtime.forecast_plan import ForecastPlan, plan_forecast, steps_ahead
from zoo.runtime.inputs import codes, joined, run_windows
from zoo.runtime.limits import limits
from zoo.runtime.options import ForecastOptions
from zoo.runtime.reconciliation import reconcile_windows, run_hierarchy
from zoo.runtime.signature import Arrays, Engine, Signature
from zoo.runtime.totals import UNRECONCILED

DEFAULTS = ForecastOptions()


@dataclass(frozen=True)
class Forecast:
    """The rows of a forecast as arrays, with the panel that they follow."""

    panel: Panel
    series: np.ndarray
    steps: np.ndarray
    columns: dict[str, np.ndarray]
    cumulative: bool = False

    def table(self, like: object = None) -> Any:
        """The rows as a pandas table if `like` is one, or else as a polars table."""
        return to_table(self.panel, self.series, self.steps, self.columns, like)

    def where(self, chosen: np.ndarray) -> "Forecast":
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return replace(self, series=self.series[chosen], steps=self.steps[chosen], columns=columns)

    def against(self, other: "Forecast") -> "Forecast":
        """With the `other` forecast of each row as `against`, and the difference from it as `effect`."""
        theirs = dict(zip(other._row_keys(), other.columns["forecast"], strict=True))
        against = np.array([theirs.get(key, np.nan) for key in self._row_keys()])
        if "new" in self.columns:  # a product that the other plan does not launch sells nothing there
            against[self.columns["new"] & np.isnan(against)] = 0
        added = {"against": against, "effect": self.columns["forecast"] - against}
        return replace(self, columns=self.columns | added)

    def _row_keys(self) -> Iterator[tuple[Any, ...]]:
        ids = np.array([as_label(name) for name in self.panel.ids], object)[self.series]
        times = self.panel.times(self.series, self.steps).view(np.int64)
        return zip(ids, times.tolist(), self.columns.get("target", ids), strict=True)

    def describe(self) -> str:
        times, grid = self.panel.times(self.series, self.steps), self.panel.schema.grid
        span = f"from {grid.show(times.min())} to {grid.show(times.max())}"
        text = f"Forecast {len(np.unique(self.series)):,} series {span}."
        if "calibrated" in self.columns:
            text += (
                " Past the trained horizon, forecasts were fed back in and the intervals are not calibrated."
            )
        return text


def quantile_columns(levels: tuple[float, ...], point: str) -> dict[str, int]:
    """Each column's place among the levels. The median has none where it is the forecast."""
    return {f"q{level}": index for index, level in enumerate(levels) if level != 0.5 or point != "median"}


class Predictor:
    """Reads tables as a run's own was read, and forecasts them with its graph."""

    def __init__(self, signature: Signature, engine: Engine) -> None:
        self.signature, self.engine = signature, engine

    def read(self, source: Any, options: FileOptions = DEFAULTS) -> Panel:
        panel = read_as(source, self.signature.table, options, need_target=self.signature.reads_history)
        for note in panel.notes:
            log.info(note)
        self.admit(panel)
        if getattr(options, "origin", None) is None:  # otherwise only what comes before it counts
            refuse_unit_slips(self.signature.ranges, panel, self.signature.context)
        return panel

    def admit(self, panel: Panel) -> None:
        """Sees each table once it is read. The server refuses one that is too large."""

    def forecast(self, panel: Panel, options: ForecastOptions = DEFAULTS, future: Any = None) -> Forecast:
        self.signature.require("forecast")
        covered = plan_forecast(self.signature, panel, options, future)
        for note in covered.panel.notes[len(panel.notes) :]:
            log.info(note)
        if future is not None or options.origin is not None:
            refuse_unit_slips(self.signature.ranges, covered.panel, self.signature.context)
        for note in untrained_values(self.signature.ranges, covered.panel):
            log.warning(note)
        self._note_new_categories(covered.panel)
        return self.forecast_plan(covered, options)

    def template(self, panel: Panel, options: ForecastOptions = DEFAULTS) -> Forecast:
        """The rows of known-ahead covariates that a forecast of this panel needs."""
        panel = at_one_time(panel) if self.signature.totals else panel
        return Forecast(panel, *template(panel, steps_ahead(self.signature, panel, options)))

    def forecast_plan(self, covered: ForecastPlan, options: ForecastOptions) -> Forecast:
        """The rows that a plan covers."""
        panel, windows, wanted = covered.panel, covered.windows, covered.wanted
        horizon = wanted.shape[1]
        self._check_holidays(panel, windows, horizon)
        outputs = self.predict(panel, windows, horizon, options.components)
        levels = self.signature.levels if options.quantiles is None else options.quantiles
        outputs = finishing.finished(self.signature, covered, outputs, levels)
        self._blank_unseen(panel, windows, outputs)
        rows = self._rows(covered, outputs, levels)
        return rows if wanted.all() else rows.where(wanted.repeat(panel.target.shape[1]))

    def predict(
        self, panel: Panel, windows: Windows, horizon: int | None = None, components: bool = False
    ) -> Arrays:
        """The graph's outputs for each window, over `horizon` steps; reconciled, if the panel has totals."""
        signature = self.signature
        signature.require("forecast")
        trained = signature.horizon
        horizon = horizon or trained
        rounds = math.ceil(horizon / trained)
        engine: Engine = self._call if rounds == 1 else partial(self._recurse, rounds=rounds)
        engine = with_components(signature, engine) if components else engine
        summed = bool(signature.totals) and has_totals(panel)
        outputs = (run_hierarchy if summed else run_windows)(
            signature, engine, panel, windows, rounds * trained
        )
        outputs = {name: values[:, :horizon] for name, values in outputs.items()}
        if summed:
            outputs = reconcile_windows(signature, panel, windows, outputs)
        if horizon > trained:
            outputs["calibrated"] = np.broadcast_to(np.arange(horizon) < trained, (len(windows), horizon))
        return outputs

    def _call(self, inputs: Arrays) -> Arrays:
        """Each row's own forecast, also from an exported hierarchy's graph."""
        outputs = self.engine(inputs)
        if UNRECONCILED + "forecast" not in outputs:
            return outputs
        own = (name for name in outputs if name.startswith(UNRECONCILED))
        return {name.removeprefix(UNRECONCILED): outputs[name] for name in own}

    def _recurse(self, inputs: Arrays, rounds: int) -> Arrays:
        context, horizon = self.signature.context, self.signature.horizon
        ahead = [tensor.name for tensor in self.signature.inputs if "n+horizon" in tensor.shape]
        parts: list[Arrays] = []
        history = inputs["history"]
        for done in range(rounds):
            known = {name: inputs[name][:, done * horizon : (done + 1) * horizon + context] for name in ahead}
            part = self._call(inputs | known | {"history": history})
            history = np.concatenate([history, part["forecast"]], axis=1)[:, -context:]
            if "quantiles" in part and done:
                part["quantiles"] = self._widened(inputs["history"], part["forecast"], parts[0], done + 1)
            parts.append(part)
        return joined(parts, axis=1)

    def _widened(self, history: np.ndarray, point: np.ndarray, first: Arrays, rounds: int) -> np.ndarray:
        """The graph takes fed-back values for facts, so the first round's last interval is grown instead."""
        gaps = (first["quantiles"] - first["forecast"][..., None])[:, -1:]
        wide = point[..., None] + gaps * np.sqrt(rounds)
        own = np.concatenate([first["quantiles"], np.broadcast_to(point[..., None], wide.shape)], axis=1)
        return np.clip(wide, *limits(self.signature, history, own))

    def _blank_unseen(self, panel: Panel, windows: Windows, outputs: Arrays) -> None:
        """Without a single reading the graph can only give the training mean, which is no forecast."""
        context = self.signature.context
        if not np.isnan(panel.target).any() or not self.signature.reads_history:
            return
        unseen = np.isnan(windows.gather(panel, panel.target, context, 0)).all(axis=1)
        if unseen.any():
            names = listed(panel.ids[windows.series[unseen.any(axis=1)]])
            log.warning(
                f"A target of {names} has no reading in the last {context} steps, so its forecast is empty."
            )
            for values in (values for values in outputs.values() if values.dtype.kind == "f"):
                (values.swapaxes(1, 2) if unseen.shape[1] > 1 else values[:, None])[unseen] = np.nan

    def _rows(self, covered: ForecastPlan, outputs: Arrays, levels: tuple[float, ...]) -> Forecast:
        panel = finishing.real_history(self.signature, covered)
        windows, targets = covered.windows, self.signature.table.targets
        ahead = np.arange(outputs["forecast"].shape[1]).repeat(len(targets))
        series, steps = windows.series.repeat(len(ahead)), (windows.origins[:, None] + ahead).ravel()
        columns = target_column(targets, len(series))
        columns["forecast"] = outputs["forecast"].ravel()
        for name, index in quantile_columns(levels, self.signature.point).items():
            columns[name] = outputs["quantiles"][..., index].ravel()
        if levels and "calibrated" in outputs:
            columns["calibrated"] = outputs["calibrated"].repeat(len(targets))
        if covered.new:
            columns["new"] = outputs["new"].repeat(len(ahead))
        columns |= {name: values.ravel() for name, values in outputs.items() if name.startswith(PREFIX)}
        return Forecast(panel, series, steps, columns, self.signature.cumulative)

    def _note_new_categories(self, panel: Panel) -> None:
        for tensor in self.signature.inputs:
            if tensor.column in panel.labels:
                labels = panel.labels[tensor.column][1:]
                if len(new := labels[codes(tensor, labels) == 0]):
                    log.info(
                        f"{tensor.column} has values that training did not meet, "
                        f"taken as unknown: {listed(new)}."
                    )

    def _check_holidays(self, panel: Panel, windows: Windows, horizon: int) -> None:
        if last := self.signature.holidays_until:
            end = np.datetime64(f"{last + 1}-01-01", "s").astype(np.int64)
            if panel.wall_seconds(windows.series, windows.origins + horizon - 1).max() >= end:
                raise InputError(
                    f"This run knows holidays until the end of {last}. Train it again on newer data."
                )
