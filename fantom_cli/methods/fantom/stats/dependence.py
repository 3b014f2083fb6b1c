"""Serial dependence: running means, sums over blocks of time, and the long-run variance."""

from typing import NamedTuple

import numpy as np
from scipy import fft, special
from scipy.linalg import get_lapack_funcs

FEWEST_BLOCKS, _MOST_BLOCKS, _BLOCK_ROWS = 5, 30, 20
_MOST_ROWS = 2**16  # the latest, from which an autocorrelation time is taken
_NEAR_LAGS = 32  # which are quicker to sum directly, and within which most noise has faded
_FORGOTTEN = 40  # spans, after which nothing is left of where a running mean opened
_VOLATILITY_SPANS = (2, 10, 50)  # rows over which recent noise is averaged


def autoregression(shocks: np.ndarray, feedback: np.ndarray) -> np.ndarray:
    """(..., rows) the series whose convolution with `feedback` (1 + lags,) is `shocks`.

    It is `scipy.signal.lfilter`, which would take half a second to load.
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
    """(rows,) the running mean of centred values, afresh in each stretch that opens at `start`.

    It opens at what a first-order autoregression of this `persistence` expects of it.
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
    """(rows,) centred values, each gap forecast by a first-order autoregression; and its fading."""
    rows, age = np.arange(len(seen)), run_lengths(~seen)
    fading = persistence**age * (age <= rows - start)
    return fading * values[rows - age], fading


def delayed(values: np.ndarray) -> np.ndarray:
    """(..., rows) each row's predecessor, and 0 for the first."""
    return np.concatenate([np.zeros_like(values[..., :1]), values[..., :-1]], axis=-1)


def tracked_level(values: np.ndarray, seen: np.ndarray, span: float) -> np.ndarray:
    """(rows,) the weighted mean of the `seen` values before each row, and 0 without a `span`."""
    if not span:
        return np.zeros(len(values))
    total, weight = running_mean(delayed(np.array([values * seen, seen])), span)
    return total / (weight + 1 / span**2)


def recent_means(values: np.ndarray) -> np.ndarray:
    """(spans, ..., rows) running means of the rows before each in `values` (..., rows)."""
    return np.array([running_mean(delayed(values), span) for span in _VOLATILITY_SPANS])


def run_lengths(holds: np.ndarray) -> np.ndarray:
    """(..., rows) for how many rows in succession, up to each, `holds` has been true."""
    rows = np.arange(holds.shape[-1])
    return rows - np.maximum.accumulate(np.where(holds, -1, rows), axis=-1)


def cell_means(values: np.ndarray, rows: int) -> np.ndarray:
    """(cells, ...) of `values` (rows, ...). A last cell that is not full is left out."""
    count = len(values) // rows
    return values[: count * rows].reshape(count, rows, *values.shape[1:]).mean(1, dtype=float)


def block_sums(values: np.ndarray) -> np.ndarray:
    """(..., blocks) from (..., rows), for a variance by batch means."""
    n_rows = values.shape[-1]
    count = min(n_rows, _MOST_BLOCKS, max(FEWEST_BLOCKS, n_rows // _BLOCK_ROWS))
    return np.add.reduceat(values, np.arange(count) * n_rows // count, axis=-1)


def autocorrelation_time(values: np.ndarray) -> float:
    """The integrated one of (rows,) values, by Geyer's (1992) initial positive sequence."""
    values = values[-_MOST_ROWS:] - values[-_MOST_ROWS:].mean()
    n_rows, even = len(values), len(values) // 2 * 2
    covariance = np.correlate(np.append(values, np.zeros(_NEAR_LAGS - 1)), values)[:even]
    if not len(covariance) or covariance[0] <= 0:
        return 1.0
    if (covariance[::2] + covariance[1::2]).min() > 0:
        spectrum = fft.rfft(values, 2 * fft.next_fast_len(n_rows, real=True))
        covariance = fft.irfft(spectrum * spectrum.conj())[:even]
    pairs = np.append(covariance[::2] + covariance[1::2], 0)
    return float(
        max(1, min(2 * pairs[: (pairs > 0).argmin()].sum() / covariance[0] - 1, n_rows / 2))
    )


class LongRun(NamedTuple):
    """The mean and standard deviation of a dependent series, and how well its rows tell them."""

    mean: float
    deviation: float
    time: float  # the integrated autocorrelation time
    n_rows: int

    @classmethod
    def of(cls, values: np.ndarray, floor: float) -> "LongRun":
        """`values` is (rows,), and `floor` the least deviation to believe."""
        time, n_rows = autocorrelation_time(values), len(values)
        deviation = float(np.sqrt(values.var() * n_rows / max(n_rows - time, 1 / 2)))
        return cls(float(values.mean()), max(floor, deviation), time, n_rows)

    @property
    def freedom(self) -> float:
        """Degrees of freedom of the deviation. A drift has few: it was seen to swing only once."""
        return max(1.0, self.n_rows / self.time - 1)

    def error(self, n_rows: int) -> float:
        """The standard error of the mean of so many other rows, less `mean`."""
        return self.deviation * np.sqrt(min(1, self.time / n_rows) + self.time / self.n_rows)


def student_surprise(t: np.ndarray | float, freedom: float) -> np.ndarray:
    """Minus the log of the two-sided p-value. It never overflows."""
    with np.errstate(divide="ignore"):
        exact = -np.log(2 * special.stdtr(freedom, -np.abs(t)))
    height = special.betaln(freedom / 2, 1 / 2) + np.log(freedom) / 2
    by_density = height + (freedom + 1) * np.log(np.hypot(1, t / np.sqrt(freedom)))
    return np.where(np.isfinite(exact), exact, by_density)
