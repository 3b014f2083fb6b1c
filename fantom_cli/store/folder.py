"""Writing a result to its folder and reading it back.

The files are made in a hidden subfolder and then moved, `run.json` last. That file lists the
others, and nothing that it does not list is ever replaced or removed.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result, surviving
from fantom_cli.core.series import Series
from fantom_cli.store.csv_text import column_types, read_csv, write_csv
from fantom_cli.store.record import (
    ATTEMPT_FILE,
    FORMAT_VERSION,
    RUN_FILE,
    Record,
    file_digest,
    main_record,
    now,
    read_record,
    write_json,
)

METRICS_FILE, SERIES_FILE, MODEL_FILE = "metrics.json", "series.parquet", "model.npz"
MAIN_TABLES = ("edges", "scores", "regimes", "segments")
FILES = (*(f"{name}.csv" for name in MAIN_TABLES), METRICS_FILE, "report.html")
FORECAST_FIGURE = "forecast.png"
SERIES_EXTRAS = ("time", "recording", "source_rows")
_DRAFT = ".writing-"


def check_folder(folder: Path, figures: bool = False) -> None:
    """Refuse, before any work, a folder where a result would overwrite someone's files."""
    if folder.exists() and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{folder} is not a folder that can be written to.")
    names = [*FILES, SERIES_FILE, MODEL_FILE]
    names += [name for name in (RUN_FILE, ATTEMPT_FILE) if not read_record(folder / name)]
    if not read_record(folder / RUN_FILE):
        names += ["graphs", "figures"] if figures else ["graphs"]
    if clash := _foreign(folder, names):
        raise InputError(
            f"{clash} is not from an earlier run and would be overwritten: choose another folder."
        )


def owned_files(folder: Path) -> list[str]:
    """What an earlier run wrote here. A listed path that leaves the folder is not believed."""
    listed = main_record(folder).get("files", [])
    return [name for name in listed if (folder / name).resolve().is_relative_to(folder.resolve())]


def _foreign(folder: Path, names: Iterable[str]) -> Path | None:
    owned = owned_files(folder)
    paths = (folder / name for name in names if name not in owned)
    return next(filter(os.path.lexists, paths), None)


def save_result(result: Result, folder: Path, figures: bool = False) -> Path:
    folder = folder.expanduser()
    check_folder(folder, figures)
    folder.mkdir(parents=True, exist_ok=True)
    _clear_drafts(folder, datetime.fromisoformat(result.run.get("started") or now()))
    with tempfile.TemporaryDirectory(dir=folder, prefix=_DRAFT) as name:
        draft = Path(name)
        _write_data(result, draft)
        sums = {path.name: file_digest(path) for path in sorted(draft.iterdir())}
        _write_views(result, draft, figures)
        files = sorted(p.relative_to(draft).as_posix() for p in draft.rglob("*") if p.is_file())
        columns = {name: column_types(frame) for name, frame in result.frames().items()}
        layout = {"variables": list(result.variables), "files": files, "columns": columns}
        if result.series is not None:
            layout["series_variables"] = list(result.series.names)
        _publish(draft, folder, result.run | layout | {"checksums": sums})
    return folder


def _clear_drafts(folder: Path, started: datetime) -> None:
    """Remove the drafts that a killed run left before this one `started`."""
    for draft in folder.glob(f"{_DRAFT}*"):
        with suppress(OSError):
            if draft.stat().st_mtime < started.timestamp():
                shutil.rmtree(draft)


def _write_data(result: Result, draft: Path) -> None:
    for name, frame in result.frames().items():
        write_csv(frame, draft / f"{name}.csv")
    write_json(result.metrics, draft / METRICS_FILE)
    if result.model is not None:
        np.savez(draft / MODEL_FILE, allow_pickle=False, **result.model)
    if result.series is not None:
        _series_frame(result.series).to_parquet(draft / SERIES_FILE, compression="zstd")


def _write_views(result: Result, draft: Path, figures: bool) -> None:
    """The graphs, figures and report. A fault in one, even in its imports, is only a warning."""
    if result.run["has_graph"]:
        with _all_or_nothing(result, "Writing GraphML", draft / "graphs"):
            from fantom_cli.report.graphs import write_graphml

            write_graphml(result, draft / "graphs")
    if figures:
        with _all_or_nothing(result, "Drawing the figures", draft / "figures"):
            from fantom_cli.report.figures import save_figures

            save_figures(_current(result), result.dataset, draft / "figures")
    if "forecast" in result.tables:
        with _all_or_nothing(result, "Drawing the forecast", draft / FORECAST_FIGURE):
            from fantom_cli.report.figures import save_forecast

            save_forecast(result, draft / FORECAST_FIGURE)
    with _all_or_nothing(result, "Writing the report", draft / "report.html"):
        from fantom_cli.report.page import render_page

        (draft / "report.html").write_text(render_page(_current(result), result.dataset), "utf-8")


def _current(result: Result) -> Result:
    """The report reads today's model. The stored one stays as it was written."""
    if "places" not in (result.model or {}):
        return result
    from fantom_cli.store.old_models import upgraded  # late, as PyTorch is slow to load

    return replace(result, model=upgraded(result.model or {}))


@contextmanager
def _all_or_nothing(result: Result, step: str, target: Path) -> Iterator[None]:
    """A step that fails halfway, as on a full disk, leaves a warning and no fragment."""
    with surviving(result, step):
        try:
            yield
        except Exception:
            shutil.rmtree(target) if target.is_dir() else target.unlink(missing_ok=True)
            raise


def _publish(draft: Path, folder: Path, record: Record) -> None:
    """Move the files in. The status is `running` for as long as old and new files are mixed."""
    new, old = record["files"], owned_files(folder)
    if clash := _foreign(folder, new):  # a method's own tables are not known before the fit
        aside = Path(tempfile.mkdtemp(dir=folder, prefix="result-"))
        _publish(draft, aside, record)
        raise InputError(f"{clash} is not from an earlier run, so the result is in {aside}.")
    write_json(record | {"status": "running", "files": sorted({*old, *new})}, folder / RUN_FILE)
    for name in {*old, ATTEMPT_FILE} - {*new}:
        (folder / name).unlink(missing_ok=True)
    for name in new:
        (folder / name).parent.mkdir(exist_ok=True)
        os.replace(draft / name, folder / name)
    write_json(record, folder / RUN_FILE)


def _series_frame(series: Series) -> pd.DataFrame:
    """Variables are named by position, since a user's names may be `time` or `recording`."""
    frame = pd.DataFrame(series.values).add_prefix("x")
    extras = {name: getattr(series, name) for name in SERIES_EXTRAS}
    extras["after_break"] = np.isin(np.arange(series.n_rows), series.breaks)
    return frame.assign(**{name: values for name, values in extras.items() if values is not None})


def _read_series(path: Path, names: tuple[str, ...]) -> Series:
    frame = pd.read_parquet(path)
    extras = {name: frame[name].to_numpy() for name in SERIES_EXTRAS if name in frame}
    breaks = tuple(np.flatnonzero(frame["after_break"]).tolist())
    return Series(frame.iloc[:, : len(names)].to_numpy(), names, breaks=breaks, **extras)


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
        return None if _ends_whole(path) else "was cut short"
    except OSError as error:
        return f"cannot be read ({error.strerror})"


def _ends_whole(path: Path) -> bool:
    """Format 1 has no checksums, and a cut between two lines of a table goes unnoticed there."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 64))
        end = file.read()
    if path.suffix == ".npz":
        return b"PK\x05\x06" in end
    return end.endswith(b"\n") if path.suffix == ".csv" else end.rstrip().endswith((b"}", b"PAR1"))


def read_result(folder: Path) -> Result:
    folder = folder.expanduser()
    record = read_record(folder / RUN_FILE)
    if record is None:
        raise InputError(f"{folder} is damaged, or is not a run folder: {RUN_FILE} cannot be read.")
    if record["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{folder} has format {record['format_version']}, but this version of fantom reads "
            f"formats 1 to {FORMAT_VERSION}."
        )
    if record["status"] != "finished":
        reason = record.get("reason", "It has not ended.")
        raise InputError(f"The run in {folder} has no result ({record['status']}). {reason}")
    if problem := damage(folder, record):
        raise InputError(problem)
    try:
        return _read(folder, record)
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(f"The run in {folder} is damaged ({error}).") from error


def _read(folder: Path, record: Record) -> Result:
    files, columns = record.pop("files"), record.pop("columns")
    record.pop("checksums", None)
    frames = {name: read_csv(folder / f"{name}.csv", kinds) for name, kinds in columns.items()}
    result = Result(tuple(record.pop("variables")), *(frames.pop(name) for name in MAIN_TABLES))
    result.tables = frames
    result.metrics, result.run = json.loads((folder / METRICS_FILE).read_text("utf-8")), record
    if MODEL_FILE in files:
        with np.load(folder / MODEL_FILE, allow_pickle=False) as arrays:
            result.model = dict(arrays)
    names = tuple(record.pop("series_variables", ()))
    if SERIES_FILE in files and (folder / SERIES_FILE).exists():
        series = _read_series(folder / SERIES_FILE, names)
        result.dataset = Dataset(series, description=record["description"])
    return result
