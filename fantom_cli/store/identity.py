"""What makes two runs the same: their settings, their data, the package's version and the code.

The code, from `code.py`, stands beside a run's key, so that a run of other code is still found.
"""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Any

import numpy as np
import yaml

from fantom_cli import registry
from fantom_cli.core.dataset import Dataset
from fantom_cli.core.version import __version__

# These say where and how a run happens, and leave its answer as it is.
INCIDENTAL = ("hardware", "tracking", "time_limit", "objective", "check_only", "figures", "force")


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=_encode).encode()).hexdigest()


def _encode(value: np.ndarray | np.generic) -> Any:
    if isinstance(value, np.generic) or value.dtype.kind in "OUT":
        return value.tolist()
    return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]


def data_hash(dataset: Dataset) -> str:
    """Covers the truth too, since the scores and a known partition depend on it."""
    parts = (dataset.data, dataset.truth)
    return _digest([[getattr(part, f.name) for f in dataclasses.fields(part)] for part in parts])


def settings_key(config: Mapping[str, Any]) -> str:
    """A setting added since a release counts only off its default, so old runs keep their key."""
    kept = _without({key: config[key] for key in config if key not in INCIDENTAL}, _added_shared())
    for group in ("method", "dataset"):
        kept[group] = _without(config[group], _added(group, config[group]["name"]))
    return _digest(kept)[:20]


def _without(values: Mapping[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if defaults.get(key, ...) != value}


@cache
def first_settings() -> dict[str, Any]:
    return yaml.safe_load(resources.files(__package__).joinpath("first_settings.yaml").read_text())


@cache
def _added_shared() -> dict[str, Any]:
    defaults = registry.read_conf("config.yaml")
    return {key: defaults[key] for key in defaults if key not in first_settings()["shared"]}


@cache
def _added(group: registry.Group, name: str) -> dict[str, Any]:
    """The later settings of a choice, with their defaults. A plug-in has none that we know of."""
    if name not in first_settings()[group]:
        return {}
    choice, preset = registry.entry(group, name)
    defaults = registry.default_values(choice.settings) | preset
    return {key: defaults[key] for key in defaults if key not in first_settings()[group][name]}


def code_key(code: Mapping[str, str]) -> str:
    return _digest(code)[:12]


def run_key(config: Mapping[str, Any], *inputs: str) -> str:
    return _digest([settings_key(config), *inputs, __version__])[:20]
