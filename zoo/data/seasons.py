"""The lengths of the cycles in a panel, found from its readings."""

import numpy as np

from zoo.data.panel import Panel

MAX_SERIES = 200
MAX_STEPS = 20_000
LONGEST = 1_500
MIN_EXPLAINED = 0.02  # of the variance of the changes


def find_seasons(panel: Panel) -> tuple[int, ...]:
    """The main cycle, then a longer one if it explains clearly more. Empty if nothing repeats.

    A period is judged by how much of the step-to-step changes its average cycle explains, beyond chance.
    """
    correlation, series, readings = _autocorrelation(panel)
    periods = np.arange(2, min(LONGEST, int(readings / max(series, 1) / 2.5)) + 1)
    if not len(periods):
        return ()
    excess = np.array([_between_places(correlation, period) + series for period in periods.tolist()])
    explained = dict(zip(periods.tolist(), excess / readings, strict=True))

    def surprise(period: int, within: int = 1) -> float:
        """In standard errors, less an allowance for short periods, whose chance gains have a long tail."""
        gain = explained[period] - explained.get(within, 0)
        spread = np.sqrt(2 * series * (period - within)) / readings
        return gain / spread - 7 / period if gain > MIN_EXPLAINED else 0

    best, convincing = max(explained, key=surprise), 5 + np.log10(len(periods))
    if surprise(best) < convincing:
        return ()
    # Several cycles together may fit better than one, when its length is no whole number of steps.
    parts = [
        period
        for period in range(2, best // 5 + 1)
        if surprise(period) > convincing and correlation[period] > correlation[best] / 2
    ]
    main = _sharpened(panel, max(parts, key=surprise, default=best))
    longer = max(range(2 * main, periods[-1] + 1, main), key=lambda period: surprise(period, main), default=0)
    return (main, longer) if longer and surprise(longer, main) > 6 else (main,)


def _sharpened(panel: Panel, period: int) -> int:
    """Single steps of a long smooth cycle are mostly noise, so wider changes settle its exact length."""
    if period < 50:
        return period
    correlation, _, _ = _autocorrelation(panel, period // 10)
    near = range(period - period // 50, period + period // 50 + 1)
    return max(near, key=lambda length: _between_places(correlation, length))


def _between_places(correlation: np.ndarray, period: int) -> float:
    """An analysis of variance by place in the cycle comes down to the sums at the period's multiples."""
    return 2 * period * correlation[period::period].sum()


def _autocorrelation(panel: Panel, gap: int = 1) -> tuple[np.ndarray, int, int]:
    """Of the changes, summed over some of the series; then how many series and changes went in."""
    total, series, readings = np.zeros(MAX_STEPS), 0, 0
    for chosen in np.unique(np.linspace(0, len(panel) - 1, MAX_SERIES).astype(int)):
        values = panel.target[panel.offsets[chosen] :][: panel.lengths[chosen], 0][-MAX_STEPS:]
        changes = values[gap:] - values[:-gap]
        known = ~np.isnan(changes)
        if known.sum() > 3 and np.ptp(changes[known]) > 1e-9 * np.abs(changes[known]).max():
            centred = np.where(known, changes - changes[known].mean(), 0)
            sums = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(centred))) ** 2)[: len(centred)]
            total[: len(sums)] += sums / sums[0]
            series, readings = series + 1, readings + int(known.sum())
    return total, series, readings
