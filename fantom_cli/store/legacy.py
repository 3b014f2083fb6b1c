"""The records of earlier releases, as this release would have written them."""

from fantom_cli import registry
from fantom_cli.core.version import __version__
from fantom_cli.store.identity import run_key, simulated_hash
from fantom_cli.store.record import Record

# Settings whose default is not what a run did before they existed.
_AS_BEFORE = {"varlingam": {"prune": False}}


def is_old(record: Record) -> bool:
    return record["versions"]["fantom"] != __version__


def upgraded(record: Record) -> Record:
    """With the settings added since at their defaults, and the key that the run would have now."""
    if not is_old(record):
        return record
    shared = registry.read_conf("config.yaml")
    unrecorded = ("defaults", "hydra", "counterfactual", "forecast", "export", "tuning")
    config = {k: v for k, v in shared.items() if k not in unrecorded} | record["config"]
    data_hash = record.get("data_hash", "")
    for group in ("method", "dataset"):
        if (name := config[group]["name"]) in registry.choices(group):  # and no plug-in
            choice, preset = registry.entry(group, name)
            today = {"name": name} | registry.default_values(choice.settings) | preset
            today |= _AS_BEFORE.get(name, {})
            config[group] = {key: config[group].get(key, value) for key, value in today.items()}
            if group == "dataset":
                data_hash = simulated_hash(choice, config) or data_hash
    keyed = {"key": run_key(config, data_hash, "")} if record.get("key") else {}
    return record | {"config": config} | keyed
