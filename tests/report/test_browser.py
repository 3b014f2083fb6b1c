import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from fantom_cli.report.page import render_page
from tests.report.test_page import HOSTILE, full_run

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page, and at the end finds that it neither complained nor asked for anything."""
    file, problems, pages = tmp_path / "report.html", [], []

    def opened(html, width):
        file.write_text(html, encoding="utf-8")
        size = {"width": width, "height": 900}
        page = browser.new_page(viewport=size, has_touch=width < 500, timezone_id="Asia/Tokyo")
        pages.append(page)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda own: own.url == file.as_uri() or problems.append(own.url))
        page.goto(file.as_uri())
        expect(page.locator("body[data-drawn]")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield opened
    for page in pages:
        page.close()
    assert problems == []


def middle(element):
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def shown_time(page):
    ends = page.locator("#chart-timeline").evaluate("chart => chart.layout.xaxis.range")
    return np.array(ends, dtype="datetime64[ms]")


@pytest.mark.parametrize("width", [1200, 390], ids=["wide", "phone"])
def test_a_reader_chooses_an_edge_and_zooms(opened, plant, width):
    frame, result = plant
    page = opened(render_page(result, result.dataset), width)
    chosen = page.locator("#link option:checked")
    other = 1 - int(page.locator("#link select").input_value())
    title = page.locator("#link option").nth(other).inner_text()
    x, y = middle(page.locator("#chart-graph-1 .trace:has(.point) .js-line").nth(other))
    (page.touchscreen.tap if width < 500 else page.mouse.click)(x, y + 12)  # below its label
    expect(chosen).to_have_text(title)
    expect(page.locator("#chart-curve .ytitle")).to_have_text(title.split(" → ")[1])
    expect(page.locator("#chart-curve .scatterlayer .js-line")).to_have_count(2)
    expect(page.locator("#chart-response .scatterlayer .js-line")).to_have_count(2)
    page.locator(".tabs button").first.click()
    expect(page.locator("#chart-response .scatterlayer .js-line")).to_have_count(1)
    expect(chosen).to_have_text(title)

    whole = shown_time(page)
    assert (whole == frame["time"].iloc[[0, -1]]).all()
    handle = ".rangeslider-grabarea-min" if width < 500 else ".nsewdrag"
    x, y = middle(page.locator(f"#chart-timeline {handle}").first)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 200, y, steps=2)
    page.mouse.up()
    page.wait_for_function(
        "() => !document.querySelector('#chart-timeline').layout.xaxis.range[0].includes('00:2')"
    )
    assert np.ptp(shown_time(page)) < np.ptp(whole) / 2


def test_names_stay_text_in_every_chart(opened):
    result, dataset = full_run([*HOSTILE, *(f"x{i}" for i in range(5))])
    page = opened(render_page(result, dataset), 1200)
    assert {*HOSTILE} <= {*page.locator("#chart-timeline .annotation-text").all_text_contents()}
    assert HOSTILE[0] in page.locator("#chart-graph-1 .annotation-text").all_text_contents()
    assert HOSTILE[0] in page.locator("#link select").inner_text()


def test_the_free_run_is_drawn_with_its_names_as_text(opened, plant):
    page = opened(render_page(plant[1], plant[1].dataset), 390)
    names = page.locator("#chart-free_run .annotation-text").all_text_contents()
    assert names == list(plant[1].variables)
    expect(page.locator("#chart-free_run .scatterlayer .trace")).to_have_count(4 * len(names))
