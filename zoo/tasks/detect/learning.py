"""Learn what is normal from the start of a table, and score each point by what came before it."""

from dataclasses import dataclass

import numpy as np

from zoo.data.panel import Panel
from zoo.data.ranges import trained_ranges
from zoo.messages import InputError, log
from zoo.runtime.config import ModelConfig
from zoo.runtime.scorer import DETAILS, Alarm, ScoringConfig
from zoo.runtime.signature import Engine
from zoo.tasks.detect.chunks import rows_of
from zoo.tasks.detect.fit import fit, unlearned_weights
from zoo.tasks.detect.options import DetectOptions
from zoo.tasks.detect.planning import DAY, plan_scoring
from zoo.tasks.detect.points import details_of
from zoo.tasks.detect.scoring import Scoring

DEFAULT_SHARE, WANTED_POINTS = 0.3, 1_000  # to learn from: the larger, but at most half
WANTED_TIME = 8 * DAY  # likewise, for readings finer than days, since weekends differ
HOUR = 3_600
MIN_POINTS, MIN_STEPS = 60, 12  # to learn from at all: in the table, and in its longest series
MIN_EARLY_STEPS = 200  # to learn from for the start of a table, or in place of a forecaster's own intervals
MAX_STEPS, MAX_CELLS = 20_000, 300_000  # that are learned from: of a series, and of all series by metrics


@dataclass(frozen=True)
class Network:
    """A trained forecaster."""

    config: ModelConfig
    engine: Engine
    in_sample: bool = False
    """It was trained on the learned part of the table, so it may not judge that part."""


def learned_steps(panel: Panel, share: float | None) -> np.ndarray:
    """For each series, the steps to learn from. They end at one moment, so none shows another's future."""
    series, steps = rows_of(panel)
    times = panel.times(series, steps)
    known = np.sort(times[~np.isnan(panel.target).all(axis=1)])
    wanted = WANTED_POINTS
    if _finer_than_days(panel) and known[-1] > (enough := known[0] + np.timedelta64(WANTED_TIME, "s")):
        wanted = max(wanted, int(np.searchsorted(known, enough)))
    count = int((share or np.clip(wanted / len(known), DEFAULT_SHARE, 0.5)) * len(known))
    if count == len(known):
        return panel.lengths
    return np.minimum(np.bincount(series[times < known[count]], minlength=len(panel)), panel.lengths)


def _finer_than_days(panel: Panel) -> bool:
    return (panel.schema.grid.seconds or DAY) < DAY


def _on_unseen_days(panel: Panel, learned: np.ndarray) -> np.ndarray:
    """The rows on weekends, if the `learned` steps are mostly weekdays and lack a whole weekend day; or the
    other way round.
    """
    series, steps = rows_of(panel)
    if not _finer_than_days(panel):
        return np.zeros(len(steps), bool)
    seconds = panel.wall_seconds(series, steps)
    working = np.is_busday(seconds.astype("datetime64[s]").astype("datetime64[D]"))
    known = steps < learned[series]
    hours = np.array([len(np.unique(seconds[known & (working == kind)] // HOUR)) for kind in (False, True)])
    return (hours < min(DAY // HOUR, hours.max()))[working.astype(int)]


def check_enough(panel: Panel, learned: np.ndarray) -> None:
    early = panel.head(learned)
    count = int((~np.isnan(early.target)).sum(0).max(initial=0))
    if count < MIN_POINTS or learned.max() < MIN_STEPS:
        raise InputError(
            f"Only {count:,} points could be learned from. It takes {MIN_POINTS}, from series of {MIN_STEPS} "
            "steps or more. Give more data, a larger --learn-from, or a forecaster with --run."
        )


def unlearned(config: ModelConfig, alarm: Alarm, forecaster: Engine | None = None) -> Scoring:
    """A scorer that has only its forecaster's intervals to go by."""
    alarm = alarm.replace(scoring=ScoringConfig(block=4, network=True), memory=0, tail=None)
    return Scoring(config.replace(alarm=alarm), unlearned_weights(len(config.table.targets)), forecaster)


def learn_and_score(
    panel: Panel,
    learned: np.ndarray,
    alarm: Alarm,
    options: DetectOptions,
    network: Network | None,
    wide: bool,
) -> tuple[Scoring, np.ndarray]:
    """The scorer that has learned from the `learned` steps, and the details of every point.

    That scorer judges the rest. The learned steps are judged by others that know only half of them, a
    quarter, and so on, for as long as that is enough. These judge no kind of day that they have not met.
    """
    details = np.full((*panel.target.shape, len(DETAILS)), np.nan)

    def score(scoring: Scoring, first: np.ndarray, stop: np.ndarray) -> Scoring:
        found = details_of(scoring.signature, scoring, panel, first, stop)
        np.copyto(details, found, where=~np.isnan(found))
        return scoring

    given = network if network and not network.in_sample else None
    scorers: list[Scoring] = []
    stop, least = panel.lengths, MIN_EARLY_STEPS if given else 0
    while learned.max() >= least:
        normal = _sample(panel.head(learned), options.seed)
        scoring = _fitted(normal, alarm, options, given if scorers else network, wide)
        scorers.append(score(scoring, learned, stop))
        if len(scorers) > 1 and not given:
            series, steps = rows_of(panel)
            details[(steps < stop[series]) & _on_unseen_days(panel, learned)] = np.nan
        least = max(MIN_EARLY_STEPS, 2 * scorers[0].design.block)
        stop, learned = learned, learned_steps(panel.head(learned), 0.5)
    if given:
        scorers.append(score(unlearned(given.config, alarm, given.engine), 0 * stop, stop))
    if options.season and not scorers[0].design.seasonal:
        log.info(
            f"--season {options.season} is not used: the memory or the learned part holds too few seasons."
        )
    return scorers[0], details


def note_learning(panel: Panel, learned: np.ndarray) -> None:
    series = np.flatnonzero(learned)
    end = panel.schema.grid.show(panel.times(series, learned[series] - 1).max())
    share = learned.sum() / panel.lengths.sum()
    log.info(f"Learning what is normal from the first {share:.0%} of the data, up to {end}.")


def _fitted(
    normal: Panel, alarm: Alarm, options: DetectOptions, network: Network | None, wide: bool
) -> Scoring:
    linear = ModelConfig(table=normal.schema.replace(covariates=()), horizon=1, seasons=(1,), levels=())
    alarm = alarm.replace(scoring=plan_scoring(normal, options).replace(wide=wide, network=bool(network)))
    config = network.config if network else linear
    config = config.replace(alarm=alarm, ranges=trained_ranges(normal) | config.ranges)
    return fit(Scoring(config, {}, network.engine if network else None), normal, options.seed)


def _sample(normal: Panel, seed: int) -> Panel:
    """The ends of as many series as are worth learning from."""
    metrics = normal.target.shape[1]
    steps = max(MAX_STEPS, int(WANTED_TIME / (normal.schema.grid.seconds or DAY)))
    normal = normal.tail(min(steps, MAX_CELLS // metrics))
    order = np.random.default_rng(seed).permutation(np.flatnonzero(normal.sizes))
    count = max(2, int(np.searchsorted(np.cumsum(normal.sizes[order]) * metrics, MAX_CELLS)))
    return normal.take(np.sort(order[:count]))
