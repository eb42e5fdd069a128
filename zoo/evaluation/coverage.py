"""Say when an interval covers far more or far less than it promises."""

import numpy as np

from zoo import metrics
from zoo.evaluation.significance import mean_margin
from zoo.messages import log
from zoo.report.chart import interval_name
from zoo.report.scorecard import Scorecard

FAR = 0.4  # of the share that an interval should miss: for 80%, below 72% or above 88%
POINTS_AN_OBSERVATION = 4  # within one window of one series, where no margin can be measured


def coverage_notes(card: Scorecard) -> tuple[str, ...]:
    """A warning, which is also logged, for each model whose coverage is off by more than luck."""
    if len(card.levels) < 2:
        return ()
    promised, notes = card.levels[-1] - card.levels[0], []
    for model, (_, quantiles) in card.forecasts.items():
        if quantiles is None:
            continue
        covered = card.errors(model)["coverage"]
        # A reading on the interval's edge, as a zero often is, does not show that it is too wide.
        inside = covered * ((card.actual != quantiles[..., 0]) & (card.actual != quantiles[..., -1]))
        for kind, excess in ("narrow", promised - covered), ("wide", inside - promised):
            if metrics.known_mean(excess) > max(FAR * (1 - promised), _margin(card, excess, promised)):
                notes.append(
                    f"The {interval_name(card.levels)} of {model} covered {metrics.known_mean(covered):.0%} "
                    f"of the readings, so it is too {kind}. `zoo update` keeps a run's intervals calibrated."
                )
                log.warning(notes[-1])
    return tuple(notes)


def _margin(card: Scorecard, excess: np.ndarray, promised: float) -> float:
    """Each series, or each horizon of time, counts as one observation; failing that, every few points do."""
    panel, windows = card.panel, card.windows
    positions = panel.schema.grid.advance(panel.starts[windows.series], windows.origins)
    periods = (positions - positions.min()) // (panel.schema.grid.stride * len(card.steps))
    measured = mean_margin(excess, [windows.series, np.unique(periods, return_inverse=True)[1]])
    observations = max(np.isfinite(excess).sum() / POINTS_AN_OBSERVATION, 1)
    return float(np.fmax(measured, 2 * np.sqrt(promised * (1 - promised) / observations)))
