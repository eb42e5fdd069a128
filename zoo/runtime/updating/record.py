"""A run's errors since it was trained, period by period, and whether they call for training it again."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from zoo import metrics
from zoo.data.timeline.grid import Grid
from zoo.data.timeline.zones import DAY, to_wall
from zoo.runtime.manifest import RunManifest, Scores

COLUMNS = (
    "mae",
    "rmse",
    "mase",
    "bias",
    "coverage",
    "naive_mae",
    "naive_rmse",
    "naive_mase",
    "interval_factor",
)
MAX_PERIODS = 1_000

# Training again is advised when each of the last BLOCKS stretches is behind, so one odd day or week is not
# enough. `benchmarks.updating advice` checks the tolerances on generated series.
BLOCKS = 4
WATCHED = ("mae", "mase")
BLOCK_READINGS, MAX_BLOCK_PERIODS = 40, 10
OVER_VALIDATION, OVER_NAIVE = 1.4, 1.15


def period_steps(grid: Grid, season: int) -> int:
    """The steps in a period: a day of hourly data, an hour of minutes, and one step of daily data."""
    if grid.unit == "integer":
        return season if season > 12 else 1
    return next(iter(grid.seasons), season) if grid.stride < DAY else 1


def period_of(positions: np.ndarray, grid: Grid, steps: int) -> np.ndarray:
    """Periods are counted from 1970 by the local clock."""
    return (to_wall(positions, grid.zone) if grid.unit == "elapsed" else positions) // (grid.stride * steps)


def validation_errors(manifest: RunManifest) -> Scores:
    """Those that a record can be compared with. It leaves out totals, which swell the MAE of validation."""
    errors = next(iter(manifest.summary.validation.values()), {})
    return errors | {"mae": None} if manifest.config.totals else errors


def _no_rows(*shape: int, kind: type = np.int64) -> np.ndarray:
    return np.empty((0, *shape), kind)


@dataclass(frozen=True)
class Record:
    """A row for each period that had a forecast to score, the oldest first."""

    periods: np.ndarray = field(default_factory=_no_rows)
    starts: np.ndarray = field(default_factory=_no_rows)  # the position of the first step that was scored
    readings: np.ndarray = field(default_factory=_no_rows)
    figures: np.ndarray = field(default_factory=lambda: _no_rows(len(COLUMNS), kind=float))

    def __len__(self) -> int:
        return len(self.periods)

    def column(self, name: str) -> np.ndarray:
        return self.figures[:, COLUMNS.index(name)]

    def extended(self, later: "Record") -> "Record":
        """Both records' latest rows. A period that was scored in parts becomes one row."""
        both = Record(*map(np.concatenate, zip(vars(self).values(), vars(later).values(), strict=True)))
        return both.pooled(both.periods)._rows(slice(-MAX_PERIODS, None))

    def overall(self) -> Scores:
        """Each column over all the rows, which count by their readings."""
        pooled = self.pooled(np.zeros(len(self), int))
        return {name: metrics.figure(pooled.column(name).item()) if len(self) else None for name in COLUMNS}

    def reasons_to_retrain(self, manifest: RunManifest) -> list[str]:
        """How the latest errors have fallen behind those of validation, or of seasonal naive.

        MAE and MASE must both be behind, so that neither one large series nor one flat series decides.
        """
        shortest = 3 if manifest.config.table.grid.stride <= DAY else 1
        typical = np.median(self.readings[-MAX_BLOCK_PERIODS:]) if len(self) else 1
        full = int(np.clip(np.ceil(BLOCK_READINGS / typical), shortest, MAX_BLOCK_PERIODS))
        # Few monthly series would take years to fill the stretches. Shorter ones must be further behind.
        for size in range(full, shortest - 1, -1):
            if reasons := self._behind(manifest, size, np.sqrt(full / size)):
                return reasons
        return []

    def _behind(self, manifest: RunManifest, size: int, doubt: float) -> list[str]:
        """The reasons that stretches of `size` periods give, with tolerances `doubt` times the usual."""
        validation, grid = validation_errors(manifest), manifest.config.table.grid
        if len(self) < BLOCKS * size:
            return []
        recent = self._rows(slice(-BLOCKS * size, None))
        blocks, since = recent.pooled(np.arange(len(recent)) // size), grid.show_at(recent.starts[0])
        # A validation on few windows may have been lucky.
        lucky = OVER_VALIDATION + 2 / np.sqrt(max(manifest.summary.windows, 1))
        references: dict[str, tuple[float, dict[str, Any]]] = {
            "in validation": (lucky, {name: validation.get(name) for name in WATCHED}),
            "for seasonal naive": (OVER_NAIVE, {name: blocks.column(f"naive_{name}") for name in WATCHED}),
        }
        reasons = []
        for against, (tolerance, errors) in references.items():
            pairs = {name: (blocks.column(name), np.array(errors[name], float)) for name in WATCHED}
            pairs = {
                name: (ours, theirs)
                for name, (ours, theirs) in pairs.items()
                if np.isfinite(ours + theirs).all()
            }
            if pairs and all((ours > doubt * tolerance * theirs).all() for ours, theirs in pairs.values()):
                name, (ours, theirs) = next(iter(pairs.items()))
                reasons.append(
                    f"Since {since} its {metrics.HEADINGS[name]} has been {ours.mean():.4g}, "
                    f"against {theirs.mean():.4g} {against}."
                )
        return reasons

    def _rows(self, chosen: slice) -> "Record":
        return Record(*(column[chosen] for column in vars(self).values()))

    def pooled(self, groups: np.ndarray) -> "Record":
        """One row for each group."""
        names, group = np.unique(groups, return_inverse=True)
        starts = np.full(len(names), np.iinfo(np.int64).max)
        np.minimum.at(starts, group, self.starts)
        powers = np.array([2 if name == "rmse" else 1 for name in COLUMNS])
        weights = np.isfinite(self.figures) * self.readings[:, None]
        sums, totals = np.zeros((2, len(names), len(COLUMNS)))
        np.add.at(sums, group, np.nan_to_num(self.figures) ** powers * weights)
        np.add.at(totals, group, weights)
        readings = np.bincount(group, self.readings, len(names)).astype(np.int64)
        return Record(names, starts, readings, metrics.ratio(sums, totals) ** (1 / powers))
