"""The page in Chromium, at a desktop's width and on a phone. Each page is opened once a width."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from fantom_cli.core.dataset import Dataset
from fantom_cli.report.page import render_page
from tests.evaluation.builders import make_result, noise
from tests.report.test_link_shapes import HEAT, VALVE
from tests.report.test_page import HOSTILE

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=60_000)

WIDE, PHONE = 1200, 390
ROWS, FIRST_STAMP, STEP = 30_000, 1_700_000_001, 601
MINUS = "\N{MINUS SIGN}"
NAMES = [HOSTILE[0], HOSTILE[4]]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module", params=[WIDE, PHONE], ids=["wide", "phone"])
def width(request):
    return request.param


@contextmanager
def opened(browser, html, width, folder):
    """A page, which must neither complain nor ask for anything."""
    file, problems = folder / "report.html", []
    file.write_text(html, encoding="utf-8")
    size = {"width": width, "height": 900}
    page = browser.new_page(viewport=size, has_touch=width == PHONE, timezone_id="Asia/Tokyo")
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda sent: sent.url == file.as_uri() or problems.append(sent.url))
    page.goto(file.as_uri())
    expect(page.locator("body[data-drawn]")).to_be_visible()
    yield page
    page.close()
    assert problems == []


@pytest.fixture(scope="module")
def page(browser, plant_page, width, tmp_path_factory):
    with opened(browser, plant_page, width, tmp_path_factory.mktemp("plant")) as page:
        yield page


@pytest.fixture(scope="module")
def long_series():
    """Stamped in seconds since 1970. Its variables are smooth waves."""
    series = noise(ROWS, NAMES, time=FIRST_STAMP + STEP * np.arange(ROWS))
    series.values[:] = np.sin(np.arange(ROWS)[:, None] / [50, 5_000])
    edges = [(regime, *NAMES, 1) for regime in range(3)]
    result = make_result(series, np.arange(ROWS) // 10_000, edges, description="<i>mill</i>.csv")
    return series, render_page(result, Dataset(series))


@pytest.fixture(scope="module")
def long_page(browser, long_series, width, tmp_path_factory):
    with opened(browser, long_series[1], width, tmp_path_factory.mktemp("long")) as page:
        yield page


def middle(element):
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def press(page, x, y):
    (page.touchscreen.tap if page.viewport_size["width"] == PHONE else page.mouse.click)(x, y)


def drag(page, x, y, end):
    if page.viewport_size["width"] == PHONE:
        session = page.context.new_cdp_session(page)
        for kind, places in [("touchStart", [x]), ("touchMove", [end]), ("touchEnd", [])]:
            touch = {"type": kind, "touchPoints": [{"x": at, "y": y} for at in places]}
            session.send("Input.dispatchTouchEvent", touch)
        return
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(end, y, steps=2)
    page.mouse.up()


def pointed_at(page, lane):
    """The lines of the label that a tap, or the mouse, raises in the middle of a lane."""
    x, y = middle(page.locator(f"#chart-timeline .nsewdrag[data-subplot=xy{lane + 3}]"))
    (page.touchscreen.tap if page.viewport_size["width"] == PHONE else page.mouse.move)(x, y)
    label = page.locator("#chart-timeline .hovertext .line")
    expect(label.first).to_be_visible()
    return label.all_text_contents()


def shown_time(page):
    ends = page.locator("#chart-timeline").evaluate("chart => chart.layout.xaxis.range")
    return np.array(ends, dtype="datetime64[ms]")


def test_a_zoom_outlasts_a_tap_which_shows_the_reading(page, plant, width):
    frame, whole = plant[0], shown_time(page)
    assert whole[0] == frame["time"].iloc[0]
    handle = ".rangeslider-grabarea-min" if width == PHONE else ".nsewdrag[data-subplot=xy3]"
    x, y = middle(page.locator(f"#chart-timeline {handle}"))
    drag(page, x, y, x + 200)
    page.wait_for_function(
        "() => !document.querySelector('#chart-timeline').layout.xaxis.range[0].includes('00:2')"
    )
    zoomed = shown_time(page)
    assert np.ptp(zoomed) < np.ptp(whole) / 2
    stamp, value = pointed_at(page, 1)
    assert float(value.replace(MINUS, "-")) == pytest.approx(
        frame.set_index("time")["flow"][stamp], rel=1e-5
    )
    assert (shown_time(page) == zoomed).all()


def test_a_variable_shows_its_series_causes_effects_curves_and_backtest(page):
    page.locator("#variable > p select").select_option(label=HEAT)
    expect(page.locator("#chart-series .annotation-text").last).to_have_text(HEAT)
    x, y = middle(page.locator("#chart-graph-0 .annotation-text", has_text="flow"))
    press(page, x, y)
    expect(page.locator("#chart-run .annotation-text")).to_have_text("flow")
    causes, effects, backtest = page.locator("#variable-tables tbody").all_inner_texts()
    assert f"{VALVE} → flow" in causes and f"flow → {HEAT}" in effects and "Passed." in backtest
    expect(page.locator("#chart-curve .ytitle")).to_have_text("flow")


def test_an_arrow_shows_its_curve_before_and_after(page):
    x, y = middle(page.locator("#chart-graph-1 .trace:has(.point) .js-line").last)
    press(page, x, y + 12)  # below its label
    expect(page.locator("#link option:checked")).to_have_text(f"flow → {HEAT}, in regime 1")
    expect(page.locator("#chart-curve .scatterlayer .js-line")).to_have_count(2)
    expect(page.locator("#chart-response .scatterlayer .js-line")).to_have_count(2)


def test_a_table_sorts_both_ways(page, plant):
    table, edges = page.locator("#confidence table").first, plant[1].edges.query("regime == 0")
    cells = table.locator("[data-label=Strength]")
    for is_falling in (True, False):
        table.get_by_role("button", name="Strength").click()
        shown = [float(text.split()[0]) for text in cells.all_text_contents()]
        assert shown == pytest.approx(sorted(edges["strength"], reverse=is_falling), rel=0.01)


def test_no_table_needs_scrolling_sideways_and_a_phone_labels_each_cell(page, width):
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    hidden = "boxes => boxes.map(box => box.scrollWidth - box.clientWidth)"
    assert set(page.locator(".scroll").evaluate_all(hidden)) == {0}
    label = "cell => getComputedStyle(cell, '::before').content"
    shown = page.locator("#impact td").nth(1).evaluate(label)
    assert shown == ('"Would have been"' if width == PHONE else "none")


def test_a_graph_fits_the_screen(page):
    hidden = "boxes => boxes.map(box => box.scrollWidth - box.clientWidth)"
    assert set(page.locator(".drawing").evaluate_all(hidden)) == {0}
    expect(page.locator(".view .hint").first).to_be_hidden()


def test_terms_are_explained_and_a_word_has_one_meaning(page):
    terms = {term.lower() for term in page.locator("dfn").all_text_contents()}
    assert {"regime", "mechanism", "lag", "backtest", "skill", "nats", "departure"} <= terms
    assert "Score" not in page.locator("th").all_text_contents()
    assert "step between rows is 1 min" in page.locator("header").inner_text()


def test_the_tab_has_the_datas_name_and_names_stay_text(long_page):
    assert long_page.title().startswith("<i>mill</i>.csv")
    names = long_page.locator("#chart-timeline .annotation-text").all_text_contents()
    assert names[1:] == NAMES == long_page.locator("#variable > p option").all_text_contents()
    assert NAMES[0] in long_page.locator("#chart-graph-1 .annotation-text").all_text_contents()[1]
    assert f"{NAMES[0]} → {NAMES[1]}" in long_page.locator("#variable-tables").inner_text()


def test_a_long_series_is_a_band_whose_label_has_the_rows_stamp_and_range(long_page, long_series):
    stamp, date, values = pointed_at(long_page, 0)
    row, rest = divmod(int(stamp) - FIRST_STAMP, STEP)
    assert not rest and row == pytest.approx(ROWS / 2, abs=200)
    assert date == f"{np.datetime64(int(stamp), 's').item()} UTC"
    low, high = map(float, values.replace(MINUS, "-").split(": ")[1].split(" to "))
    assert low - 1e-5 <= long_series[0].values[row, 0] <= high + 1e-5 < low + 0.15
    heights = "chart => [...chart._fullData.find(trace => trace.yaxis === 'y3').y]"
    outline = np.array(long_page.locator("#chart-timeline").evaluate(heights))
    turns = np.count_nonzero(np.diff(np.sign(np.diff(outline[outline != np.roll(outline, 1)]))))
    assert turns < 2.1 * ROWS / (50 * np.pi)  # as many as the wave has, there and back


def test_the_printed_page_has_every_regime_at_the_papers_width(long_page, width):
    widths = """() => [...document.querySelectorAll(".graph, #chart-timeline")].map(
        (chart) => chart.querySelector("svg").getBoundingClientRect().width)"""
    on_screen = long_page.evaluate(widths)
    long_page.evaluate(f"addEventListener('beforeprint', () => window.printed = ({widths})())")
    assert long_page.pdf().startswith(b"%PDF")
    timeline, *graphs = long_page.evaluate("printed")
    assert timeline == 700 and len(graphs) == 3 and all(0 < graph <= 700 for graph in graphs)
    assert long_page.evaluate(widths) == on_screen
