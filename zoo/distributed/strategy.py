"""Data-parallel training: the replicas of a `tf.distribute` strategy share a batch and average gradients.

Only gradients cross between devices. Each process holds ordinary variables and takes the same optimizer step,
so any network and any optimizer works unchanged, and the run that comes out is like any other.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from zoo.distributed.single import Batch, SingleDevice
from zoo.graph import Tensor
from zoo.graph.startup import tf
from zoo.messages import InputError, ZooError, log

STRATEGIES = {
    "mirrored": tf.distribute.MirroredStrategy,
    "multi-worker": tf.distribute.MultiWorkerMirroredStrategy,
}
LOST_CONTACT = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.DeadlineExceededError)


class Mirrored(SingleDevice):
    """The devices of a strategy, all in this process."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self.strategy, self.size = strategy, strategy.num_replicas_in_sync
        self.local = [int(place) for place in strategy.experimental_local_results(self._each(lambda at: at))]

    def rows(self, count: int) -> slice:
        if count < self.size:
            raise InputError(
                f"A batch of {count} cannot be shared by {self.size} devices. Raise --batch-size."
            )
        return slice(count * self.local[0] // self.size, count * (self.local[-1] + 1) // self.size)

    def mean(self, gradient_fn: Callable[[Batch], Tensor], batch: Batch) -> Tensor:
        count = _count(batch)

        def share(replica: int) -> Batch:
            first, stop = (count * (replica - self.local[0] + end) // len(self.local) for end in (0, 1))
            return {name: values[first:stop] for name, values in batch.items()}

        def totals(part: Batch) -> Tensor:
            """The count of rows and then their summed gradient, in one tensor so that one exchange does."""
            return _count(part) * tf.concat([[1.0], gradient_fn(part)], 0)

        total = self.strategy.reduce("sum", self.strategy.run(totals, (self._each(share),)), None)
        return total[1:] / total[0]

    def _each(self, value: Callable[[int], Any]) -> Any:
        return self.strategy.experimental_distribute_values_from_function(
            lambda context: value(context.replica_id_in_sync_group)
        )


def _count(batch: Batch) -> int:
    return next(iter(batch.values())).shape[0]


class MultiWorker(Mirrored):
    """The devices of several processes. The chief broadcasts whatever depends on a clock or on rounding."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        super().__init__(strategy)
        self._from_chief = tf.function(
            lambda value: strategy.reduce(
                "sum", self._each(lambda at: tf.zeros_like(value) if at else value), None
            ),
            autograph=False,
        )

    def broadcast(self, value: Any) -> Any:
        return self._from_chief(np.array(value, "float64")).numpy()

    def broadcast_bytes(self, content: bytes) -> bytes:
        if not (size := int(self.broadcast(len(content)))):
            return b""
        words = np.frombuffer(content[:size].ljust(size + -size % 4), np.uint32)
        return self.broadcast(words).astype(np.uint32).tobytes()[:size]

    def broadcast_weights(self, layer: Any) -> None:
        own = layer.get_weights()
        chiefs = self.broadcast(np.concatenate([np.ravel(values) for values in own]))
        parts = np.split(chiefs, np.cumsum([np.size(values) for values in own])[:-1])
        layer.set_weights([part.reshape(np.shape(old)) for part, old in zip(parts, own, strict=True)])


@contextmanager
def use_strategy(strategy: Any) -> Iterator[SingleDevice]:
    """Join a `tf.distribute` strategy, or the one that has this name."""
    if strategy == "multi-worker":
        log.info("Waiting for every worker in TF_CONFIG to start.")
    try:
        strategy = STRATEGIES[strategy]() if isinstance(strategy, str) else strategy
    except RuntimeError as error:
        raise InputError(
            f"The workers could not be joined: {error} In Python, make the strategy before TensorFlow does "
            "anything else, and pass that object."
        ) from None
    joined = Mirrored(strategy)
    log.info(f"Training on {joined.size} device(s), {len(joined.local)} of them in this process.")
    try:
        yield joined if len(joined.local) == joined.size else MultiWorker(strategy)
    except LOST_CONTACT:
        raise ZooError("Lost contact with another worker. Start them all again with --resume.") from None
