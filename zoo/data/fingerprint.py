"""Hashes that tell whether two trainings saw the same data."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.ingest.table import as_label
from zoo.data.panel import Panel


def data_hash(source: Any, panel: Panel) -> str:
    """A file's SHA-256, as `sha256sum` prints it. For any other source, that of the panel read from it."""
    if isinstance(source, str | os.PathLike) and os.path.isfile(path := Path(source).expanduser()):  # noqa: PTH113
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return panel_hash(panel)


def panel_hash(panel: Panel) -> str:
    """The SHA-256 of a panel's schema, ids, times and values. It copies no memory-mapped column."""
    texts = [list(map(as_label, names)) for names in (panel.ids, *panel.labels.values())]
    digest = hashlib.sha256(json.dumps([panel.schema.model_dump(mode="json"), texts]).encode())
    for array in panel.starts, panel.offsets, panel.lengths, panel.target, *panel.covariates.values():
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
