"""Reading what earlier releases stored: their records, their checkpoints and their files."""

from contextlib import suppress
from pathlib import Path

from fantom_cli import registry
from fantom_cli.core.version import __version__
from fantom_cli.store.identity import run_key
from fantom_cli.store.record import Record
from fantom_cli.store.simulated import simulated_hash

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


def move_checkpoints(record: Record, root: Path) -> None:
    """To the run's new key, under no code: the method judges whether the state still fits."""
    for folder in root.glob(f"{record['key']}*") if record.get("key") else ():
        with suppress(OSError):
            folder.rename(root / upgraded(record)["key"])


def ends_whole(path: Path) -> bool:
    """Format 1 has no checksums, and a cut between two lines of a table goes unnoticed there."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 64))
        end = file.read()
    if path.suffix == ".npz":
        return b"PK\x05\x06" in end
    return end.endswith(b"\n") if path.suffix == ".csv" else end.rstrip().endswith((b"}", b"PAR1"))
