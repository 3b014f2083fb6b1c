"""How a recording's columns are read, and the series that every method gets from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from fantom_cli.core.series import Series
from fantom_cli.data.preparation.angles import Angle
from fantom_cli.data.preparation.baselines import Baseline
from fantom_cli.data.preparation.derived import Derived
from fantom_cli.data.preparation.grid import Grid, last_rows, source_rows
from fantom_cli.data.preparation.held import Held
from fantom_cli.data.preparation.missing import Missing
from fantom_cli.data.preparation.readings import Readings, carry_forward, opens_recording
from fantom_cli.data.preparation.states import State
from fantom_cli.data.preparation.totals import Total
from fantom_cli.data.reading.codes import StatedCodes

_KEY = "preparation_json"  # among a model's arrays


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
        return {_KEY: np.array(_JSON.dump_json(self, by_alias=True).decode())}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray] | None) -> "Preparation":
        """A model that stores no preparation takes its columns as they are written."""
        return _JSON.validate_json(str(arrays[_KEY])) if arrays and _KEY in arrays else cls()

    def words(self, name: str) -> tuple[str, ...]:
        """Those of a state; none for a column of numbers."""
        return self.states[name].words if name in self.states else ()

    def without_codes(self, series: Series) -> Series:
        masks = {
            name: (self.stated_codes or self.missing.get(name, Missing())).find(series.column(name))
            for name in series.names
            if not self.words(name)
        }
        return _emptied(series, masks)

    def unseen_words(self, series: Series) -> dict[str, np.ndarray]:
        """For each column with words that the fit never saw, a mask (rows,) of them."""
        masks = {n: series.column(n) == len(self.words(n)) for n in series.names if self.words(n)}
        return {name: rows for name, rows in masks.items() if rows.any()}

    def without_unseen_words(self, series: Series) -> Series:
        """They become empty cells, since nothing tells where they lie among the known words."""
        return _emptied(series, self.unseen_words(series))

    def on_grid(self, series: Series, logged: np.ndarray) -> tuple[Series, np.ndarray | None]:
        """The series on the grid, and each row's place there, or None if no row has moved.

        `logged` (rows, variables) marks the cells with an entry, even one such as `unavailable`.
        """
        standing = {
            name: carry_forward(series.column(name), entries | opens_recording(series))
            for name, entries in zip(series.names, logged.T, strict=True)
            if name in self.on_change
        }
        series, grid, time = series.with_columns(standing), self.grid, series.time
        if grid is None or time is None or grid.dated != (time.dtype.kind == "M"):
            return series, None
        places, breaks = grid.place(series)
        if grid.holds == "row" and (np.diff(places) == 1).all():
            return replace(series, breaks=tuple(breaks.tolist())), None
        groups = pd.DataFrame(series.values, columns=series.names).groupby(places)
        table = groups.first(skipna=False) if grid.holds == "row" else groups.last()
        if grid.holds == "mean":  # the mean of two states, angles or totals has no meaning
            plain = table.columns.difference([*self.states, *self.angles, *self.totals])
            table[plain] = groups.mean()[plain]
        table = table.reindex(range(places[-1] + 1))
        keeps_value = table.index.isin(places) & (grid.holds != "last")
        for name, column in standing.items():
            table[name] = table[name].where(keeps_value, column[last_rows(places)])
        ids = None if series.recording is None else series.recording[source_rows(places)]
        values, stamps = np.array(table, order="C"), grid.stamps(time, places)
        return Series(values, series.names, stamps, tuple(breaks.tolist()), ids), places

    def transformed(self, series: Series) -> Series:
        """Real readings alone, angles without jumps, totals as rates, and subjects at one level."""
        for stage in (self.held, self.angles, self.totals):
            columns = {
                n: stage[n].apply(Readings.of(series, n)) for n in series.names if n in stage
            }
            series = series.with_columns(columns)
        names = [name for name in series.names if name in self.baselines]
        return series.with_columns({n: self.baselines[n].apply(series, n) for n in names})

    def filled(self, series: Series) -> Series:
        """With held values held again, for a method that would lose every row to their gaps."""
        held = {name: series.column(name) for name in series.names if name in self.held}
        starts = opens_recording(series)
        return series.with_columns(
            {name: carry_forward(read, np.isfinite(read) | starts) for name, read in held.items()}
        )


_JSON = TypeAdapter(Preparation)


def _emptied(series: Series, masks: Mapping[str, np.ndarray]) -> Series:
    return series.with_columns(
        {n: np.where(rows, np.nan, series.column(n)) for n, rows in masks.items() if rows.any()}
    )
