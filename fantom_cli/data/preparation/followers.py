"""Which reading of a column, such as its level or its rate, best explains the other columns.

Each other column (a follower) is regressed on its own past and on a window of the reading. The
window reaches both ways, so that a cause counts as an effect does. Evidence is Schwarz's (1978)
criterion, in nats.
"""

import math
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from fantom_cli.core.series import Series, standardised
from fantom_cli.data.preparation.readings import opens_recording, shocks

_REACH = 3  # rows of the window, before and after
_MOST_ROWS, _MOST_FOLLOWERS = 10_000, 12  # which bound the cost
_SPANS = (8, 32)  # rows of the running means that stand for a long memory
_BLOCKS = 30  # of residuals, whose sums give the effective number of rows

Designs = Sequence[np.ndarray]  # each is (rows, terms)


class Followers:
    """The columns of a series, in its last rows. A reading is (rows,), with NaN where unknown."""

    def __init__(self, series: Series) -> None:
        self.series, self.recordings = series, opens_recording(series).cumsum()[-_MOST_ROWS:]
        # The nats that a link must gain, since columns are searched and slow ones agree by chance.
        self.price = math.log(len(self.recordings) * series.n_variables)

    def lags(self, *readings: np.ndarray) -> list[np.ndarray]:
        """A design (rows, readings) for each lag of the window."""
        values = np.pad(self._completed(np.column_stack(readings)), ((_REACH,) * 2, (0, 0)), "edge")
        return list(np.moveaxis(sliding_window_view(values, 2 * _REACH + 1, axis=0), -1, 0))

    def window(self, *readings: np.ndarray) -> np.ndarray:
        """One design with each reading at each lag."""
        return np.hstack(self.lags(*readings))

    def nearest(self, readings: Sequence[np.ndarray], without: Collection[str]) -> list[str]:
        """The columns whose shocks correlate most with those of the `readings`."""
        window = self.window(*shocks(self._completed(np.column_stack(readings))).T)
        ties = np.abs(window.T @ self._shocks).max(0)
        ranked = [self.series.names[at] for at in np.argsort(-ties) if ties[at]]
        return [name for name in ranked if name not in without][:_MOST_FOLLOWERS]

    def gains(self, follower: str, designs: Designs, controls: Designs) -> np.ndarray:
        """(designs,) the evidence for each in the follower's regression, or 0 if it is negative.

        All designs count the same effective number of rows, which is that of the best fit.
        """
        target = self._values[:, self.series.names.index(follower)]
        past = [pd.Series(target).shift(lag).bfill().fillna(0) for lag in range(1, _REACH + 1)]
        past += [past[0].ewm(span=span).mean() for span in _SPANS]
        base = np.column_stack([np.ones(len(target)), *past, *controls])
        before, base_rank = _least_squares(base, target)
        fits = [_least_squares(np.column_stack([base, design]), target) for design in designs]
        after, ranks = map(np.array, zip(*fits, strict=True))
        count, size = len(target), max(1, len(target) // _BLOCKS)
        squares = np.square(after).sum(1) + (floor := 1e-12 * count)
        blocks = after[squares.argmin(), : count // size * size].reshape(-1, size).sum(1)
        effective_rows = (count - ranks) / max(1.0, blocks @ blocks / squares.min())
        nats = effective_rows / 2 * np.log((before @ before + floor) / squares)
        return (nats - (ranks - base_rank) / 2 * math.log(count)).clip(0)

    def preference(
        self, name: str, reading: np.ndarray, ours: Designs, rivals: Designs, controls: Designs = ()
    ) -> float:
        """The nats by which the followers of `reading` prefer `ours` to the `rivals`.

        Each follower takes its best design of either side, and counts if the two clearly differ.
        """
        total = 0.0
        for follower in self.nearest([reading], [name]):
            gains = self.gains(follower, [*ours, *rivals], controls)
            if abs(difference := gains[: len(ours)].max() - gains[len(ours) :].max()) > self.price:
                total += difference
        return total

    @cached_property
    def _values(self) -> np.ndarray:
        return self._completed(self.series.values)

    @cached_property
    def _shocks(self) -> np.ndarray:
        return shocks(self._values)

    def _completed(self, values: np.ndarray) -> np.ndarray:
        """Standardised, carried forward over gaps, and centred within each recording."""
        table = pd.DataFrame(standardised(values[-_MOST_ROWS:])).ffill()
        return (table - table.groupby(self.recordings).transform("mean")).fillna(0).to_numpy()


def _least_squares(design: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, int]:
    """The residuals, and the design's rank."""
    weights, _, rank, _ = np.linalg.lstsq(design.T @ design, design.T @ target, 1e-13)
    return target - design @ weights, int(rank)
