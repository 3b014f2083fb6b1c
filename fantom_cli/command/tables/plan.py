"""From the experiment files, a scale and the user's choices to the rows of each table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from fantom_cli import registry
from fantom_cli.command.arguments import quoted
from fantom_cli.command.config import compose, plain_values, read_job
from fantom_cli.command.grids import expand
from fantom_cli.comparison.papers.layouts import LAYOUTS, Job, Layout
from fantom_cli.comparison.papers.results import Row, Run, Table
from fantom_cli.comparison.papers.scales import SCALES
from fantom_cli.core.errors import InputError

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
    titles = {
        name: registry.first_comment(file) for name, file in registry.choices("experiment").items()
    }
    tables = [
        Table(name, titles[name], layout, tuple(_rows(name, layout, choices)))
        for name, layout in LAYOUTS.items()
    ]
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
    replaced = {"dataset.path", *(line.partition("=")[0] for line in choices.shared)}
    job = {key: value for key, value in job.items() if key not in replaced}
    if path := choices.paths.get(job["dataset"]):
        job["dataset.path"] = quoted(path)
    job = {**scale.adapt(job), **choices.by_method.get(job["method"], {})}
    if choices.hardware == "gpu" and not _uses_gpu(job["method"]):
        job["hardware.device"] = "cpu"
    fetched = scale.downloads and job["dataset"] == "windtunnel"
    lacks_data = job["dataset"] in REAL_DATA and "dataset.path" not in job and not fetched
    selected = scale.selects(table, job) and table in (choices.only or LAYOUTS)
    config = job_config(job, (f"hardware={choices.hardware}", *choices.shared))
    return Run(job, config, lacks_data, selected and not lacks_data)


@cache
def _uses_gpu(method: str) -> bool:
    return "gpu" in registry.entry("method", method)[0].honours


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
    config = OmegaConf.create(_composed(*shared) | groups)
    lines = [f"{key}={value}" for key, value in settings.items()]
    for override in OverridesParser.create().parse_overrides(lines):
        if override.is_sweep_override():
            raise InputError(f"{override.input_line} has several values: a table takes one.")
        OmegaConf.update(config, override.key_or_group, override.value())
    return read_job(cast(DictConfig, config), chosen).config()


def _group_values(group: Any, name: str) -> dict[str, Any]:
    defaults = registry.default_values(registry.entry(group, name)[0].settings)
    return defaults | registry.read_conf(group, f"{name}.yaml")


@cache
def _composed(*overrides: str) -> Any:
    return plain_values(compose(overrides))
