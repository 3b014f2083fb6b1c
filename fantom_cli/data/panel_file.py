"""`dataset=panel`: a user's own table of repeated visits."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from fantom_cli.core.dataset import Dataset, Source, Truth
from fantom_cli.core.errors import InputError
from fantom_cli.core.panel import Panel
from fantom_cli.data.file import Missing, Name, as_names
from fantom_cli.data.panel import panel_from_frame
from fantom_cli.data.reading.cells import Decimal
from fantom_cli.data.reading.columns import listing
from fantom_cli.data.reading.table import Spelling, Table, load_table
from fantom_cli.data.reading.truth import read_edges


@dataclass(frozen=True)
class VisitFile:
    """The settings that every file of visits has."""

    path: str | None = None  # the file
    columns: tuple[Name, ...] | Name | None = None  # bp means all its waves
    exclude: tuple[Name, ...] | Name = ()  # columns to leave out
    decimal: Decimal | None = None
    encoding: str = Spelling.encoding
    sheet: Name | None = None
    separator: str | None = None
    header_row: int | None = None
    missing: Missing = None
    keep_incomplete: bool = False  # True: each test uses the subjects that have its values

    def read(self, wanted: str, text_columns: Collection[str] = ()) -> Table:
        if not self.path:
            raise InputError(f"This data set needs {wanted}: add dataset.path=<the file>.")
        return load_table(
            self.path,
            Spelling(
                self.encoding,
                self.decimal,
                self.sheet,
                text_columns,
                self.separator,
                self.header_row,
            ),
        )


@dataclass(frozen=True)
class PanelSettings(VisitFile):
    id_column: Name | None = None  # the subject
    wave_column: Name | None = None  # for one row a visit
    wave_order: tuple[Name | float, ...] | None = None  # the waves to use, from first to last
    waves: dict[Name, tuple[Name, ...]] | None = None  # each wave's columns, in a wide table
    truth: str | None = None  # a folder with edges.csv
    truth_complete: bool = True  # False when the truth lists only some known relations

    def __post_init__(self) -> None:
        if self.truth is None and not self.truth_complete:
            raise InputError("dataset.truth_complete describes dataset.truth, which is not set.")


def load(settings: PanelSettings, seed: int = 0) -> Dataset:
    ids, visits = (
        None if n is None else str(n) for n in (settings.id_column, settings.wave_column)
    )
    table = settings.read("your table of visits", [ids] if ids else [])
    dataset = panel_from_frame(
        table.frame,
        columns=None if settings.columns is None else as_names(settings.columns),
        exclude=as_names(settings.exclude),
        id_column=ids,
        wave_column=visits,
        wave_order=settings.wave_order,
        waves=settings.waves,
        missing=settings.missing,
        keep_incomplete=settings.keep_incomplete,
    )
    description = f"{Path(str(settings.path)).name}: {dataset.description}"
    dataset = replace(dataset, description=description, notes=dataset.notes + table.notes)
    if settings.truth is None:
        return dataset
    return _with_truth(dataset, Path(settings.truth).expanduser(), settings.truth_complete)


def _with_truth(dataset: Dataset, folder: Path, complete: bool) -> Dataset:
    assert isinstance(dataset.data, Panel)
    if not (folder / "edges.csv").is_file():
        raise InputError(f"dataset.truth: {folder} is not a folder with edges.csv.")
    edges = tuple(read_edges(folder / "edges.csv", None))
    known = {key for name in dataset.data.names for key in (name, name.rpartition("@")[0])}
    named = {name for edge in edges for name in (edge.cause, edge.effect)}
    warnings = dataset.warnings
    if absent := sorted(named - known):
        if not named & known:
            raise InputError(f"edges.csv names {listing(absent)}, which are not variables here.")
        warnings += (f"True edges of {listing(absent)} are not scored: no such variable.",)
    notes = (*dataset.notes, f"Truth, for scoring: edges.csv in {folder}.")
    return replace(dataset, truth=Truth(edges, complete=complete), notes=notes, warnings=warnings)


SOURCE = Source(PanelSettings, load)
