"""Decision trees as tensors, so that they run in the graph without the library that grew them."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from zoo.graph.window import Tensor


class Node(NamedTuple):
    """A row goes to the node `left` if its `feature` is at most `threshold`, and else to the one after it."""

    feature: int = 0
    threshold: float = float(np.finfo("float32").max)
    left: int | None = None  # None in a leaf
    value: float = 0  # of a leaf


class Forest(keras.layers.Layer):
    """The sum of up to `trees` regression trees, each of at most `leaves` leaves and `depth` splits deep."""

    def __init__(self, trees: int, leaves: int, depth: int) -> None:
        super().__init__(autocast=False)
        self.trees, self.leaves, self.depth = trees, leaves, depth
        self.shape = (trees, 2 * leaves - 1)
        size = (trees * (2 * leaves - 1),)
        self.feature = self.add_weight(size, "zeros", "int32", trainable=False)
        self.threshold = self.add_weight(size, "zeros", "float32", trainable=False)
        self.left = self.add_weight(size, "zeros", "int32", trainable=False)
        self.value = self.add_weight(size, "zeros", "float32", trainable=False)
        self.set_trees([])

    def set_trees(self, trees: Sequence[Sequence[Node]]) -> None:
        """Each tree is a list of nodes, the root first. A leaf is stored as a node that leads to itself."""
        feature, value = np.zeros(self.shape, "int32"), np.zeros(self.shape, "float32")
        threshold = np.full(self.shape, Node().threshold, "float32")
        left = np.arange(feature.size, dtype="int32").reshape(self.shape)
        for row, nodes in enumerate(trees):
            for place, node in enumerate(nodes):
                feature[row, place], threshold[row, place], _, value[row, place] = node
                if node.left is not None:
                    left[row, place] = row * self.shape[1] + node.left
        for weight, values in (
            (self.feature, feature),
            (self.threshold, threshold),
            (self.left, left),
            (self.value, value),
        ):
            weight.assign(values.ravel())

    def call(self, features: Tensor) -> Tensor:
        """From finite `[rows, features]` float32 to `[rows]`. All trees descend one level at a time."""
        flat = tf.reshape(features, [-1])
        row_starts = tf.range(tf.shape(features)[0])[:, None] * features.shape[1]
        node = np.arange(self.shape[0], dtype="int32")[None] * self.shape[1]
        for _ in range(self.depth):
            tested = tf.gather(flat, row_starts + tf.gather(self.feature, node))
            node = tf.gather(self.left, node) + tf.cast(tested > tf.gather(self.threshold, node), "int32")
        return tf.reduce_sum(tf.gather(self.value, node), 1)
