import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import requests

import zoo

ZOO = shutil.which("zoo", path=Path(sys.executable).parent)
HORIZON, STEPS = 6, 120
SHOPS = ["007", "<img src=x onerror=alert(1)>", "Zürich"]


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("serve")


@pytest.fixture(scope="session")
def sales():
    """Hourly sales with every kind of covariate, a gap, and the rows of the hours ahead."""
    random, size = np.random.default_rng(0), STEPS + HORIZON
    steps, shops = np.arange(size), []
    for index, shop in enumerate(SHOPS):
        price, promo = random.uniform(1, 2, size).round(2), random.choice(["none", "mail"], size)
        sold = 50 * (index + 2) + 20 * np.sin(steps * np.pi / 12) - 15 * price + 9 * (promo == "mail")
        known = (steps < STEPS) & (steps != STEPS - 4)
        columns = {
            "shop": shop,
            "hour": np.datetime64("2024-06-01", "us") + steps.astype("timedelta64[h]"),
            "sold": np.where(known, sold.round(2), np.nan),
            "Unit price (€)": price,
            "promo": promo,
            "visits": np.where(known, random.integers(0, 99, size), np.nan),
            "sky": pl.Series(np.where(steps < STEPS, random.choice(["sun", "rain"], size), "")).replace(
                "", None
            ),
            "area": 10.0 * (index + 1),
        }
        shops.append(pl.DataFrame(columns, nan_to_null=True))
    return pl.concat(shops).with_columns(pl.col("hour").dt.replace_time_zone("Europe/Paris"))


@pytest.fixture(scope="session")
def rich(home, sales):
    """A run with every kind of covariate."""
    return zoo.train(
        sales,
        out=home / "rich",
        model="rnn",
        id="shop",
        time="hour",
        target="sold",
        past=["visits", "sky"],
        future=["Unit price (€)", "promo"],
        static=["shop", "area"],
        calendar=True,
        horizon=HORIZON,
        context=24,
        steps=30,
    )


@pytest.fixture(scope="session")
def plain(home):
    """A run with one input and one output, which repeats the last value."""
    return zoo.train(np.arange(40.0), out=home / "plain", model="naive", horizon=2, quantiles="none")


@pytest.fixture(scope="session")
def tensors(sales):
    """The rich run's inputs, built from the table as its signature.json tells a stranger to."""

    def column(name, steps):
        return (
            sales[name]
            .fill_null("" if sales[name].dtype == pl.String else np.nan)
            .to_numpy()
            .reshape(3, -1)[:, steps]
            .copy()
        )

    past, every = slice(STEPS), slice(None)
    clock = sales["hour"].dt.replace_time_zone(None).dt.epoch("s").to_numpy().reshape(3, -1).copy()
    return {
        "history": column("sold", past),
        "time": clock,
        "Unit_price": column("Unit price (€)", every),
        "promo": column("promo", every),
        "visits": column("visits", past),
        "sky": column("sky", past),
        "shop": column("shop", 0),
        "area": column("area", 0),
    }


@pytest.fixture(scope="session")
def sales_csv(home, sales):
    sales.write_csv(home / "sales.csv")
    return home / "sales.csv"


@pytest.fixture(scope="session")
def expected(rich, sales_csv):
    """What `zoo forecast` prints."""
    printed = subprocess.run(
        [ZOO, "forecast", sales_csv, "--run", rich.path], capture_output=True, check=True
    )
    return pl.read_csv(printed.stdout, schema_overrides={"unique_id": pl.String})


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    log: Path

    def get(self, path, **options):
        return requests.get(self.url + path, timeout=30, **options)

    def post(self, path, body=None, **options):
        """A dict or a list goes as JSON, with bare NaN."""
        if isinstance(body, dict | list):
            body = json.dumps(body, default=lambda values: values.tolist())
        return requests.post(self.url + path, body, timeout=30, **options)

    def stop(self):
        self.process.terminate()
        return self.process.wait(40)


@pytest.fixture(scope="session")
def until():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return result

    return wait


@pytest.fixture(scope="session")
def serving(tmp_path_factory, until):
    """Starts `zoo serve` with these arguments, on a free port."""

    @contextmanager
    def start(*arguments, **options):
        log = tmp_path_factory.mktemp("log") / "server.log"
        with log.open("w") as errors:
            process = subprocess.Popen(
                [ZOO, "serve", "--port=0", *map(str, arguments)], stderr=errors, **options
            )

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r"Serving on (\S+)", log.read_text())

        server = Server(process, "", log)
        try:
            server.url = until(address)[1]
            yield server
        finally:
            server.stop()

    return start


@pytest.fixture(scope="session")
def server(serving, rich, plain):
    with serving(
        "--run", rich.path, "--run", plain.path, "--max-body=1", "--max-batch=500", "--max-history=900"
    ) as started:
        yield started


@pytest.fixture(scope="session")
def cases():
    steps = np.arange(24)
    return pl.concat(
        pl.DataFrame(
            {"unique_id": case, "ds": steps, "y": np.sin(steps / (1 + case % 2) + case)}
        ).with_columns(label=pl.lit(["fast", "lént"][case % 2]))
        for case in range(16)
    )


@pytest.fixture(scope="session")
def readings():
    steps = np.arange(400)
    return pl.DataFrame({"ds": steps, "y": np.random.default_rng(0).normal(size=400) + 50 * (steps == 390)})


@pytest.fixture(scope="session")
def tasks(serving, home, cases, readings):
    """A server with a classifier and a scorer."""
    zoo.train(cases, task="classify", model="tcn", steps=20, out=home / "kinds")
    zoo.detect(readings, out=home / "alarm")
    with serving(home / "kinds", home / "alarm", "--max-batch=16") as server:
        yield server
