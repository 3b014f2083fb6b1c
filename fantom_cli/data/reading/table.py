"""Reads a file of any supported format into a data frame."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.core.extras import needs
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.cells import as_text, is_number
from fantom_cli.data.reading.columns import listing
from fantom_cli.data.reading.text import SAMPLE_LINES, Spelling, Table, read_grid, read_text

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_BINARY = (".parquet", ".pq", ".npy")
_COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGED = (OSError, EOFError, ValueError, zipfile.BadZipFile, lzma.LZMAError, zlib.error)


def read_table(path: str | Path) -> pd.DataFrame:
    """The table in a file. Columns of numbers are numeric; any other column is left as text."""
    return load_table(path, Spelling()).frame


def load_table(path: str | Path, spelling: Spelling) -> Table:
    path = Path(path).expanduser()
    if not path.is_file():
        problem = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise InputError(f"{path.absolute()} {problem}.")
    limits.require_file_size(path.name, path.stat().st_size)
    try:
        if not (table := _read(path, spelling)).frame.empty:
            return table
    except InputError:
        raise
    except pd.errors.EmptyDataError:
        pass
    except UnicodeError:
        raise InputError(
            f"{path.name} is not text in the encoding {spelling.encoding.removesuffix('-sig')}: "
            "save it as UTF-8, or set dataset.encoding (such as cp1252 or utf-16)."
        ) from None
    except _DAMAGED as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"{path.name} cannot be read: {reason}.") from None
    raise InputError(f"{path.name} has no rows of data.")


def _read(path: Path, spelling: Spelling) -> Table:
    suffix = path.suffix.lower()
    if spelling.sheet is not None and suffix not in SPREADSHEETS:
        raise InputError(f"dataset.sheet is set, but {path.name} is not a spreadsheet.")
    if spelling.separator is not None and suffix in _BINARY + SPREADSHEETS:
        raise InputError(f"dataset.separator is set, but {path.name} is not a text file.")
    if spelling.header_row is not None and suffix in _BINARY:
        raise InputError(f"dataset.header_row is set, but {path.name} has no lines.")
    if suffix in SPREADSHEETS:
        return _read_spreadsheet(path, spelling)
    if suffix in _BINARY:
        return Table(_read_array(path) if suffix == ".npy" else _read_parquet(path))
    if suffix in (".edf", ".npz", ".mat", ".h5", ".hdf5", ".json", ".pkl", ".feather"):
        advice = "use dataset=edf" if suffix == ".edf" else "save it as CSV, Parquet, .npy or Excel"
        raise InputError(f"{path.name} is not in a table format that is read here: {advice}.")
    content = io.BytesIO()
    with _open(path) as stream:  # in parts, so that the limit holds before all is unpacked
        while content.write(stream.read(2**20)):
            limits.require_file_size(path.name, content.tell())
    return read_text(content.getvalue(), spelling)


def _open(path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        return _COMPRESSED.get(path.suffix.lower(), open)(path, "rb")
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not re.search("/$|^__MACOSX/", name)]
        if len(members) != 1:
            raise InputError(f"{path.name} holds {len(members)} files: unpack the one to read.")
        return archive.open(members[0])


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet  # late, as it is slow to load

    shape = pyarrow.parquet.read_metadata(path)
    limits.require_width(shape.num_columns)
    limits.require_size(shape.num_rows, min(shape.num_columns, limits.MAX_VARIABLES))
    return pd.read_parquet(path)


def _read_array(path: Path) -> pd.DataFrame:
    array = np.lib.format.open_memmap(path, mode="r")
    if array.ndim not in (1, 2):
        raise InputError(f"{path.name} has shape {array.shape}, not (rows, variables).")
    limits.require_width(array.shape[1] if array.ndim == 2 else 1)
    return pd.DataFrame(np.array(array)).add_prefix("" if array.dtype.names else "x")


def _read_spreadsheet(path: Path, spelling: Spelling) -> Table:
    with needs("python-calamine", "A spreadsheet"):
        from python_calamine import CalamineError

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.require_file_size(path.name, sum(part.file_size for part in archive.filelist))
    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            names = book.sheet_names
            sheet = _choose_sheet(book, path) if spelling.sheet is None else str(spelling.sheet)
            if sheet not in names:
                raise InputError(f"{path.name} has no sheet {sheet!r}: it has {', '.join(names)}.")
            grid = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
    except CalamineError as error:
        raise ValueError(str(error)) from None
    table, others = read_grid(grid, spelling), listing([name for name in names if name != sheet])
    note = f"Read the sheet {sheet!r}, one of {len(names)}; dataset.sheet picks another: {others}."
    return table._replace(notes=(*table.notes, note)) if others else table


def _choose_sheet(book: pd.ExcelFile, path: Path) -> str:
    """The first sheet if it holds a series, and otherwise the only one that does."""

    def holds_series(sheet: str) -> bool:
        opening = pd.read_excel(book, sheet, header=None, dtype=object, nrows=SAMPLE_LINES)
        return any(sum(map(is_number, as_text(opening[n]))) >= limits.MIN_ROWS for n in opening)

    first, *others = book.sheet_names
    if not others or holds_series(first):
        return first
    if len(found := list(filter(holds_series, others))) > 1:
        raise InputError(
            f"Several sheets of {path.name} hold a series: set dataset.sheet to one of "
            f"{listing(found)}."
        )
    return found[0] if found else first


def require_row_range(start: int, stop: int | None) -> None:
    if start < 0 or (stop is not None and stop <= start):
        raise InputError("dataset.start_row must be 0 or more, and under dataset.stop_row.")


def rows_between(frame: pd.DataFrame, start: int, stop: int | None, file: str) -> pd.DataFrame:
    if (start or stop) and max(start + 1, stop or 0) > len(frame):
        raise InputError(f"{file} has only {len(frame):,} rows: lower start_row or stop_row.")
    return frame.iloc[start:stop]
