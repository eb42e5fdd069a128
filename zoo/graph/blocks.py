"""Building blocks for networks. They are written to train quickly on a CPU and to export cleanly."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from zoo.graph import masked
from zoo.graph.network import Spec
from zoo.graph.window import Tensor, Window, WindowLayer, join

MAX_UNROLLED = 32


def patches(steps: Tensor, size: int, at_start: bool = True) -> Tensor:
    """`[batch, steps, channels]` to `[batch, patches, size * channels]`, padding one end with zeros."""
    folded = masked.fold(steps, size, at_start)
    return tf.reshape(folded, [-1, folded.shape[1], size * steps.shape[-1]])


class Dense(layers.Dense):
    """Keras's `Dense` in a third of the operators on tokens, which fuse with the bias and activation."""

    def call(self, inputs: Tensor) -> Tensor:
        outputs = super().call(tf.reshape(inputs, [-1, inputs.shape[-1]]))
        return tf.reshape(outputs, [-1, *inputs.shape[1:-1], self.units])


class Tokens(WindowLayer):
    """Embeds patches of a window: `(context tokens, horizon tokens)`, each `[batch, patches, width]`.

    A horizon token holds its position, the core's simple forecast and what is known ahead. Static inputs
    are added to every token. `patch=None` takes `spec.patch`; 1 gives a token a step.
    """

    def __init__(self, spec: Spec, width: int, patch: int | None = None, positions: bool = False) -> None:
        super().__init__()
        self.patch = patch or spec.patch
        self.counts = (math.ceil(spec.context / self.patch), math.ceil(spec.horizon / self.patch))
        self.context, self.horizon = Dense(width), Dense(width, use_bias=False)
        self.static = Dense(width, use_bias=False) if spec.static else None
        small = keras.initializers.RandomNormal(stddev=0.2)
        self.context_positions = self.add_weight((self.counts[0], width), small) if positions else None
        self.horizon_positions = self.add_weight((self.counts[1], width), small)

    def call(self, window: Window) -> tuple[Tensor, Tensor]:
        context = self.context(patches(window.history(), self.patch))
        horizon = self.horizon(patches(join(window.base, window.ahead()), self.patch, at_start=False))
        static = self.static(window.static)[:, None] if self.static else 0
        if self.context_positions is not None:
            context += self.context_positions
        return context + static, horizon + static + self.horizon_positions


class Readout(layers.Layer):
    """From tokens to `[batch, steps, targets, head width]`, `patch` steps a token. It starts at zero."""

    def __init__(self, spec: Spec, patch: int) -> None:
        super().__init__()
        self.spec, self.patch = spec, patch
        self.project = Dense(patch * spec.targets * spec.head.width, kernel_initializer="zeros")

    def build(self, shape: tuple[int, ...]) -> None:
        self.project.build(shape)

    def call(self, tokens: Tensor) -> Tensor:
        steps = self.patch * (tokens.shape[1] if len(tokens.shape) == 3 else 1)
        output = tf.reshape(self.project(tokens), [-1, steps, self.spec.targets, self.spec.head.width])
        return masked.part(output, 0, self.spec.horizon)


class CausalConv(layers.Layer):
    """A dilated causal convolution, as shifts and one matrix product."""

    def __init__(self, width: int, kernel: int = 2, dilation: int = 1, activation: str | None = None) -> None:
        super().__init__()
        self.kernel, self.dilation, self.reach = kernel, dilation, (kernel - 1) * dilation
        self.mix = Dense(width, activation=activation)

    def build(self, shape: tuple[int, ...]) -> None:
        self.mix.build((*shape[:-1], self.kernel * shape[-1]))

    def call(self, tokens: Tensor, last: int = 0) -> Tensor:
        """With `last`, only so many of the newest outputs."""
        lags = range(self.reach, -1, -self.dilation)
        return self.mix(tf.concat([masked.part(masked.shift(tokens, lag), -last) for lag in lags], -1))


def dilations(length: int, kernel: int, convolutions: int = 1) -> list[int]:
    """Doubling dilations until a stack, with so many `convolutions` at each, sees `length` tokens."""
    found = [1]
    while 1 + convolutions * (kernel - 1) * sum(found) < length:
        found.append(2 * found[-1])
    return found


class Attention(layers.Layer):
    """Multi-head scaled dot-product attention of `queries` over `memory`."""

    def __init__(self, width: int, heads: int, causal: bool = False) -> None:
        super().__init__()
        self.heads, self.size, self.causal = heads, math.ceil(width / heads), causal
        self.query, self.key, self.value = (Dense(self.heads * self.size, use_bias=False) for _ in "qkv")
        self.merge = Dense(width)

    def build(self, queries_shape: tuple[int, ...], memory_shape: tuple[int, ...]) -> None:
        """The projections build themselves in the first call."""

    def call(self, queries: Tensor, memory: Tensor) -> Tensor:
        count, remembered = queries.shape[1], memory.shape[1]
        scores = tf.matmul(self._split(self.query(queries)), self._split(self.key(memory)), transpose_b=True)
        scores *= self.size**-0.5
        if self.causal:
            scores += tf.cast(np.triu(np.full((count, remembered), -1e4, "float32"), 1), scores.dtype)
        mixed = tf.matmul(tf.nn.softmax(scores), self._split(self.value(memory)))
        return self.merge(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, count, self.heads * self.size]))

    def _split(self, tokens: Tensor) -> Tensor:
        """To `[batch, heads, tokens, size]`."""
        return tf.transpose(tf.reshape(tokens, [-1, tokens.shape[1], self.heads, self.size]), [0, 2, 1, 3])


class TransformerBlock(layers.Layer):
    """Self-attention, attention over a `memory` if `cross`, and a feed-forward layer; normalised first."""

    def __init__(
        self, width: int, heads: int, dropout: float = 0, causal: bool = False, cross: bool = False
    ) -> None:
        super().__init__()
        self.attend = Attention(width, heads, causal)
        self.recall = Attention(width, heads) if cross else None
        self.expand, self.contract = Dense(2 * width, activation="relu"), Dense(width)
        self.norms = [layers.RMSNormalization() for _ in range(2 + cross)]
        self.dropout = layers.Dropout(dropout)

    def build(self, tokens_shape: tuple[int, ...]) -> None:
        """The parts build themselves in the first call."""

    def call(self, tokens: Tensor, memory: Tensor | None = None) -> Tensor:
        normal = self.norms[0](tokens)
        tokens += self.dropout(self.attend(normal, normal))
        if self.recall:
            tokens += self.dropout(self.recall(self.norms[2](tokens), memory))
        return tokens + self.dropout(self.contract(self.expand(self.norms[1](tokens))))


def recurrent_cell(kind: str, width: int, **arguments: Any) -> layers.Layer:
    """A Keras cell by name: `simple`, `gru` or `lstm`."""
    return {"simple": layers.SimpleRNNCell, "gru": layers.GRUCell, "lstm": layers.LSTMCell}[kind](
        width, **arguments
    )


def scan(step: Callable[[Tensor, Any], tuple[Tensor, Any]], inputs: Any, state: Any) -> tuple[Tensor, Any]:
    """Run `step(input, state) -> (output, state)` along axis 1; return the stacked outputs and last state.

    `inputs` and `state` may be nested. Short sequences are unrolled, which runs faster; long ones loop,
    which compiles faster.
    """
    length = tf.nest.flatten(inputs)[0].shape[1]
    if length <= MAX_UNROLLED:
        outputs = []
        for parts in zip(*(tf.unstack(part, axis=1) for part in tf.nest.flatten(inputs)), strict=True):
            output, state = step(tf.nest.pack_sequence_as(inputs, parts), state)
            outputs.append(output)
        return tf.stack(outputs, axis=1), state

    def by_time(part: Tensor) -> tf.TensorArray:
        return tf.TensorArray(part.dtype, length).unstack(_swap_first_axes(part))

    def body(index: Tensor, written: tf.TensorArray, state: Any) -> tuple[Any, ...]:
        output, state = step(tf.nest.map_structure(lambda part: part.read(index), queued), state)
        return index + 1, written.write(index, output), state

    # A trial step outside the loop, where layers may build themselves. tf2onnx converts only a loop that
    # starts with an empty array, so its result is not kept.
    first, _ = step(tf.nest.map_structure(lambda part: part[:, 0], inputs), state)
    queued = tf.nest.map_structure(by_time, inputs)
    start = (0, tf.TensorArray(first.dtype, length, element_shape=first.shape), state)
    _, written, state = tf.while_loop(
        lambda index, *_: index < length, body, start, maximum_iterations=length
    )
    return tf.ensure_shape(_swap_first_axes(written.stack()), [None, length, *first.shape[1:]]), state


def _swap_first_axes(values: Tensor) -> Tensor:
    return tf.transpose(values, [1, 0, *range(2, len(values.shape))])


class Recurrent(layers.Layer):
    """A stack of recurrent cells, to be run over a sequence or a step at a time."""

    def __init__(self, kind: str, width: int, depth: int, **arguments: Any) -> None:
        super().__init__()
        self.cells = [recurrent_cell(kind, width, **arguments) for _ in range(depth)]

    def build(self, tokens_shape: tuple[int, ...]) -> None:
        """The cells build themselves in their first step."""

    def step(self, token: Tensor, state: list[list[Tensor]]) -> tuple[Tensor, list[list[Tensor]]]:
        after = []
        for cell, before in zip(self.cells, state, strict=True):
            token, new = cell(token, before)
            after.append(list(new))
        return token, after

    def call(self, tokens: Tensor) -> tuple[Tensor, list[list[Tensor]]]:
        """Every token's output, and the last state."""
        start = [cell.get_initial_state(tf.shape(tokens)[0]) for cell in self.cells]
        return scan(self.step, tokens, start)


class Feedback(layers.Layer):
    """Decodes the horizon a patch at a time, giving each step the forecast of the one before.

    While training, the truth is fed instead with a chance that starts at `teacher` and falls to zero
    halfway through (scheduled sampling), so that the intervals are learned on the model's own errors.
    """

    def __init__(self, spec: Spec, patch: int, teacher: float) -> None:
        super().__init__()
        self.spec, self.patch, self.teacher = spec, patch, teacher
        self.readout = Readout(spec, patch)
        self.seeds = keras.random.SeedGenerator()

    def last_patch(self, window: Window) -> Tensor:
        """The end of the history, in the form that is fed back: `[batch, patch * targets]`."""
        return patches(window.target, self.patch)[:, -1]

    def decode(
        self, step: Callable[..., tuple[Tensor, Any]], window: Window, known: Any, first: Tensor, state: Any
    ) -> Tensor:
        """Run `step(fed, known, state) -> (token, state)` along `known`, which has a row for each patch."""
        spec, base = self.spec, masked.fold(window.base, self.patch, at_start=False)
        inputs = {"known": known, "base": base}
        if window.progress is not None and self.teacher:
            draw = keras.random.uniform(tf.shape(base[:, :, :1, :1]), seed=self.seeds)
            inputs["forced"] = tf.cast(draw < self.teacher * (1 - 2 * window.progress), "float32")
            inputs["truth"] = masked.fold(window.teacher, self.patch, at_start=False)

        def advance(now: dict[str, Any], carried: Any) -> tuple[Tensor, Any]:
            token, state = step(carried[0], now["known"], carried[1])
            output = masked.pad(self.readout(token), 0, max(0, self.patch - spec.horizon))
            value = tf.stop_gradient(spec.head.value(tf.cast(output, "float32"), now["base"], window))
            if "truth" in now:
                value += now["forced"] * (now["truth"] - value)
            return output, (tf.cast(tf.reshape(value, [-1, first.shape[-1]]), first.dtype), state)

        outputs, _ = scan(advance, inputs, (first, state))
        steps = base.shape[1] * self.patch
        return tf.reshape(outputs, [-1, steps, spec.targets, spec.head.width])[:, : spec.horizon]
