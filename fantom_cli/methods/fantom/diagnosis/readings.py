"""A series on a common scale, with each empty cell holding the last reading before it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.stats.scaling import Scaling, quantisation_step

_FARTHEST = 1e9  # units; the squares of a wilder value could overflow
_FINEST = 1e-4  # units: what stands in for the noise of a regime in which a variable is flat


@dataclass(frozen=True)
class Readings:
    """No cell depends on a later row."""

    values: np.ndarray  # (variables, rows)
    seen: np.ndarray  # (variables, rows)
    start: np.ndarray  # (rows,) the first row of each one's unbroken stretch
    centre: np.ndarray  # (variables,) the data's value at 0
    unit: np.ndarray  # (variables,) what 1 is in the data's units

    @classmethod
    def of(cls, series: Series, scale: tuple[np.ndarray, np.ndarray] | None = None) -> "Readings":
        """`scale` is a centre and a unit. Without it they are the series' own."""
        if scale is None:
            scaling = Scaling.fit(series.values)
            scale = scaling.mean, np.where(np.isfinite(scaling.deviation), scaling.deviation, 1.0)
        centre, unit = scale
        with np.errstate(over="ignore"):
            frame = pd.DataFrame(((series.values - centre) / unit).clip(-_FARTHEST, _FARTHEST))
        rows = np.arange(series.n_rows)
        start = np.maximum.accumulate(np.where(np.isin(rows, series.breaks), rows, 0))
        filled = frame.ffill().fillna(0.0)
        values, seen = (np.array(part.to_numpy().T, order="C") for part in (filled, frame.notna()))
        return cls(values, seen, start, centre, unit)

    def columns(self, causes: np.ndarray, lags: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(terms, rows). No lag crosses a break: the stretch's first row stands in."""
        return self.values[causes[:, None], np.maximum(rows - lags[:, None], self.start[rows])]

    def runs(self, rows: np.ndarray) -> list[slice]:
        """The places in the rising `rows` of each run without a hole or a break."""
        cuts = np.flatnonzero((np.diff(rows) != 1) | (np.diff(self.start[rows]) != 0)) + 1
        return [slice(*ends) for ends in zip([0, *cuts], [*cuts, len(rows)], strict=True)]

    def resolution(self, variable: int) -> float:
        """The least deviation to believe: a coarse sensor at rest is still unsure by its step."""
        values = self.values[variable, self.seen[variable]]
        return max(_FINEST, quantisation_step(values) / 12**0.5)
