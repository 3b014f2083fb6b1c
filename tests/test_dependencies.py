"""What `pip install .` brings is enough for everything but the extras, which name their library."""

import ast
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {
    "hmmlearn": ["method=hmm"],
    "statsmodels": ["method=var_granger"],
    "sklearn": ["dataset=mixture", "method=cim", "method.regressor=trees"],
    "ruptures": ["method=kcp"],
    "ortools": ["method=rpcmci", "n_regimes=2"],
    "optuna": ["-m", "hydra/launcher=basic", "tuning.split=0.5"],
    "mne": ["dataset=edf", "dataset.path=series.csv"],
    "python_calamine": ["dataset.path=series.xlsx"],
}


def on_pypi(module):
    return {"sklearn": "scikit-learn"}.get(module, module.replace("_", "-"))


def imports(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module] if hasattr(node, "module") else [a.name for a in node.names]
            yield from (name.partition(".")[0] for name in names)


def test_every_library_is_declared_and_an_extra_is_imported_only_where_it_is_asked_for():
    declared = {re.match(r"[\w-]+", line)[0] for line in PROJECT["dependencies"]}
    owners = metadata.packages_distributions()
    free = {"fantom_cli", "pydantic_core", "pytest", *sys.stdlib_module_names}
    for file in (ROOT / "fantom_cli").rglob("*.py"):
        for name in set(imports(file)) - free:
            if name in EXTRAS:
                assert f'needs("{on_pypi(name)}"' in file.read_text("utf-8"), file
            else:
                assert declared & {owner.lower() for owner in owners[name]}, (file, name)


@pytest.mark.parametrize("module", EXTRAS)
def test_a_missing_extra_is_one_line_with_its_command(module, run, monkeypatch, capsys):
    for name in [module, *(name for name in sys.modules if name.startswith(f"{module}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    Path("series.xlsx").write_text("not opened")
    assert run(*EXTRAS[module], "check_only=true") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith(f"pip install {on_pypi(module)}")


def test_slurm_without_its_extra_is_one_line_with_its_command(run, monkeypatch, capsys):
    Plugins.instance()  # which finds the launchers
    monkeypatch.delitem(ConfigStore.instance().repo["hydra"]["launcher"], "submitit_slurm.yaml")
    assert run("hardware=slurm") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("pip install hydra-submitit-launcher")
