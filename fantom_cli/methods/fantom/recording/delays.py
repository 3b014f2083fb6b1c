"""Where links may lie: peaks in the cross-correlation of what each variable's own past leaves."""

import math

import numpy as np

from fantom_cli.methods.fantom.recording.excerpt import Excerpt, Parent

NEAR_LAGS = 3  # looked at for every pair that shows any sign of a link
LONGEST_DELAY, ROWS_PER_DELAY = 100, 50
_CAUSES = 12  # of one effect, that the linear look takes up
_CHANCE = 0.02  # that a pair without a link shows a peak
_RESPONSE_LAGS = (1, 2, 3, 5, 8, 12, 17, 24)  # the search tries the neighbours of the best
_SPREAD = (-1, 0, 1, 2)  # a smooth cause shows at several lags round its delay


def horizon(n_rows: int) -> int:
    """Of the delays: a 50th of the rows, and in a short recording up to a tenth."""
    return max(NEAR_LAGS, min(LONGEST_DELAY, n_rows // ROWS_PER_DELAY), min(n_rows, 100) // 10)


def likely_parents(excerpt: Excerpt, shocks: np.ndarray, longest: int) -> list[list[Parent]]:
    """For each effect, the lags worth a look, by falling promise of their cause.

    `shocks` (variables, rows) are of unit size and 0 where unseen.
    """
    n_variables, rows = excerpt.n_variables, excerpt.fitted
    shocks = shocks.astype(np.float32)
    best, delay = np.zeros((n_variables, n_variables)), np.ones((n_variables, n_variables), int)
    groups = [rows[excerpt.regime[rows] == regime] for regime in np.unique(excerpt.regime[rows])]
    presents = [shocks[:, own] for own in groups]
    for lag in range(1, longest + 1):
        sums, variances = [], []
        for own, present in zip(groups, presents, strict=True):
            past = shocks[:, own - lag] * (own - lag >= excerpt.start[own])
            sums.append(past @ present.T)
            variances.append(np.outer((past**2).sum(1), (present**2).mean(1)) + 1)
        # A link may hold in all regimes or in one, and looking at each costs its logarithm.
        apart = np.max(np.square(sums) / variances, axis=0) - 2 * math.log(len(groups))
        echo = np.maximum(np.sum(sums, axis=0) ** 2 / np.sum(variances, axis=0), apart)
        echo -= 2 * math.log(longest / NEAR_LAGS) if lag > NEAR_LAGS else 0
        delay[echo > best] = lag
        best = np.maximum(best, echo)
    np.fill_diagonal(best, -1)
    parents = []
    for effect in range(n_variables):
        listed = []
        for cause in np.argsort(-best[:, effect])[: min(_CAUSES, n_variables - 1)].tolist():
            lags = set(range(1, NEAR_LAGS + 1))
            if best[cause, effect] > -2 * math.log(_CHANCE):
                lags |= {int(delay[cause, effect]) + step for step in _SPREAD}
            listed += [Parent(cause, lag) for lag in sorted(lags) if 1 <= lag <= longest]
        parents.append(listed)
    return parents


def input_lags(excerpt: Excerpt, likely: list[list[Parent]], longest: int) -> list[list[Parent]]:
    """For each effect, the lags of its `likely` causes that are steps or ramps.

    These have too few shocks to show their delay.
    """
    inputs, lags = set(excerpt.scheduled), [lag for lag in _RESPONSE_LAGS if lag <= longest]
    return [
        [Parent(cause, lag) for cause in sorted(inputs & {p.cause for p in own}) for lag in lags]
        if effect not in inputs
        else []
        for effect, own in enumerate(likely)
    ]
