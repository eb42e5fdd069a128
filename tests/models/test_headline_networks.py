"""What defines tcn, wavenet, transformer, bert, rnn and seq2seq: which inputs reach which steps."""

from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from zoo.graph import QuantileHead, Spec
from zoo.plugin.registry import registry, resolve

CONTEXT, HORIZON = 13, 4
EARLIER_OR_SAME = np.tri(HORIZON, dtype=bool)  # [output step, input step]
CAUSAL = [
    ("tcn", {}),
    ("wavenet", {}),
    ("wavenet", {"decoder": "autoregressive"}),
    ("transformer", {}),
    ("rnn", {}),
    ("rnn", {"decoder": "recursive"}),
    ("seq2seq", {}),
]
FED_BACK = [("wavenet", {"decoder": "autoregressive"}), ("rnn", {"decoder": "recursive"}), ("seq2seq", {})]


@pytest.fixture
def window(window_of):
    random = np.random.default_rng(0)
    plain = window_of(random.normal(size=(4, CONTEXT)), HORIZON, loc=0)
    return replace(plain, future=tf.constant(random.normal(size=(4, CONTEXT + HORIZON, 1)), "float32"))


def built(name, window, **settings):
    """A network with a token for each step, and random weights, since a new one gives zero."""
    keras.utils.set_random_seed(0)
    model, random = registry().models[name], np.random.default_rng(0)
    spec = Spec(CONTEXT, HORIZON, 1, 1, 0, 1, 0, QuantileHead((), mean=False))
    network = resolve(model.network)(model.settings(width=16, patch=1, **settings), spec)
    network(window)
    for weight in network.trainable_variables:
        weight.assign(random.normal(scale=0.3, size=weight.shape))
    return network


def reach(network, window, field, steps):
    """`[output step, input step]`: whether a change to that step of the field moves that output at all."""
    values, before = getattr(window, field), network(window).numpy()
    moved = []
    for step in steps:
        nudge = 30 * (np.arange(values.shape[1]) == step)[:, None].astype("float32")
        moved.append((network(replace(window, **{field: values + nudge})).numpy() != before).any((0, 2, 3)))
    return np.array(moved).T


AHEAD = range(CONTEXT, CONTEXT + HORIZON)


@pytest.mark.parametrize(("name", "settings"), CAUSAL)
def test_a_step_reads_what_is_known_up_to_it_and_nothing_later(name, settings, window):
    assert (reach(built(name, window, **settings), window, "future", AHEAD) == EARLIER_OR_SAME).all()


def test_bert_attends_both_ways(window):
    assert reach(built("bert", window), window, "future", AHEAD).all()


@pytest.mark.parametrize("name", ["tcn", "wavenet", "transformer", "bert", "rnn", "seq2seq"])
def test_the_receptive_field_of_the_last_step_is_the_whole_context(name, window):
    assert reach(built(name, window), window, "target", range(CONTEXT))[-1].all()


def test_the_dilations_double_and_no_block_is_spare(window):
    tcn, wavenet = built("tcn", window), built("wavenet", window)
    # 1 + 2 * (1 + 2 + 4) and 1 + (1 + 2 + 4 + 8) fall just short of the 17 tokens.
    assert [block[0].dilation for block in tcn.convolutions] == [1, 2, 4, 8]
    assert [layer.dilation for layer in wavenet.gated] == [1, 2, 4, 8, 16]


@pytest.mark.parametrize(("name", "settings"), FED_BACK)
def test_a_decoder_is_fed_the_truth_of_earlier_steps_and_later_its_own_forecast(name, settings, window):
    network = built(name, window, teacher=1, **settings)
    own = network(window)[..., 0]
    forced = replace(window, teacher=own, progress=tf.zeros([]))
    np.testing.assert_allclose(network(forced)[..., 0], own, rtol=1e-4, atol=1e-4)
    assert (reach(network, forced, "teacher", range(HORIZON)) == np.tri(HORIZON, k=-1, dtype=bool)).all()
    assert not reach(network, replace(forced, progress=tf.constant(0.5)), "teacher", range(HORIZON)).any()


def test_bert_cannot_see_what_it_is_pretrained_to_restore(window):
    network = built("bert", window, pretrain=1, mask=1)
    # Far above any guess, the absolute error grows exactly as the hidden values do, unless they leak.
    low, high = (
        float(network.restoring_error(replace(window, target=window.target + up, base=window.base + up)))
        for up in (100, 200)
    )
    assert high - low == pytest.approx(100, abs=1e-3)
