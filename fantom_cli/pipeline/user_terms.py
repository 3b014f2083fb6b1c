"""Between a user's rows, words and units, and the prepared series that a model takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.preparation.readings import carry_forward, running_sum
from fantom_cli.data.reading.cells import parse_numbers
from fantom_cli.data.reading.columns import listing
from fantom_cli.pipeline.assemble import regime_tables
from fantom_cli.pipeline.frames import read_for_model
from fantom_cli.pipeline.identities import add_sensitivities
from fantom_cli.pipeline.scoring import add_answer
from fantom_cli.store.csv_text import plain


@dataclass(frozen=True)
class Prepared:
    """A user's frame as a fitted model takes it."""

    series: Series  # in time order, on the model's grid, without derived columns
    rows: np.ndarray  # (frame's rows,) each one's row in `series`
    written: pd.DataFrame  # the frame's variables as numbers, before totals and so on are read

    def at_rows(self, values: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
        """`values` (series' rows, names) unchanged, with a row for each of the frame's."""
        return pd.DataFrame(values[self.rows], self.written.index, list(names))


def prepare_frame(
    fitted: Result, frame: pd.DataFrame | np.ndarray | Dataset, **roles: Any
) -> Prepared:
    """A long or resampled table counts its new rows, as it does in `regimes`.

    A data set must have been read for this model.
    """
    dataset = frame if isinstance(frame, Dataset) else read_for_model(fitted, frame, roles)
    if not isinstance(series := dataset.on_grid().data, Series):
        raise InputError("A saved model takes a time series, but these data are waves.")
    written = dataset.as_written or series
    _require_known_words(Preparation.from_arrays(fitted.model), written)
    rows = np.arange(written.n_rows)
    order = rows if written.source_rows is None else np.argsort(written.source_rows)
    is_own = isinstance(frame, pd.DataFrame) and len(frame) == len(order)
    index = frame.index if is_own and isinstance(frame, pd.DataFrame) else None
    table = pd.DataFrame(written.values[order], index, list(written.names))
    places = rows if dataset.grid is None else dataset.grid.places
    return Prepared(modelled(fitted, series), places[order], table)


def _require_known_words(how: Preparation, written: Series) -> None:
    for name, is_unseen in how.unseen_words(written).items():
        rows = np.arange(written.n_rows) if written.source_rows is None else written.source_rows
        raise InputError(
            f"{name!r} holds a word that the fit never saw, first in row {rows[is_unseen].min()}: "
            f"the model takes {listing(how.states[name].words)}, or an empty cell."
        )


def modelled(fitted: Result, series: Series) -> Series:
    how = Preparation.from_arrays(fitted.model)
    names = [name for name in fitted.variables if name in series.names and name not in how.derived]
    return how.without_unseen_words(series.select(names))


def with_labels_of(frame: object, table: pd.DataFrame) -> pd.DataFrame:
    """A variable's name is text, but an answer must line up with a frame of numbered columns."""
    labels = frame.columns if isinstance(frame, pd.DataFrame) else ()
    return table.rename(columns={str(label): label for label in labels})


def user_frame(
    fitted: Result, values: np.ndarray, names: Sequence[str], prepared: Prepared | None = None
) -> pd.DataFrame:
    """Prepared `values` (rows, names) with totals, angles, words and derived columns restored.

    With `prepared`, they are its series as it would have been, and the answer has the frame's rows:
    each reading moves as its prepared value did, and an empty cell stays empty.
    """
    how = Preparation.from_arrays(fitted.model)
    if prepared is None:
        table = pd.DataFrame(values, columns=list(names))
        for name in table.columns.intersection(list(how.totals)):
            table[name] = table[name].clip(0 if how.totals[name].restarts else None).cumsum()
        for name, own in how.derived.items():
            table[name] = (
                table.reindex(columns=list(own.weights)) @ pd.Series(own.weights) + own.offset
                if own.weights
                else np.nan
            )
    else:
        table = _moved(how, values, names, prepared)
    for name in table:
        if name in how.angles:
            table[name] = how.angles[name].wrap(table[name].to_numpy())
        if name in how.states:
            table[name] = how.states[name].decode(table[name].to_numpy())
    return table[[name for name in fitted.variables if name in table]]


def _moved(
    how: Preparation, values: np.ndarray, names: Sequence[str], prepared: Prepared
) -> pd.DataFrame:
    series, written = prepared.series, prepared.written
    moves = values - series.select(names).values
    for name, move in zip(names, moves.T, strict=True):
        if name in how.held:
            move[:] = carry_forward(move, np.isfinite(move))
        np.nan_to_num(move, copy=False)
        if name in how.totals:
            total = np.full((series.n_rows, 1), np.nan)
            total[prepared.rows, 0] = written[name]
            falls = pd.Series(total[:, 0]).ffill().diff().to_numpy() < 0
            move[:] = running_sum(move, falls & how.totals[name].restarts)
    table = prepared.at_rows(moves, names).reindex(columns=written.columns, fill_value=0.0)
    for name in written.columns.intersection(list(how.derived)):
        table[name] = sum(
            w * table.get(source, 0) for source, w in how.derived[name].weights.items()
        )
    return written + table.to_numpy()


def prepared_value(
    fitted: Result, name: str, value: Any, prepared: Prepared | None = None
) -> float | np.ndarray:
    """What `do` holds `name` at. A total is held at an increase a row.

    With `prepared`, `value` may have an entry for each of the frame's rows, and the answer is
    (series' rows,).
    """
    how = Preparation.from_arrays(fitted.model)
    if name in how.derived:
        sources = listing(list(how.derived[name].weights)) or "other columns"
        raise InputError(f"{name!r} is derived from {sources}: hold those instead.")
    length = 1 if prepared is None else len(prepared.rows)
    if isinstance(value, pd.Series) and prepared is not None:
        value = _aligned(name, value, prepared.written.index)
    value = np.asarray(value, None if hasattr(value, "dtype") else object)
    if value.ndim > (prepared is not None) or value.size not in (1, length):
        either = f", or one for each of the {length:,} rows" * (prepared is not None)
        raise InputError(f"do[{name!r}] must be a number or a state's word{either}.")
    given = pd.Series(value.ravel()).infer_objects()
    numbers = np.broadcast_to(_numbers(how, name, given), length)
    angle = None if name in how.totals else how.angles.get(name)
    if prepared is None:
        return float(angle.near(numbers, angle.centre)[0] if angle else numbers[0])
    placed = pd.Series(numbers).groupby(prepared.rows).first()
    held = placed.reindex(range(prepared.series.n_rows)).ffill()
    own = pd.Series(prepared.series.select([name]).values[:, 0])
    if angle:
        return angle.near(held.to_numpy(), own.ffill().bfill().to_numpy())
    if name in how.baselines and name not in how.totals:
        shift = own - prepared.written[name].groupby(prepared.rows).first()
        held += shift.ffill().bfill()
    return held.to_numpy()


def _aligned(name: str, values: pd.Series, index: pd.Index) -> pd.Series:
    """By its index, as pandas matches a column to a frame."""
    if values.index.equals(index):
        return values
    if not values.index.is_unique or not index.isin(values.index).all():
        raise InputError(
            f"do[{name!r}] is a Series whose index is not the frame's: give it that index, or pass "
            "an array in the frame's order."
        )
    return values.reindex(index)


def _numbers(how: Preparation, name: str, given: pd.Series) -> np.ndarray:
    state = how.states.get(name)
    if state and state.words and given.dtype.kind not in "iufb":
        numbers = state.encode(given)
    else:
        is_number = given.map(lambda one: isinstance(one, Real) and math.isfinite(one))
        numbers = parse_numbers(given.where(is_number))[0].to_numpy(float)
    wrong = ~np.isin(numbers, state.levels) if state else np.isnan(numbers)
    if wrong.any():
        wanted = f"one of {listing(state.words or state.levels)}" if state else "a number"
        raise InputError(f"do[{name!r}] must be {wanted}, but is {given[wrong].tolist()[0]!r}.")
    return numbers


def in_user_terms(result: Result, dataset: Dataset) -> Result:
    """A fit on `dataset.on_grid()` in the input's rows, with lags as times, and its preparation."""
    if result.model is not None and dataset.preparation:
        result.model = result.model | dataset.preparation
    add_sensitivities(result)
    if grid := Preparation.from_arrays(dataset.preparation).grid:
        result.edges, result.scores = (
            table.assign(lag_time=table["lag"].astype(float) * grid.step)
            for table in (result.edges, result.scores)
        )
    if dataset.grid:
        to_input_rows(result, dataset)
        add_answer(result)
    return result


def to_input_rows(result: Result, dataset: Dataset) -> None:
    """Renumbers a result whose rows are those of the grid."""
    series = dataset.data
    assert dataset.grid and isinstance(series, Series)
    places = dataset.grid.places
    rows = np.arange(series.n_rows) if series.source_rows is None else series.source_rows
    on_grid = result.regimes.iloc[places]
    labels, probability = (on_grid[name].to_numpy() for name in ("regime", "probability"))
    regimes, result.segments = regime_tables(labels, probability, series)
    more = on_grid.drop(columns=regimes.columns).iloc[np.argsort(rows)].reset_index(drop=True)
    result.regimes = pd.concat([regimes, more], axis=1)
    for name, table in result.tables.items():
        if "row" in table:
            table = table[table["row"].isin(places)]
        for column in table.filter(regex="(^|_)row$"):
            side = column == "end_row"  # an empty row counts as the next, or at an end as the last
            at = (np.searchsorted(places, table[column] + side) - side).clip(0, len(rows) - 1)
            table = table.assign(**{column: rows[at]})
            if (stamp := column.replace("row", "time")) in table and series.time is not None:
                table = table.assign(**{stamp: series.time[at]})
        result.tables[name] = plain(table)
    result.dataset = replace(dataset, grid=None)
