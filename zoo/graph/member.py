"""One network with everything around it: raw inputs in, real units out."""

import math
from dataclasses import replace
from typing import get_args

import keras
import numpy as np
import tensorflow as tf

from zoo.data.schema import Role
from zoo.graph import elasticities, events, masked
from zoo.graph.anchor import AnchorLayer
from zoo.graph.covariates import CovariateEncoder
from zoo.graph.heads import Head, Prediction
from zoo.graph.layout import Layout
from zoo.graph.losses import head_named
from zoo.graph.network import Network, Spec
from zoo.graph.scaling import BY_WINDOW, TargetScaler, log_scaled, log_undone
from zoo.graph.skip import Skip
from zoo.graph.window import Tensor, Window, join
from zoo.messages import InputError
from zoo.plugin.registry import registry, resolve
from zoo.runtime.config import MemberConfig, ModelConfig

Inputs = dict[str, Tensor]

MAX_SCALED = 100  # a window's deviations; a wilder target counts as this, so that it cannot decide a fit


class Member(keras.layers.Layer):
    """Takes a signature's inputs with categories as codes, and at least its own context of steps."""

    def __init__(self, config: ModelConfig, member_config: MemberConfig, head: Head | None = None) -> None:
        """With a `head` of the caller's, as a classifier has, the network sees all targets together."""
        super().__init__()
        self.config, self.member_config = config, member_config
        self.signature = config.replace(members=(member_config,)).signature()
        model = registry().models[member_config.model]
        uses = model.uses if member_config.uses is None else member_config.uses
        multivariate = (
            model.multivariate if member_config.multivariate is None else member_config.multivariate
        )
        own_anchor = member_config.own_anchor
        if own_anchor is None:
            own_anchor = model.defaults.get("anchor") == "none"
        self.targets = len(config.table.targets)
        block = config.block
        self.layout = Layout(1 if multivariate or head else self.targets, block, config.horizon)
        context, horizon = math.ceil(member_config.context / block), math.ceil(config.horizon / block)
        seasons = tuple(season // block for season in config.seasons if season % block == 0) or (1,)

        self.scaler = TargetScaler(self.targets, member_config.scaling)
        used = (*uses, "future") if member_config.skip else uses
        self.past, self.future, self.static = (
            CovariateEncoder(config, role, role in used) for role in get_args(Role)
        )
        self.anchor = AnchorLayer(member_config.anchor, seasons, context, horizon)
        self.draws_whole_curve = member_config.anchor == "none" and not own_anchor
        self.skip = (
            Skip(context, horizon, self.future.relative, member_config.linear_steps)
            if member_config.skip
            else None
        )

        window = self.window(self._blank())
        settings, network = model.settings.parse(member_config.settings, "setting"), resolve(model.network)
        self.head = head or network.choose_head(
            settings, head_named(member_config.head, config.levels, config.point == "mean")
        )
        spec = Spec(
            context,
            horizon,
            seasons[0],
            targets=window.target.shape[-1],
            past=window.past.shape[-1],
            future=window.future.shape[-1],
            static=window.static.shape[-1],
            head=self.head,
            columns=len(window.columns["past"] + window.columns["future"]),
            tokens=member_config.tokens,
            cycles=tuple(cycle // block for cycle in config.cycles if cycle % block == 0) or seasons,
            calendar=config.calendar,
        )
        self.network: Network = network(settings, spec)
        wanted = (*window.base.shape, self.head.width)
        if (got := tuple(self.network(window).shape)) != wanted:
            raise InputError(
                f"The network of {member_config.model!r} returned the shape {got}, "
                f"but [batch, horizon, targets, spec.head.width] is {wanted}."
            )

    def _blank(self) -> Inputs:
        sizes = (2, self.member_config.context, self.config.horizon)
        return {
            tensor.name: tf.fill(
                tensor.sizes(*sizes), np.float64("nan") if tensor.dtype == "float64" else np.int64(0)
            )
            for tensor in self.signature.inputs
        }

    def adapt(self, inputs: Inputs, actual: np.ndarray, evidence: float) -> None:
        """Learn the scales and the anchor from a sample of training windows."""
        own, columns = self._own(inputs)
        self.scaler.adapt(own["history"] if self.config.history else tf.constant(actual))
        for channels in self.past, self.future, self.static:
            channels.adapt(columns, own)
        window = self._anchored(inputs)
        truth, known = self.layout.pool(*self.scaled(actual, window))
        # A constant window followed by a change has a truth at the limit, which says nothing of the blend.
        truth = np.where((known > 0) & (np.abs(truth) != MAX_SCALED), truth, np.nan)
        unit = window.unit / tf.sqrt(self.sample_weight(window))
        self.anchor.adapt(window.target, window.observed, truth, unit, evidence, self.head.mean)
        if self.skip:
            self.skip.adapt(replace(window, unit=unit), truth, self.anchor, evidence, self.head.mean)

    def sample_weight(self, window: Window) -> Tensor:
        """How much each window counts in a loss that is measured in its own units.

        For a mean, it counts in proportion to its size, as in a Poisson regression. Otherwise windows that
        happen to be nearly empty would decide the fit, and the forecasts would add up to too much.
        """
        if self.config.point != "mean" or self.member_config.scaling != "window":
            return tf.ones_like(window.unit)
        typical = self.layout.fold(tf.zeros_like(self.layout.unfold(window.scale)) + self.scaler.typical)
        return window.unit * tf.cast(tf.minimum(window.scale / typical, 20), "float32")

    def window(self, inputs: Inputs) -> Window:
        """What the network sees."""
        window = self._anchored(inputs)
        past = self.past.gated(window.past)
        if self.member_config.anchor == "fitted":
            # What the anchor misses is too fine to be seen in a strongly seasonal target.
            changes, _ = self._changes(window.target, window.observed)
            past = join(past, 0.3 * tf.clip_by_value(changes / window.unit, -6, 6))
        return replace(window, past=past, future=self.future.gated(window.future))

    def _anchored(self, inputs: Inputs) -> Window:
        """The window as the anchor and the skip see it, with their forecast."""
        own, columns = self._own(inputs)
        history, factor, by_price = own["history"], None, None
        if self.member_config.events:
            factor = events.factor(own, history, self.config)
            history = events.removed(history, factor[:, : history.shape[1]])
        if self.member_config.elasticities:
            by_price = elasticities.factor(columns, history, self.config)
            history /= by_price[:, : history.shape[1], None]
            columns = elasticities.held_level(columns, history.shape[1], self.config)
        values, known = masked.split_missing(history)
        log_unit = None
        if self.member_config.scaling == "log":
            values, log_unit = log_scaled(values, known)
            log_unit = self.layout.fold(log_unit)
        loc, scale = self.scaler.measure(values, known)
        target, known = tf.cast((values - loc) * known / scale, "float32"), tf.cast(known, "float32")
        layout, nothing = self.layout, tf.zeros_like(known[..., :0])
        past = layout.channels(join(nothing, *self.past.encode(columns, own)))
        future = layout.channels(
            join(masked.pad(nothing, 0, layout.horizon), *self.future.encode(columns, own))
        )
        static = layout.share(join(nothing[:, 0], *self.static.encode(columns, own)))
        target, known, loc, scale = map(layout.fold, (target, known, loc, scale))
        target, observed = layout.pool(target, known, at_start=True)
        if self.member_config.scaling in BY_WINDOW:
            # Scaling hides how far above zero a series lies, which decides whether its seasons grow with it.
            level = tf.cast(tf.clip_by_value(loc / scale, -1e4, 1e4), "float32")
            static = join(static, tf.asinh(level)[:, 0] / 2)
        unit = self._unit(target, observed)
        if self.skip:
            base = self.skip.forecast(target, observed, future, self.anchor)
        else:
            base = self.anchor.forecast(target, observed)
        raw: dict[str, list[Tensor]] = {
            channels.role: [layout.column(column) for column in channels.raw(columns, own)]
            for channels in (self.past, self.future, self.static)
        }
        time = layout.column(own["time"]) if "time" in own else None
        window = Window(
            target, observed, past, future, static, loc, scale, base, unit, raw, log_unit=log_unit, time=time
        )
        factor = None if factor is None else layout.share(factor)
        return replace(window, event_factor=factor, elasticity_factor=by_price)

    def _unit(self, target: Tensor, observed: Tensor) -> Tensor:
        """About how far off the anchor usually is in this window."""
        if self.member_config.scaling not in BY_WINDOW or self.draws_whole_curve:
            return tf.ones_like(target[:, :1])
        changes, pairs = self._changes(target, observed)
        # One made-up pair keeps a very short history from looking certain.
        total, count = (tf.reduce_sum(part, 1, keepdims=True) + 1 for part in (tf.abs(changes), pairs))
        return total / count

    def _changes(self, target: Tensor, observed: Tensor) -> tuple[Tensor, Tensor]:
        """The changes over one season, with 0 where either end is missing; and whether both are known."""
        season = 1 if self.member_config.anchor == "last" else self.anchor.seasons[0]
        pairs = observed * masked.shift(observed, season)
        return (target - masked.shift(target, season)) * pairs, pairs

    def _own(self, inputs: Inputs) -> tuple[Inputs, Inputs]:
        """The inputs cut to this member's context, the history with a targets axis; and the covariates."""
        own = {}
        for tensor in self.signature.inputs:
            values = tf.convert_to_tensor(inputs[tensor.name])
            steps = tensor.sizes(0, self.member_config.context, self.config.horizon)[1:2]
            own[tensor.name] = masked.part(values, -steps[0]) if steps else values
        if not self.config.history:
            some = next(iter(own.values()))
            unknown = tf.fill(
                [tf.shape(some)[0], self.member_config.context, self.targets], np.float64(np.nan)
            )
            own["history"] = unknown
        elif self.targets == 1:
            own["history"] = own["history"][..., None]
        return own, {tensor.column: own[tensor.name] for tensor in self.signature.inputs if tensor.column}

    def scaled(self, actual: Tensor, window: Window) -> tuple[Tensor, Tensor]:
        """Actual values in a window's units, with 0 for missing; and whether each is known."""
        actual = self.layout.fold(tf.convert_to_tensor(actual))
        if window.event_factor is not None:
            actual = events.removed(actual, window.event_factor[:, -self.config.horizon :])
        if window.elasticity_factor is not None:
            actual /= window.elasticity_factor[:, -self.config.horizon :, None]
        values, known = masked.split_missing(actual)
        if window.log_unit is not None:
            values = tf.asinh(values / window.log_unit)
        values = (values - window.loc) / window.scale * known
        if self.member_config.scaling in BY_WINDOW:
            values = tf.clip_by_value(values, -MAX_SCALED, MAX_SCALED)
        return tf.cast(values, "float32"), tf.cast(known, "float32")

    def stepwise(self, output: Tensor, window: Window) -> tuple[Tensor, Window]:
        return self.layout.spread(output), replace(window, base=self.layout.spread(window.base))

    def outlook(self, inputs: Inputs) -> Prediction:
        """The forecast for each step, in real units."""
        window = self.window(inputs)
        point, median, quantiles = self.head.outlook(*self.stepwise(self.network(window), window))
        point, median = (self._unscaled(part[..., None], window)[..., 0] for part in (point, median))
        return Prediction(point, median, self._unscaled(quantiles, window)).map(self.layout.unfold)

    def _unscaled(self, values: Tensor, window: Window) -> Tensor:
        """The reverse of `scaled`, for values with one more axis."""
        values = window.loc[..., None] + window.scale[..., None] * tf.cast(values, "float64")
        if window.log_unit is not None:
            seen = window.loc + window.scale * tf.cast(window.target, "float64")
            largest = tf.reduce_max(tf.abs(seen), 1, keepdims=True)
            values = window.log_unit[..., None] * log_undone(values, largest[..., None])
        for factor in window.event_factor, window.elasticity_factor:
            if factor is not None:
                values *= factor[:, -self.config.horizon :, None, None]
        return values
