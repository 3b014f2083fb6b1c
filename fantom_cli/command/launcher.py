"""Between any sweeper and Hydra's launcher: spreads jobs over a suite, and sends them off."""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import product
from statistics import fmean
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import HydraException
from hydra.types import HydraContext, TaskFunction
from joblib.externals.loky import get_reusable_executor
from omegaconf import DictConfig

from fantom_cli import registry
from fantom_cli.command.arguments import Overrides, key_of, quoted, without
from fantom_cli.command.config import Job, read_job
from fantom_cli.command.hardware import ONE_JOB_A_GPU, parallel_jobs, share_threads
from fantom_cli.command.sources import SettingsFirst
from fantom_cli.command.sweep import SweepSetup
from fantom_cli.command.tuning import tuned
from fantom_cli.command.watchdog import watching_over_workers
from fantom_cli.core.errors import InputError

ARRAY_JOBS = 1000  # Slurm's default MaxArraySize is 1001


class Dispatcher:
    def __init__(self, context: HydraContext, task: TaskFunction, config: DictConfig) -> None:
        assert SweepSetup.current
        self.context, self.task, self.config, self.sweep = context, task, config, SweepSetup.current
        self.settings: Any = deepcopy(config.hydra.launcher.inner)  # of the chosen launcher
        self.jobs_read: dict[Overrides, Job] = {}
        self.case_names: dict[Overrides, Sequence[str]] = {}

    def launch(self, jobs: Sequence[Overrides]) -> list[JobReturn]:
        """One return for each of the sweeper's jobs, with the mean objective of its runs."""
        repeats = list(product(*self.sweep.repeats))
        groups = [[run for more in repeats for run in self._cases((*job, *more))] for job in jobs]
        runs = [run for group in groups for run in group]
        tunings = {tuple(s for s in job if key_of(s).startswith("tuning")): job for job in jobs}
        for typed, job in tunings.items():
            if typed and self.read(job).handling.tuning != self.sweep.tuning:
                raise InputError(
                    "tuning applies to a whole sweep: type one value for each of its keys."
                )
        if not self.sweep.n_sent and self.settings._target_.endswith("JoblibLauncher"):
            self._share_the_machine(len(runs))
        if self.sweep.tuning.split:
            self.send(tuned(runs, self.sweep.tuning, self.read, self.send))
            return []
        objectives = self.send(runs)
        returns = [JobReturn(list(job), status=JobStatus.COMPLETED) for job in jobs]
        for returned, group in zip(returns, groups, strict=True):
            values: list[Any] = [objectives[run] for run in group]
            returned.return_value = None if None in values else fmean(values)
        return returns

    def read(self, run: Overrides) -> Job:
        """The run's settings. The seed is left out, as composing every run would take minutes."""
        if (key := without(run, "seed")) not in self.jobs_read:
            config = self.context.config_loader.load_sweep_config(self.config, list(key))
            self.jobs_read[key] = read_job(config, config.hydra.runtime.choices)
        return self.jobs_read[key]

    def _cases(self, run: Overrides) -> list[Overrides]:
        """A run for each case of its data set, or the run itself if that is no suite."""
        data = tuple(line for line in run if not key_of(line).startswith(("method", "seed")))
        if data not in self.case_names:
            self.case_names[data] = self._list_cases(data)
        if len(names := self.case_names[data]) < 2:
            return [run]
        return [(*without(run, "dataset.case"), f"dataset.case={quoted(name)}") for name in names]

    def _list_cases(self, run: Overrides) -> Sequence[str]:
        """A run with faulty settings has no cases, and is refused in its turn."""
        typed = {key_of(line): line.partition("=")[2] for line in run}
        name = typed.get("dataset", self.config.hydra.runtime.choices.get("dataset"))
        with suppress(InputError, HydraException):
            if registry.entry("dataset", name, SettingsFirst.folder)[0].cases:  # spares composing
                job = self.read(run)
                if job.source.cases and job.source_settings.case is None:
                    return job.source.cases(job.source_settings)
        return []

    def send(self, runs: Sequence[Overrides]) -> dict[Overrides, float | None]:
        """Run each, and give its objective."""
        objectives: dict[Overrides, float | None] = {}
        distinct, first = list(dict.fromkeys(runs)), self.sweep.n_sent
        self.sweep.n_sent += len(distinct)
        for part, changes in self._parts(distinct):
            config = deepcopy(self.config)
            config.hydra.launcher = {**self.settings, **changes}
            launcher = Plugins.instance().instantiate_launcher(
                hydra_context=self.context, task_function=self.task, config=config
            )
            try:
                returns = launcher.launch([list(run) for run in part], initial_job_idx=first)
                values = [returned.return_value for returned in returns]
            except Exception as error:
                if not type(error).__module__.startswith("submitit"):
                    raise
                self._wait_for_array(error)
                found = {outcome.job: outcome.objective for outcome in self.sweep.outcomes()}
                values = [found.get(first + place) for place in range(len(part))]
            objectives.update(zip(part, values, strict=True))
            first += len(part)
        return objectives

    def _wait_for_array(self, error: Exception) -> None:
        """Submitit raises at the first job that its scheduler ends, while the others go on."""
        submitted = self.sweep.folder.glob(".submitit/*/*_submitted.pkl")
        if not (arrays := {path.parent.name.partition("_")[0] for path in submitted}):
            said = " ".join(str(error).split()).rstrip(".")
            raise InputError(f"Slurm refused the sweep: {said}.") from error
        query = ["squeue", "--noheader", "--jobs", ",".join(arrays)]
        while self.sweep.on_slurm and subprocess.run(query, capture_output=True).stdout.strip():
            time.sleep(5)
        self.sweep.close_running()

    def _parts(self, runs: list[Overrides]) -> Iterator[tuple[list[Overrides], dict[str, int]]]:
        """Runs to send together, with changes to the launcher's settings.

        Slurm gets arrays within its limit, which reserve a GPU only for methods that can use one.
        """
        if not self.sweep.on_slurm:
            yield runs, {}
            return
        on_cpu = [run for run in runs if self.settings.gpus_per_node and not self._uses_gpu(run)]
        others = [run for run in runs if run not in on_cpu]
        for alike, changes in ((others, {}), (on_cpu, {"gpus_per_node": 0})):
            for first in range(0, len(alike), ARRAY_JOBS):
                yield alike[first : first + ARRAY_JOBS], changes

    def _uses_gpu(self, run: Overrides) -> bool:
        with suppress(InputError, HydraException):
            job = self.read(without(run, "dataset.case"))
            return "gpu" in job.request.method.honours and job.hardware.device != "cpu"
        return False

    def _share_the_machine(self, runs: int) -> None:
        settings, hardware, cleanup = self.settings, self.sweep.hardware, self.sweep.cleanup
        if settings.n_jobs == -1:
            settings.n_jobs = parallel_jobs(hardware, runs)
            if hardware.jobs is None:
                os.environ[ONE_JOB_A_GPU] = "1"
        settings.batch_size = "1"  # quick skips would otherwise bundle long fits together
        os.environ.update(share_threads(max(1, settings.n_jobs)))
        if settings.n_jobs != 1:
            cleanup.enter_context(watching_over_workers())
            # Joblib would keep its workers for the next sweep, in this one's working folder.
            cleanup.callback(lambda: get_reusable_executor(reuse=True).shutdown(kill_workers=True))
