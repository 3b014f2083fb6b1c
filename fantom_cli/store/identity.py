"""What makes two runs the same: their settings, their data, the package's version and the code.

The code, from `code.py`, stands beside a run's key, so that a run of other code is still found.
"""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from fantom_cli.core.dataset import Dataset, Source
from fantom_cli.core.version import __version__
from fantom_cli.store.code import method_code

# These say where and how a run happens, and leave its answer as it is.
INCIDENTAL = (
    *("hardware", "tracking", "time_limit", "objective", "check_only", "figures", "force"),
    *("export", "tuning"),
)


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=_encode).encode()).hexdigest()


def _encode(value: np.ndarray | np.generic) -> Any:
    if isinstance(value, np.generic) or value.dtype.kind in "OUT":
        return value.tolist()
    return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]


def data_hash(dataset: Dataset) -> str:
    """Covers the truth too, since the scores and a known partition depend on it."""
    data, truth = dataset.data, dataset.truth
    known = [truth.edges, truth.regimes, truth.complete, *truth.unknown]
    return _digest([[getattr(data, field.name) for field in dataclasses.fields(data)], known])


def simulated_hash(source: Source, config: Mapping[str, Any]) -> str | None:
    """Covers the generator's code, its settings and the seed. None for a source that reads data.

    The simulated values will not do, since their last digits differ between processors.
    """
    if not source.simulated:
        return None
    generator = method_code(source.load.__module__)
    return settings_key({"code": generator, "dataset": config["dataset"], "seed": config["seed"]})


def settings_key(config: Mapping[str, Any]) -> str:
    return _digest({key: config[key] for key in config if key not in INCIDENTAL})[:20]


def code_key(code: Mapping[str, str]) -> str:
    return _digest(code)[:12]


def run_key(config: Mapping[str, Any], *inputs: str) -> str:
    return _digest([settings_key(config), *inputs, __version__])[:20]
