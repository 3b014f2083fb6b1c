"""Sharing one `hydra.sweep.dir` among sweeps, at once or in turn, so that none loses a file."""

import itertools
import logging
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pandas as pd

from fantom_cli.command.console import printable
from fantom_cli.comparison.files import TABLE, shown_means, table_files, write_table
from fantom_cli.comparison.table import Wishes, tabulate
from fantom_cli.comparison.trials import SUMMARY
from fantom_cli.core.errors import InputError
from fantom_cli.store.csv_text import unescape, write_csv
from fantom_cli.store.folder import check_folder
from fantom_cli.store.identity import INCIDENTAL, settings_key
from fantom_cli.store.locks import exclusively
from fantom_cli.store.record import RUN_FILE, read_record, records_in, replacing

log = logging.getLogger(__name__)

SUMMARY_FILE = f"{SUMMARY}.csv"
CLAIM_FILE = ".settings"  # in a job's folder, from before it has a record
LOCK_FILE = ".sweeps.lock"


def claim_jobs_folder(folder: Path) -> Path:
    """A new place for the outcomes of one sweep's jobs."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        jobs = folder / (".jobs" if number == 1 else f".jobs-{number}")
        with suppress(FileExistsError):
            jobs.mkdir()
            break
    return jobs


def claim_run_folder(wanted: Path, key: str, figures: bool) -> Path:
    """`wanted`, unless it is another run's or is damaged. Every sweep numbers its jobs from 0."""
    suffixes = itertools.chain(["", f"-{key[:8]}"], (f"-{key[:8]}-{n}" for n in itertools.count(2)))
    with exclusively(wanted.parent / LOCK_FILE):
        folders = (wanted.with_name(wanted.name + suffix) for suffix in suffixes)
        folder = next(folder for folder in folders if _is_free(folder, key, figures))
        folder.mkdir(exist_ok=True)
        (folder / CLAIM_FILE).write_text(key)
    return folder


def _is_free(folder: Path, key: str, figures: bool) -> bool:
    try:
        check_folder(folder, figures)
    except InputError:
        unread = (folder / RUN_FILE).exists() and not read_record(folder / RUN_FILE)
        reason = (
            f"{folder / RUN_FILE} cannot be read." if unread else f"{folder} holds other files."
        )
        log.warning("%s The job takes another folder.", reason, extra={"console": True})
        return False
    keys = {settings_key(record["config"]) for record in records_in(folder)}
    if not keys and (folder / CLAIM_FILE).exists():
        keys = {(folder / CLAIM_FILE).read_text()}
    return keys <= {key}


def write_summary(table: pd.DataFrame, folder: Path, sweep_id: str, started: str) -> Path:
    """Under the usual name, unless that holds another sweep's summary."""
    usual = folder.absolute() / SUMMARY_FILE
    own = usual.with_stem(f"{usual.stem}-{sweep_id[:8]}")
    with exclusively(folder / LOCK_FILE):
        path = usual if _may_replace(usual, table, started) else own
        with replacing(path) as draft:
            write_csv(table, draft)
        if path == usual:
            for stale in (own, *table_files(folder, _table_stem(own))):
                stale.unlink(missing_ok=True)
    return path


def write_sweep_table(
    summary: Path, unstarted: int
) -> tuple[list[Path], dict[tuple[str, str], float]]:
    """Its files, and the means that it shows. A fault is a warning, since the runs are safe."""
    notes = (f"Jobs that never started are not counted: {unstarted}.",) * bool(unstarted)
    try:
        table = tabulate([summary], Wishes())
        return write_table(table, summary.parent, _table_stem(summary), notes), shown_means(table)
    except Exception as error:
        cause = printable(f"{type(error).__name__}: {error}")
        print(f"Warning: The sweep's table could not be written ({cause}).", file=sys.stderr)
        return [], {}


def _table_stem(summary: Path) -> str:
    return summary.stem.replace(SUMMARY, TABLE)


def _may_replace(path: Path, table: pd.DataFrame, started: str) -> bool:
    """The summary of the same jobs, or of an earlier sweep that this one has grown from."""
    try:
        old = _jobs(pd.read_csv(path, dtype=str, na_filter=False)["overrides"].map(unescape))
    except (FileNotFoundError, pd.errors.EmptyDataError):
        return True
    except (ValueError, KeyError):
        return False
    new = _jobs(table["overrides"])
    earlier = path.stat().st_mtime < datetime.fromisoformat(started).timestamp()
    return old == new or (earlier and old < new)


def _jobs(overrides: pd.Series) -> set[frozenset[str]]:
    return {
        frozenset(word for word in line.split() if not word.lstrip("+").startswith(INCIDENTAL))
        for line in overrides
    }
