import json
from pathlib import Path

import pandas as pd
import pytest
import yaml

pytestmark = pytest.mark.usefixtures("workspace", "no_reports")

SUITE = ["dataset=folder", "dataset.path=suite", "hydra.sweep.dir=grid"]


@pytest.fixture(autouse=True)
def suite(workspace, frame):
    """The scripted method finds a to b, and b to c. One name would pass for a number."""
    Path("suite").mkdir()
    for at, (name, edges) in enumerate(
        {"1_0": ["ab", "bc"], "half right": ["ab", "ca"], "wrong": ["ba"]}.items()
    ):
        frame[at:].to_csv(f"suite/{name}.csv", index=False)
        Path(f"suite/{name}.json").write_text(json.dumps({"edges": [[*edge] for edge in edges]}))


def table(metric):
    return pd.read_csv("grid/sweep_table.csv").query("metric == @metric").set_index("dataset.case")


def test_a_sweep_takes_every_case_and_gives_their_mean(sweep, capsys):
    assert sweep(*SUITE) == 0 and "Sweep of 3" in capsys.readouterr().out
    assert table("summary_f1")["mean"].to_dict() == {
        "1_0": 1,
        "half right": 0.5,
        "wrong": 0,
        "all": 0.5,
    }


def test_a_case_without_a_true_edge_has_no_f1_and_does_not_fail(sweep):
    Path("suite/wrong.json").write_text(json.dumps({"edges": []}))
    assert sweep(*SUITE, "objective=summary_f1") == 0
    assert table("summary_f1")["mean"]["all"] == 0.75 and table("summary_shd")["mean"]["wrong"] == 2


def test_settings_are_chosen_on_cases_that_the_table_leaves_out(sweep):
    pytest.importorskip("optuna")
    assert (
        sweep(*SUITE, "tuning.split=0.3", "tuning.trials=9", "objective=closeness", "max_lag=1")
        == 0
    )
    assert table("closeness")["mean"].to_dict() == {"half right": 0, "wrong": 0, "all": 0}
    tried = pd.read_csv("grid/sweep_summary.csv").query("overrides.str.contains('_tuning')")
    assert tried["overrides"].str.contains("1_0").all() and tried["closeness"].iloc[0] == -4
    text = Path("grid/sweep_table.md").read_text("utf-8")
    assert "method.level=3" in text and "chosen by closeness on 1_0" in text


def test_tuning_that_could_not_hold_data_back_is_refused(run, sweep, fits, capsys):
    pytest.importorskip("optuna")
    assert sweep("tuning.split=0.5", "seed=0,1") == run("tuning.split=0.5") == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "two cases or files" in first and "add -m" in second and not fits()


def test_tuning_that_cannot_choose_or_is_swept_is_refused(sweep, capsys):
    pytest.importorskip("optuna")
    assert sweep(*SUITE, "tuning.split=0.3", "tuning.trials=1", "method.act=fail") == 1
    assert "none of its trials gave heldout_loglik" in capsys.readouterr().err
    assert sweep(*SUITE, "tuning.split=0.3,0.5") == 1
    assert "applies to a whole sweep" in capsys.readouterr().err


def test_a_search_takes_the_mean_over_files_as_its_objective(sweep):
    pytest.importorskip("optuna")
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=1", "method.level=choice(1,3)"]
    files = "dataset.path=suite/1_0.csv,suite/wrong.csv"
    assert (
        sweep(*search, "dataset=folder", files, "objective=summary_f1", "hydra.sweep.dir=grid") == 0
    )
    best = yaml.safe_load(Path("grid/optimization_results.yaml").read_text())
    assert best["best_value"] == 0.5 and list(best["best_params"]) == ["method.level"]
