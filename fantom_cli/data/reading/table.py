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
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.formats.sheets import read_spreadsheet
from fantom_cli.data.reading.formats.text import Spelling, Table, read_text

__all__ = ["Spelling", "Table", "load_table", "read_table"]

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_PART_BYTES = 2**20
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
        table = _read(path, spelling)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path.name} is not text in the encoding {spelling.encoding.removesuffix('-sig')}: "
            "save it as UTF-8, or set dataset.encoding (such as cp1252 or utf-16)."
        ) from None
    except _DAMAGED as error:
        reason = str(error).strip().splitlines()[0].rstrip(".")
        raise InputError(f"{path.name} cannot be read: {reason}.") from None
    if table.frame.empty:
        raise InputError(f"{path.name} has no rows of data.")
    return table


def _read(path: Path, spelling: Spelling) -> Table:
    suffix = path.suffix.lower()
    if spelling.sheet is not None and suffix not in SPREADSHEETS:
        raise InputError(f"dataset.sheet is set, but {path.name} is not a spreadsheet.")
    binary = suffix in (".parquet", ".pq", ".npy")
    if spelling.separator is not None and (binary or suffix in SPREADSHEETS):
        raise InputError(f"dataset.separator is set, but {path.name} is not a text file.")
    if spelling.header_row is not None and binary:
        raise InputError(f"dataset.header_row is set, but {path.name} has no lines.")
    if suffix in SPREADSHEETS:
        return read_spreadsheet(path, spelling)
    if suffix in (".parquet", ".pq"):
        return Table(_read_parquet(path))
    if suffix == ".npy":
        return Table(_read_array(path))
    if suffix in (".edf", ".npz", ".mat", ".h5", ".hdf5", ".json", ".pkl", ".feather"):
        advice = "use dataset=edf" if suffix == ".edf" else "save it as CSV, Parquet, .npy or Excel"
        raise InputError(f"{path.name} is not in a table format that is read here: {advice}.")
    content = io.BytesIO()
    with _open(path) as stream:  # in parts, since `read` reserves all that it is asked for
        while content.write(stream.read(_PART_BYTES)):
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
    import pyarrow.parquet

    shape = pyarrow.parquet.read_metadata(path)
    limits.require_width(shape.num_columns)
    limits.require_size(shape.num_rows, min(shape.num_columns, limits.MAX_VARIABLES))
    return pd.read_parquet(path)


def _read_array(path: Path) -> pd.DataFrame:
    array = np.lib.format.open_memmap(path, mode="r")
    if array.dtype.names and array.ndim == 1:
        return pd.DataFrame(np.array(array))
    if array.ndim not in (1, 2):
        raise InputError(f"{path.name} has shape {array.shape}, not (rows, variables).")
    limits.require_width(array.shape[1] if array.ndim == 2 else 1)
    return pd.DataFrame(np.array(array)).add_prefix("x")


def require_row_range(start: int, stop: int | None) -> None:
    if start < 0 or (stop is not None and stop <= start):
        raise InputError("dataset.start_row must be 0 or more, and under dataset.stop_row.")


def rows_between(frame: pd.DataFrame, start: int, stop: int | None, file: str) -> pd.DataFrame:
    if (start or stop) and max(start + 1, stop or 0) > len(frame):
        raise InputError(f"{file} has only {len(frame):,} rows: lower start_row or stop_row.")
    return frame.iloc[start:stop]
