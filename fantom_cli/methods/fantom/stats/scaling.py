"""Preparing a sensor's values: robust scales, normal scores, and dithering of quantised values."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

_FEW_LEVELS = 40  # distinct values, up to which a column counts as discrete
_FLICKER = 0.1  # the share of the moves that must cross a gap between levels to make it the step
_TIED_SHARE = 0.2  # the share of repeated values from which a column counts as quantised
_PILED = 0.02  # the share of the rows that must sit on a bound to make it a pile
_TAIL = 0.005  # the share of the rows, at each end, that does not count towards a column's range


class Scaling(NamedTuple):
    """Standardises values, clipped one range beyond their range. Each field is (variables,)."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Scaling":
        ordered, gaps = np.sort(values, axis=0), np.isnan(values).sum(0)
        last = (len(values) - gaps - 1).clip(0)
        ends = np.array([0 * last, np.ceil(_TAIL * last), np.floor((1 - _TAIL) * last), last], int)
        least, low, high, most = np.take_along_axis(ordered, ends, 0)
        margin = np.where(high > low, high - low, np.inf)  # rare events are never clipped
        kept = values.clip(low - margin, high + margin)
        span = np.minimum(most, high + margin) - np.maximum(least, low - margin)
        unit = np.ldexp(1.0, np.frexp(span)[1])  # keeps tiny squares from underflowing
        mean, std = (np.nanmean, np.nanstd) if gaps.any() else (np.mean, np.std)
        deviation = np.where(span > 0, std(kept / unit, axis=0) * unit, np.inf)
        return cls(low - margin, high + margin, mean(kept, axis=0), deviation)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """`values` is (..., variables). A column that was flat becomes 0."""
        return (values.clip(self.low, self.high) - self.mean) / self.deviation


def sorted_quantiles(ordered: np.ndarray, shares: np.ndarray | list[float] | float) -> np.ndarray:
    """`np.quantile` of sorted values (rows,). It is several times faster, even with the sorting."""
    return np.interp(np.multiply(shares, len(ordered) - 1), np.arange(len(ordered)), ordered)


def robust_deviation(residuals: np.ndarray) -> np.ndarray:
    """(...,) the deviation that normal noise of this mean absolute value (..., rows) has."""
    return np.sqrt(np.pi / 2) * np.abs(residuals).sum(-1) / max(1, residuals.shape[-1])


def normal_scores(values: np.ndarray) -> np.ndarray:
    """(rows,) van der Waerden's scores: the normal quantiles at the values' ranks."""
    return ndtri(pd.Series(values).rank().to_numpy() / (len(values) + 1))


def dithered(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`values` (rows, variables), with those of a quantised column spread over its step."""
    steps = np.array([quantisation_step(column) for column in values.T])
    return values + steps * rng.uniform(-0.5, 0.5, values.shape)


def quantisation_step(values: np.ndarray) -> float:
    """The step between the levels of `values` (rows,) in time order, or 0 unless many are tied.

    A few levels may come in clusters, as those of a scaled counter do. The step is then the widest
    gap that the readings often cross.
    """
    if not 1 < len(levels := np.unique(values)) < (1 - _TIED_SHARE) * len(values):
        return 0.0
    gaps = np.diff(levels)
    if len(levels) > _FEW_LEVELS:
        return float(np.median(gaps))
    places = np.searchsorted(levels, values)
    low, high = np.sort([places[:-1], places[1:]], axis=0)
    crossed = (np.bincount(low, None, len(levels)) - np.bincount(high, None, len(levels))).cumsum()
    return float(gaps[crossed[:-1] > _FLICKER * len(values)].max(initial=np.median(gaps)))


def pile_widths(values: np.ndarray) -> np.ndarray:
    """(rows,) 0, or the usual move of a continuous reading where it piles up on a bound."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= _FEW_LEVELS:
        return np.zeros(len(values))
    is_pile = counts[[0, -1]] > np.maximum(_PILED * len(values), 5 * counts[[1, -2]])
    piled = np.isin(values, levels[[0, -1]][is_pile])
    return piled * robust_deviation(np.diff(values[~piled]))
