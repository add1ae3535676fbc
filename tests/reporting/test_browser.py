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
    press("ArrowDown")
    step = report.summary.dropping.steps[3]
    assert f"≥\xa00.8 keeps {step.kept} of" in page.inner_text("#dropping .answer:visible")
    assert page.locator("#dropping tbody .name:visible").all_inner_texts() == [
        column.name for each in step.dropped for column in (each.column, each.partner)
    ]
    page.locator(".recipe:visible .code button").first.press("Enter")
    assert page.evaluate("getSelection().toString()") == step.command
    assert step.python in page.inner_text(".recipe:visible")


def test_any_column_can_be_found_and_every_list_opened(visit):
    rng = np.random.default_rng(0)
    data = rng.standard_normal((40, 1)) + 0.05 * rng.standard_normal((40, 250))
    frame = pd.DataFrame(np.hstack([data, np.ones((40, 30)), rng.random((40, 1))])).add_prefix("g")
    page = visit(cs.report(frame.rename(columns={"g280": "</script><!--"})).to_html())
    page.fill("#columns input", "</script>")
    assert page.inner_text("#columns .found").startswith("</script><!--: About")
    selection = cs.drop_correlated(frame, 0.9)
    page.fill(".lookup input", f"g{selection.dropped[5]}")
    partner, r = selection.partner[5], min(selection.r[5], 0.999)
    said = f"At 0.9 it goes, as it repeats g{partner} (r = {r:.3f})"
    assert said in page.locator(".lookup .found p").first.inner_text()
    page.fill(".lookup input", "g279")
    assert "Set aside: constant" in page.inner_text(".lookup .found")
    for place, names in ("#overview", frame.columns[250:280]), ("#groups dd", frame.columns[:250]):
        page.click(f"{place} .more button")
        assert sorted(page.locator(f"{place} .chips .name").all_inner_texts()) == sorted(names)
    page.click(".recipe:visible [data-rows]")
    gone = page.locator(".recipe:visible td:nth-child(2)").all_inner_texts()
    assert sorted(gone) == sorted(frame.columns[selection.dropped[selection.partner >= 0]])


def test_searching_starts_at_the_top_and_neither_back_nor_printing_loses_rows(visit, report):
    page = visit(report.to_html())
    page.eval_on_selector("#pairs .scroll", "box => box.scrollTop = 500")
    page.fill("#pairs input", "a")
    assert page.eval_on_selector("#pairs .scroll", "box => box.scrollTop") == 0
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#pairs input"), len(cells(page, 1))) == ("", 55)
    page.emulate_media(media="print")
    assert len(cells(page, 1)) == 55


def test_a_phone_shows_whole_pairs_and_the_maps_readout(visit, report):
    page = visit(report.to_html(), viewport={"width": 390, "height": 400})
    assert page.eval_on_selector("#pairs .scroll", "box => box.scrollWidth <= box.clientWidth")
    page.eval_on_selector(".map", "map => map.scrollIntoView() || scrollBy(0, -150)")
    readout = page.locator(".map [role=status]").bounding_box()
    assert 0 < readout["y"] < readout["y"] + readout["height"] <= 400


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_maps_text_stands_out(visit, report, scheme):
    page = visit(report.to_html(), color_scheme=scheme)
    colours = page.eval_on_selector_all(
        ".map tbody td",
        """cells => cells.map(cell => ["color", "backgroundColor"].map(of => {
            const canvas = document.createElement("canvas").getContext("2d");
            canvas.fillStyle = getComputedStyle(cell)[of];
            canvas.fillRect(0, 0, 1, 1);
            return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3);
        }))""",
    )
    light = ((np.array(colours) / 255 + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722] + 0.05
    assert (light.max(axis=1) / light.min(axis=1)).min() >= 4.5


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
