"""The example plug-in, used as the manual says."""

import re
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.stats import linregress

from fantom_cli import InputError, discover, find_run, load_result, registry
from fantom_cli.cli import main
from fantom_cli.contract import MethodUnderTest, SourceUnderTest
from fantom_cli.contract.cases import promises_of
from fantom_cli.core.graph import RegimeGraphs
from fantom_cli.core.method import Fit, Method

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "plugin"
MINE = ["--config-dir", "my plug-ins", "dataset=ring", "tracking=none"]


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch, no_reports):
    """Of the example, which nothing but `--config-dir` makes importable."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path != str(EXAMPLE)])
    for name in ("granger", "ring"):
        monkeypatch.setitem(sys.modules, name, None)  # so that the earlier state is put back
        del sys.modules[name]
    return shutil.copytree(EXAMPLE, Path(MINE[1]), ignore=shutil.ignore_patterns("__pycache__"))


@pytest.fixture
def granger(copy):
    registry.make_importable(copy)
    return registry.exported("method", "granger")


def test_the_manual_shows_the_example_as_it_is():
    page = (ROOT / "docs" / "extending.md").read_text("utf-8")
    shown = dict(re.findall(r"^`mine/(\S+)`:\n\n```\w+\n(.*?)```", page, re.S | re.M))
    files = [*EXAMPLE.glob("*.py"), *EXAMPLE.glob("*/*.yaml")]
    assert shown == {file.relative_to(EXAMPLE).as_posix(): file.read_text() for file in files}


def test_the_examples_score_is_the_t_value(granger, frame):
    line = linregress(frame["b"][:-1], frame["b"][1:])
    scores = discover(frame[["b"]], granger).scores
    assert scores["score"].tolist() == pytest.approx([abs(line.slope / line.stderr)])


def test_discover_takes_a_method_and_its_settings(granger, frame):
    result = discover(frame, granger, threshold=5, seed=3)
    assert result.edges[["cause", "effect", "lag"]].to_numpy().tolist() == [["a", "b", 1]]
    config = load_result(result.save("out")).run["config"]
    assert (config["method"], config["seed"]) == ({"name": "granger", "threshold": 5.0}, 3)


def test_a_method_that_cannot_be_imported_runs_under_a_time_limit(frame):
    @dataclass
    class Settings:
        level: float = 1.0

    def fit(series, task, settings):
        scores = np.full((1, 2, 3, 3), settings.level)
        return Fit(RegimeGraphs(np.zeros(scores.shape, int), scores), "a level")

    result = discover(frame, Method(Settings, fit), level=7, time_limit=100)
    assert set(result.scores["score"]) == {7}


def test_only_a_method_of_the_package_is_recorded_under_its_name(granger):
    ours = registry.entry("method", "cim")[0]
    assert registry.name_of(ours) == "cim"
    granger.fit.__module__ = "castor"
    assert registry.name_of(replace(ours, fit=granger.fit)) == "own castor"


def test_discover_refuses_a_method_that_it_cannot_use(granger, frame):
    @dataclass
    class Seeded:
        seed: int = 0

    for method, settings, words in [
        (granger.fit, {}, "a name or a Method"),
        (replace(granger, settings=granger.settings()), {}, "must be a dataclass itself"),
        (replace(granger, settings=Seeded), {}, "seed, a name that is taken"),
        (granger, {"treshold": 1}, "did you mean threshold"),
        (granger, {"n_regimes": 2}, "cannot honour n_regimes"),
    ]:
        with pytest.raises(InputError, match=words):
            discover(frame, method, **settings)


@pytest.mark.parametrize("plus", ["", "+"])
def test_a_setting_is_taken_with_or_without_a_plus(plus, capsys):
    assert main([*MINE, "method=granger", f"{plus}method.threshold=2", "--cfg=job"]) == 0
    shown = yaml.safe_load(capsys.readouterr().out)
    assert (shown["method"]["threshold"], shown["dataset"]["rows"]) == (2, 200)


def test_an_experiment_may_add_a_setting_with_a_plus(copy):
    (copy / "experiment").mkdir()
    grid = "# @package _global_\nhydra: {sweeper: {params: {+method.threshold: '2,9'}}}"
    (copy / "experiment" / "grid.yaml").write_text(grid)
    assert main(["-m", "hydra/launcher=basic", *MINE, "method=granger", "experiment=grid"]) == 0
    assert find_run([*MINE, "method=granger", "method.threshold=9"]).metrics["n_edges"] == 0


def test_help_lists_a_plug_in_and_its_settings(capsys):
    assert main([*MINE[:2], "--help"]) == main([*MINE, "method=granger", "--help"]) == 0
    said = capsys.readouterr().out
    assert re.search("granger +Granger causality", said)
    assert "method.threshold=3.5" in said and "dataset.weight=0.3" in said


def test_a_job_of_submitit_finds_the_plug_in_and_knows_every_setting():
    launcher = ["-m", "hydra/launcher=submitit_local", "hydra.sweep.dir=grid", "tracking=none"]
    settings = ["method=granger", "method.threshold=2", "dataset.n_nodes=2"]
    assert main([*MINE[:2], *launcher, *settings, "dataset.regime_lengths=40"]) == 0
    result = load_result("grid/0")
    assert result.run["threshold"] == 2 and len(result.variables) == 2


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("x = (", "SyntaxError"),
        ("\nimport absent_library", "granger.py, line 2: ModuleNotFoundError"),
        ("METHOD = print", "granger.py needs METHOD = Method"),
    ],
)
def test_a_broken_plug_in_stops_a_sweep_before_any_fit(copy, code, words, capsys):
    (copy / "granger.py").write_text(code)
    assert main(["-m", *MINE, "method=complete,granger"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line and not list(Path().rglob("run.json"))


def test_a_file_that_the_package_hides_and_an_absent_folder_are_named(copy, capsys):
    (copy / "method" / "granger.yaml").rename(copy / "method" / "castor.yaml")
    assert main([*MINE, "method=castor", "--cfg=job"]) == 0
    assert "castor.yaml is not used" in capsys.readouterr().err
    assert main(["--config-dir=absent", "--help"]) == 1
    assert "no folder" in capsys.readouterr().err


def test_the_contract_catches_a_method_and_a_data_set_that_break_it(granger):
    def backwards(series, task, settings):
        return granger.fit(replace(series, values=series.values[::-1]), task, settings)

    ring = registry.exported("dataset", "ring")
    unseeded = replace(ring, load=lambda settings, _: ring.load(settings, None))
    for candidate, promise in [
        (MethodUnderTest(replace(granger, fit=backwards)), "direction_and_lag"),
        (SourceUnderTest(unseeded), "repeatable"),
    ]:
        with pytest.raises(AssertionError):
            promises_of(candidate)[promise]()
    with pytest.raises(InputError, match="no promise 'lag0'"):
        promises_of(MethodUnderTest(granger, exempt={"lag0": ""}))
