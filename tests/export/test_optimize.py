"""Whatever the conversion rewrites, the ONNX graph computes what TensorFlow does."""

import random
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, RuntimeException

from zoo.graph.exportable import ExportableModel
from zoo.runtime.signature import Signature, Tensor
from zoo_export.convert import convert

SHAPES = [("batch",), ("batch", 1), ("batch", 3, 1), ("batch", 1, 3), ("batch", "n"), ("batch", "n", 1)]
INPUTS = [Tensor(name=f"x{index}", dtype="float64", shape=shape) for index, shape in enumerate(SHAPES)]
PARTS = [*[np.s_[:]] * 3, np.s_[-2:], np.s_[:2], np.s_[-5:], np.s_[::-1], np.s_[::2]]


def session_of(graph):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(convert(graph).SerializeToString(), options)


def assert_agree(formulas, sizes=((5, 4), (1, 1), (2, 7))):
    """Each formula is a function of the list of `INPUTS`, and all go into one graph."""

    def serve(inputs):
        given = list(inputs.values())
        return {name: tf.cast(formula(*given), "float64") for name, formula in formulas.items()}

    outputs = [SimpleNamespace(name=name, dtype="float64", shape=None) for name in formulas]
    signature = SimpleNamespace(model="formulas", inputs=INPUTS, outputs=outputs)
    session, numbers = session_of(SimpleNamespace(signature=signature, serve=serve)), np.random.default_rng(0)
    for batch, n in sizes:
        request = {tensor.name: numbers.normal(0, 3, tensor.sizes(batch, n, 0)) for tensor in INPUTS}
        expected = serve({name: tf.constant(values) for name, values in request.items()})
        for name, got in zip(formulas, session.run(list(formulas), request), strict=True):
            about = f"{name}, on a batch of {batch}"
            np.testing.assert_allclose(got, expected[name].numpy(), 1e-5, 1e-5, err_msg=about, strict=True)


def random_step(draw, shape):
    """A view, something that only looks like one, a reduction or a broadcast, for this static shape."""
    rank, number = len(shape), draw.choice([-2, 1, 2])
    axes = [axis - draw.choice([0, rank]) for axis in draw.sample(range(rank), rank)]
    ones = [axis for axis in axes if shape[axis] == 1][:1]
    key = [0 if size == 1 and draw.random() < 0.3 else draw.choice(PARTS) for size in shape]
    first = draw.randint(0, rank)
    # tf2onnx itself fails on an ellipsis beside a new axis, and on most that stand for no axis.
    if first < rank and draw.random() < 0.5:
        key[first : draw.randint(first + 1, rank)] = [...]
    elif not rank or draw.random() < 0.3:
        key.insert(first, None)
    known = [size for size in shape if size is not None]
    sizes = draw.sample([-1, *known], len(known) + 1) if all(known) else [-1]
    times, keep = [draw.choice([1, 1, 1, 2]) for _ in shape], draw.random() < 0.7
    some = axes[: draw.randint(1, max(rank, 1))]
    arithmetic = draw.choice([tf.add, tf.subtract, tf.multiply, tf.maximum, tf.minimum])
    return draw.choice(
        [
            lambda x: x[tuple(key)],
            lambda x: x[tuple(key)],
            lambda x: tf.transpose(x, np.mod(axes, rank)) if rank else x,
            lambda x: tf.squeeze(x, ones) if ones else tf.expand_dims(x, first),
            lambda x: tf.reshape(x, sizes),
            lambda x: tf.tile(x, times) if rank else x,
            lambda x: tf.reduce_sum(x, some, keep),
            lambda x: arithmetic(x, tf.constant(number, x.dtype)),
            lambda x: tf.where(x > number, tf.constant(number, x.dtype), x),
            lambda x: tf.split(tf.stack([x, -x], -1), 2, -1)[1],
        ]
    )


def random_chain(seed):
    draw = random.Random(seed)
    index, dtype, steps = draw.randrange(len(INPUTS)), draw.choice(["float32", "float64", "int32"]), []

    def chain(*inputs):
        x = tf.cast(inputs[index], dtype)
        for place in range(4):
            if place == len(steps):  # The trace comes first, and draws them.
                steps.append(random_step(draw, x.shape))
            x = steps[place](x)
        return x

    return chain


def test_random_chains_of_views_reductions_and_broadcasts():
    assert_agree({f"chain_{seed}": random_chain(seed) for seed in range(100)})


def test_slices_and_transposes_that_are_easy_to_misjudge():
    assert_agree(
        {
            "empty_ellipsis": lambda x, *_: x[..., 1:],
            "negative_axes": lambda _, __, x, *___: tf.transpose(x, [0, -2, 2]),
            "reversed": lambda _, __, x, *___: x[:, ::-1],
            "other_free_axis": lambda *inputs: tf.transpose(inputs[-1][:, 1:], [1, 0, 2])[:, :1],
        }
    )


def test_patterns_that_tf2onnx_fuses():
    def single(formula):
        return lambda _, x, *__: formula(tf.cast(x, "float32"))

    assert_agree(
        {
            "leaky": single(lambda x: tf.maximum(0.1 * x, x)),
            "thresholded": single(lambda x: x * tf.cast(x > 0.5, "float32")),
            "scaled_product": single(lambda x: 0.5 * (x @ [[2.0]]) + 3.0 * x),
        }
    )


def test_views_around_and_inside_a_branch_in_a_loop():
    def formula(_, y, x, *__):
        def body(step, total):
            return step + 1, tf.cond(step > 0, lambda: total - x[..., 0][:, 1:2], lambda: 2 * total)

        return tf.while_loop(lambda step, _: step < 3, body, (0, y[:, None][:, 0]))[1][:, 0]

    assert_agree({"loop": formula})


def test_an_empty_batch():
    def formula(_, __, x, *___):
        return tf.reduce_max(tf.transpose(x, [0, 2, 1])[:, 0, :, None] * 2, 1, keepdims=True)

    assert_agree({"empty": formula}, sizes=[(0, 3)])


class Offset(ExportableModel):
    def forward(self, inputs):
        return {"forecast": inputs["history"] + inputs["offset"][:, None]}


def test_one_row_of_an_input_is_not_spread_over_the_batch():
    history = Tensor(name="history", dtype="float64", shape=("batch", "n"))
    inputs = history, history.replace(name="offset", shape=("batch",))
    outputs = (history.replace(name="forecast", shape=("batch", 2)),)
    signature = Signature(model="m", inputs=inputs, outputs=outputs, horizon=2, context=2, table={"grid": {}})
    with pytest.raises((Fail, RuntimeException), match="offset_needs_batch"):
        session_of(Offset(signature)).run(None, {"history": np.ones((3, 2)), "offset": np.ones(1)})
