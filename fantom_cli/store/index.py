"""The runs that were made from a working folder, found again by their settings.

`outputs/index/` has one file for each set of settings, which lists the folders of its attempts.
The folders' own records decide the rest, so deleting a run folder forgets the run.
"""

import json
import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fantom_cli.core.version import __version__
from fantom_cli.store import checksums
from fantom_cli.store.code import Code
from fantom_cli.store.identity import settings_key
from fantom_cli.store.record import Record, records_in

log = logging.getLogger(__name__)

OUTPUTS = Path("outputs")
INDEX = OUTPUTS / "index"


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    record: Record  # the content of run.json

    @property
    def status(self) -> str:
        return self.record["status"]

    @property
    def reason(self) -> str:
        """Why the run has no result; empty where it has one."""
        return self.record.get("reason", "")

    @property
    def damage(self) -> str | None:
        """Which file of its result is not as it was written, if any."""
        return checksums.damage(self.folder, self.record) if self.status == "finished" else None

    @property
    def metrics(self) -> dict[str, float]:
        if self.status != "finished":
            return {}
        return json.loads((self.folder / checksums.METRICS_FILE).read_text("utf-8"))


def shown(path: Path) -> Path:
    """Relative where it lies under the working folder, which can then be moved."""
    path = Path(os.path.abspath(path))
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def remember(config: dict[str, Any], folder: Path) -> None:
    # A working folder that is read-only costs the resuming, and not the run.
    with suppress(OSError):
        INDEX.mkdir(parents=True, exist_ok=True)
        with (INDEX / settings_key(config)).open("a", encoding="utf-8") as file:
            file.write(f"{shown(folder)}\n")


def attempts(config: dict[str, Any]) -> list[StoredRun]:
    """This version's attempts at these settings: those with a result first, then the newest."""
    return [run for run in _recorded(config) if not run.damage]


def _recorded(config: dict[str, Any]) -> list[StoredRun]:
    listing = INDEX / settings_key(config)
    lines = listing.read_text("utf-8").splitlines() if listing.is_file() else []
    runs = [
        StoredRun(folder, record)
        for folder in map(Path, dict.fromkeys(lines))
        for record in records_in(folder)
        if record["versions"]["fantom"] == __version__ and record.get("key", "") is not None
        if settings_key(record["config"]) == listing.name
    ]
    return sorted(runs, key=lambda r: (r.status == "finished", r.record["started"]), reverse=True)


def settled(config: dict[str, Any], key: str, code: Code, since: str = "") -> StoredRun | None:
    """An attempt, started after `since`, that another would only repeat."""
    for run in _recorded(config):
        earlier = run.record["config"]
        same = (run.record.get("key"), run.record.get("code")) == (key, code)
        if not same or run.record["started"] < since:
            continue
        if problem := run.damage:
            log.warning("%s It does not count as a result.", problem, extra={"console": True})
            continue
        if run.status == "finished" and (earlier["figures"] or not config["figures"]):
            return run
        no_longer = (config["time_limit"] or float("inf")) <= (earlier["time_limit"] or 0)
        if run.status == "not_converged" or (run.status == "timed_out" and no_longer):
            return run
    return None
