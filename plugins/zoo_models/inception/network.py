from keras import layers, ops

from zoo.graph import Network, Spec, Tensor, Window, blocks, join, masked
from zoo_models.gaps import bridged
from zoo_models.inception import Settings

TOKENS = 48


class Module(layers.Layer):
    """Convolutions of three lengths after a bottleneck, beside a max-pooling branch."""

    def __init__(self, filters: int, kernel: int) -> None:
        super().__init__()
        self.bottleneck, self.pooled = (blocks.Dense(filters, use_bias=False) for _ in range(2))
        # Time is the height of an image here: oneDNN trains filters over 14 wide twenty times more slowly.
        self.convolutions = [
            layers.Conv2D(filters, (max(1, kernel // part), 1), padding="same", use_bias=False)
            for part in (1, 2, 4)
        ]
        self.norm = layers.BatchNormalization(momentum=0.9)

    def build(self, tokens_shape: tuple[int, ...]) -> None:
        """The parts build themselves in the first call."""

    def call(self, tokens: Tensor, training: bool = False) -> Tensor:
        narrow = self.bottleneck(tokens)
        branches = [convolve(narrow) for convolve in self.convolutions]
        branches.append(self.pooled(ops.max_pool(tokens, (3, 1), strides=1, padding="same")))
        return ops.relu(self.norm(ops.concatenate(branches, axis=-1), training=training))


class Inception(Network):
    """The Inception network of InceptionTime (Ismail Fawaz et al. 2020, arXiv:1909.04939).

    A shortcut joins every third module, and the last is averaged over time. Unlike the paper, it is by
    default smaller, takes a long series in patches, bridges gaps, averages over each series' own steps, and
    has a bottleneck even for a single channel. In place of five networks on all the data, the ensemble is one
    for each fold of validation.
    """

    def __init__(self, settings: Settings, spec: Spec) -> None:
        super().__init__(settings, spec)
        self.patch = settings.patch or max(1, round(spec.context / TOKENS))
        self.modules = [Module(settings.filters, settings.kernel) for _ in range(settings.depth)]
        self.shortcuts = [
            (blocks.Dense(4 * settings.filters, use_bias=False), layers.BatchNormalization(momentum=0.9))
            for _ in range(settings.depth // 3)
        ]
        self.readout = blocks.Readout(spec, patch=1)

    def call(self, window: Window, training: bool = False) -> Tensor:
        values, begun = bridged(window)
        tokens = entered = blocks.patches(values, self.patch)[:, :, None]
        begun = ops.max(blocks.patches(begun, self.patch), axis=-1, keepdims=True)
        for index, module in enumerate(self.modules):
            tokens = module(tokens, training=training)
            if index % 3 == 2:
                project, norm = self.shortcuts[index // 3]
                tokens = entered = ops.relu(tokens + norm(project(entered), training=training))
        pooled = masked.mean(ops.cast(ops.squeeze(tokens, 2), "float32"), begun)[:, 0]
        return self.readout(join(pooled, window.static))
