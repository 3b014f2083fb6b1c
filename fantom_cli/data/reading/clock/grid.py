"""Puts readings that were taken at different times on one grid."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.reading import limits

# Counts since 1970 tell their unit by their size: 1e11 seconds are three thousand years.
_EPOCH_UNITS = ((1e17, "ns"), (1e14, "us"), (1e11, "ms"), (-np.inf, "s"))


def parse_interval(given: str | float) -> pd.Timedelta | float:
    """A duration, or a bare number in the time column's own unit."""
    try:
        interval: pd.Timedelta | float = float(given)
        size = float(given)
    except ValueError:
        try:
            interval = pd.Timedelta(given)
            size = interval.total_seconds()
        except (ValueError, OverflowError):
            size = np.nan
    if not 0 < size < np.inf:
        raise InputError(f"dataset.resample is {given!r}: give a step such as 500ms, 1min or 6h.")
    return interval


def resampled(dataset: Dataset, given: str | float, gap_factor: float) -> Dataset:
    """Each row becomes the mean of the readings from its stamp up to the next."""
    series = dataset.data
    assert isinstance(series, Series)
    if series.time is None:
        raise InputError("dataset.resample needs time stamps: name them in dataset.time_column.")
    step, unit = _step(series.time, given)
    # The allowance keeps 0.3 out of the cell of 0.2, where 0.3 / 0.1 is just under 3.
    cells = (series.time - np.zeros(1, series.time.dtype) + step / 1e9) // step
    moves = np.diff(cells.astype(np.int64))
    restarts = np.diff(series.time) < np.zeros(1, np.diff(series.time[:1]).dtype)
    if series.recording is not None:
        restarts |= series.recording[1:] != series.recording[:-1]
    breaks = restarts | (moves > gap_factor)
    if (moves > gap_factor).mean() > 0.5:
        raise InputError(
            f"dataset.resample={given} is far finer than the readings: give a longer step{unit}."
        )
    row = np.r_[0, np.where(breaks, 1, moves).cumsum()]
    limits.require_size(int(row[-1]) + 1, series.n_variables)
    grid = np.arange(row[-1] + 1)
    latest = np.searchsorted(row, grid, side="right") - 1  # the last reading up to each new row
    new = Series(
        pd.DataFrame(series.values).groupby(row).mean().reindex(grid).to_numpy(),
        series.names,
        np.zeros(1, series.time.dtype) + (cells[latest] + grid - row[latest]) * step,
        tuple(row[1:][breaks].tolist()),
        None if series.recording is None else series.recording[latest],
    )
    labels = dataset.truth.regimes
    note = (
        f"Resampled {series.n_rows:,} rows to {new.n_rows:,} means, one every {given}{unit}; "
        "results count the new rows."
    )
    warning = f"The grid breaks at {len(new.breaks):,} gap(s) or restart(s); no lag crosses one."
    return replace(
        dataset,
        data=new,
        truth=replace(dataset.truth, regimes=None if labels is None else labels[latest]),
        notes=(*dataset.notes, note),
        warnings=dataset.warnings + (warning,) * bool(new.breaks),
    )


def _step(time: np.ndarray, given: str | float) -> tuple[np.timedelta64 | float, str]:
    """In the terms of `time`, and a remark on the unit that it is taken to have."""
    interval = parse_interval(given)
    if time.dtype.kind == "M":
        if isinstance(interval, float):
            raise InputError(f"dataset.resample needs a unit beside dates, as in {interval:g}min.")
        return interval.to_timedelta64(), ""
    if isinstance(interval, float):
        return interval, ""
    unit = next(name for least, name in _EPOCH_UNITS if time.max() > least)
    remark = f" (time is taken to be in {unit}; a bare number would be in its own unit)"
    return interval / pd.Timedelta(f"1{unit}"), remark
