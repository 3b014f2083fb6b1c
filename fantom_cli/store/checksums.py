"""Telling a whole run folder from one whose result was cut short or changed."""

from collections.abc import Iterable
from pathlib import Path

from fantom_cli.store.identity import file_digest
from fantom_cli.store.legacy import ends_whole
from fantom_cli.store.record import Record

METRICS_FILE, SERIES_FILE, MODEL_FILE = "metrics.json", "series.parquet", "model.npz"


def checksums(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: file_digest(folder / name) for name in names}


def damage(folder: Path, record: Record) -> str | None:
    """A sentence on the first file of a finished run that is not as it was written."""
    names = [METRICS_FILE, *(f"{table}.csv" for table in record.get("columns", ()))]
    names += [name for name in (MODEL_FILE, SERIES_FILE) if name in record.get("files", ())]
    for name in names:
        if problem := _problem(folder / name, record.get("checksums", {}).get(name)):
            return f"The run in {folder} is damaged: {name} {problem}."
    return None


def _problem(path: Path, checksum: str | None) -> str | None:
    if not path.is_file():  # a user may remove the data before sharing a run
        return None if path.name == SERIES_FILE else "is missing"
    try:
        if not path.stat().st_size:
            return "is empty"
        if checksum:
            return None if file_digest(path) == checksum else "was cut short or changed"
        return None if ends_whole(path) else "was cut short"
    except OSError as error:
        return f"cannot be read ({error.strerror})"
