"""The page of a recording that a saved model labelled."""

import pytest

from fantom_cli.report.page import render_page
from tests.report.test_link_shapes import HEAT
from tests.report.test_page import Page, drawn


@pytest.fixture(scope="module")
def watched(plant):
    """With one wild reading of flow, and a lasting offset of heat."""
    frame = plant[0][:500].copy()
    frame.loc[100, "flow"] += 12
    frame.loc[300:399, HEAT] += 2
    result = plant[1].label(frame)
    return frame["time"], result, render_page(result, result.dataset)


def test_a_shock_and_a_lasting_alarm_are_listed_with_their_suspects(watched):
    time, result, html = watched
    onset = result.regimes["unfamiliar"][300:].idxmax()
    assert onset < 310
    rows = Page(html).text("alarms").split("Highest surprise")[1].split()
    shock, lasting = rows[:6], rows[6:12]
    assert (shock[0], shock[2], shock[4]) == (f"{time[100]:%T}", "shock", "flow")
    assert (lasting[0], lasting[2], lasting[4]) == (f"{time[onset]:%T}", "alarm", HEAT)
    flow = Page(drawn(html)["variables"][1]["tables"]).text("top")
    assert "1 alarm with flow as the suspect" in flow and f"{time[onset]:%T}" not in flow


def test_the_health_index_is_the_share_of_the_latest_rows_without_an_alarm(watched):
    _, result, html = watched
    assert "share of the latest 20 rows" in Page(html).text("top")
    traces = drawn(html)["charts"]["surprise"]["data"]
    (index,) = (trace["y"] for trace in traces if trace.get("yaxis") == "y3")
    flags = result.regimes["unfamiliar"].to_numpy()
    for row in (50, 110, 350, 499):
        assert index[row] == pytest.approx(100 - 5 * flags[row - 19 : row + 1].sum())
    assert index[50] == 100 and index[350] == 0
