"""One run of the command, alone or as a job of a sweep: load, fit, write, track."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fantom_cli.command import summary
from fantom_cli.command.config import Job
from fantom_cli.command.console import printable, shows_bar
from fantom_cli.command.forecast import forecast_table, future_digests
from fantom_cli.command.hardware import choose_device, placed
from fantom_cli.command.signals import ignore_sigterm, kill_reason
from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import FantomError, FitError, InputError
from fantom_cli.core.result import Result
from fantom_cli.data.export import export
from fantom_cli.methods.threads import limited_threads
from fantom_cli.pipeline.assemble import assemble_result
from fantom_cli.pipeline.fitting import run_fit, stopped_by_scheduler
from fantom_cli.pipeline.labelling import label_dataset
from fantom_cli.pipeline.options import build_request
from fantom_cli.pipeline.planning import Plan, prepare
from fantom_cli.pipeline.progress import RunMonitor
from fantom_cli.pipeline.rehearsal import rehearse
from fantom_cli.pipeline.scoring import score_fit
from fantom_cli.pipeline.user_terms import in_user_terms
from fantom_cli.pipeline.what_if_table import add_what_if, what_if_table
from fantom_cli.store import identity, index
from fantom_cli.store.checkpoints import checkpoint_folder, discard_checkpoints
from fantom_cli.store.code import method_code, what_changed
from fantom_cli.store.folder import check_folder, read_result, save_result
from fantom_cli.store.index import StoredRun
from fantom_cli.store.locks import has_flock, lock_at
from fantom_cli.store.record import (
    RUN_FILE,
    Record,
    holds_result,
    new_record,
    now,
    read_record,
    write_unfinished,
)
from fantom_cli.store.simulated import simulated_hash
from fantom_cli.store.tracking import track

log = logging.getLogger(__name__)


@limited_threads()
def run_job(attempt: "Attempt") -> StoredRun:
    """The run with its result, or in a sweep an earlier one that settles it."""
    job, sweep = attempt.job, attempt.sweep
    check_folder(attempt.folder, job.handling.figures)
    with attempt.recording_a_bad_end(), ExitStack() as held:
        device = choose_device(job.hardware.device, job.request)
        fitted = _saved_model(job, attempt.folder)
        sources = [fitted.run["id"] if fitted else "", *future_digests(job)]
        dataset = job.load(fitted)
        key = attempt.identify(dataset, sources)
        # A second sweep that meets the same run waits, and then finds it finished. Without flock
        # both fit it, since a job that is killed would keep the lock for ever.
        if sweep and has_flock(index.INDEX):
            held.enter_context(lock_at(index.INDEX / f"{key}.lock"))
        if earlier := attempt.settled_by():
            run = earlier
        elif fitted:
            result = _labelled(job, fitted, dataset, attempt.record)
            run = attempt.save(result)
        else:
            plan = prepare(job.request, dataset, device)
            plan = held.enter_context(placed(plan, Path(sweep["jobs"]) if sweep else None))
            with attempt.monitoring(plan) as monitor:
                fit = run_fit(plan, monitor)
            result = assemble_result(plan, fit, monitor, attempt.record)
            result.run["resumed"] = monitor.resumed
            result = in_user_terms(score_fit(result, plan, fit), dataset)
            run = attempt.save(result, logged=plan.warnings)
            discard_checkpoints(key)
    if not sweep:
        print(summary.closing_text(run, result), flush=True)
    track(run, job.tracking, sweep)
    return run


@limited_threads()
def check_job(job: Job, folder: Path) -> str:
    """What `check_only` or `export` prints."""
    if job.handling.export:
        return _exported(job, Path(job.handling.export).expanduser())
    device = choose_device(job.hardware.device, job.request)
    if fitted := _saved_model(job, folder):
        labelled = _labelled(job, fitted, job.load(fitted), {})
        verdict = f"The saved model can label these {len(labelled.regimes):,} rows"
        verdict += ", and forecast from them." if job.handling.forecast else "."
        return "\n".join([verdict, *(f"Warning: {text}" for text in labelled.warnings)])
    plan = prepare(job.request, job.load(), device)
    rehearse(plan)
    return summary.check_text(plan)


def _exported(job: Job, root: Path) -> str:
    """The name tells apart the data of a sweep's jobs."""
    if not job.source.simulated:
        raise InputError(f"export writes simulated data, which dataset={job.dataset_name} is not.")
    variant = identity.settings_key(job.config()["dataset"])[:6]
    folder = root / f"{job.dataset_name}_{variant}_seed{job.request.options.seed}"
    export(job.load(), folder)
    return printable(f"The simulated data and their truth are in {folder.absolute()}.")


def _labelled(job: Job, fitted: Result, dataset: Dataset, record: Record) -> Result:
    """The questions come first, so that a wrong one is refused early."""
    asked = job.handling.counterfactual
    what_if = what_if_table(fitted, dataset, asked) if asked.is_asked else None
    forecast = forecast_table(job, fitted, dataset) if job.handling.forecast else None
    result = label_dataset(fitted, dataset, record)
    if forecast:
        result.tables["forecast"], warnings = forecast
        result.run["warnings"] += warnings
    if what_if:
        add_what_if(result, *what_if)
    return result


def _saved_model(job: Job, own_folder: Path) -> Result | None:
    request, options = job.request, job.request.options
    if job.handling.model is None:
        return None
    if Path(job.handling.model).resolve() == own_folder.resolve():
        raise InputError("The labels would replace the model's own run: choose another folder.")
    fitted = read_result(Path(job.handling.model))
    ignored: list[str] = [*options.asked(), *["time_limit"] * bool(options.time_limit)]
    ignored += ["max_lag"] * (options.max_lag not in (1, "auto", fitted.run["max_lag"]))
    ignored += ["method"] * (request.name not in ("fantom", fitted.run["method"]))
    usual, saved = (
        build_request(request.name, {}).config()["method"],
        fitted.run["config"]["method"],
    )
    for name, value in request.config()["method"].items():
        ignored += [f"method.{name}"] * (value not in (usual[name], saved.get(name, ...)))
    if ignored:
        raise InputError(f"{ignored[0]} cannot change a saved model: leave it out.")
    return fitted


class Attempt:
    """The bookkeeping of a job in its folder. `record` says at any moment how far it has come."""

    def __init__(self, job: Job, folder: Path, sweep: dict[str, str] | None = None) -> None:
        self.job, self.folder, self.sweep, self.config = job, folder, sweep, job.config()
        about = sweep and {name: sweep[name] for name in ("id", "command", "job")}
        self.record: Record = new_record(self.config) | {"sweep": about, "code": job.code()}
        self.recorded = False

    def identify(self, dataset: Dataset, sources: list[str]) -> str:
        """`sources` stand for whatever else the run reads."""
        data_hash = simulated_hash(self.job.source, self.config) or identity.data_hash(dataset)
        key = identity.run_key(self.config, data_hash, *sources)
        self.record |= {"key": key, "data_hash": data_hash, "description": dataset.description}
        return key

    def settled_by(self) -> StoredRun | None:
        """An earlier run that this one would only repeat. A single run always fits."""
        if not self.sweep:
            return None
        if holds_result(self.folder):
            index.remember(self.config, self.folder)  # the sweep's folder may have been moved
        since = self.sweep["started"] if self.job.handling.force else ""
        run = index.settled(self.config, self.record["key"], self.record["code"], since)
        if run is None and not self.job.handling.force and (why := self._other_code()):
            self.record["refitted"] = why
            log.info("fitting again: %s", why, extra={"console": True})
        return run

    def _other_code(self) -> str:
        """How the code differs from that of the earlier attempts at this run, if it does."""
        key, code = self.record["key"], self.record["code"]
        runs = [run for run in index.attempts(self.config) if run.record.get("key") == key]
        if not runs or any(run.record.get("code") == code for run in runs):
            return ""
        return f"the run in {runs[0].folder} {what_changed(runs[0].record.get('code'), code)}"

    @contextmanager
    def monitoring(self, plan: Plan) -> Iterator[RunMonitor]:
        for line in summary.opening_lines(plan):
            log.info("%s", line)
        for warning in plan.warnings:
            log.warning("%s", warning)
        self.record |= {"device": plan.task.device, "warnings": list(plan.warnings)}
        self._write_record()
        code = method_code(self.job.method_module)
        checkpoints, outdated = checkpoint_folder(self.record["key"], code)
        monitor = RunMonitor(plan.request.options.time_limit, shows_bar(), checkpoints)
        requeued = os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
        monitor.resumes = requeued or not self.job.handling.force
        if outdated and monitor.resumes:
            monitor.warn("The method's code has changed since its checkpoint: it started afresh.")
        try:
            yield monitor
            monitor.warn_of_unused_checkpoints()
        finally:
            monitor.close()
            self.record["warnings"] += monitor.warnings

    def save(self, result: Result, logged: tuple[str, ...] = ()) -> StoredRun:
        if not self.recorded:
            index.remember(self.config, self.folder)
        save_result(result, self.folder, self.job.handling.figures)
        for warning in result.warnings:
            if warning not in logged:
                log.warning("%s", warning)
        self.record = read_record(self.folder / RUN_FILE) or {}
        return StoredRun(self.folder, self.record)

    @contextmanager
    def recording_a_bad_end(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if stopped_by_scheduler(error):
                ignore_sigterm()
            self.record |= ending(error) | {"ended": now()}
            saved = (read_record(self.folder / RUN_FILE) or {}).get("id") == self.record["id"]
            if (saved and holds_result(self.folder)) or not (self.recorded or self.sweep):
                raise
            cause = error if self.record["status"] == "failed" else None
            log.error("%s", self.record["reason"], exc_info=cause, extra={"console": False})
            self._write_record()
            if self.record["status"] == "killed" and self.job.tracking.enabled:
                log.info("Marked as killed; now logging that to MLflow.")
            if self.record["status"] != "refused":
                track(StoredRun(self.folder, self.record), self.job.tracking, self.sweep)
            raise

    def _write_record(self) -> None:
        write_unfinished(self.record, self.folder)
        if not self.recorded:
            index.remember(self.config, self.folder)
        self.recorded = True


def ending(error: BaseException) -> dict[str, str]:
    """The status and the reason that a run records for an exception."""
    if not isinstance(error, Exception) or stopped_by_scheduler(error):
        return {"status": "killed", "reason": kill_reason(error)}
    if isinstance(error, FantomError):
        status = error.status if isinstance(error, FitError) else "refused"
        return {"status": status, "reason": str(error)}
    return {"status": "failed", "reason": f"{type(error).__name__}: {error}"}
