"""The time grid on which a lag is a length of time: its choice, and each row's place on it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.readings import FEWEST_MOVES, carry_forward, opens_recording, ticks
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.clock.steps import steps_within, usual_step

_LONGEST_HOLE = 30  # steps; a logger that slows further leaves gaps, so that the grid stays small
_LONGEST_CALM = 1_000  # steps without an event, after which the logger is taken to have been off
_SAME_STEP = 0.15  # months differ by a tenth
_RARE = 0.1  # of the steps
_FULL = 0.95  # of the rows; a table with a column that has entries in more is no event log
_DRIFT = 0.005  # of a step, by which a logger's clock may miss a round number
_MOST_GROWTH, _ALWAYS_SMALL = 5, 100_000  # of a grid: times the input's rows, and rows
_ROUND_STEPS = np.array([1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60])  # in any unit
# A count since 1970 tells its unit by its size: 1e11 seconds are three thousand years.
_EPOCH_UNITS = ((1e17, "ns"), (1e14, "us"), (1e11, "ms"), (-np.inf, "s"))


@dataclass(frozen=True)
class Grid:
    step: float  # in seconds beside dates, and else in the time column's unit
    dated: bool
    # A step holds one row, or the mean of the rows in it, or the last reading of each column.
    holds: Literal["row", "mean", "last"]
    gap_factor: float
    jitter: float | None = None  # steps by which a row may be late; None: no row counts as lost
    slowest: float | None = None  # the longest usual step of the fit's rows, if they keep a beat
    offset: float = 0.0  # by which a step starts before its stamp

    def text(self, step: float | None = None) -> str:
        """The grid's step, or another one, with its unit."""
        step = step or self.step
        unit, size = _time_unit(step) if self.dated else ("", 1)
        return f"{step / size:.4g}{unit}"

    def place(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        """(rows,) each row's place on the grid, and the places that follow a break."""
        assert series.time is not None
        steps = np.diff(ticks(series.time)) / self.step
        restarts = opens_recording(series)[1:] | (steps < 0)
        ratio = self._step_ratio(series)
        if self.holds != "row":
            moves = np.diff(self._cells(series.time))
        elif ratio < 1 - _SAME_STEP:  # faster rows are thinned
            elapsed = np.r_[0, np.where(restarts, 0, steps).cumsum()]
            elapsed -= carry_forward(elapsed, np.r_[True, restarts])
            moves = np.diff((elapsed + ratio / 2) // 1)
        elif self.jitter is None:
            return np.arange(series.n_rows), np.array(series.breaks, dtype=int)
        else:
            moves = np.where(steps > 1 + self.jitter, np.round(steps), 1)
        longest = _LONGEST_CALM if self.holds == "last" else self.gap_factor
        if self.holds == "row" and (moves > longest).any():  # a logger that slows leaves no gaps
            recent = pd.Series(np.r_[1, moves[:-1]]).rolling(3, min_periods=1).median().to_numpy()
            longest = np.maximum(longest, np.minimum(longest * recent, _LONGEST_HOLE))
        breaks = restarts | (moves > longest)
        if self.holds == "mean" and breaks.mean() > 0.5:
            raise InputError(
                f"dataset.resample={self.text()} is far finer than the readings: give a longer "
                "step."
            )
        places = np.r_[0, np.where(breaks, 1, moves).cumsum()].astype(np.int64)
        limits.require_size(int(places[-1]) + 1, series.n_variables)
        return places, places[1:][breaks]

    def stamps(self, time: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(grid rows,). Where a step holds one row, that row keeps its stamp."""
        source = source_rows(places)
        later = np.arange(len(source)) - places[source]
        if self.holds == "row":
            return time[source] + self.duration(later * self.step)
        epoch = np.zeros(1, time.dtype)
        return epoch + (self._cells(time)[source] + later) * self.duration(self.step)

    def duration(self, lengths: np.ndarray | float) -> np.ndarray:
        """In the type that can be added to a stamp."""
        lengths = np.asarray(lengths)
        return np.round(lengths * 1e6).astype("timedelta64[us]") if self.dated else lengths

    def _cells(self, time: np.ndarray) -> np.ndarray:
        # The allowance keeps 0.3 out of the cell of 0.2, where 0.3 / 0.1 is just under 3.
        since_epoch = time - np.zeros(1, time.dtype) + self.duration(self.offset + self.step / 1e9)
        return (since_epoch // self.duration(self.step)).astype(np.int64)

    def _step_ratio(self, series: Series) -> float:
        """The rows' step over the grid's. Rows that cannot be brought to the grid are refused."""
        if not self.slowest or not (step := beat(row_steps(series))):
            return 1.0
        rows = self.step / step
        divides = self.holds != "row" or rows < 1 or abs(rows - round(rows)) < _SAME_STEP
        if step > (1 + _SAME_STEP) * max(self.slowest, self.step) or not divides:
            raise InputError(
                f"The model was fitted on a row every {self.text()}, and these rows come every "
                f"{self.text(step)}: give rows at its step or at a whole fraction of it, or fit a "
                "model at theirs."
            )
        return step / self.step


def source_rows(places: np.ndarray) -> np.ndarray:
    """(grid rows,) the first input row in each step. An empty step takes that of the one before."""
    return np.searchsorted(places, places[last_rows(places)])


def last_rows(places: np.ndarray) -> np.ndarray:
    """(grid rows,) the last input row in each step or before it."""
    return np.searchsorted(places, np.arange(places[-1] + 1), side="right") - 1


def parse_interval(given: str | float) -> pd.Timedelta | float:
    """A duration, or a bare number in the time column's unit."""
    try:
        interval = size = float(given)
    except ValueError:
        try:
            size = (interval := pd.Timedelta(given)).total_seconds()
        except (ValueError, OverflowError):
            size = np.nan
    if not 0 < size < np.inf:
        raise InputError(f"dataset.resample is {given!r}: give a step such as 500ms, 1min or 6h.")
    return interval


def grid_to_use(
    series: Series, fitted: Grid | None, resample: str | float | None, gap_factor: float
) -> tuple[Grid | None, list[str]]:
    """The grid of `resample`, or else the `fitted` one; and any note on the unit of time."""
    if resample is None:
        return fitted and replace(fitted, gap_factor=gap_factor), []
    if series.time is None:
        raise InputError("dataset.resample needs time stamps: name them in dataset.time_column.")
    step, dated, notes = parse_interval(resample), series.time.dtype.kind == "M", []
    if isinstance(step, float):
        if dated:
            raise InputError(f"dataset.resample needs a unit beside dates, as in {step:g}min.")
    elif dated:
        step /= pd.Timedelta("1s")
    else:
        unit = next(unit for least, unit in _EPOCH_UNITS if series.time.max() > least)
        step /= pd.Timedelta(f"1{unit}")
        notes = [f"Time is taken to be in {unit}; a bare resample would be in its own unit."]
    grid = Grid(step, dated, "mean", gap_factor, slowest=beat(row_steps(series)))
    if fitted and not np.isclose(step, fitted.step):
        raise InputError(
            f"resample is {grid.text()}, but the model was fitted on a row every {fitted.text()}: "
            "leave it out."
        )
    return grid, notes


def find_grid(series: Series, logged: np.ndarray, gap_factor: float) -> Grid | None:
    """The grid that the stamps imply. `logged` (rows, variables) marks the cells with an entry."""
    if series.time is None or not (steps := row_steps(series)).any():
        return None
    dated = series.time.dtype.kind == "M"
    mostly_alone = series.n_variables > 1 and (logged.sum(axis=1) == 1).mean() >= 0.5
    if mostly_alone and logged.mean(axis=0).max() <= _FULL:
        return _event_grid(series, logged, gap_factor)
    if (steps == 0).mean() > _RARE:  # the stamps are coarser than the rows
        mean_step = steps[steps <= gap_factor * usual_step(steps)].mean()
        return Grid(float(mean_step), dated, "row", gap_factor)
    step = (regular := beat(steps)) or usual_step(steps)
    ratios = steps[steps > 0] / step
    on_weekdays = dated and step == 86_400 and np.is_busday(series.time.astype("M8[D]")).all()
    if on_weekdays or ratios[ratios <= _LONGEST_HOLE].sum() > _most_rows(series):
        jitter = None
    elif step == 1 and dated and 0 < (ratios == 2).mean() < _RARE:
        jitter = 1.5  # whole seconds, from a logger that takes a little longer
    else:  # jitter goes both ways, so a row may be as late as others are early
        jitter = max(0.5, 1.25 * (1 - float(np.quantile(ratios, 0.02))))
    slowest = step * float(np.quantile(ratios, 1 - _RARE, method="lower")) if regular else None
    return Grid(step, dated, "row", gap_factor, jitter, slowest)


def _event_grid(series: Series, logged: np.ndarray, gap_factor: float) -> Grid | None:
    """For columns whose stamps do not meet: the median of their steps, weighted by readings."""
    assert series.time is not None
    if not (columns := [steps for rows in logged.T if (steps := row_steps(series, rows)).any()]):
        return None
    usual = [(len(steps) >= FEWEST_MOVES and beat(steps)) or usual_step(steps) for steps in columns]
    step, waits = usual_step(np.repeat(usual, [*map(len, columns)])), row_steps(series)
    while waits[waits <= _LONGEST_CALM * step].sum() / step > _most_rows(series):
        step *= 2
    round_steps = _ROUND_STEPS * _time_unit(step)[1]
    nearest = float(round_steps[np.abs(round_steps - step).argmin()])
    step = nearest if abs(nearest / step - 1) < _SAME_STEP else _rounded(step)
    since_epoch = ticks(np.r_[np.zeros(1, series.time.dtype), series.time])[1:]
    # Readings that come in bursts are centred in their step, by the circular mean of their phase.
    phase = np.exp(2j * np.pi * (since_epoch % step) / step).mean()
    offset = (0.5 - np.angle(phase) / (2 * np.pi)) * step if abs(phase) > 0.5 else 0.0
    return Grid(step, series.time.dtype.kind == "M", "last", gap_factor, offset=float(offset))


def row_steps(series: Series, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """The time from each of `rows` to the next of its recording, where time does not go back."""
    assert series.time is not None
    steps = steps_within(ticks(series.time)[rows], opens_recording(series).cumsum()[rows] - 1)
    return steps[steps >= 0]


def beat(steps: np.ndarray) -> float | None:
    """The shortest common step, by mean shift; None for stamps that come at random."""
    if len(steps := steps[steps > 0]) < 3:
        return None
    step = float(np.quantile(steps, _RARE, method="higher"))
    for _ in range(6):
        near = steps[np.abs(steps / step - 1) < 0.5]
        step = usual_step(near)
    if (steps < step / 2).sum() > len(near) / 5:
        return None
    return step if abs(_rounded(step) / step - 1) > _DRIFT else _rounded(step)


def _rounded(step: float) -> float:
    """To two digits, as it stands or in the unit that a person would give it in."""
    roundings = (float(f"{step / size:.2g}") * size for size in (_time_unit(step)[1], 1))
    return min(roundings, key=lambda rounded: abs(rounded - step))


def _time_unit(seconds: float) -> tuple[str, float]:
    units = (("D", 86_400), ("h", 3_600), ("min", 60), ("s", 1))
    return next(((name, size) for name, size in units if seconds >= 0.99 * size), ("ms", 1e-3))


def _most_rows(series: Series) -> int:
    return max(_MOST_GROWTH * series.n_rows, _ALWAYS_SMALL)
