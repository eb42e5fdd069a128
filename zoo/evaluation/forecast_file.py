"""Read a table of forecasts, whoever made it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from zoo.data.ingest import columns, guessing
from zoo.data.ingest.infer_schema import choose
from zoo.data.ingest.rows import Rows
from zoo.data.ingest.sources import as_table
from zoo.data.ingest.table import Table, as_label
from zoo.data.options import DataOptions, FileOptions
from zoo.data.schema import Schema
from zoo.evaluation.options import ScoreOptions
from zoo.messages import AmbiguousError, InputError

FORECASTS = ("forecast", "yhat", "prediction", "predicted", "fcst", "plan", "budget")
CUTOFFS = ("cutoff", "origin", "issued", "forecastdate")
QUANTILE = re.compile(r"q(0\.\d+)|[pP](\d\d?)")  # q0.1 or p10
BAND = re.compile(r"(.+)-(lo|hi)-([1-9]\d?)")  # as Nixtla's libraries write an interval


@dataclass(frozen=True)
class ForecastFile:
    """A row for each series and time; more of them if there are several cutoffs or targets."""

    rows: Rows
    models: dict[str, str]  # the name of each forecast, and its place in `rows.values`
    quantiles: dict[float, str]  # those of the first

    def labels(self, *names: str) -> np.ndarray | None:
        """For each row, the text in the first column that has one of these plain names."""
        table = self.rows.table
        if not (found := guessing.named(table, names, ())):
            return None
        codes, values = table.coded(found[0])
        texts = np.array([*map(as_label, values), ""], object)[codes]
        return texts if self.rows.origins is None else texts[self.rows.origins]


def open_forecasts(source: Any, options: ScoreOptions) -> Table:
    return as_table(source, FileOptions(sheet=options.forecast_sheet, encoding=options.encoding))


def id_columns(table: Table) -> tuple[str, ...]:
    """The columns that `zoo forecast` writes beside a compound `unique_id`, in the order of its parts."""
    if "unique_id" not in table.columns:
        return ()
    some = np.unique(np.linspace(0, table.height - 1, 20).astype(int))
    parts = list(zip(*(str(name).split("/") for name in table.text("unique_id").gather(some)), strict=False))
    if len(parts) < 2:
        return ()
    columns = {tuple(table.text(name).gather(some)): name for name in table.columns}
    return tuple(columns[part] for part in parts) if columns.keys() >= set(parts) else ()


def target_names(table: Table) -> tuple[str, ...]:
    """Those in the column `target`, which `zoo forecast` writes if there are several."""
    named = "target" in table.columns and table.native("target") is None and "forecast" in table.columns
    return tuple(map(as_label, table.coded("target").values)) if named else ()


def read_forecasts(table: Table, options: ScoreOptions, actuals: Schema | None) -> ForecastFile:
    """The columns are looked for under zoo's names and those of the `actuals`, and are otherwise guessed."""
    ids = _found(table, actuals.id if actuals else ()) or _found(table, ["unique_id"])
    time = _found(table, actuals.time if actuals else ()) or _found(table, ["ds"])
    cutoff = guessing.named(table, CUTOFFS, time)
    time = time or (guessing.guess_time(table, {*ids, *cutoff}) if cutoff else ())
    chosen = columns.resolve(table, options.column) or guessing.named(table, FORECASTS, ())
    chosen = chosen or _with_bands(table) or _named_as_target(table, actuals, {*ids, *time, *cutoff})
    quantiles = _quantiles(table, chosen[0]) if chosen else {}
    given = DataOptions(
        id=ids,
        time=time,
        target=tuple(dict.fromkeys([*chosen, *quantiles.values()])),
        wide=not (chosen or ids) and actuals is not None and actuals.reading.layout == "wide",
        thousands=options.thousands,
        zone=actuals.grid.zone if actuals else None,
    )
    rows, schema = _rows(table, given, actuals.reading.time_format if actuals else options.time_format)
    if not schema.time:
        raise InputError(f"{table.name} has no time column, so its forecasts cannot be matched to readings.")
    models = {name: name for name in chosen} or {"forecast": schema.targets[0]}
    if quantiles and 0.5 not in quantiles:
        quantiles[0.5] = chosen[0]  # as `zoo forecast` writes the median
    return ForecastFile(rows, models, dict(sorted(quantiles.items())))


def _with_bands(table: Table) -> tuple[str, ...]:
    """The models that have columns such as `ETS-lo-80`."""
    models = dict.fromkeys(match[1] for name in table.columns if (match := BAND.fullmatch(name)))
    return tuple(name for name in models if name in table.columns)


def _named_as_target(table: Table, actuals: Schema | None, taken: set[str]) -> tuple[str, ...]:
    """Beside a column such as `Demand plan`, the one of the target's name may well hold the readings."""
    found = _found(table, actuals.targets[:1] if actuals else ())
    for name in set(table.columns) - taken - set(found) if found else ():
        if set(re.split(r"[\W_]+", name.lower())) & set(FORECASTS):
            raise InputError(
                f"Both {found[0]!r} and {name!r} of {table.name} may be the forecast. Name it with --column."
            )
    return found


def _quantiles(table: Table, model: str) -> dict[float, str]:
    found = {}
    for name in table.columns:
        if (match := QUANTILE.fullmatch(name)) and float(match[1] or match[2]):
            found[float(match[1] or int(match[2]) / 100)] = name
        elif (match := BAND.fullmatch(name)) and match[1] == model:
            found[(100 + int(match[3]) * (1 if match[2] == "hi" else -1)) / 200] = name
    return found


def _found(table: Table, names: Sequence[str]) -> tuple[str, ...]:
    """The columns of all these names, or none."""
    found = tuple(column for name in names if (column := columns.find(table, name)))
    return found if len(found) == len(names) else ()


def _rows(table: Table, options: DataOptions, usual_format: str | None) -> tuple[Rows, Schema]:
    """Times that can be read in several ways are taken to be written as those of the actuals are."""
    try:
        return choose(table, options)
    except AmbiguousError:
        if not usual_format:
            raise
        return choose(table, options.replace(time_format=usual_format))
    except InputError as error:  # --target and --wide are about the readings
        message = re.sub(r", or --wide .*", ".", error.args[0])
        raise InputError(re.sub(r"(?<=--)target\b|(?<=Add )target(?==)", "column", message)) from None
