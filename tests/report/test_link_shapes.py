import subprocess
import sys

import numpy as np
import pytest

from fantom_cli.report.page import render_page
from tests.report.test_page import Page, drawn

VALVE, HEAT = "<b>valve</b>", "$heat$"


@pytest.fixture(scope="module")
def html(plant):
    return render_page(plant[1], plant[1].dataset)


def shapes(html, title):
    return next(link for link in drawn(html)["links"]["1"] if link["title"] == title)["regimes"]


def test_the_curves_have_the_true_gains_and_the_dots_the_true_noise(html):
    for shape, gain in zip(shapes(html, f"{VALVE} → flow"), (2, 0.5), strict=True):
        assert shape["curve"][1] == pytest.approx(gain * shape["curve"][0], abs=0.25)
        x, y = shape["dots"]
        assert np.median(np.abs(y - gain * x)) == pytest.approx(0.2 * np.log(2), rel=0.25)


def test_a_response_in_time_is_the_closed_form_and_agrees_with_the_simulated_one(html, plant):
    before, after = shapes(html, f"flow → {HEAT}")
    assert after["response"][:6] == pytest.approx([0, *0.3 * 0.5 ** np.arange(5)], abs=0.02)
    assert before["response"] == pytest.approx(after["response"], abs=0.005)
    simulated = plant[1].effect("flow", HEAT, steps=5, regime=1)["effect"]
    assert after["response"][:6] == pytest.approx(simulated.to_numpy(), abs=0.02)


def test_the_story_runs_from_the_change_over_its_impact_to_the_graph(html, plant):
    page, (frame, result) = Page(html), plant
    assert list(page.pieces)[:5] == ["top", "origins", "impact", "graphs", "timeline"]
    moved = result.tables["impact"].set_index("variable")["total"]
    was = frame[HEAT][result.regimes["regime"] == 1].mean()
    assert f"{HEAT} {was - moved[HEAT]:.2f} {was:.2f} {moved[HEAT]:+.3g}" in page.text("impact")
    assert VALVE not in page.text("impact")
    boxes = drawn(html)["charts"]["graph-1"]["layout"]["annotations"][-3:]
    assert [box["borderwidth"] for box in boxes] == [1, 2, 1]


def test_the_page_of_a_series_does_without_matplotlib():
    code = "import sys, fantom_cli.report.page; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
