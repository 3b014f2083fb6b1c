"""The examples of the manual and of the docstrings work. The tutorial has a test of its own."""

import ast
import doctest
import inspect
import re
import shlex
import shutil
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from fantom_cli import Result, cli, discover
from fantom_cli.command.arguments import config_folder, split_arguments
from fantom_cli.command.config import compose, read_job
from fantom_cli.command.grids import expand

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PROGRAMS = {"fantom-run": cli.main, "fantom-tables": cli.make_tables}
TYPE_HOMES = ("pandas", "fantom_cli", "fantom_cli.core.method", "fantom_cli.core.dataset")
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("fantom_cli/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text("utf-8"), re.S | re.M)
    return [code for language, code in found if language in languages]


def commands(page):
    lines = "".join(blocks(page, "sh", "bash", "")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith(tuple(PROGRAMS))]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """A working folder with simulated files under the names that the manual uses."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("mine", "examples/plugin"):
        shutil.copytree(ROOT / "examples/plugin", name)
    valve, flow = np.random.default_rng(0).laplace(size=(2, 300))
    late = np.arange(300) >= 150
    pump = pd.DataFrame({"valve": valve, "flow": flow + np.roll(valve, 1) + 6 * late})
    pump.assign(anomaly=1 * late).to_csv("pump.csv", index=False)
    pump.to_csv("today.csv", index=False)
    pump.assign(id=pump.index // 3, visit=pump.index % 3).to_csv("visits.csv", index=False)
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_every_command_has_valid_settings(page):
    """Many need a download, a cluster or minutes, so these stop before they load any data."""
    for program, *arguments in commands(page):
        if "--help" in arguments:
            assert cli.main(arguments) == 0
        elif program == "fantom-run" and "hydra/sweeper=optuna" not in arguments:
            overrides, flags = split_arguments(arguments)
            jobs = expand({}, overrides)
            for job in {tuple(jobs[0]), tuple(jobs[-1])}:
                config = compose(job, True, config_folder(flags))
                assert read_job(config, config.hydra.runtime.choices).config()


@pytest.mark.parametrize("page", ["README.md", "runs.md", "sweeps.md", "extending.md", "cim.md"])
def test_the_python_examples_run(page):
    names = {}
    for code in blocks(page, "python"):
        if not code.startswith(('"""', "from granger")):  # whole files, which have their own tests
            exec(code, names)
    assert names.keys() & {"result", "run"}


@pytest.mark.parametrize(("page", "folder"), [("extending.md", "bench"), ("tables.md", "grid")])
def test_the_sweeps_end_in_a_table_of_differences(page, folder, no_reports):
    for program, *arguments in commands(page):
        if {folder, f"hydra.sweep.dir={folder}"} & set(arguments):
            quick = ["tracking=none", "hydra/launcher=basic", "seed=0"] * (program == "fantom-run")
            assert PROGRAMS[program]([a for a in arguments if a != "seed=0,1,2"] + quick) == 0
    assert "## Differences from" in Path(folder, "sweep_table.md").read_text("utf-8")


def api_sections():
    """The code spans under each module's heading."""
    _, *parts = re.split(r"^### `(.+)`$", PAGES["api.md"].read_text("utf-8"), flags=re.M)
    spans = (re.findall("`([^`]+)`", text) for text in parts[1::2])
    return dict(zip(parts[::2], spans, strict=True))


@pytest.mark.parametrize(("module", "spans"), api_sections().items(), ids=api_sections())
def test_the_api_reference_has_the_codes_names_and_parameters(module, spans):
    """A signature may leave out defaults, and may end early in `...`."""
    for span in spans:
        if span.startswith("fantom_cli."):
            assert resolve_name(span)
        elif re.fullmatch(r"[A-Z][a-z]\w+", span) and span != "None":
            assert any(hasattr(import_module(home), span) for home in (module, *TYPE_HOMES)), span
        elif call := re.fullmatch(r"([\w.]+)\((.*?)(, \.\.\.)?\)", span):
            real = inspect.signature(attrgetter(call[1])(import_module(module))).parameters
            real = {name: real[name].default for name in real if name != "self"}
            words = [word.lstrip("*").partition("=") for word in call[2].split(", ")]
            shown = {name: default for name, _, default in words if name}
            assert [*shown] == [*real][: len(shown) if call[3] else None], span
            for name in filter(shown.get, shown):
                assert ast.literal_eval(shown[name]) == real[name], span


def test_the_api_reference_has_every_method_of_a_result():
    shown = set(re.findall(r"`Result\.(\w+)\(", PAGES["api.md"].read_text("utf-8")))
    methods = {name for name, _ in inspect.getmembers(Result, inspect.isfunction)}
    assert shown == {name for name in methods if not name.startswith("_")}


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_docstrings_examples_run(module):
    """Those of a result's methods have a `frame`, and its fitted `result`."""
    frame = pd.read_csv("today.csv")
    names = {"frame": frame, "result": discover(frame)} if module == "fantom_cli.result" else {}
    flags = doctest.NORMALIZE_WHITESPACE
    outcome = doctest.testmod(import_module(module), optionflags=flags, extraglobs=names)
    assert outcome.attempted and not outcome.failed


def test_the_architecture_names_code_that_exists():
    places = re.findall(r"`([\w/]+\.py):(\w+)`", PAGES["architecture.md"].read_text("utf-8"))
    assert places
    for file, name in places:
        paths = [ROOT / "fantom_cli" / folder / file for folder in ("", "methods/fantom")]
        sources = "".join(path.read_text("utf-8") for path in paths if path.exists())
        assert re.search(rf"^(def|class) {name}\b", sources, re.M), (file, name)
