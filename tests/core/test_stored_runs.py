"""A run saved by any release keeps opening, whole. These folders are never written again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.runtime.predictor import Predictor

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_run_gives_its_stored_forecast(version):
    run = zoo.load(STORED / f"format-{version}")
    expected = pd.read_csv(STORED / f"format-{version}.csv", dtype={"unique_id": str})
    from_weights = Predictor(run.signature, run.graph.predict).forecast(run.last_window).table()
    for table in run.forecast(), from_weights:
        assert table["unique_id"].to_list() == expected.unique_id.tolist()
        np.testing.assert_allclose(table[:, 2:].to_numpy(), expected.iloc[:, 2:], rtol=1e-4)
