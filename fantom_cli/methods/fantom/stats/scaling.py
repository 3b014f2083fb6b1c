"""Preparing a sensor's values: scales that no wild value upsets, and quantisation undone."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

TAIL_FREEDOM = 5.0  # of Student's t, wherever an outlier must not decide
_FEW_LEVELS, _FLICKER = 40, 0.1  # and the share of the rows that must cross such a gap
_TIED_SHARE = 0.2  # of the rows that repeat a value, from which a column counts as quantised
_PILED = 0.02  # of the rows
_TAIL = 0.005  # share of the rows, at each end, that does not count towards a column's range


class Scaling(NamedTuple):
    """Each field is (variables,). Values are cut off one range beyond the usual range."""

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
        margin = np.where(high > low, high - low, np.inf)  # rare events are all such a column has
        kept = values.clip(low - margin, high + margin)
        span = np.minimum(most, high + margin) - np.maximum(least, low - margin)
        unit = np.ldexp(1.0, np.frexp(span)[1])  # or the squares of tiny values would vanish
        mean, std = (np.nanmean, np.nanstd) if gaps.any() else (np.mean, np.std)
        deviation = np.where(span > 0, std(kept / unit, axis=0) * unit, np.inf)
        return cls(low - margin, high + margin, mean(kept, axis=0), deviation)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """`values` is (..., variables). A column that was flat becomes 0."""
        return (values.clip(self.low, self.high) - self.mean) / self.deviation


def sorted_quantiles(ordered: np.ndarray, shares: np.ndarray | list[float] | float) -> np.ndarray:
    """`np.quantile` of (rows,) values in order. With the sorting, it takes a fraction as long."""
    return np.interp(np.multiply(shares, len(ordered) - 1), np.arange(len(ordered)), ordered)


def robust_deviation(residuals: np.ndarray) -> np.ndarray:
    """(...,) from the mean absolute value of (..., rows), as it would be for normal noise."""
    return np.sqrt(np.pi / 2) * np.abs(residuals).sum(-1) / max(1, residuals.shape[-1])


def ranks(values: np.ndarray) -> np.ndarray:
    """(rows,) from 1, with ties at their mean. `scipy.stats` would take half a second to load."""
    return pd.Series(values).rank().to_numpy()


def normal_scores(values: np.ndarray) -> np.ndarray:
    """(rows,) van der Waerden's: what a normal sample would have at the same ranks."""
    return ndtri(ranks(values) / (len(values) + 1))


def dithered(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`values` (rows, variables), with those of a quantised column spread over its step."""
    steps = np.array([quantisation_step(column) for column in values.T])
    return values + steps * rng.uniform(-0.5, 0.5, values.shape)


def quantisation_step(values: np.ndarray) -> float:
    """Of (rows,) values in time order, and 0 unless many of them are tied.

    A few levels may come in clusters, as a counter's do once they are scaled. The step is then the
    gap over which the readings flicker most.
    """
    if not 1 < len(levels := np.unique(values)) < (1 - _TIED_SHARE) * len(values):
        return 0.0
    places = np.searchsorted(levels, values)
    gaps, (low, high) = np.diff(levels), np.sort([places[:-1], places[1:]], axis=0)
    crossed = (np.bincount(low, None, len(levels)) - np.bincount(high, None, len(levels))).cumsum()
    flicker = gaps * (crossed[:-1] > _FLICKER * len(values)) * (len(levels) <= _FEW_LEVELS)
    return float(max(np.median(gaps), flicker.max()))


def piled(values: np.ndarray) -> np.ndarray:
    """(rows,) whether each sits on a bound at which an otherwise continuous reading piles up."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= _FEW_LEVELS:
        return np.zeros(len(values), dtype=bool)
    is_pile = counts[[0, -1]] > np.maximum(_PILED * len(values), 5 * counts[[1, -2]])
    return np.isin(values, levels[[0, -1]][is_pile])


def pile_widths(values: np.ndarray) -> np.ndarray:
    """(rows,) the usual move of the free readings for a piled one, and else 0."""
    if not (pile := piled(values)).any():
        return np.zeros(len(values))
    return pile * robust_deviation(np.diff(values[~pile]))
