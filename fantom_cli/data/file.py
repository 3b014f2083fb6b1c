"""`dataset=file`: a user's own table."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

from fantom_cli.core.dataset import Dataset, Source
from fantom_cli.core.errors import InputError, require_between
from fantom_cli.core.series import Series
from fantom_cli.data.frame import dataset_from_frame
from fantom_cli.data.preparation.guess import Kinds
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.reading.cells import Decimal
from fantom_cli.data.reading.clock.steps import GAP_FACTOR
from fantom_cli.data.reading.columns import as_names, find_column
from fantom_cli.data.reading.table import load_table, require_row_range, rows_between
from fantom_cli.data.reading.text import Spelling, Table
from fantom_cli.data.reading.truth import encode_labels, with_truth

Name = str | int  # the command line turns a column named 7 into a number
Names = tuple[Name, ...] | Name | None
Missing = tuple[float | str, ...] | float | str | None
_FRAME_OPTIONS = (
    *("columns", "exclude", "time_column", "id_column", "label_column", "name_column"),
    *("day_first", "time_format", "missing", "resample"),
)


@dataclass(frozen=True)
class FileSettings:
    path: str | None = None  # CSV or TSV, also compressed; Parquet, .npy, .xlsx, .xls or .ods
    columns: Names = None  # the variables. None: every column of numbers or states
    exclude: tuple[Name, ...] | Name = ()  # columns that are no variables
    time_column: Name | None = None  # None: recognise one; "none": take the rows as equal steps
    id_column: Name | None = None  # the recording or subject of each row
    label_column: Name | None = None  # the true regime; an empty cell is unlabelled
    truth: str | None = None  # a folder with regimes.csv, edges.csv or both
    gap_factor: float = GAP_FACTOR  # a step of more than this many usual ones is a gap
    day_first: bool | None = None  # whether 01/02/2024 is in February
    decimal: Decimal | None = None  # . or ','
    encoding: str = Spelling.encoding  # such as cp1252 or utf-16
    sheet: Name | None = None  # None: the first, or the only one with a series
    separator: str | None = None  # one sign, or tab, semicolon, bar, comma or space
    header_row: int | None = None  # the line with the names, from 1; 0 where there is none
    time_format: str | None = None  # such as '%d.%m.%Y %H:%M'
    missing: Missing = None  # numbers and words that are no reading. None: guess; []: none
    name_column: Name | None = None  # of a long table. None: recognise one; "none": use none
    resample: float | str | None = None  # the step to take means over, such as 1min
    totals: Names = None  # meters and counters. None: guess; []: none, as for the next five
    angles: Names = None  # in degrees or radians
    states: Names = None  # of a few words or levels
    derived: Names = None  # computed from other columns
    held: Names = None  # repeated or interpolated between readings
    baselines: Names = None  # in which each recording has its own level
    inputs: Names = None  # set from outside, such as a valve or the weather
    start_row: int = 0  # the first of the file's rows that is read, from 0
    stop_row: int | None = None  # the first that is left out
    max_lag: int | str = "auto"  # the default of max_lag

    def __post_init__(self) -> None:
        require_between(self, 1, float("inf"), "gap_factor")
        require_row_range(self.start_row, self.stop_row)
        if self.truth is not None and (self.start_row or self.stop_row):
            raise InputError("dataset.truth counts all rows: leave out start_row and stop_row.")

    def how(self, fitted: Preparation | None) -> Kinds | Preparation:
        """How the columns are read: as for a `fitted` model, if there is one."""
        listed = {kind.name: getattr(self, kind.name) for kind in fields(Kinds)}
        stated = {kind: as_names(names) for kind, names in listed.items() if names is not None}
        if fitted and stated:
            raise InputError(f"dataset.{min(stated)} cannot change a saved model: leave it out.")
        return fitted or Kinds(**stated)


def load(settings: FileSettings, seed: int = 0, fitted: Preparation | None = None) -> Dataset:
    truth = None if settings.truth is None else Path(settings.truth).expanduser()
    return dataset_of(table_of(settings), settings, fitted, truth)


def table_of(settings: FileSettings) -> Table:
    if not settings.path:
        raise InputError("dataset=file needs a file: add dataset.path=your_data.csv.")
    return load_table(
        settings.path, Spelling.of(settings, settings.id_column, settings.name_column)
    )


def dataset_of(
    table: Table,
    settings: FileSettings,
    fitted: Preparation | None = None,
    truth: Path | None = None,
) -> Dataset:
    start, name = settings.start_row, Path(settings.path or "").name
    frame = rows_between(table.frame, start, settings.stop_row, name)
    after_empty = tuple(row - start for row in table.after_empty if 0 < row - start < len(frame))
    dataset = dataset_from_frame(
        frame,
        **{option: getattr(settings, option) for option in _FRAME_OPTIONS},
        gap_factor=None if settings.gap_factor == GAP_FACTOR else settings.gap_factor,
        how=settings.how(fitted),
        breaks=after_empty,
    )
    series, warnings = dataset.data, dataset.warnings
    assert isinstance(series, Series)
    if after_empty and series.time is None and series.recording is None:
        warnings += (
            f"Empty rows or repeated headers are left out at {len(after_empty):,} place(s), first "
            f"before data row {after_empty[0] + 1}; as rows may be lost there, no lag crosses "
            "them.",
        )
    dataset = replace(
        dataset, description=name, notes=dataset.notes + table.notes, warnings=warnings
    )
    if truth is None:
        return dataset
    label_names = None
    if settings.label_column is not None:
        names = as_names(frame.columns)
        place = names.index(find_column(names, settings.label_column, "dataset.label_column"))
        label_names = encode_labels(frame.iloc[:, place])[1]
    return with_truth(dataset, truth, label_names)


SOURCE = Source(FileSettings, load)
