"""The function that Hydra calls for each run, here or in a worker."""

import logging
import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from fantom_cli import registry
from fantom_cli.command import summary
from fantom_cli.command.config import Job, plain_values, read_job
from fantom_cli.command.console import in_sweep
from fantom_cli.command.errors import Escaping, sentence
from fantom_cli.command.grids import key_of
from fantom_cli.command.job import Attempt, check_job, ending, run_job
from fantom_cli.command.signals import raising_on_sigterm
from fantom_cli.command.sweep import JOB_FILE, JOBS_FOLDER, searches, sweep_of
from fantom_cli.command.sweep_folder import claim_run_folder
from fantom_cli.core.errors import FantomError, FitError, InputError
from fantom_cli.store.identity import INCIDENTAL, settings_key
from fantom_cli.store.index import OUTPUTS, StoredRun, shown
from fantom_cli.store.record import holds_result, write_json
from fantom_cli.store.tracking import SUBMITIT

log = logging.getLogger(__name__)

SHOWN = {"console": True}


def run_task(config: DictConfig) -> float | None:
    """The objective, for a sweeper. None is a run that has none."""
    hydra = HydraConfig.get()
    folder = shown(Path(hydra.runtime.output_dir))
    if os.getcwd() != hydra.runtime.cwd:
        raise Escaping(InputError("hydra.job.chdir must stay false: paths are relative."))
    # Slurm sends SIGTERM ahead of a preemption. Submitit passes over it, to requeue the job.
    with nullcontext() if SUBMITIT in os.environ else raising_on_sigterm():
        if in_sweep():
            return _sweep_job(config, folder)
        try:
            return _single_run(Attempt(read_job(config, hydra.runtime.choices), folder))
        except Exception as error:
            raise Escaping(error) from error
        finally:
            if folder.is_relative_to(OUTPUTS / "runs") and not any(folder.iterdir()):
                folder.rmdir()


def _single_run(attempt: Attempt) -> float | None:
    if attempt.job.handling.tuning.split:
        raise InputError("tuning.split applies to a sweep: add -m.")
    if attempt.job.handling.check_only or attempt.job.handling.export:
        print(check_job(attempt.job, attempt.folder))
        return None
    try:
        run = run_job(attempt)
    except FitError as error:
        kept = ", beside its earlier result" if holds_result(attempt.folder) else ""
        reason = str(error).removesuffix(".")
        raise FitError(
            f"{reason} (recorded as {error.status} in {attempt.folder}{kept})."
        ) from error
    return objective_of(run, attempt.job.handling.objective)


def objective_of(run: StoredRun, name: str) -> float | None:
    metrics = run.metrics
    # Not every method has the default objective, which matters only to a search.
    needed = name != registry.read_conf("config.yaml")["objective"] or searches(HydraConfig.get())
    if name not in metrics and needed:
        raise InputError(
            f"objective={name} is not among the metrics of the run in {run.folder}: choose from "
            f"{', '.join(metrics)}."
        )
    return metrics.get(name)


def _sweep_job(config: DictConfig, folder: Path) -> float | None:
    """A job's failure goes into its outcome and not to Hydra, which would report only the first."""
    hydra = HydraConfig.get()
    overrides = plain_values(hydra.overrides.task)
    sweep = sweep_of(Path(hydra.sweep.dir, hydra.job.env_set[JOBS_FOLDER]))
    own = (line for line in overrides if key_of(line).partition(".")[0] not in INCIDENTAL)
    sweep["job"] = " ".join(line for line in own if f" {line} " not in f" {sweep['command']} ")
    outcome: dict[str, Any] = {"job": hydra.job.num, "overrides": overrides, "status": "running"}
    outcome |= {"folder": str(folder), "reused": False, "reason": "", "objective": None}
    outcome["name"] = sweep["job"]
    path = Path(sweep["jobs"]) / JOB_FILE.format(hydra.job.num)
    try:
        job = _sweep_settings(config)
        folder = _own_folder(folder, job)
        outcome["folder"] = str(folder)
        write_json(outcome, path)
        outcome |= _attempt_in_sweep(Attempt(job, folder, sweep))
    except BaseException as error:
        outcome |= ending(error)
        if not isinstance(error, Exception):
            raise
        outcome["reason"] = sentence(error) or outcome["reason"]
        cause = None if isinstance(error, FantomError) else error
        log.error("%s: %s", outcome["status"], outcome["reason"], exc_info=cause, extra=SHOWN)
    finally:
        write_json(outcome, path)
    return outcome["objective"]


def _sweep_settings(config: DictConfig) -> Job:
    choices = HydraConfig.get().runtime.choices
    if choices["hardware"] == "slurm" and SUBMITIT not in os.environ:
        raise InputError("hardware=slurm applies to a whole sweep: give it as the only hardware.")
    return read_job(config, choices)


def _own_folder(folder: Path, job: Job) -> Path:
    """The job's log moves with it."""
    own = claim_run_folder(folder, settings_key(job.config()), job.handling.figures)
    for handler in logging.getLogger().handlers:
        if isinstance(handler, logging.FileHandler) and handler.stream is None:
            handler.baseFilename = str(own.absolute() / Path(handler.baseFilename).name)
    return own


def _attempt_in_sweep(attempt: Attempt) -> dict[str, Any]:
    if attempt.job.handling.check_only or attempt.job.handling.export:
        log.info("%s", check_job(attempt.job, attempt.folder), extra=SHOWN)
        return {"status": "checked"}
    run = run_job(attempt)
    reused = run.record["id"] != attempt.record["id"]
    outcome = {"status": run.status, "reason": run.reason, "reused": reused}
    outcome |= {"folder": str(run.folder), "metrics": run.metrics}
    outcome["refitted"] = "refitted" in attempt.record
    if reused:
        log.info("skipped: already %s in %s", run.status, run.folder, extra=SHOWN)
    else:
        log.info("finished: %s", summary.result_line(run), extra=SHOWN)
    if run.status == "finished":
        outcome["objective"] = objective_of(run, attempt.job.handling.objective)
    return outcome
