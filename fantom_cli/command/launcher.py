"""Between any sweeper and Hydra's launcher: spreads jobs over a suite, and sends them off."""

import os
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
from omegaconf import DictConfig

from fantom_cli.command.choices import choice
from fantom_cli.command.config import Job, read_job
from fantom_cli.command.grids import Overrides, key_of, quoted, without
from fantom_cli.command.hardware import ONE_JOB_A_GPU, parallel_jobs, share_threads
from fantom_cli.command.sources import SettingsFirst
from fantom_cli.command.sweep import SweepSetup
from fantom_cli.command.tuning import tuned
from fantom_cli.command.watchdog import watching_over_workers
from fantom_cli.core.errors import InputError

ARRAY_JOBS = 1000  # Slurm's default MaxArraySize is 1001
_WORDS = ("true", "false", "null", "inf", "nan")  # which Hydra reads as values


class Dispatcher:
    def __init__(self, context: HydraContext, task: TaskFunction, config: DictConfig) -> None:
        assert SweepSetup.current
        self.context, self.task, self.config, self.sweep = context, task, config, SweepSetup.current
        self.settings: Any = deepcopy(config.hydra.launcher.inner)
        self.is_prepared, self.sent = False, 0
        self.jobs_read: dict[tuple[str, ...], Job] = {}
        self.case_names: dict[Overrides, Sequence[str]] = {}

    def launch(self, jobs: Sequence[Overrides]) -> list[JobReturn]:
        """One return for each of the sweeper's jobs, with the mean objective of its runs."""
        repeats = [*product(*self.sweep.repeats)]
        groups = [[run for own in repeats for run in self._cases((*job, *own))] for job in jobs]
        runs = [run for group in groups for run in group]
        asked = {tuple(s for s in job if key_of(s).startswith("tuning")): job for job in jobs}
        if any(own and self.read(asked[own]).handling.tuning != self.sweep.tuning for own in asked):
            raise InputError(
                "tuning applies to a whole sweep: type one value for each of its keys."
            )
        if not self.is_prepared:
            self._share_the_machine(len(runs))
        if self.sweep.tuning.split:
            self.send(tuned(runs, self.sweep.tuning, self.read, self.send))
            return []
        found = iter(self.send(runs))
        values: list[Any] = [[next(found) for _ in group] for group in groups]
        returns = [JobReturn(list(job), status=JobStatus.COMPLETED) for job in jobs]
        for returned, own in zip(returns, values, strict=True):
            returned.return_value = None if None in own else fmean(own)
        return returns

    def read(self, run: Overrides) -> Job:
        """Its settings at the sweep's own seed, since composing every run would take minutes."""
        if (key := without(run, "seed")) not in self.jobs_read:
            config = self.context.config_loader.load_sweep_config(self.config, list(key))
            self.jobs_read[key] = read_job(config, config.hydra.runtime.choices)
        return self.jobs_read[key]

    def _cases(self, run: Overrides) -> list[Overrides]:
        data = tuple(line for line in run if not key_of(line).startswith(("method", "seed")))
        if data not in self.case_names:
            self.case_names[data] = self._list_cases(data)
        if len(names := self.case_names[data]) < 2:
            return [run]
        return [(*without(run, "dataset.case"), f"dataset.case={_typed(name)}") for name in names]

    def _list_cases(self, run: Overrides) -> Sequence[str]:
        """A run with faulty settings has no cases, and is refused in its turn."""
        typed = {key_of(line): line.partition("=")[2] for line in run}
        name = typed.get("dataset", self.config.hydra.runtime.choices.get("dataset"))
        with suppress(InputError, HydraException):
            if choice("dataset", name, SettingsFirst.folder)[0].cases:  # spares composing
                job = self.read(run)
                if job.source.cases and job.source_settings.case is None:
                    return job.source.cases(job.source_settings)
        return []

    def send(self, runs: Sequence[Overrides]) -> list[float | None]:
        """The objective of each."""
        distinct = [*dict.fromkeys(runs)]
        self.sweep.planned.extend(distinct)
        values: dict[Overrides, float | None] = {}
        for part, changes in self._parts(distinct):
            config = deepcopy(self.config)
            config.hydra.launcher = {**self.settings, **changes}
            launcher = Plugins.instance().instantiate_launcher(
                hydra_context=self.context, task_function=self.task, config=config
            )
            first, self.sent = self.sent, self.sent + len(part)
            values |= dict(zip(part, self._objectives(launcher, part, first), strict=True))
        return [values[run] for run in runs]

    def _objectives(self, launcher: Any, runs: list[Overrides], first: int) -> list[float | None]:
        """Submitit raises at the first job that its scheduler ends, which must stop no other."""
        try:
            returns = launcher.launch([list(run) for run in runs], initial_job_idx=first)
        except Exception as error:
            if not type(error).__module__.startswith("submitit"):
                raise
            self.sweep.see_through(error)
            found = {outcome["job"]: outcome["objective"] for outcome in self.sweep.outcomes()}
            return [found.get(first + at) for at in range(len(runs))]
        return [own.return_value for own in returns]

    def _parts(self, runs: list[Overrides]) -> Iterator[tuple[list[Overrides], dict[str, int]]]:
        """On Slurm, arrays that it takes, which reserve a GPU only for methods that can use one."""
        if not self.sweep.on_slurm:
            yield runs, {}
            return
        plain = [run for run in runs if self.settings.gpus_per_node and not self._uses_gpu(run)]
        others = [run for run in runs if run not in plain]
        for own, changes in ((others, {}), (plain, {"gpus_per_node": 0})):
            for first in range(0, len(own), ARRAY_JOBS):
                yield own[first : first + ARRAY_JOBS], changes

    def _uses_gpu(self, run: Overrides) -> bool:
        with suppress(InputError, HydraException):
            job = self.read(without(run, "dataset.case"))
            return "gpu" in job.request.method.honours and job.hardware.device != "cpu"
        return False

    def _share_the_machine(self, runs: int) -> None:
        self.is_prepared, settings, hardware = True, self.settings, self.sweep.hardware
        if not settings._target_.endswith("JoblibLauncher"):
            return
        if settings.n_jobs == -1:
            settings.n_jobs = parallel_jobs(hardware, runs)
            if hardware.jobs is None:
                os.environ[ONE_JOB_A_GPU] = "1"
        settings.batch_size = "1"  # quick skips would otherwise bundle long fits together
        os.environ.update(share_threads(max(1, settings.n_jobs)))
        if settings.n_jobs != 1:
            SweepSetup.until_the_end.enter_context(watching_over_workers())


def _typed(case: str) -> str:
    """In quotes, unless Hydra reads it as it stands."""
    if case.isascii() and case.isidentifier() and case.lower() not in _WORDS:
        return case
    return quoted(case)
