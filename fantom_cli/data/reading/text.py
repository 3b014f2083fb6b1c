"""Reads delimited text or a sheet's cells as a table, without what stands above and below it."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError, require_between
from fantom_cli.data.reading import cells, limits
from fantom_cli.data.reading.cells import Decimal, as_text
from fantom_cli.data.reading.layout import SEPARATORS, Layout, find_layout, split_lines

SAMPLE_LINES = 300
SAMPLE_CHARACTERS = 300_000  # of a wide table, fewer lines are sampled, but at least 10
MOST_FOOTER_LINES = 20
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|mean|average|avg|min|max)(imum)?:?")


def require_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}.") from None


@dataclass(frozen=True)
class Spelling:
    """What a file cannot always tell about itself."""

    encoding: str = "utf-8-sig"
    decimal: Decimal | None = None
    sheet: str | int | None = None
    text_columns: Collection[object] = ()  # kept as written, so that id 01 is not id 1
    separator: str | None = None
    header_row: int | None = None  # the line with the names, from 1; 0 where there is none
    trusts_points: bool = False  # 1.020 beside 975 is not asked about

    def __post_init__(self) -> None:
        require_between(self, 0, limits.MAX_ROWS, "header_row")
        require_encoding(self.encoding)

    @classmethod
    def of(cls, settings: Any, *text_columns: object) -> "Spelling":
        """From a data set's settings of the same names."""
        names = ("encoding", "decimal", "sheet", "separator", "header_row")
        return cls(text_columns=text_columns, **{name: getattr(settings, name) for name in names})

    def keeps_text(self, name: str) -> bool:
        return name.casefold() in (str(c).casefold() for c in self.text_columns if c is not None)


class Table(NamedTuple):
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    after_empty: tuple[int, ...] = ()  # rows that follow a dropped row of empty cells


def read_text(content: bytes, spelling: Spelling) -> Table:
    above = max((spelling.header_row or 0) - 1, 0)
    lines = list(islice(_lines(content, spelling.encoding, above), SAMPLE_LINES))
    if any("\0" in line for line in lines):
        raise UnicodeError
    n_lines = max(10, int((np.cumsum([*map(len, lines)]) <= SAMPLE_CHARACTERS).sum()))
    rows, separator = split_lines(["\n"] * above + lines[:n_lines], spelling.separator)
    layout = find_layout(rows, separator, spelling.header_row)
    numeric = _numeric_fields(layout, spelling)
    parse = partial(_parse, content, spelling.encoding, layout)
    opening = [row[field] for row in layout.sample for field in numeric if field < len(row)]
    decimal = spelling.decimal or cells.voted_mark([pd.Series(opening, dtype="string")])
    frame = parse(numeric, decimal or ".")
    if not decimal:  # the opening leaves the decimal mark open, so the whole file decides
        trusted = spelling.trusts_points or separator == ","
        unsure = [f for f in numeric if frame[f].dtype.kind in ("O" if trusted else "Of")]
        written = parse([]) if unsure else frame
        columns = [as_text(written[field].drop_duplicates()) for field in unsure]
        decimal = cells.decimal_mark(columns, separator, trusted)
        frame = frame if decimal == "." else parse(numeric, decimal)
    empty = frame.isna().all(axis=1)
    if empty.any():  # a row of NaN is a missing observation, and only a blank one is dropped
        empty &= parse([]).isna().all(axis=1)
    return _as_table(frame, empty, layout, spelling, decimal)


def read_grid(grid: pd.DataFrame, spelling: Spelling) -> Table:
    """A sheet's numbers stay as they are. Any other cell becomes text, and a date ISO text."""
    opening = grid.head((spelling.header_row or 0) + SAMPLE_LINES).to_numpy().tolist()
    rows = [[str(cell).strip() for cell in row] for row in opening]
    layout = find_layout(rows, "", spelling.header_row)
    numeric, frame = _numeric_fields(layout, spelling), grid.mask(grid == "")[layout.data_line :]
    frame = frame.reset_index(drop=True).apply(
        lambda c: c.infer_objects() if c.name in numeric else c.map(str, na_action="ignore")
    )
    typed = [as_text(frame[field][frame[field].map(type).eq(str)]) for field in numeric]
    decimal = spelling.decimal or cells.decimal_mark(typed, "", trusts_points=True)
    return _as_table(frame, frame.isna().all(axis=1), layout, spelling, decimal)


def _numeric_fields(layout: Layout, spelling: Spelling) -> list[int]:
    if not any(map(any, layout.sample)):
        raise pd.errors.EmptyDataError
    limits.require_width(len(layout.names))
    return [field for field in layout.numeric if not spelling.keeps_text(layout.names[field])]


def _lines(content: bytes, encoding: str, skipped: int) -> IO[str]:
    stream = io.TextIOWrapper(io.BytesIO(content), encoding)
    for _ in range(skipped):
        stream.readline()
    return stream


def _parse(
    content: bytes, encoding: str, layout: Layout, numeric: list[int], decimal: Decimal = "."
) -> pd.DataFrame:
    """The rows below the header. The fields that are not `numeric` stay text."""
    fields = range(len(layout.names))
    text = dict.fromkeys(set(fields) - set(numeric), str)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                _lines(content, encoding, layout.data_line),
                sep=r"\s+" if layout.separator == " " else layout.separator,
                names=fields,
                index_col=False,
                skipinitialspace=True,
                dtype=text,
                decimal=decimal,
                keep_default_na=False,
                na_values={field: [""] if field in text else cells.MISSING for field in fields},
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning):
        raise ValueError(_first_fault(_lines(content, encoding, 0), layout)) from None


def _first_fault(stream: IO[str], layout: Layout) -> str:
    """pandas has one exception for both faults, and does not always give the line."""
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


def _as_table(
    frame: pd.DataFrame, empty: pd.Series, layout: Layout, spelling: Spelling, decimal: Decimal
) -> Table:
    """Names the columns, and drops the `empty` rows, repeated headers and a footer."""
    named = {field: name for field, name in enumerate(layout.names) if name}
    if named and all(dtype.kind == "O" for dtype in frame.dtypes):  # a logger may restart
        empty = empty | np.all([frame[field] == name for field, name in named.items()], axis=0)
    frame = frame[~empty].reset_index(drop=True) if empty.any() else frame
    n_footer = _count_footer(frame)
    frame = frame.iloc[: len(frame) - n_footer]
    for field, name in enumerate(layout.names):
        if frame[field].dtype.kind == "O" and not spelling.keeps_text(name):
            frame[field] = _with_numbers(frame[field], decimal)
    frame = frame[[field for field in frame if field in named or frame[field].count()]]
    frame.columns = [named.get(field, f"Unnamed: {field}") for field in frame]
    after_empty = [row for row in (~empty).cumsum()[empty].unique() if 0 < row < len(frame)]
    return Table(frame, tuple(_notes(layout, decimal, n_footer)), tuple(map(int, after_empty)))


def _count_footer(frame: pd.DataFrame) -> int:
    """Closing lines that hold words in their first cell and nothing else, or that sum up."""
    count = 0
    while frame.shape[1] > 1 and count < min(len(frame) - 1, MOST_FOOTER_LINES):
        first, *rest = frame.iloc[-1 - count]
        words = first if isinstance(first, str) else ""
        remark = re.match(r"#|[^\W\d]{3}|```", words) and all(pd.isna(rest))
        # In a column of labels, "mean" may be a label.
        summary = _SUMMARY.fullmatch(words.strip()) and re.search(r"\d", str(frame.iloc[0, 0]))
        if not (remark or summary):
            break
        count += 1
    return count


def _with_numbers(column: pd.Series, decimal: Decimal) -> pd.Series:
    """Parses the numbers in a column that pandas left as text. Other text stays, to be named."""
    opening = as_text(column.head(SAMPLE_LINES))
    if opening.map(cells.is_text).all() and not opening.str.lower().isin(["true", "false"]).all():
        return column
    is_parsed = column.map(type).eq(float)  # by a spreadsheet, or in other chunks of a long file
    written = as_text(column[~is_parsed])
    # A column may have come from elsewhere, with the other mark throughout.
    numbers, is_text = cells.parse_numbers(written, cells.voted_mark([written]) or decimal)
    numbers = pd.concat([numbers, column[is_parsed].astype(float)]).sort_index()
    if is_text.any():
        return column.astype(object).mask(numbers.notna(), numbers)
    return numbers if numbers.count() else column


def _notes(layout: Layout, decimal: Decimal, n_footer: int) -> Iterator[str]:
    """Tells each guess as the setting that overrides it."""
    words = {sign: word for word, sign in SEPARATORS.items()}
    separator, header = words.get(layout.separator, repr(layout.separator)), layout.header_row
    of_text = f"dataset.separator={separator}, dataset.decimal={decimal!r}, "
    yield f"Read with {of_text if layout.separator else ''}dataset.header_row={header}."
    if not header:
        yield "The file has no header, so its columns are named x0, x1 and so on."
    elif layout.data_line > 1:
        yield f"The header is line {header}, and the data start at line {layout.data_line + 1}."
    if n_footer:
        yield f"Left out {n_footer} closing line(s) of text or totals."
