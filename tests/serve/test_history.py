"""Rows that continue a run's data are joined to its history only with --with-history."""

import json

import numpy as np
import polars as pl
import pytest

FORECAST = "/models/rich/forecast"


@pytest.fixture(scope="module")
def whole(sales):
    """The training table two hours on, with four more rows ahead."""
    hour = pl.int_range(pl.len()).over("shop")
    later = sales.filter(hour >= 124).with_columns(pl.col("hour") + pl.duration(hours=2))
    sold = pl.when(hour.is_in([120, 121])).then(77.0).otherwise("sold")
    return pl.concat([sales.with_columns(sold=sold), later]).sort("shop", "hour")


@pytest.fixture(scope="module")
def new_rows(whole):
    return whole.filter(pl.int_range(pl.len()).over("shop") >= 120)


def test_new_rows_alone_give_the_forecast_of_the_whole_history(serving, server, rich, whole, new_rows):
    wanted = pl.DataFrame(server.post(FORECAST, whole.write_csv()).json()["rows"])
    with serving(rich.path, "--with-history") as joining:
        reply = joining.post(FORECAST, new_rows.write_csv()).json()
    np.testing.assert_allclose(pl.DataFrame(reply["rows"])["forecast"], wanted["forecast"], rtol=1e-5)
    assert sum("Joined" in note for note in reply["notes"]) == 1


@pytest.mark.parametrize("query", ["", "?history=50", "?template=true"])
def test_by_default_they_are_refused(server, new_rows, query):
    reply = server.post(FORECAST + query, new_rows.write_csv())
    assert reply.status_code == 400
    assert "last 24 steps" in reply.json()["error"] and "zoo serve --with-history" in reply.json()["error"]


def test_a_few_rows_of_another_series_are_forecast_from_themselves(server, new_rows):
    renamed = new_rows.with_columns(pl.col("shop") + " new")
    reply = server.post(FORECAST + "?history=50", json.loads(renamed.write_json())).json()
    assert {row["y"] for row in reply["history"]} == {77}
