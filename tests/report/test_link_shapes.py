import subprocess
import sys

import numpy as np
import pytest

from tests.report.test_page import Page, drawn

VALVE, HEAT = "<b>valve</b>", "$heat$"


@pytest.fixture
def html(plant_page):
    return plant_page


def lines(html, title, chart):
    links = {(link["name"], link["regime"]): link for link in drawn(html)["links"]}
    return links[title, 1]["charts"][chart]["data"]


def test_the_curves_have_the_true_gains_and_the_dots_the_true_noise(html):
    traces = lines(html, f"{VALVE} → flow", "curve")
    for dots, curve, gain in zip(traces[:2], traces[2:], (2, 0.5), strict=True):
        assert curve["y"] == pytest.approx(gain * curve["x"], abs=0.25)
        errors = np.abs(dots["y"] - gain * dots["x"])
        assert np.median(errors) == pytest.approx(0.2 * np.log(2), rel=0.25)


def test_a_response_in_time_is_the_closed_form_and_agrees_with_the_simulated_one(html, plant):
    before, after = (trace["y"] for trace in lines(html, f"flow → {HEAT}", "response"))
    assert after[:6] == pytest.approx([0, *0.3 * 0.5 ** np.arange(5)], abs=0.02)
    assert before == pytest.approx(after, abs=0.005)
    simulated = plant[1].effect("flow", HEAT, steps=5, regime=1)["effect"]
    assert after[:6] == pytest.approx(simulated.to_numpy(), abs=0.02)


def test_the_story_runs_from_the_change_over_its_impact_to_the_graph(html, plant):
    page, (frame, result) = Page(html), plant
    assert list(page.pieces)[:5] == ["top", "origins", "impact", "timeline", "graphs"]
    moved = result.tables["impact"].set_index("variable")["total"]
    was = frame[HEAT][result.regimes["regime"] == 1].mean()
    assert f"{HEAT} {was - moved[HEAT]:.2f} {was:.2f} {moved[HEAT]:+.3g}" in page.text("impact")
    assert VALVE not in page.text("impact")
    boxes = drawn(html)["charts"]["graph-1"]["layout"]["annotations"][-3:]
    assert [box["borderwidth"] for box in boxes] == [1, 2, 1]


def test_the_page_opens_with_the_time_and_the_cost_that_the_tables_give(html, plant):
    top, result = Page(html).text("top"), plant[1]
    stay = result.segments.iloc[1]
    assert f"Regime 1 holds from {stay['start_time']:%T} to {stay['end_time']:%T}" in top
    flow = result.tables["impact"].set_index("variable").loc["flow"]
    interval = f"({flow['total_low']:+.3g} to {flow['total_high']:+.3g})"
    assert f"a change of {flow['total']:+.3g} {interval}" in top


def test_the_page_of_a_series_does_without_matplotlib():
    code = "import sys, fantom_cli.report.page; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
