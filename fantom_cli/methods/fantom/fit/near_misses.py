"""The edges that a mechanism nearly has, whose doubt belongs in its intervals."""

import numpy as np

from fantom_cli.methods.fantom.fit.fitted import Refit
from fantom_cli.methods.fantom.graph.excerpt import thinned
from fantom_cli.methods.fantom.model.basis import Basis, Term
from fantom_cli.methods.fantom.model.mechanism import NearMisses
from fantom_cli.methods.fantom.model.readings import Readings
from fantom_cli.methods.fantom.stats.regression import gram_matrix, least_squares

_MOST_EDGES, _MOST_ROWS, _LAGS = 12, 3000, 4
_MOST_CAUSES = 40  # up to this many causes each get an edge, so that no effect is surely 0
_PRIOR = 0.5  # a weight's prior deviation, in the noise's deviations for one of the cause


def near_misses(refit: Refit, readings: Readings, allowed: np.ndarray) -> NearMisses:
    """The likeliest unlisted edges among the `allowed` (lags, causes), each cause's best first.

    Their weights are those of a regression of the innovations, beside the mechanism's features.
    """
    mechanism, places = refit.mechanism, thinned(np.arange(len(refit.rows)), _MOST_ROWS)
    rows, allowed = refit.rows[places], allowed[:_LAGS].copy()
    allowed[:, mechanism.variable] = False
    for source, lag, span in mechanism.basis.terms:
        if source >= 0 and span == 1 and lag < len(allowed):
            allowed[lag, source] = False
    if not allowed.any():
        return mechanism.near_misses
    scale = mechanism.moments(terms := mechanism.terms(readings, rows))[1]
    noise = (refit.innovation[places] / scale).clip(-5, 5)
    sizes = np.array([_correlations(readings, rows, lag, noise) for lag in range(len(allowed))])
    sizes = np.where(allowed, sizes, -np.inf)
    sizes += sizes == sizes.max(0)
    count = np.clip(allowed.any(0).sum(), _MOST_EDGES, _MOST_CAUSES)
    best = np.argsort(-sizes, axis=None, kind="stable")[: min(count, allowed.sum())]
    edges = [Term(at % len(allowed.T), at // len(allowed.T)) for at in best.tolist()]
    lines = Basis.of_lines(edges, values := readings.lagged(edges, rows))

    def whitened(features: np.ndarray) -> np.ndarray:
        """Filters them by the memory's first lag, and weighs them by the noise's size."""
        earlier = np.c_[features[:, :1], features[:, :-1]]
        return (features - mechanism.memory.response(1)[1] * earlier) * scale.mean() / scale

    listed, further = whitened(mechanism.basis.features(terms)), whitened(lines.lines(values))
    shifts = least_squares(listed, further.T, 1e-3).T
    further -= shifts @ listed
    covariance = np.linalg.inv(gram_matrix(further) + np.eye(len(edges)) / _PRIOR**2)
    root = scale.mean() * np.linalg.cholesky((covariance + covariance.T) / 2).T
    return NearMisses(lines, scale.mean() * covariance @ further @ noise, root, shifts)


def _correlations(readings: Readings, rows: np.ndarray, lag: int, noise: np.ndarray) -> np.ndarray:
    """(variables,) each one's absolute correlation at this `lag` with the `noise` (rows,)."""
    values = readings.values[:, readings.earlier(rows, lag)]
    values = values - values.mean(1, keepdims=True)
    values /= np.array([[sensor.deviation] for sensor in readings.sensors])
    return np.abs(values @ noise) / (np.linalg.norm(values, axis=1) * np.linalg.norm(noise) + 1e-9)
