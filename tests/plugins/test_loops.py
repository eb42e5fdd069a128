"""Sequences too long to unroll run as loops, which train, save and export as the short ones do."""

import numpy as np
import onnx
import pytest

import zoo
from zoo.graph.blocks import MAX_UNROLLED

STEPS = MAX_UNROLLED + 2


@pytest.mark.parametrize(
    ("model", "context", "settings"),
    [
        ("rnn", STEPS, {"cell": "lstm", "decoder": "recursive"}),
        ("seq2seq", 4, {"attention": True, "l2": 1e-4}),
        ("wavenet", 4, {"decoder": "autoregressive"}),
    ],
)
def test_a_step_at_a_time(model, context, settings):
    series = 5 + np.sin(np.arange(200) / 2 + np.arange(4)[:, None])
    sizes = {"context": context, "horizon": STEPS, "steps": 4, "batch_size": 8, "early_stop": False}
    run = zoo.train(series, model=model, set={"patch": 1, "width": 4, **settings}, out="run", **sizes)
    assert "Loop" in {node.op_type for node in onnx.load("run/model.onnx").graph.node}

    request, loaded = {"history": series}, zoo.load("run")
    trained = run.graph.predict(request)["quantiles"]
    np.testing.assert_allclose(loaded.predictor.engine(request)["quantiles"], trained, rtol=1e-4)
    np.testing.assert_allclose(loaded.graph.serve(request)["quantiles"], trained, rtol=1e-4)
