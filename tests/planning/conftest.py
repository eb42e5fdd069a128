import numpy as np
import pandas as pd
import pytest

import zoo

HORIZON = 14
WEEK = np.array([-6, -4, -2, 0, 2, 6, 4])


@pytest.fixture(scope="session")
def truth():
    """Daily sales of 4 items in 6 shops of 2 regions, with the parts that they were made of."""
    random = np.random.default_rng(0)
    days = pd.date_range("2023-01-02", periods=224)
    shared = random.normal(0, 3, len(days))  # the same in every shop, so that the errors go together
    tables = []
    for shop in range(6):
        for item in range(4):
            level = 60 * 1.3**item * 1.15**shop
            table = pd.DataFrame(
                {
                    "region": "north" if shop < 3 else "south",
                    "shop": f"shop {shop}",
                    "item": item,
                    "ds": days,
                    "price": random.choice([4.0, 5.0, 5.0, 6.0], len(days)),
                    "promotion": (random.random(len(days)) < 0.15) * 1.0,
                    "trend": level,
                    "season": WEEK[days.day_of_week] * 2.0,
                }
            )
            mean = table.trend + table.season - 8 * (table.price - 5) + 25 * table.promotion
            tables.append(table.assign(sales=mean + shared + random.normal(0, 2, len(days))))
    return pd.concat(tables, ignore_index=True)


@pytest.fixture(scope="session")
def history(truth):
    return truth[truth.ds <= truth.ds.max() - pd.Timedelta(days=HORIZON)].drop(columns=["trend", "season"])


@pytest.fixture(scope="session")
def ahead(truth):
    return truth[truth.ds > truth.ds.max() - pd.Timedelta(days=HORIZON)].reset_index(drop=True)


@pytest.fixture(scope="session")
def plan(ahead):
    return ahead[["region", "shop", "item", "ds", "price", "promotion"]]


@pytest.fixture(scope="session")
def train(history):
    def trained(data=history, **options):
        columns = {"id": "region,shop,item", "target": "sales", "future": "price,promotion"}
        return zoo.train(data, **{**columns, "model": "tide", "steps": 150, "horizon": HORIZON, **options})

    return trained


@pytest.fixture(scope="session")
def run(train, history, tmp_path_factory):
    """Trained with stock-outs: on a tenth of the days, and through the last week of the first series."""
    out = np.random.default_rng(1).random(len(history)) < 0.1
    out[203:210] = True
    table = history.assign(sales=history.sales.mask(out, 0), in_stock=~out)
    return train(table, available="in_stock", out=tmp_path_factory.mktemp("runs") / "plain")


@pytest.fixture(scope="session")
def totals_run(train, tmp_path_factory):
    return train(
        totals="region,region/shop,item", static="region", out=tmp_path_factory.mktemp("runs") / "totals"
    )
