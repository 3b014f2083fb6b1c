"""Values that a logger repeats, or draws a line through, between a sensor's real readings."""

from dataclasses import dataclass

import numpy as np

from fantom_cli.data.preparation.readings import (
    FEW_LEVELS,
    FEWEST_MOVES,
    SURE_SCORE,
    Readings,
    since,
)

_ON_BEAT = 0.4  # of the waits; a coarse sensor repeats some of its readings
_LONGEST_WAIT = 12  # rows on average, without a beat; a level that lasts longer is a setting
_PLAIN_EFFECT = 0.35  # a partial correlation; a shared drift gives less
_COARSE = 10  # a usual move of at most so many smallest ones may be the sensor's resolution


@dataclass(frozen=True)
class Held:
    every: int  # rows after which even the same value is a new reading
    bend: float | None = None  # if interpolated: the change of slope that marks a reading

    def apply(self, readings: Readings) -> np.ndarray:
        """(rows,) with the real readings alone."""
        if self.bend is None:
            real = since(readings.steps != 0) % self.every == 0
        else:  # a bend shows one row late, so the beat foretells the next one
            bends = _bends(readings) > self.bend
            real = since(bends) % self.every == self.every - 1
            real &= since(bends) < since(readings.first)
        return readings.column(np.where(real, readings.values, np.nan))


def find_held(readings: Readings, table: np.ndarray, place: int) -> Held | None:
    """`table` (rows, columns) has this column at `place`."""
    if len(readings.moves) < FEWEST_MOVES or readings.is_discrete:
        return None
    starts = np.flatnonzero(readings.steps != 0)
    waits = np.diff(starts)
    if waits.mean() < 1.5:
        return _find_interpolated(readings)
    every = _beat(waits)
    if np.median(sizes := np.abs(readings.moves)) < 1.5 * sizes.min():
        return None  # a slow quantity passes a sensor's steps one by one, however evenly
    if not every:
        repeated = readings.values[starts[:-1][waits > 1]]
        rests = len(np.unique(repeated)) < max(FEW_LEVELS, len(repeated) / 2)  # as at 0 by night
        # Readings at random would follow one another at once in 1 of `mean` cases.
        in_bursts = (waits == 1).mean() > 1.3 / waits.mean() + 0.05
        if rests or in_bursts or is_coarse(readings) or waits.mean() > _LONGEST_WAIT:
            return None
    others = [column for other, column in enumerate(table.T) if other != place]
    return None if _is_input(readings, starts, others) else Held(every or int(waits.max()))


def is_coarse(readings: Readings) -> bool:
    sizes = np.abs(readings.moves)
    return not len(sizes) or bool(np.median(sizes) <= _COARSE * sizes.min())


def _beat(waits: np.ndarray) -> int:
    """The wait of over one row that most have, and of which the others are multiples; or 0."""
    if len(waits) < FEWEST_MOVES or (usual := int(np.bincount(waits).argmax())) < 2:
        return 0
    return usual * bool((waits == usual).mean() > _ON_BEAT and (waits % usual == 0).mean() > 0.9)


def _bends(readings: Readings) -> np.ndarray:
    return np.nan_to_num(np.abs(np.diff(readings.steps, prepend=np.nan)))


def _find_interpolated(readings: Readings) -> Held | None:
    bends = _bends(readings)
    least = float(np.quantile(bends, 0.995)) / 20  # above rounding, and under nine bends in ten
    knots = np.flatnonzero(bends > least) - 1
    every = _beat(np.diff(knots))
    is_wave = len(np.unique(readings.values[knots[:1000]])) <= FEW_LEVELS
    return Held(every, least) if every and not is_wave else None


def _is_input(readings: Readings, starts: np.ndarray, others: list[np.ndarray]) -> bool:
    """Whether some column follows the old value up to the last row of each wait.

    By then the effects of a sensor's quantity follow its next reading more closely.
    """
    ends = starts[starts > 2] - 1
    rows = readings.rows[ends]
    for other in others:
        table = [other[rows] - other[rows - 1], *readings.values[[ends, ends + 1]], other[rows - 1]]
        complete = np.array(table)[:, np.isfinite(table).all(axis=0)]
        if complete.shape[1] < FEWEST_MOVES or not np.ptp(complete, axis=1).all():
            continue
        precision = np.linalg.inv(np.corrcoef(complete) + 1e-9 * np.eye(4))
        partial = np.abs(precision[0, 1:3]) / np.sqrt(precision[0, 0] * np.diag(precision)[1:3])
        old, new = np.arctanh(partial) * np.sqrt(complete.shape[1] - 5)
        if old > max(SURE_SCORE, 2 * new) and partial[0] > _PLAIN_EFFECT:
            return True
    return False
