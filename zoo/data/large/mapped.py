"""A Panel whose rows lie in temporary files, so that it can be larger than memory."""

import mmap
import tempfile
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import IO

import numpy as np

from zoo.data.ingest.assembly import history_lengths, known_lengths
from zoo.data.panel import Panel
from zoo.messages import InputError

MAX_NOTES = 6
RELEASE_EVERY = 0.1  # seconds


def gather(panels: Iterable[Panel]) -> Panel:
    """Lay panels of different series end to end. Only what is kept for each series stays in memory."""
    small: dict[str, list[np.ndarray]] = defaultdict(list)
    codes: dict[str, dict[str, int]] = defaultdict(dict)
    notes: dict[str, str] = {}
    with ExitStack() as opened:
        files: dict[str, IO[bytes]] = defaultdict(lambda: opened.enter_context(tempfile.TemporaryFile()))
        for number, panel in enumerate(panels, 1):
            covariates = _recoded(panel, codes)
            static = {c.name: covariates.pop(c.name) for c in panel.schema.having("static")}
            rows = {"target": panel.target, "present": panel.present}
            rows |= {f"covariates/{name}": values for name, values in covariates.items()}
            for name, values in rows.items():
                _append(files[name], values)
            series = {name: getattr(panel, name) for name in ("ids", "starts", "sizes", "lengths")}
            series |= {"known": known_lengths(panel.target, panel.offsets)}
            series |= {f"covariates/{name}": values for name, values in static.items()}
            for name, values in (series | {f"keys/{name}": key for name, key in panel.keys.items()}).items():
                small[name].append(values)
            for note in panel.notes:
                notes.setdefault(note, f"In shard {number}: {note}")
        arrays = {name: _mapped(files[name], values) for name, values in rows.items()}
    if panel.schema.reading.gaps == "zero":
        _refuse_unequal_ends(panel, small["starts"], small["sizes"])
    arrays |= {name: np.concatenate(parts) for name, parts in small.items()}
    starts, sizes, lengths = arrays["starts"], arrays["sizes"], arrays["lengths"]
    if panel.schema.reading.gaps != "zero":  # where history ends depends on all the series
        lengths = history_lengths(arrays["known"], sizes, starts, panel.schema.grid.stride)
    return replace(
        panel,
        ids=arrays["ids"],
        starts=starts,
        offsets=np.concatenate([[0], np.cumsum(sizes)]),
        lengths=lengths,
        target=arrays["target"],
        present=arrays["present"],
        covariates={name: arrays[f"covariates/{name}"] for name in panel.covariates},
        labels={name: np.array(list(known), object) for name, known in codes.items()},
        keys={name: arrays[f"keys/{name}"] for name in panel.keys},
        notes=_first_notes(list(notes.values())),
    )


def _recoded(panel: Panel, codes: dict[str, dict[str, int]]) -> dict[str, np.ndarray]:
    """The covariates, with categories numbered as in the panels before."""
    covariates = dict(panel.covariates)
    for name, labels in panel.labels.items():
        shared = [codes[name].setdefault(label, len(codes[name])) for label in labels]
        covariates[name] = np.array(shared, np.int32)[covariates[name]]
    return covariates


def _append(file: IO[bytes], values: np.ndarray) -> None:
    try:
        file.write(np.ascontiguousarray(values).data)
        file.flush()
    except OSError as error:
        raise InputError(
            f"The data does not fit in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a larger disk."
        ) from None


def _mapped(file: IO[bytes], like: np.ndarray) -> np.ndarray:
    pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if hasattr(mmap, "MADV_DONTNEED"):
        pages.madvise(mmap.MADV_RANDOM)
        threading.Thread(target=_release, args=(weakref.ref(pages),), daemon=True).start()
    return np.frombuffer(pages, like.dtype).reshape(-1, *like.shape[1:])


def _release(pages: "weakref.ref[mmap.mmap]") -> None:
    """Pages that were read count as our memory until they are handed back to the system's cache."""
    while (alive := pages()) is not None:
        alive.madvise(mmap.MADV_DONTNEED)
        del alive
        time.sleep(RELEASE_EVERY)


def _refuse_unequal_ends(panel: Panel, starts: list[np.ndarray], sizes: list[np.ndarray]) -> None:
    """Zeros are filled in up to the last time of a shard, which must therefore be the table's."""
    grid = panel.schema.grid
    ends = [grid.advance(first, size - 1).max() for first, size in zip(starts, sizes, strict=True)]
    if max(ends) - min(ends) >= grid.stride:
        early, last = grid.show_at(min(ends)), grid.show_at(max(ends))
        raise InputError(
            f"This table is read in shards, and all the series of one stop by {early}, so their zeros "
            f"cannot be filled in up to {last}. Give them a row at {last}, or leave them out."
        )


def _first_notes(notes: list[str]) -> tuple[str, ...]:
    more = [f"The later shards gave {len(notes) - MAX_NOTES:,} more notes."] * (len(notes) > MAX_NOTES)
    return (*notes[:MAX_NOTES], *more)
