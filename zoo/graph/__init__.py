"""The Keras parts around a network. Importing this loads TensorFlow.

A model's network needs only `Network`, `Spec`, `Window` and, if it likes, `blocks`.
Plugins may import the names below, and the modules `blocks`, `masked`, `likelihoods` and `ridge`.
"""

import zoo.graph.startup  # noqa: F401
from zoo.graph.heads import Head, Prediction, QuantileHead
from zoo.graph.network import Network, SelfFittingNetwork, Spec, TrainingData
from zoo.graph.window import Tensor, Window, join

__all__ = [
    "Head",
    "Network",
    "Prediction",
    "QuantileHead",
    "SelfFittingNetwork",
    "Spec",
    "Tensor",
    "TrainingData",
    "Window",
    "join",
]
