"""Between a user's rows, words and units, and the prepared series that a model takes."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.preparation.readings import running_sum
from fantom_cli.data.reading.columns import listing
from fantom_cli.pipeline.assemble import regime_tables
from fantom_cli.pipeline.frames import Frame, Roles, read_for_model
from fantom_cli.pipeline.identities import add_sensitivities
from fantom_cli.pipeline.scoring import add_answer
from fantom_cli.store.csv_text import plain


class Recording:
    """A user's frame as a fitted model takes it. A long or resampled frame counts its new rows.

    Attributes:
        series: The prepared values in time order, on the model's grid, without derived columns.
        rows: (frame's rows,) the place of each in `series`.
        written: The frame's variables as numbers, before totals become rates and so on.
    """

    def __init__(self, fitted: Result, frame: Frame | Dataset, roles: Roles) -> None:
        """A data set must have been read for this model."""
        dataset = frame if isinstance(frame, Dataset) else read_for_model(fitted, frame, roles)
        if not isinstance(series := dataset.on_grid().data, Series):
            raise InputError("A saved model takes a time series, but these data are waves.")
        self.fitted, self.how = fitted, Preparation.from_arrays(fitted.model)
        written = dataset.as_written or series
        for name, rows in self.how.unseen_words(written).items():
            raise InputError(
                f"{name!r} holds a word that the fit never saw, first in row "
                f"{written.input_rows[rows].min()}: the model takes "
                f"{listing(self.how.words(name))}, or an empty cell."
            )
        order = np.argsort(written.input_rows)
        self.series = modelled(fitted, series)
        self.rows = order if dataset.grid is None else dataset.grid.places[order]
        self.written = pd.DataFrame(written.values[order], columns=written.names)
        if isinstance(frame, pd.DataFrame) and len(frame) == len(order):
            self.written.index = frame.index

    def held(self, name: str, value: Any) -> np.ndarray:
        """(series' rows,) the prepared form of one value, or of one for each row of the frame."""
        if isinstance(value, pd.Series) and not value.index.equals(index := self.written.index):
            if not value.index.is_unique or not index.isin(value.index).all():
                raise InputError(
                    f"do[{name!r}] is a Series whose index is not the frame's: give it that index, "
                    "or pass an array in the frame's order."
                )
            value = value.reindex(index)
        held = self._on_grid(_as_numbers(self.how, name, value, len(self.rows))).ffill()
        if name in self.how.totals or name not in self.series.names:
            return held.to_numpy()
        read = pd.Series(self.series.column(name))
        if name in self.how.angles:
            return self.how.angles[name].near(held.to_numpy(), read.ffill().bfill().to_numpy())
        if name in self.how.baselines:
            held += (read - self._on_grid(self.written[name])).ffill().bfill()
        return held.to_numpy()

    def moved(self, changes: pd.DataFrame) -> pd.DataFrame:
        """The frame after `changes` to the rows of `series`. An empty cell stays empty."""
        table, how = changes.copy(), self.how
        held = table.columns.intersection([*how.held])
        table[held] = table[held].ffill()
        table = table.fillna(0).reindex(columns=self.written.columns, fill_value=0.0)
        for name in table.columns.intersection([*how.totals]):
            falls = self._on_grid(self.written[name]).ffill().diff().to_numpy() < 0
            table[name] = running_sum(table[name].to_numpy(), falls & how.totals[name].restarts)
        for name in table.columns.intersection([*how.derived]):
            table[name] = sum(w * table.get(n, 0) for n, w in how.derived[name].weights.items())
        return _spelt(self.fitted, self.written + table.to_numpy()[self.rows])

    def _on_grid(self, values: np.ndarray | pd.Series) -> pd.Series:
        """From (frame's rows,) to (series' rows,), by the first value in each."""
        return pd.Series(values).groupby(self.rows).first().reindex(range(self.series.n_rows))


def modelled(fitted: Result, series: Series) -> Series:
    """The columns of a prepared series that the model takes."""
    how = Preparation.from_arrays(fitted.model)
    names = [name for name in fitted.variables if name in series.names and name not in how.derived]
    return how.without_unseen_words(series.select(names))


def held_value(fitted: Result, name: str, value: Any) -> float:
    """The prepared form of a value to hold `name` at. A total is held at an increase a row."""
    how = Preparation.from_arrays(fitted.model)
    number = _as_numbers(how, name, value, None)
    if name in how.angles and name not in how.totals:
        number = how.angles[name].near(number, how.angles[name].centre)
    return number.item()


def _as_numbers(how: Preparation, name: str, value: Any, rows: int | None) -> np.ndarray:
    """(rows,) from one number or word, or with `rows` also from one for each row."""
    if name in how.derived:
        sources = listing([*how.derived[name].weights]) or "other columns"
        raise InputError(f"{name!r} is derived from {sources}: hold those instead.")
    value = np.asarray(value, None if hasattr(value, "dtype") else object)
    if value.shape not in ([(), (1,), (rows,)] if rows else [()]):
        either = f", or one for each of the {rows:,} rows" if rows else ""
        raise InputError(f"do[{name!r}] must be a number or a state's word{either}.")
    given, state = pd.Series(value.ravel()).infer_objects(), how.states.get(name)
    if state and state.words and given.dtype.kind not in "iufb":
        numbers = state.encode(given)
    else:
        numbers = np.array([one if isinstance(one, Real) else np.nan for one in given], float)
    if (wrong := ~np.isin(numbers, state.levels) if state else ~np.isfinite(numbers)).any():
        wanted = f"one of {listing(state.words or state.levels)}" if state else "a number"
        raise InputError(f"do[{name!r}] must be {wanted}, but is {given[wrong].tolist()[0]!r}.")
    return np.broadcast_to(numbers, rows or 1)


def simulated_frame(fitted: Result, table: pd.DataFrame) -> pd.DataFrame:
    """Prepared values with the totals summed from 0, and the derived columns computed."""
    how = Preparation.from_arrays(fitted.model)
    for name in table.columns.intersection([*how.totals]):
        table[name] = table[name].clip(0 if how.totals[name].restarts else None).cumsum()
    for name, formula in how.derived.items():
        terms = [weight * table.get(source, np.nan) for source, weight in formula.weights.items()]
        table[name] = sum(terms) + formula.offset if terms else np.nan
    return _spelt(fitted, table)


def _spelt(fitted: Result, table: pd.DataFrame) -> pd.DataFrame:
    """With angles on the user's scale, states as words, and the columns in the user's order."""
    how = Preparation.from_arrays(fitted.model)
    for name in table:
        if name in how.angles:
            table[name] = how.angles[name].wrap(table[name].to_numpy())
        if name in how.states:
            table[name] = how.states[name].decode(table[name].to_numpy())
    return table[[name for name in fitted.variables if name in table]]


def with_labels_of(frame: object, table: pd.DataFrame) -> pd.DataFrame:
    """A variable's name is text, but an answer must line up with a frame of numbered columns."""
    labels = frame.columns if isinstance(frame, pd.DataFrame) else ()
    return table.rename(columns={str(label): label for label in labels})


def in_user_terms(result: Result, dataset: Dataset) -> Result:
    """A fit to `dataset.on_grid()` in the input's rows, with lags as times, and its preparation."""
    if result.model is not None and dataset.preparation:
        result.model = result.model | dataset.preparation
    add_sensitivities(result)
    if grid := Preparation.from_arrays(dataset.preparation).grid:
        for table in (result.edges, result.scores):
            table["lag_time"] = table["lag"].astype(float) * grid.step
    if dataset.grid:
        to_input_rows(result, dataset)
        add_answer(result)
    return result


def to_input_rows(result: Result, dataset: Dataset) -> None:
    """Renumbers a result whose rows are those of the grid."""
    series = dataset.data
    assert dataset.grid and isinstance(series, Series)
    places, rows = dataset.grid.places, series.input_rows
    per_row = result.regimes.iloc[places].drop(
        columns=["row", "time", "recording"], errors="ignore"
    )
    result.regimes, result.segments = regime_tables(
        per_row.pop("regime").to_numpy(), per_row.pop("probability").to_numpy(), series, per_row
    )
    for name, table in result.tables.items():
        table = table[table["row"].isin(places)].copy() if "row" in table else table.copy()
        for column in table.filter(regex="(^|_)row$"):
            if column == "end_row":  # an empty row of the grid counts as the row before
                at = np.searchsorted(places, table[column], side="right") - 1
            else:  # or as the row after
                at = np.searchsorted(places, table[column])
            table[column] = rows.take(at, mode="clip")
            if (stamp := column.replace("row", "time")) in table and series.time is not None:
                table[stamp] = series.time.take(at, mode="clip")
        result.tables[name] = plain(table)
    result.dataset = replace(dataset, grid=None)
