"""One run of the command, alone or as a job of a sweep: load, fit, write, track."""

import logging
import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fantom_cli import registry
from fantom_cli.command import summary
from fantom_cli.command.config import Job
from fantom_cli.command.console import shows_bar
from fantom_cli.command.hardware import choose_device, claimed
from fantom_cli.command.signals import ignore_sigterm, kill_reason
from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import FantomError, FitError, InputError, TimedOut
from fantom_cli.core.result import Result
from fantom_cli.pipeline import planning as pipeline
from fantom_cli.pipeline.labelling import label_dataset
from fantom_cli.pipeline.progress import RunMonitor
from fantom_cli.store import identity, index
from fantom_cli.store.folder import check_folder, load_result, save_result
from fantom_cli.store.index import StoredRun
from fantom_cli.store.record import (
    RUN_FILE,
    Record,
    holds_result,
    new_record,
    now,
    read_record,
    write_unfinished,
)
from fantom_cli.store.tracking import track

log = logging.getLogger(__name__)


@dataclass
class Attempt:
    """A job in its folder. `record` says at any moment how far it has come."""

    job: Job
    folder: Path
    sweep: dict[str, str] | None = None  # what `sweep_of` gives

    def __post_init__(self) -> None:
        self.config = self.job.config()
        about = self.sweep and {name: self.sweep[name] for name in ("id", "command")}
        self.record: Record = new_record(self.config) | {"sweep": about}
        self.recorded = False

    def check(self) -> str:
        """What `check_only` prints."""
        device = choose_device(self.job.hardware.device, self.job.request)
        if fitted := self._saved_model():
            labelled = label_dataset(fitted, self._load(), self.record)
            verdict = f"The saved model can label these {len(labelled.regimes):,} rows."
            return "\n".join([verdict, *(f"Warning: {text}" for text in labelled.warnings)])
        return summary.check_text(pipeline.prepare(self.job.request, self._load(), device))

    def run(self) -> StoredRun:
        """The run with its result, or in a sweep an earlier one that settles it."""
        check_folder(self.folder, self.job.handling.figures)
        try:
            run = self._run()
        except BaseException as error:
            self._record_ending(error)
            raise
        if not self.sweep:
            print(summary.closing_text(run), flush=True)
        track(run, self.job.tracking)
        return run

    def _run(self) -> StoredRun:
        job = self.job
        device = choose_device(job.hardware.device, job.request)
        fitted = self._saved_model()
        dataset = self._load()
        data_hash = identity.data_hash(dataset)
        key = identity.run_key(self.config, data_hash, fitted.run["id"] if fitted else "")
        self.record |= {"key": key, "data_hash": data_hash, "description": dataset.description}
        with self._alone_with(key):
            if earlier := self._earlier(key):
                return earlier
            if fitted:
                return self._save(label_dataset(fitted, dataset, self.record | {"device": "cpu"}))
            with claimed(device, Path(self.sweep["folder"]) if self.sweep else None) as device:
                return self._fit(pipeline.prepare(job.request, dataset, device))

    def _earlier(self, key: str) -> StoredRun | None:
        if not self.sweep:
            return None
        if holds_result(self.folder):
            index.remember(self.config, self.folder)  # the sweep's folder may have been moved
        since = self.sweep["started"] if self.job.handling.force else ""
        return index.settled(self.config, key, since)

    def _load(self) -> Dataset:
        return self.job.source.load(self.job.source_settings, self.job.request.options.seed)

    def _saved_model(self) -> Result | None:
        folder, options = self.job.handling.model, self.job.request.options
        if folder is None:
            return None
        if Path(folder).resolve() == self.folder.resolve():
            raise InputError("The labels would replace the model's own run: choose another folder.")
        fitted = load_result(folder)
        ignored: list[str] = [*options.asked(), *["time_limit"] * bool(options.time_limit)]
        ignored += ["max_lag"] * (options.max_lag not in (1, fitted.run["max_lag"]))
        ignored += ["method"] * (self.job.request.name not in ("fantom", fitted.run["method"]))
        ignored += [f"method.{name}" for name in self._new_settings(fitted)]
        if ignored:
            raise InputError(f"{ignored[0]} cannot change a saved model: leave it out.")
        return fitted

    def _new_settings(self, fitted: Result) -> list[str]:
        """The method's settings that are neither its defaults nor those of the saved run."""
        request, saved = self.job.request, fitted.run["config"]["method"]
        preset = registry.entry("method", request.name)[1]
        usual = registry.settings_values(registry.build_settings(request.method.settings, preset))
        given = registry.settings_values(request.settings)
        return [name for name in given if given[name] not in (usual[name], saved.get(name, ...))]

    def _alone_with(self, key: str) -> AbstractContextManager[Any]:
        """A second sweep that meets the same run waits for it, and then finds it finished."""
        if not self.sweep:
            return nullcontext()
        from filelock import FileLock

        return FileLock(index.INDEX / f"{key}.lock")

    def _fit(self, plan: pipeline.Plan) -> StoredRun:
        for line in summary.opening_lines(plan):
            log.info("%s", line)
        for warning in plan.warnings:
            log.warning("%s", warning)
        self.record |= {"device": plan.task.device, "warnings": list(plan.warnings)}
        self._write_record()
        checkpoints = index.OUTPUTS / "checkpoints" / self.record["key"]
        monitor = RunMonitor(plan.request.options.time_limit, shows_bar(), checkpoints)
        if self.job.handling.force and not _requeued():
            monitor.discard_checkpoints()
        try:
            result = pipeline.execute(plan, monitor, self.record)
        except FantomError as error:
            if not isinstance(error, TimedOut):  # with a longer limit, that one can go on
                monitor.discard_checkpoints()
            raise
        finally:
            monitor.close()
            self.record["warnings"] += monitor.warnings
        result.run["resumed"] = monitor.resumed
        run = self._save(result, logged=plan.warnings)
        monitor.discard_checkpoints()
        return run

    def _save(self, result: Result, logged: tuple[str, ...] = ()) -> StoredRun:
        result.run["ended"] = now()
        if not self.recorded:
            index.remember(self.config, self.folder)
        save_result(result, self.folder, self.job.handling.figures)
        for warning in result.warnings:
            if warning not in logged:
                log.warning("%s", warning)
        self.record = read_record(self.folder / RUN_FILE) or {}
        return StoredRun(self.folder, self.record)

    def _write_record(self) -> None:
        write_unfinished(self.record, self.folder)
        if not self.recorded:
            index.remember(self.config, self.folder)
        self.recorded = True

    def _record_ending(self, error: BaseException) -> None:
        if isinstance(error, SystemExit):
            ignore_sigterm()
        self.record |= ending(error) | {"ended": now()}
        saved = (read_record(self.folder / RUN_FILE) or {}).get("id") == self.record["id"]
        if (saved and holds_result(self.folder)) or not (self.recorded or self.sweep):
            return
        cause = error if self.record["status"] == "failed" else None
        log.error("%s", self.record["reason"], exc_info=cause, extra={"console": False})
        self._write_record()
        if self.record["status"] == "killed" and self.job.tracking.enabled:
            log.info("Marked as killed; now logging that to MLflow.")
        if self.record["status"] != "refused":
            track(StoredRun(self.folder, self.record), self.job.tracking)


def ending(error: BaseException) -> dict[str, str]:
    """The status and the reason that a run records for an exception."""
    if not isinstance(error, Exception):
        return {"status": "killed", "reason": kill_reason(error)}
    if isinstance(error, FantomError):
        status = error.status if isinstance(error, FitError) else "refused"
        return {"status": status, "reason": str(error)}
    return {"status": "failed", "reason": f"{type(error).__name__}: {error}"}


def _requeued() -> bool:
    return os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
