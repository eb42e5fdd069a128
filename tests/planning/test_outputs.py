"""Workbooks, notebooks and copies of a run."""

import copy
import datetime
import pickle
import re
import shutil
import zipfile

import numpy as np
import pandas as pd
import polars as pl

import zoo
from zoo.data.output import write_table


def test_a_template_in_excel_is_filled_in_and_comes_back_as_a_plan(run, history, zoo_command):
    assert zoo_command("forecast", "--run", run.path, "--template", "-o", "plan.xlsx").code == 0
    sheet = pl.read_excel("plan.xlsx", infer_schema_length=None, drop_empty_cols=False)
    assert sheet.columns == ["region", "shop", "item", "ds", "price", "promotion", "unique_id"]
    assert sheet["price"][::14].to_list() == history.groupby(["shop", "item"]).price.last().to_list()
    assert sheet["promotion"].is_null().all() and sheet["ds"][0] == datetime.date(2023, 7, 31)
    write_table(sheet.with_columns(promotion=0), "filled.xlsx")
    assert (
        zoo_command("forecast", "--run", run.path, "--future-data", "filled.xlsx", "-o", "out.xlsx").code == 0
    )
    assert pl.read_excel("out.xlsx").columns[:5] == ["region", "shop", "item", "ds", "forecast"]
    with zipfile.ZipFile("out.xlsx") as book:
        assert "#,##0.0" in re.findall('formatCode="(.*?)"', book.read("xl/styles.xml").decode())


def test_long_ids_stay_distinct_in_excel(tmp_path):
    ids = [12345678901234567, 12345678901234568, -(10**15), 7]
    write_table(pl.DataFrame({"unique_id": ids, "count": [1, 2, 3, 10**14]}), tmp_path / "ids.xlsx")
    sheet = pl.read_excel(tmp_path / "ids.xlsx")
    assert sheet["unique_id"].to_list() == list(map(str, ids)) and sheet["count"].dtype.is_numeric()


def test_a_run_that_has_forecast_can_be_pickled_and_copied_without_its_folder(run, plan, tmp_path):
    opened = zoo.load(shutil.copytree(run.path, tmp_path / "run"))
    expected = opened.forecast(future_data=plan)
    copies = [pickle.dumps(opened), pickle.dumps(run), pickle.dumps(copy.deepcopy(opened))]
    shutil.rmtree(tmp_path / "run")
    for content in copies:
        np.testing.assert_array_equal(
            pickle.loads(content).forecast(future_data=plan).forecast, expected.forecast
        )


def test_a_run_in_a_notebook(run, plan):
    opened = zoo.load(run.path)
    assert isinstance(opened.template(), pd.DataFrame)
    assert opened._repr_html_().startswith('<iframe sandbox="allow-scripts"')
    figure = opened.plot(future_data=plan, components=True)
    assert {"trend", "season", "price", "promotion"} <= {
        line.get_label() for axes in figure.axes for line in axes.lines
    }
    assert figure._repr_png_().startswith(b"\x89PNG")
