"""Values that a logger repeats, or draws a line through, between a sensor's real readings."""

from dataclasses import dataclass

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.data.preparation.readings import (
    FEW_LEVELS,
    FEWEST_MOVES,
    SURE_SCORE,
    Readings,
    rows_since,
)

_ON_BEAT = 0.4  # of the waits; a coarse sensor repeats some of its readings
_MULTIPLES = 0.9  # of the waits, that must be multiples of the beat
_SHORTEST_WAIT = 1.5  # rows on average; a column that changes more often is not repeated
_LONGEST_WAIT = 12  # rows on average, without a beat; a level that lasts longer is a setting
_PLAIN_EFFECT = 0.35  # a partial correlation; a shared drift gives less
ONE_LEVEL = 1.5  # a move under so many smallest ones is one step of the sensor's resolution
_COARSE = 10  # a usual move of at most so many smallest ones may be the sensor's resolution


@dataclass(frozen=True)
class Held:
    every: int  # rows after which even the same value is a new reading
    bend: float | None = None  # if interpolated: the change of slope that marks a reading

    def apply(self, readings: Readings) -> np.ndarray:
        """(rows,) with the real readings alone."""
        if self.bend is None:
            real = rows_since(readings.steps != 0) % self.every == 0
        else:  # a bend shows one row late, so the next reading is foretold from the last bend
            age = rows_since(_bends(readings) > self.bend)
            real = (age % self.every == self.every - 1) & (age < rows_since(readings.first))
        return readings.column(readings.values, where=real)


def find_held(series: Series, name: str, is_stated: bool) -> Held | None:
    """How the column is held, if it is. A wait is the rows from one change of value to the next."""
    readings = Readings.of(series, name)
    if len(readings.moves) < FEWEST_MOVES or readings.is_discrete:
        return None
    starts = np.flatnonzero(readings.steps != 0)
    if (waits := np.diff(starts)).mean() < _SHORTEST_WAIT:
        return _find_interpolated(readings)
    if np.median(sizes := np.abs(readings.moves)) < ONE_LEVEL * sizes.min():
        return None  # a slow quantity passes a sensor's levels one by one
    if not (every := _beat(waits)):
        repeated = readings.values[starts[:-1][waits > 1]]
        rests = len(np.unique(repeated)) < max(FEW_LEVELS, len(repeated) / 2)  # as at 0 by night
        # Readings at random times have a wait of one row with probability 1 / mean.
        # The factor and the term allow for chance.
        in_bursts = (waits == 1).mean() > 1.3 / waits.mean() + 0.05
        if rests or in_bursts or is_coarse(readings) or waits.mean() > _LONGEST_WAIT:
            return None
    others = (series.column(other) for other in series.names if other != name)
    if not is_stated and any(_follows_stale_value(other, readings, starts) for other in others):
        return None  # a setpoint
    return Held(every or int(waits.max()))


def is_coarse(readings: Readings) -> bool:
    sizes = np.abs(readings.moves)
    return not len(sizes) or bool(np.median(sizes) <= _COARSE * sizes.min())


def _beat(waits: np.ndarray) -> int | None:
    """The commonest wait, if it is over one row and nearly all others are multiples of it."""
    if len(waits) < FEWEST_MOVES or (usual := int(np.bincount(waits).argmax())) < 2:
        return None
    is_regular = (waits == usual).mean() > _ON_BEAT and (waits % usual == 0).mean() > _MULTIPLES
    return usual if is_regular else None


def _bends(readings: Readings) -> np.ndarray:
    return np.nan_to_num(np.abs(np.diff(readings.steps, prepend=np.nan)))


def _find_interpolated(readings: Readings) -> Held | None:
    bends = _bends(readings)
    least = float(np.quantile(bends, 0.995)) / 20  # above rounding, and under nine bends in ten
    knots = np.flatnonzero(bends > least) - 1
    every = _beat(np.diff(knots))
    is_wave = len(np.unique(readings.values[knots[:1000]])) <= FEW_LEVELS
    return Held(every, least) if every and not is_wave else None


def _follows_stale_value(other: np.ndarray, readings: Readings, starts: np.ndarray) -> bool:
    """Whether `other` (rows,) still follows the old value in the last row of each wait.

    The effect of a held quantity would by then follow the next reading more closely. The two
    partial correlations are compared as Fisher's z.
    """
    ends = starts[starts > 2] - 1
    now, before = other[readings.rows[ends]], other[readings.rows[ends] - 1]
    table = np.array([now - before, readings.values[ends], readings.values[ends + 1], before])
    table = table[:, np.isfinite(table).all(axis=0)]
    if table.shape[1] < FEWEST_MOVES or not np.ptp(table, axis=1).all():
        return False
    precision = np.linalg.inv(np.corrcoef(table) + 1e-9 * np.eye(4))
    partial = np.abs(precision[0, 1:3]) / np.sqrt(precision[0, 0] * np.diag(precision)[1:3])
    old, new = np.arctanh(partial) * np.sqrt(table.shape[1] - 5)
    return bool(old > max(SURE_SCORE, 2 * new) and partial[0] > _PLAIN_EFFECT)
