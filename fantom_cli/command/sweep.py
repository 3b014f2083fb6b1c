"""The start and the end of a sweep, in the process that launches it."""

import hashlib
import json
import os
import shutil
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
import yaml
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, open_dict

from fantom_cli import registry
from fantom_cli.command.arguments import add_or_set
from fantom_cli.command.config import Tuning, plain_values
from fantom_cli.command.console import printable
from fantom_cli.command.errors import Escaping
from fantom_cli.command.grids import Overrides, expand, key_of
from fantom_cli.command.hardware import Hardware
from fantom_cli.command.sweep_folder import claim_jobs_folder, write_summary, write_sweep_table
from fantom_cli.comparison.scores import LOWER_IS_BETTER
from fantom_cli.comparison.trials import CASE_KEYS, JOB_COLUMNS
from fantom_cli.core.errors import InputError
from fantom_cli.pipeline.fitting import ISOLATE
from fantom_cli.store.csv_text import plain
from fantom_cli.store.index import StoredRun
from fantom_cli.store.record import now, records_in, write_json, write_unfinished
from fantom_cli.store.tracking import SweepReport, Tracking, track, track_sweep

JOB_FILE = "{}.json"
JOBS_FOLDER = "FANTOM_JOBS_FOLDER"  # tells a job which of the sweeps in a folder is its own
LAUNCHER = "hydra_plugins.fantom.SuiteLauncher"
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
    hardware: Hardware
    tracking: Tracking
    tuning: Tuning
    on_slurm: bool
    searched: bool  # by Hydra's Optuna sweeper
    repeats: list[list[str]]  # in a search, the overrides for each key that its trials average over
    planned: list[Overrides] = field(default_factory=list)  # the runs that were sent off

    @property
    def left_to_track(self) -> bool:
        return self.on_slurm and self.tracking.is_a_file()

    def outcomes(self) -> list[dict[str, Any]]:
        files = self.jobs.glob(JOB_FILE.format("[0-9]*"))
        return sorted((json.loads(f.read_text("utf-8")) for f in files), key=lambda o: o["job"])

    def close_running(self, status: str, reason: str) -> None:
        """Record the end of jobs whose worker died before it could."""
        ended = {"status": status, "reason": reason}
        cut_off = [o for o in self.outcomes() if o["status"] in ("running", "killed")]
        for outcome in cut_off:
            if outcome["status"] == "running":
                write_json(outcome | ended, self.jobs / JOB_FILE.format(outcome["job"]))
            folder = Path(outcome["folder"])
            for record in records_in(folder):
                if record["status"] == "running":
                    record |= ended | {"ended": now()}
                    write_unfinished(record, folder)
        self._track(cut_off, status)

    def _track(self, outcomes: list[dict[str, Any]], status: str | None = None) -> None:
        """The runs of these jobs that ended with `status`, or else as their outcomes say."""
        for outcome in outcomes:
            about = sweep_of(self.jobs) | {"job": outcome["name"]}
            for record in records_in(folder := Path(outcome["folder"])):
                if record["status"] == (status or outcome["status"]):
                    track(StoredRun(folder, record), self.tracking, about)

    def submitted(self) -> set[str]:
        """The ids that the scheduler gave to this sweep's arrays."""
        logs = self.folder.glob(".submitit/*/*_submitted.pkl")
        return {path.parent.name.partition("_")[0] for path in logs}

    def see_through(self, error: BaseException) -> None:
        """After submitit has stopped waiting for an array with this `error`."""
        if not self.submitted():
            said = " ".join(str(error).split()).rstrip(".")
            raise InputError(f"Slurm refused the sweep: {said}.") from error
        if self.on_slurm:
            self.wait_for_slurm()
        self.close_running("failed", "The job's process ended without a word.")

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
        if unstarted := max(0, len(self.planned) - len(outcomes)):
            counts["not started"] = unstarted
        parts = ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in counts.items())
        lines = [f"Sweep of {counts.total()}: {parts or 'no job started'}."]
        if refitted := sum(outcome.get("refitted", False) for outcome in outcomes):
            lines.append(f"{refitted} fitted again because their code has changed: see the logs.")
        bad = [outcome for outcome in outcomes if outcome["status"] not in GOOD]
        for job in bad:
            lines.append(f"  #{job['job']} {' '.join(job['overrides'])}: {job['status']}")
            lines.append(f"      {job['reason']} See {job['folder']}")
        if self.searched and (found := self.folder / "optimization_results.yaml").exists():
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
            if self.left_to_track:
                ended = [o for o in outcomes if o["status"] not in ("running", "refused")]
                self._track(ended)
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
    """Puts our launcher before the chosen one, and fits the sweeper to the objective."""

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
    tuning = registry.build_settings(Tuning, dict(config.tuning), "tuning.")
    repeats = _take_repeats(hydra, tuning) if searches(hydra) else []
    # Optuna minimises unless it is told otherwise.
    lower = str(config.objective).endswith(LOWER_IS_BETTER)
    if searches(hydra) and not lower and not _typed(hydra, "hydra.sweeper.direction"):
        hydra.sweeper.direction = "maximize"
    on_slurm = hydra.launcher._target_.endswith("SlurmLauncher")
    if on_slurm and not (shutil.which("sbatch") and shutil.which("srun")):
        raise InputError("hardware=slurm needs Slurm's sbatch and srun, which are not on the PATH.")
    with open_dict(hydra):
        inner = hydra.pop("launcher")
        hydra.launcher = {"_target_": LAUNCHER, "_recursive_": False, "inner": inner}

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
    return Sweep(folder, jobs, hardware, tracking, tuning, on_slurm, searches(hydra), repeats)


def _typed(hydra: DictConfig, key: str) -> bool:
    return any(line.lstrip("+").startswith(key) for line in plain_values(hydra.overrides.hydra))


def _take_repeats(hydra: DictConfig, tuning: Tuning) -> list[list[str]]:
    """Files, cases and seeds are no settings to search: every trial runs on all of them."""
    if tuning.split:
        raise InputError("tuning.split has its own search: leave out hydra/sweeper=optuna.")
    typed = plain_values(hydra.overrides.task)
    repeated = [line for line in typed if key_of(line) in ("seed", *CASE_KEYS)]
    hydra.overrides.task = [line for line in typed if line not in repeated]
    return [[job[0] for job in expand({}, [line])] for line in repeated]
