"""The sweeper behind `hydra/sweeper=grids`, and the launcher that every sweep goes through.

Hydra builds these only from this namespace, and every Hydra program in the environment imports
what is here. So this module imports nothing of fantom until it sweeps.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf


class GridSweeper(Sweeper):
    def __init__(self, **settings: Any) -> None:
        """These come with their interpolations resolved, so `sweep` reads them from the config."""

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self.hydra_context, self.config = hydra_context, config
        self.launcher = Plugins.instance().instantiate_launcher(
            hydra_context=hydra_context, task_function=task_function, config=config
        )

    def sweep(self, arguments: list[str]) -> list[Any]:
        from fantom_cli.command.config import plain_values
        from fantom_cli.command.grids import expand

        assert self.config is not None and self.launcher is not None
        jobs = expand(plain_values(self.config.hydra.sweeper), arguments)
        OmegaConf.save(self.config, Path(self.config.hydra.sweep.dir, "multirun.yaml"))
        self.validate_batch_is_legal(jobs)
        return [job.return_value for job in self.launcher.launch(jobs, initial_job_idx=0)]


class SuiteLauncher(Launcher):
    def __init__(self, inner: DictConfig) -> None:
        """`inner` is the launcher that was chosen, which `setup` reads from the config."""

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        from fantom_cli.command.launcher import Dispatcher

        self.dispatcher = Dispatcher(hydra_context, task_function, config)

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        return self.dispatcher.launch([tuple(job) for job in job_overrides])
