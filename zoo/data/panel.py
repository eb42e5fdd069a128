"""Many series of unequal length on one time grid, laid end to end in flat arrays."""

from dataclasses import dataclass, field, replace

import numpy as np

from zoo.data.schema import Schema


@dataclass(frozen=True)
class Panel:
    """Series `i` owns rows `offsets[i]:offsets[i + 1]`, one a step, with gaps filled by missing values.

    Its first `lengths[i]` rows are history. Any after them are its future: they hold covariates that
    are known ahead. A *step* counts from the series' first row, and may lie outside its rows.
    """

    schema: Schema
    ids: np.ndarray  # [series], as they came
    starts: np.ndarray  # [series] int64: where on the grid each series begins
    offsets: np.ndarray  # [series + 1] int64
    lengths: np.ndarray  # [series] int64
    target: np.ndarray  # [rows, targets] float64, NaN where missing
    present: np.ndarray  # [rows] bool: the table had this row
    # [rows], or [series] if static: float64 with NaN, or int32 positions in `labels`
    covariates: dict[str, np.ndarray] = field(default_factory=dict)
    # For each categorical covariate, an object array of strings. The first is "", for missing.
    labels: dict[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # whatever was guessed, dropped or changed in reading
    time_unit: str = "us"  # NumPy's name for the unit that times came in; "D" for dates
    keys: dict[str, np.ndarray] = field(default_factory=dict)  # [series] each: the parts of a compound id

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def sizes(self) -> np.ndarray:
        """Each series' rows, history and future together."""
        return np.diff(self.offsets)

    @property
    def ends(self) -> np.ndarray:
        """The position on the grid of the first step after each history."""
        return self.schema.grid.advance(self.starts, self.lengths)

    def times(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Integers, or datetime64 (UTC instants if the grid has a zone). The arguments broadcast."""
        return self.schema.grid.times(self.starts[series], steps)

    def wall_seconds(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """What the local clock reads, as int64 seconds since 1970. The arguments broadcast."""
        return self.schema.grid.wall_seconds(self.starts[series], steps)

    def decode(self, name: str, values: np.ndarray) -> np.ndarray:
        """A covariate's values as a table shows them: labels in place of positions, None if missing."""
        return np.array([None, *self.labels[name][1:]], object)[values] if name in self.labels else values

    def slice(self, series: np.ndarray, first: np.ndarray, stop: np.ndarray) -> "Panel":
        """The chosen series, each cut to its steps from `first` up to `stop`."""
        stop = np.clip(stop, 0, self.sizes[series])
        first = np.clip(first, 0, stop)
        offsets = np.concatenate([[0], np.cumsum(stop - first)])
        rows = np.arange(offsets[-1]) + np.repeat(self.offsets[series] + first - offsets[:-1], stop - first)
        return replace(
            self,
            ids=self.ids[series],
            keys={name: values[series] for name, values in self.keys.items()},
            starts=self.schema.grid.advance(self.starts[series], first),
            offsets=offsets,
            lengths=np.clip(self.lengths[series], first, stop) - first,
            target=self.target[rows],
            present=self.present[rows],
            covariates={
                covariate.name: self.covariates[covariate.name][
                    series if covariate.role == "static" else rows
                ]
                for covariate in self.schema.covariates
            },
        )

    def take(self, series: np.ndarray) -> "Panel":
        return self.slice(series, np.zeros_like(series), self.sizes[series])

    def head(self, lengths: np.ndarray) -> "Panel":
        """Every series without what comes after its first `lengths` steps."""
        return self.slice(np.arange(len(self)), np.zeros_like(lengths), lengths)

    def tail(self, steps: int) -> "Panel":
        """The last `steps` of each history, and its future."""
        return self.slice(np.arange(len(self)), self.lengths - steps, self.sizes)

    def followed_by(self, other: "Panel") -> "Panel":
        """The series of both. Of each covariate's two lists of labels, one must begin with the other."""

        def both(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            same = first.dtype.kind == second.dtype.kind
            return np.concatenate([first, second], dtype=None if same else object)

        return replace(
            self,
            ids=both(self.ids, other.ids),
            keys={name: both(key, other.keys[name]) for name, key in self.keys.items()},
            starts=both(self.starts, other.starts),
            offsets=both(self.offsets, self.offsets[-1] + other.offsets[1:]),
            lengths=both(self.lengths, other.lengths),
            target=both(self.target, other.target),
            present=both(self.present, other.present),
            covariates={name: both(own, other.covariates[name]) for name, own in self.covariates.items()},
            labels={name: max(own, other.labels[name], key=len) for name, own in self.labels.items()},
        )

    def noting(self, *notes: str) -> "Panel":
        return replace(self, notes=(*self.notes, *notes))
