"""`dataset=panel`: a user's own table of repeated visits."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from fantom_cli.core.dataset import Dataset, Source
from fantom_cli.core.errors import InputError
from fantom_cli.data.file import Missing, Name, Names
from fantom_cli.data.panel import panel_from_frame
from fantom_cli.data.reading.cells import Decimal
from fantom_cli.data.reading.table import load_table
from fantom_cli.data.reading.text import Spelling, Table
from fantom_cli.data.reading.truth import with_truth


@dataclass(frozen=True)
class VisitFile:
    """The settings that every file of visits has."""

    path: str | None = None  # the file
    columns: Names = None  # bp means all its waves
    exclude: tuple[Name, ...] | Name = ()  # columns to leave out
    decimal: Decimal | None = None
    encoding: str = Spelling.encoding
    sheet: Name | None = None
    separator: str | None = None
    header_row: int | None = None
    missing: Missing = None
    keep_incomplete: bool = False  # True: each test uses the subjects that have its values

    def read(self, wanted: str, text_columns: Collection[object] = ()) -> Table:
        if not self.path:
            raise InputError(f"This data set needs {wanted}: add dataset.path=<the file>.")
        return load_table(self.path, Spelling.of(self, *text_columns))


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
    table = settings.read("your table of visits", [settings.id_column])
    dataset = panel_from_frame(
        table.frame,
        columns=settings.columns,
        exclude=settings.exclude,
        id_column=settings.id_column,
        wave_column=settings.wave_column,
        wave_order=settings.wave_order,
        waves=settings.waves,
        missing=settings.missing,
        keep_incomplete=settings.keep_incomplete,
    )
    description = f"{Path(str(settings.path)).name}: {dataset.description}"
    dataset = replace(dataset, description=description, notes=dataset.notes + table.notes)
    if settings.truth is None:
        return dataset
    dataset = with_truth(dataset, Path(settings.truth).expanduser())
    return replace(dataset, truth=replace(dataset.truth, complete=settings.truth_complete))


SOURCE = Source(PanelSettings, load)
