"""The papers' tables: fit what is missing, then write them all."""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from fantom_cli import registry
from fantom_cli.command.launch import run_command
from fantom_cli.command.tables.plan import REAL_DATA, Choices, plan_tables
from fantom_cli.comparison.papers.document import write_tables
from fantom_cli.comparison.papers.forecast import core_hours
from fantom_cli.comparison.papers.layouts import LAYOUTS
from fantom_cli.comparison.papers.results import Run, Table
from fantom_cli.core.errors import InputError
from fantom_cli.store import index
from fantom_cli.store.identity import INCIDENTAL, run_key, simulated_hash

FOLDER = index.OUTPUTS / "tables"
SHARED = (*(key for key in INCIDENTAL if key not in ("check_only", "export", "tuning")), "hydra")


def paper_tables(options: argparse.Namespace, command: str) -> bool:
    """False if a run failed."""
    choices = _choices(options)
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
    if not options.no_fit and missing:
        launch(missing, choices)
    write_tables(tables, choices.scale, command, FOLDER)
    print(f"Tables: {FOLDER.absolute() / 'tables.md'}, beside summary.md, the LaTeX and the CSV.")
    if broken := 0 if options.no_fit else sum(map(is_broken, runs)):
        print(f"{broken} runs have no result: their tables say why.", file=sys.stderr)
    return not broken


def _choices(options: argparse.Namespace) -> Choices:
    only = tuple(options.only.split(",")) if options.only is not None else ()
    if unknown := [name for name in only if name not in LAYOUTS]:
        raise InputError(f"There is no table {unknown[0]!r}: choose from {', '.join(LAYOUTS)}.")
    paths = {name: path for name in REAL_DATA if (path := getattr(options, name)) is not None}
    for name, path in paths.items():
        if not path or not Path(path).expanduser().exists():
            raise InputError(f"--{name} is {path!r}, which does not exist.")
    shared = []
    by_method: dict[str, dict[str, str]] = {}
    for line in options.words:
        target, _, value = line.partition("=")
        method, _, key = target.rpartition(":")
        if method and key.startswith("method.") and value:
            by_method.setdefault(method, {})[key] = value
        elif not method and key.partition(".")[0] in SHARED and key != "hardware":
            shared.append(line)
        else:
            raise InputError(
                f"{line} is not open to the papers' tables: set --scale, --hardware, "
                "hardware.<key>, tracking, time_limit, force or <method>:method.<key>."
            )
    return Choices(
        options.scale or "default",
        options.hardware or "auto",
        only,
        paths,
        tuple(shared),
        by_method,
    )


def selected_runs(tables: Sequence[Table]) -> list[Run]:
    """Once each, however many tables share it."""
    runs = (run for table in tables for row in table.rows for run in row.runs)
    return list({run.key: run for run in runs if run.selected}.values())


def needs_launch(run: Run) -> bool:
    """Only a job can tell that a file has changed. It skips the fit if none has."""
    if run.config["force"] or run.job["dataset"] in REAL_DATA:
        return True
    if not index.attempts(run.config):
        return True
    drawn = simulated_hash(registry.entry("dataset", run.job["dataset"])[0], run.config)
    return not index.settled(run.config, run_key(run.config, drawn or "", ""), run.code)


def is_broken(run: Run) -> bool:
    """A method that gives up on simulated data is a finding. Any other gap is a fault."""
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
