"""The identity of simulated data, whose last digits differ from one processor to another."""

from collections.abc import Mapping
from typing import Any

from fantom_cli.core.dataset import Source
from fantom_cli.store.code import method_code
from fantom_cli.store.identity import settings_key


def simulated_hash(source: Source, config: Mapping[str, Any]) -> str | None:
    """Of the generator's code, its settings and the seed. None for any other source."""
    if not source.simulated:
        return None
    generator = method_code(source.load.__module__)
    return settings_key({"code": generator, "dataset": config["dataset"], "seed": config["seed"]})
