import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from fantom_cli.core.dataset import Dataset, TrueEdge, Truth
from fantom_cli.evaluation.diagnostics import diagnose
from fantom_cli.evaluation.metrics import score_series
from fantom_cli.report.page import render_page
from tests.evaluation.builders import make_result, noise

HOSTILE = ["<script>x()</script>", "=1+1", "a_b%", "${oc.env:HOME}", r"$\oops{$", "{{7*7}}", "温度"]
HOURS = np.datetime64("2024-03-01") + np.arange(400).astype("timedelta64[h]")
HALVES = np.repeat([0, 1], 200)


class Page(HTMLParser):
    """A page's tags, and its text by section. The header is the section "top"."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.pieces, self.section = set(), {"top": []}, "top"
        self.feed(re.sub(r"<style.*?</style>", "", html, flags=re.S))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "section":
            self.section = dict(attributes)["id"]

    def handle_data(self, data):
        self.pieces.setdefault(self.section, []).append(data)

    def text(self, section):
        return " ".join(" ".join(self.pieces[section]).split())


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
    result.run["findings"] = [f"A cycle in {a}."]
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
        ("timeline", "2024-03-09 08:00:00 2024-03-17 15:00:00 200"),
        ("timeline", "Mar"),
        ("graphs", "direction not settled (1)"),
        ("changes", "Appeared in regime 1: 2 edges flow — heat flow → load lag 1"),
        ("changes", "Vanished in regime 1: 1 edge flow → heat lag 1"),
        ("changes", "Changed direction in regime 1: 1 edge load → heat"),
        ("changes", "heat 120 yes flow -3 no"),
        ("counts", "1 -950 1,250 1 n_regimes=1 2 300 0 2 shown here"),
        ("confidence", "flow → heat lag 1 directed 1.00 35% -1.5 -2 to -1 25.0%"),
        ("confidence", "flow — heat undirected"),
        ("confidence", "flow ↔ load bidirected"),
        ("top", "A cycle in flow."),
        ("graphs", "unrecorded common cause (1)"),
        ("graphs", "A line with two heads"),
        ("background", "A cycle 24 0, 1 flow heat A cycle 7.5 1 heat Bursts of variance 0 load"),
        ("confidence", "Strongest left out: load → flow lag 1 (0.44)"),
        ("truth", "Lagged 0.500 2"),
        ("truth", "missed (1)"),
        ("residuals", "Regime 1: none of 3 variables autocorrelated"),
        ("assumptions", "An unrecorded common cause leaves a trace."),
    ],
)
def test_the_page_says(html, section, words):
    assert words in Page(html).text(section)


def test_the_page_loads_nothing_and_its_links_lead_somewhere(html):
    assert not re.search(r"https?:|src=|@import|<link|<script", html)
    assert set(re.findall(r'href="#?([^"]*)"', html)) <= set(re.findall(r'id="([^"]*)"', html))


def test_the_same_result_gives_the_same_page(html):
    assert render_page(*full_run(["flow", "heat", "load"])) == html


@pytest.mark.parametrize("n_more", [0, 9], ids=["circle", "matrix"])
def test_hostile_names_stay_text(n_more):
    page = Page(render_page(*full_run(HOSTILE + [f"x{i}" for i in range(n_more)])))
    assert "script" not in page.tags
    for name in HOSTILE:
        assert name in page.text("residuals")
        assert name in page.text("timeline")
    assert all(name in page.text("background") for name in HOSTILE[:3])
    assert all(name in page.text("graphs") for name in HOSTILE[1:] if len(name) < 12)


def test_a_given_partition_is_said_and_its_accuracy_is_not_praised():
    result, dataset = full_run("abc")
    result.run["known_regimes"] = True
    top = Page(render_page(result, dataset)).text("top")
    assert "The partition into regimes was given" in top
    assert "100.0%" not in top


def test_a_method_without_a_graph_shows_none():
    series = noise(400, "ab")
    page = Page(render_page(make_result(series, HALVES, has_graph=False), Dataset(series)))
    assert set(page.pieces) == {"top", "timeline", "assumptions", "record"}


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
    assert "at some lag (2)" in page.text("graphs")
    assert "correct (1) not in the truth (1)" in page.text("truth")


def test_without_the_data_the_timeline_keeps_its_dates_and_order():
    series = noise(400, "ab", time=HOURS, source_rows=np.arange(400)[::-1])
    result = make_result(series, HALVES, [(0, "a", "b", 1)])
    page = Page(render_page(result, None))
    assert "Mar" in page.text("timeline")
    assert "From regime 0 to regime 1" in page.text("changes")


def test_many_rows_and_segments_leave_the_page_small():
    series = noise(200_000, "abc")
    labels = np.random.default_rng(0).integers(2, size=200_000)
    html = render_page(make_result(series, labels), Dataset(series))
    assert len(html) < 500_000
    assert "segments.csv has all" in Page(html).text("timeline")


def test_many_variables_leave_the_page_small_and_show_those_that_change():
    series = noise(400, [f"x{i}" for i in range(400)])
    series.values[200:, 333] += 5
    series.values[:, 333] *= 1e-300
    edges = [(k, f"x{i}", f"x{(7 * i + k) % 400}", 1) for k in (0, 1) for i in range(400)]
    html = render_page(make_result(series, HALVES, edges), Dataset(series))
    assert len(html) < 700_000
    assert "x333" in Page(html).text("timeline")


def test_of_many_regimes_the_longest_are_drawn():
    series = noise(400, "ab")
    labels = np.minimum(np.arange(400) // 10, 19)
    text = Page(render_page(make_result(series, labels), Dataset(series))).text("graphs")
    assert "The 8 longest of 20 regimes" in text
    assert "Regime 19" in text


def test_long_names_widen_the_residual_tables(html):
    def least(page):
        return int(re.search(r"--least: (\d+)px", page)[1])

    long_names = render_page(*full_run(["Accelerometer1RMS", "heat", "load"]))
    assert least(html) <= 520 < least(long_names)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_chromium_shows_the_page(tmp_path):
    from matplotlib.image import imread

    page, picture = tmp_path / "report.html", tmp_path / "page.png"
    page.write_text(render_page(*full_run(HOSTILE)), encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --window-size=1200,1200 --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    files = [f"--user-data-dir={tmp_path / 'profile'}", f"--screenshot={picture}", page.as_uri()]
    done = subprocess.run(
        ["chromium", *flags.split(), *files], capture_output=True, check=True, timeout=180
    )
    shown = Page(done.stdout.decode())
    assert "script" not in shown.tags
    assert HOSTILE[0] in shown.text("changes")
    pixels = (imread(picture)[..., :3] * 255).round()
    for regime_colour in ([0x00, 0x72, 0xB2], [0xE6, 0x9F, 0x00]):
        assert (pixels == regime_colour).all(axis=2).sum() > 5_000
