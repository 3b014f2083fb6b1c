"""Turns a long or wide table of visits into a panel of subjects."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.panel import Panel
from fantom_cli.data.reading.cells import as_text, parse_numbers
from fantom_cli.data.reading.codes import Codes, StatedCodes, without_codes
from fantom_cli.data.reading.columns import find_column, is_row_number, listing, unique_names
from fantom_cli.data.reading.wave_labels import order_waves, split_names, tidy_label

_ID_NAME = re.compile(r"(?i).*id|(subj(ect)?|patient|participant|person|case)([ _.]?(no|number))?")

Measures = dict[str, dict[int, np.ndarray]]  # column, then wave from 0, to (subjects,) values


def panel_from_frame(
    frame: pd.DataFrame,
    *,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    id_column: str | None = None,
    wave_column: str | None = None,
    wave_order: Sequence[object] | None = None,
    waves: Mapping[Any, Sequence[object]] | None = None,
    missing: Codes | None = None,
    keep_incomplete: bool = False,
) -> Dataset:
    """Long form has a `wave_column`. Wide form has the waves in its names, or listed in `waves`."""
    reader = _Reader(frame, columns, exclude, None if missing is None else StatedCodes.of(missing))
    if wave_column is None:
        measures, labels = reader.read_wide(id_column, wave_order, waves)
    elif id_column is None:
        raise InputError("dataset.wave_column needs dataset.id_column, which names the subject.")
    elif waves is not None:
        raise InputError("dataset.waves is for a wide table, and wave_column for a long one.")
    else:
        measures, labels = reader.read_long(id_column, wave_column, wave_order)
    if not measures:
        raise InputError(f"No column of numbers is left among: {listing(reader.names)}.")
    reader.notes[:0] = [
        f"Variables ({len(measures)}): {listing(list(measures), 50)}.",
        f"Waves, from first to last: {listing(labels, 50)}.",
    ]
    panel = reader.subjects(reader.without_repeats(measures), labels, keep_incomplete)
    description = f"{len(panel.values):,} subjects over {len(set(panel.waves))} waves"
    return Dataset(
        panel, description=description, notes=tuple(reader.notes), warnings=tuple(reader.warnings)
    )


class _Reader:
    """Keeps a record of all that it leaves out."""

    def __init__(
        self,
        frame: pd.DataFrame,
        columns: Sequence[str] | None,
        exclude: Sequence[str],
        codes: StatedCodes | None,
    ) -> None:
        if frame.empty:
            raise InputError("The table has no rows of data.")
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        self.names = unique_names([str(name) for name in frame.columns])
        if repeated := list(frame.columns[frame.columns.duplicated()]):
            raise InputError(f"The table has more than one column named {listing(repeated)}.")
        self.frame = frame.set_axis(self.names, axis=1).reset_index(drop=True)
        self.columns = [columns] if isinstance(columns, str) else columns
        self.exclude = [exclude] if isinstance(exclude, str) else exclude
        self.codes = codes
        self.notes: list[str] = []
        self.warnings: list[str] = []

    def read_long(
        self, id_column: str, wave_column: str, wave_order: Sequence[object] | None
    ) -> tuple[Measures, list[str]]:
        ids = self._key(id_column, "dataset.id_column")
        visits = self._key(wave_column, "dataset.wave_column")
        visits = visits.map({label: tidy_label(label) for label in visits.unique()})
        labels = order_waves(visits.unique(), wave_order)
        places = {label.casefold(): place for place, label in enumerate(labels)}
        wave = visits.str.casefold().map(places).fillna(-1).to_numpy(dtype=int)
        subject, distinct = pd.factorize(ids, sort=True)
        used = wave >= 0
        if not used.all():
            self.notes.append(f"Left out {(~used).sum():,} rows of other waves.")
        repeats = pd.DataFrame({"subject": subject, "wave": wave}).duplicated() & used
        if repeats.any():
            row = repeats.idxmax()
            raise InputError(f"Subject {ids[row]!r} has more than one row at wave {visits[row]}.")

        measures: Measures = {}
        for name, values in self._variables({}, keys=(ids.name, visits.name)).items():
            table = np.full((len(labels), len(distinct)), np.nan)
            table[wave[used], subject[used]] = values[used]
            measures[name] = dict(enumerate(table))
        return measures, labels

    def read_wide(
        self,
        id_column: str | None,
        wave_order: Sequence[object] | None,
        waves: Mapping[Any, Sequence[object]] | None,
    ) -> tuple[Measures, list[str]]:
        ids = None if id_column is None else self._key(id_column, "dataset.id_column")
        if ids is not None and ids.duplicated().any():
            raise InputError(
                f"Subject {ids[ids.duplicated()].iloc[0]!r} has more than one row: "
                "if each row is a visit, set dataset.wave_column."
            )
        keys = () if ids is None else (ids.name,)
        free = [name for name in self.names if name not in keys]
        parts = split_names(free, wave_order) if waves is None else _listed_waves(free, waves)
        stems = {name: column for name, (column, _) in parts.items()}
        variables = self._variables(stems, keys)
        labels = order_waves((parts[name][1] for name in variables if name in parts), wave_order)
        places = {label.casefold(): place for place, label in enumerate(labels)}

        measures: Measures = {}
        spellings: dict[str, str] = {}
        for name, values in variables.items():
            column, label = parts.get(name, (name, labels[0]))
            if (place := places.get(label.casefold())) is None:
                continue
            by_wave = measures.setdefault(spellings.setdefault(column.casefold(), column), {})
            if place in by_wave:
                raise InputError(f"{name!r} gives {column!r} at wave {label} a second time.")
            by_wave[place] = values
        if unplaced := [name for name in variables if name not in parts]:
            self.warnings.append(
                f"These columns name no wave, so are taken as part of the first: "
                f"{listing(unplaced)}. Exclude any that was measured later."
            )
        return measures, labels

    def _key(self, wanted: str, setting: str) -> pd.Series:
        text = as_text(self.frame[find_column(self.names, wanted, setting)])
        if (empty := text == "").any():
            raise InputError(f"Column {text.name!r} is empty in data row {empty.idxmax() + 1}.")
        return text

    def _variables(self, stems: dict[str, str], keys: Sequence[object]) -> dict[str, np.ndarray]:
        """The chosen columns as numbers. In a wide table, a stem stands for all its waves."""
        known = list(dict.fromkeys([*stems.values(), *self.names]))

        def named(wanted: Sequence[str], setting: str) -> list[str]:
            found = {find_column(known, name, setting) for name in wanted}
            return [name for name in self.names if {name, stems.get(name)} & found]

        chosen = self.names if self.columns is None else named(self.columns, "dataset.columns")
        unwanted = {*keys, *named(self.exclude, "dataset.exclude")}
        groups: dict[str, list[str]] = {}
        for name in chosen:
            if name in unwanted:
                continue
            if self.columns is None and name not in stems and self._is_identifier(name):
                self.notes.append(f"Left out {name!r}, which identifies the rows.")
            else:
                groups.setdefault(stems.get(name, name), []).append(name)
        found = {name: v for group in groups.values() for name, v in self._numbers(group).items()}
        found, warnings = without_codes(found, self.codes)
        self.warnings += warnings
        return found

    def _is_identifier(self, name: str) -> bool:
        column = self.frame[name]
        if not column.is_unique:
            return False
        is_whole = column.dtype.kind in "iu"
        return is_row_number(column) or (is_whole and bool(_ID_NAME.fullmatch(name)))

    def _numbers(self, group: list[str]) -> dict[str, np.ndarray]:
        """The columns of one variable, read together so that words get the same code in each."""
        cells = pd.concat([self.frame[name] for name in group], ignore_index=True)
        numbers, is_text = parse_numbers(self.codes.blank(cells) if self.codes else cells)
        if is_text.any():
            words = as_text(cells).str.casefold().where(is_text)
            levels = sorted(words.dropna().unique())
            place, row = divmod(int(is_text.idxmax()), len(self.frame))
            found = f"{group[place]!r} holds the text {str(cells[is_text].iloc[0])[:60]!r}"
            if len(levels) == 2 and not numbers.count():
                self.notes.append(
                    f"In {listing(group)}, {levels[0]!r} is 0 and {levels[1]!r} is 1."
                )
                numbers = words.map({levels[0]: 0.0, levels[1]: 1.0})
            elif numbers.count() or self.columns is not None:
                raise InputError(
                    f"Column {found} in data row {row + 1}, where a number is needed: "
                    "correct the cell, list it in dataset.missing, or exclude the column."
                )
            else:
                self.warnings.append(f"Left out {listing(group)}: {found}.")
                return {}
        values = numbers.to_numpy(dtype=float, na_value=np.nan).reshape(len(group), -1)
        return dict(zip(group, np.where(np.isfinite(values), values, np.nan), strict=True))

    def without_repeats(self, measures: Measures) -> Measures:
        """Drops the waves at which a column is empty, or tells nothing that its first does not."""
        kept: Measures = {}
        fixed, partial = [], []
        for column, by_wave in measures.items():
            present = {w: v for w, v in sorted(by_wave.items()) if not np.isnan(v).all()}
            if len(present) < len(by_wave):
                partial.append(column)
            first, *later = present.values() or [np.empty(0)]
            if later and all(_differ_by_a_constant(first, values) for values in later):
                fixed.append(column)
                present = {min(present): first}
            kept[column] = present
        if partial:
            self.notes.append(f"Left out at the waves where it is empty: {listing(partial)}.")
        if fixed:
            self.notes.append(
                "Kept at its first wave only, as it stays the same or shifts alike for everyone: "
                f"{listing(fixed)}."
            )
        return kept

    def subjects(self, measures: Measures, labels: list[str], keep_incomplete: bool) -> Panel:
        entries = [(c, w) for w in range(len(labels)) for c in measures if w in measures[c]]
        if not entries:
            raise InputError(f"These columns hold no number: {listing(list(measures))}.")
        names = tuple(f"{column}@{labels[wave]}" for column, wave in entries)
        values = np.column_stack([measures[column][wave] for column, wave in entries])
        missing = pd.Series(np.isnan(values).sum(axis=0), names)
        worst = missing[missing > 0].sort_values(ascending=False, kind="stable")
        gaps = listing([f"{name} ({count:,})" for name, count in worst.items()], 8)
        complete = ~np.isnan(values).any(axis=1)
        waves = tuple(wave + 1 for _, wave in entries)
        if keep_incomplete and not complete.all():
            self.warnings.append(
                f"{(~complete).sum():,} of {len(values):,} subjects lack a wave or a value, and "
                f"enter only the tests that need none of those. Missing most often: {gaps}."
            )
            return Panel(values[~np.isnan(values).all(axis=1)], names, waves)
        if not complete.any():
            raise InputError(
                "No subject is complete: exclude sparse columns, choose waves with "
                f"dataset.wave_order, or set dataset.keep_incomplete=true. "
                f"Missing most often: {gaps}."
            )
        if not complete.all():
            self.warnings.append(
                f"Dropped {(~complete).sum():,} of {len(values):,} subjects for a missed wave or "
                f"a missing value, leaving {complete.sum():,}. Missing most often: {gaps}. "
                "dataset.keep_incomplete=true gives each test all the subjects that it can use."
            )
        return Panel(values[complete], names, waves)


def _listed_waves(
    names: Sequence[str], waves: Mapping[Any, Sequence[object]]
) -> dict[str, tuple[str, str]]:
    parts: dict[str, tuple[str, str]] = {}
    for label, members in waves.items():
        for member in members:
            if (name := find_column(names, member, "dataset.waves")) in parts:
                raise InputError(f"dataset.waves lists {name!r} more than once.")
            parts[name] = (name, tidy_label(label))
    return parts


def _differ_by_a_constant(first: np.ndarray, later: np.ndarray) -> bool:
    """As sex does, and as age does when everyone's visits are equally far apart."""
    change = (later - first)[~np.isnan(later - first)]
    return len(change) > 1 and np.ptp(change) <= 1e-9 * np.nanstd(first)
