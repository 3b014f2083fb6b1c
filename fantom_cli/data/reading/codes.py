"""Numbers that stand for a missing reading."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fantom_cli.data.reading.cells import as_text, parse_numbers
from fantom_cli.data.reading.columns import listing

Codes = Sequence[float | str] | float | str

# Runs of nines, the ends of integer types, and the marks of well logs, loggers and thermometers.
# 99 and 99.9 are not here, since a percentage can rest at them.
_WELL_KNOWN = re.compile(
    r"(?:-99|-?9{3,})(?:\.9+)?|-(?:999\.25|9998|8888|7777|6999|7999|127|32767|32768|2147483648)"
    r"|7999|32767|65535|2147483647|4294967295"
)
FILL_VALUE = 1e20  # from this size on lie the fill values of netCDF, instruments and 32-bit floats
MOST_CODES = 10  # in one column
# The distance from all other values, in widths of their range, beyond which a value is no reading.
# Beside a bell curve that is 3.5 deviations.
FAR = 0.75
FAR_LEVELS = 10  # the same distance in steps of a coarse sensor, which has few levels
MIN_DROPOUTS = 3  # fewer are outliers, which the method handles
LONGEST_DROPOUT = 5  # rows; a value that lasts longer is a state
LARGEST_SHARE = 0.3  # of rows; a commoner value is a reading
SCHEDULED_SHARE = 0.1  # of rows; a value that recurs on schedule this often is a day off


@dataclass(frozen=True)
class StatedCodes:
    """What `dataset.missing` lists."""

    numbers: tuple[float, ...]
    words: tuple[str, ...]

    @classmethod
    def of(cls, given: Codes) -> "StatedCodes":
        listed = pd.Series([given] if isinstance(given, str | int | float) else list(given))
        numbers, is_text = parse_numbers(listed.astype(object))
        return cls(tuple(numbers.dropna()), tuple(as_text(listed[is_text]).str.casefold()))

    def blank(self, column: pd.Series) -> pd.Series:
        """The column without the listed words."""
        if not self.words or column.dtype.kind != "O":
            return column
        return column.mask(as_text(column).str.casefold().isin(self.words))

    def find(self, values: np.ndarray) -> np.ndarray:
        """A code also matches as a 32-bit float stores it."""
        with np.errstate(over="ignore"):
            return np.isin(values, [*self.numbers, *np.array(self.numbers, np.float32).tolist()])


def find_well_known(values: np.ndarray) -> np.ndarray:
    """A mask of the codes that lie well outside the other values, however long they last."""
    known = values[np.isfinite(values)]
    codes: list[float] = []
    while len(known) and (ends := [end for end in (known.min(), known.max()) if _is_code(end)]):
        codes += ends
        known = known[~np.isin(known, ends)]
        if len(codes) > MOST_CODES:  # a column of huge numbers
            return np.zeros(len(values), dtype=bool)
    return np.isin(values, [code for code in codes if _stands_out(code, known)])


def is_code_beside(value: float, readings: np.ndarray) -> bool:
    return _is_code(value) and _stands_out(value, readings)


def _is_code(value: float) -> bool:
    digits = f"{value:.0f}" if value % 1 == 0 else f"{value:.7g}"
    return abs(value) >= FILL_VALUE or bool(_WELL_KNOWN.fullmatch(digits))


def _stands_out(code: float, others: np.ndarray) -> bool:
    if not len(others) or (span := np.ptp(others)) == 0:  # 0 and 999 may be off and on
        return code < 0 or abs(code) >= FILL_VALUE
    gap = max(others.min() - code, code - others.max())
    if code < -900:  # it stands out beside positive readings, however wide their range
        return gap > min(FAR * span, -code * FAR)
    return gap > span


def find_dropouts(values: np.ndarray) -> np.ndarray:
    """A mask of one value, at either end of the range, that is scattered far outside the rest."""
    found, known = np.zeros(len(values), dtype=bool), values[np.isfinite(values)]
    if not len(known):
        return found
    ends = [end for end in (known.min(), known.max()) if (known == end).sum() >= MIN_DROPOUTS]
    if not ends or len(others := known[~np.isin(known, ends)]) < len(known) / 2:
        return found
    sample = others[:: math.ceil(len(others) / 10_000)]
    low, high = np.quantile(sample, [0.01, 0.99], method="nearest")
    levels = len(np.unique(sample.clip(low, high)))
    far = (high - low) * max(FAR, FAR_LEVELS / max(levels - 1, 1))
    for end in ends:
        if np.abs(others - end).min() > far > 0:
            found[np.isfinite(values)] |= _scattered(known == end)
    return found


def _scattered(at_value: np.ndarray) -> np.ndarray:
    """The short runs, if those are what the value mostly comes in."""
    starts, stops = np.flatnonzero(np.diff(at_value, prepend=False, append=False)).reshape(-1, 2).T
    lengths = stops - starts
    short = lengths <= LONGEST_DROPOUT
    share, waits = lengths[short].sum() / len(at_value), np.diff(starts)
    scattered = np.zeros_like(at_value)
    if short.sum() < MIN_DROPOUTS or short.mean() < 0.75 or share > LARGEST_SHARE:
        return scattered
    if share < SCHEDULED_SHARE or (waits == np.median(waits)).mean() < 0.6:
        scattered[at_value] = np.repeat(short, lengths)
    return scattered


def has_suspect_end(values: np.ndarray) -> bool:
    """Whether the lowest or highest value may be a code or a dropout. Mostly neither is."""
    ends = (np.fmin.reduce(values), np.fmax.reduce(values))
    return any(_is_code(end) or np.count_nonzero(values == end) >= MIN_DROPOUTS for end in ends)


def codes_warning(coded: dict[str, np.ndarray], stated: bool) -> list[str]:
    """`coded` holds the cells of each column that were taken as missing."""
    found = [
        " and ".join(f"{code:.10g}" for code in np.unique(cells)) + f" in {name!r} ({len(cells):,})"
        for name, cells in coded.items()
        if len(cells)
    ]
    why = "as dataset.missing says" if stated else "being codes or far outside the other values"
    advice = "" if stated else " dataset.missing lists the codes instead, and [] keeps every value."
    return [f"Taken as missing, {why}: {listing(found, 50)}.{advice}"] if found else []
