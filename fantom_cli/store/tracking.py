"""Copying run folders into MLflow: as each run ends, or later by `fantom-import`."""

import argparse
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import Any

from fantom_cli.core.errors import FantomError, InputError
from fantom_cli.store.index import OUTPUTS, StoredRun
from fantom_cli.store.locks import exclusively
from fantom_cli.store.record import RUN_FILE, read_record

log = logging.getLogger(__name__)

SQLITE = "sqlite:///"
SUBMITIT = "SUBMITIT_EXECUTOR"  # in a job's environment: slurm or local
QUIET_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # MLflow's own defaults spend minutes on a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


@dataclass(frozen=True)
class Tracking:
    enabled: bool
    uri: str | None = None
    experiment: str = "fantom"

    def address(self) -> str:
        default = f"{SQLITE}{OUTPUTS / 'mlflow.db'}"
        uri = self.uri or os.environ.get("MLFLOW_TRACKING_URI") or default
        file = Path(uri.removeprefix(SQLITE))
        return f"{SQLITE}{file.expanduser().absolute()}" if uri.startswith(SQLITE) else uri

    def database(self) -> Path | None:
        """SQLite's file, or None for a server."""
        uri = self.address()
        return Path(uri.removeprefix(SQLITE)) if uri.startswith(SQLITE) else None

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """The `mlflow_store.Experiment`. Any fault is raised as one line without a password."""
        for name, value in QUIET_MLFLOW.items():
            os.environ.setdefault(name, value)
        try:
            from fantom_cli.store.mlflow_store import Experiment

            # Processes that open a new database together break it, so they take turns.
            database = self.database()
            with exclusively(Path(f"{database}.lock")) if database else nullcontext():
                yield Experiment(self.address(), self.experiment, database)
        except Exception as error:
            text = str(error).replace("<database_uri>", self.address())  # in MLflow's advice
            text = shorten(re.sub(r"//[^/@\s]+@", "//", text), 1000).rstrip(".")
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            raise FantomError(kind + text) from error


def track(run: StoredRun, tracking: Tracking, sweep: Mapping[str, str] | None = None) -> None:
    """Log the run if asked to. A fault here is a warning, since the result is already safe.

    `sweep` is the one under way, whose parent run stays open until `track_sweep`.
    """
    # SQLite is not safe across nodes, so there the command that waits for the jobs logs them.
    if not tracking.enabled or (os.environ.get(SUBMITIT) == "slurm" and tracking.database()):
        return
    if sweep and sweep.get("experiment") != tracking.experiment:
        sweep = None  # its parent is in another experiment
    try:
        with tracking.opened() as experiment:
            experiment.log_run(run, sweep)
    except FantomError as error:
        warning = "MLflow did not take the run (%s). `fantom-import %s` logs it later."
        log.warning(warning, error, run.folder, extra={"console": True})


def track_sweep(tracking: Tracking, *summary: Any) -> None:
    """Close the parent of a sweep's runs. `summary` is what `Experiment.close_sweep` takes."""
    try:
        with tracking.opened() as experiment:
            experiment.close_sweep(*summary)
    except FantomError as error:
        log.warning("MLflow did not take the summary (%s).", error, extra={"console": True})


def import_command(arguments: Sequence[str]) -> bool:
    """Copy run folders into MLflow, each run once."""
    parser = argparse.ArgumentParser("fantom-import", description=import_command.__doc__)
    parser.add_argument("folders", nargs="*", help="searched at any depth (default: outputs)")
    parser.add_argument("--uri", help="default: MLFLOW_TRACKING_URI, or outputs/mlflow.db")
    parser.add_argument("--experiment", default="fantom", help="default: %(default)s")
    options = parser.parse_args(arguments)
    runs = _ended_runs([Path(folder).expanduser() for folder in options.folders or [OUTPUTS]])
    damage = {run.folder: problem for run in runs if (problem := run.damage)}
    runs, new = [run for run in runs if run.folder not in damage], 0
    try:
        for run in runs:  # opened for each, so that a running sweep gets its turns
            with Tracking(True, options.uri, options.experiment).opened() as experiment:
                new += experiment.log_run(run)
    except FantomError as error:
        raise FantomError(f"MLflow did not take the runs ({error}).") from error
    print(f"Imported {new} of {len(runs)} runs; MLflow had the other {len(runs) - new}.")
    if damage:
        raise InputError(f"Not imported: {' '.join(damage.values())}")
    return True


def _ended_runs(folders: Sequence[Path]) -> list[StoredRun]:
    """Oldest first. An attempt without a result counts only if no later one has the same key."""
    runs: dict[str, StoredRun] = {}
    for folder in folders:
        paths = [p for p in sorted(folder.rglob(RUN_FILE)) if "mlflow-artifacts" not in p.parts]
        found = [StoredRun(path.parent, record) for path in paths if (record := read_record(path))]
        if not found:
            raise InputError(f"There is no run folder in {folder}.")
        runs |= {run.record["id"]: run for run in found if run.status not in ("running", "refused")}
    ordered = sorted(runs.values(), key=lambda run: run.record["started"])
    last = {run.record.get("key"): run for run in ordered}
    return [r for r in ordered if r.status == "finished" or last[r.record.get("key")] is r]
