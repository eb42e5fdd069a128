"""Keeps a training's seed out of the caller's own random numbers."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def restoring_random_state() -> Iterator[None]:
    """Put Python's and NumPy's global generators back as they were.

    Keras is seeded by seeding those two. Left so, a loop that draws a sample and trains on it would draw the
    same sample each time.
    """
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
