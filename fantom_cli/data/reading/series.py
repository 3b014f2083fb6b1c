"""Takes the recordings, the labels, the time and the variables of a series from a table."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.reading import limits, long_form
from fantom_cli.data.reading.cells import first_row, parse_numbers
from fantom_cli.data.reading.clock.candidates import Clock
from fantom_cli.data.reading.clock.choice import choose_clock
from fantom_cli.data.reading.clock.steps import Timeline, is_counter
from fantom_cli.data.reading.codes import StatedCodes, find_well_known
from fantom_cli.data.reading.columns import Columns, find_column, is_row_number, listing, stray_text
from fantom_cli.data.reading.truth import encode_labels


class SeriesReader(Columns):
    """Its steps are `take_keys`, `pivot`, `choose`, `arrange` and `series`, in this order.

    Their arguments are the settings of `dataset=file`.

    Attributes:
        rows: What is known of each row: its `recording` from 0, and any `id`, `label` and `time`.
        roles: The columns that were used, by setting, which a model stores.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        codes: StatedCodes | None,
        time_column: str | None,
        day_first: bool | None,
        time_format: str | None,
    ) -> None:
        super().__init__(frame)
        self.codes, self.time_column = codes, time_column
        self.day_first, self.time_format = day_first, time_format
        self.rows = {"recording": np.zeros(len(frame), dtype=int)}
        self.roles = {"id_column": None, "time_column": time_column}

    def _says_none(self, setting: str | None) -> bool:
        """Whether a setting says `none`, and no column has that name."""
        return setting is not None and str(setting).lower() == "none" and setting not in self.names

    def cells(self, name: str) -> pd.Series:
        return self.codes.blank(self.frame[name]) if self.codes else self.frame[name]

    def take_keys(self, id_column: str | None, label_column: str | None) -> None:
        if id_column is not None:
            ids = self.take_key(id_column, "dataset.id_column")
            self.rows["recording"], distinct = pd.factorize(ids)
            self.rows["id"], self.roles["id_column"] = ids.to_numpy(dtype=str), id_column
            count = len(distinct)
            self.notes.append(f"{ids.name!r} marks {count:,} recordings; no lag crosses a join.")
        if label_column is not None:
            column = self.take(label_column, "dataset.label_column")
            labels, names = encode_labels(column)
            self.rows["label"] = labels
            self.notes.append(f"True regimes, for scoring, from {column.name!r}: {listing(names)}.")
            self._warn_of_rare("Labels", pd.Series(np.bincount(labels[labels >= 0]), names))

    def _warn_of_rare(self, what: str, counts: pd.Series) -> None:
        if rare := [repr(name) for name in counts.index[counts < 3]]:
            self.warnings.append(f"{what} on under 3 rows, perhaps mistyped: {listing(rare)}.")

    def _find_clock(
        self, passed_over: Collection[str], groups: np.ndarray
    ) -> tuple[Clock | None, list[str]]:
        """The named clock, or one of the free columns that are not `passed_over`; and warnings."""
        free, name = self.free(passed_over), self.time_column
        if self._says_none(name):
            if self.time_format:
                raise InputError("dataset.time_format has no meaning with time_column=none.")
            return None, []
        if name is not None:
            name = find_column(self.names, name, "dataset.time_column")
            free[name] = self.frame[name]
        return choose_clock(free, groups, name, self.day_first, self.time_format)

    def _take_time(self, clock: Clock) -> None:
        for name in clock.names:
            self.take(name, "dataset.time_column")
        time, warnings, notes, fault = clock.stamps
        if fault:
            raise InputError(fault)
        self.notes += [f"Time: {' and '.join(clock.names)}.", *notes]
        self.warnings += warnings
        if clock.others:
            self.taken |= dict.fromkeys(clock.others, "a second clock")
            self.notes.append(f"Left out, as further clocks or dates: {listing(clock.others)}.")
        if (missing := time.isna()).any():
            recordings = self.rows["recording"]
            if (time := time.groupby(recordings).ffill().groupby(recordings).bfill()).hasnans:
                raise InputError(
                    f"The time column {clock.names[0]!r} is empty for a whole recording."
                )
            self.warnings.append(
                f"{missing.sum():,} row(s) have no time stamp, first data row "
                f"{first_row(missing)}; each takes that of the row before."
            )
        self.rows["time"] = time.to_numpy()

    def pivot(self, name_column: str | None, exclude: list[str]) -> list[str]:
        """Makes a long table wide. Returns the names in `exclude` that are still to be found."""
        if self._says_none(name_column):
            return exclude
        of_long = [name for name in exclude if self.has(name)]
        excluded = self.find_all(of_long, "dataset.exclude")

        def find_clock(keys: Collection[str], groups: np.ndarray) -> Clock | None:
            return self._find_clock([*excluded, *keys], groups)[0]

        free, recordings = self.free(excluded), self.rows["recording"]
        if name_column is not None:
            key = find_column(list(free), name_column, "dataset.name_column")
            form = long_form.named_long_form(free, (key,), recordings, find_clock)
        elif found := long_form.recognise_long_form(free, recordings, find_clock):
            form = found
        else:
            return exclude
        self._take_time(form.clock)
        values, keys = {name: self.cells(name) for name in form.values}, " and ".join(form.keys)
        wide, sources = long_form.pivot(form.names, self.rows["time"], recordings, values)
        self.notes.append(
            f"The table is long, and was pivoted: {keys} names the variables, "
            f"{listing(form.values)} holds them, and each of the {len(wide):,} stamps is a row; "
            "dataset.name_column=none reads it as it stands."
        )
        self._warn_of_rare("Names", form.names.value_counts())
        if unused := list(self.free([*excluded, *form.keys, *form.values])):
            self.notes.append(f"Left out in pivoting: {listing(unused)}.")
        self.set_frame(wide)
        self.rows = {key: values[sources] for key, values in self.rows.items()}
        self.roles["name_column"] = keys
        return [name for name in exclude if name not in of_long]

    def choose(self, columns: list[str] | None, exclude: list[str], kept: list[str]) -> None:
        """The columns `kept` are variables even if they look like a clock or a counter."""
        self._asked_for = columns is not None
        self._kept = self.find_all([name for name in kept if self.has(name)], "")
        self._chosen = self.names if columns is None else self.find_all(columns, "dataset.columns")
        self._excluded = self.find_all(exclude, "dataset.exclude")
        for name in self._chosen:
            if self._asked_for and self.taken.get(name) == "dataset.label_column":
                raise InputError(f"{name!r} cannot be both a variable and dataset.label_column.")

    def arrange(self, gap_factor: float) -> Timeline:
        """Takes the time, unless pivoting did, and finds the order of the rows."""
        clock, recordings = None, self.rows["recording"]
        if "time" not in self.rows:
            passed_over = [*self._excluded, *self._kept]
            if self._asked_for:
                passed_over += [n for n in self._chosen if self.frame[n].dtype.kind in "iuf"]
            clock, doubts = self._find_clock(passed_over, recordings)
            self.warnings += doubts
            if clock:
                self._take_time(clock)
                self.roles["clock"] = " and ".join(clock.names)
            else:
                self.notes.append(
                    "No column is taken as time: rows count as equal steps, in order."
                )
        return Timeline(recordings, self.rows.get("time"), gap_factor, bool(clock and clock.sorts))

    def variable_names(self) -> list[str]:
        return [n for n in self._chosen if n not in self._excluded and n not in self.taken]

    def series(
        self, timeline: Timeline, encoded: dict[str, np.ndarray], keeps_empty: bool
    ) -> Series:
        """Without text, counters and empty columns. `encoded` has the states that are in words."""
        names, order = self.variable_names(), timeline.order
        limits.require_size(len(order), sum(t.kind in "iuf" for t in self.frame.dtypes[names]))
        variables = {}
        for name in names:
            values = encoded[name] if name in encoded else self._numbers(name)
            if values is None:
                continue
            if self._counts_rows(name, values, order):
                self.notes.append(
                    f"Left out {name!r}, which counts the rows or the time; "
                    "dataset.columns keeps it."
                )
            elif keeps_empty or not self._is_empty(values):
                variables[name] = values[order]
            elif self._asked_for:
                raise InputError(f"Column {name!r} holds no number.")
            else:
                self.warnings.append(f"Left out {name!r}, which is empty.")
        if not variables:
            raise InputError(
                f"No column of numbers is left among: {listing(self.names)}. If a file was split "
                "wrongly, set dataset.separator or dataset.header_row, or in pandas sep or header."
            )
        self.notes.insert(0, f"Variables ({len(variables)}): {listing(list(variables), 50)}.")
        time, ids = (self.rows[key][order] if key in self.rows else None for key in ("time", "id"))
        source_rows = order if (np.diff(order) != 1).any() else None
        table = np.column_stack(list(variables.values()))
        return Series(table, tuple(variables), time, timeline.breaks, ids, source_rows)

    def _numbers(self, name: str) -> np.ndarray | None:
        """(rows,) floats, or None for a column of text."""
        column = self.cells(name)
        numbers, is_text = parse_numbers(column)
        if is_text.any():
            if self._asked_for or numbers.count() >= 0.1 * is_text.sum():
                raise stray_text(column, is_text)
            example = str(column[is_text].iloc[0])[:60]
            self.warnings.append(f"Left out {name!r}, which holds text such as {example!r}.")
            return None
        if (infinite := np.isinf(numbers)).any():
            self.warnings.append(
                f"{infinite.sum():,} infinite value(s) in {name!r} count as missing."
            )
        return numbers.mask(infinite).to_numpy()

    def _is_empty(self, values: np.ndarray) -> bool:
        """Whether a column holds nothing but codes for a missing reading."""
        known = values[~np.isnan(values)]
        find = self.codes.find if self.codes else find_well_known
        return bool(find(known[:100]).all() and find(known).all())

    def _counts_rows(self, name: str, values: np.ndarray, order: np.ndarray) -> bool:
        """Whether a column counts the rows or the time."""
        if self._asked_for or name in self._kept:
            return False
        column = self.frame[name]
        # With time_column=none, only a column that is named like a row number is one.
        if (by_name := is_row_number(column)) or self._says_none(self.time_column):
            return by_name
        by_one = column.dtype.kind in "iu" and (column.diff()[1:].abs() == 1).all()
        if by_one and len(column) >= limits.MIN_ROWS and column.is_unique:
            return True
        # A column that wanders off from the table's clock is a meter.
        may_wander = "dataset.time_column" not in self.taken.values()
        return is_counter(values[order], self.rows["recording"][order], may_wander)
