"""Data from a real PostgreSQL, from SQLite, and from a local S3-compatible server."""

import gzip
import io
import os
import select
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import traceback
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import quote

import polars as pl
import pytest

import zoo
from zoo.data.options import DataOptions, FileOptions
from zoo.data.output import long_table
from zoo.data.reading import Upload, read, read_as
from zoo.runtime.folder import open_run, save_run
from zoo.urls import without_credentials

PASSWORD = "hunter2@/?horse"
SALES = pl.DataFrame(
    [
        (shop, date(2024, 1, 1) + timedelta(day), 10.25 + day % 7)
        for shop in ("007", "b%")
        for day in range(60)
    ],
    schema=["unique_id", "ds", "y"],
    orient="row",
)
QUERY = "select * from sales"


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def rows(source, **options):
    return long_table(read(source, DataOptions(**options)))


def refusal(source, **options):
    """All that a traceback would show."""
    with pytest.raises(zoo.InputError) as stop:
        rows(source, **options)
    return "".join(traceback.format_exception(stop.value))


@pytest.fixture(scope="module")
def postgres():
    """The URL of a new server, which holds the table `sales`."""
    psycopg = pytest.importorskip("psycopg")
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # The server will not run as root.
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        port = free_port()
        call("initdb", "--username=ann", "--pwfile=password", "--auth=scram-sha-256", "--no-sync")
        call("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k '' -c timezone=Europe/Paris")
        try:
            url = f"postgresql://ann:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
            with psycopg.connect(url) as connection:
                connection.execute("create table sales (unique_id text, ds date, y numeric)")
                connection.cursor().executemany("insert into sales values (%s, %s, %s)", SALES.rows())
            yield url
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(scope="module")
def bucket():
    """The client of a new S3 server with the bucket `shop`. The environment points at that server alone."""
    pytest.importorskip("obstore")
    boto3, moto = pytest.importorskip("boto3"), pytest.importorskip("moto.server")
    server = moto.ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [
            name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")
        ]:
            patch.delenv(name)
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        patch.setenv("AWS_ACCESS_KEY_ID", "hunter2id")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2key")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        client = boto3.client("s3", region_name="us-east-1")
        client.create_bucket(Bucket="shop")
        client.put_object(
            Bucket="shop", Key="all sales.csv.gz", Body=gzip.compress(SALES.write_csv().encode())
        )
        yield client
    server.stop()


def test_a_query_gives_the_table(postgres):
    assert rows(postgres, query=QUERY + " order by random();").equals(SALES)
    assert rows(postgres.replace("postgresql", "postgres"), query=QUERY).equals(SALES)
    later = FileOptions(query="select unique_id, ds::timestamp, y from sales where unique_id like '%7'")
    schema = read(SALES, DataOptions()).schema
    assert read_as(postgres, schema, later).ids.tolist() == ["007"]


def test_the_types_of_postgresql(postgres, monkeypatch):
    monkeypatch.setattr("zoo.data.ingest.remote.database._BATCH", 50)
    query = """
        select md5('a')::uuid as id, day as ds, case when day > '2024-03-01' then 1.5 end as y
        from generate_series('2024-01-01'::timestamptz, '2024-04-30', '1 day') day
    """
    panel = read(postgres, DataOptions(query=query))
    assert (str(panel.schema.grid), panel.schema.grid.zone) == ("daily", "Europe/Paris")
    assert panel.ids.tolist() == ["0cc175b9-c0f1-b6a8-31c3-99e269772661"]
    assert panel.present.all() and panel.target[-1, 0] == 1.5


@pytest.mark.parametrize(
    ("change", "query", "cause"),
    [
        (str, None, "query="),
        (str, "select * from nowhere", '"nowhere" does not exist'),
        (str, QUERY + " where false", "no rows"),
        (str, "select y, y from sales", "same name"),
        (lambda url: url.replace("horse", "cow"), QUERY, "password authentication failed"),
        (lambda url: url.replace("%40", "@"), QUERY, "%40"),
        (lambda url: url + "?sslpassword=hunter2@horse&sslmode=odd", QUERY, "sslmode"),
        (lambda url: url.replace("postgresql", "nosuch"), QUERY, "nosuch"),
        (lambda url: url.replace("postgresql", "jdbc:postgresql"), QUERY, "not a database URL"),
        (Path, QUERY, "needs a database"),
        (Path, None, "no file"),
    ],
)
def test_errors_name_their_cause_and_no_password(postgres, change, query, cause):
    shown = refusal(change(postgres), query=query)
    assert cause in shown.splitlines()[-1] and "hunter2" not in shown and "horse" not in shown


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "shop.db")) as connection, connection:
        connection.execute("create table sales (unique_id, ds, y)")
        connection.executemany("insert into sales values (?, ?, ?)", SALES.cast({"ds": str}).rows())
    return path


def test_sqlite(sqlite):
    for source in sqlite, f"sqlite:///{sqlite}":
        assert rows(source, query=QUERY).equals(SALES)
    mixed = "select 1 as ds, 2 as y union all select 2, 2.5"
    assert rows(sqlite, query=mixed)["y"].to_list() == [2, 2.5]
    assert (
        "no SQLite file" in refusal(f"sqlite:///{sqlite}x", query=QUERY) and not Path(f"{sqlite}x").exists()
    )


def test_a_query_changes_nothing(postgres, sqlite):
    for source in postgres, sqlite:
        for query in "delete from sales returning *", "drop table sales":
            refusal(source, query=query)
        assert rows(source, query=QUERY).equals(SALES)


def test_objects_and_prefixes(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for (shop,), part in SALES.partition_by("unique_id", as_dict=True, include_key=False).items():
        part.write_parquet(buffer := io.BytesIO())
        bucket.put_object(
            Bucket="shop", Key=f"parts/unique_id={quote(shop)}/0.parquet", Body=buffer.getvalue()
        )
    signed = bucket.generate_presigned_url("get_object", {"Bucket": "shop", "Key": "all sales.csv.gz"})
    for url in "s3://shop/all sales.csv.gz", "s3://shop/parts", "s3://shop/parts/", "s3://shop", signed:
        assert rows(url).equals(SALES)
    assert not list(tmp_path.iterdir())


def test_errors_of_a_store_hold_no_key(bucket):
    signed = bucket.generate_presigned_url("get_object", {"Bucket": "shop", "Key": "none.csv"})
    bucket.put_object(Bucket="shop", Key="private.csv", Body=b"y\n1\n")
    unsigned = f"{bucket.meta.endpoint_url}/shop/private.csv?token=hunter2"
    causes = {
        "s3://shop/none.csv": "no file at s3://shop/none.csv",
        "s3://nobucket/a.csv": "s3://nobucket/a.csv",
        f"s3://id:{PASSWORD}@shop/a.csv": "AWS_ACCESS_KEY_ID",
        signed: "no file",
        unsigned: "403",
    }
    for url, cause in causes.items():
        shown = refusal(url)
        assert cause in shown.splitlines()[-1] and "hunter2" not in shown


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("mysql://ann:p@ss/w?rd#@db:3306/shop", "mysql://db:3306/shop"),
        ("postgresql://db/shop?password=p@ss", "postgresql://..."),
        ("mssql://db/shop;PWD=pass", "mssql://db/shop"),
        ("sqlite:////data/shop.db", "sqlite:////data/shop.db"),
        ("C:/data/a@b?.csv", "C:/data/a@b?.csv"),
    ],
)
def test_names_without_credentials(url, shown):
    assert without_credentials(url) == shown


def test_a_run_holds_no_password_and_never_goes_back_to_its_source(postgres, zoo_command, tmp_path):
    query = ("--query", QUERY + " -- hunter2")
    results = [
        zoo_command("train", postgres, *query, "--model", "seasonal-naive", "--horizon", 7, "--out", "run"),
        zoo_command("forecast", postgres, *query, "--run", "run"),
    ]
    assert [result.code for result in results] == [0, 0] and "007,2024-03-01" in results[1].out
    assert not any("hunter2" in result.out + result.err for result in results)
    assert not any(b"hunter2" in file.read_bytes() for file in (tmp_path / "run").iterdir())
    manifest, files = open_run(tmp_path / "run")
    assert manifest.source == without_credentials(postgres)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        source = f"postgresql://127.0.0.1:{listener.getsockname()[1]}/shop"
        edited = manifest.replace(source=source, options=manifest.options | {"query": QUERY})
        save_run(tmp_path / "run", edited, dict(files), overwrite=True)
        assert zoo_command("forecast", "--run", "run").code == 0
        assert "Give the data" in zoo_command("backtest", "--run", "run").err
        assert "--query" in zoo_command("backtest", postgres, "--run", "run").err
        assert select.select([listener], [], [], 0)[0] == []


def test_a_report_of_anomalies_holds_no_signature_and_labels_come_from_a_store(bucket, zoo_command):
    bucket.put_object(Bucket="shop", Key="labels.json", Body=b'[["2024-02-20", "2024-02-21"]]')
    signed = bucket.generate_presigned_url("get_object", {"Bucket": "shop", "Key": "all sales.csv.gz"})
    found = zoo_command("detect", signed, "--windows", "s3://shop/labels.json", "--report", "page.html")
    assert found.code == 0 and "recall 0.000" in found.err
    page = Path("page.html").read_text("utf-8")
    assert "sales.csv.gz" in page and "hunter2" not in page


def test_an_upload_that_holds_a_url_is_only_text(postgres, sqlite):
    for content in postgres.encode(), sqlite.read_bytes():
        assert "needs a database" in refusal(Upload("sqlite:///shop.db", content), query=QUERY)


@pytest.mark.parametrize("password", [PASSWORD, "hunter2 horse"])
@pytest.mark.parametrize(
    "command",
    [
        "URL",
        "train sales.csv URL",
        "train sales.csv --out URL",
        "train sales.csv --horizon URL",
        "train sales.csv --target URL",
        "train sales.csv --model URL",
        "train sales.csv --config URL",
        "train sales.csv --from URL",
        "forecast --run URL",
        "forecast --run RUN -o URL.csv",
        "export --run RUN -o URL",
        "export --run RUN --bundle -o URL",
        "detect sales.csv --report URL.html",
        "detect sales.csv --windows URL",
        "serve URL",
        "serve --port URL",
    ],
)
def test_a_url_in_the_wrong_place_shows_no_password_and_names_no_folder(
    zoo_command, tmp_path, command, password
):
    SALES.write_csv("sales.csv")
    url, run = (
        f"nosuch://ann:{password}@127.0.0.1:1/shop",
        Path(__file__).parents[1] / "core/stored/format-2-scorer",
    )
    refused = zoo_command(*(word.replace("URL", url).replace("RUN", str(run)) for word in command.split()))
    assert refused.code == 2 and "hunter2" not in refused.err and "horse" not in refused.err
    assert [path.name for path in tmp_path.iterdir()] == ["sales.csv"]
