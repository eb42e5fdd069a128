"""The page at `/`, in headless Chromium."""

import io
import os
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import zoo

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM and "CI" not in os.environ, reason="Chromium is not installed")
expect.set_options(timeout=15_000)

TOKEN = "s3cret"
DROP = """files => {
    const transfer = new DataTransfer();
    for (const [name, bytes] of files) transfer.items.add(new File([new Uint8Array(bytes)], name));
    return transfer;
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # Under this name, the browser takes the tests' own server for another machine.
        arguments = ["--host-resolver-rules=MAP zoo.test 127.0.0.1", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=arguments)


@pytest.fixture(scope="module")
def context(browser):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        yield context


@pytest.fixture
def page(context):
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def guarded(serving, plain, home):
    """A server with a token, and a model of daily running totals."""
    days = pl.date_range(pl.date(2023, 1, 1), pl.date(2023, 2, 28), eager=True)
    table = pl.DataFrame({"ds": days, "y": 5000.0 + np.arange(59) % 7})
    zoo.train(table, model="naive", horizon=3, cumulative=True, out=home / "summed")
    with serving(plain.path, home / "summed", f"--token={TOKEN}") as server:
        yield server


def visit(page, server, model, token=None):
    page.goto(server.url)
    if token:
        page.locator("#token").fill(token)
        page.keyboard.press("Enter")
    page.locator("#model").select_option(model)
    settle(page)


def settle(page):
    expect(page.locator("#output")).to_have_attribute("aria-busy", "false")


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    settle(page)


def paste(page, text):
    page.locator("#table").fill(text)
    page.locator("#run").click()
    settle(page)


def drop(page, wait=True, **files):
    named = [[name.replace("_", "."), list(content)] for name, content in files.items()]
    page.dispatch_event("#table", "drop", {"dataTransfer": page.evaluate_handle(DROP, named)})
    if wait:
        settle(page)


def cells(page, table="rows", row=1):
    expect(page.locator("#result")).to_be_visible()
    return page.locator(f"#{table} tr").nth(row).locator("td").all_text_contents()


def download(page, name="Download CSV"):
    with page.expect_download() as started:
        page.get_by_text(name, exact=True).click()
    return started.value.suggested_filename, started.value.path().read_bytes()


def run_copied_call(page, folder):
    click(page, "Copy")
    expect(page.locator("#copy")).to_have_text("Copied")
    command = page.evaluate("navigator.clipboard.readText()")
    environment = os.environ | {"ZOO_TOKEN": TOKEN}
    return subprocess.run(
        command, shell=True, cwd=folder, env=environment, capture_output=True, check=True
    ).stdout


def test_paste_see_download_and_copy_the_call(page, server, sales_csv, expected, tmp_path):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    visit(page, server, "rich")
    expect(page.locator("#about")).to_contain_text("Unit price (€)")
    paste(page, sales_csv.read_text())
    expect(page.locator("#chart .band")).to_be_visible()
    expect(page.locator("#legend")).to_contain_text("80% interval")

    shop = next(name for name in expected["unique_id"] if name.startswith("<img"))
    page.locator("#series").select_option(shop)
    shown, first = cells(page), expected.filter(unique_id=shop).row(0)
    assert shown[:2] == list(first[:2])
    assert [float(cell) for cell in shown[2:]] == pytest.approx(first[2:], abs=1e-3)
    assert not page.locator("img").count()
    page.screenshot(path=tmp_path / "forecast.png", full_page=True)

    (tmp_path / "table.csv").write_text("another table")
    printed = run_copied_call(page, tmp_path)
    assert printed == download(page)[1] and len(printed.splitlines()) == len(expected) + 1
    assert all(url.startswith((server.url, "blob:")) for url in fetched)


def test_the_copied_call_keeps_text_as_text(page, server, tmp_path):
    visit(page, server, "plain")
    paste(page, 'unique_id,ds,y\n"$(touch made)`x`\nEND\n\'",1,4\n')
    assert run_copied_call(page, tmp_path) == download(page)[1]
    file = tmp_path / 'it\'s; $(touch made), "b".csv'
    file.write_text("ds,y\n1,8\n")
    page.locator("#file").set_input_files(file)
    assert cells(page)[2] == "8"
    assert run_copied_call(page, tmp_path) == download(page)[1]
    assert not (tmp_path / "made").exists()


def test_a_file_that_was_corrected_is_read_again(page, server, tmp_path):
    visit(page, server, "plain")
    for value in "4", "9":
        (tmp_path / "a.csv").write_text(f"ds,y\n1,{value}\n")
        with page.expect_file_chooser() as chooser:
            page.get_by_text("Choose a file").click()
        chooser.value.set_files(tmp_path / "a.csv")
        assert cells(page)[2] == value
    (tmp_path / "a.csv").unlink()
    click(page, "Forecast")
    assert cells(page)[2] == "9"


def test_a_bad_file_is_explained(page, server):
    visit(page, server, "plain")
    for content, message in (b"ds,other\n1,4\n2,9\n3,x\n", "a.csv"), (b"PAR1\0\1", "Send CSV"):
        drop(page, a_csv=content)
        expect(page.get_by_role("alert")).to_contain_text(message)
        expect(page.locator("#result")).to_be_hidden()
    expect(page.locator("#table")).to_have_value("")


@pytest.mark.parametrize("second", ["file", "model"])
def test_the_newest_request_wins(page, server, second, until):
    visit(page, server, "plain")
    held = []
    page.route("**/plain/forecast*", lambda route: held.append(route), times=1)
    drop(page, wait=False, slow_csv=b"ds,y\n1,4\n")
    until(lambda: page.wait_for_timeout(10) or held)
    if second == "file":
        drop(page, quick_csv=b"ds,y\n1,9\n")
    else:
        page.locator("#model").select_option("rich")
        settle(page)
    before = page.locator("#output").inner_text()
    held[0].fulfill(json=server.post("/models/plain/forecast?history=1", "ds,y\n1,4\n").json())
    page.evaluate("fetch('health')")
    assert page.locator("#output").inner_text() == before
    assert cells(page)[2] == "9" if second == "file" else "promo" in before


def test_a_windows_file_can_be_edited(page, server):
    visit(page, server, "plain")
    drop(page, a_csv="unique_id,ds,y\nCafé,1,4\nCafè,1,5\nZürich,1,6\n".encode("cp1252"))
    paste(page, page.locator("#table").input_value().replace("4", "7"))
    assert set(page.locator("#series option").all_text_contents()) == {"Café", "Cafè", "Zürich"}
    page.locator("#series").select_option("Café")
    assert cells(page)[2] == "7"


def test_the_download_is_what_is_shown(page, server):
    visit(page, server, "plain")
    drop(page, plain_csv=b"ds,y\n1,4\n")
    page.route("**/models/**", lambda route: route.abort())
    page.locator("#table").fill("ds,y\n1,9\n")
    name, content = download(page)
    assert name == "plain-forecast.csv"
    assert pl.read_csv(content)["forecast"].to_list() == pytest.approx([4, 4])


def test_a_workbook_then_the_template_then_the_plan(page, server, sales, expected, tmp_path):
    past, book = sales.filter(pl.col("sky").is_not_null()), io.BytesIO()
    past.with_columns(pl.col("hour").dt.replace_time_zone(None)).write_excel(book)
    visit(page, server, "rich")
    drop(page, history_xlsx=book.getvalue())
    expect(page.locator("#table")).to_have_value("")
    expect(page.get_by_role("alert")).to_contain_text("promo")
    expect(page.get_by_role("alert")).to_contain_text("Download the template, fill it in")
    page.screenshot(path=tmp_path / "needs-plan.png", full_page=True)

    template = pl.read_csv(download(page, "Download the template")[1], infer_schema=False)
    ahead = sales.filter(pl.col("sky").is_null())
    plan = template.with_columns(ahead["Unit price (€)"], ahead["promo"]).write_csv().encode()
    drop(page, plan_csv=plan)
    assert float(cells(page)[2]) == pytest.approx(expected["forecast"][0], abs=1e-3)
    (tmp_path / "history.xlsx").write_bytes(book.getvalue())
    (tmp_path / "plan.csv").write_bytes(plan)
    assert run_copied_call(page, tmp_path) == download(page)[1]

    visit(page, server, "rich")
    drop(page, plan_csv=plan, history_xlsx=book.getvalue())
    assert float(cells(page)[2]) == pytest.approx(expected["forecast"][0], abs=1e-3)


def test_an_ambiguous_date_and_number_are_asked_in_place(page, guarded, tmp_path):
    visit(page, guarded, "summed", TOKEN)
    paste(page, "ds\ty\n01/02/2024\t5,001\n")
    expect(page.get_by_role("alert")).to_contain_text("Which is meant?")
    assert "=" not in page.get_by_role("alert").inner_text()
    page.screenshot(path=tmp_path / "question.png")
    for _ in range(2):
        page.get_by_role("button", name=re.compile(r"^5001$|^1 February")).click()
        settle(page)
    assert cells(page)[1] == "2024-02-02" and float(cells(page)[2]) == pytest.approx(5001, rel=0.01)
    assert run_copied_call(page, tmp_path) == download(page)[1]


def test_a_running_total_is_called_one_and_the_example_has_the_models_scale(page, guarded, tmp_path):
    visit(page, guarded, "summed", TOKEN)
    click(page, "Try an example")
    expect(page.locator("#title")).to_have_text("Running total")
    assert float(cells(page, row=3)[2]) == pytest.approx(15_000, rel=0.05)
    assert run_copied_call(page, tmp_path) == download(page)[1]


def test_the_token(page, guarded):
    page.goto(guarded.url)
    expect(page.get_by_role("alert")).to_have_text("Enter this server's token.")
    page.locator("#token").fill("wrong ✓")
    page.keyboard.press("Tab")
    expect(page.get_by_role("alert")).to_have_text("That token is wrong.")
    for typed in f" {TOKEN}", f"Bearer {TOKEN}", f"\u201c{TOKEN}\u201d":
        page.reload()
        page.locator("#token").fill(typed)
        page.get_by_role("button", name="Try an example").click(delay=150)
        expect(page.locator("#curl")).to_contain_text("Bearer $ZOO_TOKEN")
    assert TOKEN not in page.locator("body").inner_text()
    assert b'"openapi"' in download(page, "OpenAPI")[1]


def test_the_call_is_copied_over_plain_http_from_another_machine(page, guarded):
    page.goto(guarded.url.replace("127.0.0.1", "zoo.test"))
    assert not page.evaluate("isSecureContext")
    page.locator("#token").fill(TOKEN)
    click(page, "Try an example")
    click(page, "Copy")
    shown = page.locator("#curl").text_content()
    page.goto(guarded.url)
    assert page.evaluate("navigator.clipboard.readText()") == shown


def test_events_are_listed_and_each_can_be_gone_to(page, tasks, tmp_path):
    steps = np.arange(1500)
    readings = np.random.default_rng(1).normal(size=len(steps)) + 60 * np.isin(steps, [900, 1300])
    visit(page, tasks, "alarm")
    drop(page, long_csv=pl.DataFrame({"ds": steps, "y": readings}).write_csv().encode())
    events = page.locator("#events tr:has(td)")
    expect(page.locator("#title")).to_have_text(f"{events.count()} events")
    expect(page.locator("#legend")).to_contain_text("could not be judged")
    page.screenshot(path=tmp_path / "events.png", full_page=True)
    events.filter(has=page.get_by_text("1300", exact=True)).get_by_role("button", name="Show").click()
    assert "1300" in page.locator("#rows td").all_text_contents()
    assert 1200 < int(page.locator("#chart text[text-anchor=start]").text_content()) < 1300
    page.screenshot(path=tmp_path / "event.png", full_page=True)

    click(page, "Try an example")
    expect(page.locator("#title")).to_have_text("1 event")
    paste(page, "ds,y\n5000,1\n5001,9999")
    expect(page.locator("#title")).to_have_text("Too little history to judge")


def test_tiny_values_and_a_long_id_are_readable_on_a_phone(page, server, tmp_path):
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, server, "plain")
    paste(page, f"unique_id,ds,y\n{'x' * 200},1,1.1e-7\n{'x' * 200},2,1.25e-7\nz,2,1\n")
    assert float(cells(page)[2]) == pytest.approx(1.25e-7, rel=1e-3)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.screenshot(path=tmp_path / "phone.png", full_page=True)
