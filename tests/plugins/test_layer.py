"""`zoo.network`: a zoo network inside a Keras model of one's own."""

import keras
import numpy as np
import pytest

import zoo
from zoo.graph import Network

WAVES = np.sin(np.arange(20) / 2 + np.arange(128)[:, None]).astype("float32")


def test_it_trains_saves_and_loads_inside_a_keras_model():
    keras.utils.set_random_seed(0)
    history, price = keras.Input((16,)), keras.Input((20, 1))
    layer = zoo.network("tcn", context=16, horizon=4, future=1, width=16)
    model = keras.Model([history, price], keras.layers.Dense(4)(layer(history, future=price)))
    model.compile(keras.optimizers.Adam(0.01), "mae")
    inputs = [WAVES[:, :16], np.ones((128, 20, 1), "float32")]
    assert model.fit(inputs, WAVES[:, 16:], epochs=15, verbose=0).history["loss"][-1] < 0.15
    model.save("mine.keras")
    np.testing.assert_array_equal(keras.saving.load_model("mine.keras")(inputs), model(inputs))


def test_targets_keep_their_places_and_gaps_are_missing():
    history = np.arange(2 * 5 * 3, dtype="float32").reshape(2, 5, 3)
    history[0, -1, 1] = np.nan
    output = zoo.network("naive", context=5, horizon=4, targets=3, quantiles=(0.1, 0.5, 0.9))(history).numpy()
    assert output.shape == (2, 4, 3, 3)
    np.testing.assert_array_equal(output[:, -1, :, 1], [[12, 10, 14], [27, 28, 29]])
    assert (np.diff(output) > 0).all()


def test_pretrained_weights_are_loaded():
    class Pretrained(Network):
        def __init__(self, settings, spec):
            super().__init__(settings, spec)
            self.level = self.add_weight((), "zeros")

        def prepare(self, data):
            assert data.windows(2).target.shape == (2, 3, 1)
            self.level.assign(7)

        def call(self, window, training=False):
            return self.spec.head.output_for(window.base + self.level, window)

    zoo.register(zoo.Model("pretrained", Pretrained))
    assert zoo.network("pretrained", 3, 2)(np.zeros((1, 3))).numpy().tolist() == [[7, 7]]


def test_wrong_sizes_and_settings_are_named():
    with pytest.raises(zoo.InputError, match="Did you mean 'width'"):
        zoo.network("tcn", 16, 4, widht=8)
    with pytest.raises(zoo.InputError, match="'context' is 0"):
        zoo.network("tcn", 0, 4)
    layer = zoo.network("naive", 16, 4, static=2)
    with pytest.raises(zoo.InputError, match=r"history of shape \(None, 16, 1\)"):
        layer(WAVES)
    with pytest.raises(zoo.InputError, match=r"static of shape \(None, 2\)"):
        layer(WAVES[:, :16])
