"""Sharing one `hydra.sweep.dir` among sweeps, at once or in turn, so that none loses a file."""

import itertools
import logging
from contextlib import suppress
from pathlib import Path

import pandas as pd

from fantom_cli.command.console import SHOWN, printable, warn
from fantom_cli.comparison.page import TABLE, table_files, write_table
from fantom_cli.comparison.table import tabulate
from fantom_cli.comparison.trials import SUMMARY
from fantom_cli.core.errors import InputError
from fantom_cli.store.csv_text import unescape, write_csv
from fantom_cli.store.folder import check_folder
from fantom_cli.store.identity import INCIDENTAL, settings_key
from fantom_cli.store.locks import exclusively
from fantom_cli.store.record import RUN_FILE, main_record, records_in, replacing

log = logging.getLogger(__name__)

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
    """`wanted`, or a folder beside it if that is damaged or holds a run with another `key`."""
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
        is_damaged = (folder / RUN_FILE).exists() and not main_record(folder)
        fault = f"has a {RUN_FILE} that cannot be read" if is_damaged else "holds other files"
        log.warning("%s %s. The job takes another folder.", folder, fault, extra=SHOWN)
        return False
    keys = {settings_key(record["config"]) for record in records_in(folder)}
    if not keys and (folder / CLAIM_FILE).exists():
        keys = {(folder / CLAIM_FILE).read_text()}
    return keys <= {key}


def write_summary(table: pd.DataFrame, folder: Path, sweep_id: str) -> Path:
    """Under the usual name, unless that holds jobs of another sweep."""
    usual = folder.absolute() / f"{SUMMARY}.csv"
    hashed = usual.with_stem(f"{SUMMARY}-{sweep_id[:8]}")
    with exclusively(folder / LOCK_FILE):
        path = usual if _has_every_job_of(usual, table) else hashed
        with replacing(path) as draft:
            write_csv(table, draft)
        if path == usual:
            for stale in (hashed, *table_files(folder, hashed.stem.replace(SUMMARY, TABLE))):
                stale.unlink(missing_ok=True)
    return path


def _has_every_job_of(summary: Path, table: pd.DataFrame) -> bool:
    def jobs(overrides: pd.Series) -> set[frozenset[str]]:
        return {
            frozenset(word for word in line.split() if not word.lstrip("+").startswith(INCIDENTAL))
            for line in overrides
        }

    try:
        earlier = pd.read_csv(summary, dtype=str, na_filter=False)["overrides"].map(unescape)
    except (FileNotFoundError, pd.errors.EmptyDataError):
        return True
    except (ValueError, KeyError):  # not a file of ours
        return False
    return jobs(earlier) <= jobs(table["overrides"])


def write_sweep_table(
    summary: Path, unstarted: int
) -> tuple[list[Path], dict[tuple[str, str], float]]:
    """Its files, and the means that it shows. A fault is a warning, since the runs are safe."""
    notes = (f"Jobs that never started are not counted: {unstarted}.",) if unstarted else ()
    try:
        table = tabulate([summary])
        files = write_table(table, summary.parent, summary.stem.replace(SUMMARY, TABLE), notes)
    except Exception as error:
        warn(f"The sweep's table could not be written ({type(error).__name__}: {error}).")
        return [], {}
    print(printable(f"Table: {files[0]}"), flush=True)
    return files, table.shown_means()
