"""Finds a text table's separator, header and first row of data from its opening lines."""

import csv
from collections import Counter
from dataclasses import dataclass

from fantom_cli.data.reading.cells import is_number, is_text

SEPARATORS = ("\t", ";", "|", ",", " ")  # the first of two equally good ones is taken

Rows = list[list[str]]


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # one for each field of a data row; empty where the header has none
    header_line: int | None
    data_line: int  # lines before the data
    numeric: list[int]  # the fields that mostly hold numbers
    sample: Rows  # the opening rows of data


def find_layout(lines: list[str]) -> Layout:
    splits = {separator: _split(lines, separator) for separator in SEPARATORS}
    separator = max(splits, key=lambda candidate: _merit(splits[candidate], candidate))
    rows = splits[separator]
    width = _usual_width(rows)
    numeric = _numeric_fields(rows, width)
    header = _header_line(rows, numeric, width)
    if header is None:
        start = next((line for line, row in enumerate(rows) if _is_data(row, numeric)), 0)
        return Layout(
            separator, [f"x{i}" for i in range(width)], None, start, numeric, rows[start:]
        )
    names, start = rows[header], header + 1
    while start < len(rows) and numeric and _is_units(rows[start], numeric):
        start += 1
    names = [names[0].removeprefix("# "), *names[1:]]  # as numpy.savetxt writes a header
    if separator == " " and names[0] == "#":
        names = names[1:]
    if len(names) == width - 1 and any(len(row) == width and row[-1] for row in rows[start:]):
        names = ["", *names]  # row labels without a header, as R writes them
    names += [""] * (width - len(names))
    return Layout(separator, names, header, start, numeric, rows[start:])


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


def _merit(rows: Rows, separator: str) -> tuple[int, bool]:
    width = _usual_width(rows)
    regular = [row for row in rows if len(row) == width]
    # Spaces also occur inside cells, so they count only where they leave no other separator.
    if separator == " " and any(";" in cell or cell.count(",") > 1 for cell in _cells(rows[-1:])):
        return 0, False
    return sum(map(is_number, _cells(regular))), width > 1 and separator != " "


def _cells(rows: Rows) -> list[str]:
    return [cell for row in rows for cell in row]


def _usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in reversed(rows) if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _numeric_fields(rows: Rows, width: int) -> list[int]:
    body = [row for row in rows if len(row) == width and any(map(is_number, row))]
    return [
        field
        for field, cells in enumerate(zip(*body, strict=True))
        if sum(map(is_number, cells)) > sum(map(is_text, cells))
    ]


def _fields(row: list[str], fields: list[int]) -> list[str]:
    return [row[field] for field in fields if field < len(row)]


def _is_data(row: list[str], numeric: list[int]) -> bool:
    cells = _fields(row, numeric)
    return 2 * sum(map(is_number, cells)) > len(numeric) and not any(map(is_text, cells))


def _is_units(row: list[str], numeric: list[int]) -> bool:
    cells = _fields(row, numeric)
    if set(row) <= {"", "-"}:
        return True
    return any(map(is_text, cells)) and not any(map(is_number, cells))


def _header_line(rows: Rows, numeric: list[int], width: int) -> int | None:
    """The fullest line of words above the data; None when the table starts with numbers."""
    first = next((line for line, row in enumerate(rows) if _is_data(row, numeric)), len(rows))
    filled = {
        line: sum(map(bool, row))
        for line, row in enumerate(rows[:first])
        if 2 * sum(map(bool, row)) >= width
        and len(row) >= width - 1
        and any(map(is_text, _fields(row, numeric) or row))
    }
    if filled:
        fullest = [line for line, count in filled.items() if count == max(filled.values())]
        # Of equally full lines, a title has a blank line after it, and units follow the header.
        blank = max((line for line in range(fullest[-1]) if not any(rows[line])), default=-1)
        return next(line for line in fullest if line > blank)
    return first if first < len(rows) and _numbers_are_names(rows[first:], numeric) else None


def _numbers_are_names(rows: Rows, numeric: list[int]) -> bool:
    """A header such as 0,1,2, or such as date,400,500 above dates."""
    cells = [cell for cell in rows[0] if cell]
    if len(cells) > 1 and any(cells == [str(i + k) for i in range(len(cells))] for k in (0, 1)):
        return True
    below = rows[-1][0] if rows[-1] else ""
    return 0 not in numeric and rows[0][0].isalpha() and below[:1].isdigit()
