"""Hold out whole products, forecast them from the plan alone, and compare with their category's mean.

    python -m benchmarks.new_products DATA/dominicks_oj.parquet
    python -m benchmarks.new_products DATA/stallion.parquet

Each fifth is held out in turn. `listing` holds out series: a known item in a known shop. `item` holds out
items from every shop. The category is the item, or the shop where the item is new. Its mean is taken over
the last horizon of its history, and also over the run's forecasts for it.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

import zoo

FOLDS = 5
CASES = {
    "dominicks_oj": {"id": ["store", "brand"], "horizon": 8, "future": ["price", "deal", "feature"]},
    "stallion": {"id": ["agency", "sku"], "horizon": 6},
}


def forecast_held_out(table: pd.DataFrame, held: pd.Series, category: str, options: dict) -> pd.DataFrame:
    ids, horizon, times = options["id"], options["horizon"], np.unique(table.ds)
    ahead = table.ds >= times[-horizon]
    history, plan = table[~ahead & ~held], table[ahead].drop(columns="y")
    for name in options.get("future", ()):  # unrecorded weeks have no prices
        plan[name] = plan[name].fillna(plan[name].median())
    forecast = zoo.train(history, static=ids, **options).forecast(future_data=plan)
    rows = forecast[forecast.new].merge(table[ahead & held], on=[*ids, "ds"], how="right").dropna(subset="y")
    assert rows.forecast.notna().all()
    recent = history[history.ds >= times[-2 * horizon]]
    others = forecast[~forecast.new].groupby([category, "ds"]).forecast.mean().rename("others")
    return rows.assign(
        category_history=rows[category].map(recent.groupby(category).y.mean()).fillna(recent.y.mean()),
        category_forecast=rows.join(others, on=[category, "ds"]).others.fillna(others.mean()),
    )


def score(rows: pd.DataFrame) -> dict[str, float]:
    """WAPE, and the coverage of the 80% interval."""
    names = "forecast", "category_history", "category_forecast"
    found = {name: (rows.y - rows[name]).abs().sum() / rows.y.sum() for name in names}
    found["coverage"] = rows.y.between(rows["q0.1"], rows["q0.9"]).mean()
    return {name: round(float(value), 3) for name, value in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--back", type=int, default=0, help="test so many horizons earlier")
    given = parser.parse_args()
    options = CASES[given.file.stem] | {"model": given.model, "seed": given.seed}
    (shop, item), table = options["id"], pd.read_parquet(given.file)
    table = table[[shop, item, "ds", "y", *options.get("future", ())]].astype({shop: str, item: str})
    table = table[table.ds <= np.unique(table.ds)[-1 - given.back * options["horizon"]]]
    random = np.random.default_rng(given.seed)
    for kind, unit, category in ("listing", table[shop] + table[item], item), ("item", table[item], shop):
        folds = np.array_split(random.permutation(np.unique(unit)), FOLDS)
        rows = pd.concat(forecast_held_out(table, unit.isin(fold), category, options) for fold in folds)
        print(json.dumps({"case": given.file.stem, "held_out": kind} | score(rows)), flush=True)


if __name__ == "__main__":
    main()
