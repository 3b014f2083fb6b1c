"""The page's backtest, on the chain valve → flow → heat."""

import numpy as np
import pandas as pd
import pytest

from fantom_cli import InputError, discover
from fantom_cli.methods.fantom.model.packing import pack
from fantom_cli.methods.fantom.model.trust import Failure
from fantom_cli.report.charts.over_time import charts_of
from fantom_cli.report.figures import figure_of
from fantom_cli.report.findings import Findings
from fantom_cli.report.page import render_page
from fantom_cli.report.words import two_values
from tests.report.test_link_shapes import HEAT, VALVE
from tests.report.test_page import Page, drawn, written


def failing(fitted, name, trusted):
    result, place = fitted.of(fitted), fitted.variables.index(name)
    result.model = fitted.model | pack("failure", [Failure(place, 10, trusted, 3.0, 0.9)])
    return result


def page_of(result, has_data=False):
    """Without the data, no link's response is simulated, which takes most of the time."""
    return Page(render_page(result, result.dataset if has_data else None))


@pytest.fixture(scope="module")
def driven(plant):
    """Newest first, with lost rows, and with the valve as an input."""
    frame = plant[0][:550][::-1].reset_index(drop=True)
    return frame, discover(frame, inputs=[VALVE], max_lag=2, n_regimes=1)


@pytest.fixture(scope="module")
def driven_page(driven):
    return render_page(driven[1], driven[1].dataset)


def test_the_page_gives_the_verdict_its_figures_and_its_limit(driven, driven_page):
    page, table = Page(driven_page), driven[1].tables["backtest"]
    sentence = f"about flow and {HEAT} can be trusted {table['horizon'].max()} rows ("
    assert sentence in page.text("top") and sentence in page.text("backtest")
    assert "proves no direction" in page.text("backtest")
    lines = table[table["variable"] == "flow"]
    cells = " ".join(f"{line.skill:.0%} ({line.covered:.0%})" for line in lines.itertuples())
    assert f"flow {cells} Passed." in page.text("backtest")
    assert f"nothing recorded drives them: {VALVE}" in page.text("top")


def test_the_free_run_lies_on_its_own_readings_in_the_page_and_in_the_figure(driven, driven_page):
    frame, result = driven
    chart = drawn(driven_page)["charts"]["free_run"]
    assert written(chart) == ["flow", HEAT, "&lt;b&gt;valve&lt;/b&gt; (an input, given)"]
    _, read, run = chart["data"][:3]
    flow = frame.set_index("time")["flow"]
    assert read["y"] == pytest.approx(flow[pd.to_datetime(read["x"])].to_numpy(), rel=1e-5)
    assert np.std(run["y"] - flow[pd.to_datetime(run["x"])]) < 0.3 * flow.std()
    figure = figure_of(charts_of(Findings.of(result, result.dataset))["free_run"])
    lane = figure.axes[0].child_axes[0]
    assert lane.lines[1].get_ydata() == pytest.approx(run["y"], rel=1e-5)


def test_what_the_page_calls_refused_is_refused(plant):
    result = failing(plant[1], "flow", 5)
    text = page_of(result).text("backtest")
    assert f"about {VALVE} can be trusted" in text
    assert (
        f"passes through flow is refused beyond 5 rows (5 min); {HEAT} passed, but can be" in text
    )
    assert "Refused beyond 5 rows (5 min): 10 rows ahead its error was 3 times that of a" in text
    assert len(result.effect(VALVE, HEAT, steps=4)) == 5
    with pytest.raises(InputError, match="passes through 'flow'"):
        result.effect(VALVE, HEAT, steps=5)


def test_the_opening_doubts_a_change_and_a_cost_only_with_reason(plant, plant_page):
    result = failing(plant[1], "flow", 5)
    result.regimes = result.regimes.assign(probability=0.25)
    doubts = ["belong to it with a probability of only 25.0%", f"flow and {HEAT} is unconfirmed"]
    doubtful, sure = Page(render_page(result, None)).text("top"), Page(plant_page).text("top")
    assert all(doubt in doubtful for doubt in doubts)
    assert "in doubt" not in sure and "unconfirmed" not in sure


def test_a_failed_variable_without_causes_limits_no_other(plant):
    result = failing(plant[1], VALVE, 0)
    text = page_of(result).text("backtest")
    assert f"about flow and {HEAT} can be trusted" in text and f"{VALVE} is refused." in text
    assert len(result.effect(VALVE, HEAT, steps=5)) == 6


def test_the_sensitivities_are_shown_and_an_empty_one_is_explained(driven):
    result = driven[1].of(driven[1])
    lines = [(VALVE, 12.5, 1), ("flow", 0.25, 100), (HEAT, None, 1)]
    table = pd.DataFrame(lines, columns=["variable", "offset", "rows"])
    result.tables = result.tables | {"sensitivity": table}
    text = page_of(result).text("sensitivity")
    assert f"{VALVE} input 12.5 1 row (1 min) flow 0.25 100 rows (100 min) {HEAT} none is" in text


def test_a_page_without_the_data_keeps_the_verdict(driven):
    html = render_page(driven[1], None)
    assert "Passed." in Page(html).text("backtest") and "free_run" not in drawn(html)["charts"]


def test_the_cost_table_has_the_total_once_each_part_and_no_figure_along_a_failed_path(plant):
    result = plant[1].of(plant[1])
    lines = [
        ("flow", "flow", -4.0, -4.5, -3.5, -3.0, -3.25, -2.75),
        (HEAT, "flow", 1.0, 0.5, 1.5, -3.0, -3.25, -2.75),
        ("flow", HEAT, *[np.nan] * 6),
    ]
    columns = [
        "origin",
        "variable",
        "mean_change",
        "low",
        "high",
        "total",
        "total_low",
        "total_high",
    ]
    impact = pd.DataFrame(lines, columns=columns).assign(regime=1, against=0)
    result.tables = result.tables | {"impact": impact}
    text = page_of(result).text("impact")
    assert text.count("-3 (-3.25 to -2.75)") == 1 and f"{HEAT} no answer n/a flow no answer" in text
    assert f"flow -4 (-4.5 to -3.5) {HEAT} +1 (+0.5 to +1.5)" in text
    result.tables["impact"] = impact[:2].drop(columns=columns[-3:])  # as in format 3
    assert " -3 " in page_of(result).text("impact")


def test_a_change_of_level_has_one_size_in_the_headline_the_tables_and_the_page(plant):
    frame = plant[0][:550].assign(after=np.arange(550) // 300)
    frame[HEAT] += 3 * frame["after"]
    result = discover(frame, max_lag=2, label_column="after", known_regimes=True)
    level = result.tables["changes"].set_index("kind").loc["level"]
    total = result.tables["impact"].set_index("variable")["total"][HEAT]
    before, after = two_values(level["before"], level["after"])
    assert total == pytest.approx(3, abs=0.2)
    assert f"its level rose from {before} to {after}" in result.run["answer"][0]
    assert f"{HEAT} {before} {after} {total:+.3g}" in page_of(result, has_data=True).text("impact")
