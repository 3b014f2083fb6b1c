"""A Hydra sweeper for a union of grids, since a paper's table is seldom one full product."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

# Hydra builds no sweeper from outside this namespace. A real module there would be imported by
# every other Hydra program in the environment.
PLUGIN_MODULE = "hydra_plugins.fantom"
sys.modules[PLUGIN_MODULE] = sys.modules[__name__]


def expand(sweeper: Mapping[str, Any], typed: Sequence[str] = ()) -> list[list[str]]:
    """The overrides of each job. A grid wins over `params`, and what was typed wins over both."""
    shared = [f"{key}={value}" for key, value in (sweeper.get("params") or {}).items()]
    grids = [line.split() for line in sweeper.get("grids") or ()]
    if sweeper.get("file"):
        grids += json.loads(Path(sweeper["file"]).read_text("utf-8"))
    parser = OverridesParser.create()
    jobs: dict[frozenset[str], list[str]] = {}
    for grid in grids:
        overrides = parser.parse_overrides([*shared, *grid, *typed])
        for job in BasicSweeper.split_arguments(overrides, None)[0]:
            jobs.setdefault(frozenset(job), job)
    return list(jobs.values())


def grid_jobs(sweeper: DictConfig, typed: Sequence[str]) -> list[list[str]]:
    """Unresolved, so that an interpolation in a grid reaches the job as it was written."""
    return expand(cast(dict[str, Any], OmegaConf.to_container(sweeper, resolve=False)), typed)


class GridSweeper(BasicSweeper):
    __module__ = PLUGIN_MODULE

    def __init__(self, **settings: Any) -> None:
        # The parent's constructor fails once Hydra's scan for plugins has reloaded its module.
        self.params, self.batch_index, self.max_batch_size = {}, 0, None

    def split_arguments(  # type: ignore[override]
        self, overrides: list[Override], max_batch_size: int | None
    ) -> list[list[list[str]]]:
        assert self.config is not None
        typed = [str(override.input_line) for override in overrides]
        return [grid_jobs(self.config.hydra.sweeper, typed)]
