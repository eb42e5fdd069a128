"""Training histories without their glitches, as a forecaster will meet them."""

from dataclasses import replace

import numpy as np

from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.graph.cleaning import cleaned_inputs
from zoo.runtime.config import ModelConfig
from zoo.runtime.inputs import InputBuilder
from zoo.training import memory

MAX_READINGS = 2_000_000  # in a larger panel a glitch is too few of the windows to be worth a copy


def despiked(panel: Panel, until: np.ndarray, config: ModelConfig) -> Panel:
    """The panel without glitches up to `until`. One pass costs far less than cleaning each batch."""
    if panel.target.size > MAX_READINGS:
        return panel
    signature, target = config.signature(), panel.target.copy()
    context, build = signature.context, InputBuilder(signature, panel, coded=True)
    newest = Windows(np.arange(len(panel)), until)
    earlier = Windows.spaced((until - 1) % context + 1, until, context)
    # Only at the end of a series can a step be told from the start of a promotion.
    for tiles, levels in (newest, True), (earlier, False):
        for windows in tiles.batches(memory.windows_at_once(signature)) if len(tiles) else ():
            steps = windows.steps(context, 0)
            history = cleaned_inputs(config, build(windows), levels)["history"]
            cleaned = np.reshape(history, (*steps.shape, -1))[steps >= 0]
            rows = (panel.offsets[windows.series, None] + steps)[steps >= 0]
            # A series that has stopped is cleaned to zeros, but there is still much to learn from it.
            target[rows] = np.where(cleaned == 0, target[rows], cleaned)
    return replace(panel, target=target)
