"""What each edge does to its effect, read from the stored mechanisms."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, ndtri

from fantom_cli.core.graph import EdgeStrengths, Kind, RegimeGraphs
from fantom_cli.methods.fantom.explain.what_if import interval
from fantom_cli.methods.fantom.fit.fitted import Refit
from fantom_cli.methods.fantom.fit.mechanisms import Mechanisms
from fantom_cli.methods.fantom.fit.outline import Recording
from fantom_cli.methods.fantom.graph.excerpt import thinned
from fantom_cli.methods.fantom.model.readings import Readings

_Z_95 = float(ndtri(0.975))
_SHARE_ROWS = 1000  # from which a share of the variance is known to about 0.02


def without_drivers_of_inputs(graphs: RegimeGraphs, inputs: tuple[int, ...]) -> RegimeGraphs:
    """An input shares a hidden cause only with another input. Else it is offered as the cause."""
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
        for cause, odds in found.evidence[at].items() if at >= 0 else ():
            if not kinds[regime, :, cause, effect].any():
                lags = np.flatnonzero(recording.allowed[: kinds.shape[1], cause, effect])
                sizes = [abs(found.refits[at].mechanism.strength(cause, [lag])) for lag in lags]
                edge = regime, lags[np.argmax(sizes)], cause, effect
                scores[edge] = of_edges[edge] = expit(odds)
                kinds[edge] = Kind.DIRECTED * (scores[edge] > (graphs.threshold or 0))
    return replace(graphs, kinds=kinds, scores=scores, edge_scores=of_edges)


def with_strengths(graphs: RegimeGraphs, found: Mechanisms, readings: Readings) -> RegimeGraphs:
    sizes, known = np.full((4, *graphs.kinds.shape), np.nan), {}
    for regime, lag, cause, effect in np.argwhere(graphs.kinds).tolist():
        kind, places = graphs.kinds[regime, lag, cause, effect], found.places[regime]
        key = kind, lag, cause, *places[[cause, effect]][int(kind == Kind.DIRECTED) :].tolist()
        if min(key[3:]) >= 0:
            if key not in known:
                first, second = (found.refits[at] for at in places[[cause, effect]])
                if kind == Kind.BIDIRECTED:
                    known[key] = _of_shared_noise(first, second)
                elif kind == Kind.UNDIRECTED and (effect, 0) in first.mechanism.links:
                    known[key] = _turned(_of_edge(first, readings, effect, 0), first, second)
                else:
                    known[key] = _of_edge(second, readings, cause, lag)
            sizes[:, regime, lag, cause, effect] = known[key]
    return replace(graphs, strengths=EdgeStrengths(*sizes))


def _of_edge(refit: Refit, readings: Readings, cause: int, lag: int) -> list[float]:
    """The strength, the ends of its interval, and the share of the variance that it explains."""
    mechanism, rows = refit.mechanism, thinned(refit.rows, _SHARE_ROWS)
    value = mechanism.strength(cause, [lag])
    gradient, misses = mechanism.reach(cause, lag)[:, lag] @ refit.gradients, mechanism.near_misses
    taken = misses.shifts @ gradient
    variance = np.square(mechanism.errors @ gradient).sum() + np.square(misses.errors @ taken).sum()
    if cause == mechanism.variable and lag in mechanism.memory.lags:
        variance += np.clip(1 - value**2, 1 / len(refit.rows), 1) / len(refit.rows)  # Bartlett's
    wider, width = value - misses.weights @ taken, _Z_95 * np.sqrt(variance)
    is_edge = mechanism.is_edge(cause, lag)
    basis, kept = mechanism.basis.keeping(mechanism.basis.uses @ is_edge)
    terms = readings.lagged(basis.terms, rows)
    still = np.where(is_edge[kept[1 : 1 + len(is_edge)], None], basis.centres[:, None], terms)
    alone = mechanism.weights[kept] @ (basis.features(terms) - basis.features(still))
    alone += (value - mechanism.slopes @ is_edge) * readings.lagged([(cause, lag, 1.0)], rows)[0]
    unit = readings.sensors[mechanism.variable].deviation
    own, rest = np.var(
        np.array([alone, readings.values[mechanism.variable, rows] - alone]) / unit, 1
    )
    share = own / (own + rest) if own else 0.0
    return [value, *interval(value, wider, width, width), share]


def _turned(sizes: list[float], effect: Refit, cause: Refit) -> list[float]:
    """An edge without a direction may be listed against the way that it was fitted."""
    ratio = np.std(effect.innovation) / np.std(cause.innovation)
    return [*(own / (sizes[0] ** 2 + ratio**2) for own in sizes[:3]), sizes[3]]


def _of_shared_noise(first: Refit, second: Refit) -> list[float]:
    """The regression of the second's innovations on the first's."""
    _, *places = np.intersect1d(first.rows, second.rows, return_indices=True)
    x, y = (own.innovation[at] for own, at in zip((first, second), places, strict=True))
    if len(x) < 3 or not np.ptp(x) or not np.ptp(y):
        return [np.nan] * 4
    correlation, ratio = np.corrcoef(x, y)[0, 1], y.std() / x.std()
    width = _Z_95 * np.sqrt(max(0, 1 - correlation**2) / (len(x) - 2))
    share = (correlation * y.std() / max(y.std(), second.deviation)) ** 2
    return [*(ratio * (correlation + end * width) for end in (0, -1, 1)), share]
