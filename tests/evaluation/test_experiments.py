"""Small versions of the teaching experiments in examples/."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def example(name):
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py")))


def test_a_textbook_rnn_memorises_a_random_walk(tmp_path):
    script = example("random_walk")
    walk = script.random_walk(0)
    run = script.train_textbook(walk, steps=600)
    forecast = script.one_step(run, walk)
    training, held_out = np.divide(
        script.sums_of_squares(walk, forecast), script.sums_of_squares(walk, walk.y.to_numpy()[:-1])
    )
    assert training < 1 < held_out
    script.draw(walk, forecast, run.forecast(horizon=21).forecast, tmp_path / "walk.png")


def test_the_defaults_stay_near_naive_on_a_random_walk():
    script = example("random_walk")
    assert np.mean([script.against_naive(seed, "rnn") for seed in (1, 2)]) < 1.1


def test_an_encoder_and_decoder_learn_the_square_wave():
    script = example("sequence_to_sequence")
    signals, _ = script.generate("b", 200, seed=1)
    found = script.continue_signals(script.train("b", steps=200, width=24), signals)
    assert script.r_squared(signals, found["forecast"]) > 0.95
