"""Writes the generated tables that the manual's examples use into the current folder.

sales.csv        shop, date, sales: three shops on every day of 2024
sales/           the same, as a folder of Parquet files
shops.csv        the same, with each day's price and visits
prices.csv       the prices planned for the following week
newer-sales.csv  sales.csv, two months later
orders.csv       two years of daily orders of four products in six stores, with prices and stock-outs
plan.csv         the prices planned for the next eight weeks, with a product that is new
"""

import sys
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

SHOPS = {"harbour": 120, "market": 300, "station": 200}  # and their usual sales
STORES = dict.fromkeys(("Leeds", "York", "Hull"), "north") | dict.fromkeys(
    ("Bath", "Dover", "Poole"), "south"
)
PRODUCTS = {"cola": 30, "juice": 18, "lemonade": 12, "water": 40}  # and their usual orders in a day


def generate() -> pl.DataFrame:
    """Sales that peak on Saturdays, and rise on the days of a discount."""
    random = np.random.default_rng(0)
    days = pl.date_range(date(2024, 1, 1), date(2025, 2, 28), eager=True)
    weekly = 1 + 0.25 * np.cos(2 * np.pi * (days.dt.weekday().to_numpy() - 6) / 7)
    parts = []
    for shop, usual in SHOPS.items():
        price = random.choice([4.0, 5.0], len(days), p=[0.2, 0.8])
        crowd = usual * weekly * np.exp(random.normal(0, 0.01, len(days)).cumsum())
        sales, visits = random.poisson([crowd * 5 / price, crowd * 3])
        parts.append(
            pl.DataFrame({"shop": shop, "date": days, "sales": sales, "price": price, "visits": visits})
        )
    return pl.concat(parts)


def generate_orders() -> pl.DataFrame:
    """Orders that peak in summer and rise in the weeks of a discount. Now and then an item is sold out."""
    random = np.random.default_rng(1)
    days = pl.date_range(date(2023, 1, 2), date(2024, 12, 29), eager=True)
    yearly, weeks = 1 - 0.2 * np.cos(2 * np.pi * days.dt.ordinal_day().to_numpy() / 365), len(days) // 7
    parts = []
    for number, (store, region) in enumerate(STORES.items()):
        for product, usual in PRODUCTS.items():
            price = random.choice([2.0, 2.5], weeks, p=[0.2, 0.8]).repeat(7)
            in_stock = (random.random(weeks) > 0.03).repeat(7)
            units = random.poisson(usual * (1 + number / 4) * yearly * (2.5 / price) ** 2) * in_stock
            ids = {"date": days, "region": region, "store": store, "product": product}
            parts.append(pl.DataFrame(ids | {"units": units, "price": price, "in_stock": in_stock}))
    return pl.concat(parts)


def generate_plan() -> pl.DataFrame:
    """Cola is discounted in the third week, and iced tea is new."""
    weeks = pl.date_range(date(2024, 12, 30), date(2025, 2, 17), "1w", eager=True)
    rows = [
        (region, store, product, week, 2.0 if (product, number) == ("cola", 2) else 2.5)
        for store, region in STORES.items()
        for product in (*PRODUCTS, "iced tea")
        for number, week in enumerate(weeks)
    ]
    return pl.DataFrame(rows, ["region", "store", "product", "date", "price"], orient="row")


def main() -> None:
    whole, day = generate(), pl.col("date")
    shops = whole.filter(day.dt.year() == 2024)
    tables = {
        "sales.csv": shops["shop", "date", "sales"],
        "shops.csv": shops,
        "prices.csv": whole.filter(day.is_between(date(2025, 1, 1), date(2025, 1, 7)))[
            "shop", "date", "price"
        ],
        "newer-sales.csv": whole["shop", "date", "sales"],
        "orders.csv": generate_orders(),
        "plan.csv": generate_plan(),
    }
    if taken := [name for name in (*tables, "sales") if Path(name).exists()]:
        sys.exit(f"Nothing was written, since this folder already has {', '.join(taken)}.")
    for name, table in tables.items():
        table.write_csv(name)
    tables["sales.csv"].write_parquet("sales", partition_by="shop")
    print(f"Wrote {', '.join(tables)} and sales/.")


if __name__ == "__main__":
    main()
