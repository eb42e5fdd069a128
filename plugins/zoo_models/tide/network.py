import tensorflow as tf
from keras import layers

from zoo.graph import Network, Spec, Tensor, Window, blocks, join, masked
from zoo_models.flattening import flat
from zoo_models.tide import Settings

PROJECTED = 4  # channels that the covariates of one step are reduced to


class Residual(layers.Layer):
    """One hidden layer beside a linear path."""

    def __init__(
        self, hidden: int, size: int, dropout: float, normalise: bool = False, start: str = "glorot_uniform"
    ) -> None:
        super().__init__()
        self.hidden, self.dropout = blocks.Dense(hidden, activation="relu"), layers.Dropout(dropout)
        self.project = blocks.Dense(size, kernel_initializer=start)
        self.linear = blocks.Dense(size, use_bias=False, kernel_initializer=start)
        self.norm = layers.LayerNormalization() if normalise else layers.Identity()

    def build(self, shape: tuple[int, ...]) -> None:
        """The parts build themselves in the first call."""

    def call(self, values: Tensor) -> Tensor:
        return self.norm(self.dropout(self.project(self.hidden(values))) + self.linear(values))


class TiDE(Network):
    """The time-series dense encoder (Das et al. 2023, arXiv:2304.08424).

    Residual perceptrons encode the history with the projected covariates, and decode a vector for each
    step; a temporal decoder joins that with the step's own covariates. The paper's linear path from history
    to horizon is the core's skip. Unlike the paper, it also takes covariates known only in the past.
    """

    def __init__(self, settings: Settings, spec: Spec) -> None:
        super().__init__(settings, spec)
        width, dropout, norm = settings.width, settings.dropout, settings.normalise
        self.past, self.future = (
            Residual(16, PROJECTED, dropout) if count else None for count in (spec.past, spec.future)
        )
        # The encoder, then the decoder.
        self.dense = [Residual(width, width, dropout, norm) for _ in range(2 * settings.layers - 1)]
        self.dense.append(Residual(width, spec.horizon * settings.decoded, dropout, norm))
        self.temporal = Residual(settings.temporal, spec.targets * spec.head.width, 0, start="zeros")

    def call(self, window: Window, training: bool = False) -> Tensor:
        spec = self.spec
        past = [self.past(window.past)] if self.past else []
        future = [self.future(window.future)] if self.future else []
        parts = (tf.cast(flat(part), "float32") for part in (window.target, *past, *future))
        hidden = join(*parts, window.static)
        for block in self.dense:
            hidden = block(hidden)
        steps = tf.reshape(hidden, [-1, spec.horizon, self.settings.decoded])
        output = self.temporal(join(steps, *(masked.part(part, spec.context) for part in future)))
        return tf.reshape(output, [-1, spec.horizon, spec.targets, spec.head.width])
