"""Any zoo network as a plain Keras layer, without the core's scaling, anchor, skip and calibration."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any

import keras
import tensorflow as tf
from pydantic import Field, NonNegativeInt, PositiveInt

from zoo.declared import FrozenModel
from zoo.graph import masked
from zoo.graph.heads import QuantileHead
from zoo.graph.network import Network, SelfFittingNetwork, Spec
from zoo.graph.window import Tensor, Window
from zoo.messages import InputError, log
from zoo.plugin.registry import registry, resolve


class Sizes(FrozenModel):
    context: PositiveInt
    horizon: PositiveInt
    season: PositiveInt = 1
    targets: PositiveInt = 1
    multivariate: bool = False
    past: NonNegativeInt = 0
    future: NonNegativeInt = 0
    static: NonNegativeInt = 0
    quantiles: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = ()


def network(
    name: str,
    context: int,
    horizon: int,
    *,
    season: int = 1,
    quantiles: Sequence[float] = (),
    targets: int = 1,
    multivariate: bool = False,
    past: int = 0,
    future: int = 0,
    static: int = 0,
    **settings: Any,
) -> "Standalone":
    """A model as a Keras layer, for use in a model of your own. Scale the inputs yourself; NaN means missing.

    Args:
        name: A name from `zoo models`.
        context: Steps of history that the layer takes.
        horizon: Steps that it forecasts.
        season: Steps in the main cycle.
        quantiles: Levels to give on a last axis, in place of a point forecast.
        targets: Channels of the history.
        multivariate: Let the network see all targets together.
        past: Channels of the covariates that are known up to the present.
        future: Channels of those known ahead.
        static: Channels of those that are constant in a series.
        **settings: The model's own, such as `width`.

    Returns:
        A layer from `[batch, context]` to `[batch, horizon]`, with a further axis for several targets.

    Example:
        >>> layer = zoo.network("tcn", context=48, horizon=12, season=12, width=32)
    """
    sizes: dict[str, Any] = {"context": context, "horizon": horizon, "season": season, "quantiles": quantiles}
    sizes |= {"targets": targets, "multivariate": multivariate}
    sizes |= {"past": past, "future": future, "static": static}
    model = registry().models[name]
    if issubclass(resolve(model.network), SelfFittingNetwork):
        raise InputError(f"{name} is not trained by gradients, so it is of no use as a layer. Use zoo.train.")
    model.fetch(model.settings.parse(settings, "setting"))
    layer = Standalone(name, sizes, settings)
    layer.network.prepare(_DummyData(layer))
    return layer


@keras.saving.register_keras_serializable("zoo")
class Standalone(keras.layers.Layer):
    """Maps `[batch, context, targets]` to `[batch, horizon, targets]`, with a last axis for any quantiles.

    One target needs no axis of its own. Covariates are shaped as in `Window`.
    """

    def __init__(self, model: str, sizes: dict[str, Any], settings: dict[str, Any], **arguments: Any) -> None:
        super().__init__(**arguments)
        declared = registry().models[model]
        self.model, self.sizes = model, Sizes.parse(sizes)
        self.settings = declared.settings.parse(settings, "setting")
        own, kind = self.sizes, resolve(declared.network)
        self.folded = 1 if declared.multivariate or own.multivariate else own.targets
        head = kind.choose_head(self.settings, QuantileHead(tuple(sorted(set(own.quantiles))), mean=False))
        widths = (own.targets // self.folded, own.past, own.future, own.static)
        spec = Spec(own.context, own.horizon, own.season, *widths, head, columns=own.past + own.future)
        self.network: Network = kind(self.settings, spec)
        self.call(**{name: tf.zeros((2, *shape)) for name, shape in self.shapes().items()})
        self.built = True

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Each input's shape after the batch axis."""
        own = self.sizes
        return {
            "history": (own.context, own.targets),
            "past": (own.context, own.past),
            "future": (own.context + own.horizon, own.future),
            "static": (own.static,),
        }

    def call(
        self,
        history: Tensor,
        past: Tensor | None = None,
        future: Tensor | None = None,
        static: Tensor | None = None,
        training: bool = False,
    ) -> Tensor:
        flat = len(history.shape) == 2
        window = self.window(history[..., None] if flat else history, past, future, static)
        outlook = self.network.spec.head.outlook(self.raw(window, training), window)
        output = outlook.quantiles if self.sizes.quantiles else outlook.point
        if self.folded > 1:
            rows = tf.reshape(output, [-1, self.folded, self.sizes.horizon, *output.shape[3:]])
            output = tf.experimental.numpy.swapaxes(rows, 1, 2)
        return output[:, :, 0] if flat else output

    def raw(self, window: Window, training: bool = False) -> Tensor:
        """The network's own output, before the head reads it."""
        output = self.network(window, training=training)
        wanted = (*window.base.shape, self.network.spec.head.width)
        if not output.shape.is_compatible_with(wanted):
            raise InputError(
                f"The network of {self.model!r} returned the shape {tuple(output.shape)}, "
                f"but [batch, horizon, targets, spec.head.width] is {wanted}."
            )
        return tf.cast(output, "float32")

    def window(self, history: Tensor, past: Tensor, future: Tensor, static: Tensor) -> Window:
        given, batch = [], tf.shape(history)[0]
        for (name, shape), values in zip(self.shapes().items(), (history, past, future, static), strict=True):
            if values is None and not shape[-1]:
                values = tf.zeros((batch, *shape))
            if values is None or tuple(values.shape[1:]) != shape:
                got = None if values is None else tuple(values.shape)
                raise InputError(
                    f"This layer was made for a {name} of shape {(None, *shape)}, but got {got}."
                )
            given.append(tf.cast(values, "float32"))
        history, *covariates = given
        if self.folded > 1:
            history = tf.reshape(tf.transpose(history, [0, 2, 1]), [-1, self.sizes.context, 1])
            covariates = [
                tf.gather(part, tf.range(batch * self.folded) // self.folded) for part in covariates
            ]
        target, observed = masked.split_missing(history)
        past, future, static = (masked.split_missing(part)[0] for part in covariates)
        columns = {
            role: [tf.cast(part[..., index], "float64") for index in range(part.shape[-1])]
            for role, part in zip(("past", "future", "static"), covariates, strict=True)
        }
        unit = tf.ones_like(target[:, :1])
        scale, base = tf.cast(unit, "float64"), masked.repeat(0 * unit, self.sizes.horizon)
        return Window(target, observed, past, future, static, 0 * scale, scale, base, unit, columns)

    def get_config(self) -> dict[str, Any]:
        sizes, settings = (part.model_dump(mode="json") for part in (self.sizes, self.settings))
        return super().get_config() | {"model": self.model, "sizes": sizes, "settings": settings}


class _DummyData:
    """A `TrainingData` of generated noise: enough for a network to load its pretrained weights."""

    steps = readings = effective_readings = seed = 0

    def __init__(self, layer: Standalone) -> None:
        self.layer = layer

    def windows(self, count: int) -> Window:
        shapes = self.layer.shapes().values()
        window = self.layer.window(*(keras.random.normal((count, *shape)) for shape in shapes))
        return replace(window, teacher=keras.random.normal(window.base.shape), progress=tf.zeros([]))

    def map(self, function: Callable[[Window], tuple[Tensor, ...]], count: int) -> list[Any]:
        return [result.numpy() for result in function(self.windows(count))]

    def minimise(self, loss: Callable[[Window], Tensor], steps: int) -> None:
        log.warning(f"{self.layer.model} is pretrained only in zoo.train. This layer starts without that.")
