"""New rows joined to a run's history: which of them are new, which revised, and what is kept afterwards."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zoo.data.history import all_joined, on_one_clock
from zoo.data.merging import first_steps, places_in, unreported_steps
from zoo.data.panel import Panel
from zoo.data.ranges import refuse_other_unit
from zoo.data.unseen import last_positions
from zoo.data.windows import Windows
from zoo.messages import InputError, listed, log
from zoo.runtime.signature import Signature
from zoo.runtime.updating.record import period_steps

SILENCE = 30  # periods (days, or longer steps) without a row, after which a few rows may well be mistyped


@dataclass(frozen=True)
class Intake:
    """`joined` has the series of `stored` in their order, and then those that are new."""

    stored: Panel
    joined: Panel

    @classmethod
    def of(cls, stored: Panel, new: Panel, signature: Signature) -> "Intake":
        if not on_one_clock(stored, new):
            raise InputError(
                "These rows cannot be placed after the run's own: both need a time column, and both or "
                "neither a time zone. Train with --time, or give the whole history to `zoo forecast`."
            )
        if not stored.lengths.any():
            raise InputError(
                "This run had too many series to keep their history, so there is none to move on. "
                "Give the data to `zoo forecast`, and watch its errors with `zoo score`."
            )
        _refuse_leap(stored, new, _longest_silence(signature))
        intake = cls(stored, all_joined(stored, new))
        if signature.task == "forecast":  # to a scorer, a leap is what it is there to flag
            refuse_other_unit(signature.table.targets, *intake._before_and_after())
        for note in _absences(stored, new):
            log.warning(note)
        return intake

    def _before_and_after(self) -> tuple[np.ndarray, np.ndarray]:
        """Each series' stored readings, and the first of its new ones."""
        joined, ends = self.joined, Windows(np.arange(len(self.joined)), self.seen)
        before = int(self.stored.lengths.max())
        after = min(before, int((joined.lengths - self.seen).max()))
        return ends.gather(joined, joined.target, before, 0), ends.gather(joined, joined.target, 0, after)

    @cached_property
    def shift(self) -> np.ndarray:
        """For each stored series, the joined step at which its stored rows begin."""
        return first_steps(self.joined, self.stored, np.arange(len(self.stored)))

    @cached_property
    def seen(self) -> np.ndarray:
        """For each joined series, the step at which its new rows begin."""
        return self.padded(self.shift + self.stored.lengths, 0)

    @cached_property
    def positions(self) -> np.ndarray:
        """Where each joined series begins in time. Those with clocks of their own end together."""
        joined = self.joined
        if share_a_clock(self.stored):
            return joined.starts
        return joined.starts + last_positions(joined).max() - last_positions(joined)

    def padded(self, values: np.ndarray, fill: float) -> np.ndarray:
        """A value for each stored series, then `fill` for each new one."""
        more = np.full((len(self.joined) - len(self.stored), *values.shape[1:]), fill, values.dtype)
        return np.concatenate([values, more])

    def counts(self, kept: np.ndarray) -> dict[str, int]:
        """Readings that are new, stored ones that were revised or filled in, and series begun and ended."""
        stored, joined = self.stored, self.joined
        old = Windows.spaced(np.zeros_like(stored.lengths), stored.lengths, 1)
        before = stored.target[stored.offsets[old.series] + old.origins]
        after = joined.target[(joined.offsets[: len(stored)] + self.shift)[old.series] + old.origins]
        fresh = Windows.spaced(self.seen, joined.lengths, 1)
        return {
            "new_readings": int(
                np.isfinite(joined.target[joined.offsets[fresh.series] + fresh.origins]).sum()
            ),
            "revised_readings": int(((before != after) & (np.isfinite(before) | np.isfinite(after))).sum()),
            "new_series": int((kept >= len(stored)).sum()),
            "ended_series": len(stored) - int((kept < len(stored)).sum()),
        }

    def kept(self, context: int, extra: int, trained_until: int | None) -> tuple[np.ndarray, Panel]:
        """The series that go on, and their last `context + extra` steps. One silent for so long has ended.

        Silence counts only from the end of training, whose table may hold series that stopped long before.
        """
        joined, stride = self.joined, self.joined.schema.grid.stride
        ends = self.positions + (joined.lengths - 1) * stride
        oldest = ends.max() - (context + extra) * stride
        going_on = ends >= oldest
        going_on[: len(self.stored)] |= trained_until is not None and trained_until >= oldest
        series = np.flatnonzero(going_on)
        # The extra steps are not taken from before the stored ones, so old rows alone change nothing.
        first = np.clip(
            self.padded(self.shift, 0), joined.lengths - context - extra, joined.lengths - context
        )
        return series, joined.slice(series, first[series], joined.sizes[series])


def share_a_clock(panel: Panel) -> bool:
    """Dates do. Whole numbers do if most series end at the same one."""
    ends = last_positions(panel)
    return panel.schema.grid.unit != "integer" or bool(np.mean(ends == ends.max()) >= 0.5)


def _absences(stored: Panel, new: Panel) -> list[str]:
    """Notes on the steps and the series that a delivery lacks."""
    if not share_a_clock(stored) or new.ends.max() <= stored.ends.max():
        return []
    grid, notes = stored.schema.grid, []
    if steps := unreported_steps(stored, new):
        notes.append(
            f"{steps:,} step(s) from {grid.show_at(stored.ends.max())} on are in neither the run nor these "
            "rows, and count as missing. A later update can give them."
        )
    absent = np.setdiff1d(np.flatnonzero(stored.ends == stored.ends.max()), places_in(stored, new))
    if len(absent) and stored.schema.reading.gaps != "zero":
        notes.append(f"No new rows for {listed(stored.ids[absent])}, whose history ends where it did.")
    return notes


def _longest_silence(signature: Signature) -> int:
    """In steps. Where a step without a row is a zero, long silences are usual."""
    schema, context = signature.table, max(signature.context, 2)
    if schema.reading.gaps == "zero":
        return context
    steps = 9 if schema.grid.unit == "month" else SILENCE * period_steps(schema.grid, 1)  # less than a year
    return min(context, max(steps, 2))


def _refuse_leap(stored: Panel, new: Panel, silence: int) -> None:
    """A few rows far past all the others, as a mistyped year gives, would move the run's clock for good."""
    grid, places, ends = stored.schema.grid, places_in(stored, new), last_positions(stored)
    history = Windows.spaced(np.zeros_like(new.lengths), new.lengths, 1)
    rows = history[new.present[new.offsets[history.series] + history.origins]]
    positions = grid.advance(new.starts[rows.series], rows.origins)
    end = (
        ends.max() if share_a_clock(stored) else np.where(places >= 0, ends[places], new.starts)[rows.series]
    )
    steps, firsts = np.unique(np.maximum((positions - end) // grid.stride, 0), return_index=True)
    leaps = np.flatnonzero(np.diff(steps, prepend=0) > silence)
    if len(leaps) and len(steps) - leaps[-1] < silence:
        raise InputError(
            f"The rows from {grid.show_at(positions[firsts[leaps[-1]]])} on come more than {silence:,} steps "
            f"after all others, and the run's history ends at {grid.show_at(ends.max())}. Correct their "
            "times, or give the rows in between too, if need be with an empty target."
        )
