"""Tells the lines above a table's data apart: titles, names and units."""

import re
from dataclasses import dataclass

from fantom_cli.data.reading.cells import MISSING, is_number, is_text

Rows = list[list[str]]

MOST_FACT_LINES = 10  # of a small table of facts, such as a site's position, above the real one
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°^µ²³].*|\w{1,4}/\w{1,4}|-|1|deg ?\w*|(?i:sec|min|ohm|rpm|ppm|ppb|psi|utc)"
    r"|[mcdhkMun]?(?:s|m|g|l|L|V|A|W|Wh|Pa|N|Nm|J|Hz|bar)|[CFKh]"
)


@dataclass(frozen=True)
class Body:
    """What a row of data looks like."""

    width: int
    numeric: list[int]  # the fields that mostly hold numbers
    stamped: list[int]  # the others that always hold a digit, as dates do

    def numbers_of(self, row: list[str]) -> list[str]:
        return [row[field] for field in self.numeric if field < len(row)]

    def lacks_stamp(self, row: list[str]) -> bool:
        cells = (row[field] for field in self.stamped if field < len(row))
        return any(cell not in MISSING and not re.search(r"\d", cell) for cell in cells)

    def is_data(self, row: list[str]) -> bool:
        cells = self.numbers_of(row)
        mostly_numbers = 2 * sum(map(is_number, cells)) > len(self.numeric)
        return mostly_numbers and not any(map(is_text, cells)) and not self.lacks_stamp(row)

    def is_remark(self, row: list[str]) -> bool:
        """A line between names and data. In a line of units, 1 marks a column that has none."""
        cells = self.numbers_of(row)
        if set(row) <= {"", "-"} or self.lacks_stamp(row):
            return True
        words = list(filter(is_text, cells))
        units = len(words) > 1 and any(map(_UNIT.fullmatch, words))
        unnumbered = set(filter(is_number, cells)) <= {"1"}
        return bool(words) and (units or unnumbered) and not self._is_record(row)

    def _is_record(self, row: list[str]) -> bool:
        dated = any(re.search(r"\d\d", row[field]) for field in self.stamped if field < len(row))
        return dated and (len(self.numeric) == 1 or any(map(is_number, self.numbers_of(row))))


def find_header(rows: Rows, body: Body) -> int | None:
    """The line above the data that best tells the columns apart; None if they have no names."""
    first = _first_data_line(rows, body)
    worded = [line for line in range(first) if _could_be_names(rows[line], body)]
    fitting = [line for line in worded if not any(rows[line][body.width :])] or worded
    # A last column may be named and never filled.
    fitting += [
        line for line in worded if line not in fitting and not any(map(is_number, rows[line]))
    ]
    told = {
        line: _distinct_words(rows[line]) for line in sorted(fitting) if not _is_units(rows, line)
    }
    if not told:
        return first if first < len(rows) and _numbers_are_names(rows[first:], body) else None
    merit = {
        line: min(count, body.width) - (count > body.width) / 2 for line, count in told.items()
    }
    best = [line for line in merit if merit[line] == max(merit.values())]
    # Of equally good lines, a title has a blank line after it, and remarks follow the names.
    blank = max((line for line in range(best[-1]) if not any(rows[line])), default=-1)
    return next(line for line in best if line > blank)


def _first_data_line(rows: Rows, body: Body) -> int:
    data = [line for line, row in enumerate(rows) if body.is_data(row)]
    for line in data[1 : MOST_FACT_LINES + 1]:
        between = rows[data[data.index(line) - 1] + 1 : line]
        if not all(map(any, between)) and any(_distinct_words(r) >= body.width for r in between):
            return line
    return data[0] if data else len(rows)


def _could_be_names(row: list[str], body: Body) -> bool:
    wide = 2 * sum(map(bool, row)) >= body.width and len(row) >= body.width - 1
    return wide and (any(map(is_text, body.numbers_of(row) or row)) or body.lacks_stamp(row))


def _distinct_words(row: list[str]) -> int:
    return len({cell for cell in row if cell and not is_number(cell)})


def _is_units(rows: Rows, line: int) -> bool:
    """Columns may be called V and A, so units need a line of names right above them."""
    cells, above = [cell for cell in rows[line] if cell], rows[line - 1] if line else []
    named = sum(map(is_text, above)) >= len(cells) - 1 and not any(map(is_number, above))
    return (
        named
        and len(above) >= len(cells)
        and (2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells))
    )


def _numbers_are_names(rows: Rows, body: Body) -> bool:
    """A header such as 0,1,2."""
    cells = [cell for cell in rows[0] if cell]
    return len(cells) > 1 and any(cells == [str(i + k) for i in range(len(cells))] for k in (0, 1))


def column_names(rows: Rows, header: int, start: int, body: Body) -> list[str]:
    """The header's cells, helped by a neighbouring line where they alone do not suffice."""
    names = list(rows[header])
    others = [line for line in (header - 1, header + 1) if 0 <= line < start]
    if len(set(body.numbers_of(names))) < len(body.numbers_of(names)):
        for line in (line for line in others if not _is_units(rows, line)):
            joined = _joined(rows[min(line, header)], rows[max(line, header)], names, body)
            if len(set(body.numbers_of(joined))) == len(body.numbers_of(joined)):
                names = joined
                break
    # Under several lines of names, pandas gives the name of the index a line of its own.
    last = rows[start - 1]
    if start - 1 > header and len(last) == len(names) > 1 and last[0] and not any(last[1:]):
        names[0] = last[0] if len(rows[header]) == body.width and last[0][0].isalpha() else names[0]
    return names


def _joined(upper: list[str], lower: list[str], names: list[str], body: Body) -> list[str]:
    """A merged cell of the upper line stands only above its first column."""
    joined, group = list(names), ""
    for field, (above, below) in enumerate(zip(upper[: len(names)], lower, strict=False)):
        group = above or group
        if field in body.numeric:
            joined[field] = f"{group} {below}".strip()
    return joined
