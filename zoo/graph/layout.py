"""The two ways in which a network's view differs from the table's: targets as rows, and steps as blocks."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from zoo.graph import masked
from zoo.graph.window import Tensor


@dataclass(frozen=True)
class Layout:
    rows: int  # rows of the network's batch for each window: one for each independent target
    block: int  # steps in each of the network's steps
    horizon: int

    def fold(self, values: Tensor) -> Tensor:
        """From `[windows, steps, targets]` to a row for each target."""
        if self.rows == 1:
            return values
        return tf.reshape(tf.transpose(values, [0, 2, 1]), [-1, values.shape[1], 1])

    def unfold(self, values: Tensor) -> Tensor:
        if self.rows == 1:
            return values
        _, steps, _, *rest = values.shape
        rows = tf.reshape(values, [tf.shape(values)[0] // self.rows, self.rows, steps, *rest])
        return tf.transpose(rows, [0, 2, 1, *range(3, 3 + len(rest))])

    def pool(self, values: Tensor, known: Tensor, at_start: bool = False) -> tuple[Tensor, Tensor]:
        """The mean of each block of steps, and whether any of it is known."""
        if self.block == 1:
            return values, known
        values, known = (masked.fold(part, self.block, at_start) for part in (values, known))
        return masked.mean(values, known, axis=2)[:, :, 0], tf.reduce_max(known, 2)

    def spread(self, values: Tensor) -> Tensor:
        """From one value a block to one for each step of the horizon."""
        if self.block == 1:
            return values
        return tf.gather(values, np.arange(self.horizon) // self.block, axis=1)

    def share(self, values: Tensor) -> Tensor:
        """A copy of each window's row for each of its targets."""
        if self.rows == 1:
            return values
        return tf.gather(values, tf.range(tf.shape(values)[0] * self.rows) // self.rows)

    def channels(self, values: Tensor) -> Tensor:
        """Encoded covariates, `[windows, steps, channels]`, as the network sees them."""
        if not values.shape[-1]:
            return self.share(values[:, :: self.block])
        return self.share(self.pool(values, tf.ones_like(values))[0])

    def column(self, values: Tensor) -> Tensor:
        """One raw covariate, `[windows, steps]` or `[windows]`, as the network sees it."""
        if self.block == 1 or len(values.shape) == 1:
            return self.share(values)
        if values.dtype.is_integer:
            return self.share(values[:, :: self.block])
        means, known = self.pool(*masked.split_missing(values[..., None]))
        return self.share((means / known)[..., 0])
