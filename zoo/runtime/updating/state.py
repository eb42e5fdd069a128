"""What a run carries from one update to the next, as one safetensors file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from zoo.data.panel import Panel
from zoo.messages import InputError
from zoo.runtime import folder
from zoo.runtime.updating.record import Record


@dataclass(frozen=True)
class Issued:
    """Forecasts as they were made, each of which began `ages` steps before the end of its series."""

    series: np.ndarray
    ages: np.ndarray
    point: np.ndarray  # [forecasts, horizon, targets]
    quantiles: np.ndarray  # the same, by levels
    factors: np.ndarray  # [forecasts, levels]: the state's, when each was made

    def take(self, chosen: np.ndarray) -> "Issued":
        return Issued(*(array[chosen] for array in vars(self).values()))


@dataclass(frozen=True)
class UpdateState:
    """Series are numbered as in the run's stored history."""

    trained_until: np.ndarray  # [series]: the last position that the weights learned from
    scale: np.ndarray  # [series, targets]: MASE's denominator, fixed when the series first has one
    factors: np.ndarray  # [levels]: how far the intervals are stretched, relative to training's
    pending: Issued  # forecasts whose horizon has not yet passed
    record: Record = field(default_factory=Record)

    @classmethod
    def after_training(cls, history: Panel, horizon: int, levels: int) -> "UpdateState":
        ends, targets = (
            history.schema.grid.advance(history.starts, history.lengths - 1),
            history.target.shape[1],
        )
        none, shape = np.empty(0, np.int64), (0, horizon, targets)
        pending = Issued(none, none, np.empty(shape), np.empty((*shape, levels)), np.empty((0, levels)))
        return cls(ends, np.full((len(history), targets), np.nan), np.ones(levels), pending)

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "UpdateState | None":
        """None if the run has never been updated."""
        if folder.UPDATES not in files:
            return None
        try:
            arrays = load(files[folder.UPDATES])
            pending, record = (
                kind(**{name: arrays.pop(f"{part}/{name}") for name in kind.__dataclass_fields__})
                for part, kind in (("pending", Issued), ("record", Record))
            )
            return cls(**arrays, pending=pending, record=record)  # type: ignore[arg-type]
        except (SafetensorError, KeyError, TypeError):
            raise InputError(
                f"This run is damaged: its {folder.UPDATES} cannot be read. Restore it, or train again."
            ) from None

    def to_bytes(self) -> bytes:
        arrays = dict(vars(self))
        for part in "pending", "record":
            arrays |= {f"{part}/{name}": array for name, array in vars(arrays.pop(part)).items()}
        return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def training_end(history: Panel, files: Mapping[str, bytes]) -> Panel:
    """A run's series, each ending where its training did, however far updates have moved its history on."""
    state = UpdateState.from_files(files)
    if state is None:
        return history
    ends = history.slice(np.arange(len(history)), history.lengths, history.lengths)
    return replace(ends, starts=history.schema.grid.advance(state.trained_until, np.array(1)))
