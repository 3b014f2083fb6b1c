"""The start and the end of a sweep, in the process that launches it."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
import yaml
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from fantom_cli import registry
from fantom_cli.command.arguments import add_or_set
from fantom_cli.command.config import plain_values
from fantom_cli.command.console import printable
from fantom_cli.command.errors import Escaping
from fantom_cli.command.grids import expand
from fantom_cli.command.hardware import ONE_JOB_A_GPU, Hardware, parallel_jobs, share_threads
from fantom_cli.command.sweep_folder import claim_jobs_folder, write_summary, write_sweep_table
from fantom_cli.command.watchdog import watching_over_workers
from fantom_cli.comparison.scores import LOWER_IS_BETTER
from fantom_cli.comparison.trials import JOB_COLUMNS
from fantom_cli.core.errors import InputError
from fantom_cli.pipeline.fitting import ISOLATE
from fantom_cli.store.csv_text import plain
from fantom_cli.store.index import StoredRun
from fantom_cli.store.record import now, records_in, write_json, write_unfinished
from fantom_cli.store.tracking import SweepReport, Tracking, track, track_sweep

JOB_FILE = "{}.json"
JOBS_FOLDER = "FANTOM_JOBS_FOLDER"  # tells a job which of the sweeps in a folder is its own
GOOD = ("finished", "checked")


def sweep_of(jobs: Path) -> dict[str, str]:
    """What a job knows of its sweep: its id and command, and where to leave its outcome."""
    about = json.loads((jobs / "sweep.json").read_text("utf-8"))
    return about | {"folder": str(jobs.parent), "jobs": str(jobs)}


def searches(hydra: Any) -> bool:
    return "optuna" in hydra.sweeper._target_


@dataclass(frozen=True)
class Sweep:
    folder: Path
    jobs: Path  # where the jobs leave their outcomes
    runs: int | None  # None where the sweeper decides as it goes
    tracking: Tracking
    on_slurm: bool

    def outcomes(self) -> list[dict[str, Any]]:
        files = self.jobs.glob(JOB_FILE.format("[0-9]*"))
        return sorted((json.loads(f.read_text("utf-8")) for f in files), key=lambda o: o["job"])

    def close_running(self, status: str, reason: str) -> None:
        """Record the end of jobs whose worker died before it could."""
        ended = {"status": status, "reason": reason}
        cut_off = [o for o in self.outcomes() if o["status"] in ("running", "killed")]
        runs = []
        for outcome in cut_off:
            if outcome["status"] == "running":
                write_json(outcome | ended, self.jobs / JOB_FILE.format(outcome["job"]))
            folder = Path(outcome["folder"])
            for record in records_in(folder):
                if record["status"] == "running":
                    record |= ended | {"ended": now()}
                    write_unfinished(record, folder)
                if record["status"] == status:
                    runs.append(StoredRun(folder, record))
        for run in runs:
            track(run, self.tracking, sweep_of(self.jobs))

    def submitted(self) -> set[str]:
        """The ids that the scheduler gave to this sweep's arrays."""
        logs = self.folder.glob(".submitit/*/*_submitted.pkl")
        return {path.parent.name.partition("_")[0] for path in logs}

    def wait_for_slurm(self) -> None:
        """Submitit stops waiting at the first job that Slurm cancels, while the others go on."""
        arrays = self.submitted()
        query = ["squeue", "--noheader", "--jobs", ",".join(arrays)]
        while arrays and subprocess.run(query, capture_output=True, check=False).stdout.strip():
            time.sleep(5)

    def report(self, interrupted: bool = False) -> bool:
        """Print and write the summary and the table. True if every job has its result."""
        outcomes = self.outcomes()
        counts = Counter(
            "skipped as already finished" if o["reused"] and o["status"] in GOOD else o["status"]
            for o in outcomes
        )
        if unstarted := max(0, (self.runs or 0) - len(outcomes)):
            counts["not started"] = unstarted
        parts = ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in counts.items())
        lines = [f"Sweep of {counts.total()}: {parts or 'no job started'}."]
        if refitted := sum(outcome.get("refitted", False) for outcome in outcomes):
            lines.append(f"{refitted} fitted again because their code has changed: see the logs.")
        bad = [outcome for outcome in outcomes if outcome["status"] not in GOOD]
        for job in bad:
            lines.append(f"  #{job['job']} {' '.join(job['overrides'])}: {job['status']}")
            lines.append(f"      {job['reason']} See {job['folder']}")
        if self.runs is None and (found := self.folder / "optimization_results.yaml").exists():
            best = yaml.safe_load(found.read_text("utf-8"))
            typed = " ".join(f"{key}={value}" for key, value in best.get("best_params", {}).items())
            lines.append(f"Best: {typed}, with objective {best.get('best_value')}")
        summary = self._write_summary(outcomes) if outcomes else None
        fitted = counts.keys() - {"checked", "not started"}
        files, means = write_sweep_table(summary, unstarted) if summary and fitted else ([], {})
        lines += [f"Summary: {summary}"] * bool(summary) + [f"Table: {path}" for path in files[:1]]
        print(printable("\n".join(lines)), flush=True)
        complete = bool(outcomes) and not bad and not unstarted
        if summary and fitted - {"refused"}:
            status = "killed" if interrupted else "finished" if complete else "failed"
            report = SweepReport(status, counts, means, [summary, *files])
            track_sweep(sweep_of(self.jobs), self.tracking, report)
        return complete

    def _write_summary(self, outcomes: list[dict[str, Any]]) -> Path:
        rows = [
            {name: o[name] for name in JOB_COLUMNS}
            | {"overrides": " ".join(o["overrides"])}
            | o.get("metrics", {})
            for o in outcomes
        ]
        about = sweep_of(self.jobs)
        return write_summary(plain(pd.DataFrame(rows)), self.folder, about["id"], about["started"])


class SweepSetup(Callback):
    """Fits the launcher to the machine and the sweeper to the objective, before either is built."""

    current: ClassVar[Sweep | None] = None  # Hydra builds the instance, out of the command's reach
    until_the_end: ClassVar[ExitStack] = ExitStack()

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            SweepSetup.current = _start(config)
        except Exception as error:
            raise Escaping(error) from error


def _start(config: DictConfig) -> Sweep:
    hydra = config.hydra
    hardware = registry.build_settings(Hardware, dict(config.hardware), "hardware.")
    tracking = registry.build_settings(Tracking, dict(config.tracking), "tracking.")
    overrides = plain_values(hydra.overrides.task)
    if params := hydra.sweeper.get("params"):
        hydra.sweeper.params = {add_or_set(key): v for key, v in plain_values(params).items()}
    searching = searches(hydra)
    runs = hydra.sweeper.n_trials if searching else _grid_size(hydra.sweeper, overrides)
    # Optuna minimises unless it is told otherwise.
    lower = str(config.objective).endswith(LOWER_IS_BETTER)
    if searching and not lower and not _typed(hydra, "hydra.sweeper.direction"):
        hydra.sweeper.direction = "maximize"
    on_slurm = hydra.launcher._target_.endswith("SlurmLauncher")
    if on_slurm and not (shutil.which("sbatch") and shutil.which("srun")):
        raise InputError("hardware=slurm needs Slurm's sbatch and srun, which are not on the PATH.")
    if hydra.launcher._target_.endswith("JoblibLauncher"):
        if hydra.launcher.n_jobs == -1:
            at_once = hydra.sweeper.n_jobs if searching else runs or sys.maxsize
            hydra.launcher.n_jobs = parallel_jobs(hardware, at_once)
            if hardware.jobs is None:
                os.environ[ONE_JOB_A_GPU] = "1"
        hydra.launcher.batch_size = "1"  # quick skips would otherwise bundle long fits together
        os.environ.update(share_threads(max(1, hydra.launcher.n_jobs)))
        if hydra.launcher.n_jobs != 1:
            SweepSetup.until_the_end.enter_context(watching_over_workers())

    folder = Path(hydra.sweep.dir)
    jobs = claim_jobs_folder(folder)
    # Each job's config is composed anew, from the overrides.
    hydra.overrides.hydra.append(f"++hydra.job.env_set.{JOBS_FOLDER}='{jobs.name}'")
    command = " ".join(o for o in overrides if not o.startswith(("force", "hardware", "tracking")))
    about = {"id": hashlib.sha256(command.encode()).hexdigest()[:20], "command": command}
    about["started"] = os.environ.get(ISOLATE) or now()
    if tracking.enabled:
        about["experiment"] = tracking.experiment
    write_json(about, jobs / "sweep.json")
    return Sweep(folder, jobs, None if searching else runs, tracking, on_slurm)


def _typed(hydra: DictConfig, key: str) -> bool:
    return any(line.lstrip("+").startswith(key) for line in plain_values(hydra.overrides.hydra))


def _grid_size(sweeper: DictConfig, overrides: list[str]) -> int | None:
    """None where a glob leaves the count to Hydra, or a fault leaves the telling to the sweeper."""
    try:
        return len(expand(plain_values(sweeper), overrides))
    except HydraException:
        return None
