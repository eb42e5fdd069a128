"""What a trained forecaster does to the readings that the user should hear of."""

import numpy as np

from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.graph.cleaning import cleaned_inputs
from zoo.messages import listed
from zoo.runtime.config import CalendarEvent, ModelConfig
from zoo.runtime.inputs import InputBuilder
from zoo.training import memory

MAX_SERIES = 20_000  # whose newest windows are looked through


def findings(panel: Panel, config: ModelConfig) -> list[str]:
    """Notes on the calendar events, and on the glitches and new levels in each series' newest window."""
    notes = []
    if config.events and any(member.events for member in config.members):
        strongest = sorted(config.events, key=lambda event: -abs(event.factor - 1) - event.spread)
        effects = map(_effect, strongest)
        notes.append(f"These dates recur with an effect of their own: {listed(effects, 5)}.")
    if any(member.elasticities for member in config.members):
        slopes = (f"{each.name} ({each.slope:+.2g})" for each in config.elasticities if each.signed)
        notes.append(f"The forecast follows these at a constant elasticity: {listed(slopes, 5)}.")
    if not any(member.despike for member in config.members):
        return notes
    glitches, moved = _cleaned(panel, config)
    if glitches:
        notes.append(
            f"Left {len(glitches):,} reading(s) out of the forecast, as glitches or a closure that no "
            f"season, date or covariate explains: {listed(glitches, 5)}. --no-despike keeps them."
        )
    if moved:
        notes.append(f"Forecast from the new level that these series have moved to: {listed(moved, 5)}.")
    return notes


def _effect(event: CalendarEvent) -> str:
    return f"{event.name} (differs by series)" if event.spread else f"{event.name} ({event.factor - 1:+.0%})"


def _cleaned(panel: Panel, config: ModelConfig) -> tuple[list[str], list[str]]:
    signature, glitches, moved = config.signature(), list[str](), list[str]()
    build, series = InputBuilder(signature, panel, coded=True), np.arange(min(len(panel), MAX_SERIES))
    for windows in Windows(series, panel.lengths[series]).batches(memory.windows_at_once(signature)):
        inputs, shape = build(windows), (len(windows), signature.context, -1)
        before = inputs["history"].reshape(shape)
        after = np.reshape(cleaned_inputs(config, inputs)["history"], shape)
        steps = windows.steps(signature.context, 0)
        for row, step, target in np.argwhere(np.isfinite(before) & np.isnan(after)):
            one = windows.series[row]
            time = panel.schema.grid.show(panel.times(one, steps[row, step]))
            glitches.append(
                f"{before[row, step, target]:g} at {time}" + f" in {panel.ids[one]}" * (len(panel) > 1)
            )
        changed = (np.abs(after - before) > 1e-6 * np.abs(before)).any(axis=(1, 2))
        moved += map(str, panel.ids[windows.series[changed]])
    return glitches, moved
