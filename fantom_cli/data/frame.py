"""Turns a data frame into a series: which column is what, and in which order the rows go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
from fantom_cli.data.reading import long_form
from fantom_cli.data.reading.cells import parse_numbers
from fantom_cli.data.reading.clock.choice import Clock
from fantom_cli.data.reading.clock.stamps import Spelt
from fantom_cli.data.reading.clock.timeline import GAP_FACTOR, arrange
from fantom_cli.data.reading.codes import Codes, StatedCodes
from fantom_cli.data.reading.columns import find_column, listing
from fantom_cli.data.reading.roles import Roles


@dataclass(frozen=True)
class _Rows:
    """What is known of each row, apart from its variables."""

    recordings: np.ndarray
    ids: np.ndarray | None
    labels: np.ndarray | None
    time: np.ndarray | None = None

    def at(self, rows: np.ndarray) -> "_Rows":
        ids, labels, time = (
            a if a is None else a[rows] for a in (self.ids, self.labels, self.time)
        )
        return _Rows(self.recordings[rows], ids, labels, time)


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
    columns, exclude = None if columns is None else _as_list(columns), _as_list(exclude)
    spelt = Spelt(day_first, time_format)
    roles = Roles(frame, model.stated_codes if missing is None else StatedCodes.of(missing))
    rows = _Rows(*roles.take_recordings(id_column), roles.take_labels(label_column))
    excluded = roles.find_all([name for name in exclude if roles.has(name)], "dataset.exclude")

    def find_clock(passed_over: list[str], groups: np.ndarray) -> Clock | None:
        return roles.find_clock(time_column, [*excluded, *passed_over], groups, spelt).clock

    free, form = roles.free(excluded), None
    if name_column is None and not (columns and all(map(roles.has, columns))):
        form = long_form.recognise_long_form(free, rows.recordings, find_clock)
    elif name_column is not None and not roles.declines(name_column):
        key = find_column(list(free), name_column, "dataset.name_column")
        form = long_form.named_long_form(free, key, rows.recordings, find_clock)
    named = {"id_column": id_column, "time_column": time_column}
    if form:
        named["name_column"] = " and ".join(form.keys)
        exclude = [name for name in exclude if not roles.has(name)]
        roles, rows = _widened(roles, rows, form, free)
    stated = [name for own in vars(kinds).values() for name in own or ()]
    roles.kept = {*roles.find_all([name for name in stated if roles.has(name)], "")}
    roles.kept |= {name for name in roles.names if name in model.missing}
    chosen = None if columns is None else roles.find_all(columns, "dataset.columns")
    excluded, sorts = roles.find_all(exclude, "dataset.exclude"), False
    if not form:
        numeric = [name for name in chosen or () if roles.frame[name].dtype.kind in "iuf"]
        choice = roles.find_clock(
            time_column, [*excluded, *numeric, *roles.kept], rows.recordings, spelt
        )
        roles.warnings += choice.warnings
        rows = replace(rows, time=roles.take_time(choice.clock, rows.recordings))
        sorts = choice.clock is not None and choice.clock.sorts
        named["clock"] = " and ".join(choice.clock.names) if choice.clock else None
    timeline = arrange(rows.recordings, rows.time, gap_factor, sorts)
    order = timeline.order
    # With no time column wanted, a column that counts is a variable like any other.
    counted = None if roles.declines(time_column) else rows.recordings
    free_names = [n for n in chosen or roles.names if n not in (*excluded, *roles.taken)]
    states = model.states if how is model else _states(roles, free_names, kinds, order)
    roles.encoded = {
        name: state.encode(roles.cells(name))
        for name, state in states.items()
        if state.words and name in free_names
    }
    variables = roles.take_variables(chosen, excluded, order, counted, keeps_empty=how is model)
    rows = rows.at(order)
    series = Series(
        values=np.column_stack(list(variables.values())),
        names=tuple(variables),
        time=rows.time,
        breaks=timeline.breaks if rows.time is not None or rows.ids is not None else breaks,
        recording=rows.ids,
        source_rows=order if (np.diff(order) != 1).any() else None,
    )
    dataset = Dataset(
        series,
        Truth(regimes=rows.labels),
        f"A table of {series.n_rows:,} rows and {series.n_variables} variables",
        (*roles.notes, *timeline.notes),
        tuple(roles.warnings),
    )
    logged = roles.frame[list(variables)].notna().to_numpy()[order]
    grid, remarks = grid_to_use(series, model.grid, resample, gap_factor)
    known = replace(model, stated_codes=roles.codes, states=states, grid=grid)
    dataset = replace(dataset, notes=(*dataset.notes, *remarks))
    if how is not model:
        codes = dict(zip(series.names, find_missing(series.values), strict=True))
        given = {role: str(name) for role, name in named.items() if name is not None}
        known = replace(known, missing=codes, roles=given)
    if isinstance(how, Kinds):
        known, remarks = guess(known, known.without_codes(series), logged, how, gap_factor)
        dataset = replace(dataset, notes=(*dataset.notes, *remarks))
    dataset = prepared(dataset, known, logged, pivoted=bool(form))
    assert isinstance(dataset.data, Series)
    if series.time is None or dataset.data.time is not series.time:  # new rows have their own gaps
        return dataset
    gaps = timeline.gap_warning(dataset.data.breaks, gap_factor)
    return replace(dataset, warnings=(*dataset.warnings, *gaps, *timeline.warnings))


def _states(roles: Roles, names: list[str], kinds: Kinds, order: np.ndarray) -> dict[str, State]:
    """Of the columns that hold words."""
    stated = None if kinds.states is None else roles.find_all(kinds.states, "dataset.states")
    states = {}
    for name in (name for name in names if roles.frame[name].dtype.kind == "O"):
        cells = roles.cells(name)
        if is_state(cells.iloc[order]) if stated is None else name in stated:
            numbers, is_text = parse_numbers(cells)
            if is_text.sum() > numbers.count():
                states[name] = State.fit(cells, roles.frame[names].select_dtypes("number"))
    return states


def _as_list(names: Sequence[str]) -> list[str]:
    return [str(name) for name in (names if pd.api.types.is_list_like(names) else [names])]


def _widened(
    long: Roles, rows: _Rows, form: long_form.LongForm, free: pd.DataFrame
) -> tuple[Roles, _Rows]:
    time = long.take_time(form.clock, rows.recordings)
    assert time is not None
    values = {name: long.cells(name) for name in form.values}
    table, sources = long_form.pivot(form, time, rows.recordings, values)
    wide = Roles(table, long.codes)
    wide.warnings += long.warnings
    wide.notes = [
        *long.notes,
        f"The table is long, and was pivoted: {' and '.join(form.keys)} names the variables, "
        f"{listing(form.values)} holds them, and each of the {len(table):,} stamps is a row; "
        "dataset.name_column=none reads it as it stands.",
    ]
    if rare := [repr(name) for name, count in form.names.value_counts().items() if count < 3]:
        wide.warnings.append(f"Names on under 3 rows, perhaps mistyped: {listing(rare)}.")
    if unused := [name for name in free if name not in (*long.taken, *form.keys, *form.values)]:
        wide.notes.append(f"Left out in pivoting: {listing(unused)}.")
    return wide, replace(rows, time=time).at(sources)
