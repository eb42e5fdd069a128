"""Facts about a panel that planning needs, taken so that no one series decides them."""

from collections.abc import Iterator

import numpy as np

from zoo.data.panel import Panel

MAX_SERIES, MAX_STEPS = 300, 200_000
INTERMITTENT = 0.3  # the share of zeros from which medians would add up to far less than the total


def spread_over(panel: Panel) -> np.ndarray:
    """The numbers of evenly spaced series: all of them, unless there are very many."""
    return np.unique(np.linspace(0, len(panel) - 1, MAX_SERIES).astype(int))


def some_series(panel: Panel, target: int) -> Iterator[np.ndarray]:
    """The histories of the series of `spread_over`; of a very long one, its end."""
    for series in spread_over(panel):
        yield panel.target[panel.offsets[series] :][: panel.lengths[series], target][-MAX_STEPS:]


def is_intermittent(panel: Panel, season: int) -> bool:
    """Whether many series are often zero where no season says so, as it does for a night or a Sunday."""
    found = []
    for target in range(panel.target.shape[1]):
        for values in some_series(panel, target):
            lag = season if len(values) > 3 * season else 1
            after_a_sale = values[lag:][(np.abs(values[:-lag]) > 0) & np.isfinite(values[lag:])]
            found.append(len(after_a_sale) > 0 and np.mean(after_a_sale == 0) > INTERMITTENT)
    return sum(found) > len(found) / 2 or sum(found) >= max(3, INTERMITTENT * len(found))
