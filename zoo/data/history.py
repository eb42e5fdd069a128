"""Join a later table to the history that a run stores, so that new rows alone are enough to go on from."""

from dataclasses import replace

import numpy as np

from zoo.data.large import streaming
from zoo.data.merging import first_steps, merged, places_in, repeated_readings, unreported_steps
from zoo.data.panel import Panel
from zoo.messages import InputError, listed

# Repeated rows that differ from the stored ones by more than this share of their size are other data, such as
# another unit or another site under the same id. Corrections of provisional figures are a few percent.
OTHER_DATA = 0.3
MIN_REPEATED = 3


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
        zeros = stored.schema.reading.gaps == "zero" and not unreported_steps(stored, new)
        meaning = "count as zero" if zeros else "are masked as missing"
        note += f" Up to {gaps.max():,} step(s) between the two have no row, and {meaning}."
    return replace(merged(stored, new, places, np.arange(len(new))), notes=(*new.notes, note))


def all_joined(stored: Panel, new: Panel) -> Panel:
    """Every stored series with its new rows, and then the series that are new."""
    places = places_in(stored, new)
    fresh = np.flatnonzero(places < 0)
    in_new = np.concatenate([np.full(len(stored), -1), fresh])
    in_new[places[places >= 0]] = np.flatnonzero(places >= 0)
    in_stored = np.concatenate([np.arange(len(stored)), np.full(len(fresh), -1)])
    return merged(stored, new, in_stored, in_new)


def disagreeing(stored: Panel, new: Panel, places: np.ndarray) -> np.ndarray:
    """Which series of `new` repeat stored steps with readings that are mostly far from the stored ones."""
    series, ours, theirs = repeated_readings(stored, new, places)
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
