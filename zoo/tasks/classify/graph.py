"""Networks that give a whole series one class or one number, and the graph that combines them."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from zoo.graph.exportable import Served
from zoo.graph.heads import Head
from zoo.graph.member import Inputs, Member
from zoo.graph.window import Tensor
from zoo.runtime.config import Blueprint, Recipe


class LabelHead(Head):
    """A logit for each class, or one standardised number."""

    def __init__(self, classes: int) -> None:
        super().__init__(levels=(), mean=True)
        self.width = max(classes, 1)

    def error(self, evidence: Tensor, wanted: Tensor) -> Tensor:
        if self.width == 1:
            return tf.reduce_mean(tf.square(evidence - wanted)) / 2
        return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(wanted, evidence))


class Voter(Member):
    """A member with a horizon of one, which sees all the channels together."""

    head: LabelHead

    def __init__(self, blueprint: Blueprint, recipe: Recipe) -> None:
        assert blueprint.label
        super().__init__(blueprint, recipe, LabelHead(len(blueprint.label.classes)))

    def evidence(self, inputs: Inputs, training: bool = False) -> Tensor:
        """`[batch, head.width]`: the mean of the network's outputs for each channel."""
        output = self.network(self.window(inputs), training=training)
        return tf.reduce_mean(tf.cast(output, "float32"), [1, 2])

    def objective(self, batch: Inputs, progress: Tensor) -> Tensor:
        return self.head.error(self.evidence(batch, training=True), batch["label"]) + sum(self.network.losses)


class Classifier(Served):
    """A weighted sum of its members' evidence: the logits of the classes, or the number in real units."""

    def __init__(self, blueprint: Blueprint, members: Sequence[Voter] = ()) -> None:
        if members:
            blueprint = blueprint.replace(members=tuple(member.recipe for member in members))
        super().__init__(blueprint.signature())
        self.blueprint = blueprint
        self.members = list(members or (Voter(blueprint, recipe) for recipe in blueprint.members))
        self.factors = self.add_weight((len(self.members),), "ones", trainable=False)
        self.offset = self.add_weight((self.members[0].head.width,), "zeros", trainable=False)

    def forward(self, inputs: Inputs) -> Inputs:
        evidence = [tf.cast(member.evidence(inputs), "float64") for member in self.members]
        total = sum(map(tf.multiply, tf.unstack(self.factors), evidence)) + self.offset
        if self.signature.task == "regress":
            return {"label": total[:, 0]}
        return {"label": tf.argmax(total, 1) + np.int64(1), "probabilities": tf.nn.softmax(total)}
