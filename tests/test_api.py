import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fantom_cli
from fantom_cli import discover, load_result
from fantom_cli.core import errors
from fantom_cli.core.errors import InputError
from fantom_cli.core.graph import is_acyclic
from fantom_cli.core.series import Series
from fantom_cli.pipeline.assemble import complete_labels
from fantom_cli.pipeline.graph_warnings import instantaneous_matrix

pytestmark = pytest.mark.usefixtures("workspace", "no_reports")


def named(result):
    return set(result.edges[["cause", "effect", "lag"]].itertuples(index=False, name=None))


def test_discover_needs_no_hydra_no_mlflow_and_no_folder():
    code = (
        "import sys, pandas, fantom_cli;"
        "fantom_cli.discover(pandas.read_csv('series.csv'), 'dynotears', time_limit=100);"
        "assert not {'hydra', 'mlflow', 'omegaconf'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert not Path("outputs").exists()


def test_discover_gives_what_the_command_gives(run, frame):
    run("method=dynotears", "method.threshold=0.3", "hydra.run.dir=out")
    result = discover(frame, "dynotears", threshold=0.3)
    pd.testing.assert_frame_equal(result.edges, load_result("out").edges)
    assert named(result) == {("a", "b", 1)} and result.to_networkx().has_edge("a", "b")


def test_the_package_lists_its_functions_and_errors():
    assert {"discover", "load_result"} <= set(dir(fantom_cli))
    for name in ("InputError", "FitError", "NotConverged", "TimedOut"):
        assert getattr(fantom_cli, name) is getattr(errors, name)


def test_an_array_gets_names(frame):
    assert named(discover(frame.to_numpy(), "dynotears", threshold=0.3)) == {("x0", "x1", 1)}


def test_a_flat_column_is_named_and_left_without_edges(frame):
    frame.insert(0, "stuck", 1.0)
    result = discover(frame, "dynotears", threshold=0.3, forbid=[{"cause": "stuck"}])
    assert "stuck" in result.variables and named(result) == {("a", "b", 1)}
    assert any("stuck" in warning for warning in result.warnings)


def test_the_lag_can_be_chosen_from_the_data():
    values = np.random.default_rng(0).normal(size=(600, 2))
    values[3:, 1] += values[:-3, 0]
    assert ("x0", "x1", 3) in named(discover(values, "dynotears", max_lag="auto"))


def test_a_wave_method_takes_a_panel_in_long_form():
    random = np.random.default_rng(0)
    first = random.normal(size=(300, 2))
    second = random.normal(size=(300, 2)) + first[:, :1] * [0, 1]
    long = pd.DataFrame(np.vstack([first, second]), columns=["a", "b"])
    long = long.assign(who=np.tile(np.arange(300), 2), visit=np.repeat([1, 2], 300))
    result = discover(long, "cim", id_column="who", wave_column="visit")
    assert ("a@1", "b@2", 1) in named(result) and load_result(result.save("out")) == result
    with pytest.raises(InputError, match="cannot take waves"):
        discover(long, "dynotears", id_column="who", wave_column="visit")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"treshold": 1}, "did you mean threshold"),
        ({"max_lag": -1}, "max_lag"),
        ({"hardware": "tpu"}, "tpu"),
        ({"method": "nope"}, "no method"),
    ],
)
def test_bad_settings_are_refused(frame, settings, words):
    with pytest.raises(InputError, match=words):
        discover(frame, **{"method": "dynotears"} | settings)


def test_rows_without_an_answer_take_the_next_one_of_their_own_stretch():
    series = Series(np.zeros((8, 1)), ("a",), breaks=(4,))
    labels = np.array([9, 1, 1, -1, -1, 0, -1, 2])
    assert complete_labels(labels, None, series, 1)[0].tolist() == [1, 1, 1, 1, 0, 0, 2, 2]


def test_a_new_threshold_follows_the_scores_and_keeps_lag_0_acyclic(run):
    run("hydra.run.dir=out")
    result = load_result("out")
    assert result.with_threshold(0.5).edges.equals(result.edges)
    random = np.random.default_rng(0)
    weak = result.scores["score"] < 0.5
    for threshold in (0.0, 0.1, 0.2, 0.3, 0.4):
        result.scores.loc[weak, "score"] = random.uniform(0, 0.5, weak.sum())
        lower = result.with_threshold(threshold)
        assert len(lower.edges.merge(result.edges)) == len(result.edges)
        assert len(lower.edges.query("lag == 1")) == len(
            result.scores.query("lag == 1 and score >= @threshold")
        )
        for _, edges in lower.edges.groupby("regime"):
            assert is_acyclic(instantaneous_matrix(edges, result.variables))
    assert len(result.with_threshold(0).edges.query("lag == 0")) == 6
    assert "heldout_loglik" not in lower.metrics and load_result(lower.save("lower")) == lower


def test_a_higher_threshold_keeps_required_edges_and_warns_of_an_empty_graph(run):
    run("require=[{cause:a,effect:b}]", "hydra.run.dir=out")
    higher = load_result("out").with_threshold(0.95)
    assert named(higher) == {("a", "b", 1)}
    assert any(warning.startswith("Regime 1 has no edges") for warning in higher.warnings)


def test_a_wildcard_does_not_require_a_variables_own_past_at_a_higher_threshold(run):
    run("require=[{cause:'*',effect:b}]", "hydra.run.dir=out")
    everything = load_result("out").with_threshold(0)
    assert ("b", "b", 1) in named(everything)
    kept = named(everything.with_threshold(0.95))
    assert ("a", "b", 1) in kept and ("b", "b", 1) not in kept


def test_a_method_without_a_model_cannot_label(frame):
    with pytest.raises(InputError, match="no model"):
        discover(frame, "dynotears").label(frame)


def test_a_saved_model_labels_a_new_recording_in_its_own_numbers(run, capsys):
    def recording(signs, seed):
        values = np.random.default_rng(seed).normal(size=(300 * len(signs), 2))
        values[1:, 1] += 2 * np.repeat(signs, 300)[1:] * values[:-1, 0]
        return pd.DataFrame(values, columns=["a", "b"])

    discover(recording([1, -1], 0), n_regimes=2, max_rows=500).save("fitted")
    new = recording([-1, 1, -1], 1)[["b", "a"]]
    labelled = load_result("fitted").label(new.assign(remark="text"))
    assert (labelled.regimes["regime"] == np.repeat([1, 0, 1], 300)).mean() > 0.97
    new[:250].to_csv("series.csv", index=False)
    assert run("method=fantom", "model=fitted", "hydra.run.dir=out") == 0
    assert set(load_result("out").regimes["regime"]) == {1}
    assert run("method=fantom", "model=fitted", "n_regimes=3") == 1
    assert run("method=fantom", "model=fitted", "hydra.run.dir=fitted") == 1
    assert run("method=fantom", "model=fitted", "method.threshold=0.9") == 1
    assert "method.threshold cannot change a saved model" in capsys.readouterr().err

    new[:10].to_csv("series.csv", index=False)  # too short to fit, but not to label
    assert run("method=fantom", "model=fitted", "method.max_rows=500", "check_only=true") == 0
    assert "can label these 10 rows" in capsys.readouterr().out
    new[["a"]].to_csv("series.csv", index=False)
    assert run("method=fantom", "model=fitted", "check_only=true") == 1
    assert "lacks b" in capsys.readouterr().err


def test_the_readers_options_reach_it_from_python_and_from_the_command(frame, run):
    times = pd.date_range("2024-03-01", periods=120, freq="30s")
    long = frame.assign(when=times.strftime("%d|%m|%Y %H:%M:%S")).melt("when", var_name="what")
    long.loc[:3, "value"] = 7.0
    options = {"time_format": "%d|%m|%Y %H:%M:%S", "missing": [7], "resample": "1min"}
    result = discover(
        long, "dynotears", name_column="what", gap_factor=3, day_first=True, **options
    )
    assert np.array_equal(result.series.time, times[::2])
    assert np.isnan(result.series.values).sum(axis=0).tolist() == [2, 0, 0]
    long.to_csv("series.csv", sep="~", index=False)
    typed = ["time_format='%d|%m|%Y %H:%M:%S'", "missing=[7]", "resample=1min", "separator='~'"]
    assert (
        run(*(f"dataset.{line}" for line in typed), "dataset.header_row=1", "hydra.run.dir=o") == 0
    )
    assert np.allclose(load_result("o").series.values, result.series.values, equal_nan=True)
    for wrong in (
        {"gap_factor": "wide"},
        {"gap_factor": 0.5},
        {"day_first": True, "wave_column": "a"},
    ):
        with pytest.raises(InputError, match=next(iter(wrong))):
            discover(frame, "cim", **wrong)
