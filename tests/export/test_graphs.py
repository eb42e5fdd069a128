"""The exporters on small hand-made graphs, which reach what no built-in model does."""

import json
from types import SimpleNamespace

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf

from zoo.messages import ExportError, InputError
from zoo.runtime.engine import OnnxEngine
from zoo.runtime.signature import Signature, Tensor
from zoo_export import onnx_file, savedmodel
from zoo_export.archive import session_engine
from zoo_export.convert import convert

HISTORY = Tensor(name="history", dtype="float64", shape=("batch", "n"))
FORECAST = Tensor(name="forecast", dtype="float64", shape=("batch", 8))
WRITERS = {"model.onnx": onnx_file.write, "saved": savedmodel.write}


class Tiny(keras.Layer):
    """Gives `compute` the last eight values, and the other inputs."""

    def __init__(self, compute, inputs=(), outputs=(FORECAST,), layers=()):
        super().__init__()
        self.compute, self.parts = compute, list(layers)
        self.signature = Signature(
            model="tiny", inputs=(HISTORY, *inputs), outputs=outputs, horizon=8, context=8, table=TABLE
        )
        self.predict(self.signature.sample(1, 8))

    def serve(self, inputs):
        window = tf.pad(inputs["history"], [[0, 0], [8, 0]], constant_values=np.nan)[:, -8:]
        window = tf.ensure_shape(tf.where(~tf.math.is_finite(window), np.float64(1), window), [None, 8])
        result = self.compute(window, inputs)
        return result if isinstance(result, dict) else {"forecast": tf.cast(result, tf.float64)}

    def predict(self, inputs):
        coded = dict(inputs)
        for tensor in self.signature.inputs:
            if tensor.dtype == "string":
                codes = {text: code for code, text in enumerate(tensor.categories, 1)}
                coded[tensor.name] = np.array([codes.get(text, 0) for text in inputs[tensor.name]])
        outputs = self.serve({name: tf.constant(values) for name, values in coded.items()})
        return {
            t.name: np.array(["", *t.categories], object)[outputs[t.name]]
            if t.categories
            else outputs[t.name].numpy()
            for t in self.signature.outputs
        }


TABLE = {"grid": {}}


def source(graph, onnx=None):
    return SimpleNamespace(name="tiny", signature=graph.signature, graph=graph, onnx=onnx)


def exported(graph, folder):
    return OnnxEngine(onnx_file.write(source(graph), folder / "model.onnx"))


def through(*layers):
    """A graph that passes its window through these layers, as four steps of two values."""
    head = keras.layers.Dense(8)

    def compute(window, _):
        x = tf.reshape(tf.cast(window / 50 - 2, tf.float32), [-1, 4, 2])
        for layer in layers:
            x = layer(x)
        return head(tf.reshape(x, [-1, int(np.prod(x.shape[1:]))]))

    return Tiny(compute, layers=[*layers, head])


@pytest.fixture(scope="module")
def plain():
    return through(keras.layers.Dense(4, "gelu"), keras.layers.Dropout(0.5), keras.layers.LSTM(3))


@pytest.fixture(scope="module")
def stored(plain, tmp_path_factory):
    return onnx_file.write(source(plain), tmp_path_factory.mktemp("stored") / "model.onnx").read_bytes()


def test_strings_booleans_and_ignored_inputs_cross_both_formats(tmp_path):
    inputs = [
        Tensor(name="Shop", dtype="string", shape=("batch",), categories=("007", "Zürich")),
        Tensor(name="ignored", dtype="float64", shape=("batch", "n+horizon")),
        Tensor(name="unseen", dtype="string", shape=("batch",), categories=()),
    ]
    outputs = (
        Tensor(name="label", dtype="string", shape=("batch",), categories=("other", "bond", "café")),
        Tensor(name="anomaly", dtype="bool", shape=("batch",)),
    )
    graph = Tiny(lambda x, given: {"label": given["Shop"] + 1, "anomaly": x[:, -1] > 100}, inputs, outputs)
    request = graph.signature.sample(3, 1) | {
        "history": np.array([[1.0], [200.0], [np.nan]]),
        "Shop": np.array(["Zürich", "7", "007"], object),
    }
    with session_engine(savedmodel.write(source(graph), tmp_path / "saved")) as session:
        for engine in (exported(graph, tmp_path), session):
            reply = engine(request)
            assert reply["label"].tolist() == ["café", "other", "bond"]
            assert reply["anomaly"].tolist() == [False, True, False]


def test_the_file_is_standard_onnx_and_describes_itself(stored):
    model = onnx.load_from_string(stored)
    onnx.checker.check_model(model, full_check=True)
    assert [axis.dim_param for axis in model.graph.input[0].type.tensor_type.shape.dim] == ["batch", "n"]
    engine = OnnxEngine(stored)
    example = engine.signature.example
    reply = engine({"history": np.array(example["request"]["history"])})
    np.testing.assert_allclose(reply["forecast"], example["reply"]["forecast"], atol=1e-5)
    assert engine.signature.opset == model.opset_import[0].version


FORMULAS = {
    "log": tf.math.log,
    "log1p": tf.math.log1p,
    "expm1": lambda x: tf.math.expm1(-x),
    "asinh": lambda x: tf.math.asinh(-x),
    "sinh": lambda x: tf.math.sinh(tf.minimum(x, 200)),
    "lgamma": tf.math.lgamma,
    "sort": tf.sort,
    "floor_div": lambda x: tf.cast(-tf.cast(x, tf.int64) // 7, tf.float64),
    "floor_mod": lambda x: tf.cast(-tf.cast(x, tf.int64) % 7, tf.float64),
    "where": lambda x: tf.where(tf.where(x > 1, x > 3, x > 0.1), x, tf.sqrt(-x)) + tf.where(x > 0, x, x / 0),
    "xlogy": lambda x: tf.math.xlogy(tf.floor(x), tf.floor(x)) + tf.math.xdivy(tf.floor(x), tf.floor(x)),
    "no_nan": lambda x: (
        tf.math.divide_no_nan(x, tf.floor(x)) + tf.math.multiply_no_nan(1 / tf.floor(x), tf.floor(x))
    ),
}


def test_float64_operators_keep_their_precision(tmp_path):
    outputs = tuple(FORECAST.replace(name=name) for name in FORMULAS)
    graph = Tiny(lambda x, _: {name: formula(x) for name, formula in FORMULAS.items()}, outputs=outputs)
    request = {"history": np.array([[1e9 + 3, 1e9 + 1, 1e-20, 1e-9, 0.3, 2.5, 14, 1e9 + 2]])}
    reply = exported(graph, tmp_path)(request)
    for name, expected in graph.predict(request).items():
        np.testing.assert_allclose(
            reply[name], expected, rtol=1e-7 if name == "lgamma" else 1e-12, err_msg=name
        )


def joined(parts):
    return tf.concat(list(parts), -1)


TRANSFORMS = {
    "rfft": lambda x: joined(keras.ops.rfft(x))[:, 1:9],
    "rfft_padded": lambda x: joined(keras.ops.rfft(x, 11))[:, 3:11],
    "rfft_cut": lambda x: joined(keras.ops.rfft(x, 7)),
    "fft": lambda x: joined(keras.ops.fft((x[:, :4], x[:, 4:]))),
    "irfft_odd": lambda x: keras.ops.irfft((x[:, :5], x[:, 3:]), 9)[:, 1:],
    "irfft_few_modes": lambda x: keras.ops.irfft((x[:, :3], x[:, 5:]), 8),
    "irfft_many_modes": lambda x: keras.ops.irfft((x, x[:, ::-1]), 8),
    "amplitude": lambda x: tf.abs(tf.signal.rfft(tf.tile(x[:, None], [1, 2, 2]), [14]))[:, 1],
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_fourier_transforms_convert(dtype, tmp_path):
    def compute(x, _):
        return {name: tf.cast(each(tf.cast(x, dtype)), tf.float64) for name, each in TRANSFORMS.items()}

    graph = Tiny(compute, outputs=tuple(FORECAST.replace(name=name) for name in TRANSFORMS))
    request = graph.signature.sample(3, 8)
    reply = exported(graph, tmp_path)(request)
    for name, expected in graph.predict(request).items():
        np.testing.assert_allclose(reply[name], expected, atol=1e-2, err_msg=name)


def test_arithmetic_on_complex_tensors_is_refused_with_the_way_out(tmp_path):
    graph = Tiny(lambda x, _: tf.signal.irfft(tf.signal.rfft(x) * tf.signal.rfft(x + 1)))
    with pytest.raises(ExportError, match=r"Mul.*real and imaginary parts"):
        exported(graph, tmp_path)


def test_the_calibration_stays_one_named_initializer_even_when_it_is_all_ones():
    graph = Tiny(lambda x, _: x)
    graph.stretch = graph.add_weight((8,), "ones", dtype="float64")
    graph.compute = lambda x, _: x * graph.stretch + np.ones(8)
    (stretch,) = [tensor for tensor in convert(graph).graph.initializer if tensor.name == "stretch"]
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(stretch), np.ones(8), strict=True)


def test_a_tensor_computed_outside_the_trace_is_no_input(tmp_path):
    mixing = tf.random.stateless_normal([8, 40], [0, 0], dtype=tf.float64)
    graph = Tiny(lambda x, _: (x @ mixing)[:, :8])
    request = graph.signature.sample(2, 8)
    np.testing.assert_allclose(
        exported(graph, tmp_path)(request)["forecast"], graph.predict(request)["forecast"]
    )


def test_an_operator_without_an_onnx_form_is_named_with_its_layer(tmp_path):
    graph = through(keras.layers.Lambda(tf.math.bessel_i0e, name="exotic"))
    with pytest.raises(ExportError, match=r"BesselI0e in the layer '.*exotic"):
        exported(graph, tmp_path)
    assert not list(tmp_path.iterdir())
    assert (savedmodel.write(source(graph), tmp_path / "saved") / "saved_model.pb").exists()


@pytest.mark.parametrize("name", WRITERS)
def test_random_numbers_are_refused(name, tmp_path):
    graph = Tiny(lambda x, _: x + 1e-9 * tf.random.normal(tf.shape(x), dtype=tf.float64))
    with pytest.raises(ExportError, match=r"RandomStandardNormal.*random numbers"):
        WRITERS[name](source(graph), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", WRITERS)
def test_a_mismatch_on_larger_batches_leaves_nothing(name, tmp_path):
    graph = Tiny(lambda x, _: x * (1.01 if (x.shape[0] or 1) > 2 else 1))
    with pytest.raises(ExportError, match=r"disagrees.*batch of 4.*'forecast'"):
        WRITERS[name](source(graph), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_stored_graph_is_copied_only_if_it_still_gives_its_example(plain, stored, tmp_path):
    assert onnx_file.write(source(plain, stored), tmp_path / "a.onnx").read_bytes() == stored
    model = onnx.load_from_string(stored)
    weights = next(tensor for tensor in model.graph.initializer if list(tensor.dims) == [3, 8])
    weights.raw_data = bytes(len(weights.raw_data))
    with pytest.raises(ExportError, match="worked example"):
        onnx_file.write(source(plain, model.SerializeToString()), tmp_path / "b.onnx")


def test_each_export_in_a_folder_keeps_its_own_signature(plain, stored, tmp_path):
    for name in ("a.onnx", "b.onnx", "a.onnx", "b.onnx"):
        onnx_file.write(source(plain, stored), tmp_path / name)
    described = {path.name: json.loads(path.read_text())["file"] for path in tmp_path.glob("*.json")}
    assert described == {"signature.json": "a.onnx", "b.signature.json": "b.onnx"}
    (tmp_path / "a.onnx").unlink()
    onnx_file.write(source(plain, stored), tmp_path / "c.onnx")
    assert json.loads((tmp_path / "signature.json").read_text())["file"] == "c.onnx"


def test_unrelated_files_and_folders_are_left_alone(plain, stored, tmp_path):
    for name in ("signature.json", "sales.csv"):
        (tmp_path / name).write_text("mine")
    onnx_file.write(source(plain, stored), tmp_path / "a.onnx")
    for write in WRITERS.values():
        for path in (tmp_path, tmp_path / "sales.csv"):
            with pytest.raises(InputError):
                write(source(plain, stored), path)
    assert (tmp_path / "signature.json").read_text() == (tmp_path / "sales.csv").read_text() == "mine"


def test_savedmodel_versions_count_up(plain, tmp_path):
    versions = [savedmodel.write(source(plain), tmp_path / "saved") for _ in range(2)]
    assert sorted((tmp_path / "saved").iterdir()) == versions == [tmp_path / "saved/1", tmp_path / "saved/2"]


@pytest.mark.parametrize("location", ["weights.bin", "../weights.bin", "{folder}/weights.bin"])
def test_a_model_reads_no_file_outside_its_folder(location, stored, tmp_path, monkeypatch):
    model = onnx.load_from_string(stored)
    weights = next(tensor for tensor in model.graph.initializer if list(tensor.dims) == [3, 8])
    (tmp_path / "weights.bin").write_bytes(weights.raw_data)
    onnx.external_data_helper.set_external_data(weights, location.format(folder=tmp_path))
    weights.ClearField("raw_data")
    path = tmp_path / "run" / "model.onnx"
    path.parent.mkdir()
    path.write_bytes(model.SerializeToString())
    monkeypatch.chdir(tmp_path)
    for given in (path, path.read_bytes()):
        with pytest.raises(InputError, match="does not open"):
            OnnxEngine(given)


def test_stacked_backward_and_unrolled_recurrences_convert(tmp_path):
    options = {"return_sequences": True, "bias_initializer": "random_normal"}
    graph = through(
        keras.layers.GRU(5, **options),
        keras.layers.Bidirectional(keras.layers.LSTM(3, unroll=True, **options)),
        keras.layers.Bidirectional(keras.layers.LSTM(3, **options)),
        keras.layers.LSTM(3, use_bias=False, go_backwards=True, **options),
        keras.layers.GRU(4, use_bias=False, go_backwards=True),
    )
    request = graph.signature.sample(9, 8)
    reply = exported(graph, tmp_path)(request)
    np.testing.assert_allclose(reply["forecast"], graph.predict(request)["forecast"], atol=1e-5)


def test_a_decoder_starts_from_its_encoders_state(tmp_path):
    encoder, decoder = keras.layers.LSTM(8, return_state=True), keras.layers.LSTM(8)

    def compute(window, _):
        steps = tf.cast(window[..., None] / 100, tf.float32)
        return decoder(steps[:, :2], initial_state=encoder(steps)[1:])

    graph = Tiny(compute, layers=[encoder, decoder])
    request = graph.signature.sample(257, 8)
    reply = exported(graph, tmp_path)(request)
    np.testing.assert_allclose(reply["forecast"], graph.predict(request)["forecast"], atol=1e-5)


def test_ordinary_keras_layers_convert(tmp_path):
    layers = keras.layers
    attention = layers.MultiHeadAttention(2, 3)
    activations = ("gelu", "silu", "elu", "selu", "mish", "softsign", "hard_sigmoid", "log_sigmoid", "celu")
    graph = through(
        layers.Conv1D(4, 2, padding="causal", dilation_rate=2),
        *(layers.Dense(4, activation) for activation in activations),
        layers.LayerNormalization(),
        layers.Lambda(lambda x: attention(x, x, use_causal_mask=True)),
        layers.BatchNormalization(),
        layers.RMSNormalization(),
        layers.SimpleRNN(4, return_sequences=True),
        layers.GRU(4, reset_after=False, return_sequences=True),
        layers.SeparableConv1D(4, 3, padding="same"),
        layers.AveragePooling1D(2),
        layers.UpSampling1D(2),
        layers.MaxPooling1D(2),
    )
    request = graph.signature.sample(257, 8)
    reply = exported(graph, tmp_path)(request)
    np.testing.assert_allclose(reply["forecast"], graph.predict(request)["forecast"], atol=1e-3)


def test_large_weights_convert_inside_and_outside_loops(tmp_path):
    layers = keras.layers
    wide = [
        layers.Dense(200),
        layers.Conv1D(200, 2),
        layers.SimpleRNN(200, return_sequences=True),
        layers.GRU(60),
    ]
    graph = through(*wide)
    request = graph.signature.sample(5, 8)
    reply = exported(graph, tmp_path)(request)
    np.testing.assert_allclose(reply["forecast"], graph.predict(request)["forecast"], atol=1e-4)
    assert (tmp_path / "model.onnx").stat().st_size < 1.05 * 4 * sum(w.numpy().size for w in graph.weights)


def test_a_model_too_large_for_one_file_is_refused(plain, tmp_path, monkeypatch):
    monkeypatch.setattr("zoo_export.convert.MAX_FILE_BYTES", 100)
    with pytest.raises(ExportError, match="under 2 GB"):
        exported(plain, tmp_path)


def test_a_fault_that_shows_only_in_a_covariates_own_range_is_caught(tmp_path):
    price = Tensor(name="price", dtype="float64", shape=("batch", "n+horizon"), column="price")

    def compute(window, inputs):
        below_limit = tf.minimum(inputs["price"][:, -8:], 3) - 3
        return window + below_limit * tf.executing_eagerly()

    with pytest.raises(ExportError, match="disagrees"):
        exported(Tiny(compute, [price]), tmp_path)


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
def test_masked_recurrences_convert_as_loops(tmp_path):
    layers = [keras.layers.LSTM(4, return_sequences=True), keras.layers.GRU(8)]

    def compute(window, _):
        steps, mask = tf.cast(window[..., None] / 100, tf.float32), window > 80
        return layers[1](layers[0](steps, mask=mask), mask=mask)

    graph = Tiny(compute, layers=layers)
    request = graph.signature.sample(9, 8)
    reply = exported(graph, tmp_path)(request)
    np.testing.assert_allclose(reply["forecast"], graph.predict(request)["forecast"], atol=1e-5)
