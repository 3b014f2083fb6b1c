"""How far some rows lie from what a mechanism expects of them, given their causes alone."""

from typing import NamedTuple

import numpy as np

from fantom_cli.methods.fantom.model.mechanism import Mechanism, Prediction
from fantom_cli.methods.fantom.model.readings import Readings
from fantom_cli.methods.fantom.stats.dependence import LongRun, student_surprise

_LEAST_FREEDOM = 3.0  # with fewer degrees of freedom, no leap of a random walk is significant


class Departures(NamedTuple):
    """Residuals, accumulated through the variable's own lags, which would else hide a shift."""

    prediction: Prediction
    values: np.ndarray  # (all rows,)
    before: np.ndarray  # the rows of the mechanism's regime that it can judge
    after: np.ndarray  # the other rows that it can judge
    floor: float  # the least deviation to believe

    @classmethod
    def of(
        cls, mechanism: Mechanism, readings: Readings, usual: np.ndarray, other: np.ndarray
    ) -> "Departures":
        """`usual` and `other` are masks (rows,) of the mechanism's regime and the compared one."""
        prediction = mechanism.predict(readings)
        alone = mechanism.accumulated(prediction.residual * usual, readings.start)
        both = mechanism.accumulated(prediction.residual * (usual | other), readings.start)
        before, after = (np.flatnonzero(rows & prediction.known) for rows in (usual, other))
        floor = readings.sensors[mechanism.variable].resolution
        return cls(prediction, np.where(usual, alone, both), before, after, floor)

    @property
    def can_be_judged(self) -> bool:
        return len(self.before) > 1 and len(self.after) > 0

    def usual(self, series: np.ndarray) -> LongRun:
        """The mean and deviation of `series` (all rows,) in the mechanism's regime."""
        return LongRun.of(series[self.before], self.floor)

    def shift(self, series: np.ndarray) -> tuple[float, float]:
        """How far its mean moves in the other rows, in usual deviations and as minus log p."""
        usual = self.usual(series)
        shift = abs(series[self.after].mean() - usual.mean)
        t, freedom = shift / usual.error(len(self.after)), max(usual.freedom, _LEAST_FREEDOM)
        return shift / usual.deviation, float(student_surprise(t, freedom))
