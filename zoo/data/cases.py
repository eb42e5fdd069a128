"""Series that each have one label: a class or a number."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from zoo.data.ingest import columns, guessing
from zoo.data.ingest.cells.numbers import Numbers
from zoo.data.ingest.cells.times import read_times
from zoo.data.ingest.infer_schema import stack_times
from zoo.data.ingest.sources import as_table, resolve
from zoo.data.ingest.table import Table, as_label
from zoo.data.ingest.ts_file import LABEL, long_table
from zoo.data.ingest.warnings import early_ends
from zoo.data.options import DataOptions, FileOptions
from zoo.data.panel import Panel
from zoo.data.reading import read, read_as
from zoo.data.schema import Covariate, Schema
from zoo.data.windows import Windows
from zoo.declared import FrozenModel
from zoo.messages import InputError, listed

MAX_CLASSES = 1_000


class Label(FrozenModel):
    """What a run predicts for each series."""

    column: str
    classes: tuple[str, ...] = ()
    """In the order of the probabilities. A number has none."""
    kind: Literal["text", "integer", "boolean"] = "text"
    """The type that the classes had in the training table."""

    def typed(self) -> np.ndarray:
        """The classes as the training table had them."""
        classes = np.array(self.classes, object)
        if self.kind == "text":
            return classes
        return classes == "True" if self.kind == "boolean" else classes.astype(np.int64)


@dataclass(frozen=True)
class Cases:
    panel: Panel
    label: Label
    labels: np.ndarray  # [series]: strings with "" for missing, or numbers with NaN

    @property
    def labelled(self) -> np.ndarray:
        return self.labels != "" if self.labels.dtype == object else ~np.isnan(self.labels)

    @property
    def windows(self) -> Windows:
        """Each series, whole."""
        return Windows(np.arange(len(self.panel)), self.panel.sizes)

    @property
    def truth(self) -> np.ndarray:
        """The numbers, or each case's place among the classes, where -1 is none of them."""
        places = {name: place for place, name in enumerate(self.label.classes)}
        return np.array([places.get(name, -1) for name in self.labels]) if places else self.labels

    def cut(self, context: int) -> list[str]:
        """A note, if some series are longer than a run reads."""
        long = self.panel.ids[self.panel.sizes > context]
        note = f"Only the last {context:,} steps are read of {len(long):,} longer series: {listed(long)}."
        return [note] if len(long) else []


def from_array(source: Any, labels: Any = None) -> Table:
    """Cases as `[cases, steps]` or `[cases, channels, steps]`, which is how aeon and sktime hold them."""
    try:
        cases = [np.atleast_2d(np.asarray(case, float)).T for case in source]
        if not cases or {case.shape[1:] for case in cases} != {cases[0].shape[-1:]}:
            raise ValueError("their channels differ")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cases in an array should be numbers, as [cases, steps] or [cases, channels, steps]: {error}. "
            "For a table, give the name of its label column."
        ) from None
    if labels is not None and (labels := np.asarray(labels)).shape != (len(cases),):
        raise InputError(f"There are {len(cases):,} cases, but the labels have the shape {labels.shape}.")
    return long_table(cases, labels, "the array of cases")


def read_cases(source: Any, options: DataOptions, label: str | None, classify: bool) -> Cases:
    """Read a table to train on. The channels are the targets, or else every column of numbers."""
    table = as_table(resolve(source, options), options)
    column = _label_column(table, label, options)
    options = options.replace(static=(*options.static, column))
    guessed = () if options.target else _channels(table, options)
    panel = read(table, options.replace(target=options.target or guessed))
    if classify and column not in panel.labels:
        # Read again with the classes as text, so that 01 and 1.10 stay as they are.
        schema = _with_label(_without(panel.schema, column), column, True)
        panel = replace(read_as(table, schema, options), notes=panel.notes)
    if not classify and column in panel.labels:
        raise InputError(
            f"The label {column!r} of {table.name} holds text, such as {listed(panel.labels[column][1:4])}. "
            "Use --task classify, or name a column of numbers with --label."
        )
    cases = _apart(_with_guess(panel) if len(guessed) > 1 else panel, Label(column=column))
    return _described(_only_labelled(cases, table.name), table)


def read_cases_as(source: Any, schema: Schema, label: Label, options: FileOptions) -> Cases:
    """Read a later table as a run's own was read. It may lack the labels."""
    if isinstance(source, list | np.ndarray) and len(source) and np.ndim(source[0]):
        source = from_array(source)
    table = as_table(resolve(source, options), options, schema.reading.sheet)
    if columns.find(table, label.column):
        return _apart(read_as(table, _with_label(schema, label.column, bool(label.classes)), options), label)
    return _apart(read_as(table, schema, options), label)


def _label_column(table: Table, label: str | None, options: DataOptions) -> str:
    if label is None and not columns.find(table, LABEL):
        raise InputError(
            f"Say which column of {table.name} holds each series' label, with --label. "
            f"It has: {listed(table.columns, 20)}."
        )
    column = columns.find(table, label or LABEL) or columns.resolve(table, [str(label)])[0]
    for option in ("id", "time", "target", "past", "static"):
        if column in columns.resolve(table, getattr(options, option)):
            raise InputError(f"Column {column!r} is the label, so it cannot be in --{option} as well.")
    return column


def _channels(table: Table, options: DataOptions) -> tuple[str, ...]:
    """None if each row is a whole series."""
    numbers = Numbers(table, options.thousands)
    ids, time = columns.resolve(table, options.id), columns.resolve(table, options.time)
    taken = {*ids, *columns.resolve(table, options.past + options.static)}
    if stack_times(numbers, time, taken):
        return ()
    time = time or guessing.guess_time(table, taken)
    taken |= {*time}
    if not ids:
        times = read_times(table, time, options.time_format, None).values if time else None
        ids = guessing.guess_id(numbers, times, taken)
    if not ids:
        raise InputError(
            f"Say which column of {table.name} tells one series from another, with --id. "
            f"It has: {listed(table.columns, 20)}."
        )
    return tuple(name for name in guessing.quantities(numbers, {*taken, *ids}) if not numbers.is_empty(name))


def _with_guess(panel: Panel) -> Panel:
    """Leave out guessed channels that never move within a series: they may be the label in another form."""
    firsts, names = panel.offsets[:-1], np.array(panel.schema.targets, object)
    moves = (np.fmax.reduceat(panel.target, firsts) > np.fmin.reduceat(panel.target, firsts)).any(axis=0)
    moves |= not moves.any()
    note = f"Took {listed(names[moves], 12)} as the channels; --target would choose others."
    if not moves.all():
        note += f" Not used, being constant within each series: {listed(names[~moves])}."
    schema = panel.schema.replace(targets=tuple(names[moves]))
    return replace(panel, schema=schema, target=panel.target[:, moves], notes=(*panel.notes, note))


def _with_label(schema: Schema, column: str, categorical: bool) -> Schema:
    label = Covariate(name=column, role="static", categorical=categorical)
    return schema.replace(covariates=(*schema.covariates, label))


def _without(schema: Schema, column: str) -> Schema:
    return schema.replace(covariates=tuple(c for c in schema.covariates if c.name != column))


def _apart(panel: Panel, label: Label) -> Cases:
    """Take the labels out of the panel, where they were read as a static covariate."""
    covariates, texts = dict(panel.covariates), dict(panel.labels)
    unknown = np.full(len(panel), "", object) if label.classes else np.full(len(panel), np.nan)
    labels = covariates.pop(label.column, unknown)
    if label.column in texts:
        labels = texts.pop(label.column)[labels]
    uneven = early_ends(panel)  # which is usual among cases
    notes = tuple(note for note in dict.fromkeys(panel.notes) if note not in uneven)
    schema = _without(panel.schema, label.column)
    return Cases(
        replace(panel, schema=schema, covariates=covariates, labels=texts, notes=notes), label, labels
    )


def _only_labelled(cases: Cases, name: str) -> Cases:
    panel, labelled = cases.panel, cases.labelled
    if labelled.sum() < 3:
        raise InputError(
            f"{name} has {labelled.sum()} series with a {cases.label.column!r}, and learning takes 3. "
            "Check --id and --label."
        )
    if labelled.all():
        return cases
    note = f"Left out {(~labelled).sum():,} series without a label: {listed(panel.ids[~labelled])}."
    panel = replace(panel.take(np.flatnonzero(labelled)), notes=(*panel.notes, note))
    return Cases(panel, cases.label, cases.labels[labelled])


def _described(cases: Cases, table: Table) -> Cases:
    column = cases.label.column
    values, counts = np.unique(cases.labels, return_counts=True)
    if len(values) == 1:
        raise InputError(
            f"Every series in {table.name} has the same {column!r}, {as_label(values[0])}, so there is a "
            "single class and nothing to learn. Add series with another label, or check --label."
        )
    if values.dtype != object:
        return cases
    if len(values) > MAX_CLASSES or len(values) > 0.75 * counts.sum():
        raise InputError(
            f"The label {column!r} has {len(values):,} different values among {counts.sum():,} series. "
            f"Classes need several series each, and the limit is {MAX_CLASSES:,}. "
            "For a number, use --task regress."
        )
    notes = cases.panel.notes
    if (counts == 1).any():
        notes += (f"These classes have one series each, too few to validate: {listed(values[counts == 1])}.",)
    native = table.native(column)
    kind = {"i": "integer", "u": "integer", "b": "boolean"}.get("" if native is None else native.dtype.kind)
    classes = sorted(values, key=lambda name: (len(name) if name.isdecimal() else np.inf, name))
    label = cases.label.replace(classes=tuple(classes), kind=kind or "text")
    return Cases(replace(cases.panel, notes=notes), label, cases.labels)
