"""How a residual follows its own past."""

from collections.abc import Sequence

import numpy as np

from fantom_cli.methods.fantom.fit.regression import Group, Problem, select
from fantom_cli.methods.fantom.model.noise import Memory
from fantom_cli.methods.fantom.stats.scaling import Scaling

_TERMS = [(1, 1), (2, 1), (3, 1), (1, 4), (1, 16), (1, 64), (1, 256)]  # a lag and a span
_ROWS_PER_SPAN = 5
_LONGEST_GAP = 50  # rows: after so many, nothing is carried over anyway


def fit_memory(
    residual: np.ndarray, rows: np.ndarray, start: np.ndarray, lags: Sequence[int]
) -> tuple[Memory, np.ndarray]:
    """The memory of these rows' `residual`, which has the given `lags`; and what it foretells.

    `start` has the first row of each one's stretch.
    """
    usual = Scaling.fit(residual)
    if not np.isfinite(usual.deviation):
        return Memory(), 0 * residual
    places = np.diff(rows, prepend=rows[0]).clip(max=_LONGEST_GAP).cumsum()
    values, known = np.zeros(places[-1] + 1), np.zeros(places[-1] + 1, dtype=bool)
    values[places], known[places] = residual.clip(usual.low, usual.high) / usual.deviation, True
    opens = np.zeros(len(known), dtype=int)
    opens[places] = places * (np.diff(start, prepend=-1) != 0)
    pairs = np.count_nonzero(known[1:] & known[:-1])
    persistence = np.clip(values[1:] @ values[:-1] / max(1, pairs), 0, 1 - 1 / len(rows))
    offered = [term for term in _TERMS if _ROWS_PER_SPAN * term[1] <= len(rows)]
    terms = list(dict.fromkeys([*((lag, 1) for lag in lags), *offered]))
    every_lag, spans = np.array(terms).T
    full = Memory(every_lag, 1.0 * spans, np.zeros(len(terms)), float(persistence))
    columns = np.vstack([full.terms(values, known, np.maximum.accumulate(opens)), values])[
        :, places
    ]
    groups = [Group([at]) for at in range(len(lags), len(terms))]
    found = select(Problem(columns @ columns.T, len(rows), list(range(len(lags))), groups))
    if not found.columns:
        return Memory(), 0 * residual
    # So that it returns to 0.
    weights = found.weights / max(1, found.weights.sum() / (1 - 1 / len(rows)))
    memory = Memory(every_lag[found.columns], 1.0 * spans[found.columns], weights, full.persistence)
    return memory, usual.deviation * weights @ columns[found.columns]
