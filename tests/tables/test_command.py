from pathlib import Path

import pandas as pd
import pytest

from fantom_cli import cli
from fantom_cli.command import papers
from tests.store.indexed import all_runs

QUICK = ["tracking=none", "hardware.jobs=1"]

pytestmark = pytest.mark.usefixtures("no_reports")


@pytest.fixture(autouse=True)
def few_tables(monkeypatch):
    """Those that the summary needs, and one patient's runs. test_output.py writes and draws all."""
    names = ("table1", "table3", "cim_figure6", "cim_figure7")
    monkeypatch.setattr(papers, "LAYOUTS", {name: papers.LAYOUTS[name] for name in names})
    jobs = papers.paper_jobs

    def few_jobs(name):
        if name == "table1":
            return [job for job in jobs(name) if job["method"] == "castor"]
        return [job for job in jobs(name) if job.get("dataset.patient", "2") == "2"]

    monkeypatch.setattr(papers, "paper_jobs", few_jobs)
    monkeypatch.setattr("fantom_cli.comparison.papers.document.save_plot", lambda *_: None)


def test_shared_runs_are_fitted_once_and_a_second_call_fits_nothing(capsys):
    command = ["--scale", "smoke", "--only", "cim_figure6,cim_figure7", *QUICK]
    assert cli.make_tables(command) == 0
    results = sorted(Path("outputs").rglob("metrics.json"))
    assert len(results) == 10
    first = Path("outputs/tables/tables.csv").read_text()
    lines = pd.read_csv("outputs/tables/tables.csv").query("dataset == 'mixture'")
    assert len(lines) == 35 and set(lines["runs"]) == {2} and lines["deviation"].notna().all()
    for name in ("tables.md", "tables.tex", "summary.md"):
        assert "SMOKE TEST" in Path("outputs/tables", name).read_text("utf-8")

    capsys.readouterr()
    assert cli.make_tables(command) == 0
    assert "10 recorded, 0 to fit" in capsys.readouterr().out
    assert sorted(Path("outputs").rglob("metrics.json")) == results
    assert Path("outputs/tables/tables.csv").read_text() == first


def test_unreadable_data_fail_the_command_and_the_table_says_why():
    Path("my corpus").mkdir()
    assert cli.make_tables(["--only", "table3", "--tusz", "my corpus", *QUICK]) == 1
    assert "fantom, refused: There is no TUSZ recording" in Path(
        "outputs/tables/tables.md"
    ).read_text("utf-8")


def test_the_paper_scale_prints_its_forecast_before_any_fit(capsys, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("fantom_cli.command.papers.launch", stop)
    assert cli.make_tables(["--scale", "paper", *QUICK]) == 130
    assert "core-hours" in capsys.readouterr().out


def test_an_experiment_runs_by_itself(capsys):
    tiny = ["method=kcp", "seed=0,1", "dataset.regime_lengths=60"]
    assert cli.main(["experiment=figure14", *tiny, *QUICK]) == 0
    assert "Sweep of 2: 2 finished" in capsys.readouterr().out
    assert {run.record["config"]["dataset"]["n_regimes"] for run in all_runs()} == {3}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--only", "table21"], "There is no table 'table21'"),
        (["--stard", "nowhere.csv"], "which does not exist"),
        (["--hardware", "tpu"], "There is no hardware 'tpu'"),
        (["seed=4"], "seed=4 is not open to the papers' tables"),
        (["hardware.partition=long"], "hardware.partition"),
        (["casper:method.l1=1"], "No table runs 'casper'"),
        (["castor:method.l3=1"], "There is no setting method.l3"),
        (["castor:method.l1=1,2"], "has several values"),
    ],
)
def test_bad_input_gets_one_sentence_before_any_fit(arguments, message, capsys):
    assert cli.make_tables(arguments) == 1
    assert message in capsys.readouterr().err
    assert not Path("outputs").exists()
