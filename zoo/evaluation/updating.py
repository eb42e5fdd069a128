"""`zoo.update`: the daily step of a run in use."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Unpack

import numpy as np

from zoo.api.run import Run, load
from zoo.data import store
from zoo.data.options import FileOptions
from zoo.evaluation.tables import Columns, kind_of, plain_table, records
from zoo.keywords import FileKeywords
from zoo.messages import InputError
from zoo.report.result import Result
from zoo.runtime import folder
from zoo.runtime.manifest import Scores
from zoo.runtime.updating.advance import advance
from zoo.runtime.updating.intake import Intake
from zoo.runtime.updating.record import COLUMNS, Record
from zoo.runtime.updating.state import UpdateState
from zoo.types import Data, Frame, Frame_co

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WAIT = 60  # seconds, for another update of the same run


@dataclass(frozen=True)
class Update(Result, Generic[Frame_co]):
    """The result of `zoo.update`."""

    run: Run
    """The next version."""
    changed: bool
    """False if the run had already taken in all these rows."""
    counts: dict[str, int]
    """New and revised readings, and new and ended series. For a scorer, also the points flagged."""
    overall: dict[str, Scores]
    """Each metric on the new readings, for the model and for seasonal naive."""
    like: object = field(repr=False)

    @property
    def _record(self) -> Record:
        return self._state.record if self._state else Record()

    @cached_property
    def _state(self) -> UpdateState | None:
        return UpdateState.from_files(self.run.files)

    @property
    def reasons(self) -> list[str]:
        """How the model has fallen behind its validation or seasonal naive, if it has."""
        return self._record.reasons_to_retrain(self.run.manifest)

    @property
    def retrain(self) -> bool:
        """Whether the model should be trained again."""
        return bool(self.reasons)

    @property
    def interval_factor(self) -> float:
        """How many times as wide the outermost interval now is as after training."""
        state = self._state
        return float(state.factors[[0, -1]].mean()) if state and len(state.factors) else 1.0

    def record(self) -> Frame_co:
        """A table of the errors, bias and coverage since training: a row for each day, or longer step."""
        return plain_table(self._columns(), self.like)

    def figures(self) -> dict[str, Any]:
        return {
            "run": self.run.path and str(self.run.path),
            "changed": self.changed,
            "retrain": self.retrain,
            "reasons": self.reasons,
            **self.counts,
            "interval_factor": self.interval_factor,
            "overall": self.overall,
            "since_training": self._record.overall(),
            "record": records(self._columns()),
        }

    def _columns(self) -> Columns:
        record, grid = self._record, self.run.signature.table.grid
        columns = {"from": np.array([grid.show_at(start) for start in record.starts], object)}
        return columns | {"readings": record.readings} | {name: record.column(name) for name in COLUMNS}

    def _page(self) -> bytes:
        from zoo.report.monitoring import monitoring_report

        return monitoring_report(self.run.name, self.run.manifest, self._record, self.reasons)

    def _draw(self, path: str | Path | None) -> "Figure":
        from zoo.report.image import draw_charts
        from zoo.report.monitoring import record_charts

        if not len(self._record):
            raise InputError("No forecast of this run has been scored yet, so there is nothing to draw.")
        return draw_charts(
            record_charts(self.run.manifest, self._record), path, f"{self.run.name} since training"
        )


def update(
    data: Data[Frame],
    run: Run | str | Path | None = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    **options: Unpack[FileKeywords],
) -> Update[Frame]:
    """Take new readings into a run: score its forecasts of them, recalibrate, and move its history on.

    Nothing is trained, and TensorFlow is not loaded.

    Args:
        data: The new rows, with the columns of training. Rows that the run already has may be repeated.
        run: A run's folder or name, by default the latest; it is replaced by the next version. A `Run`
            object is left as it is, and the next version is only saved if there is an `out`.
        out: Another folder to write the next version in.
        overwrite: Replace a different run that is in `out`.
        **options: How to read the file, such as `sheet` or `query`.

    Returns:
        The next version as `run`, the errors, and whether to `retrain`.

    Example:
        >>> result = zoo.update("yesterday.csv", "runs/sales")
        >>> result.retrain, result.run.forecast()
    """
    chosen = FileOptions.parse(options)
    if isinstance(run, Run):
        result = _next_version(run, data, chosen)
        return result if out is None else _saved(result, Path(out), overwrite)
    path = folder.find_run(run)
    if out is not None and Path(out).resolve() != path.resolve():
        return _saved(_next_version(load(path), data, chosen), Path(out), overwrite)
    with _locked(path):
        result = _next_version(load(path), data, chosen)
        if result.changed:
            result.run.save(path, overwrite=True)
    return result


def _next_version(run: Run, data: Any, options: FileOptions) -> Update:
    signature = run.signature
    signature.require("forecast", "detect")
    if signature.episodes or folder.WINDOW not in run.files:
        raise InputError(f"The run {run.name} holds no history that new rows could continue. Train it again.")
    intake = Intake.of(run.last_window, run.predictor.read(data, options), signature)
    if signature.task == "detect":
        changed, counts, overall = *_moved_scorer(run, intake), {}
    else:
        step = advance(run.predictor, run.files, intake, run.manifest.config.season)
        changed, counts, overall = step.files, step.counts, step.overall
    manifest = run.manifest.replace(updated=datetime.now(UTC).isoformat(timespec="seconds"))
    following = Run(manifest, {**run.files, **changed}) if changed else Run(run.manifest, run.files, run.path)
    return Update(following, bool(changed), counts, overall, kind_of(data))


def _moved_scorer(run: Run, intake: Intake) -> tuple[dict[str, bytes], dict[str, int]]:
    """A scorer keeps its threshold, so only its history moves on."""
    kept, history = intake.kept(run.signature.context, 0, None)
    counts = intake.counts(kept)
    if store.same_rows(history, intake.stored):
        return {}, dict.fromkeys(counts, 0)
    from zoo.tasks.detect.points import score_panel

    found = score_panel(run.predictor, intake.joined, intake.seen).figures()
    counts |= {"flagged_points": found["flagged"], "events": found["events"]}
    return {folder.WINDOW: store.panel_to_bytes(history)}, counts


def _saved(result: Update, out: Path, overwrite: bool) -> Update:
    """A job that is run again finds its own version in `out`, and leaves it."""
    if folder.is_run(out) and not overwrite and _same_content((there := load(out)).files, result.run.files):
        return replace(result, run=there, changed=False)
    result.run.save(out, overwrite)
    return result


def _same_content(one: Mapping[str, bytes], other: Mapping[str, bytes]) -> bool:
    return one.keys() == other.keys() and all(one[name] == other[name] for name in one)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Two updates at once would each start from the same version, and the rows of one would be lost."""
    from filelock import FileLock, Timeout

    place = path.resolve()
    try:
        with FileLock(place.with_name(f".{place.name}.update.lock"), timeout=WAIT):
            yield
    except Timeout:
        raise InputError(
            f"Another update of {path} has been under way for {WAIT} s. Try again later."
        ) from None
