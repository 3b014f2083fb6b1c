"""`dataset=folder`: a suite of tables, each with its truth.

A case is a table beside a JSON file of the same name, or a folder in which `series.*` lies beside
`edges.csv` or `regimes.csv`.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, NonNegativeInt, ValidationError

from fantom_cli.core.dataset import Dataset, Source, TrueEdge
from fantom_cli.core.errors import InputError
from fantom_cli.data import file
from fantom_cli.data.reading.columns import listing
from fantom_cli.data.reading.truth import TRUTH_FILES

RECORDING = "recording"  # a column of this name tells a case's runs apart
_LABEL = "true regime"
_TABLES = {".csv", ".tsv", ".parquet", ".npy", ".xlsx"}


@dataclass(frozen=True)
class FolderSettings(file.FileSettings):
    path: str | None = None  # a folder of cases at any depth, or the table of one
    case: file.Name | None = None  # None: the first, and in a sweep every one

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.truth is not None:
            raise InputError("Each case of dataset=folder has its truth: leave out dataset.truth.")


class _Truth(BaseModel):
    """What a JSON file says. Other keys are ignored."""

    edges: list[tuple[str, str]] | None = None
    unknown: list[tuple[str, str]] = []
    segments: list[tuple[NonNegativeInt, NonNegativeInt, int]] = []  # start, stop and regime


def cases_in(path: Path) -> dict[str, tuple[Path, Path]]:
    """The table of each case and its truth, a file or a folder, by name."""
    root, found = path if path.is_dir() else path.parent, {}
    for table in sorted(path.rglob("*")) if path.is_dir() else [path]:
        name = table.with_suffix("") if table.suffix.lower() == ".gz" else table
        if name.suffix.lower() not in _TABLES or not table.is_file():
            continue
        if (truth := name.with_suffix(".json")).is_file():
            found[name.relative_to(root).with_suffix("").as_posix()] = table, truth
        elif name.stem == "series" and any(table.with_name(f).is_file() for f in TRUTH_FILES):
            folders = table.parent.relative_to(root).parts or [root.absolute().name]
            found["/".join(folders)] = table, table.parent
    return found


def chosen_case(case: file.Name | None, cases: list[str]) -> str:
    if case is not None and str(case) not in cases:
        raise InputError(f"There is no dataset.case {case!r}: choose from {listing(cases)}.")
    return cases[0] if case is None else str(case)


def _cases(settings: FolderSettings) -> dict[str, tuple[Path, Path]]:
    if not settings.path:
        raise InputError("dataset=folder needs a folder: add dataset.path=your_cases.")
    if not (found := cases_in(Path(settings.path).expanduser())):
        raise InputError(
            f"{settings.path} holds no case: a table beside a .json file of the same name, or a "
            "folder with series.csv and edges.csv or regimes.csv."
        )
    return found


def load(settings: FolderSettings, seed: int = 0) -> Dataset:
    found = _cases(settings)
    path, truth = found[case := chosen_case(settings.case, [*found])]
    settings = replace(settings, path=str(path))
    table = file.table_of(settings)
    if settings.id_column is None and RECORDING in table.frame:
        settings = replace(settings, id_column=RECORDING)
    if truth.is_dir():
        if settings.start_row or settings.stop_row:
            raise InputError(f"The truth of {case} counts all rows: leave out start_row, stop_row.")
        return replace(file.dataset_of(table, settings, truth=truth), description=case)
    known = _read_truth(truth)
    if known.segments:
        if settings.label_column is not None:
            raise InputError(f"Both dataset.label_column and {truth.name} give the true regimes.")
        if max(stop for _, stop, _ in known.segments) > len(table.frame):
            raise InputError(f"{truth.name} has segments beyond the last row of {path.name}.")
        labels = np.full(len(table.frame), np.nan)
        for start, stop, regime in known.segments:
            labels[start:stop] = regime if regime >= 0 else np.nan
        table.frame[_LABEL] = labels
        settings = replace(settings, label_column=_LABEL)
    dataset = file.dataset_of(table, settings)
    named = {name for pair in [*(known.edges or ()), *known.unknown] for name in pair}
    if absent := sorted(named - {*map(str, table.frame), *dataset.data.names}):
        raise InputError(f"{truth.name} names {listing(absent)}, which {path.name} lacks.")
    edges = None if known.edges is None else summary_edges(known.edges)
    whole = replace(dataset.truth, edges=edges, unknown=tuple(known.unknown))
    return replace(dataset, truth=whole, description=case)


def summary_edges(pairs: list[tuple[str, str]]) -> tuple[TrueEdge, ...]:
    return tuple(TrueEdge(None, cause, effect, None) for cause, effect in pairs if cause != effect)


def _read_truth(path: Path) -> _Truth:
    try:
        return _Truth.model_validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f" at {key}" for key in first["loc"][:1])
        raise InputError(f"{path} cannot be read{where}: {first['msg']}.") from None


SOURCE = Source(FolderSettings, load, cases=lambda settings: [*_cases(settings)])
