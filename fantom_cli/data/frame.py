"""Turns a data frame into a series: which column is what, and in which order the rows go."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset, Truth
from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.cells import as_text, parse_numbers
from fantom_cli.data.reading.columns import (
    find_column,
    find_time_columns,
    is_row_number,
    listing,
    unique_names,
)
from fantom_cli.data.reading.stamps import parse_stamps
from fantom_cli.data.reading.timeline import GAP_FACTOR, arrange
from fantom_cli.data.reading.truth import encode_labels


def dataset_from_frame(
    frame: pd.DataFrame,
    *,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    time_column: str | None = None,
    id_column: str | None = None,
    label_column: str | None = None,
    day_first: bool | None = None,
    gap_factor: float = GAP_FACTOR,
) -> Dataset:
    """Without a `time_column`, one is recognised; "none" takes the rows as they stand."""
    reader = _Reader(frame)
    chosen = None if columns is None else reader.find_all(columns, "dataset.columns")
    excluded = reader.find_all(exclude, "dataset.exclude")
    recordings, ids = reader.take_recordings(id_column)
    labels = reader.take_labels(label_column)
    numeric = [name for name in chosen or () if reader.frame[name].dtype.kind in "iuf"]
    time = reader.take_time(time_column, [*excluded, *numeric], recordings, day_first)
    variables = reader.take_variables(chosen, excluded)
    timeline = arrange(recordings, time, gap_factor)
    order = timeline.order
    series = Series(
        values=np.column_stack([values[order] for values in variables.values()]),
        names=tuple(variables),
        time=None if time is None else time[order],
        breaks=timeline.breaks,
        recording=None if ids is None else ids[order],
        source_rows=order if (np.diff(order) != 1).any() else None,
    )
    return Dataset(
        series,
        Truth(regimes=None if labels is None else labels[order]),
        f"A table of {series.n_rows:,} rows and {series.n_variables} variables",
        (*reader.notes, *timeline.notes),
        (*reader.warnings, *timeline.warnings),
    )


class _Reader:
    """Hands out each column for one role, and keeps a record of it."""

    def __init__(self, frame: pd.DataFrame) -> None:
        if frame.empty:
            raise InputError("The table has no rows of data.")
        if _index_holds_data(frame):
            frame = frame.reset_index(allow_duplicates=True)
        given = [str(name) for name in frame.columns]
        self.names = unique_names(given)
        self.frame = frame.set_axis(self.names, axis=1).reset_index(drop=True)
        self.roles: dict[str, str] = {}
        self.notes: list[str] = []
        self.warnings: list[str] = []
        if renamed := [new for new, old in zip(self.names, given, strict=True) if new != old]:
            self.warnings.append(f"Repeated column names were numbered: {listing(renamed)}.")

    def find_all(self, wanted: Sequence[str], setting: str) -> list[str]:
        listed = [wanted] if isinstance(wanted, str) else wanted
        return list(dict.fromkeys(find_column(self.names, name, setting) for name in listed))

    def _take(self, wanted: str, setting: str) -> pd.Series:
        name = find_column(self.names, wanted, setting)
        if name in self.roles:
            raise InputError(f"{name!r} cannot be both {self.roles[name]} and {setting}.")
        self.roles[name] = setting
        return self.frame[name]

    def take_recordings(self, wanted: str | None) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's recording: numbered by first appearance, and as text."""
        if wanted is None:
            return np.zeros(len(self.frame), dtype=int), None
        ids = as_text(self._take(wanted, "dataset.id_column"))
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
        column = self._take(wanted, "dataset.label_column")
        labels, names = encode_labels(column)
        self.notes.append(f"True regimes, for scoring, from {column.name!r}: {listing(names)}.")
        counts = np.bincount(labels[labels >= 0])
        if rare := [repr(name) for name, count in zip(names, counts, strict=True) if count < 3]:
            self.warnings.append(f"Labels on under 3 rows, perhaps mistyped: {listing(rare)}.")
        return labels

    def take_time(
        self, wanted: str | None, listed: list[str], recordings: np.ndarray, day_first: bool | None
    ) -> np.ndarray | None:
        if wanted is None:
            free = [name for name in self.names if name not in self.roles and name not in listed]
            found = find_time_columns(self.frame[free], recordings)
        else:
            found = [] if str(wanted).lower() == "none" and wanted not in self.names else [wanted]
        if not found:
            self.notes.append("No column is taken as time: rows count as equal steps, in order.")
            return None
        column, *clock = (self._take(name, "dataset.time_column") for name in found)
        self.notes.append(f"Time: {' and '.join(str(c.name) for c in [column, *clock])}.")
        if clock:
            day = as_text(column).str.replace(r"[ T]00:00:00$", "", regex=True)
            column = (day + " " + as_text(clock[0])).rename(column.name)
        stamps = parse_stamps(column, day_first)
        self.warnings += stamps.warnings
        missing = stamps.values.isna()
        filled = stamps.values.groupby(recordings).ffill().groupby(recordings).bfill()
        if filled.hasnans:
            raise InputError(f"The time column {column.name!r} is empty for a whole recording.")
        if missing.any():
            self.warnings.append(
                f"{missing.sum():,} row(s) have no time stamp, first data row {_first(missing)}; "
                "each takes that of the row before."
            )
        return filled.to_numpy()

    def take_variables(
        self, chosen: list[str] | None, excluded: list[str]
    ) -> dict[str, np.ndarray]:
        for name in chosen or ():
            if self.roles.get(name) == "dataset.label_column":
                raise InputError(f"{name!r} cannot be both a variable and {self.roles[name]}.")
        unwanted = {*excluded, *self.roles}
        names = [
            name for name in (self.names if chosen is None else chosen) if name not in unwanted
        ]
        n_numeric = sum(dtype.kind in "iuf" for dtype in self.frame.dtypes[names])
        limits.require_size(len(self.frame), n_numeric)
        parsed = {name: self._numbers(name, asked_for=chosen is not None) for name in names}
        variables = {name: values for name, values in parsed.items() if values is not None}
        if not variables:
            raise InputError(f"No column of numbers is left among: {listing(self.names)}.")
        self.notes.insert(0, f"Variables ({len(variables)}): {listing(list(variables), 50)}.")
        return variables

    def _numbers(self, name: str, asked_for: bool) -> np.ndarray | None:
        """(rows,) floats, or None for a column that is evidently no variable."""
        column = self.frame[name]
        if not asked_for and is_row_number(column):
            self.notes.append(f"Left out {name!r}, which numbers the rows.")
            return None
        numbers, is_text = parse_numbers(column)
        if is_text.any():
            example = str(column[is_text].iloc[0])[:60]
            if asked_for or numbers.count() >= 0.1 * is_text.sum():
                raise InputError(
                    f"Column {name!r} holds the text {example!r} in data row {_first(is_text)}, "
                    "where a number is needed: correct the cell, or exclude the column."
                )
            self.warnings.append(f"Left out {name!r}, which holds text such as {example!r}.")
            return None
        values = numbers.to_numpy(dtype=float, na_value=np.nan)
        if infinite := int(np.isinf(values).sum()):
            self.warnings.append(f"{infinite:,} infinite value(s) in {name!r} count as missing.")
            values = np.where(np.isinf(values), np.nan, values)
        if np.isnan(values).all():
            if asked_for:
                raise InputError(f"Column {name!r} holds no number.")
            self.warnings.append(f"Left out {name!r}, which is empty.")
            return None
        return values


def _index_holds_data(frame: pd.DataFrame) -> bool:
    named = any(name is not None and name not in frame.columns for name in frame.index.names)
    timed = isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex)
    return named or (timed and frame.index.name is None)


def _first(mask: pd.Series) -> int:
    """Counted from 1, as in a spreadsheet without its header."""
    return int(mask.to_numpy(dtype=bool).argmax()) + 1
