"""Losses by name, and the objective that a member is trained on."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from zoo.graph import masked
from zoo.graph.heads import Head, Prediction, QuantileHead
from zoo.graph.likelihoods import LIKELIHOODS
from zoo.graph.window import Tensor, Window
from zoo.messages import unknown

if TYPE_CHECKING:
    from zoo.graph.member import Member

PointLoss = Callable[[Tensor, Tensor], Tensor]

HEADS: dict[str, type[Head]] = {"quantile": QuantileHead, **LIKELIHOODS}


def head_named(name: str, levels: tuple[float, ...], mean: bool) -> Head:
    if name not in HEADS:
        raise unknown("head", name, HEADS)
    return HEADS[name](levels, mean)


def smape(actual: Tensor, forecast: Tensor) -> Tensor:
    return tf.reduce_mean(20 * tf.abs(actual - forecast) / (tf.abs(actual) + tf.abs(forecast) + 1e-3), -1)


def point_loss(loss: Any) -> PointLoss | None:
    """A Keras-style loss for the point forecast, or `None` where the head decides."""
    if loss == "pinball" or loss in HEADS:
        return None
    if isinstance(loss, keras.losses.Loss):
        return loss.call  # before Keras's own reduction, and its cast to float32
    if not isinstance(loss, str):
        return loss
    named = {"smape": smape, "log_cosh": keras.losses.LogCosh().call}
    try:
        return point_loss(named.get(loss) or keras.losses.get(loss))
    except ValueError:
        usual = ["pinball", "mae", "mse", "huber", "mape", "msle", "poisson", *named, *list(HEADS)[1:]]
        raise unknown("loss", loss, usual) from None


class ForecastObjective:
    """A member's loss on a batch: the mean over known steps, in units of each window's typical error."""

    def __init__(self, member: "Member", loss: Any) -> None:
        self.member, self.point_loss = member, point_loss(loss)
        head = type(member.head)
        self.custom_loss = not isinstance(loss, str) or (
            head not in HEADS.values() and head.loss is not Head.loss
        )

    def with_targets(self, batch: dict[str, Tensor], progress: Tensor) -> tuple[Window, Tensor, Tensor]:
        """The window with its teacher; then the scaled actual values, and whether each is known."""
        window = self.member.window(batch)
        actual, known = self.member.scaled(batch["forecast"], window)
        teacher, seen = self.member.layout.pool(actual, known)
        return (
            replace(
                window, teacher=teacher + (1 - seen) * window.base, teacher_known=seen, progress=progress
            ),
            actual,
            known,
        )

    def window(self, batch: dict[str, Tensor], progress: Tensor) -> Window:
        return self.with_targets(batch, progress)[0]

    def __call__(self, batch: dict[str, Tensor], progress: Tensor) -> Tensor:
        member = self.member
        window, actual, known = self.with_targets(batch, progress)
        output, window = member.stepwise(member.network(window, training=True), window)
        losses = member.head.loss(output, window, actual)
        if losses is None:
            outlook = member.head.outlook(output, window)
            if member.config.cumulative:
                # A gap counts as the mean of the known steps, so that later totals can still be scored.
                actual = tf.cumsum(actual + (1 - known) * masked.mean(actual, known), 1)
                outlook = outlook.map(lambda part: tf.cumsum(part, 1))
            losses = self._score(outlook, actual, known, window) * member.sample_weight(window)
        return tf.reduce_sum(losses * known) / tf.maximum(tf.reduce_sum(known), 1) + sum(
            member.network.losses
        )

    def _score(self, outlook: Prediction, actual: Tensor, known: Tensor, window: Window) -> Tensor:
        head, miss = self.member.head, (actual - outlook.point) / window.unit
        if self.point_loss:
            point = self._custom(self.point_loss, outlook.point, actual, known, window)
        else:
            point = tf.square(miss) / 2 if head.mean else tf.abs(miss)
        if not head.levels:
            return point
        levels = np.array(head.levels, "float32")
        misses = (actual[..., None] - outlook.quantiles) / window.unit[..., None]
        return point * 0.5 + tf.reduce_mean(tf.abs(misses) + (2 * levels - 1) * misses, -1)

    def _custom(
        self, loss: PointLoss, point: Tensor, actual: Tensor, known: Tensor, window: Window
    ) -> Tensor:
        """Divided by the scale but not centred, so that a loss of ratios still sees the true zero."""
        steps = np.arange(1.0, point.shape[1] + 1)[:, None] if self.member.config.cumulative else 1
        level, unit = steps * window.loc / window.scale, tf.cast(window.unit, "float64")
        # A loss may be undefined at a padded step, and a NaN survives being multiplied by zero.
        pair = (tf.where(known > 0, (tf.cast(part, "float64") + level) / unit, 1) for part in (actual, point))
        losses = tf.cast(loss(*(part[..., None] for part in pair)), "float32")
        return losses[..., 0] if len(losses.shape) == 4 else losses
