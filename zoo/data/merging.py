"""Lay a later panel over an earlier one, series by series and step by step."""

from dataclasses import replace

import numpy as np

from zoo.data.ingest.table import as_label
from zoo.data.panel import Panel
from zoo.data.timeline.grid import MONTH, Grid
from zoo.data.windows import Windows
from zoo.messages import InputError, listed

PART = 0.7  # of a stored sum, below which the rows of its step are taken to be only some of them


def places_in(stored: Panel, new: Panel) -> np.ndarray:
    """For each series of `new`, its number in `stored`, or -1."""
    places = {as_label(name): place for place, name in enumerate(stored.ids)}
    return np.array([places.get(as_label(name), -1) for name in new.ids], np.int64)


def first_steps(stored: Panel, new: Panel, places: np.ndarray) -> np.ndarray:
    """The step of its stored series at which each series of `new` begins.

    It is the nearest one, so that a month stamped at its end is the month that was stamped at its start.
    """
    return _steps_between(stored.schema.grid, stored.starts[places], new.starts)


def _steps_between(grid: Grid, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    if grid.unit == "month":
        before, after = before - before % MONTH, after - after % MONTH
    return (after - before + grid.stride // 2) // grid.stride


def unreported_steps(stored: Panel, new: Panel) -> int:
    """How many steps between the two are in neither, as after a missed delivery.

    Where an absent row is a zero, a silence that the stored series have had together counts as zeros too.
    """
    grid = stored.schema.grid
    steps = max(0, int(_steps_between(grid, stored.ends.max(), new.starts.min())))
    if not steps or stored.schema.reading.gaps != "zero":
        return steps
    length = int(stored.lengths.max())
    readings = Windows(np.arange(len(stored)), stored.lengths).gather(stored, stored.target, length, 0)
    sales = np.flatnonzero((np.abs(readings) > 0).any(axis=(0, 2)))
    longest_silence = np.diff([-1, *sales, length]).max() - 1
    return steps if steps > 1.5 * longest_silence else 0


def merged(stored: Panel, new: Panel, in_stored: np.ndarray, in_new: np.ndarray) -> Panel:
    """Series `i` is `in_stored[i]` of `stored` overlaid with `in_new[i]` of `new`; -1 stands for none.

    A new cell replaces a stored one, unless it is empty.
    """
    schema, is_stored, is_new = new.schema, in_stored >= 0, in_new >= 0
    places = np.full(len(new), -1)
    places[in_new[is_new]] = in_stored[is_new]
    _refuse_partial_sums(stored, new, places)
    lead = np.where(is_stored & is_new, first_steps(stored, new, places)[in_new], 0)
    parts = [
        _Part(stored, in_stored, np.maximum(-lead, 0)),
        _Part(new, in_new, np.maximum(lead, 0)),
    ]
    starts = np.where(
        is_new, schema.grid.advance(new.starts[in_new], -parts[1].shift), stored.starts[in_stored]
    )
    lengths = np.maximum(*(part.reach(part.panel.lengths) for part in parts))
    if schema.reading.gaps == "zero" and not is_new.all():
        # A series without a transaction in the table sold nothing up to the table's end.
        end = schema.grid.advance(new.starts, new.lengths).max()
        lengths = np.where(is_new, lengths, np.maximum(lengths, (end - starts) // schema.grid.stride))
    sizes = np.maximum.reduce([lengths, *(part.reach(part.panel.sizes) for part in parts)])
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    rows = [part.rows(offsets) for part in parts]
    series = [(part.series, part.chosen[part.series]) for part in parts]

    target = _overlaid([stored.target, _stated(new)], rows, offsets[-1])
    if schema.available:  # a stored zero may turn out to have been a stock-out
        target[(target == 0) & _overlaid([_blank(new) & new.present[:, None]], rows[1:], offsets[-1])] = (
            np.nan
        )
    present = _overlaid([stored.present, new.present], rows, offsets[-1])
    if schema.reading.gaps == "zero":
        steps = Windows.spaced(np.zeros_like(lengths), lengths, 1)
        history = offsets[steps.series] + steps.origins
        # How many steps each lies before the table's first, and whether the table spans it.
        early = _steps_between(schema.grid, starts, new.starts.min())[steps.series] - steps.origins
        spanned = (early <= 0) & (early > -_steps_between(schema.grid, new.starts.min(), new.ends.max()))
        unreported = _overlaid([_blank(stored).any(axis=1) & ~stored.present], rows[:1], offsets[-1])[history]
        unreported |= (early > 0) & (early <= unreported_steps(stored, new))
        history = history[spanned | ~unreported]
        blank = _overlaid([_blank(stored) & stored.present[:, None], _blank(new)], rows, offsets[-1])
        target[history] = np.where(np.isnan(target[history]) & ~blank[history], 0, target[history])
        present[history] = True
    covariates, labels = {}, {}
    for covariate in schema.covariates:
        name = covariate.name
        columns = [stored.covariates[name], new.covariates[name]]
        if covariate.categorical:
            codes = {label: code for code, label in enumerate(stored.labels[name])}
            recoded = [codes.setdefault(label, len(codes)) for label in new.labels[name]]
            columns[1], labels[name] = np.array(recoded, np.int32)[columns[1]], np.array(list(codes), object)
        static = covariate.role == "static"
        covariates[name] = _overlaid(
            columns, series if static else rows, len(sizes) if static else offsets[-1]
        )

    def named(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        if is_new.all():
            return after[in_new]
        kind = np.result_type(before, after) if before.dtype.kind == after.dtype.kind else object
        return np.where(is_stored, before[in_stored].astype(kind), after[in_new].astype(kind))

    return replace(
        new,
        ids=named(stored.ids, new.ids),
        keys={name: named(stored.keys.get(name, stored.ids), key) for name, key in new.keys.items()},
        starts=starts,
        offsets=offsets,
        lengths=lengths,
        target=target,
        present=present,
        covariates=covariates,
        labels=labels,
    )


def repeated_readings(
    stored: Panel, new: Panel, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each step that both have, its series in `new`, its reading there, and the stored one."""
    known = np.flatnonzero(places >= 0)
    first = first_steps(stored, new, places)[known]
    shared = Windows.spaced(
        np.maximum(-first, 0), np.minimum(new.lengths[known], stored.lengths[places[known]] - first), 1
    )
    series = known[shared.series]
    ours = _stated(new)[new.offsets[series] + shared.origins]
    return series, ours, stored.target[stored.offsets[places[series]] + first[shared.series] + shared.origins]


def _stated(panel: Panel) -> np.ndarray:
    """The targets that can revise a stored one. A zero that may only stand for an absent row cannot."""
    return (
        np.where(panel.target == 0, np.nan, panel.target)
        if panel.schema.reading.gaps == "zero"
        else panel.target
    )


def _refuse_partial_sums(stored: Panel, new: Panel, places: np.ndarray) -> None:
    """A few late transactions must not take the place of their step's whole sum."""
    if new.schema.reading.aggregate != "sum":
        return
    series, ours, theirs = repeated_readings(stored, new, places)
    both = np.isfinite(ours + theirs)
    if np.abs(ours[both]).sum() < PART * np.abs(theirs[both]).sum():
        raise InputError(
            f"The table has rows of {listed(new.ids[np.unique(series[both.any(axis=1)])])} for steps that "
            "the run holds, but they add up to far less, so they seem to be only a part. Give all the "
            "rows of those steps and of a few before them, or none."
        )


def _blank(panel: Panel) -> np.ndarray:
    """The empty readings within each history, which are unknown even where an absent row is a zero."""
    ends = np.repeat(panel.offsets[:-1] + panel.lengths, panel.sizes)
    return np.isnan(panel.target) & (np.arange(len(ends)) < ends)[:, None]


class _Part:
    """One of two panels being merged: its series `chosen[i]` begins at step `shift[i]` of series `i`."""

    def __init__(self, panel: Panel, chosen: np.ndarray, shift: np.ndarray) -> None:
        self.panel, self.chosen, self.shift = panel, chosen, shift
        self.series = np.flatnonzero(chosen >= 0)

    def reach(self, steps: np.ndarray) -> np.ndarray:
        """How far into each merged series its first `steps` go."""
        return np.where((self.chosen >= 0) & (steps[self.chosen] > 0), self.shift + steps[self.chosen], 0)

    def rows(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The merged rows that it fills, and its own rows that fill them."""
        sizes = np.where(self.chosen >= 0, self.panel.sizes[self.chosen], 0)
        steps = Windows.spaced(np.zeros_like(sizes), sizes, 1)
        return (
            (offsets[:-1] + self.shift)[steps.series] + steps.origins,
            self.panel.offsets[self.chosen][steps.series] + steps.origins,
        )


def _overlaid(
    columns: list[np.ndarray], places: list[tuple[np.ndarray, np.ndarray]], size: int
) -> np.ndarray:
    """One column from several, where each later one wins wherever it is not missing."""
    numeric = columns[0].dtype.kind == "f"
    merged = np.full((size, *columns[0].shape[1:]), np.nan if numeric else 0, columns[0].dtype)
    for column, (into, source) in zip(columns, places, strict=True):
        values = column[source]
        merged[into] = np.where(np.isnan(values) if numeric else values == 0, merged[into], values)
    return merged
