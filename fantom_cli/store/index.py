"""The runs that were made from a working folder, found again by their settings.

`outputs/index/` has one file for each set of settings, which lists the folders of its attempts.
The folders' own records decide the rest, so deleting a run folder forgets the run.
`outputs/checkpoints/` has a folder for each unfinished run and version of its method's code.
"""

import json
import logging
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fantom_cli.core.version import __version__
from fantom_cli.store import legacy
from fantom_cli.store.code import Code
from fantom_cli.store.folder import METRICS_FILE, damage
from fantom_cli.store.identity import code_key, settings_key
from fantom_cli.store.record import Record, records_in

log = logging.getLogger(__name__)

OUTPUTS = Path("outputs")
INDEX, CHECKPOINTS = OUTPUTS / "index", OUTPUTS / "checkpoints"


@dataclass(frozen=True)
class StoredRun:
    """An attempt at a run, finished or not.

    Attributes:
        folder: Its run folder, which `load_result` opens once it has finished.
        record: The content of its `run.json`.
    """

    folder: Path
    record: Record

    @property
    def status(self) -> str:
        """Such as `finished`, `failed` or `timed_out`."""
        return self.record["status"]

    @property
    def reason(self) -> str:
        """Why the run has no result; empty where it has one."""
        return self.record.get("reason", "")

    @property
    def damage(self) -> str | None:
        """Which file of its result is not as it was written, if any."""
        return damage(self.folder, self.record) if self.status == "finished" else None

    @property
    def metrics(self) -> dict[str, float]:
        """The content of `metrics.json`; empty without a result."""
        if self.status != "finished":
            return {}
        return json.loads((self.folder / METRICS_FILE).read_text("utf-8"))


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
    """The attempts at these settings: those with a result first, then the newest."""
    return [run for run in _recorded(config) if not run.damage]


def take_in_old_runs() -> None:
    """Index earlier releases' runs anew, once, since added settings have changed their keys."""
    done = INDEX / f"{__version__}.done"
    if done.exists():
        return
    for run in [run for listing in INDEX.glob("?" * 20) for run in _listed(listing)]:
        if legacy.is_old(record := run.record):
            today = legacy.upgraded(record)
            remember(today["config"], run.folder)
            # Its checkpoints move to its new key: the method judges whether the state still fits.
            for folder in CHECKPOINTS.glob(f"{record['key']}*") if record.get("key") else ():
                with suppress(OSError):
                    folder.rename(CHECKPOINTS / today["key"])
    with suppress(OSError):
        done.touch()


def _listed(listing: Path) -> list[StoredRun]:
    lines = listing.read_text("utf-8").splitlines() if listing.is_file() else []
    folders = map(Path, dict.fromkeys(lines))
    return [StoredRun(folder, record) for folder in folders for record in records_in(folder)]


def _recorded(config: dict[str, Any]) -> list[StoredRun]:
    take_in_old_runs()
    key = settings_key(config)
    runs = [
        StoredRun(run.folder, record)
        for run in _listed(INDEX / key)
        for record in [legacy.upgraded(run.record)]
        if record.get("key", "") is not None and settings_key(record["config"]) == key
    ]
    return sorted(runs, key=lambda r: (r.status == "finished", r.record["started"]), reverse=True)


def settled(config: dict[str, Any], key: str, code: Code, since: str = "") -> StoredRun | None:
    """An attempt, started after `since`, that another would only repeat."""
    for run in _recorded(config):
        earlier = run.record["config"]
        same = (run.record.get("key"), run.record.get("code")) == (key, code)
        if not same or legacy.is_old(run.record) or run.record["started"] < since:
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


def checkpoint_folder(key: str, code: Code) -> tuple[Path, bool]:
    """The folder for this run and method's code, and whether only other code has left one."""
    folder = CHECKPOINTS / f"{key}-{code_key(code)}"
    with suppress(OSError):  # where `take_in_old_runs` has left those of an earlier release
        (CHECKPOINTS / key).rename(folder)
    return folder, not folder.exists() and any(CHECKPOINTS.glob(f"{key}-*"))


def discard_checkpoints(key: str) -> None:
    """Remove a finished run's checkpoints, whichever version of the code wrote them."""
    for folder in list(CHECKPOINTS.glob(f"{key}*")):
        shutil.rmtree(folder, ignore_errors=True)
