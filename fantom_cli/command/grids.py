"""The jobs of a union of grids, since a paper's table is seldom one full product."""

import json
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from fantom_cli.command.arguments import add_or_set


def expand(sweeper: Mapping[str, Any], typed: Sequence[str] = ()) -> list[list[str]]:
    """The overrides of each job. A grid wins over `params`, and what was typed wins over both."""
    shared = [f"{key}={value}" for key, value in (sweeper.get("params") or {}).items()]
    grids = [line.split() for line in sweeper.get("grids", [""]) or ()]  # Hydra's own has one
    if sweeper.get("file"):
        grids += json.loads(Path(sweeper["file"]).read_text("utf-8"))
    parser = OverridesParser.create()
    settings = [
        {each.get_key_element(): each.get_value_element_as_str() for each in overrides}
        for overrides in (parser.parse_overrides(s.split()) for s in sweeper.get("settings") or ())
    ]
    jobs: dict[frozenset[str], list[str]] = {}
    for grid in grids:
        overrides = parser.parse_overrides(list(map(add_or_set, [*shared, *grid, *typed])))
        axes = {override.get_key_element(): _values(override) for override in overrides}
        for values in product(*axes.values()):
            chosen = _with_settings(dict(zip(axes, values, strict=True)), settings)
            job = [f"{key}={value}" for key, value in chosen.items()]
            jobs.setdefault(frozenset(job), job)
    return list(jobs.values())


def _with_settings(job: dict[str, str], settings: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Add the `method.*` of each line whose other keys match the job. The job's values win."""
    for line in settings:
        if all(key.startswith("method.") or job.get(key) == value for key, value in line.items()):
            job = job | {key: value for key, value in line.items() if key not in job}
    return job


def _values(override: Override) -> list[str]:
    if not override.is_sweep_override():
        return [override.get_value_element_as_str()]
    if not override.is_discrete_sweep():
        raise HydraException(f"{override.input_line} is no list of values, which a grid needs.")
    return list(override.sweep_string_iterator())
