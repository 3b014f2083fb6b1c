"""How far a healthy quantity strays, and how well a finite recording can tell."""

from typing import NamedTuple

import numpy as np
from scipy import fft, special, stats

_LEAST_FREEDOM = 1.0


class Wander(NamedTuple):
    mean: float
    deviation: float
    span: float  # rows that hold as much as one independent value
    n_rows: float

    @classmethod
    def of(cls, values: np.ndarray, floor: float = 1e-9) -> "Wander":
        """Of (rows,) values in time order. `floor` is the least deviation to believe."""
        n_rows, centred = len(values), values - values.mean()
        power = np.abs(fft.rfft(centred, 2 * fft.next_fast_len(n_rows))) ** 2
        covariance = fft.irfft(power)[: n_rows - n_rows % 2]
        span = 1.0
        if len(covariance) and covariance[0] > 0:
            # Geyer's rule: sum neighbouring lags in pairs, for as long as the pairs are positive.
            pairs = covariance.reshape(-1, 2).sum(1) / covariance[0]
            span = float(np.clip(2 * pairs[np.cumprod(pairs > 0) > 0].sum() - 1, 1, n_rows / 2))
        deviation = max(floor, float(np.sqrt(centred @ centred / max(n_rows - span, 0.5))))
        return cls(float(values.mean()), deviation, span, n_rows)

    @property
    def freedom(self) -> float:
        """Degrees of freedom of the deviation. A drift has few: it was seen to swing only once."""
        return max(_LEAST_FREEDOM, self.n_rows / self.span - 1)

    def error(self, n_rows: float) -> float:
        """Of the difference between the mean of so many other rows and `mean`."""
        return self.deviation * np.sqrt(min(1, self.span / n_rows) + self.span / self.n_rows)


def student_surprise(t: np.ndarray | float, freedom: np.ndarray | float) -> np.ndarray:
    """Minus the log of the chance of a t this far from 0, in nats. It never overflows."""
    size = np.abs(t)
    with np.errstate(divide="ignore"):
        exact = -np.log(2 * special.stdtr(freedom, -size))
    finite = np.isfinite(exact)
    return exact if finite.all() else np.where(finite, exact, -stats.t.logpdf(size, freedom))
