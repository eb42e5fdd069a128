"""A run's report in headless Chromium, at a phone's width."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import zoo

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM and "CI" not in os.environ, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def run():
    """A weekly wave in 300 shops. One, whose name is markup and very long, jumps at the end."""
    values = 50 + 9 * np.sin(np.arange(84) * 2 * np.pi / 7) + np.random.default_rng(0).normal(size=(300, 84))
    values[7, -10:] += 30
    names = [f"shop {number}" if number != 7 else "<b>" + "x" * 150 for number in range(300)]
    days = np.tile(pd.date_range("2024-01-01", periods=84), 300)
    table = pd.DataFrame({"unique_id": np.repeat(names, 84), "ds": days, "y": values.ravel()})
    return zoo.train(table, model="theta", horizon=7)


@pytest.fixture(scope="module")
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(
            viewport={"width": 390, "height": 844}
        )
        yield page


def test_a_manager_reads_the_verdict_and_finds_any_series_on_a_phone(run, page, tmp_path):
    (tmp_path / "report.html").write_bytes(run.files["report.html"])
    page.goto((tmp_path / "report.html").as_uri())
    errors = [run.manifest.summary.validation[name]["mase"] for name in ("theta", "seasonal-naive")]
    expect(page.locator(".verdict")).to_contain_text(f"{1 - errors[0] / errors[1]:.0%} smaller")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    chart = page.locator("figure").first.bounding_box()
    assert chart["y"] < 844 and chart["x"] + chart["width"] <= 390

    names = page.locator(".searchable tbody td:first-child")
    expect(names.first).to_contain_text("<b>xxx")
    expect(page.locator("output")).to_have_text("20 of 300")
    names.first.get_by_role("link").click()
    expect(page.locator(":target")).to_contain_text("<b>xxx")
    page.get_by_role("searchbox").fill("SHOP 29")
    page.get_by_role("button", name="series").click()
    expect(names).to_have_text(["shop 29", *(f"shop {number}" for number in range(290, 300))])
    page.get_by_role("button", name="MASE").click()
    figures = [*map(float, page.locator(".searchable tbody td:nth-child(2)").all_inner_texts())]
    assert figures == sorted(figures, reverse=True)


def test_the_report_works_inside_a_notebook(run, page):
    page.goto("about:blank")
    page.set_content(run._repr_html_())
    frame = page.frame_locator("iframe")
    frame.get_by_role("searchbox").fill("xxx")
    expect(frame.locator("output")).to_have_text("1 of 1")
    frame.get_by_role("link").click()
    expect(frame.locator(":target")).to_contain_text("xxx")
