"""What a repeated command does after a method's code has changed."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from fantom_cli import find_run, load_result
from fantom_cli.cli import main

PLUG_IN = """
from scripted_method import METHOD
import {name}_part
"""
FORMAT_1 = Path(__file__).parents[1] / "release" / "format_1"

pytestmark = pytest.mark.usefixtures("no_reports")


@pytest.fixture
def plug_ins(workspace, monkeypatch):
    """Runs the command with the methods `one` and `two`, each with a part of its own."""
    Path("configs/method").mkdir(parents=True)
    for name in ("one", "two"):
        Path(f"configs/method/{name}.yaml").write_text(f"module: {name}\nact: fit")
        Path(f"{name}.py").write_text(PLUG_IN.format(name=name))
        Path(f"{name}_part.py").write_text("RATE = 1")
    monkeypatch.syspath_prepend(workspace)
    data = ["dataset=file", "dataset.path=series.csv", "tracking=none"]
    yield lambda *arguments: main(["--config-dir=configs", *data, *arguments])
    for name in ("one", "two", "one_part", "two_part"):
        sys.modules.pop(name, None)


def test_an_edit_fits_that_method_again_and_says_why(plug_ins, fits, capsys):
    def sweep(place):
        return plug_ins("-m", "hydra/launcher=basic", "method=one,two", f"hydra.sweep.dir={place}")

    sweep("before")
    Path("two_part.py").write_text("RATE = 2")
    capsys.readouterr()
    assert sweep("after") == 0 and len(fits()) == 3
    printed = capsys.readouterr()
    assert "1 skipped as already finished, 1 finished" in printed.out
    assert "1 fitted again because their code has changed" in printed.out
    assert "fitting again: the run in before/1 had other code in two_part" in printed.err
    assert not Path("after/0/run.json").exists() and load_result("after/1").run["method"] == "two"
    assert sweep("again") == 0 and len(fits()) == 3


def test_a_checkpoint_of_other_code_is_not_taken_up(plug_ins, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    command = ["method=one", "method.act=wait", "hydra.run.dir=out"]
    monkeypatch.setattr("scripted_method.time.sleep", interrupt)
    assert plug_ins(*command) == 130 and list(Path("outputs/checkpoints").rglob("*.npz"))
    Path("one_part.py").write_text("RATE = 2")
    Path("release").touch()
    assert plug_ins(*command) == 0
    result = load_result("out")
    assert not result.run["resumed"] and not list(Path("outputs/checkpoints").iterdir())
    assert any("code has changed since its checkpoint" in text for text in result.warnings)


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The commands that made the runs of format 1, in a copy of their working folder."""
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "work"))
    commands = json.loads(Path("expected.json").read_text())["commands"]
    return {name: [*words, "max_lag=1"] for name, words in commands.items()}  # the default then


def test_a_sweep_fits_a_run_of_format_1_again_and_keeps_the_old_one(released, capsys):
    assert main(["-m", "hydra/launcher=basic", *released["rival"], "hydra.sweep.dir=new"]) == 0
    assert "runs/rival is from a release that did not record its code" in capsys.readouterr().err
    assert find_run(released["rival"]).folder == Path("new/0")
    assert load_result("runs/rival").run["format_version"] == 1


@pytest.mark.parametrize(
    ("change", "reason"), [("shape", "holds another model"), ("name", "does not take")]
)
def test_a_checkpoint_of_format_1_that_no_longer_fits_is_explained(released, change, reason):
    (file,) = Path("outputs/checkpoints").rglob("*.npz")
    if change == "name":
        file.rename(file.with_stem("another_step"))
    else:
        np.savez(file, **dict(np.load(file)) | {"rho": np.ones(7)})
    assert main([*released["interrupted"], "hydra.run.dir=again"]) == 0
    result = load_result("again")
    assert not result.run["resumed"] and any(reason in text for text in result.warnings)
