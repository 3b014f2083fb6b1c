"""Turns a data frame into a series: which column is what, and in which order the rows go."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset, Truth
from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.dataset import prepared
from fantom_cli.data.preparation.grid import grid_to_use, parse_interval
from fantom_cli.data.preparation.guess import Kinds, guess
from fantom_cli.data.preparation.missing import find_missing
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.preparation.states import State, is_state
from fantom_cli.data.reading.cells import parse_numbers
from fantom_cli.data.reading.clock.steps import GAP_FACTOR
from fantom_cli.data.reading.codes import Codes, StatedCodes
from fantom_cli.data.reading.columns import as_names
from fantom_cli.data.reading.series import SeriesReader


def dataset_from_frame(
    frame: pd.DataFrame,
    *,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    time_column: str | None = None,
    id_column: str | None = None,
    label_column: str | None = None,
    name_column: str | None = None,
    day_first: bool | None = None,
    time_format: str | None = None,
    gap_factor: float | None = None,
    missing: Codes | None = None,
    resample: str | float | None = None,
    how: Kinds | Preparation | None = None,
    breaks: tuple[int, ...] = (),
) -> Dataset:
    """Most arguments are the settings of `dataset=file`. What is left at None is recognised.

    Args:
        how: The kinds that a user states, beside which the rest is guessed; or the preparation of
            a fitted model. With None, every column stays as it is written.
        breaks: Rows that follow lost ones, for a table without stamps or recordings.
    """
    model = how if isinstance(how, Preparation) else Preparation()
    kinds = how if isinstance(how, Kinds) else Kinds(states=())
    usual = {k: name for k, name in model.roles.items() if name == "none" or name in frame}
    if time_column is None:  # a single row does not show which column is its clock
        time_column = usual.get("time_column", usual.get("clock") if len(frame) == 1 else None)
    id_column = usual.get("id_column") if id_column is None else id_column
    name_column = usual.get("name_column") if name_column is None else name_column
    if gap_factor is None:
        gap_factor = model.grid.gap_factor if model.grid else GAP_FACTOR
    if not gap_factor >= 1:
        raise InputError(f"gap_factor must be 1 or more, but is {gap_factor}.")
    if resample is not None:
        parse_interval(resample)
    codes = model.stated_codes if missing is None else StatedCodes.of(missing)
    columns, exclude = None if columns is None else as_names(columns), as_names(exclude)

    reader = SeriesReader(frame, codes, time_column, day_first, time_format)
    reader.take_keys(id_column, label_column)
    if name_column is not None or not columns or not all(map(reader.has, columns)):
        exclude = reader.pivot(name_column, exclude)
    stated = [name for names in vars(kinds).values() for name in names or ()]
    fitted = [name for name in model.missing if name in reader.names]
    reader.choose(columns, exclude, kept=[*stated, *fitted])
    timeline = reader.arrange(gap_factor)
    order, names = timeline.order, reader.variable_names()
    states = model.states if how is model else _states(reader, names, kinds, order)
    encoded = {n: s.encode(reader.cells(n)) for n, s in states.items() if s.words and n in names}
    series = reader.series(timeline, encoded, keeps_empty=how is model)
    if series.time is None and series.recording is None:
        series = replace(series, breaks=breaks)

    logged = reader.frame[list(series.names)].notna().to_numpy()[order]
    grid, remarks = grid_to_use(series, model.grid, resample, gap_factor)
    notes = [*reader.notes, *timeline.notes, *remarks]
    known = replace(model, stated_codes=codes, states=states, grid=grid)
    if how is not model:
        found = dict(zip(series.names, find_missing(series.values), strict=True))
        given = {role: str(name) for role, name in reader.roles.items() if name is not None}
        known = replace(known, missing=found, roles=given)
    if isinstance(how, Kinds):
        known, remarks = guess(known, known.without_codes(series), logged, how, gap_factor)
        notes += remarks
    description = f"A table of {series.n_rows:,} rows and {series.n_variables} variables"
    truth = Truth(regimes=reader.rows["label"][order] if "label" in reader.rows else None)
    dataset = Dataset(series, truth, description, tuple(notes), tuple(reader.warnings))
    dataset = prepared(dataset, known, logged, pivoted="name_column" in reader.roles)
    assert isinstance(dataset.data, Series)
    if series.time is None or dataset.data.time is not series.time:  # a grid tells of its gaps
        return dataset
    return replace(dataset, warnings=(*dataset.warnings, *timeline.warnings(dataset.data.breaks)))


def _states(
    reader: SeriesReader, names: list[str], kinds: Kinds, order: np.ndarray
) -> dict[str, State]:
    """The states among the columns that hold words."""
    stated = None if kinds.states is None else reader.find_all(kinds.states, "dataset.states")
    states = {}
    for name in (name for name in names if reader.frame[name].dtype.kind == "O"):
        cells = reader.cells(name)
        if is_state(cells.iloc[order]) if stated is None else name in stated:
            numbers, is_text = parse_numbers(cells)
            if is_text.sum() > numbers.count():
                states[name] = State.fit(cells, reader.frame[names].select_dtypes("number"))
    return states
