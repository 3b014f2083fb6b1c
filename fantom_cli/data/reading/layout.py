"""Finds a table's separator, header and first row of data from its opening lines."""

import csv
import re
from collections import Counter
from itertools import chain, pairwise
from typing import NamedTuple

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading.cells import MISSING, is_number, is_text

# Of two equally good separators, the first is taken.
SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
MOST_FACT_LINES = 10  # of a small table of facts, such as a site's position, above the real one
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°^µ²³].*|\w{1,4}/\w{1,4}|-|1|deg ?\w*|(?i:sec|min|ohm|rpm|ppm|ppb|psi|utc)"
    r"|[mcdhkMun]?(?:s|m|g|l|L|V|A|W|Wh|Pa|N|Nm|J|Hz|bar)|[CFKh]"
)

Row = list[str]


class Layout(NamedTuple):
    separator: str  # empty for a spreadsheet
    names: list[str]  # one for each field of a data row; empty where the header has none
    header_row: int  # counted from 1; 0 where there is no header
    data_line: int  # the number of lines above the data
    numeric: list[int]  # the fields that mostly hold numbers
    sample: list[Row]  # the opening rows of data


def split_lines(lines: list[str], separator: str | None) -> tuple[list[Row], str]:
    """The cells of each line, and the separator. Without one, the best is found."""
    choices = list(SEPARATORS.values())
    if separator is not None:
        choices = [sign := (SEPARATORS | {"\\t": "\t"}).get(separator.lower(), separator)]
        if len(sign) != 1 or sign in '"\r\n' or not sign.isascii():
            raise InputError(
                f"dataset.separator is {separator!r}: give one sign, or {', '.join(SEPARATORS)}."
            )
    return max(((_split(lines, sign), sign) for sign in choices), key=lambda both: _merit(*both))


def _split(lines: list[str], separator: str) -> list[Row]:
    """One row a line. A quoted cell that runs over several lines leaves empty rows after it."""
    lines = [line.strip() + "\n" for line in lines] if separator == " " else lines
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), []
    try:
        for row in reader:
            rows.append([cell.strip() for cell in row])
            rows += [[]] * (reader.line_num - len(rows))
    except csv.Error:  # an endless cell: this is not the separator
        return []
    return rows


def _merit(rows: list[Row], separator: str) -> tuple[int, int]:
    """The count of numbers that a separator sets apart, and a rank that settles a tie."""
    width = _usual_width(rows)
    regular = [row for row in rows if len(row) == width]
    numbers = sum(map(is_number, chain(*regular)))
    if separator != " " or width < 2:
        return numbers, width > 1
    # Spaces also occur inside cells, so they count only where they leave no other separator.
    if any(re.search(r"[;|\t]|,.*,", cell) for cell in rows[-1]):
        return 0, 0
    decimal_commas = any(re.fullmatch(r"-?\d+,\d+", cell) for cell in regular[-1])
    return numbers, 2 if decimal_commas and not any(c.endswith(",") for c in regular[-1]) else 0


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_layout(rows: list[Row], separator: str, header_row: int | None) -> Layout:
    """`header_row` is the user's setting. Where it is None, the header is found."""
    if header_row:
        if header_row > len(rows) or not any(rows[header_row - 1]):
            raise InputError(
                f"dataset.header_row is {header_row}, but that line is empty or absent."
            )
        rows = [row if line >= header_row else [] for line, row in enumerate(rows, start=1)]
    opening = _Opening(rows)
    start = header_row = opening.find_header() + 1 if header_row is None else header_row
    if not header_row:
        start = min(opening.data_lines, default=0)
        names = [f"x{field}" for field in range(opening.width)]
        return Layout(separator, names, 0, start, opening.numeric, rows[start:])
    while start < len(rows) and opening.numeric and opening.is_remark(rows[start]):
        start += 1
    names, width = opening.names(header_row - 1, start), opening.width
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes a header
    if separator == " " and names[0] == "#":
        names = names[1:]
    if len(names) == width - 1 and any(len(row) == width and row[-1] for row in rows[start:]):
        names = ["", *names]  # row labels without a header, as R writes them
    names += [""] * (width - len(names))
    return Layout(separator, names, header_row, start, opening.numeric, rows[start:])


class _Opening:
    """Tells titles, names, units and data apart, by what a usual row of data looks like."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows, self.width = rows, _usual_width(rows)
        self.numeric: list[int] = []
        self.dated: list[int] = []  # the other fields that always hold digits, as stamps do
        full = [row for row in rows if len(row) == self.width and any(map(is_number, row))]
        for field, cells in enumerate(zip(*full, strict=True)):
            if sum(map(is_number, cells)) > sum(map(is_text, cells)):
                self.numeric.append(field)
            elif all(re.search(r"\d\d|\d[-/.:]\d", cell) for cell in cells[len(cells) // 2 :][:20]):
                self.dated.append(field)
        self.data_lines = [line for line, row in enumerate(rows) if self._is_data(row)]

    def _is_data(self, row: Row) -> bool:
        cells = _pick(row, self.numeric)
        mostly_numbers = 2 * sum(map(is_number, cells)) > len(self.numeric)
        return mostly_numbers and not any(map(is_text, cells)) and not self._lacks_stamp(row)

    def _lacks_stamp(self, row: Row) -> bool:
        return any(c not in MISSING and not re.search(r"\d", c) for c in _pick(row, self.dated))

    def is_remark(self, row: Row) -> bool:
        """Whether a line below the names is no data. Among units, 1 marks a column without one."""
        if set(row) <= {"", "-"} or self._lacks_stamp(row):
            return True
        cells = _pick(row, self.numeric)
        words, numbers = list(filter(is_text, cells)), set(filter(is_number, cells))
        has_stamp = any(re.search(r"\d\d", cell) for cell in _pick(row, self.dated))
        if not words or (has_stamp and (numbers or len(self.numeric) == 1)):
            return False
        return numbers <= {"1"} or (len(words) > 1 and any(map(_UNIT.fullmatch, words)))

    def _is_units(self, line: int) -> bool:
        """Columns may be called V and A, so units need a line of names right above them."""
        cells, above = list(filter(None, self.rows[line])), self.rows[line - 1] if line else []
        named = sum(map(is_text, above)) >= len(cells) - 1 and not any(map(is_number, above))
        n_units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
        return named and len(above) >= len(cells) and 2 * n_units > len(cells)

    def _could_be_names(self, row: Row) -> bool:
        wide = 2 * sum(map(bool, row)) >= self.width and len(row) >= self.width - 1
        worded = any(map(is_text, _pick(row, self.numeric) or row)) or self._lacks_stamp(row)
        return wide and worded

    def _first_data_line(self) -> int:
        """A blank line and a new header show that the numbers above were a table of facts."""
        for before, line in pairwise(self.data_lines[: MOST_FACT_LINES + 1]):
            between = self.rows[before + 1 : line]
            if not all(map(any, between)) and max(map(_count_words, between)) >= self.width:
                return line
        return min(self.data_lines, default=len(self.rows))

    def find_header(self) -> int:
        """The line above the data that best tells the columns apart; -1 if there is none."""
        rows, first, width = self.rows, self._first_data_line(), self.width
        lines = [n for n in range(first) if self._could_be_names(rows[n]) and not self._is_units(n)]
        if not lines:
            cells = list(filter(None, chain(*rows[first : first + 1])))
            counts = ([str(start + field) for field in range(len(cells))] for start in (0, 1))
            return first if len(cells) > 1 and cells in counts else -1  # a header such as 0,1,2
        # A line that is too wide may name an empty last column. With numbers, it is a logger's.
        fitting = [n for n in lines if not (any(rows[n][width:]) and any(map(is_number, rows[n])))]
        words = {line: _count_words(rows[line]) for line in fitting or lines}
        merit = {line: count if count <= width else width - 0.5 for line, count in words.items()}
        best = [line for line in merit if merit[line] == max(merit.values())]
        # Of equally good lines, a title has a blank line after it, and remarks follow the names.
        blank = max((line for line in range(best[-1]) if not any(rows[line])), default=-1)
        return next(line for line in best if line > blank)

    def names(self, header: int, start: int) -> Row:
        """The header's cells. Where they repeat, a neighbouring line above `start` is added."""
        rows = self.rows
        others = [n for n in (header - 1, header + 1) if 0 <= n < start and not self._is_units(n)]
        options = [list(rows[header]), *(self._joined(header, other) for other in others)]
        distinct = (row for row in options if _all_differ(_pick(row, self.numeric)))
        names, last = next(distinct, options[0]), rows[start - 1]
        # Under several lines of names, pandas gives the name of the index a line of its own.
        same_width = len(last) == len(names) == self.width > 1
        if start - 1 > header and same_width and last[0][:1].isalpha() and not any(last[1:]):
            names[0] = last[0]
        return names

    def _joined(self, header: int, other: int) -> Row:
        """A merged cell of the upper line stands only above its first column."""
        names, group = list(self.rows[header]), ""
        upper, lower = (self.rows[line][: len(names)] for line in sorted((header, other)))
        for field, (above, below) in enumerate(zip(upper, lower, strict=False)):
            group = above or group
            if field in self.numeric:
                names[field] = f"{group} {below}".strip()
        return names


def _pick(row: Row, fields: list[int]) -> Row:
    return [row[field] for field in fields if field < len(row)]


def _all_differ(cells: Row) -> bool:
    return len(set(cells)) == len(cells)


def _count_words(row: Row) -> int:
    return len({cell for cell in row if cell and not is_number(cell)})
