"""The strategy of a training on one device, which the others in `strategy` extend. It loads no TensorFlow."""

from collections.abc import Callable
from typing import Any

Batch = dict[str, Any]


class SingleDevice:
    """One process on one device."""

    def rows(self, count: int) -> slice:
        """This process's part of a batch."""
        return slice(count)

    def mean(self, gradient_fn: Callable[[Batch], Any], batch: Batch) -> Any:
        """The gradient over the whole batch, of which `batch` is this process's part."""
        return gradient_fn(batch)

    def broadcast(self, value: Any) -> Any:
        """The chief's value of a number or an array. Every worker must ask, in the same order."""
        return value

    def broadcast_bytes(self, content: bytes) -> bytes:
        return content

    def broadcast_weights(self, layer: Any) -> None:
        """Give every worker the chief's weights for a Keras layer."""
