"""How a table was read, and what is in it."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from zoo.atomic import refuse_to_replace
from zoo.data.ingest.table import as_label
from zoo.data.ingest.warnings import correlation
from zoo.data.large import streaming
from zoo.data.options import DataOptions
from zoo.data.output import check_suffix, long_table, write_table
from zoo.data.panel import Panel
from zoo.data.reading import read
from zoo.data.schema import Covariate
from zoo.data.seasons import find_seasons
from zoo.keywords import DataKeywords
from zoo.metrics import figure
from zoo.report.result import Result
from zoo.types import Data

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from zoo.report.chart import Chart

MAX_ROWS = 1_000_000  # outliers and relations are measured on whole series, up to about this many rows
OUTLIER_REACH = 3  # in spans from the 10th to the 90th percentile


class Inspection(dict[str, Any], Result):
    """The result of `zoo.inspect`: a dict of `notes`, `columns`, `frequency`, `gaps`, `targets` and more."""

    def __init__(self, figures: dict[str, Any], sample: Panel, outliers: np.ndarray) -> None:
        super().__init__(figures)
        self._sample, self._outliers = sample, outliers

    def figures(self) -> dict[str, Any]:
        return dict(self)

    def _page(self) -> bytes:
        from zoo.report.page import Section, Table, render

        def table(rows: list[dict[str, Any]]) -> list[Table]:
            header = [name for name in rows[0] if name != "worst_outliers"] if rows else []
            return [Table(header, [[row[name] for name in header] for row in rows])] if rows else []

        facts = {name.capitalize(): self[name] for name in ("series", "rows", "frequency")}
        sections = [
            Section("How it was read", self["notes"]),
            Section("Targets", table(self["targets"])),
            Section("Covariates", table(self["covariates"])),
            Section("Some series", self._charts()),
        ]
        return render("The data", f"From {self['first_time']} to {self['last_time']}.", facts, sections)

    def _draw(self, path: str | Path | None) -> "Figure":
        from zoo.report.chart import shortened
        from zoo.report.image import draw_charts

        schema = self._sample.schema
        return draw_charts(self._charts(), path, f"{shortened(schema.targets[0])}, {schema.grid}")

    def _charts(self) -> list["Chart"]:
        from zoo.report.inspection import inspection_charts

        return inspection_charts(self._sample, self._outliers)


def inspect(
    data: Data[Any],
    output: Path | str | None = None,
    plot: Path | str | None = None,
    **options: Unpack[DataKeywords],
) -> Inspection:
    """Describe a table as training would read it, without training anything.

    Args:
        data: A path or a table.
        output: A file to write the clean long table to.
        plot: A picture to write, of a few series with their gaps and outliers.
        **options: What the columns mean, such as `id`, `time` and `target`.

    Returns:
        Every guess that was made, and figures on the series, the targets and the covariates.

    Example:
        >>> zoo.inspect("sales.csv")["frequency"]
    """
    output, plot = (None if path is None else Path(path) for path in (output, plot))
    check_suffix(output)
    for path in output, plot:
        refuse_to_replace(path, data)
    panel = read(data, DataOptions.parse(options), keep_empty=True)
    every = math.ceil(len(panel.target) / MAX_ROWS)
    sample = panel.take(np.flatnonzero(panel.lengths)[::every])
    sample = sample.head(sample.lengths)
    outliers = [_outliers(sample, index) for index in range(len(panel.schema.targets))]
    found = Inspection(_figures(panel, sample, outliers), sample, outliers[0])
    if plot is not None:
        found.plot(plot)
    if output is not None:
        write_table(long_table(panel), output)
    return found


def _figures(panel: Panel, sample: Panel, outliers: list[np.ndarray]) -> dict[str, Any]:
    schema, grid, everyone = panel.schema, panel.schema.grid, np.flatnonzero(panel.lengths)
    lengths = panel.lengths[everyone]
    return {
        "notes": list(panel.notes),
        "columns": {"id": list(schema.id), "time": list(schema.time), "target": list(schema.targets)},
        "layout": schema.reading.layout,
        "frequency": str(grid),
        "zone": grid.zone,
        "series": len(panel),
        "rows": int(np.count_nonzero(panel.present)),
        "first_time": grid.show(panel.times(everyone, 0 * lengths).min()),
        "last_time": grid.show(panel.times(everyone, lengths - 1).max()),
        "lengths": {
            "min": int(lengths.min()),
            "median": float(np.median(lengths)),
            "max": int(lengths.max()),
        },
        "gaps": _gaps(panel),
        "future_steps": int((panel.sizes - panel.lengths)[everyone].max()),
        "seasons": {"calendar": list(grid.seasons), "found": list(find_seasons(sample))},
        "sampled_series": len(sample),
        "targets": [
            {"name": name} | _values(panel, sample, index) | _outlier_figures(sample, index, outliers[index])
            for index, name in enumerate(schema.targets)
        ],
        "covariates": [_covariate(sample, covariate) for covariate in schema.covariates],
    }


def _histories(panel: Panel) -> Iterator[Panel]:
    """The histories, a few series at a time, so that a memory-mapped panel is never copied whole."""
    edges = np.flatnonzero(np.diff(np.cumsum(panel.lengths) // MAX_ROWS)) + 1
    for series in np.split(np.arange(len(panel)), edges):
        yield panel.slice(series, np.zeros_like(series), panel.lengths[series])


def _gaps(panel: Panel) -> dict[str, int]:
    count = steps = 0
    for part in _histories(panel):
        count += int(np.count_nonzero(part.present[:-1] & ~part.present[1:]))
        steps += int(np.count_nonzero(~part.present))
    return {"count": count, "steps": steps}


def _values(panel: Panel, sample: Panel, index: int) -> dict[str, Any]:
    """Counts and sizes of one target. The median of streamed data is the sample's."""
    counts, low, high = Counter[str](), np.nan, np.nan
    for part in _histories(panel):
        values = part.target[part.present, index]
        kinds = {"missing": np.isnan(values), "zeros": values == 0, "negatives": values < 0}
        counts.update({name: int(np.count_nonzero(chosen)) for name, chosen in kinds.items()})
        low, high = np.fmin.reduce(values, initial=low), np.fmax.reduce(values, initial=high)
    parts = _histories(panel if len(panel.target) <= streaming.LARGE else sample)
    values = np.concatenate([part.target[part.present, index] for part in parts])
    median = np.nan if np.isnan(values).all() else np.nanmedian(values)
    return {**counts, "min": figure(low), "median": figure(median), "max": figure(high)}


def _outlier_figures(sample: Panel, index: int, outliers: np.ndarray) -> dict[str, Any]:
    series = sample.offsets.searchsorted(outliers[:3], side="right") - 1
    times = sample.times(series, outliers[:3] - sample.offsets[series])
    return {
        "outliers": len(outliers),
        "worst_outliers": [
            {"unique_id": as_label(sample.ids[i]), "ds": sample.schema.grid.show(time), "value": float(value)}
            for i, time, value in zip(series, times, sample.target[outliers[:3], index], strict=True)
        ],
    }


def _outliers(panel: Panel, index: int) -> np.ndarray:
    """The rows that stand far from the median of their five-step neighbourhood, the furthest first."""
    values, series = panel.target[:, index], np.repeat(np.arange(len(panel)), panel.sizes)
    rows = np.flatnonzero(~np.isnan(values))
    if not len(rows):
        return rows
    values, series = values[rows], series[rows]
    first, stop = series.searchsorted(series), series.searchsorted(series, side="right")
    around = np.clip(np.arange(len(rows))[:, None] + np.arange(-2, 3), first[:, None], stop[:, None] - 1)
    distance = np.abs(values - np.median(values[around], axis=1))
    ranked = values[np.lexsort((values, series))]
    low, high = (ranked[first + ((stop - first - 1) * share).astype(int)] for share in (0.1, 0.9))
    reach = np.divide(distance, high - low, out=np.zeros_like(distance), where=high > low)
    far = np.flatnonzero(reach > OUTLIER_REACH)
    return rows[far[np.argsort(-reach[far], kind="stable")]]


def _covariate(panel: Panel, covariate: Covariate) -> dict[str, Any]:
    """Its relation to the first target: within series, or between them if it is static."""
    series = np.repeat(np.arange(len(panel)), panel.sizes)
    values, target = panel.covariates[covariate.name], panel.target[:, 0]
    missing = values == 0 if covariate.categorical else np.isnan(values)
    if covariate.role == "static":
        target, series = _means(target, series), np.zeros(len(panel), int)
    else:
        missing = missing[panel.present]
    if covariate.categorical:
        target = target - _means(target, series)[series]
        relation = correlation(_means(target, values)[values], target, series)
    else:
        relation = correlation(values, target, series)
    return {
        "name": covariate.name,
        "role": covariate.role,
        "categories": len(panel.labels[covariate.name]) - 1 if covariate.categorical else None,
        "missing": int(missing.sum()),
        "correlation": relation,
    }


def _means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    counts = np.bincount(groups, ~np.isnan(values))
    return np.bincount(groups, np.nan_to_num(values)) / np.where(counts > 0, counts, np.nan)
