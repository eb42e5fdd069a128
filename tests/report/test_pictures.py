import html
import re
import runpy
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zoo
from zoo.report.chart import Band, Chart, Line, outline
from zoo.report.page import Section, render, write_page

ODD = ["<script>alert(1)</script>", r"$\oops{$ & {{7*7}}", '"><img src=x>']


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(content.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    table = pd.DataFrame(
        {
            "unique_id": np.repeat(ODD, 60),
            "ds": np.tile(pd.date_range("2024-03-29", periods=60, freq="h", tz="Europe/Paris"), 3),
            "<b>kW</b>": np.random.default_rng(0).normal(size=180).cumsum(),
        }
    )
    folder = tmp_path_factory.mktemp("runs") / "odd"
    return zoo.train(table, target="<b>kW</b>", model="tcn", horizon=4, steps=10, context=8, out=folder)


def test_the_report_is_self_contained_and_keeps_names_as_text(run):
    page = Page((run.path / "report.html").read_bytes())
    tags = [tag for tag, _ in page.tags]
    assert tags.count("script") == 1 and not {"img", "link"} & set(tags)
    assert all("src" not in each and each.get("href", "#").startswith("#") for _, each in page.tags)
    for text in [*ODD, "<b>kW</b>", "Europe/Paris", "MASE by step", "Coverage of the 80%", "Validation loss"]:
        assert text in page.text
    for scores in run.manifest.summary.validation.values():
        assert f"{scores['mae']:#.4g}" in page.text


def test_the_call_in_the_report_runs(run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run.export("onnx", "export/model.onnx")
    code = re.findall(r"<pre>(.*?)</pre>", run.files["report.html"].decode(), re.DOTALL)[-1]
    (tmp_path / "call.py").write_text(html.unescape(code))
    runpy.run_path("call.py")
    assert capsys.readouterr().out.startswith("[array(")


def test_another_page_cannot_take_the_place_of_a_runs_report(run):
    with pytest.raises(zoo.InputError, match="part of a run"):
        write_page(b"", run.path / "report.html")


def test_a_plot_keeps_names_as_text(run, tmp_path):
    run.plot(tmp_path / "forecast.svg")
    texts = set(ElementTree.parse(tmp_path / "forecast.svg").getroot().itertext())
    assert texts >= {*ODD, "80% interval", "2024-03-31 13:00"}
    run.plot(tmp_path / "forecast.png")
    assert (tmp_path / "forecast.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(zoo.InputError, match=r"End its name in \.png"):
        run.plot(tmp_path / "forecast.txt")


@pytest.mark.parametrize("values", [[1.0, 2.0], [0.0] * 30, [*range(20), *[np.nan] * 9, 1.0]])
def test_any_data_that_trains_gets_a_report(values):
    run = zoo.train(np.array(values), model="naive", horizon=1)
    assert "Accuracy" in Page(run.files["report.html"]).text


def test_a_forecast_of_the_mean_is_not_said_to_lose_by_an_absolute_error():
    sparse = 5.0 * (np.random.default_rng(0).random((20, 80)) < 0.1).repeat(3, axis=1)
    run = zoo.train(sparse, model="dlinear", horizon=4, steps=0, season=1)
    ours, naive = (run.manifest.summary.validation[name] for name in ("dlinear", "naive"))
    assert ours["rmse"] < naive["rmse"] and ours["mase"] > naive["mase"]
    assert "did worse" not in Page(run.files["report.html"]).text


def test_inspect_draws_every_series_with_its_name_as_text(tmp_path):
    values = np.tile([1, 2, np.nan, 3, 2, 900, 1, 2, 3, 1, 2, 3], 3)
    table = pd.DataFrame({"unique_id": np.repeat(ODD, 12), "ds": np.tile(np.arange(12), 3), "y": values})
    zoo.inspect(table, plot=tmp_path / "table.svg")
    assert set(ElementTree.parse(tmp_path / "table.svg").getroot().itertext()) >= {*ODD, "missing", "outlier"}


def test_the_outline_of_a_long_series_keeps_its_spikes_and_gaps():
    values = np.zeros(100_001)
    values[[777, 100_000]], values[5_000:6_000] = (9, -9), np.nan
    line = outline("", values)
    assert len(line.x) <= 2_000 and {777, 100_000} <= set(line.x) and np.isnan(line.y).any()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.floats(-1, 1) | st.just(np.nan), min_size=1, max_size=20),
    st.sampled_from([0, 1, 1e9]),
    st.sampled_from([0, 1e-12, 1, 1e15]),
)
def test_any_values_are_drawn_inside_the_frame_with_distinct_ticks(values, level, size):
    x, y = np.arange(len(values)), level + size * np.array(values)
    chart = Chart("", [Line("", x, y)], [Band("", x, y - size, y + size)])
    page = render("", "", {}, [Section("", [chart])])
    paths = " ".join(attributes["d"] for tag, attributes in Page(page).tags if tag == "path")
    points = np.array(re.findall(r"[M ]([^,M ]+),([^A-Zhv ]+)", paths), float)
    assert ((points >= 0) & (points <= [1000, 250])).all()
    labels = re.findall(r'text-anchor="end">(.*?)<', page.decode())
    assert len(set(labels)) == len(labels) >= 2
