"""The function that Hydra calls for each run, here or in a worker."""

import logging
import os
from contextlib import nullcontext
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from fantom_cli import registry
from fantom_cli.command import summary
from fantom_cli.command.arguments import key_of
from fantom_cli.command.config import plain_values, read_job
from fantom_cli.command.console import SHOWN, in_sweep, sentence
from fantom_cli.command.endings import Escaping, ending, raising_on_sigterm
from fantom_cli.command.job import Attempt, check_job
from fantom_cli.command.sweep import JOBS_FOLDER, Outcome, searches, sweep_of
from fantom_cli.command.sweep_folder import claim_run_folder
from fantom_cli.core.errors import FantomError, FitError, InputError
from fantom_cli.store.identity import INCIDENTAL, settings_key
from fantom_cli.store.index import OUTPUTS, StoredRun, shown
from fantom_cli.store.record import holds_result
from fantom_cli.store.tracking import SUBMITIT

log = logging.getLogger(__name__)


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
    if attempt.job.handling.only_checks:
        print(check_job(attempt.job, attempt.folder))
        return None
    try:
        run = attempt.run()
    except FitError as error:
        kept = ", beside its earlier result" if holds_result(attempt.folder) else ""
        reason = str(error).removesuffix(".")
        raise FitError(
            f"{reason} (recorded as {error.status} in {attempt.folder}{kept})."
        ) from error
    return _objective(run, attempt.job.handling.objective)


def _objective(run: StoredRun, name: str) -> float | None:
    metrics = run.metrics
    # Not every method has the default objective, which matters only to a search.
    needed = name != registry.read_conf("config.yaml")["objective"] or searches(HydraConfig.get())
    # A case without a true edge has no F1, and must not fail its suite.
    is_undefined = in_sweep() and "summary_shd" in metrics and "summary_recall" not in metrics
    if name not in metrics and needed and not is_undefined:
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
    telling = (line for line in overrides if key_of(line).partition(".")[0] not in INCIDENTAL)
    sweep["job"] = " ".join(line for line in telling if f" {line} " not in f" {sweep['command']} ")
    outcome = Outcome(hydra.job.num, " ".join(overrides), sweep["job"], str(folder))
    try:
        if hydra.runtime.choices["hardware"] == "slurm" and SUBMITIT not in os.environ:
            raise InputError(
                "hardware=slurm applies to a whole sweep: give it as the only hardware."
            )
        job = read_job(config, hydra.runtime.choices)
        folder = claim_run_folder(folder, settings_key(job.config()), job.handling.figures)
        for handler in logging.getLogger().handlers:  # the job's log moves with it
            if isinstance(handler, logging.FileHandler) and handler.stream is None:
                handler.baseFilename = str(folder.absolute() / Path(handler.baseFilename).name)
        outcome.folder = str(folder)
        outcome.save(Path(sweep["jobs"]))
        _attempt_in_sweep(Attempt(job, folder, sweep), outcome)
    except BaseException as error:
        ended = ending(error)
        outcome.status, outcome.reason = ended["status"], sentence(error) or ended["reason"]
        if not isinstance(error, Exception):
            raise
        cause = None if isinstance(error, FantomError) else error
        log.error("%s: %s", outcome.status, outcome.reason, exc_info=cause, extra=SHOWN)
    finally:
        outcome.save(Path(sweep["jobs"]))
    return outcome.objective


def _attempt_in_sweep(attempt: Attempt, outcome: Outcome) -> None:
    if attempt.job.handling.only_checks:
        log.info("%s", check_job(attempt.job, attempt.folder), extra=SHOWN)
        outcome.status = "checked"
        return
    run = attempt.run()
    if reused := run.record["id"] != attempt.record["id"]:
        log.info("skipped: already %s in %s", run.status, run.folder, extra=SHOWN)
    else:
        log.info("finished: %s", summary.result_line(run), extra=SHOWN)
    if run.status == "finished":
        outcome.objective = _objective(run, attempt.job.handling.objective)
    outcome.status, outcome.reason, outcome.metrics = run.status, run.reason, run.metrics
    outcome.folder, outcome.reused = str(run.folder), reused
    outcome.refitted = "refitted" in attempt.record
