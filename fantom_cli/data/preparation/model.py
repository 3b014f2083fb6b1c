"""How a recording's columns are read, and the series that every method gets from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from fantom_cli.core.series import Series
from fantom_cli.data.preparation.angles import Angle
from fantom_cli.data.preparation.baselines import Baseline
from fantom_cli.data.preparation.derived import Derived
from fantom_cli.data.preparation.grid import Grid, source_rows
from fantom_cli.data.preparation.held import Held
from fantom_cli.data.preparation.missing import Missing
from fantom_cli.data.preparation.readings import Readings, joins, latest
from fantom_cli.data.preparation.states import State
from fantom_cli.data.preparation.step import beat, row_steps
from fantom_cli.data.preparation.totals import Total
from fantom_cli.data.reading.codes import StatedCodes

KEY = "preparation_json"


@dataclass(frozen=True)
class Preparation:
    """Each mapping is by column. In no stage does a row depend on a later one."""

    roles: dict[str, str] = field(default_factory=dict)  # such as time_column
    stated_codes: StatedCodes | None = None  # in place of `missing`
    missing: dict[str, Missing] = field(default_factory=dict)
    states: dict[str, State] = field(default_factory=dict)
    grid: Grid | None = None
    on_change: tuple[str, ...] = ()  # a value stands until the next entry
    held: dict[str, Held] = field(default_factory=dict)
    totals: dict[str, Total] = field(default_factory=dict)
    angles: dict[str, Angle] = field(default_factory=dict)
    baselines: dict[str, Baseline] = field(default_factory=dict)
    derived: dict[str, Derived] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()  # set from outside

    def arrays(self) -> dict[str, np.ndarray]:
        return {KEY: np.array(_adapter().dump_json(self).decode())}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray] | None) -> "Preparation":
        """A model without one takes its columns as they are written."""
        return _adapter().validate_json(str(arrays[KEY])) if arrays and KEY in arrays else cls()

    def without_codes(self, series: Series) -> Series:
        def blanked(name: str, values: np.ndarray) -> np.ndarray | None:
            is_word = name in self.states and self.states[name].words
            coded = (self.stated_codes or self.missing.get(name, Missing())).find(values)
            return np.where(coded, np.nan, values) if coded.any() and not is_word else None

        columns = {name: blanked(name, series.values[:, k]) for k, name in enumerate(series.names)}
        return with_columns(series, {name: new for name, new in columns.items() if new is not None})

    def unseen_words(self, series: Series) -> dict[str, np.ndarray]:
        """(rows,) where each column that has any holds a word that the fit never saw."""
        found = {
            name: values == len(self.states[name].words)
            for name, values in zip(series.names, series.values.T, strict=True)
            if name in self.states and self.states[name].words
        }
        return {name: rows for name, rows in found.items() if rows.any()}

    def without_unseen_words(self, series: Series) -> Series:
        """As empty cells, since nothing tells where such a word lies among the others."""
        columns = {
            name: np.where(rows, np.nan, series.select([name]).values[:, 0])
            for name, rows in self.unseen_words(series).items()
        }
        return with_columns(series, columns)

    def on_grid(self, series: Series, logged: np.ndarray) -> tuple[Series, np.ndarray | None]:
        """With each row's place on the grid, or None where the rows are as they were.

        `logged` (rows, variables) marks the cells with an entry, be it only `unavailable`.
        """
        grid, time = self.grid, series.time
        standing = {
            name: series.values[latest(logged[:, k] | joins(series)), k]
            for k, name in enumerate(series.names)
            if name in self.on_change
        }
        series = with_columns(series, standing)
        if grid is None or time is None or grid.dated != (time.dtype.kind == "M"):
            return series, None
        places, breaks = grid.place(series, beat(row_steps(series)))
        if grid.holds == "row" and (np.diff(places) == 1).all():
            return replace(series, breaks=tuple(breaks.tolist())), None
        source, rows = source_rows(places), np.arange(places[-1] + 1)
        values = np.where((places[source] == rows)[:, None], series.values[source], np.nan)
        if grid.holds != "row":
            groups = pd.DataFrame(series.values, columns=series.names).groupby(places)
            table = groups.last()
            if grid.holds == "mean":  # but that of two states, angles or totals means nothing
                plain = table.columns.difference([*self.states, *self.angles, *self.totals])
                table[plain] = groups.mean()[plain]
            values = table.reindex(rows).to_numpy(copy=True)
        last = np.searchsorted(places, rows, side="right") - 1
        for name, column in standing.items():
            stands = (places[source] != rows) | (grid.holds == "last")
            values[stands, series.names.index(name)] = column[last[stands]]
        ids = None if series.recording is None else series.recording[source]
        stamps = grid.stamps(time, places)
        return Series(values, series.names, stamps, tuple(breaks.tolist()), ids), places

    def transformed(self, series: Series) -> Series:
        """Real readings alone, totals as rates, angles without jumps, and subjects at one level."""
        for stage in (self.held, self.angles, self.totals):
            names = [name for name in stage if name in series.names]
            series = with_columns(
                series, {n: stage[n].apply(Readings.of(series, n)) for n in names}
            )
        names = [name for name in self.baselines if name in series.names]
        return with_columns(
            series, {name: self.baselines[name].apply(series, name) for name in names}
        )

    def filled(self, series: Series) -> Series:
        """With held values held again, for a method that would lose every row to their gaps."""
        columns = {
            name: series.select([name]).values[:, 0] for name in self.held if name in series.names
        }
        return with_columns(
            series, {n: v[latest(np.isfinite(v) | joins(series))] for n, v in columns.items()}
        )


@cache
def _adapter() -> TypeAdapter[Preparation]:
    return TypeAdapter(Preparation)


def with_columns(series: Series, columns: Mapping[str, np.ndarray]) -> Series:
    if not columns:
        return series
    values = series.values.copy()
    for name, column in columns.items():
        values[:, series.names.index(name)] = column
    return replace(series, values=values)
