"""The papers' tables: plan their runs from the experiment files, and fit those that are missing."""

import json
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from fantom_cli import registry
from fantom_cli.command.arguments import key_of, quoted
from fantom_cli.command.config import compose, plain_values, read_job
from fantom_cli.command.grids import expand
from fantom_cli.command.launch import run_command
from fantom_cli.comparison.papers.document import write_tables
from fantom_cli.comparison.papers.forecast import core_hours
from fantom_cli.comparison.papers.layouts import LAYOUTS, Job, Layout
from fantom_cli.comparison.papers.results import Row, Run, Table
from fantom_cli.comparison.papers.scales import SCALES
from fantom_cli.core.errors import InputError
from fantom_cli.store import index
from fantom_cli.store.identity import run_key, simulated_hash

FOLDER = index.OUTPUTS / "tables"
REAL_DATA = ("windtunnel", "tusz", "framingham", "stard")
GROUPS = ("dataset", "method")


@dataclass(frozen=True)
class Choices:
    scale: str = "default"
    hardware: str = "auto"
    only: tuple[str, ...] = ()  # the tables to fit; none means all
    paths: Mapping[str, str] = field(default_factory=dict)  # of the real data sets
    shared: tuple[str, ...] = ()  # overrides that leave every answer as it is
    by_method: Mapping[str, Job] = field(default_factory=dict)


def paper_tables(choices: Choices, fit: bool, command: str) -> bool:
    """False if a run failed."""
    tables = plan_tables(choices)
    runs = selected_runs(tables)
    for name in choices.only:
        if not any(selected_runs([table]) for table in tables if table.name == name):
            print(f"{name} has no run at this scale, or lacks its data.", file=sys.stderr)
    missing = list(filter(needs_launch, runs))
    print(
        f"The {choices.scale} scale has {len(runs)} runs: {len(runs) - len(missing)} recorded, "
        f"{len(missing)} to fit or check.",
        flush=True,
    )
    if missing and choices.scale != "smoke":
        print(f"Forecast: about {core_hours(missing):,.1f} core-hours without a GPU.", flush=True)
    FOLDER.mkdir(parents=True, exist_ok=True)
    if fit and missing:
        launch(missing, choices)
    write_tables(tables, choices.scale, command, FOLDER)
    print(f"Tables: {FOLDER.absolute() / 'tables.md'}, beside summary.md, the LaTeX and the CSV.")
    if broken := sum(map(is_broken, runs)) if fit else 0:
        print(f"{broken} runs have no result: their tables say why.", file=sys.stderr)
    return not broken


def paper_jobs(name: str) -> list[Job]:
    """The runs of `fantom-run experiment=<name>`."""
    experiment = registry.read_conf("experiment", f"{name}.yaml")
    chosen = {
        group.rpartition("/")[2]: choice
        for line in (*registry.read_conf("config.yaml")["defaults"], *experiment["defaults"])
        if isinstance(line, dict)
        for group, choice in line.items()
    }
    return [
        {group: chosen[group] for group in GROUPS} | dict(line.split("=", 1) for line in job)
        for job in expand(experiment["hydra"]["sweeper"])
    ]


def plan_tables(choices: Choices) -> list[Table]:
    tables = []
    for name, layout in LAYOUTS.items():
        title = registry.first_comment(registry.choice_file("experiment", name))
        tables.append(Table(name, title, layout, tuple(_rows(name, layout, choices))))
    methods = dict.fromkeys(row.method for table in tables for row in table.rows)
    if unknown := [name for name in choices.by_method if name not in methods]:
        raise InputError(f"No table runs {unknown[0]!r}: choose from {', '.join(methods)}.")
    return tables


def _rows(name: str, layout: Layout, choices: Choices) -> Iterator[Row]:
    cases: dict[tuple[str, ...], dict[tuple[str, str], dict[str, Run]]] = {}
    for job in paper_jobs(name):
        rows = cases.setdefault(tuple(text(job) for text in layout.axes.values()), {})
        run = _run(name, job, choices)
        partition = "given" if run.config["known_regimes"] else "found"
        has_waves = name.startswith("cim_")
        rows.setdefault((job["method"], "" if has_waves else partition), {})[run.key] = run
    for case, rows in cases.items():
        for (method, partition), runs in rows.items():
            yield Row(case, method, partition, tuple(runs.values()))
    if layout.pooled:
        for method, partition in next(iter(cases.values())):
            pooled = [run for rows in cases.values() for run in rows[method, partition].values()]
            yield Row(("all",) * len(layout.axes), method, partition, tuple(pooled))


def _run(table: str, job: Job, choices: Choices) -> Run:
    scale = SCALES[choices.scale]
    replaced = {"dataset.path", *map(key_of, choices.shared)}
    job = {key: value for key, value in job.items() if key not in replaced}
    if path := choices.paths.get(job["dataset"]):
        job["dataset.path"] = quoted(path)
    job = {**scale.adapt(job), **choices.by_method.get(job["method"], {})}
    if (
        choices.hardware == "gpu"
        and "gpu" not in registry.entry("method", job["method"])[0].honours
    ):
        job["hardware.device"] = "cpu"
    fetched = scale.downloads and job["dataset"] == "windtunnel"
    lacks_data = job["dataset"] in REAL_DATA and "dataset.path" not in job and not fetched
    selected = scale.selects(table, job) and table in (choices.only or LAYOUTS)
    config = job_config(job, (f"hardware={choices.hardware}", *choices.shared))
    return Run(job, config, lacks_data, selected and not lacks_data)


def job_config(job: Job, shared: tuple[str, ...] = ()) -> dict[str, Any]:
    """The checked settings, for a small part of the cost of composing each of the many jobs."""
    unseeded = frozenset((key, value) for key, value in job.items() if key != "seed")
    config = _unseeded_config(unseeded, shared)
    return config | {"seed": int(job.get("seed", config["seed"]))}


@cache
def _unseeded_config(items: frozenset[tuple[str, str]], shared: tuple[str, ...]) -> dict[str, Any]:
    settings = dict(items)
    chosen = {group: settings.pop(group) for group in GROUPS}
    groups = {group: _group_values(group, name) for group, name in chosen.items()}
    config: Any = OmegaConf.create(_composed(*shared) | groups)
    lines = [f"{key}={value}" for key, value in settings.items()]
    for override in OverridesParser.create().parse_overrides(lines):
        if override.is_sweep_override():
            raise InputError(f"{override.input_line} has several values: a table takes one.")
        OmegaConf.update(config, override.key_or_group, override.value())
    return read_job(config, chosen).config()


def _group_values(group: Any, name: str) -> dict[str, Any]:
    defaults = registry.default_values(registry.entry(group, name)[0].settings)
    return defaults | registry.read_conf(group, f"{name}.yaml")


@cache
def _composed(*overrides: str) -> Any:
    return plain_values(compose(overrides))


def selected_runs(tables: Sequence[Table]) -> list[Run]:
    """The runs to fit. One that several tables share is listed once."""
    runs = (run for table in tables for row in table.rows for run in row.runs)
    return list({run.key: run for run in runs if run.selected}.values())


def needs_launch(run: Run) -> bool:
    """A run on real data always does, since only its job can tell whether a file has changed."""
    if run.config["force"] or run.job["dataset"] in REAL_DATA or not index.attempts(run.config):
        return True
    drawn = simulated_hash(registry.entry("dataset", run.job["dataset"])[0], run.config)
    return not index.settled(run.config, run_key(run.config, drawn or "", ""), run.code)


def is_broken(run: Run) -> bool:
    """Whether a fault left it without a result. A method's giving up counts as a result."""
    attempt = run.attempt()
    status = attempt.status if attempt else None
    if status == "refused":
        return run.job["dataset"] in REAL_DATA
    return status not in ("finished", "timed_out", "not_converged")


def launch(runs: Sequence[Run], choices: Choices) -> None:
    # The long fits start first, so that the short ones fill the other cores meanwhile.
    runs = sorted(runs, key=lambda run: core_hours([run]), reverse=True)
    with tempfile.TemporaryDirectory(dir=index.OUTPUTS) as folder:
        file = index.OUTPUTS / Path(folder).name / "jobs.json"
        file.write_text(json.dumps([run.overrides for run in runs]), "utf-8")
        sweeper = ["hydra/sweeper=grids", f"hydra.sweeper.file={file.as_posix()}"]
        name = f"+_tables={choices.scale}"  # groups the runs in MLflow
        run_command(["-m", *sweeper, name, f"hardware={choices.hardware}", *choices.shared])
