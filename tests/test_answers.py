"""What changed, what if and is it happening again, asked of one fit to a simulated pump."""

import re
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from fantom_cli import InputError, OpenAnswerWarning, discover, load_result
from fantom_cli.cli import main

pytestmark = pytest.mark.filterwarnings("error::fantom_cli.OpenAnswerWarning")
FLOW = "<i>flow</i>"


def pump(rows, seed, fault=0.0, push=0.0, held=None):
    """`fault` and `push`, which may be (rows,), are added to the flow and to the valve."""
    valve, flow, pressure = np.random.default_rng(seed).uniform(-1, 1, (3, rows))
    valve = 2 * valve + push if held is None else np.full(rows, held)
    flow = 30 + 0.5 * flow + 2 * np.tanh(2 * np.roll(valve, 1)) + fault
    time = pd.date_range("2024-03-01 10:00", periods=rows, freq="s")
    columns = {"valve": valve, FLOW: flow, "pressure": pressure - 2 * np.roll(flow, 2)}
    return pd.DataFrame({"time": time, **columns})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The incident has four rows. Its label is the lower, so the regimes are numbered anew."""
    healthy = np.arange(904) < 900
    frame = pump(904, 0, fault=-20.0 * ~healthy).assign(healthy=healthy.astype(int))
    result = discover(frame, max_lag=2, label_column="healthy", known_regimes=True)
    return result.save(tmp_path_factory.mktemp("pump"), figures=True)


@pytest.fixture(scope="module")
def result(folder):
    return load_result(folder)


def test_the_report_opens_with_the_origin_of_a_brief_incident(result, folder):
    assert result.segments["rows"].tolist() == [900, 4] and not result.warnings
    assert result.tables["changes"][["regime", "against", "variable"]].values[0].tolist() == [
        1,
        0,
        FLOW,
    ]
    assert result.run["answer"][0].startswith(
        f"At 10:15:00 the mechanism of {FLOW} changed: its lev"
    )
    assert "pressure followed 2 rows later." in result.run["answer"]
    page = (folder / "report.html").read_text("utf-8")
    assert page.index("At 10:15:00 the mech") < page.index('id="chart-evidence"')
    assert FLOW not in page
    assert b"/Type3" not in (folder / "figures" / "evidence.pdf").read_bytes()


@pytest.mark.parametrize("size", [0.5, -1.5])
def test_an_effect_through_a_curve_is_that_of_the_generator(result, size):
    pushed = size * (np.arange(200_000) % 10 == 0)
    change = pump(200_000, 1, push=pushed)["pressure"] - pump(200_000, 1)["pressure"]
    true = change.to_numpy().reshape(-1, 10).mean(0)[:5]
    found = result.effect("valve", "pressure", size, steps=4)
    assert list(found) == ["step", "effect", "low", "high"] and abs(true[3]) > 0.9
    assert true[3] - 0.5 < found["low"][3] < true[3] < found["high"][3] < true[3] + 0.5
    np.testing.assert_allclose(found["effect"], true, atol=0.15)
    assert not result.effect("pressure", "valve")["effect"].any()


def test_a_simulation_holds_a_variable_and_moves_only_what_it_drives(result):
    drawn, true = (
        result.simulate(1000, do={"valve": 0.4}),
        pump(5000, 1, held=0.4)[list(result.variables)],
    )
    np.testing.assert_allclose(drawn.agg(["mean", "std"]), true.agg(["mean", "std"]), atol=0.15)
    assert result.simulate(500, do={FLOW: 31})["valve"].std() == pytest.approx(1.15, abs=0.1)
    assert result.simulate(5, seed=1).equals(result.simulate(5, seed=1))
    assert not result.simulate(5, seed=1).equals(result.simulate(5, seed=2))


def test_an_open_answer_is_named(result):
    with pytest.warns(OpenAnswerWarning) as said:
        result.simulate(5, do={"valve": 9})
    assert "'valve' held at 9 lies outside" in str(said[0].message)
    assert {warning.filename for warning in said} == {__file__}
    with pytest.warns(OpenAnswerWarning, match="'valve' raised by 9"):
        result.effect("valve", FLOW, 9, steps=1)
    for kind, sign in {"undirected": "—", "bidirected": "↔"}.items():
        kinds = result.edges["kind"].mask(result.edges["effect"] == "pressure", kind)
        unsure = replace(result, edges=result.edges.assign(kind=kinds))
        with pytest.warns(OpenAnswerWarning, match=f"{sign} 'pressure'"):
            unsure.effect("valve", "pressure", steps=1)
        unsure.effect(FLOW, "valve", steps=1)  # no path could pass through that edge


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r: r.effect("valv", FLOW), "no variable 'valv'"),
        (lambda r: r.effect("valve", FLOW, regime=1), "no fitted mechanisms: choose from 0"),
        (lambda r: r.effect("valve", FLOW, steps=-1), "steps must be"),
        (lambda r: r.simulate(5, do={"valve": "open"}), "must be a number"),
        (lambda r: r.with_threshold(0.9).simulate(5), "with_threshold"),
        (lambda r: replace(r, model=None).simulate(5), "fit it again"),
        (lambda r: r.plot(variables=["valv"]), "choose from valve"),
        (lambda r: r.plot(regime=7), "choose from"),
        (lambda r: r.plot(time_range=("2030", None)), "holds no row"),
        (lambda r: r.plot(axes=[1]), "matplotlib Axes"),
    ],
)
def test_a_bad_question_is_refused(result, ask, message):
    with pytest.raises(InputError, match=message):
        ask(result)


def test_the_command_monitors_a_recording(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    today = pump(300, 2, fault=4.0 * (np.arange(300) >= 200))
    today.assign(unknown=today["valve"] ** 3)[::-1].to_csv("today.csv", index=False)
    arguments = ["dataset=file", "dataset.path=today.csv", f"model={folder}", "tracking=none"]
    assert main([*arguments, "hydra.run.dir=today"]) == 0
    watched = load_result("today")
    rows = watched.regimes.sort_values("time")
    assert not rows["unfamiliar"][:200].any() and rows["unfamiliar"][210:].all()
    assert set(rows["suspect"][210:]) == {FLOW} and "unknown" not in watched.variables
    assert re.search(f"lasts from 10:03:2. to 10:04:59, with {FLOW}", capsys.readouterr().out)
    assert "alarm threshold" in Path("today/report.html").read_text("utf-8")


def test_a_guess_at_dropouts_does_not_reach_back_into_the_monitor(result):
    today = pump(300, 3)
    today.loc[[50, 150, 200, 250], FLOW] = 0.0
    whole, early = (result.label(rows) for rows in (today, today[:100]))
    assert not whole.warnings and not early.warnings
    columns = ["surprise", "unfamiliar", "suspect"]
    assert whole.regimes[columns][:100].equals(early.regimes[columns])
    assert (
        early.regimes["unfamiliar"][50] > result.label(today, missing=[0]).regimes["unfamiliar"][50]
    )


def test_a_model_of_format_1_asks_for_a_new_fit():
    stored = Path(__file__).parent / "release" / "format_1"
    labelled = load_result(stored / "runs" / "default").label(pd.read_csv(stored / "today.csv"))
    assert "surprise" not in labelled.regimes and "fitted again" in labelled.warnings[-1]


def test_a_plot_draws_what_is_asked_where_it_is_asked(result):
    figure, (left, right) = pyplot.subplots(1, 2)
    minute = ("2024-03-01 10:01:00", "2024-03-01 10:01:59")
    assert result.plot(0, ["pressure", FLOW], minute, [left, right]) is figure
    pyplot.close(figure)
    assert np.ptp(left.get_xlim()) * 86_400 == pytest.approx(60, abs=0.1)
    texts = [text.get_text() for axes in figure.axes for text in axes.texts]
    texts += [lane.get_title("left") for lane in left.child_axes]
    assert texts.count("pressure") == 2 and "valve" not in texts
    assert any(text.get_text().startswith("lowers") for text in right.get_legend().get_texts())


def test_the_unrolled_graph_is_a_dag_over_time(result):
    graph = result.to_networkx(unrolled=True)
    assert nx.shortest_path(graph, "valve_-3", "pressure_0") == [
        "valve_-3",
        f"{FLOW}_-2",
        "pressure_0",
    ]
    pair = result.edges[:1].assign(cause="valve", effect="pressure", lag=0)
    shared = replace(result, edges=pair.assign(kind="bidirected")).to_networkx(unrolled=True)
    (hidden,) = shared.predecessors("valve_0")
    assert shared.nodes[hidden]["observed"] == "no" and shared.has_edge(hidden, "pressure_0")
    with pytest.raises(InputError, match="'valve' — 'pressure'"):
        replace(result, edges=pair.assign(kind="undirected")).to_networkx(unrolled=True)
