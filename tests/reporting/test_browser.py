import shutil

import numpy as np
import pandas as pd
import pytest

import corrsieve as cs

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("needs Chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML from a file. Any message on the console, or any other request, fails the test."""
    faults, pages, path = [], [], tmp_path / "page.html"

    def open_page(html, **settings):
        path.write_text(html, "utf-8")
        pages.append(page := browser.new_page(**settings))
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda asked: asked.url == path.as_uri() or faults.append(asked.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def cells(page, number):
    return page.locator(f"#pairs tbody tr:visible td:nth-child({number})").all_inner_texts()


def test_names_are_text_in_tables_and_plots(visit, report, frame):
    page = visit(report.to_html())
    assert page.inner_text("h1") == "<b>Planted</b>"
    assert page.locator("img").count() == 0
    for place in ("#pairs table", ".map tbody", ".map tfoot", "#columns table", "#targets table"):
        assert {*frame.columns[:3]} <= {*page.locator(f"{place} .name").all_inner_texts()}
    ringed = page.locator("#pairs .scatter:has(circle)").first
    assert {*ringed.locator(".name").all_inner_texts()} == {*frame.columns[:2]}


def test_sorting(visit, report):
    page = visit(report.to_html())
    heading = page.locator("#pairs th", has_text="Spearman")
    expected = sorted(round(pair.spearman, 3) for pair in report.summary.pairs.listed)
    for order, values in (("descending", expected[::-1]), ("ascending", expected)):
        heading.click()
        assert heading.get_attribute("aria-sort") == order
        assert [float(text.replace("−", "-")) for text in cells(page, 5)] == values
    page.locator("#pairs th", has_text="Column").click()
    plain = [name for name in cells(page, 2) if name.isalnum() and name.isascii()]
    assert plain == sorted(plain)
    assert page.locator("#pairs th[aria-sort]").count() == 1


def test_searching(visit, report):
    page = visit(report.to_html())
    marked = sum(pair.disagree for pair in report.summary.pairs.listed)
    for words, count in (("名前", 10), ("A1 $a_b$", 1), ("disagree", marked), ("zebra", 0)):
        page.fill("#pairs input", words)
        assert len(cells(page, 1)) == count
        assert page.inner_text("#pairs [role=status]") == f"{count} of 55 pairs"
    page.fill("#pairs input", "")
    assert len(cells(page, 1)) == 55


def test_the_keyboard_does_everything(visit, report):
    page = visit(report.to_html())

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab", "Enter", "Tab", "Tab", "Tab", "Enter")
    assert cells(page, 1)[:2] == ["55", "54"]

    page.focus(".map .scroll")
    press("ArrowDown", "ArrowDown", "ArrowRight", "ArrowLeft", "ArrowLeft")
    heat = report.summary.groups.heat_map
    expected = f"{heat.columns[2].name} and {heat.columns[0].name}: r = {heat.r[2][0]:.2f}"
    assert page.inner_text(".map [role=status]") == expected.replace("-", "−")

    page.focus(".steps :checked")
    press("ArrowDown", "Tab", "Enter")
    step = report.summary.dropping.steps[3]
    assert page.evaluate("getSelection().toString()") == step.command
    assert step.python in page.inner_text(".recipe:visible")


def test_a_phone_never_scrolls_the_page_sideways(visit, report):
    names = [f"{i}_{'long_' * 40}" for i in range(50)]
    wide = pd.DataFrame(np.random.default_rng(0).random((20, 50)) * 1e7, columns=names)
    for made in (report, cs.report(wide.assign(copy=wide[names[0]]), target=1, title=names[0])):
        page = visit(made.to_html(), viewport={"width": 320, "height": 640})
        assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_dark_mode_follows_the_system(visit, report):
    page = visit(report.to_html())
    brightness = "(of) => +getComputedStyle(document.body)[of].match(/\\d+/)[0]"
    for scheme, sign in (("light", 1), ("dark", -1)):
        page.emulate_media(color_scheme=scheme)
        contrast = page.evaluate(brightness, "backgroundColor") - page.evaluate(brightness, "color")
        assert sign * contrast > 200


def test_two_reports_work_apart_in_a_notebook(visit, report):
    page = visit(f"<meta charset=utf-8><h1>Notebook</h1>{report._repr_html_() * 2}")
    first, second = page.frames[1:]
    first.fill("#pairs input", "名前")
    first.click("nav a[href='#groups']")
    assert first.evaluate("scrollY") > 0
    assert (len(cells(first, 1)), len(cells(second, 1))) == (10, 55)
    assert page.locator("h1").all_inner_texts() == ["Notebook"]
