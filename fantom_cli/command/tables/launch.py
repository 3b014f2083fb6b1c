"""Fitting the runs that the tables lack, as one sweep."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from fantom_cli import registry
from fantom_cli.command.launch import run_command
from fantom_cli.command.tables.plan import REAL_DATA, Choices
from fantom_cli.comparison.papers.cells import best_attempt
from fantom_cli.comparison.papers.forecast import core_hours
from fantom_cli.comparison.papers.runs import Run, Table
from fantom_cli.store import index
from fantom_cli.store.identity import run_key, simulated_hash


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
    attempt = best_attempt(run)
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
