"""Networks that give a whole series one class or one number, and the graph that combines them."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from zoo.graph.exportable import ExportableModel
from zoo.graph.heads import Head
from zoo.graph.member import Inputs, Member
from zoo.graph.window import Tensor, Window
from zoo.runtime.config import MemberConfig, ModelConfig


class LabelHead(Head):
    """A logit for each class, or one standardised number."""

    def __init__(self, classes: int) -> None:
        super().__init__(levels=(), mean=True)
        self.width = max(classes, 1)

    def error(self, logits: Tensor, wanted: Tensor) -> Tensor:
        if self.width == 1:
            return tf.reduce_mean(tf.square(logits - wanted)) / 2
        return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(wanted, logits))


class ClassifierMember(Member):
    """A member with a horizon of one, which sees all the channels together."""

    head: LabelHead

    def __init__(self, config: ModelConfig, member_config: MemberConfig) -> None:
        assert config.label
        super().__init__(config, member_config, LabelHead(len(config.label.classes)))

    def logits(self, inputs: Inputs, training: bool = False) -> Tensor:
        """`[batch, head.width]`: the mean of the network's outputs for each channel."""
        output = self.network(self.window(inputs), training=training)
        return tf.reduce_mean(tf.cast(output, "float32"), [1, 2])


class LabelObjective:
    """The cross-entropy of a member's logits, or the squared error of its number."""

    def __init__(self, member: ClassifierMember) -> None:
        self.member = member

    def window(self, batch: Inputs, progress: Tensor) -> Window:
        return self.member.window(batch)

    def __call__(self, batch: Inputs, progress: Tensor) -> Tensor:
        member = self.member
        return member.head.error(member.logits(batch, training=True), batch["label"]) + sum(
            member.network.losses
        )


class Classifier(ExportableModel):
    """A weighted sum of its members' logits: the logits of the classes, or the number in real units."""

    def __init__(self, config: ModelConfig, members: Sequence[ClassifierMember] = ()) -> None:
        if members:
            config = config.replace(members=tuple(member.member_config for member in members))
        super().__init__(config.signature())
        self.config = config
        self.members = list(
            members or (ClassifierMember(config, member_config) for member_config in config.members)
        )
        self.factors = self.add_weight((len(self.members),), "ones", trainable=False)
        self.offset = self.add_weight((self.members[0].head.width,), "zeros", trainable=False)

    def forward(self, inputs: Inputs) -> Inputs:
        logits = [tf.cast(member.logits(inputs), "float64") for member in self.members]
        total = sum(map(tf.multiply, tf.unstack(self.factors), logits)) + self.offset
        if self.signature.task == "regress":
            return {"label": total[:, 0]}
        return {"label": tf.argmax(total, 1) + np.int64(1), "probabilities": tf.nn.softmax(total)}
