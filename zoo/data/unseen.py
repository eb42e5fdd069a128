"""Which part of a panel is newer than the data that a run was trained on."""

import numpy as np

from zoo.data.ingest.table import as_label
from zoo.data.panel import Panel
from zoo.data.timeline.zones import DAY


def last_positions(panel: Panel) -> np.ndarray:
    return panel.schema.grid.advance(panel.starts, panel.lengths - 1)


def own_clocks(panel: Panel) -> bool:
    """Whether the times are whole numbers that start alike and mostly end apart, as in competitions."""
    if panel.schema.grid.unit != "integer" or np.ptp(panel.starts):
        return False
    return bool(np.mean(panel.lengths == panel.lengths.max()) < 0.5)


def seen_steps(panel: Panel, trained: Panel, shared: bool) -> np.ndarray:
    """How many steps of each series lie within a run's training.

    With a common time, that is up to the end of the latest series: the run learned from all of them.
    """
    if not panel.schema.time:
        return panel.lengths  # row numbers cannot show that data is new
    grid, ends = panel.schema.grid, last_positions(trained)
    if grid.zone != trained.schema.grid.zone:
        ends = ends + DAY
    last, latest = {} if shared else dict(zip(map(as_label, trained.ids), ends, strict=True)), ends.max()
    ends = np.array([last.get(as_label(name), latest) for name in panel.ids])
    # Rounded up, so that a month stamped at its end is not taken as newer than the same month at its start.
    return 1 - (panel.starts - ends) // grid.stride


def met_before(panel: Panel, trained: Panel) -> np.ndarray:
    """Which series the run knows by their id."""
    known = set(map(as_label, trained.ids))
    return np.array([as_label(name) in known for name in panel.ids])
