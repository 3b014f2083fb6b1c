"""The evidence that other columns follow a column, under one reading of it or another.

Each other column is regressed on its own past and on a window of the reading. The window reaches
both ways, so that a cause counts as an effect does. Evidence is Schwarz's (1978), in nats.
"""

import math
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from fantom_cli.core.series import Series, standardised
from fantom_cli.data.preparation.readings import joins, shocks

_REACH = 3  # rows, before and after
_MOST_ROWS, _MOST_FOLLOWERS = 10_000, 12
_SPANS = (8, 32)  # rows of the running means that stand for a long memory
_BLOCKS = 30  # whose sums show how far a residual's rows depend on each other


class Followers:
    """The columns of a series, in its last rows. A reading is (rows,), with NaN where unknown."""

    def __init__(self, series: Series) -> None:
        self.series, self.recordings = series, joins(series).cumsum()[-_MOST_ROWS:]
        # For the choice of a column, and for slow series, which go together by chance.
        self.price = math.log(len(self.recordings) * series.n_variables)

    def window(self, *readings: np.ndarray) -> np.ndarray:
        """(rows, terms) each reading at each lag."""
        values = np.pad(self._completed(np.column_stack(readings)), ((_REACH,) * 2, (0, 0)), "edge")
        windows = sliding_window_view(values, 2 * _REACH + 1, axis=0)
        return windows.reshape(len(windows), -1)

    def lags(self, *readings: np.ndarray) -> list[np.ndarray]:
        """For each lag of the window, (rows, readings)."""
        window = self.window(*readings)
        return [window[:, lag :: 2 * _REACH + 1] for lag in range(2 * _REACH + 1)]

    def nearest(self, readings: Sequence[np.ndarray], without: Collection[str]) -> list[str]:
        """The columns whose shocks go most with those of the `readings`."""
        moves = self.window(*shocks(self._completed(np.column_stack(readings))).T)
        ties = np.abs(moves.T @ self._shocks).max(0)
        ranked = [self.series.names[at] for at in np.argsort(-ties) if ties[at]]
        return [name for name in ranked if name not in without][:_MOST_FOLLOWERS]

    def gain(self, follower: str, terms: np.ndarray, beside: Sequence[np.ndarray] = ()) -> float:
        """Of `terms` (rows, terms) in that column's regression, and 0 if they do not pay."""
        return self.gains(follower, [terms], beside)[0]

    def gains(
        self, follower: str, rivals: Sequence[np.ndarray], beside: Sequence[np.ndarray]
    ) -> list[float]:
        """The same for each set of terms. The best fit tells what a row is worth, for all alike."""
        column = pd.Series(target := self._values[:, self.series.names.index(follower)])
        past = [column.shift(lag).bfill().fillna(0) for lag in range(1, _REACH + 1)]
        past += [past[0].ewm(span=span).mean() for span in _SPANS]
        without = np.column_stack([np.ones(len(target)), *past, *beside])
        before, fewer = _residuals(without, target)
        fits = [_residuals(np.column_stack([without, terms]), target) for terms in rivals]
        after, more = map(np.array, zip(*fits, strict=True))
        count, size = len(target), max(1, len(target) // _BLOCKS)
        squares = np.square(after).sum(1) + (floor := 1e-12 * count)
        blocks = after[squares.argmin(), : count // size * size].reshape(-1, size).sum(1)
        rows = (count - more) / max(1.0, blocks @ blocks / squares.min())
        nats = rows / 2 * np.log((before @ before + floor) / squares)
        return list((nats - (more - fewer) / 2 * math.log(count)).clip(0))

    def lead(
        self,
        name: str,
        reading: np.ndarray,
        own: Sequence[np.ndarray],
        rivals: Sequence[np.ndarray],
        beside: Sequence[np.ndarray] = (),
    ) -> float:
        """The nats by which they follow a reading's `own` terms more closely than any rival's.

        Each takes the set of terms that suits it best, and counts only if it clearly differs.
        """
        lead = 0.0
        for follower in self.nearest([reading], [name]):
            gains = self.gains(follower, [*own, *rivals], beside)
            difference = max(gains[: len(own)]) - max(gains[len(own) :])
            lead += difference * (abs(difference) > self.price)
        return lead

    @cached_property
    def _values(self) -> np.ndarray:
        return self._completed(self.series.values)

    @cached_property
    def _shocks(self) -> np.ndarray:
        return shocks(self._values)

    def _completed(self, values: np.ndarray) -> np.ndarray:
        """Standardised, with each reading held over a gap, and each recording about its mean."""
        table = pd.DataFrame(standardised(values[-_MOST_ROWS:])).ffill()
        return (table - table.groupby(self.recordings).transform("mean")).fillna(0).to_numpy()


def _residuals(design: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, int]:
    """With the design's rank."""
    weights, _, rank, _ = np.linalg.lstsq(design.T @ design, design.T @ target, 1e-13)
    return target - design @ weights, int(rank)
