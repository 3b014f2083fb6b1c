"""Wave runs from the command line and from Python, through to the page."""

import json

import numpy as np
import pandas as pd
import pytest

import fantom_cli
from fantom_cli.cli import main
from fantom_cli.report.figures import plot_waves
from fantom_cli.report.waves import render_wave_page


def visits(cause="dose", effect="pain", strength=0.8):
    """The cause persists from one visit to the next, and drives the effect within each."""
    causes, effects = np.random.default_rng(0).standard_normal((2, 600, 3))
    causes = strength * causes.cumsum(axis=1) + (1 - strength) * causes
    columns = {cause: causes.ravel(), effect: (effects + strength * causes).ravel()}
    return pd.DataFrame({"id": np.repeat(range(600), 3), "week": [0, 4, 12] * 600} | columns)


def discover(frame, **settings):
    return fantom_cli.discover(frame, method="cim", id_column="id", wave_column="week", **settings)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *overrides: main([*overrides, "tracking=none", "hydra.run.dir=out"])


def test_a_long_table_goes_from_the_command_line_to_a_page_and_back(run, tmp_path):
    visits().to_csv(tmp_path / "visits.csv", index=False)
    roles = ["dataset.path=visits.csv", "dataset.id_column=id", "dataset.wave_column=week"]
    assert run("dataset=panel", *roles, "method=cim", "method.bootstraps=3") == 0
    edges = pd.read_csv(tmp_path / "out/edges.csv").set_index(["cause", "effect"])
    row = edges.loc["dose@4", "pain@4"]
    assert (row.cause_mark, row.effect_mark, row.lag, row.score) == ("tail", "circle", 0, 1)
    page = (tmp_path / "out/report.html").read_text()
    assert "dose@4 is an ancestor of pain@4" in page and "Merged fallout" in page
    assert "dose@4 is an ancestor" in render_wave_page(fantom_cli.load_result(tmp_path / "out"))


def test_the_mixture_is_scored(run, tmp_path):
    assert run("dataset=mixture", "dataset.n_subjects=300", "dataset.cycles=2", "method=cci") == 0
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert {"sensitivity", "fallout", "distance", "n_regimes", "fit_seconds"} <= set(metrics)
    assert "all subjects share one causal graph" in (tmp_path / "out/report.html").read_text()


def test_a_time_series_is_cut_and_the_page_says_so(run, tmp_path):
    visits()[["dose", "pain"]].to_csv(tmp_path / "series.csv", index=False)
    assert run("dataset=file", "dataset.path=series.csv", "method=cim", "max_lag=2") == 0
    assert "600 non-overlapping runs of 3 waves" in (tmp_path / "out/report.html").read_text()


def test_a_series_method_on_waves_is_refused_with_those_that_fit(run, capsys):
    assert run("dataset=mixture", "method=fantom") != 0
    assert "cim" in "".join(capsys.readouterr())


def test_waves_run_from_left_to_right_and_each_variable_keeps_its_row():
    [axes] = plot_waves(discover(visits())).axes
    places = {}
    for text in axes.texts:
        places.setdefault(text.get_text(), []).append(text.get_position())
    headings = [places[f"Wave {week}"][0][0] for week in (0, 4, 12)]
    assert headings == sorted(headings) == [x for x, _ in places["dose"]]
    assert len({y for _, y in places["dose"]}) == 1 and "circle: unknown" in places


def test_names_stay_text():
    page = render_wave_page(discover(visits("<b>x</b>", r"$\a{b}$ a@b")))
    assert "<b>x" not in page and "&lt;b&gt;x&lt;/b&gt;@4 is an ancestor of $\\a{b}$ a@b@4" in page


def test_an_empty_graph_has_a_page_and_a_warning():
    result = discover(visits(strength=0), alpha=1e-6, bootstraps=2)
    assert result.edges.empty and "No edge has a tail" in render_wave_page(result)
    assert sum("no edge" in warning.lower() for warning in result.warnings) == 1
