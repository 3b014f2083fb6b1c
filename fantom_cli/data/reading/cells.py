"""Numbers as people spell them in a table's cells."""

import re
from typing import Literal

import pandas as pd

from fantom_cli.core.errors import InputError

Decimal = Literal[".", ","]

_MISSING_WORDS = (
    *("NaN", "-NaN", "NaT", "NA", "N/A", "n.a.", "<NA>", "Null", "None", "nil", "Missing"),
    # What home automation and plant historians write during an outage.
    *("Unavailable", "Unknown", "No Data", "Bad Input", "I/O Timeout", "Comm Fail"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!"),
)
MISSING = frozenset(
    {"", "-", "--", "---", "?", ".", "\N{EN DASH}", "\N{EM DASH}"}
    | {spelt for word in _MISSING_WORDS for spelt in (word, word.lower(), word.upper())}
)
_MINUS = "\N{MINUS SIGN}"
_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_OTHER_MARK = {".": ",", ",": "."}


def _grammar(decimal: str) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{_GROUPING}{_OTHER_MARK[decimal]}]\d{{3}})+|\d+)"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    return rf"[-+{_MINUS}]?(?:{digits}|[Ii]nf|INF|Infinity)"


_NUMBER = {decimal: re.compile(_grammar(decimal)) for decimal in _OTHER_MARK}


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def is_text(cell: str) -> bool:
    return cell not in MISSING and not is_number(cell)


def voted_mark(columns: list[pd.Series]) -> Decimal | None:
    """The mark that most cells need; None where none needs either, as 1,234 and 975 do not."""
    votes = 0
    for cells in columns:
        point, comma = (cells.str.fullmatch(_grammar(mark)).sum() for mark in ".,")
        votes += comma - point
    return None if not votes else "," if votes > 0 else "."


def decimal_mark(columns: list[pd.Series], separator: str, trusts_points: bool) -> Decimal:
    """The voted mark. If all cells read both ways and a wrong guess would harm, it is asked for."""
    if mark := voted_mark(columns):
        return mark
    for cells in columns:
        commas, points = (cells[cells.str.fullmatch(rf"-?[1-9]\d?\d?[{m}]\d{{3}}")] for m in ",.")
        if len(commas) and separator == ";":
            return ","
        # Beside 1.020, a 975 suggests thousands. Without one, a wrong guess changes only the unit.
        has_hundreds = cells.str.fullmatch(r"-?[1-9]\d\d?").any()
        if len(commas) or (len(points) and has_hundreds and not trusts_points):
            raise InputError(
                f"The mark in {[*commas[:1], *points[:1]][0]!r} may set off decimals or thousands: "
                "set \"dataset.decimal=','\" or dataset.decimal=. to say which mark is the decimal "
                "one."
            )
    return "."


def first_row(mask: pd.Series) -> int:
    """The first marked data row, counted from 1."""
    return int(mask.to_numpy(dtype=bool).argmax()) + 1


def as_text(column: pd.Series) -> pd.Series:
    """Stripped strings, empty where a cell is."""
    return column.astype("string").fillna("").str.strip()


def parse_numbers(column: pd.Series, decimal: Decimal = ".") -> tuple[pd.Series, pd.Series]:
    """Floats, NaN where a cell holds no number, and a mask of the cells that hold text instead."""
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_complex_dtype(column):
        return column.astype(float), pd.Series(False, index=column.index)
    text = as_text(column)
    text = text.mask(text.str.lower() == "true", "1").mask(text.str.lower() == "false", "0")
    numeric = text.str.fullmatch(_grammar(decimal)).astype(bool)
    plain = text[numeric].str.replace(f"[{_GROUPING}{_OTHER_MARK[decimal]}]", "", regex=True)
    numbers = plain.str.replace(",", ".").str.replace(_MINUS, "-").astype(float)
    return numbers.reindex(column.index), ~numeric & ~text.isin(MISSING)
