"""Totals over the id columns, as further series of a panel."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from zoo.data.future import extended
from zoo.data.ingest.cells.names import plain
from zoo.data.ingest.rows import joined_ids
from zoo.data.ingest.table import as_label
from zoo.data.panel import Panel
from zoo.data.summation import Summation
from zoo.data.windows import Windows
from zoo.messages import InputError, listed, unknown

ALL = "*"
"""Stands in an id column that is summed over."""
LEVEL = "level"
"""The key, and so the column of a result, that names each series' level."""
GRAND_TOTAL = "total"
WEEK = 7 * 86_400
FEW = 2  # times as many series end together earlier as go on

Level = tuple[str, ...]
"""The id columns that are kept apart. The grand total has none."""


def parse_levels(texts: Iterable[str], ids: tuple[str, ...]) -> tuple[Level, ...]:
    """The levels that `--totals state,state/region` names, after the grand total."""
    if not ids:
        raise InputError("--totals sums over the --id columns, but this table has none. Name them with --id.")
    if LEVEL in ids:
        raise InputError(f"--totals adds a column {LEVEL!r}, so rename the id column of that name.")
    columns = {plain(name): name for name in ids} | {name: name for name in ids}
    levels: list[Level] = [()]
    for text in map(str.strip, ",".join(texts).split(",")):
        if text in ("", ALL, GRAND_TOTAL) and text not in ids:
            continue
        kept = set()
        for name in [text] if text in ids else text.split("/"):
            if (column := columns.get(name) or columns.get(plain(name))) is None:
                raise InputError(f"--totals takes columns of --id. {unknown('id column', name, ids)}")
            kept.add(column)
        levels.append(tuple(name for name in ids if name in kept))
    return tuple(level for level in dict.fromkeys(levels) if level != ids)


def level_name(level: Level) -> str:
    return "/".join(level) or GRAND_TOTAL


def id_parts(panel: Panel) -> dict[str, np.ndarray]:
    """Each id column as text, also where a table gave a compound id as one `a/b`."""
    names = panel.schema.id
    if len(names) < 2 or panel.keys:
        keys = [panel.keys.get(name, panel.ids).tolist() for name in _key_names(panel)]
        columns = [["" if cell is None else as_label(cell) for cell in key] for key in keys]
    else:
        cells = [re.findall(r"((?:\\.|[^/\\])*)/", as_label(name) + "/" * len(names)) for name in panel.ids]
        columns = [[re.sub(r"\\(.)", r"\1", row[place]) for row in cells] for place in range(len(names))]
    return {name: np.array(column, object) for name, column in zip(names, columns, strict=True)}


def _key_names(panel: Panel) -> list[str]:
    """A later table may spell its id columns in another letter case than the run's."""
    own = [name for name in panel.keys if name != LEVEL or name in panel.schema.id]
    return own or list(panel.schema.id)


def has_totals(panel: Panel) -> bool:
    return LEVEL in panel.keys and LEVEL not in panel.schema.id


def bottom_count(panel: Panel) -> int:
    """How many series are no totals. They come first."""
    if not has_totals(panel):
        return len(panel)
    return int(np.count_nonzero(panel.keys[LEVEL] == level_name(panel.schema.id)))


def without_totals(panel: Panel) -> Panel:
    if not has_totals(panel):
        return panel
    keys = {name: panel.keys[name] for name in panel.schema.id} if len(panel.schema.id) > 1 else {}
    return replace(panel, keys=keys).take(np.arange(bottom_count(panel)))


def level_numbers(panel: Panel, levels: tuple[Level, ...]) -> np.ndarray:
    """For each series of a panel with totals, its level's place in `levels`; past them for the bottom."""
    numbers = {level_name(level): number for number, level in enumerate(levels)}
    return np.array([numbers.get(name, len(levels)) for name in panel.keys[LEVEL]])


def summation_of(panel: Panel, levels: tuple[Level, ...]) -> Summation:
    """Which of a panel's totals each of its bottom series belongs to."""
    parts, bottom = id_parts(panel), bottom_count(panel)
    totals = list(zip(*(column[bottom:] for column in parts.values()), strict=True))
    return _summation({name: column[:bottom] for name, column in parts.items()}, levels, totals)


def _summation(
    parts: dict[str, np.ndarray], levels: tuple[Level, ...], totals: list[tuple[str, ...]]
) -> Summation:
    places = {key: place for place, key in enumerate(totals)}
    groups = [np.array([places.get(key, len(totals)) for key in _keys(parts, level)]) for level in levels]
    return Summation(groups, len(totals))


def _keys(parts: dict[str, np.ndarray], level: Level) -> Iterable[tuple[str, ...]]:
    """The id of each bottom series' total at this level."""
    columns = (column if name in level else [ALL] * len(column) for name, column in parts.items())
    return zip(*columns, strict=True)


def at_one_time(panel: Panel) -> Panel:
    """The panel with every series that is only late extended, with gaps, to where the latest one ends.

    Late is up to a week or two steps behind. A series that ends earlier than that has stopped.
    """
    grid = panel.schema.grid
    behind, off_grid = np.divmod(panel.ends.max() - panel.ends, grid.stride)
    if off_grid.any():
        raise InputError(
            f"Totals need series that share their times, but those of {listed(panel.ids[off_grid > 0])} lie "
            "between the others'. Bring them together with --freq and --aggregate."
        )
    going_on = behind <= max(2, WEEK / (grid.seconds or WEEK))
    _refuse_a_few_far_ahead(panel, going_on)
    late = going_on & (behind > 0)
    if not late.any():
        return panel
    lengths = panel.lengths + behind * late
    note = f"The newest readings of {listed(panel.ids[late])} are lacking, and count as gaps."
    return replace(extended(panel, lengths), lengths=lengths).noting(note)


def _refuse_a_few_far_ahead(panel: Panel, going_on: np.ndarray) -> None:
    """A few rows dated ahead, such as advance orders, would have all other series count as stopped."""
    ends, counts = np.unique(panel.ends[~going_on], return_counts=True)
    if counts.max(initial=0) > FEW * going_on.sum():
        grid = panel.schema.grid
        most, latest = (grid.show_at(end - grid.stride) for end in (ends[counts.argmax()], panel.ends.max()))
        raise InputError(
            f"Totals need series that end together, but {counts.max():,} end at {most}, and "
            f"{listed(panel.ids[going_on])} go on until {latest}. Remove the later rows. If the others "
            "have indeed stopped, remove those, or give them zeros up to the end."
        )


def with_totals(panel: Panel, levels: tuple[Level, ...]) -> Panel:
    """The panel followed by a series for each total. A series that has stopped counts as zero from then on.

    The result's `keys` hold `*` in the id columns that are summed over, and each series' `level`.
    """
    if has_totals(panel):
        return panel
    panel, parts = at_one_time(panel), id_parts(panel)
    if starred := [name for name, column in parts.items() if (column == ALL).any()]:
        raise InputError(
            f"With --totals, {ALL!r} stands for a sum, but {listed(map(repr, starred))} holds it as an id. "
            "Remove those rows, or rename them."
        )
    by_level = [sorted(set(_keys(parts, level))) for level in levels]
    totals = [key for keys in by_level for key in keys]
    names = [level_name(level) for level, keys in zip(levels, by_level, strict=True) for _ in keys]
    keys = dict(zip(parts, np.array(totals, object).T, strict=True)) | {LEVEL: np.array(names, object)}
    ids = np.array(joined_ids(keys[name] for name in parts), object)
    summed = replace(_summed(panel, _summation(parts, levels, totals)), ids=ids, keys=keys)
    own_level = np.full(len(panel), level_name(panel.schema.id), object)
    return replace(panel, keys=parts | {LEVEL: own_level}).followed_by(summed)


def _summed(panel: Panel, summation: Summation) -> Panel:
    """The totals' rows and covariates, without their ids."""
    stride, first, count = panel.schema.grid.stride, panel.starts.min(), summation.count
    begins = (panel.starts - first) // stride
    length, size = int((begins + panel.lengths).max()), int((begins + panel.sizes).max())
    whole = Windows(np.arange(len(panel)), -begins)
    readings = whole.gather(panel, panel.target, 0, length)
    readings[np.arange(length) >= (begins + panel.lengths)[:, None]] = 0
    target = np.full((count, size, readings.shape[2]), np.nan)
    target[:, :length] = summation.history(readings)
    covariates = {}
    for covariate in panel.schema.covariates:
        values = panel.covariates[covariate.name]
        values = values if covariate.role == "static" else whole.gather(panel, values, 0, size)
        covariates[covariate.name] = summation.covariate(values, covariate.categorical, readings)
    totals = replace(
        panel,
        ids=np.arange(count),
        keys={},
        starts=np.full(count, first),
        offsets=np.arange(count + 1) * size,
        lengths=np.full(count, length),
        target=target.reshape(count * size, -1),
        present=np.ones(count * size, bool),
        covariates={name: values.ravel() for name, values in covariates.items()},
    )
    return totals.slice(totals.ids, np.isfinite(target).any(axis=2).argmax(axis=1), totals.sizes)
