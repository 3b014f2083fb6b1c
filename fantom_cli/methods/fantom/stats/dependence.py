"""Serial dependence: running means, gaps in an autoregression, and the long-run variance."""

from typing import NamedTuple

import numpy as np
from scipy import fft, special
from scipy.linalg import get_lapack_funcs

_MOST_ROWS = 2**16  # an autocorrelation time is estimated from this many of the latest rows
_NEAR_LAGS = 32  # these are quicker to sum directly, and most noise has faded within them
_FORGOTTEN = 40  # spans, after which a running mean keeps nothing of its first value
_VOLATILITY_SPANS = (2, 10, 50)  # rows over which recent noise is averaged


def autoregression(shocks: np.ndarray, feedback: np.ndarray) -> np.ndarray:
    """(..., rows) the series whose convolution with `feedback` (1 + lags,) is `shocks`.

    This equals `scipy.signal.lfilter`, whose module takes half a second to load.
    """
    columns = np.asarray(shocks, np.result_type(shocks, np.float32)).reshape(-1, shocks.shape[-1]).T
    band = np.asarray(feedback, columns.dtype)[None].repeat(len(columns), 0).T
    solved, _ = get_lapack_funcs("tbtrs", [columns])(band, columns, uplo="L", diag="U")
    return solved.T.reshape(shocks.shape)


def running_mean(values: np.ndarray, span: float) -> np.ndarray:
    """(..., rows) the exponentially weighted mean up to each row, starting from 0."""
    return autoregression(values / span, np.array([1, 1 / span - 1]))


def restarted_mean(
    values: np.ndarray, start: np.ndarray, span: float, persistence: float
) -> np.ndarray:
    """(rows,) the running mean of centred values, restarted at each row's `start` of a stretch.

    Its first value is its expectation under a first-order autoregression of this `persistence`.
    """
    if span == 1:
        return values
    means, keep = running_mean(values, span), 1 - 1 / span
    young = np.flatnonzero(np.arange(len(start)) - start < _FORGOTTEN * span)
    opening = values[first := start[young]] / span / (1 - keep * persistence)
    means[young] += (opening - means[first]) * keep ** (young - first)
    return means


def carried_over_gaps(
    values: np.ndarray, seen: np.ndarray, start: np.ndarray, persistence: float
) -> tuple[np.ndarray, np.ndarray]:
    """(rows,) centred values with gaps forecast by an AR(1), and the share kept of a reading."""
    rows, age = np.arange(len(seen)), run_lengths(~seen)
    fading = persistence**age * (age <= rows - start)
    return fading * values[rows - age], fading


def delayed(values: np.ndarray) -> np.ndarray:
    """(..., rows) each row's predecessor, and 0 for the first."""
    return np.concatenate([np.zeros_like(values[..., :1]), values[..., :-1]], axis=-1)


def recent_means(values: np.ndarray) -> np.ndarray:
    """(spans, ..., rows) running means of the rows before each in `values` (..., rows)."""
    return np.array([running_mean(delayed(values), span) for span in _VOLATILITY_SPANS])


def run_lengths(holds: np.ndarray) -> np.ndarray:
    """(..., rows) for how many rows in succession, up to each, `holds` has been true."""
    rows = np.arange(holds.shape[-1])
    return rows - np.maximum.accumulate(np.where(holds, -1, rows), axis=-1)


def cell_means(values: np.ndarray, rows: int) -> np.ndarray:
    """(cells, ...) the mean of every so many rows of `values`. A last, partial cell is left out."""
    count = len(values) // rows
    return values[: count * rows].reshape(count, rows, *values.shape[1:]).mean(1, dtype=float)


def autocorrelation_time(values: np.ndarray) -> float:
    """The integrated autocorrelation time, by Geyer's (1992) initial positive sequence."""
    values = values[-_MOST_ROWS:] - values[-_MOST_ROWS:].mean()
    n_rows, even = len(values), len(values) // 2 * 2
    covariance = np.correlate(np.append(values, np.zeros(_NEAR_LAGS - 1)), values)[:even]
    if not len(covariance) or covariance[0] <= 0:
        return 1.0
    if (covariance[::2] + covariance[1::2]).min() > 0:
        spectrum = fft.rfft(values, 2 * fft.next_fast_len(n_rows, real=True))
        covariance = fft.irfft(spectrum * spectrum.conj())[:even]
    pairs = np.append(covariance[::2] + covariance[1::2], 0)
    time = 2 * pairs[: (pairs > 0).argmin()].sum() / covariance[0] - 1
    return float(max(1, min(time, n_rows / 2)))


class LongRun(NamedTuple):
    """The mean and standard deviation of a serially dependent series, and their precision."""

    mean: float
    deviation: float
    time: float  # the integrated autocorrelation time
    n_rows: int

    @classmethod
    def of(cls, values: np.ndarray, floor: float) -> "LongRun":
        """Estimates them from `values` (rows,). The deviation is at least `floor`."""
        time, n_rows = autocorrelation_time(values), len(values)
        deviation = float(np.sqrt(values.var() * n_rows / max(n_rows - time, 1 / 2)))
        return cls(float(values.mean()), max(floor, deviation), time, n_rows)

    @property
    def freedom(self) -> float:
        """The deviation's degrees of freedom. A slow drift has few."""
        return max(1.0, self.n_rows / self.time - 1)

    def error(self, n_rows: int) -> float:
        """The standard error of the difference between `mean` and the mean of `n_rows` new rows."""
        return self.deviation * np.sqrt(min(1, self.time / n_rows) + self.time / self.n_rows)


def student_surprise(t: np.ndarray | float, freedom: float) -> np.ndarray:
    """Minus the log of Student's two-sided p-value, or of the density where that underflows."""
    with np.errstate(divide="ignore"):
        exact = -np.log(2 * special.stdtr(freedom, -np.abs(t)))
    height = special.betaln(freedom / 2, 1 / 2) + np.log(freedom) / 2
    by_density = height + (freedom + 1) * np.log(np.hypot(1, t / np.sqrt(freedom)))
    return np.where(np.isfinite(exact), exact, by_density)
