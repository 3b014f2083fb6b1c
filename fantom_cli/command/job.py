"""One run of the command, alone or as a job of a sweep: load, fit, write, track."""

import logging
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from fantom_cli.command import summary
from fantom_cli.command.config import Job
from fantom_cli.command.console import SHOWN, printable
from fantom_cli.command.endings import ending, ignore_sigterm
from fantom_cli.command.hardware import choose_device, placed
from fantom_cli.command.saved_model import future_digests, labelled, saved_model
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.data.export import export
from fantom_cli.methods.threads import limited_threads
from fantom_cli.pipeline.assemble import assemble_result
from fantom_cli.pipeline.fitting import rehearse, run_fit, stopped_by_scheduler
from fantom_cli.pipeline.planning import Plan, prepare
from fantom_cli.pipeline.progress import RunMonitor
from fantom_cli.pipeline.scoring import score_fit
from fantom_cli.pipeline.user_terms import in_user_terms
from fantom_cli.store import identity, index
from fantom_cli.store.code import method_code, what_changed
from fantom_cli.store.folder import check_folder, save_result
from fantom_cli.store.index import StoredRun
from fantom_cli.store.locks import has_flock, lock_at
from fantom_cli.store.record import holds_result, main_record, new_record, now, write_unfinished
from fantom_cli.store.tracking import track

log = logging.getLogger(__name__)


@limited_threads()
def check_job(job: Job, folder: Path) -> str:
    """What `check_only` or `export` prints."""
    if job.handling.export:
        return _exported(job, Path(job.handling.export).expanduser())
    device = choose_device(job.hardware.device, job.request)
    if fitted := saved_model(job, folder):
        result = labelled(job, fitted, job.load(fitted), {})
        verdict = f"The saved model can label these {len(result.regimes):,} rows"
        verdict += ", and forecast from them." if job.handling.forecast else "."
        return "\n".join([verdict, *(f"Warning: {text}" for text in result.warnings)])
    plan = prepare(job.request, job.load(), device)
    rehearse(plan)
    return summary.check_text(plan)


def _exported(job: Job, root: Path) -> str:
    """Write the simulated data, to a folder whose name differs between a sweep's jobs."""
    if not job.source.simulated:
        raise InputError(f"export writes simulated data, which dataset={job.dataset_name} is not.")
    variant = identity.settings_key(job.config()["dataset"])[:6]
    folder = root / f"{job.dataset_name}_{variant}_seed{job.request.options.seed}"
    export(job.load(), folder)
    return printable(f"The simulated data and their truth are in {folder.absolute()}.")


class Attempt:
    """A job in its folder. `record` says at any moment how far it has come."""

    def __init__(self, job: Job, folder: Path, sweep: dict[str, str] | None = None) -> None:
        self.job, self.folder, self.sweep, self.config = job, folder, sweep, job.config()
        about = sweep and {name: sweep[name] for name in ("id", "command", "job")}
        self.record: dict[str, Any] = new_record(self.config) | {"sweep": about, "code": job.code()}
        self.is_recorded = False  # in the folder and the index

    @limited_threads()
    def run(self) -> StoredRun:
        """The run with its result, or in a sweep an earlier one that settles it."""
        check_folder(self.folder, self.job.handling.figures)
        try:
            with ExitStack() as locks:
                run = self._run(locks)
        except BaseException as error:
            self._record_failure(error)
            raise
        track(run, self.job.tracking, self.sweep)
        return run

    def _run(self, locks: ExitStack) -> StoredRun:
        job = self.job
        device = choose_device(job.hardware.device, job.request)
        fitted = saved_model(job, self.folder)
        other_inputs = [fitted.run["id"] if fitted else "", *future_digests(job)]
        dataset = job.load(fitted)
        data_hash = identity.simulated_hash(job.source, self.config) or identity.data_hash(dataset)
        key = identity.run_key(self.config, data_hash, *other_inputs)
        self.record |= {"key": key, "data_hash": data_hash, "description": dataset.description}
        # A second sweep that meets the same run waits, and then finds it finished. Without flock
        # both fit it, since a job that is killed would keep the lock for ever.
        if self.sweep and has_flock(index.INDEX):
            locks.enter_context(lock_at(index.INDEX / f"{key}.lock"))
        if self.sweep and (earlier := self._earlier_run(self.sweep["started"])):
            return earlier
        if fitted:
            return self._save(labelled(job, fitted, dataset, self.record))
        gpu_locks = Path(self.sweep["jobs"]) if self.sweep else None
        plan = locks.enter_context(placed(prepare(job.request, dataset, device), gpu_locks))
        run = self._save(in_user_terms(self._fit(plan), dataset), logged=plan.warnings)
        index.discard_checkpoints(key)
        return run

    def _earlier_run(self, sweep_started: str) -> StoredRun | None:
        """The run that this attempt would only repeat. One with other code is named in the log."""
        key, code = self.record["key"], self.record["code"]
        if holds_result(self.folder):
            index.remember(self.config, self.folder)  # the sweep's folder may have been moved
        if self.job.handling.force:
            return index.settled(self.config, key, code, since=sweep_started)
        if run := index.settled(self.config, key, code):
            return run
        runs = [run for run in index.attempts(self.config) if run.record.get("key") == key]
        if runs and all(run.record.get("code") != code for run in runs):
            why = f"the run in {runs[0].folder} {what_changed(runs[0].record.get('code'), code)}"
            self.record["refitted"] = why
            log.info("fitting again: %s", why, extra=SHOWN)
        return None

    def _fit(self, plan: Plan) -> Result:
        for line in summary.opening_lines(plan):
            log.info("%s", line)
        for warning in plan.warnings:
            log.warning("%s", warning)
        self.record |= {"device": plan.task.device, "warnings": list(plan.warnings)}
        self._write_record()
        code = method_code(self.job.method_module)
        checkpoints, outdated = index.checkpoint_folder(self.record["key"], code)
        shows_bar = sys.stderr.isatty() and not self.sweep
        monitor = RunMonitor(plan.request.options.time_limit, shows_bar, checkpoints)
        is_requeued = os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
        monitor.resumes = is_requeued or not self.job.handling.force
        if outdated and monitor.resumes:
            monitor.warn("The method's code has changed since its checkpoint: it started afresh.")
        try:
            fit = run_fit(plan, monitor)
            monitor.warn_of_unused_checkpoints()
        finally:
            monitor.close()
            self.record["warnings"] += monitor.warnings
        result = assemble_result(plan, fit, monitor, self.record)
        result.run["resumed"] = monitor.resumed
        return score_fit(result, plan, fit)

    def _save(self, result: Result, logged: tuple[str, ...] = ()) -> StoredRun:
        if not self.is_recorded:
            index.remember(self.config, self.folder)
        save_result(result, self.folder, self.job.handling.figures)
        for warning in result.warnings:
            if warning not in logged:
                log.warning("%s", warning)
        self.record = main_record(self.folder)
        run = StoredRun(self.folder, self.record)
        if not self.sweep:
            print(summary.closing_text(run, result), flush=True)
        return run

    def _record_failure(self, error: BaseException) -> None:
        """Nothing is recorded once the result is saved, or if a single run never began to fit."""
        if stopped_by_scheduler(error):
            ignore_sigterm()
        self.record |= ending(error) | {"ended": now()}
        is_saved = holds_result(self.folder) and main_record(self.folder)["id"] == self.record["id"]
        if is_saved or not (self.is_recorded or self.sweep):
            return
        status = self.record["status"]
        cause = error if status == "failed" else None
        log.error("%s", self.record["reason"], exc_info=cause, extra={"console": False})
        self._write_record()
        if status == "killed" and self.job.tracking.enabled:
            log.info("Marked as killed; now logging that to MLflow.")
        if status != "refused":
            track(StoredRun(self.folder, self.record), self.job.tracking, self.sweep)

    def _write_record(self) -> None:
        write_unfinished(self.record, self.folder)
        if not self.is_recorded:
            index.remember(self.config, self.folder)
        self.is_recorded = True
