"""Turns a data frame into a series: which column is what, and in which order the rows go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset, Truth
from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.check import SAMPLE_ROWS
from fantom_cli.data.reading import long_form
from fantom_cli.data.reading.clock.choice import Clock
from fantom_cli.data.reading.clock.grid import parse_interval, resampled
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
    gap_factor: float = GAP_FACTOR,
    missing: Codes | None = None,
    resample: str | float | None = None,
) -> Dataset:
    """The arguments are the settings of `dataset=file`. What is left at None is recognised."""
    if not gap_factor >= 1:
        raise InputError(f"gap_factor must be 1 or more, but is {gap_factor}.")
    if resample is not None:
        parse_interval(resample)
    columns, exclude = None if columns is None else _as_list(columns), _as_list(exclude)
    spelt = Spelt(day_first, time_format)
    roles = Roles(frame, None if missing is None else StatedCodes.of(missing))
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
    if form:
        exclude = [name for name in exclude if not roles.has(name)]
        roles, rows = _widened(roles, rows, form, free)
    chosen = None if columns is None else roles.find_all(columns, "dataset.columns")
    excluded, sorts = roles.find_all(exclude, "dataset.exclude"), False
    if not form:
        numeric = [name for name in chosen or () if roles.frame[name].dtype.kind in "iuf"]
        choice = roles.find_clock(time_column, [*excluded, *numeric], rows.recordings, spelt)
        roles.warnings += choice.warnings
        rows = replace(rows, time=roles.take_time(choice.clock, rows.recordings))
        sorts = choice.clock is not None and choice.clock.sorts
    timeline = arrange(rows.recordings, rows.time, gap_factor, sorts)
    order = timeline.order
    # With no time column wanted, a column that counts is a variable like any other.
    counted = None if roles.declines(time_column) else rows.recordings
    variables = roles.take_variables(chosen, excluded, order, counted)
    rows = rows.at(order)
    series = Series(
        values=np.column_stack(list(variables.values())),
        names=tuple(variables),
        time=rows.time,
        breaks=timeline.breaks,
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
    if roles.as_written:
        written = np.column_stack([roles.as_written[name] for name in variables])
        dataset = replace(dataset, as_written=replace(series, values=written))
    if resample is not None:  # the grid has its own gaps
        return _resampled(dataset, resample, gap_factor)
    return replace(dataset, warnings=(*dataset.warnings, *timeline.warnings, *_unaligned(series)))


def _resampled(dataset: Dataset, step: str | float, gap_factor: float) -> Dataset:
    on_grid = resampled(dataset, step, gap_factor)
    if dataset.as_written is None:
        return on_grid
    written = resampled(Dataset(dataset.as_written), step, gap_factor).data
    assert isinstance(written, Series)
    return replace(on_grid, as_written=written)


def _as_list(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _widened(
    long: Roles, rows: _Rows, form: long_form.LongForm, free: pd.DataFrame
) -> tuple[Roles, _Rows]:
    time = long.take_time(form.clock, rows.recordings)
    assert time is not None
    parsed = {name: long.numbers(name, asked_for=True) for name in form.values}
    values = {name: numbers for name, numbers in parsed.items() if numbers is not None}
    table, sources = long_form.pivot(form, time, rows.recordings, values)
    wide = Roles(table, long.codes)
    wide.warnings += long.warnings
    wide.notes = [
        *long.notes,
        f"The table is long, and was pivoted: {' and '.join(form.keys)} names the variables, "
        f"{listing(form.values)} holds them, and results count the {len(table):,} stamps as rows; "
        "dataset.name_column=none reads it as it stands.",
    ]
    if rare := [repr(name) for name, count in form.names.value_counts().items() if count < 3]:
        wide.warnings.append(f"Names on under 3 rows, perhaps mistyped: {listing(rare)}.")
    if unused := [name for name in free if name not in (*long.taken, *form.keys, *form.values)]:
        wide.notes.append(f"Left out in pivoting: {listing(unused)}.")
    return wide, replace(rows, time=time).at(sources)


def _unaligned(series: Series) -> list[str]:
    if series.time is None or series.n_variables < 2:
        return []
    read = np.isfinite(series.values[:SAMPLE_ROWS])
    if (read.sum(axis=1) == 1).mean() < 0.5 or read.mean(axis=0).max() > 0.95:
        return []
    return [
        "The variables are mostly read at different times, and a lag counts rows: "
        "dataset.resample, such as 1min, puts them on one grid."
    ]
