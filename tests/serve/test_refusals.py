"""A bad request gets a message, and costs nobody else anything."""

import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zoo.runtime.wire import infer_request

PREDICT, INFER, FORECAST = "/v1/models/plain:predict", "/v2/models/plain/infer", "/models/plain/forecast"


def history(**changes):
    return {"inputs": [{"name": "history", "datatype": "FP64", "shape": [1, 2], "data": [1, 2]} | changes]}


REFUSED = [
    (PREDICT, b"{", 400, "not valid JSON"),
    (PREDICT, b"[" * 100_000, 400, "not valid JSON"),
    (PREDICT, b"[" + b"[]," * 300_000 + b"[]]", 400, "too many"),
    (PREDICT, {"inputs": [[1]], "instances": [[1]]}, 400, "either"),
    (PREDICT, {"inputs": [[1]], "signature_name": "other"}, 400, "serving_default"),
    (PREDICT, {"instances": []}, 400, "an item for each series"),
    (PREDICT, {"instances": [{"history": [1], "more": 2}]}, 400, "takes history"),
    (PREDICT, {"instances": [[1, None]]}, 400, "NaN for a missing one, but it has null"),
    (PREDICT, {"instances": [[1, "2"]]}, 400, "a string"),
    (PREDICT, {"instances": [[1, True]]}, 400, "bool"),
    (PREDICT, {"instances": [[1, 2], [3]]}, 400, "unequal length"),
    (PREDICT, {"instances": [[10**400]]}, 400, "too large"),
    (PREDICT, {"instances": [1, 2]}, 400, "needs [batch, n]"),
    (PREDICT, {"instances": [[]]}, 400, "cannot be empty"),
    (PREDICT, {"instances": [[1]] * 501}, 400, "501 series, and the limit is 500"),
    (PREDICT, {"instances": [[1] * 901]}, 400, "901 steps, and the limit is 900"),
    (PREDICT, b" " * (2**20 + 1), 413, "1 MB"),
    ("/v1/models/plain/versions/2:predict", {"inputs": [[1]]}, 404, "no version '2'"),
    ("/v1/models/%2e%2e:predict", {"inputs": [[1]]}, 404, "no model '..'"),
    (INFER, [], 400, "body"),
    (INFER, history(shape=[1, 3]), 400, "shape [1, 3]"),
    (INFER, history(shape=[10**30, 0], data=[]), 400, "shape"),
    (INFER, history(shape=[-1, -2]), 400, "inputs.0.shape.0"),
    (INFER, history(data=[[1], [2]]), 400, "data of [2, 1]"),
    (INFER, history(data=None), 400, "needs a list"),
    (INFER, history(parameters={"binary_data_size": 16}), 400, "'history'"),
    (INFER, history() | {"outputs": [{"name": "quantiles"}]}, 400, "no output 'quantiles'"),
    (INFER, {"inputs": history()["inputs"] * 2}, 400, "takes history"),
    (FORECAST, b"", 400, "nothing"),
    (FORECAST, {"rows": "sales.csv"}, 400, "must be a list of rows"),
    (FORECAST, {"rows": [{"y": 1}], "future": "sales.csv"}, 400, "must be a list of rows"),
    (FORECAST, {"rows": [{"y": 1}], "horizn": 2}, 400, "Did you mean 'horizon'"),
    (FORECAST, [{"unique_id": name, "ds": 0, "y": 1} for name in range(501)], 400, "limit is 500"),
    (FORECAST, [{"ds": step, "y": 1} for step in range(901)], 400, "limit is 900"),
    (FORECAST + "?horizon=10000000", [{"ds": 0, "y": 1}], 400, "The reply would hold"),
    (FORECAST + "?encoding=punycode", b"y\n1\n", 400, "encoding"),
    (FORECAST, gzip.compress(b"y\n1\n2\n"), 415, "Send CSV or JSON"),
    ("/models/plain/classify", [{"y": 1}], 404, FORECAST),
    ("/metrics", b"", 405, "Method"),
]


@pytest.mark.parametrize(("path", "body", "status", "message"), REFUSED, ids=[case[3] for case in REFUSED])
def test_the_message_names_the_cause(server, path, body, status, message):
    reply = server.post(path, body)
    assert (reply.status_code, message in reply.json()["error"]) == (status, True), reply.text


def test_a_body_of_unstated_length_is_limited_too(server):
    assert server.post(PREDICT, (b" " * 2**16 for _ in range(17))).status_code == 413


def test_a_covariate_of_the_wrong_length_is_named(server, tensors):
    reply = server.post("/v1/models/rich:predict", {"inputs": tensors | {"promo": tensors["promo"][:, 6:]}})
    assert (
        "'promo' has the shape [3, 120]. It needs [batch, n+horizon], here [3, 126]" in reply.json()["error"]
    )


def test_the_open_protocol_takes_null_for_a_missing_value(server):
    (output,) = server.post(INFER, history(data=[5, None])).json()["outputs"]
    assert output["data"] == pytest.approx([5, 5])


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=4)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(["/v1/models/rich:predict", "/v2/models/rich/infer", "/models/rich/forecast"]),
    values,
    st.integers(0, 2**32),
)
def test_no_change_to_a_good_request_is_a_server_error(server, rich, sales, path, value, seed):
    inputs = rich.signature.sample(1, 2)
    body = {
        "1": {"inputs": inputs},
        "2": infer_request(rich.signature, inputs),
        "o": {"rows": json.loads(sales.tail(9).write_json()), "origin": None},
    }[path[2]]
    body = parent = json.loads(json.dumps(body, default=np.ndarray.tolist))
    random = np.random.default_rng(seed)
    while True:
        keys = list(parent) if isinstance(parent, dict) else range(len(parent))
        key = keys[random.integers(len(keys))]
        if not isinstance(parent[key], dict | list) or random.random() < 0.15:
            break
        parent = parent[key]
    parent[key] = value
    reply = server.post(path, body)
    assert reply.status_code == 200 or (reply.status_code == 400 and reply.json()["error"])
