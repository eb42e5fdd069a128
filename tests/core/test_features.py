import random

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import zoo
from zoo.data.expressions import parse
from zoo.data.schema import Covariate, Schema
from zoo.data.timeline.grid import Grid
from zoo.graph import calendar, features
from zoo.runtime.config import Holidays

SCHEMA = Schema(
    grid=Grid(), covariates=(Covariate(name="u", role="future"), Covariate(name="a b", role="past"))
)
U = pd.Series([np.nan, 3, 1, np.nan, 4, 1, 5, 9])
AB = pd.Series([2.0, 7, 1, 8, 2, 8, 1, 8])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lag(u, 2)", U.shift(2)),
        ("lag(u, 99)", U.shift(99)),
        ("lead(u, 1)", U.shift(-1)),
        ("diff(u)", U.diff()),
        ("cumsum(u)", U.cumsum().ffill()),
        ("rolling_mean(u, 3)", U.rolling(3, min_periods=1).mean()),
        ("window_mean(u)", U * 0 + U.mean()),
        ("from_mean(u)", U - U.mean()),
        ("from_max(-u)", U.min() - U),
        ("window_max(u) - u", U.max() - U),
        ("cumsum(u * 'a b') / 2 + 1", (U * AB).cumsum().ffill() / 2 + 1),
    ],
)
def test_features_agree_with_pandas(text, expected):
    columns = {"u": tf.constant([U.to_numpy()]), "a b": tf.constant([AB.to_numpy()])}
    found = features.evaluate(parse(text, SCHEMA), columns, tf.zeros((1, 8), "float64"))
    np.testing.assert_allclose(found[0], expected)


@pytest.mark.parametrize(
    "text",
    [
        "lead(y, 1)",
        "lead(u * 'a b', 1)",
        "lag(y, -1)",
        "lag(u, 1.5)",
        "u.real",
        "open('x')",
        "u ** 9",
        "v",
        "(" * 300,
        "",
        "\0",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(zoo.InputError, match="The feature"):
        parse(text, SCHEMA)


def test_random_text_is_parsed_or_refused():
    pieces = [*"(),*-+/'. 1u", "y", "lag(", "lead(", "cumsum(", "9" * 330, "1e999", "lambda:", "["]
    chance, parsed = random.Random(0), 0
    for _ in range(5000):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 6)))
        try:
            expression = parse(text, SCHEMA)
        except zoo.InputError:
            continue
        parsed += 1
        assert expression.ahead == ("y" not in text)
    assert parsed > 50


def test_the_calendar_agrees_with_pandas_before_and_after_1970():
    seconds = np.random.default_rng(0).integers(-4e9, 4e9, 2000)
    times = pd.to_datetime(seconds, unit="s")
    holidays = Holidays(country="XX", days=tuple((seconds[:50] // 86_400).tolist()), last_year=2100)
    day, week, year, flags = (
        part[0].numpy()
        for part in calendar.channels(tf.constant([seconds]), ("day", "week", "year"), holidays)
    )
    np.testing.assert_allclose(
        day[:, 0], np.sin(2 * np.pi * (times.hour * 60 + times.minute) / 1440), atol=1e-6
    )
    np.testing.assert_array_equal(week.argmax(1), times.day_of_week)
    np.testing.assert_allclose(year[:, 0], np.sin(2 * np.pi * times.day_of_year / 365.25), atol=0.08)
    np.testing.assert_array_equal(flags[:, 0], np.isin(seconds // 86_400, holidays.days))
