"""Join a later table to the history that a run stores, so that new rows alone are enough to go on from."""

from dataclasses import replace

import numpy as np

from zoo.data.ingest.table import as_label
from zoo.data.large import streaming
from zoo.data.panel import Panel
from zoo.data.timeline.grid import MONTH
from zoo.data.windows import Windows
from zoo.messages import InputError, listed

# Repeated rows that differ from the stored ones by more than this share of their size are other data, such as
# another unit or another site under the same id. Corrections of provisional figures are a few percent.
OTHER_DATA = 0.3
MIN_REPEATED = 3


def places_in(stored: Panel, new: Panel) -> np.ndarray:
    """For each series of `new`, its number in `stored`, or -1."""
    places = {as_label(name): place for place, name in enumerate(stored.ids)}
    return np.array([places.get(as_label(name), -1) for name in new.ids], np.int64)


def first_steps(stored: Panel, new: Panel, places: np.ndarray) -> np.ndarray:
    """The step of its stored series at which each series of `new` begins.

    It is the nearest one, so that a month stamped at its end is the month that was stamped at its start.
    """
    grid, before, after = stored.schema.grid, stored.starts[places], new.starts
    if grid.unit == "month":
        before, after = before - before % MONTH, after - after % MONTH
    return (after - before + grid.stride // 2) // grid.stride


def on_one_clock(stored: Panel, new: Panel) -> bool:
    """Whether the times of the two can be compared. Row numbers cannot."""
    schema = stored.schema
    dated = bool(schema.time) and schema.reading.time_format != "rows"
    return dated and schema.grid.zone == new.schema.grid.zone


def continuing(stored: Panel, new: Panel, context: int, any_length: bool = False) -> np.ndarray:
    """Which series of `new` go past the end of their stored history, and lack readings that it holds.

    Only ids and times decide, so the answer tells nothing of the stored readings. A series that fills the
    model's `context` by itself lacks nothing, unless its earlier steps are forecast too (`any_length`).
    """
    any_length &= len(new.target) <= streaming.LARGE  # joining would copy a memory-mapped panel
    short = np.ones(len(new), bool) if any_length else new.lengths < context
    if not short.any() or not on_one_clock(stored, new):
        return np.zeros(len(new), bool)
    places = places_in(stored, new)
    first, held = first_steps(stored, new, places), stored.lengths[places]
    # A run with too many series to keep their readings holds only where each one ends.
    begins_later = (first > 0) | ((held == 0) & (first == 0))
    within_reach = first - held + (0 if any_length else new.lengths) < context
    return (
        short & (places >= 0) & (new.lengths > 0) & begins_later & (first + new.lengths > held) & within_reach
    )


def with_stored_history(stored: Panel, new: Panel, context: int, any_length: bool = False) -> Panel:
    """The series of `new`, those that are `continuing` preceded by their stored rows. A note says so."""
    chosen = continuing(stored, new, context, any_length)
    if not chosen.any():
        return _noting_short(stored, new, context)
    if not stored.lengths.any():
        if not (short := chosen & (new.lengths < context)).any():
            return new
        raise InputError(
            f"The rows of {listed(new.ids[short])} continue the run's data, but it had too many series to "
            f"keep their history. Give the last {context:,} steps of each series."
        )
    places = places_in(stored, new)
    if (other := chosen & disagreeing(stored, new, places)).any():
        note = f"The rows of {listed(new.ids[other])} contradict the run's history, and are not joined to it."
        new, chosen = replace(new, notes=(*new.notes, note)), chosen & ~other
        if not chosen.any():
            return new
    places = np.where(chosen, places, -1)
    note = f"Joined the rows of {chosen.sum():,} series to the history that the run holds."
    gaps = (first_steps(stored, new, places) - stored.lengths[places])[chosen]
    if gaps.max() > 0:
        meaning = "count as zero" if stored.schema.reading.gaps == "zero" else "are masked as missing"
        note += f" Up to {gaps.max():,} step(s) between the two have no row, and {meaning}."
    return replace(_merged(stored, new, places, np.arange(len(new))), notes=(*new.notes, note))


def all_joined(stored: Panel, new: Panel) -> Panel:
    """Every stored series with its new rows, and then the series that are new."""
    places = places_in(stored, new)
    fresh = np.flatnonzero(places < 0)
    in_new = np.concatenate([np.full(len(stored), -1), fresh])
    in_new[places[places >= 0]] = np.flatnonzero(places >= 0)
    in_stored = np.concatenate([np.arange(len(stored)), np.full(len(fresh), -1)])
    return _merged(stored, new, in_stored, in_new)


def disagreeing(stored: Panel, new: Panel, places: np.ndarray) -> np.ndarray:
    """Which series of `new` repeat stored steps with readings that are mostly far from the stored ones."""
    known = np.flatnonzero(places >= 0)
    first = first_steps(stored, new, places)[known]
    shared = Windows.spaced(
        np.maximum(-first, 0), np.minimum(new.lengths[known], stored.lengths[places[known]] - first), 1
    )
    series = known[shared.series]
    ours = new.target[new.offsets[series] + shared.origins]
    theirs = stored.target[stored.offsets[places[series]] + first[shared.series] + shared.origins]
    sizes = np.maximum(np.abs(ours), np.abs(theirs))
    compared = np.bincount(series, (sizes > 0).any(axis=1), len(new))
    far = np.bincount(series, (np.abs(ours - theirs) > OTHER_DATA * sizes).any(axis=1), len(new))
    return (compared >= MIN_REPEATED) & (far > compared / 2)


def _noting_short(stored: Panel, new: Panel, context: int) -> Panel:
    """A note for known series whose few rows come too long after the stored ones to be joined."""
    if (new.lengths >= context / 2).all() or not on_one_clock(stored, new):
        return new
    places = places_in(stored, new)
    late = (
        (places >= 0)
        & (new.lengths < context / 2)
        & (first_steps(stored, new, places) > stored.lengths[places])
    )
    if not late.any():
        return new
    note = (
        f"The model reads {context:,} steps, but {listed(new.ids[late])} have as few as "
        f"{new.lengths[late].min():,}, and the history that the run holds is too old to add to them."
    )
    return replace(new, notes=(*new.notes, note))


def _merged(stored: Panel, new: Panel, in_stored: np.ndarray, in_new: np.ndarray) -> Panel:
    """Series `i` is `in_stored[i]` of `stored` overlaid with `in_new[i]` of `new`; -1 stands for none.

    A new cell replaces a stored one, unless it is empty.
    """
    schema, is_stored, is_new = new.schema, in_stored >= 0, in_new >= 0
    places = np.full(len(new), -1)
    places[in_new[is_new]] = in_stored[is_new]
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

    target = _overlaid([stored.target, new.target], rows, offsets[-1])
    present = _overlaid([stored.present, new.present], rows, offsets[-1])
    if schema.reading.gaps == "zero":
        steps = Windows.spaced(parts[0].reach(stored.lengths), lengths, 1)
        silent = np.setdiff1d(offsets[steps.series] + steps.origins, rows[1][0][new.present[rows[1][1]]])
        target[silent], present[silent] = 0, True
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
