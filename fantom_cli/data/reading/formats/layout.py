"""Finds a text table's separator, header and first row of data from its opening lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading.cells import is_number, is_text
from fantom_cli.data.reading.formats.header import Body, Rows, column_names, find_header

# The first of two equally good ones is taken.
SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
NO_HEADER = 0  # as `header_row`, which counts lines from 1


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # one for each field of a data row; empty where the header has none
    header_line: int | None
    data_line: int  # lines before the data
    numeric: list[int]  # the fields that mostly hold numbers
    sample: Rows  # the opening rows of data


def find_layout(lines: list[str], separator: str | None, header_row: int | None) -> Layout:
    """`separator` and `header_row` are the user's, and are found where they are None."""
    above = max((header_row or 0) - 1, 0)
    lines = ["\n"] * above + lines[above:]
    choices = SEPARATORS.values() if separator is None else [_character(separator)]
    splits = {choice: _split(lines, choice) for choice in choices}
    separator = max(splits, key=lambda candidate: _merit(splits[candidate], candidate))
    return layout_of(splits[separator], separator, header_row)


def layout_of(rows: Rows, separator: str, header_row: int | None) -> Layout:
    """From the cells of the opening lines."""
    above = max((header_row or 0) - 1, 0)
    rows = [[]] * above + rows[above:]
    body = _body(rows)
    header = find_header(rows, body) if header_row is None else above if header_row else None
    if header_row and not any(_cells(rows[above : above + 1])):
        raise InputError(f"dataset.header_row is {header_row}, but that line is empty or absent.")
    if header is None:
        start = next((line for line, row in enumerate(rows) if body.is_data(row)), 0)
        names = [f"x{i}" for i in range(body.width)]
        return Layout(separator, names, None, start, body.numeric, rows[start:])
    start = header + 1
    while start < len(rows) and body.numeric and body.is_remark(rows[start]):
        start += 1
    names = column_names(rows, header, start, body)
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes a header
    if separator == " " and names[0] == "#":
        names = names[1:]
    width = body.width
    if len(names) == width - 1 and any(len(row) == width and row[-1] for row in rows[start:]):
        names = ["", *names]  # row labels without a header, as R writes them
    names += [""] * (width - len(names))
    return Layout(separator, names, header, start, body.numeric, rows[start:])


def _character(separator: str) -> str:
    character = (SEPARATORS | {"\\t": "\t"}).get(separator.lower(), separator)
    if len(character) != 1 or character in '"\r\n' or not character.isascii():
        raise InputError(
            f"dataset.separator is {separator!r}: give one sign, or {', '.join(SEPARATORS)}."
        )
    return character


def _split(lines: list[str], separator: str) -> Rows:
    """One row a line. A quoted cell that runs over several lines leaves empty rows after it."""
    reader = csv.reader(
        (line.strip() + "\n" if separator == " " else line for line in lines),
        delimiter=separator,
        skipinitialspace=True,
    )
    rows: Rows = []
    try:
        for row in reader:
            rows.append([cell.strip() for cell in row])
            rows += [[]] * (reader.line_num - len(rows))
    except csv.Error:  # an endless cell: this is not the separator
        return []
    return rows


def _merit(rows: Rows, separator: str) -> tuple[int, int]:
    width = _usual_width(rows)
    regular = [row for row in rows if len(row) == width]
    numbers, last = sum(map(is_number, _cells(regular))), _cells(regular[-1:])
    if separator != " ":
        return numbers, width > 1
    # Spaces also occur inside cells, so they count only where they leave no other separator.
    if any(re.search(r"[;|\t]|,.*,", cell) for cell in _cells(rows[-1:])):
        return 0, 0
    decimal_commas = width > 1 and any(re.fullmatch(r"-?\d+,\d+", cell) for cell in last)
    return numbers, 2 * (decimal_commas and not any(cell.endswith(",") for cell in last))


def _cells(rows: Rows) -> list[str]:
    return [cell for row in rows for cell in row]


def _usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in reversed(rows) if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _body(rows: Rows) -> Body:
    width = _usual_width(rows)
    full = [row for row in rows if len(row) == width and any(map(is_number, row))]
    numeric, stamped = [], []
    for field, cells in enumerate(zip(*full, strict=True)):
        if sum(map(is_number, cells)) > sum(map(is_text, cells)):
            numeric.append(field)
        elif all(re.search(r"\d\d|\d[-/.:]\d", cell) for cell in cells[len(cells) // 2 :][:20]):
            stamped.append(field)
    return Body(width, numeric, stamped)
