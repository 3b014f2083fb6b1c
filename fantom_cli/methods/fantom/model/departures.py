"""How far some rows lie from what a mechanism expects of them, given their causes alone."""

from typing import NamedTuple

import numpy as np

from fantom_cli.methods.fantom.model.mechanism import Mechanism, Prediction
from fantom_cli.methods.fantom.model.readings import Readings
from fantom_cli.methods.fantom.stats.dependence import LongRun, student_surprise

_LEAST_FREEDOM = 3.0  # or a walk could never be seen to leap, however far


class Departures(NamedTuple):
    """The residuals as the variable's memory carries them on, which would else hide a shift."""

    prediction: Prediction
    values: np.ndarray  # (all rows,)
    before: np.ndarray  # the mechanism's own rows that it can judge
    after: np.ndarray  # the others that it can
    floor: float  # the least deviation to believe

    @classmethod
    def of(
        cls, mechanism: Mechanism, readings: Readings, own: np.ndarray, other: np.ndarray
    ) -> "Departures":
        """`own` and `other` are booleans (rows,)."""
        prediction = mechanism.predict(readings)
        alone, both = (
            mechanism.accumulated(prediction.residual * rows, readings.start)
            for rows in (own, own | other)
        )
        before, after = (np.flatnonzero(rows & prediction.known) for rows in (own, other))
        floor = readings.sensors[mechanism.variable].resolution
        return cls(prediction, np.where(own, alone, both), before, after, floor)

    @property
    def can_be_judged(self) -> bool:
        return len(self.before) > 1 and len(self.after) > 0

    def usual(self, series: np.ndarray) -> LongRun:
        """Of any `series` (all rows,), in the mechanism's own rows."""
        return LongRun.of(series[self.before], self.floor)

    def shift(self, series: np.ndarray) -> tuple[float, float]:
        """Of its mean in the other rows, in usual deviations; and that shift's surprise in nats."""
        usual = self.usual(series)
        shift, freedom = (
            abs(series[self.after].mean() - usual.mean),
            max(usual.freedom, _LEAST_FREEDOM),
        )
        t = shift / usual.error(len(self.after))
        return shift / usual.deviation, float(student_surprise(t, freedom))
