"""What each edge does to its effect, read from the stored mechanisms."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit, ndtri

from fantom_cli.core.graph import EdgeStrengths, Kind, RegimeGraphs
from fantom_cli.methods.fantom.explain.intervals import interval
from fantom_cli.methods.fantom.fit.fitted import Refit
from fantom_cli.methods.fantom.fit.mechanisms import Mechanisms
from fantom_cli.methods.fantom.fit.outline import Recording
from fantom_cli.methods.fantom.graph.excerpt import thinned
from fantom_cli.methods.fantom.model.readings import Readings

_Z_95 = float(ndtri(0.975))
_SHARE_ROWS = 1000  # on which a share of the variance is known to about 0.02


def without_drivers_of_inputs(graphs: RegimeGraphs, inputs: tuple[int, ...]) -> RegimeGraphs:
    """Drops a hidden cause of an input and another variable: the input is offered in its place."""
    is_input = np.isin(range(graphs.kinds.shape[-1]), inputs)
    is_mixed = (graphs.kinds == Kind.BIDIRECTED) & np.not_equal.outer(is_input, is_input)
    return replace(graphs, kinds=graphs.kinds * ~is_mixed)


def with_inputs(graphs: RegimeGraphs, found: Mechanisms, recording: Recording) -> RegimeGraphs:
    """With an edge from each input that a mechanism follows, where the search drew none.

    It stands at the lag where the input is strongest, and its score is from its evidence.
    """
    assert graphs.edge_scores is not None
    kinds, scores, of_edges = graphs.kinds.copy(), graphs.scores.copy(), graphs.edge_scores.copy()
    for (regime, effect), at in np.ndenumerate(found.places):
        log_odds = found.evidence[at] if at >= 0 else {}
        for cause, odds in log_odds.items():
            if not kinds[regime, :, cause, effect].any():
                lags = np.flatnonzero(recording.allowed[: kinds.shape[1], cause, effect])
                sizes = [abs(found.refits[at].mechanism.strength(cause, [lag])) for lag in lags]
                edge = regime, lags[np.argmax(sizes)], cause, effect
                scores[edge] = of_edges[edge] = expit(odds)
                if scores[edge] > (graphs.threshold or 0):
                    kinds[edge] = Kind.DIRECTED
    return replace(graphs, kinds=kinds, scores=scores, edge_scores=of_edges)


def with_strengths(graphs: RegimeGraphs, found: Mechanisms, readings: Readings) -> RegimeGraphs:
    """With each edge's strength, unless a mechanism that it needs is missing."""

    @cache  # regimes share most mechanisms
    def of_edge(at: int, cause: int, lag: int) -> list[float]:
        return _of_edge(found.refits[at], readings, cause, lag)

    sizes = np.full((4, *graphs.kinds.shape), np.nan)
    for regime, lag, cause, effect in np.argwhere(graphs.kinds).tolist():
        kind = graphs.kinds[regime, lag, cause, effect]
        of_cause, of_effect = found.places[regime, [cause, effect]]
        if of_effect < 0 or (of_cause < 0 and kind != Kind.DIRECTED):
            continue
        first, second = found.refits[of_cause], found.refits[of_effect]
        if kind == Kind.BIDIRECTED:
            figures = _of_shared_noise(first, second)
        elif kind == Kind.UNDIRECTED and (effect, 0) in first.mechanism.links:
            figures = _reversed(of_edge(of_cause, effect, 0), first, second)
        else:
            figures = of_edge(of_effect, cause, lag)
        sizes[:, regime, lag, cause, effect] = figures
    return replace(graphs, strengths=EdgeStrengths(*sizes))


def _of_edge(refit: Refit, readings: Readings, cause: int, lag: int) -> list[float]:
    """The strength, the ends of its interval, and the share of the variance that it explains."""
    mechanism = refit.mechanism
    value = mechanism.strength(cause, [lag])
    gradient, misses = mechanism.reach(cause, lag)[:, lag] @ refit.gradients, mechanism.near_misses
    taken = misses.shifts @ gradient
    variance = np.square(mechanism.errors @ gradient).sum() + np.square(misses.errors @ taken).sum()
    if cause == mechanism.variable and lag in mechanism.memory.lags:
        variance += np.clip(1 - value**2, 1 / len(refit.rows), 1) / len(refit.rows)  # Bartlett's
    wider, width = value - misses.weights @ taken, _Z_95 * np.sqrt(variance)
    return [
        value,
        *interval(value, wider, width, width),
        _share(refit, readings, cause, lag, value),
    ]


def _share(refit: Refit, readings: Readings, cause: int, lag: int, strength: float) -> float:
    """The variance of what the edge adds to the effect, over that plus the variance of the rest."""
    mechanism, rows = refit.mechanism, thinned(refit.rows, _SHARE_ROWS)
    is_edge = mechanism.is_edge(cause, lag)
    basis, kept = mechanism.basis.keeping(mechanism.basis.uses @ is_edge)
    terms = readings.lagged(basis.terms, rows)
    still = np.where(is_edge[kept[1 : 1 + len(is_edge)], None], basis.centres[:, None], terms)
    alone = mechanism.weights[kept] @ (basis.features(terms) - basis.features(still))
    alone += (strength - mechanism.slopes @ is_edge) * readings.lagged([(cause, lag, 1.0)], rows)[0]
    unit = readings.sensors[mechanism.variable].deviation
    explained = np.var(alone / unit)
    rest = np.var((readings.values[mechanism.variable, rows] - alone) / unit)
    return explained / (explained + rest) if explained else 0.0


def _reversed(sizes: list[float], effect: Refit, cause: Refit) -> list[float]:
    """The reverse regression's, for an undirected edge that is listed against its fitted way."""
    ratio = np.std(effect.innovation) / np.std(cause.innovation)
    return [*(slope / (sizes[0] ** 2 + ratio**2) for slope in sizes[:3]), sizes[3]]


def _of_shared_noise(first: Refit, second: Refit) -> list[float]:
    """The regression of the second's innovations on the first's."""
    _, in_first, in_second = np.intersect1d(first.rows, second.rows, return_indices=True)
    x, y = first.innovation[in_first], second.innovation[in_second]
    if len(x) < 3 or not np.ptp(x) or not np.ptp(y):
        return [np.nan] * 4
    correlation, ratio = np.corrcoef(x, y)[0, 1], y.std() / x.std()
    width = _Z_95 * np.sqrt(max(0, 1 - correlation**2) / (len(x) - 2))
    share = (correlation * y.std() / max(y.std(), second.deviation)) ** 2
    return [*(ratio * (correlation + end * width) for end in (0, -1, 1)), share]
