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
from fantom_cli.data.reading.codes import Codes, StatedCodes, codes_warning, find_well_known
from fantom_cli.data.reading.columns import (
    Columns,
    as_names,
    find_column,
    is_row_number,
    listing,
    stray_text,
)
from fantom_cli.data.reading.wave_labels import order_waves, split_names, tidy_label

_ID_NAME = re.compile(r"(?i).*id|(subj(ect)?|patient|participant|person|case)([ _.]?(no|number))?")

Measures = dict[str, dict[int, np.ndarray]]  # by variable and wave from 0, the subjects' values
Waves = Mapping[Any, Sequence[object]]  # the columns of each wave


def panel_from_frame(
    frame: pd.DataFrame,
    *,
    columns: object = None,
    exclude: object = (),
    id_column: str | int | None = None,
    wave_column: str | int | None = None,
    wave_order: Sequence[object] | None = None,
    waves: Waves | None = None,
    missing: Codes | None = None,
    keep_incomplete: bool = False,
) -> Dataset:
    """Long form has a `wave_column`. Wide form has the waves in its names, or listed in `waves`."""
    if wave_column is not None and id_column is None:
        raise InputError("dataset.wave_column needs dataset.id_column, which names the subject.")
    if wave_column is not None and waves is not None:
        raise InputError("dataset.waves is for a wide table, and wave_column for a long one.")
    if repeated := list(frame.columns[frame.columns.duplicated()]):
        raise InputError(f"The table has more than one column named {listing(repeated)}.")
    reader = _Reader(frame, columns, exclude, missing)
    if wave_column is None:
        measures, labels = reader.read_wide(id_column, wave_order, waves)
    else:
        measures, labels = reader.read_long(id_column, wave_column, wave_order)
    if not measures:
        raise InputError(f"No column of numbers is left among: {listing(reader.names)}.")
    panel = reader.subjects(reader.without_repeats(measures), labels, keep_incomplete)
    notes = (
        f"Variables ({len(measures)}): {listing(list(measures), 50)}.",
        f"Waves, from first to last: {listing(labels, 50)}.",
        *reader.notes,
    )
    description = f"{len(panel.values):,} subjects over {len(set(panel.waves))} waves"
    return Dataset(panel, description=description, notes=notes, warnings=tuple(reader.warnings))


class _Reader(Columns):
    def __init__(
        self, frame: pd.DataFrame, columns: object, exclude: object, missing: Codes | None
    ) -> None:
        super().__init__(frame)
        self.columns, self.exclude = columns, exclude
        self.codes = None if missing is None else StatedCodes.of(missing)

    def read_long(
        self, id_column: object, wave_column: object, wave_order: Sequence[object] | None
    ) -> tuple[Measures, list[str]]:
        ids = self.take_key(id_column, "dataset.id_column")
        visits = self.take_key(wave_column, "dataset.wave_column").map(tidy_label)
        labels = order_waves(visits, wave_order)
        wave = pd.Index(labels).str.casefold().get_indexer(visits.str.casefold())
        subject, distinct = pd.factorize(ids, sort=True)
        if not (used := wave >= 0).all():
            self.notes.append(f"Left out {(~used).sum():,} rows of other waves.")
        if (repeats := pd.DataFrame({"subject": subject, "wave": wave}).duplicated() & used).any():
            row = repeats.idxmax()
            raise InputError(f"Subject {ids[row]!r} has more than one row at wave {visits[row]}.")
        measures: Measures = {}
        for name, values in self._variables({}).items():
            table = np.full((len(labels), len(distinct)), np.nan)
            table[wave[used], subject[used]] = values[used]
            measures[name] = dict(enumerate(table))
        return measures, labels

    def read_wide(
        self, id_column: object, wave_order: Sequence[object] | None, waves: Waves | None
    ) -> tuple[Measures, list[str]]:
        ids = None if id_column is None else self.take_key(id_column, "dataset.id_column")
        if ids is not None and not ids.is_unique:
            raise InputError(
                f"Subject {ids[ids.duplicated()].iloc[0]!r} has more than one row: "
                "if each row is a visit, set dataset.wave_column."
            )
        free = list(self.free())
        parts = split_names(free, wave_order) if waves is None else _listed_waves(free, waves)
        variables = self._variables({name: stem for name, (stem, _) in parts.items()})
        labels = order_waves((parts[name][1] for name in variables if name in parts), wave_order)
        places = {label.casefold(): place for place, label in enumerate(labels)}
        measures: Measures = {}
        spellings: dict[str, str] = {}
        for name, values in variables.items():
            stem, label = parts.get(name, (name, labels[0]))
            if (place := places.get(label.casefold())) is not None:
                by_wave = measures.setdefault(spellings.setdefault(stem.casefold(), stem), {})
                if place in by_wave:
                    raise InputError(f"{name!r} gives {stem!r} at wave {label} a second time.")
                by_wave[place] = values
        if unplaced := [name for name in variables if name not in parts]:
            self.warnings.append(
                f"These columns name no wave, so are taken as part of the first: "
                f"{listing(unplaced)}. Exclude any that was measured later."
            )
        return measures, labels

    def _variables(self, stems: dict[str, str]) -> dict[str, np.ndarray]:
        """The chosen columns as numbers. In a wide table, a stem stands for all its waves."""
        known = list(dict.fromkeys([*stems.values(), *self.names]))

        def named(wanted: object, setting: str) -> list[str]:
            found = {find_column(known, name, setting) for name in as_names(wanted)}
            return [name for name in self.names if {name, stems.get(name)} & found]

        chosen = self.names if self.columns is None else named(self.columns, "dataset.columns")
        unwanted = {*self.taken, *named(self.exclude, "dataset.exclude")}
        groups: dict[str, list[str]] = {}
        for name in (name for name in chosen if name not in unwanted):
            if self.columns is None and name not in stems and _is_identifier(self.frame[name]):
                self.notes.append(f"Left out {name!r}, which identifies the rows.")
            else:
                groups.setdefault(stems.get(name, name), []).append(name)
        found = {name: v for group in groups.values() for name, v in self._numbers(group).items()}
        find = self.codes.find if self.codes else find_well_known
        coded = {name: values[find(values)] for name, values in found.items()}
        self.warnings += codes_warning(coded, bool(self.codes))
        return {name: np.where(np.isin(v, coded[name]), np.nan, v) for name, v in found.items()}

    def _numbers(self, group: list[str]) -> dict[str, np.ndarray]:
        """The columns of one variable, read together so that words get the same code in each."""
        cells = pd.concat([self.frame[name] for name in group], ignore_index=True)
        numbers, is_text = parse_numbers(self.codes.blank(cells) if self.codes else cells)
        if is_text.any():
            words = as_text(cells).str.casefold().where(is_text)
            levels = sorted(words.dropna().unique())
            place = int(is_text.idxmax()) // len(self.frame)
            if len(levels) == 2 and not numbers.count():
                self.notes.append(
                    f"In {listing(group)}, {levels[0]!r} is 0 and {levels[1]!r} is 1."
                )
                numbers = words.map({levels[0]: 0.0, levels[1]: 1.0})
            elif numbers.count() or self.columns is not None:
                in_column = pd.Series(is_text.to_numpy().reshape(len(group), -1)[place])
                raise stray_text(self.frame[group[place]], in_column)
            else:
                example = f"{group[place]!r} holds the text {str(cells[is_text].iloc[0])[:60]!r}"
                self.warnings.append(f"Left out {listing(group)}: {example}.")
                return {}
        values = numbers.to_numpy(dtype=float, na_value=np.nan).reshape(len(group), -1)
        return dict(zip(group, np.where(np.isfinite(values), values, np.nan), strict=True))

    def without_repeats(self, measures: Measures) -> Measures:
        """Drops the waves at which a variable is empty, or tells no more than at its first."""
        kept: Measures = {}
        fixed, partial = [], []
        for name, by_wave in measures.items():
            kept[name] = {w: v for w, v in sorted(by_wave.items()) if not np.isnan(v).all()}
            if len(kept[name]) < len(by_wave):
                partial.append(name)
            first, *later = kept[name].values() or [np.empty(0)]
            if later and all(_differ_by_a_constant(first, values) for values in later):
                fixed.append(name)
                kept[name] = {min(kept[name]): first}
        if partial:
            self.notes.append(f"Left out at the waves where it is empty: {listing(partial)}.")
        if fixed:
            self.notes.append(
                "Kept at its first wave only, as it stays the same or shifts alike for everyone: "
                f"{listing(fixed)}."
            )
        return kept

    def subjects(self, measures: Measures, labels: list[str], keep_incomplete: bool) -> Panel:
        entries = [
            (name, w) for w in range(len(labels)) for name in measures if w in measures[name]
        ]
        if not entries:
            raise InputError(f"These columns hold no number: {listing(list(measures))}.")
        names = tuple(f"{name}@{labels[wave]}" for name, wave in entries)
        values = np.column_stack([measures[name][wave] for name, wave in entries])
        empty = np.isnan(values)
        counts = pd.Series(empty.sum(axis=0), names).sort_values(ascending=False, kind="stable")
        gaps = listing([f"{name} ({count:,})" for name, count in counts.items() if count], 8)
        kept = ~empty.all(axis=1) if keep_incomplete else ~empty.any(axis=1)
        incomplete = f"{empty.any(axis=1).sum():,} of {len(values):,} subjects"
        if not kept.any():
            raise InputError(
                "No subject is complete: exclude sparse columns, choose waves with "
                f"dataset.wave_order, or set dataset.keep_incomplete=true. "
                f"Missing most often: {gaps}."
            )
        if gaps and keep_incomplete:
            self.warnings.append(
                f"{incomplete} lack a wave or a value, and enter only the tests that need none of "
                f"those. Missing most often: {gaps}."
            )
        elif gaps:
            self.warnings.append(
                f"Dropped {incomplete} for a missed wave or a missing value, leaving "
                f"{kept.sum():,}. Missing most often: {gaps}. "
                "dataset.keep_incomplete=true gives each test all the subjects that it can use."
            )
        return Panel(values[kept], names, tuple(wave + 1 for _, wave in entries))


def _is_identifier(column: pd.Series) -> bool:
    named_so = column.dtype.kind in "iu" and bool(_ID_NAME.fullmatch(str(column.name)))
    return (named_so or is_row_number(column)) and column.is_unique


def _listed_waves(names: Sequence[str], waves: Waves) -> dict[str, tuple[str, str]]:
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
