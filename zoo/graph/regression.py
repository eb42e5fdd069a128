"""Small linear fits: once in NumPy before training, or for each window inside the graph."""

import numpy as np
import tensorflow as tf

from zoo.graph.window import Tensor

MAX_ROWS = 20_000


def known_rows(actual: np.ndarray) -> tuple[np.ndarray, ...]:
    """The index of the known values, thinned by an odd stride so that every step keeps some."""
    index = np.nonzero(np.isfinite(actual))
    return tuple(axis[:: 1 + len(axis) // MAX_ROWS * 2] for axis in index)


def regress(design: np.ndarray, wanted: np.ndarray, robust: bool, ridge: float = 1e-3) -> np.ndarray:
    """Ridge regression; if `robust`, least absolute error by iteratively reweighted least squares."""
    weights, solution = np.ones(len(wanted)), np.zeros(design.shape[1])
    for _ in range(4 if robust else 1):
        if robust:
            weights = 1 / np.maximum(np.abs(wanted - design @ solution), 0.2)
        gram = design.T @ (design * weights[:, None])
        penalty = np.diag(ridge * np.diag(gram) + 1e-6 * weights.sum() + 1e-9)
        solution = np.linalg.solve(gram + penalty, design.T @ (wanted * weights))
    return solution


def regress_each(design: Tensor, wanted: Tensor, ridge: float) -> Tensor:
    """From `[batch, rows, columns]` and `[batch, rows, targets]` to `[batch, columns, targets]`."""
    count = design.shape[-1]
    identity = np.eye(count, dtype=design.dtype.as_numpy_dtype)
    norms = tf.sqrt(tf.reduce_sum(tf.square(design), 1, keepdims=True) + 1)
    design /= norms
    gram = tf.matmul(design, design, transpose_a=True) + ridge * identity
    # ONNX has no inverse. Newton's iteration doubles the correct digits each time, from a safe start.
    inverse = tf.zeros_like(gram) + identity / (count + ridge)
    for _ in range(2 + int(np.log2(count / ridge))):
        inverse = 2 * inverse - inverse @ gram @ inverse
    return inverse @ tf.matmul(design, wanted, transpose_a=True) / tf.transpose(norms, [0, 2, 1])
