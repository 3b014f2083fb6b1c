"""Hands out each column of a table for one role, and keeps a record of it."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.cells import as_text, parse_numbers
from fantom_cli.data.reading.clock.candidates import is_counter
from fantom_cli.data.reading.clock.choice import Choice, Clock, named_clock, recognise_clock
from fantom_cli.data.reading.clock.stamps import Spelt
from fantom_cli.data.reading.codes import StatedCodes, find_well_known
from fantom_cli.data.reading.columns import find_column, is_row_number, listing, unique_names
from fantom_cli.data.reading.truth import encode_labels


class Roles:
    def __init__(self, frame: pd.DataFrame, codes: StatedCodes | None) -> None:
        if frame.empty:
            raise InputError("The table has no rows of data.")
        if _index_holds_data(frame):
            frame = frame.reset_index(allow_duplicates=True)
        given = [str(name) for name in frame.columns]
        self.names = unique_names(given)
        self.frame = frame.set_axis(self.names, axis=1).reset_index(drop=True)
        for name, dtype in self.frame.dtypes.items():
            if not isinstance(dtype, np.dtype):
                self.frame[name] = _plain(self.frame[name])
        self.codes = codes
        self.encoded: dict[str, np.ndarray] = {}  # the columns of words that are variables
        self.kept: set[str] = set()  # said to be variables, though they may look like counters
        self.taken: dict[str, str] = {}
        self.notes: list[str] = []
        self.warnings: list[str] = []
        if renamed := [new for new, old in zip(self.names, given, strict=True) if new != old]:
            self.warnings.append(f"Repeated column names were numbered: {listing(renamed)}.")

    def find_all(self, wanted: Sequence[str], setting: str) -> list[str]:
        return list(dict.fromkeys(find_column(self.names, name, setting) for name in wanted))

    def has(self, wanted: object) -> bool:
        return str(wanted).strip().casefold() in (name.strip().casefold() for name in self.names)

    def declines(self, wanted: str | None) -> bool:
        """Whether a setting says `none`, and does not name a column so."""
        return wanted is not None and str(wanted).lower() == "none" and wanted not in self.names

    def free(self, passed_over: Collection[str]) -> pd.DataFrame:
        return self.frame.drop(columns=[*self.taken, *passed_over])

    def take(self, wanted: str, setting: str) -> pd.Series:
        name = find_column(self.names, wanted, setting)
        if name in self.taken:
            raise InputError(f"{name!r} cannot be both {self.taken[name]} and {setting}.")
        self.taken[name] = setting
        return self.frame[name]

    def take_recordings(self, wanted: str | None) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's recording: numbered by first appearance, and as text."""
        if wanted is None:
            return np.zeros(len(self.frame), dtype=int), None
        ids = as_text(self.take(wanted, "dataset.id_column"))
        if (ids == "").any():
            raise InputError(
                f"The id column {ids.name!r} is empty in data row {_first(ids == '')}."
            )
        numbers, distinct = pd.factorize(ids)
        self.notes.append(
            f"{ids.name!r} marks {len(distinct):,} recordings; no lag crosses a join."
        )
        return numbers, ids.to_numpy(dtype=str)

    def take_labels(self, wanted: str | None) -> np.ndarray | None:
        if wanted is None:
            return None
        column = self.take(wanted, "dataset.label_column")
        labels, names = encode_labels(column)
        self.notes.append(f"True regimes, for scoring, from {column.name!r}: {listing(names)}.")
        counts = np.bincount(labels[labels >= 0])
        if rare := [repr(name) for name, count in zip(names, counts, strict=True) if count < 3]:
            self.warnings.append(f"Labels on under 3 rows, perhaps mistyped: {listing(rare)}.")
        return labels

    def find_clock(
        self, wanted: str | None, passed_over: Collection[str], groups: np.ndarray, spelt: Spelt
    ) -> Choice:
        if self.declines(wanted):
            if spelt.time_format:
                raise InputError("dataset.time_format has no meaning with time_column=none.")
            return Choice(None)
        if wanted is None:
            return recognise_clock(self.free(passed_over), groups, spelt)
        name = find_column(self.names, wanted, "dataset.time_column")
        free = self.free(passed_over).assign(**{name: self.frame[name]})
        return named_clock(free, name, groups, spelt)

    def take_time(self, clock: Clock | None, groups: np.ndarray) -> np.ndarray | None:
        if clock is None:
            self.notes.append("No column is taken as time: rows count as equal steps, in order.")
            return None
        for name in clock.names:
            self.take(name, "dataset.time_column")
        stamps = clock.stamps
        if stamps.fault:
            raise InputError(stamps.fault)
        self.notes += [f"Time: {' and '.join(clock.names)}.", *stamps.notes]
        self.warnings += stamps.warnings
        if clock.echoes:
            self.taken |= dict.fromkeys(clock.echoes, "a second clock")
            self.notes.append(f"Left out, as further clocks or dates: {listing(clock.echoes)}.")
        if not (missing := stamps.values.isna()).any():
            return stamps.values.to_numpy()
        filled = stamps.values.groupby(groups).ffill().groupby(groups).bfill()
        if filled.hasnans:
            raise InputError(f"The time column {clock.names[0]!r} is empty for a whole recording.")
        self.warnings.append(
            f"{missing.sum():,} row(s) have no time stamp, first data row {_first(missing)}; "
            "each takes that of the row before."
        )
        return filled.to_numpy()

    def take_variables(
        self,
        chosen: list[str] | None,
        excluded: list[str],
        order: np.ndarray,
        recordings: np.ndarray | None,
        keeps_empty: bool = False,
    ) -> dict[str, np.ndarray]:
        """Each in `order`. Counters are looked for where the rows' `recordings` are given."""
        for name in chosen or ():
            if self.taken.get(name) == "dataset.label_column":
                raise InputError(f"{name!r} cannot be both a variable and {self.taken[name]}.")
        unwanted = {*excluded, *self.taken}
        names = [
            name for name in (self.names if chosen is None else chosen) if name not in unwanted
        ]
        n_numeric = sum(dtype.kind in "iuf" for dtype in self.frame.dtypes[names])
        limits.require_size(len(self.frame), n_numeric)
        asked_for = chosen is not None
        parsed = {name: self.numbers(name, asked_for) for name in names}
        variables = {name: values[order] for name, values in parsed.items() if values is not None}
        recordings = None if recordings is None else recordings[order]
        for name in [] if asked_for else [name for name in variables if name not in self.kept]:
            if self._counts(name, variables[name], recordings):
                del variables[name]
        for name in [
            name for name in variables if not keeps_empty and self._is_empty(variables[name])
        ]:
            if asked_for:
                raise InputError(f"Column {name!r} holds no number.")
            self.warnings.append(f"Left out {name!r}, which is empty.")
            del variables[name]
        if not variables:
            raise InputError(
                f"No column of numbers is left among: {listing(self.names)}. If a file was split "
                "wrongly, set dataset.separator or dataset.header_row."
            )
        self.notes.insert(0, f"Variables ({len(variables)}): {listing(list(variables), 50)}.")
        return variables

    def _is_empty(self, values: np.ndarray) -> bool:
        known = values[~np.isnan(values)]
        find = self.codes.find if self.codes else find_well_known
        return bool(find(known[:100]).all() and find(known).all())

    def _counts(self, name: str, ordered: np.ndarray, recordings: np.ndarray | None) -> bool:
        column = self.frame[name]
        counts = is_row_number(column)
        if not counts and recordings is not None:
            numbered_anew = column.dtype.kind in "iu" and (column.diff()[1:].abs() == 1).all()
            # What wanders off from the table's own clock is a meter.
            may_wander = "dataset.time_column" not in self.taken.values()
            counts = is_counter(ordered, recordings, may_wander) or (
                numbered_anew and len(column) >= limits.MIN_ROWS and column.is_unique
            )
        if counts:
            self.notes.append(
                f"Left out {name!r}, which counts the rows or the time; dataset.columns keeps it."
            )
        return counts

    def cells(self, name: str) -> pd.Series:
        return self.codes.blank(self.frame[name]) if self.codes else self.frame[name]

    def numbers(self, name: str, asked_for: bool) -> np.ndarray | None:
        """(rows,) floats, or None for a column of text."""
        if name in self.encoded:
            return self.encoded[name]
        column = self.cells(name)
        numbers, is_text = parse_numbers(column)
        if is_text.any():
            example = str(column[is_text].iloc[0])[:60]
            if asked_for or numbers.count() >= 0.1 * is_text.sum():
                raise InputError(
                    f"Column {name!r} holds the text {example!r} in data row {_first(is_text)}, "
                    "where a number is needed: correct the cell, list it in dataset.missing, "
                    "or exclude the column."
                    + " If the data start lower, set dataset.header_row."
                    * bool(is_text.iloc[0])
                )
            self.warnings.append(f"Left out {name!r}, which holds text such as {example!r}.")
            return None
        values = numbers.to_numpy(dtype=float, na_value=np.nan)
        if infinite := int(np.isinf(values).sum()):
            self.warnings.append(f"{infinite:,} infinite value(s) in {name!r} count as missing.")
            values = np.where(np.isinf(values), np.nan, values)
        return values


def _plain(column: pd.Series) -> pd.Series:
    """Numbers in NumPy's types, since Arrow's lack some arithmetic, and periods as their starts."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.start_time
    if column.dtype.kind in "iuf":
        return column.astype(float if column.hasnans or column.dtype.kind == "f" else np.int64)
    return column.astype("string") if column.dtype.kind == "U" else column


def _index_holds_data(frame: pd.DataFrame) -> bool:
    named = any(name is not None and name not in frame.columns for name in frame.index.names)
    timed = isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex)
    return named or (timed and frame.index.name is None)


def _first(mask: pd.Series) -> int:
    """Counted from 1, as in a spreadsheet without its header."""
    return int(mask.to_numpy(dtype=bool).argmax()) + 1
