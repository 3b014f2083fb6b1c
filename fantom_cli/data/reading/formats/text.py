"""Reads a table of text, with whatever stands above and below it."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO, Any

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError, require_between
from fantom_cli.data.reading import cells, limits
from fantom_cli.data.reading.formats.layout import NO_HEADER, SEPARATORS, Layout, find_layout

SAMPLE_LINES = 300
SAMPLE_CHARACTERS = 300_000
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|mean|average|avg|min|max)(imum)?:?")


@dataclass(frozen=True)
class Spelling:
    """What a file cannot always tell about itself."""

    encoding: str = "utf-8-sig"
    decimal: cells.Decimal | None = None
    sheet: str | int | None = None
    text_columns: Collection[str] = ()  # kept as written, so that id 01 is not id 1
    separator: str | None = None
    header_row: int | None = None  # the line with the names, from 1; 0 where there is none
    trusts_points: bool = False  # 1.020 beside 975 is not asked about

    def __post_init__(self) -> None:
        require_between(self, NO_HEADER, limits.MAX_ROWS, "header_row")


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    after_empty: tuple[int, ...] = ()  # rows that follow a dropped row of empty cells


def read_text(content: bytes, spelling: Spelling) -> Table:
    lines = _opening_lines(content, spelling.encoding, spelling.header_row or 0)
    layout = find_layout(lines, spelling.separator, spelling.header_row)
    if not any(map(any, layout.sample)):
        return Table(pd.DataFrame())
    frame, decimal = _parse_numbers(content, spelling, layout, numeric_fields(layout, spelling))
    empty = frame.isna().all(axis=1).to_numpy(copy=True)
    if empty.any():  # a row of NaN is a missing observation, and only a blank one is nothing
        written = _parse(content, spelling.encoding, layout, dtype=str, na_filter=False)
        empty[empty] = written[empty].apply(cells.as_text).eq("").all(axis=1).to_numpy(dtype=bool)
    return as_table(frame, empty, layout, spelling, decimal)


def numeric_fields(layout: Layout, spelling: Spelling) -> list[int]:
    limits.require_width(len(layout.names))
    as_written = {name.casefold() for name in spelling.text_columns}
    return [field for field in layout.numeric if layout.names[field].casefold() not in as_written]


def as_table(
    frame: pd.DataFrame,
    empty: np.ndarray,
    layout: Layout,
    spelling: Spelling,
    decimal: cells.Decimal,
) -> Table:
    """`frame` has the cells below the header, and `empty` (rows,) marks its blank rows."""
    as_written = {name.casefold() for name in spelling.text_columns}
    empty = empty | _repeated_headers(frame, layout.names)
    after_empty = np.unique(np.cumsum(~empty)[empty])
    frame = frame[~empty].reset_index(drop=True) if empty.any() else frame
    n_footer = _footer_rows(frame)
    frame = frame.iloc[: len(frame) - n_footer]
    for field, name in enumerate(layout.names):
        if frame[field].dtype.kind == "O" and name.casefold() not in as_written:
            frame[field] = _numbers_if_all(frame[field], decimal)
    frame.columns = [name or f"Unnamed: {field}" for field, name in enumerate(layout.names)]
    keep = [bool(name) or frame.iloc[:, i].notna().any() for i, name in enumerate(layout.names)]
    inside = tuple(int(row) for row in after_empty if 0 < row < len(frame))
    notes = _layout_notes(layout, decimal, n_footer)
    return Table(frame.loc[:, keep], notes, inside)


def _parse_numbers(
    content: bytes, spelling: Spelling, layout: Layout, numeric: list[int]
) -> tuple[pd.DataFrame, cells.Decimal]:
    """With one decimal mark for the file. Where its opening leaves that open, all of it votes."""
    text_fields = set(range(len(layout.names))) - set(numeric)
    parse = partial(
        _parse,
        content,
        spelling.encoding,
        layout,
        dtype=dict.fromkeys(text_fields, str),
        na_values=dict.fromkeys(numeric, cells.MISSING)
        | dict.fromkeys(text_fields, frozenset([""])),
    )
    opening = [row[field] for row in layout.sample for field in numeric if field < len(row)]
    decimal = spelling.decimal or cells.voted_mark([pd.Series(opening, dtype="string")])
    frame = parse(decimal=decimal or ".")
    if decimal:
        return frame, decimal
    trusted = spelling.trusts_points or layout.separator == ","
    unsettled = [
        field
        for field in numeric
        if frame[field].dtype.kind == "O" or (not trusted and (frame[field] % 1 > 0).any())
    ]
    if not unsettled:
        return frame, "."
    written = _parse(content, spelling.encoding, layout, dtype=str, usecols=unsettled)
    columns = [cells.as_text(written[field].drop_duplicates()) for field in unsettled]
    decimal = cells.voted_mark(columns) or cells.unvoted_mark(columns, layout.separator, trusted)
    return (frame if decimal == "." else parse(decimal=decimal)), decimal


def _text_stream(content: bytes, encoding: str) -> IO[str]:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}.") from None


def _opening_lines(content: bytes, encoding: str, above: int) -> list[str]:
    lines, size = [], 0
    for line in islice(_text_stream(content, encoding), above + SAMPLE_LINES):
        lines.append(line)
        size += len(line)
        if size > SAMPLE_CHARACTERS and len(lines) >= above + 10:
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
    except (pd.errors.ParserError, pd.errors.ParserWarning):
        raise ValueError(_first_fault(_text_stream(content, encoding), layout)) from None


def _first_fault(stream: IO[str], layout: Layout) -> str:
    """pandas has one exception for both faults, and counts its lines from the data's first."""
    lines: Iterable[str] = islice(stream, layout.data_line, None)
    if layout.separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    width, padded = len(layout.names), None
    with suppress(csv.Error):  # an endless cell
        for row in reader:
            padded = len(row) > width and not row[-1] if padded is None else padded
            if any(row[width:]) or len(row) > width + padded:
                return (
                    f"line {layout.data_line + reader.line_num} has more than {width} cells; "
                    "correct it, or set dataset.separator or dataset.header_row"
                )
    return "a quotation mark is never closed"


def _repeated_headers(frame: pd.DataFrame, names: list[str]) -> np.ndarray:
    """A logger writes its header anew when it restarts, and so do files that are joined."""
    same = np.full(len(frame), all(dtype.kind == "O" for dtype in frame.dtypes))
    for field, name in enumerate(names):
        if name and same.any():
            same &= (frame[field] == name).to_numpy(dtype=bool)
    return same


def _footer_rows(frame: pd.DataFrame) -> int:
    """Closing lines that hold words in their first cell and nothing else, or that sum up."""
    count = 0
    while frame.shape[1] > 1 and count < min(len(frame) - 1, 20):
        first, *rest = frame.iloc[-1 - count]
        words = first if isinstance(first, str) else ""
        remark = re.match(r"#|[^\W\d]{3}|```", words) and all(pd.isna(rest))
        # In a column of labels, "mean" may be one.
        summary = _SUMMARY.fullmatch(words.strip()) and re.search(r"\d", str(frame.iloc[0, 0]))
        if not (remark or summary):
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
    # A column may have come from elsewhere, with the other mark throughout.
    own_mark = cells.voted_mark([cells.as_text(written)]) or decimal
    numbers, is_text = cells.parse_numbers(written, own_mark)
    if not is_text.any():
        return numbers if numbers.notna().any() else column
    return column.astype(object).mask(numbers.notna(), numbers)


def _layout_notes(layout: Layout, decimal: cells.Decimal, n_footer: int) -> tuple[str, ...]:
    """Each guess, as the setting that overrides it. A sheet has no separator."""
    line = layout.header_line
    guesses = [f"header_row={NO_HEADER if line is None else line + 1}"]
    if layout.separator:
        words = {sign: word for word, sign in SEPARATORS.items()}
        separator = words.get(layout.separator, repr(layout.separator))
        guesses = [f"separator={separator}", f"decimal={decimal!r}", *guesses]
    notes = [f"Read with {', '.join(f'dataset.{guess}' for guess in guesses)}."]
    if line is None:
        notes.append("The file has no header, so its columns are named x0, x1 and so on.")
    elif line > 0 or layout.data_line > 1:
        notes.append(
            f"The header is line {line + 1}, and the data start at line {layout.data_line + 1}."
        )
    if n_footer:
        notes.append(f"Left out {n_footer} closing line(s) of text or totals.")
    return tuple(notes)
