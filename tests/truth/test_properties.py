"""Seeded properties of the default model and the six headline networks, on one panel of mixed series."""

import numpy as np
import pytest

import zoo

DAYS, HORIZON = 150, 7
MODELS = ["auto", "rnn", "seq2seq", "tcn", "wavenet", "transformer", "bert"]
VALUES = ["q0.1", "forecast", "q0.9"]


def generate(seed, scale):
    """Readings, and the truth over the horizon, with a trend, a season, gaps and one kind of trouble."""
    random, steps = np.random.default_rng(seed), np.arange(DAYS + HORIZON)
    season = 1 + random.uniform(0, 0.3) * np.sin(2 * np.pi * (steps / 7 + random.random()))
    truth = scale * season * (1 + random.uniform(-0.1, 0.3) * steps / DAYS)
    trouble = ("none", "shift", "closed weekly", "spike", "stop")[seed % 5]
    if trouble == "shift":
        truth[DAYS - random.integers(8, 40) :] *= random.choice([0.3, 3])
    elif trouble == "closed weekly":
        truth[steps % 7 == 3] = 0
    elif trouble == "stop":
        truth[DAYS - random.integers(15, 40) :] = 0
    readings = truth[:DAYS] * random.normal(1, 0.03, DAYS)
    if trouble == "spike":
        readings[DAYS - random.integers(6, 40) :][:2] = 1e4 * scale
    readings[random.choice(DAYS - 1, 5)] = np.nan
    return readings, truth[DAYS:]


SCALES = {f"s{seed:02}": scale for seed, scale in enumerate(np.geomspace(1e-7, 1e12, 20))}
PANEL = {name: generate(seed, scale) for seed, (name, scale) in enumerate(SCALES.items())}


@pytest.fixture(scope="module")
def data(table):
    return table({name: readings for name, (readings, _) in PANEL.items()})


def train(data, model):
    return zoo.train(data, model=model, horizon=HORIZON, steps=40)


@pytest.fixture(scope="module", params=MODELS)
def run(request, data):
    return train(data, request.param)


def test_every_forecast_is_finite_ordered_and_near_its_truth(run):
    for name, rows in run.forecast().groupby("unique_id"):
        values, truth = rows[VALUES].to_numpy(), PANEL[name][1]
        assert (np.diff(values) >= 0).all() and (values >= 0).all()
        assert np.abs(values - truth[:, None]).max() <= 0.35 * max(truth.max(), 0.01 * SCALES[name]), name


@pytest.mark.parametrize("unit", [1e-3, 1e6])
def test_another_unit_scales_the_forecast(run, data, unit):
    scaled = run.forecast(data.assign(y=data.y * unit))[VALUES] / unit
    np.testing.assert_allclose(scaled, run.forecast(data)[VALUES], rtol=2e-3, atol=1e-20)


def test_a_forecast_does_not_depend_on_the_other_series(run, data):
    alone, together = run.forecast(data[data.unique_id == "s05"]), run.forecast(data)
    np.testing.assert_allclose(alone[VALUES], together[together.unique_id == "s05"][VALUES], rtol=1e-5)


@pytest.mark.parametrize("run", ["auto"], indirect=True)
def test_the_order_of_the_rows_changes_nothing(run, data):
    assert train(data.sample(frac=1, random_state=0), "auto").forecast().equals(run.forecast())
