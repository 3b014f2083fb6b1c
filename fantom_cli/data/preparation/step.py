"""The choice of a grid: the user's own, a logger's beat, or one for readings that never meet."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.grid import LONGEST_CALM, LONGEST_HOLE, SAME_STEP, Grid, time_unit
from fantom_cli.data.preparation.readings import FEWEST_MOVES, joins, ticks
from fantom_cli.data.reading.clock.steps import steps_within, usual_step

# Counts since 1970 tell their unit by their size: 1e11 seconds are three thousand years.
_EPOCH_UNITS = ((1e17, "ns"), (1e14, "us"), (1e11, "ms"), (-np.inf, "s"))
_RARE = 0.1  # of the steps
_MOST_GROWTH, _ALWAYS_SMALL = 5, 100_000  # of a grid: times the input's rows, and rows
_ROUND_STEPS = np.array([1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60])  # in any unit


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


def grid_to_use(
    series: Series, fitted: Grid | None, given: str | float | None, gap_factor: float
) -> tuple[Grid | None, list[str]]:
    """The one of `resample`, or else a model's; and a note on the unit of a numeric time."""
    if given is None:
        return fitted and replace(fitted, gap_factor=gap_factor), []
    if series.time is None:
        raise InputError("dataset.resample needs time stamps: name them in dataset.time_column.")
    interval, dated, remark = parse_interval(given), series.time.dtype.kind == "M", ""
    if isinstance(interval, float):
        if dated:
            raise InputError(f"dataset.resample needs a unit beside dates, as in {interval:g}min.")
        step = interval
    else:
        unit = "s" if dated else next(u for least, u in _EPOCH_UNITS if series.time.max() > least)
        step = interval / pd.Timedelta(f"1{unit}")
        remark = f"Time is taken to be in {unit}; a bare resample would be in its own unit."
    grid = Grid(step, dated, "mean", gap_factor, slowest=beat(row_steps(series)))
    if fitted and not np.isclose(step, fitted.step):
        raise InputError(
            f"resample is {grid.text()}, but the model was fitted on a row every {fitted.text()}: "
            "leave it out."
        )
    return grid, [remark] if remark and not dated else []


def find_grid(series: Series, logged: np.ndarray, gap_factor: float) -> Grid | None:
    """`logged` (rows, variables) marks the cells that have an entry."""
    if series.time is None or not (steps := row_steps(series)).any():
        return None
    dated = series.time.dtype.kind == "M"
    if series.n_variables > 1 and _are_apart(series, logged):
        return _event_grid(series, logged, gap_factor)
    if (steps == 0).mean() > _RARE:  # the stamps are coarser than the rows
        return Grid(
            float(steps[steps <= gap_factor * usual_step(steps)].mean()), dated, "row", gap_factor
        )
    own = beat(steps)
    step = own or usual_step(steps)
    ratios = steps[steps > 0] / step
    # Jitter goes both ways, so a row may be as late as others are early.
    jitter: float | None = max(0.5, 1.25 * (1 - float(np.quantile(ratios, 0.02))))
    if step == 1 and dated and 0 < (ratios == 2).mean() < _RARE:
        jitter = 1.5  # whole seconds, from a logger that takes a little longer
    if dated and step == 86_400 and np.is_busday(series.time.astype("datetime64[D]")).all():
        jitter = None
    if ratios[ratios <= LONGEST_HOLE].sum() > _most_rows(series):
        jitter = None
    slowest = own and step * float(np.quantile(ratios, 1 - _RARE, method="lower"))
    return Grid(step, dated, "row", gap_factor, jitter, slowest)


def row_steps(series: Series, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """From each of `rows` to the next of its recording, where time does not go back."""
    assert series.time is not None
    steps = steps_within(ticks(series.time)[rows], joins(series).cumsum()[rows] - 1)
    return steps[steps >= 0]


def beat(steps: np.ndarray) -> float | None:
    """The shortest common step, by mean shift; None for stamps that come at random."""
    steps = steps[steps > 0]
    if len(steps) < 3:
        return None
    step = float(np.quantile(steps, _RARE, method="higher"))
    for _ in range(6):
        near = steps[np.abs(steps / step - 1) < 0.5]
        step = usual_step(near)
    if (steps < step / 2).sum() > len(near) / 5:
        return None
    return step if abs(_rounded(step) / step - 1) > 0.005 else _rounded(step)


def _rounded(step: float) -> float:
    """To two digits, as it stands or in the unit that a person would give it in."""
    roundings = (float(f"{step / size:.2g}") * size for size in (time_unit(step)[1], 1))
    return min(roundings, key=lambda rounded: abs(rounded - step))


def _most_rows(series: Series) -> int:
    return max(_MOST_GROWTH * series.n_rows, _ALWAYS_SMALL)


def _are_apart(series: Series, logged: np.ndarray) -> bool:
    return (logged.sum(axis=1) == 1).mean() >= 0.5 and logged.mean(axis=0).max() <= 0.95


def _event_grid(series: Series, logged: np.ndarray, gap_factor: float) -> Grid | None:
    """At the step of the column that holds the median reading, so that rare events do not count."""
    assert series.time is not None
    own = [steps for rows in logged.T if (steps := row_steps(series, rows)).any()]
    if not own:
        return None
    beats = [(len(steps) >= FEWEST_MOVES and beat(steps)) or usual_step(steps) for steps in own]
    step, waits = usual_step(np.repeat(beats, [len(steps) for steps in own])), row_steps(series)
    while waits[waits <= LONGEST_CALM * step].sum() / step > _most_rows(series):
        step *= 2
    round_steps = _ROUND_STEPS * time_unit(step)[1]
    nearest = float(round_steps[np.abs(round_steps - step).argmin()])
    step = nearest if abs(nearest / step - 1) < SAME_STEP else _rounded(step)
    dated = series.time.dtype.kind == "M"
    since_epoch = ticks(np.r_[np.zeros(1, series.time.dtype), series.time])[1:]
    phase = np.exp(2j * np.pi * (since_epoch % step) / step).mean()
    # Readings that come in bursts must not be split between two steps.
    offset = (0.5 - np.angle(phase) / (2 * np.pi)) * step if abs(phase) > 0.5 else 0.0
    return Grid(step, dated, "last", gap_factor, offset=float(offset))
