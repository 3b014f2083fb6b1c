"""Reads a file of any supported format into a data frame."""

import bz2
import gzip
import io
import lzma
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading import cells, limits
from fantom_cli.data.reading.layout import Layout, find_layout

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SAMPLE_LINES = 300
SAMPLE_CHARACTERS = 300_000
_COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGED = (OSError, EOFError, ValueError, zipfile.BadZipFile, lzma.LZMAError, zlib.error)


@dataclass(frozen=True)
class Spelling:
    """What a file cannot always tell about itself."""

    encoding: str = "utf-8-sig"
    decimal: cells.Decimal | None = None
    sheet: str | int | None = None
    text_columns: Collection[str] = ()  # kept as written, so that id 01 is not id 1


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    after_empty: tuple[int, ...] = ()  # rows that follow a dropped row of empty cells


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
    if suffix in SPREADSHEETS:
        return _read_spreadsheet(path, spelling)
    if suffix in (".parquet", ".pq"):
        return Table(_read_parquet(path))
    if suffix == ".npy":
        return Table(_read_array(path))
    if suffix in (".edf", ".npz", ".mat", ".h5", ".hdf5", ".json", ".pkl", ".feather"):
        advice = "use dataset=edf" if suffix == ".edf" else "save it as CSV, Parquet, .npy or Excel"
        raise InputError(f"{path.name} is not in a table format that is read here: {advice}.")
    with _open(path) as stream:
        content = stream.read(limits.MAX_FILE_BYTES + 1)
    limits.require_file_size(path.name, len(content))
    return _read_text(content, spelling)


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


def _read_spreadsheet(path: Path, spelling: Spelling) -> Table:
    """A sheet goes through the text reader, which knows about titles and empty rows."""
    from python_calamine import CalamineError

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.require_file_size(path.name, sum(part.file_size for part in archive.filelist))
    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            names = [str(name) for name in book.sheet_names]
            sheet = names[0] if spelling.sheet is None else str(spelling.sheet)
            if sheet not in names:
                raise InputError(f"{path.name} has no sheet {sheet!r}: it has {', '.join(names)}.")
            grid = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
    except CalamineError as error:
        raise ValueError(str(error)) from None
    content = grid.to_csv(sep="\t", header=False, index=False).encode()
    table = _read_text(content, Spelling("utf-8", spelling.decimal, None, spelling.text_columns))
    note = f"Read the sheet {sheet!r}, one of {len(names)}; dataset.sheet picks another."
    return Table(table.frame, table.notes + (note,) * (len(names) > 1), table.after_empty)


def _read_text(content: bytes, spelling: Spelling) -> Table:
    layout = find_layout(_opening_lines(content, spelling.encoding))
    if not any(map(any, layout.sample)):
        return Table(pd.DataFrame())
    limits.require_width(len(layout.names))
    as_written = {name.casefold() for name in spelling.text_columns}
    numeric = [
        field for field in layout.numeric if layout.names[field].casefold() not in as_written
    ]
    sample = (row[field] for row in layout.sample for field in numeric if field < len(row))
    decimal = spelling.decimal or cells.decimal_mark(sample, layout.separator)
    text_fields = set(range(len(layout.names))) - set(numeric)
    frame = _parse(
        content,
        spelling.encoding,
        layout,
        decimal=decimal,
        dtype=dict.fromkeys(text_fields, str),
        na_values=dict.fromkeys(numeric, cells.MISSING)
        | dict.fromkeys(text_fields, frozenset([""])),
    )
    empty = frame.isna().all(axis=1).to_numpy(copy=True)
    if empty.any():  # a row of NaN is a missing observation, and only a blank one is nothing
        written = _parse(content, spelling.encoding, layout, dtype=str, na_filter=False)
        empty[empty] = written[empty].apply(cells.as_text).eq("").all(axis=1).to_numpy(dtype=bool)
    after_empty = np.unique(np.cumsum(~empty)[empty])
    frame = frame[~empty].reset_index(drop=True)
    n_footer = _footer_rows(frame)
    frame = frame.iloc[: len(frame) - n_footer].copy()
    for field, name in enumerate(layout.names):
        if frame[field].dtype.kind == "O" and name.casefold() not in as_written:
            frame[field] = _numbers_if_all(frame[field], decimal)
    frame.columns = [name or f"Unnamed: {field}" for field, name in enumerate(layout.names)]
    keep = [bool(name) or frame.iloc[:, i].notna().any() for i, name in enumerate(layout.names)]
    inside = tuple(int(row) for row in after_empty if 0 < row < len(frame))
    return Table(frame.loc[:, keep], _layout_notes(layout, n_footer), inside)


def _text_stream(content: bytes, encoding: str) -> IO[str]:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}.") from None


def _opening_lines(content: bytes, encoding: str) -> list[str]:
    lines, size = [], 0
    for line in islice(_text_stream(content, encoding), SAMPLE_LINES):
        lines.append(line)
        size += len(line)
        if size > SAMPLE_CHARACTERS and len(lines) >= 10:
            break
    if any("\0" in line for line in lines):
        raise UnicodeError
    return lines


def _parse(content: bytes, encoding: str, layout: Layout, **options: Any) -> pd.DataFrame:
    stream = _text_stream(content, encoding)
    for _ in range(layout.data_line):
        stream.readline()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                stream,
                sep=r"\s+" if layout.separator == " " else layout.separator,
                header=None,
                names=range(len(layout.names)),
                index_col=False,
                skipinitialspace=True,
                keep_default_na=False,
                **options,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        if "EOF inside string" in str(error):
            raise ValueError("a quotation mark is never closed") from None
        found = re.search(r"in line (\d+)", str(error))
        line = layout.data_line + (int(found[1]) if found else 1)
        raise ValueError(f"line {line} has more than {len(layout.names)} cells") from None


def _footer_rows(frame: pd.DataFrame) -> int:
    """Closing lines that hold words in their first cell and nothing else."""
    count = 0
    while frame.shape[1] > 1 and count < min(len(frame) - 1, 20):
        first, *rest = frame.iloc[-1 - count]
        if not (isinstance(first, str) and re.match(r"#|[^\W\d]{3}", first) and all(pd.isna(rest))):
            break
        count += 1
    return count


def _numbers_if_all(column: pd.Series, decimal: cells.Decimal) -> pd.Series:
    """Numbers; or, beside text, the numbers as plain ones, so that the text alone stands out."""
    opening = cells.as_text(column.head(SAMPLE_LINES))
    if opening.map(cells.is_text).all() and not opening.str.lower().isin(["true", "false"]).all():
        return column
    written = column
    if decimal == ",":  # in a long column, pandas has parsed some stretches already
        written = column.map(lambda x: str(x).replace(".", ",") if isinstance(x, float) else x)
    numbers, is_text = cells.parse_numbers(written, decimal)
    if is_text.any():  # a column may have come from elsewhere, with the other mark throughout
        other = cells.parse_numbers(column, "." if decimal == "," else ",")
        numbers, is_text = (numbers, is_text) if other[1].any() else other
    if not is_text.any():
        return numbers if numbers.notna().any() else column
    return column.astype(object).mask(numbers.notna(), numbers)


def _layout_notes(layout: Layout, n_footer: int) -> tuple[str, ...]:
    notes = []
    if layout.header_line is None:
        notes.append("The file has no header, so its columns are named x0, x1 and so on.")
    elif layout.header_line > 0 or layout.data_line > 1:
        notes.append(
            f"The header is line {layout.header_line + 1}, "
            f"and the data start at line {layout.data_line + 1}."
        )
    if n_footer:
        notes.append(f"Left out {n_footer} closing line(s) of text.")
    return tuple(notes)
