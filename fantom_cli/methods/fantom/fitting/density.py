"""The likelihood of residuals under a noise shape estimated from those same residuals.

A kernel estimate is smooth, and so guides the fit. A flow keeps a density's sharp edges, and so
decides between two directions where the noise has any.
"""

import math
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from fantom_cli.methods.fantom.model.network import single

_BINS = 128
_REACH = 5.0  # the grid covers asinh(residual) in [-5, 5]: 74 mean deviations either side
_STEP = 2 * _REACH / (_BINS - 1)
_NARROWEST = 1e-3  # of the mean deviation: a flow's bins, so that tied values stay finite


def kernel_losses(residuals: np.ndarray, bandwidth: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row's negative log-likelihood (rows,), and the gradient of their sum.

    The sum is the rows times the entropy of a kernel estimate, so bounded, skewed and heavy noise
    all count for what they are, and a wild value costs only its logarithm.
    """
    n_rows = len(residuals)
    centred = residuals - residuals.sum() / n_rows
    spread = np.abs(centred).sum() / n_rows + 1e-12
    unit = centred / spread
    stretch, sign = np.sqrt(1 + unit * unit), np.sign(unit)
    position = (sign * single(np.log, np.abs(unit) + stretch) + _REACH) / _STEP
    position = np.fmin(np.fmax(position, 0), _BINS - 1.001)
    left = position.astype(np.intp)
    share = position - left

    upper = np.bincount(left, share, _BINS)
    counts = np.bincount(left, minlength=_BINS) - upper
    counts[1:] += upper[:-1]
    kernel = _kernel(bandwidth)
    surprise = kernel @ -np.log(counts @ kernel / (n_rows * _STEP) + 1e-12)
    rise = (surprise[1:] - surprise[:-1])[left]
    losses = surprise[left] + share * rise + single(np.log, stretch * spread)

    by_unit = (rise / _STEP + unit / stretch) / stretch
    by_centred = (by_unit + (1 - by_unit @ unit / n_rows) * sign) / spread
    return losses, by_centred - by_centred.sum() / n_rows


def flow_losses(residuals: np.ndarray) -> np.ndarray:
    """(rows,) under the monotone linear spline that maps their quantiles to a normal's."""
    reach = -ndtri(1 / (len(residuals) + 1))
    scores = np.linspace(-reach, reach, flow_knots(len(residuals)))
    knots = np.quantile(residuals, ndtr(scores), method="weibull")
    floor = _NARROWEST * np.abs(residuals - residuals.mean()).mean() + 1e-12
    log_slopes = np.log(np.diff(scores) / np.maximum(np.diff(knots), floor))
    normal = np.interp(residuals, knots, scores)
    bins = np.searchsorted(knots[1:-1], residuals)
    return (normal**2 + math.log(2 * math.pi)) / 2 - log_slopes[bins]


def normal_losses(residuals: np.ndarray) -> np.ndarray:
    """(rows,) under the normal density that fits best: the flow without its spline."""
    variance = residuals.var() + 1e-24
    return ((residuals - residuals.mean()) ** 2 / variance + math.log(2 * math.pi * variance)) / 2


def flow_knots(n_rows: int) -> int:
    return max(3, round(2 * n_rows ** (1 / 3)))


def bandwidth_for(n_rows: int) -> float:
    return max(_STEP, round(0.6 * math.pow(n_rows, -0.2), 3))


@cache
def _kernel(bandwidth: float) -> np.ndarray:
    """(bins, bins): each row spreads one bin's count over its neighbours."""
    grid = np.arange(_BINS) * _STEP
    distance = (grid[:, None] - grid) / bandwidth
    weights = np.exp(-0.5 * np.minimum(distance**2, 36)) * (np.abs(distance) < 6)
    return weights / weights.sum(1, keepdims=True)
