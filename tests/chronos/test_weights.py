import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import zoo
from zoo.runtime import folder, weights

LARGE = np.random.default_rng(0).random((256, 256), "float32")


def model(*tensors):
    return onnx.ModelProto(graph=onnx.GraphProto(initializer=tensors)).SerializeToString()


def test_only_exact_copies_are_left_out_and_all_come_back():
    nearly = LARGE.copy()
    nearly[-1, -1] += 1
    given = {"held": LARGE, "twin": LARGE.copy(), "nearly": nearly, "flat": LARGE.ravel(), "small": LARGE[0]}
    graph = model(numpy_helper.from_array(LARGE, "w:0"))
    stored = weights.to_bytes(given, graph)
    assert len(stored) // LARGE.nbytes == 2
    np.testing.assert_equal(weights.from_files({folder.WEIGHTS: stored, folder.ONNX: graph}), given)
    np.testing.assert_equal(weights.from_files({folder.WEIGHTS: weights.to_bytes(given, None)}), given)


def test_a_weight_is_never_read_from_another_file(tmp_path, monkeypatch):
    tensor = numpy_helper.from_array(LARGE, "w:0")
    stored = weights.to_bytes({"held": LARGE}, model(tensor))
    monkeypatch.chdir(tmp_path)
    LARGE.tofile("elsewhere")
    onnx.external_data_helper.set_external_data(tensor, "elsewhere")
    tensor.ClearField("raw_data")
    for graph in model(tensor), model(), b"no model":
        with pytest.raises(zoo.InputError, match="damaged"):
            weights.from_files({folder.WEIGHTS: stored, folder.ONNX: graph})
