"""`run.json`: the record of one attempt at a run, finished or not."""

import hashlib
import json
import os
import platform
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from fantom_cli.core.version import __version__

Record = dict[str, Any]

FORMAT_VERSION = 4
RUN_FILE = "run.json"
ATTEMPT_FILE = "attempt.json"  # a later attempt that has not replaced the folder's result
PACKAGES = "numpy pandas scipy torch zuko tigramite causal-learn ruptures hmmlearn scikit-learn"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def new_record(config: dict[str, Any]) -> Record:
    versions = {"fantom": __version__, "python": platform.python_version()}
    for package in PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return {
        "format_version": FORMAT_VERSION,
        "id": uuid.uuid4().hex,
        "status": "running",
        "started": now(),
        "method": config["method"]["name"],
        "dataset": config["dataset"]["name"],
        "config": config,
        "versions": versions,
        "warnings": [],
    }


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` in one step once it is complete."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        yield draft
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_json(content: Any, path: Path) -> None:
    with replacing(path) as draft:
        # Without a closing line end, a file that is cut anywhere is no JSON.
        draft.write_text(json.dumps(content, indent=2, allow_nan=False), "utf-8")


def read_record(path: Path) -> Record | None:
    """None where the file is absent, or is not a record of ours."""
    try:
        content = json.loads(path.read_text("utf-8"))
    except (OSError, ValueError):
        return None
    ours = isinstance(content, dict) and {"format_version", "status", "id"} <= content.keys()
    return content if ours else None


def main_record(folder: Path) -> Record:
    """The folder's `run.json`; empty where it has none."""
    return read_record(folder / RUN_FILE) or {}


def records_in(folder: Path) -> list[Record]:
    found = (read_record(folder / name) for name in (RUN_FILE, ATTEMPT_FILE))
    return [record for record in found if record]


def holds_result(folder: Path) -> bool:
    return main_record(folder).get("status") == "finished"


def write_unfinished(record: Record, folder: Path) -> None:
    """Record an attempt without a result, leaving any earlier result in the folder as it is."""
    if holds_result(folder):
        write_json(record, folder / ATTEMPT_FILE)
    else:
        leftovers = main_record(folder).get("files", [])
        write_json(record | {"files": leftovers}, folder / RUN_FILE)
