"""What calendar events and the user's flags multiply a series by. `zoo.training.events` finds them."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from zoo.graph import calendar, masked
from zoo.graph.window import Tensor
from zoo.runtime.config import CLOSED, MAX_NEGATIVE, CalendarEvent, ModelConfig

MAX_FACTOR = 30


def factor(inputs: dict[str, Tensor], history: Tensor, config: ModelConfig) -> Tensor:
    """`[batch, context + horizon]` float64, and 1 on an ordinary day. `history` has an axis of targets."""
    day, names = calendar.days_since_1970(inputs["time"]), config.tensor_names()
    shared = [event for event in config.events if not event.spread]
    found = _looked_up(shared, day, [event.factor for event in shared]) if shared else np.float64(1)
    for flag in config.flags:
        code = config.categories[flag.name].index(flag.kind) + 1 if isinstance(flag.kind, str) else flag.kind
        on_its_weekday = tf.gather(np.array(flag.factors), calendar.weekday(inputs["time"]))
        found *= tf.where(tf.equal(inputs[names[flag.name]], code), on_its_weekday, np.float64(1))
    for event in config.events:
        if event.spread:
            marked = _looked_up([event], day, [2]) - 1
            own = _own_factor(event, masked.part(marked, 0, history.shape[1]), history, config)
            found *= 1 + marked * (own - 1)
    # A ratio means nothing for a series that is often negative, such as a temperature or a balance.
    negative = masked.mean(tf.cast(history < 0, "float64"), masked.split_missing(history)[1])
    return tf.where(tf.reduce_max(negative, 2) > MAX_NEGATIVE, np.float64(1), found)


def removed(values: Tensor, factor: Tensor) -> Tensor:
    """`[batch, steps, targets]` as they would have been on ordinary days; NaN for a day of closure."""
    return values / tf.where(factor < CLOSED, np.float64(np.nan), factor)[..., None]


def _looked_up(events: Sequence[CalendarEvent], day: Tensor, factors: Sequence[float]) -> Tensor:
    first = min(event.days[0] for event in events) - 1
    table = np.ones(max(event.days[-1] + (event.span or 31) for event in events) + 1 - first)
    for event, multiplier in zip(events, factors, strict=True):
        table[event.every_day() - first] *= multiplier
    return calendar.by_day(table, day - first)


def _own_factor(event: CalendarEvent, marked: Tensor, history: Tensor, config: ModelConfig) -> Tensor:
    """The event's effect in each history, shrunk toward the common one by its noise (empirical Bayes)."""
    values, known = masked.split_missing(history[..., 0])
    plain = known * (1 - marked)
    lags = (config.season, -config.season)
    neighbours = sum(masked.shift(plain, lag) for lag in lags)
    usual = sum(masked.shift(values * plain, lag) for lag in lags) / tf.maximum(neighbours, 1)
    usable = known * tf.cast(usual > 0, "float64")
    ratios = tf.minimum(masked.ratio(values * usable, usual), MAX_FACTOR)
    count = tf.reduce_sum(usable * marked, 1, keepdims=True)
    noise = np.pi / 2 * masked.mean(tf.abs(ratios - 1), usable * plain) ** 2  # a robust variance
    trust = masked.ratio(count * event.spread**2, count * event.spread**2 + noise)
    own = masked.ratio(masked.mean(values, usable * marked), masked.mean(usual, usable * marked))
    return event.factor + trust * (tf.minimum(own, MAX_FACTOR) - event.factor)
