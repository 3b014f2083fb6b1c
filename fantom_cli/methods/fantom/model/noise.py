"""A mechanism's residual: its serial dependence, and the shape of its distribution."""

from typing import NamedTuple

import numpy as np

from fantom_cli.methods.fantom.stats.dependence import carried_over_gaps, restarted_mean

SCORES = np.linspace(-3.3, 3.3, 133)  # a flow is held as its quantiles at these normal scores
_LONG_SPAN = 50  # rows, from which a running mean counts as slow


class Memory(NamedTuple):
    """An autoregression of the residual, on its lags and its running means (Corsi, 2009)."""

    lags: np.ndarray = np.empty(0, dtype=int)  # (terms,)
    spans: np.ndarray = np.empty(0)  # (terms,)
    weights: np.ndarray = np.empty(0)  # (terms,)
    persistence: float = 0.0  # the correlation of successive residuals, which bridges a gap

    def terms(self, residual: np.ndarray, known: np.ndarray, start: np.ndarray) -> np.ndarray:
        """(terms, rows) lags and means of the `known` part of `residual`, within each stretch."""
        filled = carried_over_gaps(residual, known, start, self.persistence)[0]
        rows, terms = np.arange(len(filled)), np.zeros((len(self.lags), len(filled)))
        for term, lag, span in zip(terms, self.lags, self.spans, strict=True):
            means = restarted_mean(filled, start, span, self.persistence)
            term[lag:] = (means[:-lag] * (rows - lag >= start)[lag:]) if lag < len(rows) else 0
        return terms

    def doubt(self, known: np.ndarray, start: np.ndarray) -> np.ndarray:
        """(rows,) the variance that unknown earlier residuals add, in units of the noise's."""
        fading = carried_over_gaps(known, known, start, self.persistence)[1]
        before = np.where(start < np.arange(len(start)), np.roll(fading, 1), 0)
        return (1 - before**2) * self.persistence**2 / (1 - self.persistence**2)

    def quick(self) -> "Memory":
        """Drops slow running means of positive weight. Those of negative weight keep it stable."""
        is_slow = (self.spans >= _LONG_SPAN) & (self.weights > 0)
        return self._replace(weights=self.weights * ~is_slow)

    def response(self, longest: int) -> np.ndarray:
        """(1 + longest,) the weight of the residual at each lag."""
        return self.weights @ lag_weights(self.lags, self.spans, longest)


def lag_weights(lags: np.ndarray, spans: np.ndarray, longest: int) -> np.ndarray:
    """(terms, 1 + longest) the weight of each earlier row in a lag or a running mean."""
    age, rate = np.arange(1 + longest) - lags[:, None], 1 / spans[:, None]
    return (age >= 0) * rate * (1 - rate) ** age.clip(0)


def censoring_shifts(noise: np.ndarray, rooms: np.ndarray) -> np.ndarray:
    """(rooms,) by how much to lower a value that has so much room above a floor, to keep its mean.

    Cutting the `noise` (scores,) off at the floor raises the mean, as in Tobin's (1958) model.
    """
    chances = np.exp(-(SCORES**2) / 2) / np.exp(-(SCORES**2) / 2).sum()
    latent = np.sort(-noise)
    means = (latent[:, None] + noise).clip(0) @ chances
    return np.interp(rooms, means, means - latent)


def interpolated(values: np.ndarray, knots: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Piecewise linear, and beyond the knots at their mean slope, so that it can be undone."""
    beyond = values - values.clip(knots[0], knots[-1])
    return np.interp(values, knots, images) + beyond * np.ptp(images) / np.ptp(knots)
