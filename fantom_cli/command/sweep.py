"""The start and the end of a sweep, in the process that launches it."""

import hashlib
import json
import os
import shutil
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, open_dict

from fantom_cli import registry
from fantom_cli.command.arguments import add_or_set, key_of
from fantom_cli.command.config import Tuning, plain_values
from fantom_cli.command.console import printable
from fantom_cli.command.endings import Escaping
from fantom_cli.command.grids import expand
from fantom_cli.command.hardware import Hardware
from fantom_cli.command.sweep_folder import claim_jobs_folder, write_summary, write_sweep_table
from fantom_cli.comparison.scores import LOWER_IS_BETTER
from fantom_cli.comparison.trials import CASE_KEYS, JOB_COLUMNS
from fantom_cli.core.errors import InputError
from fantom_cli.pipeline.fitting import ISOLATE
from fantom_cli.store.csv_text import plain
from fantom_cli.store.index import StoredRun
from fantom_cli.store.record import now, records_in, write_json, write_unfinished
from fantom_cli.store.tracking import Tracking, track, track_sweep

JOBS_FOLDER = "FANTOM_JOBS_FOLDER"  # tells a job which of the sweeps in a folder is its own
LAUNCHER = "hydra_plugins.fantom.SuiteLauncher"
GOOD = ("finished", "checked")


@dataclass
class Outcome:
    """What a job leaves for the sweep, which may wait on another machine."""

    job: int
    overrides: str
    name: str  # the overrides that tell it from the sweep's other jobs
    folder: str
    status: str = "running"
    reason: str = ""
    reused: bool = False
    refitted: bool = False  # because its code has changed
    objective: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)

    def save(self, jobs: Path) -> None:
        write_json(asdict(self), jobs / f"{self.job}.json")


def sweep_of(jobs: Path) -> dict[str, str]:
    """What a job knows of its sweep: its id and command, and where to leave its outcome."""
    return json.loads((jobs / "sweep.json").read_text("utf-8")) | {"jobs": str(jobs)}


def searches(hydra: Any) -> bool:
    return "optuna" in hydra.sweeper._target_


class Sweep:
    """Made from Hydra's config, which it changes so that every job passes through our launcher."""

    def __init__(self, config: DictConfig) -> None:
        hydra = config.hydra
        self.hardware = registry.build_settings(Hardware, dict(config.hardware), "hardware.")
        self.tracking = registry.build_settings(Tracking, dict(config.tracking), "tracking.")
        self.tuning = registry.build_settings(Tuning, dict(config.tuning), "tuning.")
        self.on_slurm = hydra.launcher._target_.endswith("SlurmLauncher")
        if self.on_slurm and not (shutil.which("sbatch") and shutil.which("srun")):
            raise InputError(
                "hardware=slurm needs Slurm's sbatch and srun, which are not on the PATH."
            )
        typed = plain_values(hydra.overrides.task)
        command = " ".join(o for o in typed if not o.startswith(("force", "hardware", "tracking")))
        if params := hydra.sweeper.get("params"):
            hydra.sweeper.params = {add_or_set(key): v for key, v in plain_values(params).items()}
        self.is_search = searches(hydra)
        self.repeats = self._prepare_search(config) if self.is_search else []
        with open_dict(hydra):
            inner = hydra.pop("launcher")
            hydra.launcher = {"_target_": LAUNCHER, "_recursive_": False, "inner": inner}

        self.folder = Path(hydra.sweep.dir)
        self.jobs = claim_jobs_folder(self.folder)  # where the jobs leave their outcomes
        # Each job's config is composed anew, from the overrides.
        hydra.overrides.hydra.append(f"++hydra.job.env_set.{JOBS_FOLDER}='{self.jobs.name}'")
        self.about = {
            "id": hashlib.sha256(command.encode()).hexdigest()[:20],
            "command": command,
            "started": os.environ.get(ISOLATE) or now(),
            "experiment": self.tracking.experiment if self.tracking.enabled else "",
        }
        write_json(self.about, self.jobs / "sweep.json")
        self.n_sent = 0
        self.cleanup = ExitStack()  # closed when Hydra returns

    def _prepare_search(self, config: DictConfig) -> list[list[str]]:
        """Take files, cases and seeds out of Optuna's search: every trial runs on all of them.

        Gives the overrides for each such key.
        """
        if self.tuning.split:
            raise InputError("tuning.split has its own search: leave out hydra/sweeper=optuna.")
        overrides = config.hydra.overrides
        is_directed = "hydra.sweeper.direction" in map(key_of, plain_values(overrides.hydra))
        if not is_directed and not str(config.objective).endswith(LOWER_IS_BETTER):
            config.hydra.sweeper.direction = "maximize"  # Optuna minimises by default
        typed = plain_values(overrides.task)
        repeated = [line for line in typed if key_of(line) in ("seed", *CASE_KEYS)]
        overrides.task = [line for line in typed if line not in repeated]
        return [[job[0] for job in expand({}, [line])] for line in repeated]

    def outcomes(self) -> list[Outcome]:
        files = sorted(self.jobs.glob("[0-9]*.json"), key=lambda file: int(file.stem))
        return [Outcome(**json.loads(file.read_text("utf-8"))) for file in files]

    def close_running(
        self, status: str = "failed", reason: str = "The job's process ended without a word."
    ) -> None:
        """Record the end of jobs whose worker died before it could."""
        for outcome in self.outcomes():
            if outcome.status == "running":
                replace(outcome, status=status, reason=reason).save(self.jobs)
            if outcome.status in ("running", "killed"):
                for record in records_in(folder := Path(outcome.folder)):
                    if record["status"] == "running":
                        ended = {"status": status, "reason": reason, "ended": now()}
                        write_unfinished(record | ended, folder)
                self._track(replace(outcome, status=status))

    def _track(self, outcome: Outcome) -> None:
        for record in records_in(folder := Path(outcome.folder)):
            if record["status"] == outcome.status:
                track(StoredRun(folder, record), self.tracking, self.about | {"job": outcome.name})

    def report(self, interrupted: bool = False) -> bool:
        """Print, write and track the summary and the table. True if every job has its result."""
        outcomes = self.outcomes()
        counts = Counter(
            "skipped as already finished" if job.reused and job.status in GOOD else job.status
            for job in outcomes
        )
        if unstarted := max(0, self.n_sent - len(outcomes)):
            counts["not started"] = unstarted
        print(printable("\n".join(self._report_lines(outcomes, counts))), flush=True)
        if not outcomes:
            return False
        lines = [{name: getattr(o, name) for name in JOB_COLUMNS} | o.metrics for o in outcomes]
        summary = write_summary(plain(pd.DataFrame(lines)), self.folder, self.about["id"])
        print(printable(f"Summary: {summary}"), flush=True)
        is_complete = not unstarted and all(job.status in GOOD for job in outcomes)
        if not (statuses := {job.status for job in outcomes} - {"checked"}):
            return is_complete
        files, means = write_sweep_table(summary, unstarted)
        if self.tracking.enabled and statuses != {"refused"}:
            if self.on_slurm and self.tracking.database():  # which the jobs have left alone
                for job in outcomes:
                    if job.status not in ("running", "refused"):
                        self._track(job)
            status = "killed" if interrupted else "finished" if is_complete else "failed"
            track_sweep(self.tracking, self.about, status, counts, means, [summary, *files])
        return is_complete

    def _report_lines(self, outcomes: list[Outcome], counts: Counter[str]) -> list[str]:
        parts = ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in counts.items())
        lines = [f"Sweep of {counts.total()}: {parts or 'no job started'}."]
        if refitted := sum(job.refitted for job in outcomes):
            lines.append(f"{refitted} fitted again because their code has changed: see the logs.")
        for job in outcomes:
            if job.status not in GOOD:
                lines.append(f"  #{job.job} {job.overrides}: {job.status}")
                lines.append(f"      {job.reason} See {job.folder}")
        if self.is_search and (file := self.folder / "optimization_results.yaml").exists():
            best = registry.read_yaml(file)
            typed = " ".join(f"{key}={value}" for key, value in best.get("best_params", {}).items())
            lines.append(f"Best: {typed}, with objective {best.get('best_value')}")
        return lines


class SweepSetup(Callback):
    current: ClassVar[Sweep | None] = None  # Hydra builds the instance, out of the command's reach

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            SweepSetup.current = Sweep(config)
        except Exception as error:
            raise Escaping(error) from error
