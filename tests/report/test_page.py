import base64
import gzip
import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from fantom_cli.core.dataset import Dataset, TrueEdge, Truth
from fantom_cli.evaluation.diagnostics import diagnose
from fantom_cli.evaluation.metrics import score_series
from fantom_cli.report.page import render_page
from fantom_cli.report.style import BLUE, MUTED
from tests.evaluation.builders import make_result, noise

HOSTILE = ["<script>x()</script>", "=1+1", "a_b%", "${oc.env:HOME}", r"$\oops{$", "{{7*7}}", "温度"]
HOURS = np.datetime64("2024-03-01") + np.arange(400).astype("timedelta64[h]")
HALVES = np.repeat([0, 1], 200)


class Page(HTMLParser):
    """A page's tags, and its text by section. The header is the section "top"."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.pieces, self.section = set(), {"top": []}, "top"
        self.feed(re.sub(r"<(style|script)\b.*?</\1>", "", html, flags=re.S))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "section":
            self.section = dict(attributes)["id"]

    def handle_data(self, data):
        self.pieces.setdefault(self.section, []).append(data)

    def text(self, section):
        return " ".join(" ".join(self.pieces[section]).split())


def drawn(html):
    """What the page hands to plotly.js, with its arrays unpacked."""

    def decoded(array):
        is_binary = isinstance(array, dict)
        return (
            np.frombuffer(base64.b64decode(array["bdata"]), array["dtype"]) if is_binary else array
        )

    packed = base64.b64decode(re.search(r'id="charts">(.*?)</script>', html)[1])
    arrays, content = gzip.decompress(packed).split(b"\n")
    arrays = list(map(decoded, json.loads(arrays)))
    return json.loads(content, object_hook=lambda o: arrays[o["array"]] if "array" in o else o)


def written(chart):
    return [note["text"] for note in chart["layout"]["annotations"]]


def full_run(names):
    """Two regimes, with every optional table, and the data set with its truth."""
    a, b, c = names[:3]
    series = noise(400, names, time=HOURS)
    edges = [(0, a, b, 1), (0, b, c, 0), (1, c, b, 0), (1, a, c, 1), (1, a, b, 0, "undirected")]
    edges += [(regime, a, c, 0, "bidirected") for regime in (0, 1)]
    truth = Truth((TrueEdge(0, a, b, 1), TrueEdge(1, b, a, 1)), HALVES)
    about = {"description": a, "warnings": [f"'{a}' drifts."], "notes": [a], "config": {"x": a}}
    result = make_result(series, HALVES, edges, score_meaning="a probability", **about)
    result.edges = result.edges.assign(stability=0.35, strength=-1.5, share=0.25)
    result.edges = result.edges.assign(strength_low=-2.0, strength_high=-1.0)
    result.scores.loc[len(edges)] = [0, c, a, 1, 0.44]
    result.metrics = score_series(result, truth, series)
    result.tables = diagnose(series, result)[0] | {
        "background": pd.DataFrame(
            [
                (0, a, "cycle", 24),
                (1, b, "cycle", 24),
                (1, b, "cycle", 7.5),
                (0, c, "bursts", None),
            ],
            columns=["regime", "variable", "kind", "rows"],
        ),
        "regime_counts": pd.DataFrame(
            {"n_regimes": [1, 2], "evidence": [-950.0, 300.0], "chosen": [False, True]}
        ).assign(segments=[1, 2]),
        "mechanism_changes": pd.DataFrame(
            {"variable": [a, b], "evidence": [-3.0, 120.0], "changed": [False, True]}
        ).assign(regime_a=0, regime_b=1),
    }
    return result, Dataset(series, truth)


@pytest.fixture(scope="module")
def html():
    return render_page(*full_run(["flow", "heat", "load"]))


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ("top", "'flow' drifts."),
        ("top", "was not given"),
        ("timeline", "2024-03-09 08:00:00 2024-03-17 15:00:00 200 rows (8.3 days)"),
        ("graphs", "flow — heat. The data do not tell which drives which. Sample faster"),
        ("graphs", "flow ↔ load. Something unrecorded may drive both. Record what could"),
        (
            "graphs",
            "more rows in this regime, sample faster, or move load on purpose and see whether heat",
        ),
        ("changes", "Appeared in regime 1: 2 edges flow — heat flow → load lag 1"),
        ("changes", "Vanished in regime 1: 1 edge flow → heat lag 1"),
        ("changes", "Changed direction in regime 1: 1 edge load → heat"),
        ("changes", "heat 120 yes flow -3 no"),
        ("counts", "1 -950 1,250 1 n_regimes=1 2 300 0 2 shown here"),
        ("confidence", "flow → heat 1 row (1 h) 25.0% -1.5 (-2 to -1) 1.00 35%"),
        ("confidence", "flow — heat direction unknown"),
        ("confidence", "flow ↔ load hidden common cause"),
        ("top", "step between rows is 1 h"),
        ("background", "A cycle 24 rows (24 h) 0, 1 flow heat A cycle 7.5 rows (7.5 h) 1 heat"),
        ("background", "Bursts of variance 0 load"),
        ("confidence", "Nearest to being accepted, by probability: load → flow lag 1 (0.44)"),
        ("truth", "Lagged 0.500 2"),
        ("truth", "Missed: 1 edge heat → flow lag 1"),
        ("residuals", "Regime 1: none of 3 variables autocorrelated"),
        ("assumptions", "An unrecorded common cause leaves a trace."),
    ],
)
def test_the_page_says(html, section, words):
    assert words in Page(html).text(section)


def test_the_page_loads_nothing_and_its_links_lead_somewhere(html):
    assert not re.search(r"https?:|src=|@import|<link", html)
    assert set(re.findall(r'href="#?([^"]*)"', html)) <= set(re.findall(r'id="([^"]*)"', html))


def test_the_same_result_gives_the_same_page(html):
    assert render_page(*full_run(["flow", "heat", "load"])) == html


@pytest.mark.parametrize("n_more", [0, 20], ids=["few", "many"])
def test_hostile_names_stay_text(n_more):
    html = render_page(*full_run(HOSTILE + [f"x{i}" for i in range(n_more)]))
    assert HOSTILE[0] not in html
    assert all(name in Page(html).text("residuals") for name in HOSTILE)
    assert all(name in Page(html).text("background") for name in HOSTILE[:3])
    assert not re.search("<(?!br>)", "".join(written(drawn(html)["charts"]["graph-1"])))


def test_a_given_partition_is_said_and_its_accuracy_is_not_praised():
    result, dataset = full_run("abc")
    result.run["known_regimes"] = True
    top = Page(render_page(result, dataset)).text("top")
    assert "The partition into regimes was given" in top
    assert "100.0%" not in top


def test_a_method_without_a_graph_shows_none():
    series = noise(400, "ab")
    page = Page(render_page(make_result(series, HALVES, has_graph=False), Dataset(series)))
    assert set(page.pieces) == {"top", "timeline", "variable", "assumptions", "record"}


def test_a_method_without_background_or_strengths_claims_neither():
    series = noise(400, "ab")
    page = Page(render_page(make_result(series, edges=[(0, "a", "b", 1)]), Dataset(series)))
    assert "background" not in page.pieces and "Strength" not in page.text("confidence")
    assert "Every common cause is in the data." in page.text("assumptions")


def test_autocorrelation_is_put_down_to_the_background_where_there_is_one():
    series = noise(400, "ab")
    series.values[:] += 2 * np.sin(np.arange(400) / 4)[:, None]
    result = make_result(series)
    result.tables = diagnose(series, result)[0]
    found = {"regime": [0], "variable": ["a"], "kind": ["cycle"], "rows": [25.1]}
    result.tables["background"] = pd.DataFrame(found)
    text = Page(render_page(result, None)).text("residuals")
    assert "2 of 2 variables autocorrelated, 1 of them with a background" in text


def test_a_summary_graph_meets_a_summary_truth():
    series, truth = noise(400, "abc"), Truth((TrueEdge(None, "a", "b", None),))
    result = make_result(series, edges=[(0, "a", "b", None), (0, "b", "c", None)], summary=True)
    result.metrics = score_series(result, truth, series)
    page = Page(render_page(result, Dataset(series, truth)))
    assert "does not say at which lag" in page.text("graphs")
    assert "1 correct edge Missed: 0 edges Not in the truth: 1 edge b → c" in page.text("truth")


def test_without_the_data_the_timeline_keeps_its_dates_and_order():
    series = noise(400, "ab", time=HOURS, source_rows=np.arange(400)[::-1])
    result = make_result(series, HALVES, [(0, "a", "b", 1)])
    html = render_page(result, None)
    later = drawn(html)["charts"]["timeline"]["data"][1]
    assert (later["name"], later["x"][0]) == ("regime 1", "2024-03-09 08:00:00")
    assert "From regime 0 to regime 1" in Page(html).text("changes")


def test_a_million_rows_in_many_segments_leave_the_page_small_and_keep_a_spike():
    time = np.datetime64("2024-03-01") + np.arange(1_000_000).astype("timedelta64[ms]")
    series = noise(1_000_000, "abcdefgh", time=time)
    series.values[777_777] = 50
    series.values[:] += 1e9  # which single precision would flatten
    labels = np.random.default_rng(0).integers(2, size=10_000).repeat(100)
    html = render_page(make_result(series, labels), Dataset(series))
    assert len(html.encode()) < 5_000_000
    assert "segments.csv has all" in Page(html).text("timeline")
    highest = drawn(html)["charts"]["timeline"]["data"][-1]
    assert highest["x"][highest["y"].argmax()].startswith("2024-03-01 00:12:57.7")


def test_many_variables_leave_the_page_small_and_show_those_that_change():
    series = noise(400, [f"x{i}" for i in range(400)])
    series.values[200:, 333] += 5
    series.values[:, 333] *= 1e-300
    edges = [(k, f"x{i}", f"x{(7 * i + k) % 400}", 1) for k in (0, 1) for i in range(400)]
    html = render_page(make_result(series, HALVES, edges), Dataset(series))
    charts = drawn(html)["charts"]
    assert len(html) < 4_000_000
    assert "x333" in written(charts["timeline"])
    assert sum(len(trace["x"]) for trace in charts["matrix-1"]["data"]) == 400


def test_of_many_regimes_the_longest_are_drawn_and_the_others_are_named():
    series = noise(400, "ab")
    labels = np.minimum(np.arange(400) // 10, 19)
    page = Page(render_page(make_result(series, labels), Dataset(series)))
    for text in (page.text("graphs"), page.text("confidence")):
        assert "The 8 longest of 20 regimes" in text and "Regime 19" in text
        assert "Regimes 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17 and 18 are in edges.csv" in text
    assert "Regime 19 No link was found." in page.text("graphs")


def test_a_variable_lists_its_causes_strongest_first_and_an_edge_of_both_regimes_once():
    edges = [(0, "a", "c", 1), (1, "a", "c", 1), (1, "b", "c", 0), (1, "c", "d", 2)]
    result = make_result(noise(400, "abcd"), HALVES, edges)
    result.edges = result.edges.assign(score=1.0, share=[0.1, 0.1, 0.3, 0.2], strength=2.0)
    text = Page(drawn(render_page(result, None))["variables"][2]["tables"]).text("top")
    causes, effects = text.split("What is driven by c")
    assert "b → c 1 same row 30.0% +2 1.00 a → c 0 1 1 row 10.0% +2 1.00" in causes
    assert "c → d 1 2 rows 20.0%" in effects and "a → c" not in effects


def test_a_length_of_time_counts_the_rows_that_were_lost():
    series = noise(300, "ab", time=np.delete(HOURS, np.arange(1, 200, 2)))
    page = Page(render_page(make_result(series, np.repeat([0, 1], [100, 200])), Dataset(series)))
    assert "100 rows (8.3 days)" in page.text("timeline")
    assert "300 rows (16.7 days), from 2024-03-01" in page.text("top")


def arrows(html, regime):
    """By the name of each link."""
    traces = drawn(html)["charts"][f"graph-{regime}"]["data"]
    return {trace["meta"]: trace for trace in traces if trace["meta"]}


def test_only_a_likely_link_with_a_direction_is_drawn_solid():
    series = noise(400, "abcd")
    edges = [(0, "a", "b", 1), (0, "a", "b", 2), (0, "b", "c", 0), (0, "c", "d", 0, "undirected")]
    result = make_result(series, edges=edges, score_meaning="the probability of the edge")
    result.edges["score"] = [0.55, 0.99, 0.7, 1.0]

    def solid():
        found = arrows(render_page(result, None), 0)
        return [name for name, trace in found.items() if trace["line"]["dash"] == "solid"]

    assert solid() == ["a → b"]
    result.run["score_meaning"] = "a partial correlation"
    assert solid() == ["a → b", "b → c"]
    assert "do not say how firm it is" in Page(render_page(result, None)).text("graphs")


def test_links_that_came_or_went_are_marked():
    edges = [(0, "a", "b", 0), (0, "b", "c", 0), (1, "a", "b", 0), (1, "a", "c", 0)]
    html = render_page(make_result(noise(400, "abc"), HALVES, edges), None)
    charts = drawn(html)["charts"]
    assert written(charts["graph-1"]) == ["new", "gone", "a", "b", "c"]
    assert written(charts["graph-0"]) == ["a", "b", "c"]


def test_without_mechanisms_a_link_shows_the_plain_readings_at_its_lag():
    series = noise(400, "ab")
    series.values[3:, 1] = 2 * series.values[:-3, 0]
    html = render_page(make_result(series, edges=[(0, "a", "b", 3)]), Dataset(series))
    (dots,) = drawn(html)["links"][0]["charts"]["curve"]["data"]
    assert len(dots["x"]) == 397 and dots["y"] == pytest.approx(2 * dots["x"])


@pytest.mark.parametrize(("last", "colour", "lag"), [(-1.5, BLUE, 2), (-2.01, MUTED, 3)])
def test_a_link_takes_the_sign_of_its_lags_together(last, colour, lag):
    edges = [(0, "a", "b", rows) for rows in (1, 2, 3)]
    result = make_result(noise(400, "ab"), edges=edges)
    strength = np.array([1.0, 1.0, last])
    result.edges = result.edges.assign(strength=strength, share=[0.1, 0.2, 0.3])
    result.edges = result.edges.assign(strength_low=strength - 0.1, strength_high=strength + 0.1)
    html = render_page(result, None)
    assert arrows(html, 0)["a → b"]["line"]["color"] == colour
    assert drawn(html)["links"][0]["facts"].strip().startswith(f"It acts mainly after {lag} rows;")
