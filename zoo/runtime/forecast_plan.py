"""Which steps a forecast covers, and the windows that produce them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from zoo.data.future import (
    Plan,
    at_origin,
    between,
    blank_cells,
    read_plan,
    require_future,
    steps_until,
    with_future,
)
from zoo.data.hierarchy import at_one_time, bottom_count, summation_of, with_totals
from zoo.data.ingest.remote import fetch, is_database
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.messages import InputError, listed
from zoo.runtime.new_products import NewProducts, with_new_products
from zoo.runtime.options import ForecastOptions
from zoo.runtime.signature import Signature

MAX_HORIZONS = 1_000


@dataclass(frozen=True)
class ForecastPlan:
    panel: Panel
    windows: Windows
    wanted: np.ndarray  # [windows, steps] bool
    new: NewProducts | None = None

    @property
    def is_new(self) -> np.ndarray:
        """For each window, whether it is a new product's. These are the last before any totals'."""
        bottom = np.count_nonzero(self.windows.series < bottom_count(self.panel))
        places = np.arange(len(self.windows))
        return (places >= bottom - len(self.new or ())) & (places < bottom)


def plan_forecast(signature: Signature, panel: Panel, options: ForecastOptions, future: Any) -> ForecastPlan:
    """What to forecast from a panel, given the table of what is known ahead, if there is one."""
    horizon, plan = steps_ahead(signature, panel, options), open_plan(future, panel, options)
    if plan is not None:
        panel = panel.noting(*plan.rows.table.notes)
    if options.origin is not None:
        panel = at_origin(panel, options.origin)
    if signature.continues:
        panel = with_recent_history(panel, signature.context)
        found = _continuing(signature, panel, horizon, options, plan)
    else:
        if plan is not None:
            unknown = listed(plan.rows.ids[plan.new])
            panel = with_future(panel, plan, None)
            panel = (
                panel.noting(f"Left out, since the data has no such series: {unknown}.") if unknown else panel
            )
        found = _simulating(signature, panel, options)
    return found if options.start is None and options.end is None else _within(found, options)


def open_plan(
    future: Any, panel: Panel, options: ForecastOptions, established: Iterable[object] = ()
) -> Plan | None:
    """`--future-data` as read for this panel, from wherever it is."""
    if future is None or isinstance(future, Plan):
        return future
    if is_database(future) and not options.future_query:
        raise InputError("--future-data is a database, so say what to read from it with --future-query.")
    return read_plan(fetch(future, options.future_query), panel, options, established)


def steps_ahead(signature: Signature, panel: Panel, options: ForecastOptions) -> int:
    """--horizon, or else the trained one, made longer if the latest series would stop short of --end."""
    if options.horizon or options.end is None or not signature.continues or _against_feeding_back(signature):
        return options.horizon or signature.horizon
    steps = int(steps_until(panel, options.end, options.origin).min())
    if steps > (most := MAX_HORIZONS * signature.horizon):
        raise InputError(
            f"--end is {options.end}, {steps:,} steps ahead. The horizon can be {most:,} at most."
        )
    return max(steps, signature.horizon)


def with_recent_history(panel: Panel, context: int) -> Panel:
    """A series that is blank for a whole context ends at its last reading, like one whose rows stop there."""
    ends = panel.offsets[:-1] + panel.lengths
    blank_ends = np.isnan(panel.target[ends - 1])
    if not blank_ends.any():
        return panel
    silent, lengths = [], panel.lengths.copy()
    for series in np.flatnonzero(blank_ends.all(axis=1)):
        known = np.flatnonzero(~np.isnan(panel.target[panel.offsets[series] : ends[series]]).all(axis=1))
        if len(known) and known[-1] < lengths[series] - context:
            silent.append(panel.ids[series])
            lengths[series] = known[-1] + 1
    if not silent:
        return panel
    note = f"No reading in the last {context} steps of {listed(silent)}: forecast from the last one before."
    return replace(panel, lengths=lengths, notes=(*panel.notes, note))


def _continuing(
    signature: Signature, panel: Panel, horizon: int, options: ForecastOptions, plan: Plan | None
) -> ForecastPlan:
    _check_horizon(signature, horizon)
    # The graph reads whole horizons, however few of their steps are wanted.
    reach, stopped, new = math.ceil(horizon / signature.horizon) * signature.horizon, None, None
    if signature.totals:
        panel, stopped = _still_selling(signature, panel)
    if plan is not None and len(plan.new):
        panel, new = with_new_products(signature, panel, plan, reach)
    if plan is not None and (signature.table.having("future") or not len(plan.new)):
        panel = with_future(panel, plan, reach)
    if signature.table.having("future"):
        panel = _without_discontinued(panel)
        require_future(panel, horizon)
        panel = panel.noting(*blank_cells(panel, horizon))
    if options.end is not None and (short := steps_until(panel, options.end) > horizon).any():
        reason = _against_feeding_back(signature)
        advice = f"The run goes no further, because {reason}" if reason else "A longer --horizon goes further"
        note = f"The {horizon:,} steps forecast for {listed(panel.ids[short])} stop before --end. {advice}."
        panel = replace(panel, notes=(*panel.notes, note))
    series = np.arange(len(panel))
    wanted = np.ones((len(panel), horizon), bool)
    if new:
        wanted[-len(new) :] = np.arange(horizon) >= new.launches[:, None]
    if signature.totals:
        levels = signature.totals.levels
        panel = with_totals(panel.followed_by(stopped) if stopped else panel, levels)
        bottom = np.pad(wanted, [(0, len(stopped or ())), (0, 0)])
        totals = summation_of(panel, levels).sums(bottom.astype(float)) > 0
        live = np.flatnonzero(totals.any(axis=1))
        series, wanted = np.concatenate([series, len(bottom) + live]), np.concatenate([wanted, totals[live]])
    return ForecastPlan(panel, Windows(series, panel.lengths[series]), wanted, new)


def _still_selling(signature: Signature, panel: Panel) -> tuple[Panel, Panel | None]:
    """The series that go on, cut to what the graph reads; and any that stopped, which totals remember."""
    assert signature.totals
    panel = at_one_time(panel)
    behind = (panel.ends.max() - panel.ends) // panel.schema.grid.stride
    recent = np.flatnonzero(behind < signature.context)
    if (live := np.count_nonzero(behind == 0)) < signature.totals.series:
        panel = panel.noting(
            f"The totals sum {live:,} series, where training had {signature.totals.series:,}. The others "
            "count as zero."
        )
    if behind.any():
        panel = panel.noting(f"Stopped, and counted as zero in the totals: {listed(panel.ids[behind > 0])}.")
    panel = panel.slice(recent, (panel.lengths + behind - signature.context)[recent], panel.sizes[recent])
    going, stopped = (np.flatnonzero(chosen) for chosen in (behind[recent] == 0, behind[recent] > 0))
    if not len(stopped):
        return panel, None
    return panel.take(going), panel.slice(stopped, 0 * stopped, panel.lengths[stopped])


def _without_discontinued(panel: Panel) -> Panel:
    """A series that stopped before the others, and has no rows ahead, need not hold them up."""
    series = np.arange(len(panel))
    ends = panel.times(series, panel.lengths)
    next_step = Windows(series, panel.lengths)
    given = next_step.gather(panel, panel.present, 0, 1)[:, 0]
    for covariate in panel.schema.having("future"):
        given &= ~np.isnan(next_step.gather(panel, panel.covariates[covariate.name], 0, 1)[:, 0])
    stopped = (ends < ends.max()) & ~given
    if not stopped.any() or not panel.schema.grid.seconds:
        return panel
    note = f"Left out series that stop early and have no covariates ahead: {listed(panel.ids[stopped])}."
    return replace(panel.take(series[~stopped]), notes=(*panel.notes, note))


def _check_horizon(signature: Signature, asked: int) -> None:
    trained = signature.horizon
    if asked > MAX_HORIZONS * trained:
        raise InputError(f"The horizon can be {MAX_HORIZONS * trained:,} steps at most, not {asked:,}.")
    if asked > trained and (reason := _against_feeding_back(signature)):
        raise InputError(
            f"This run forecasts {trained} steps, and cannot feed them back in because {reason}. "
            f"Train with --horizon {asked}."
        )


def _against_feeding_back(signature: Signature) -> str | None:
    if past := signature.table.having("past"):
        return f"the future of {listed(covariate.name for covariate in past)} is unknown"
    return "it forecasts running totals" if signature.cumulative else None


def _simulating(signature: Signature, panel: Panel, options: ForecastOptions) -> ForecastPlan:
    """Windows that tile each episode; or the rows after the last known target; or else all the rows."""
    sizes, horizon = panel.sizes, signature.horizon
    if signature.episodes:
        seen = signature.context if signature.reads_history else 0
        if (misfit := (sizes > seen + horizon) | (sizes <= seen)).any():
            raise InputError(
                f"This run takes episodes of {seen + 1} to {seen + horizon} steps, "
                f"but {panel.ids[misfit][0]} has {sizes[misfit][0]}."
            )
        first = np.full_like(sizes, seen)
    else:
        first = panel.lengths if (panel.lengths < sizes).any() else np.zeros_like(sizes)
    stop = np.minimum(sizes, first + options.horizon) if options.horizon else sizes
    windows = Windows.spaced(first, stop, horizon)
    wanted = windows.gather(panel, panel.present, 0, horizon, stop)
    for name in (covariate.name for covariate in panel.schema.having("future") if not covariate.categorical):
        if np.isnan(windows.gather(panel, panel.covariates[name], 0, horizon, stop)).all():
            raise InputError(f"The forecast follows from {name}, but that is empty in every row to forecast.")
    return ForecastPlan(panel, windows, wanted)


def _within(found: ForecastPlan, options: ForecastOptions) -> ForecastPlan:
    panel, series = found.panel, found.windows.series[:, None]
    steps = found.windows.steps(0, found.wanted.shape[1])
    wanted = found.wanted & between(panel, series, steps, options.start, options.end)
    if not wanted.any():
        times, grid = panel.times(series, steps)[found.wanted], panel.schema.grid
        raise InputError(
            f"The forecast runs from {grid.show(times.min())} to {grid.show(times.max())}, so none of it "
            "lies between --start and --end. Give newer data, or a longer --horizon."
        )
    return replace(found, wanted=wanted)
