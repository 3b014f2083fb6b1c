import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from fantom_cli import load_result, registry
from fantom_cli.cli import main
from fantom_cli.command import hardware
from fantom_cli.command import help as help_module

pytestmark = pytest.mark.usefixtures("workspace")


def test_a_run_writes_the_fixed_files_and_names_its_report(run, capsys):
    assert run("hydra.run.dir=out") == 0
    assert Path("out/edges.csv").read_text().splitlines() == [
        "regime,cause,effect,lag,kind,score,strength,strength_low,strength_high,share",
        "0,a,b,1,directed,0.9,,,,",
        "1,b,c,0,directed,0.9,,,,",
    ]
    regimes = pd.read_csv("out/regimes.csv")
    assert list(regimes) == ["row", "time", "regime", "probability"]
    assert regimes["regime"].tolist() == [0] * 60 + [1] * 60
    assert pd.read_csv("out/segments.csv")["end_row"].tolist() == [59, 119]
    assert Path("out/visits.csv").read_text() == "regime,word\n1,second\n0,first\n"
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert metrics["n_regimes"] == 2 and "not_a_number" not in metrics
    assert {"fit_seconds", "heldout_loglik"} <= metrics.keys()
    record = json.loads(Path("out/run.json").read_text())
    assert (record["format_version"], record["status"], record["device"]) == (4, "finished", "cpu")
    assert not [warning for warning in record["warnings"] if "failed" in warning]
    output = capsys.readouterr()
    assert str(Path("out/report.html").absolute()) in output.out
    assert "Warning: A scripted warning." in output.err
    assert "A scripted finding." in output.out and "A scripted finding." in record["notes"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sed=1"], "did you mean seed?"),
        (["+sed=1"], "did you mean seed?"),
        (["method=dynotears", "method.treshold=1"], "did you mean method.threshold?"),
        (["method=nope"], "There is no method 'nope': choose from"),
        (["+experiment=nope"], "There is no experiment 'nope'"),
        (["seed=1,2"], "add -m"),
        (["seed=x"], "seed is 'x'"),
        (["seed=-1"], "seed must be between"),
        (["seed=${nope}"], "nope"),
        (["~seed"], "cannot be removed"),
        (["max_lag=1.5"], "auto or a whole number"),
        (["time_limit=0"], "above 0"),
        (["dataset.exclude=[a b(]"], "inner quotes"),
        (["forbid=a"], "square brackets"),
        (["dataset.path=absent.csv"], "absent.csv"),
        (["forbid=[{cause:a,efect:b}]"], "unknown key 'efect'"),
        (["forbid=[{cause:z,effect:b}]"], "'z', which is not a variable"),
        (["n_regimes=2"], "cannot honour n_regimes"),
        (["method=dynotears", "known_regimes=true"], "needs the true regimes"),
        (["method=kcp", "dataset=mixture"], "cim"),
        (["method=cim", "dataset=mixture", "max_lag=2"], "no meaning for waves"),
        (["model=absent"], "not a run folder"),
        (["hydra.run.dir=series.csv"], "series.csv"),
        (["-m", "hardware.jobs=0"], "above 0"),
    ],
)
def test_bad_input_gets_one_sentence_and_no_fit(run, fits, capsys, arguments, words):
    assert run(*arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Error: ") and words in line
    assert not fits() and not list(Path("outputs/runs").glob("*"))


def test_a_gpu_that_is_absent_is_an_error(run, capsys, monkeypatch):
    monkeypatch.setattr(hardware, "gpu_count", lambda: 0)
    assert run("hardware=gpu") == 1
    assert "needs a CUDA GPU" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("group", "name"), [(g, name) for g in ("method", "dataset") for name in registry.choices(g)]
)
def test_every_setting_is_in_the_config(group, name, capsys):
    chosen, preset = registry.entry(group, name)
    assert main(["--cfg=job", f"{group}={name}"]) == 0
    shown = yaml.safe_load(capsys.readouterr().out)[group]
    assert shown.pop("module") and shown == registry.default_values(chosen.settings) | preset


def test_a_setting_needs_no_plus_and_a_data_set_gives_the_lag(run):
    data = ["dataset=synthetic", "dataset.n_nodes=3", "dataset.regime_lengths=80"]
    method = ["method=dynotears", "method.threshold=0.123", "known_regimes=true"]
    assert run(*data, *method, "dataset.max_lag=2", "hydra.run.dir=out") == 0
    result = load_result("out")
    assert result.run["config"]["method"]["threshold"] == result.run["threshold"] == 0.123
    assert result.run["max_lag"] == 2 and result.run["known_regimes"]
    assert result.metrics["regime_accuracy"] == 1


@pytest.mark.parametrize("key", ["experiment", "+experiment"])
def test_an_experiment_loads_with_or_without_a_plus(key, capsys):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/trial.yaml").write_text("# @package _global_\nseed: 7\n")
    assert main(["--config-dir=mine", "--cfg=job", f"{key}=trial"]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["seed"] == 7


def test_a_column_name_in_a_setting_is_not_interpolated(run, frame):
    frame.assign(**{"${oc.env:HOME}": frame["a"] ** 2, "2020": frame["b"] ** 2}).to_csv(
        "series.csv", index=False
    )
    rule = "forbid=[{cause:'${oc.env:HOME}',effect:b}]"
    assert run("dataset.exclude=[2020]", rule, "hydra.run.dir=out") == 0
    result = load_result("out")
    assert result.variables == ("a", "b", "c", "${oc.env:HOME}")
    assert result.run["config"]["forbid"][0]["cause"] == "${oc.env:HOME}"


def test_a_setting_may_have_numbers_as_keys(run):
    waves = "dataset.waves={1:[a,b],2:[c,d]}"
    pd.read_csv("series.csv").eval("d = a * b").to_csv("wide.csv", index=False)
    arguments = ["method=cim", "dataset=panel", "dataset.path=wide.csv", waves]
    assert run(*arguments, "hydra.run.dir=out") == 0
    assert len(load_result("out").variables) == 4


def test_the_check_alone_fits_nothing(run, fits, frame, capsys):
    frame.assign(stuck=1.0).to_csv("series.csv", index=False)
    assert run("check_only=true") == 0
    said = capsys.readouterr().out
    assert "stuck" in said and "GB of memory" in said and not fits()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["method=fantom", "n_regimes=500"], "cannot hold 500 regimes"),
        (["method=fantom", "method.window=5000"], "window must be"),
        (["method=rpcmci"], "number of regimes"),
        (["method=cim", "max_lag=0"], "two waves"),
    ],
)
def test_the_check_refuses_what_the_fit_would(run, capsys, arguments, cause):
    assert run("check_only=true", *arguments) == 1
    assert cause in capsys.readouterr().err


def test_the_check_stops_a_fit_that_would_go_on(run):
    assert run("check_only=true", "method=fantom_paper", "method.round_steps=100000000") == 0


def test_an_unknown_objective_is_named_and_the_result_kept(run, capsys):
    assert run("objective=f2", "hydra.run.dir=out") == 1
    assert "closeness" in capsys.readouterr().err and load_result("out").metrics


def test_help_lists_the_choices_without_a_heavy_import():
    code = (
        "import sys; from fantom_cli.cli import main; main(['--help']);"
        "assert not {'hydra', 'numpy', 'pandas', 'torch'} & set(sys.modules)"
    )
    text = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    for word in [*registry.choices("method"), "slurm", "time_limit", "max_lag=1"]:
        assert word.encode() in text


def test_help_on_a_choice_lists_its_settings(capsys):
    assert main(["dataset=file", "--help"]) == 0
    assert "dataset.time_column" in capsys.readouterr().out


def test_help_sets_every_name_apart_from_its_description(capsys):
    assert main(["--help"]) == 0
    first_words = {line.split()[0] for line in capsys.readouterr().out.splitlines() if line}
    assert set(registry.choices("method")) <= first_words


def test_help_sees_the_methods_of_a_config_folder(run, capsys):
    assert run("--help") == 0
    assert "method.level=1.0" in capsys.readouterr().out
    Path("mine/method").mkdir(parents=True)
    Path("mine/method/strict.yaml").write_text("# Fewer.\ndefaults: [dynotears, _self_]\nl1: 7.0\n")
    for flag, words in [("--help", "method.l1=7.0"), ("--cfg=job", "l1: 7.0")]:
        assert main(["--config-dir", "mine", "method=strict", flag]) == 0
        said = capsys.readouterr().out
        assert words in said and "threshold" in said
    assert main(["-cd", "mine", "--help"]) == 0
    assert re.search(r"strict +Fewer\.", capsys.readouterr().out)


def test_help_survives_another_arrangement_of_the_config_file(monkeypatch, capsys):
    main(["--help"])
    usual = capsys.readouterr().out
    moved = shutil.copytree(help_module.CONF, Path("conf")) / "config.yaml"
    moved.write_text(moved.read_text().replace("\n\n", "\n").replace("\nforce", "\n\nforce"))
    monkeypatch.setattr(help_module, "CONF", moved.parent)
    main(["--help"])
    assert capsys.readouterr().out == usual and "null infers the count" in usual


@pytest.mark.parametrize(
    "flags",
    [["--cfg", "job"], ["-c", "job", "--resolve"], ["--cfg=job", "--res"]],
)
def test_flags_may_stand_among_the_overrides(flags, capsys):
    assert main(["seed=3", *flags, "n_regimes=4"]) == 0
    shown = yaml.safe_load(capsys.readouterr().out)
    assert (shown["seed"], shown["n_regimes"]) == (3, 4)
