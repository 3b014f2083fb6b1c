"""How well the data place each switch."""

import numpy as np
from scipy.special import softmax

from fantom_cli.core.method import Table
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.stats.dependence import autocorrelation_time
from fantom_cli.methods.fantom.stats.paths import segment_edges

_LEVEL = 0.95


def boundaries(log_density: np.ndarray, labels: np.ndarray, series: Series) -> Table:
    """For each switch in `labels` (rows,), its posterior interval, given the switches around it.

    `log_density` is (rows, regimes).
    """
    edges, found = segment_edges(labels), []
    for start, switch, stop in zip(edges, edges[1:], edges[2:], strict=False):
        lead = log_density[start:stop, labels[start]] - log_density[start:stop, labels[switch]]
        sides = np.split(lead, [switch - start])
        rest = np.concatenate([side - side.mean() for side in sides])
        # The log of a true likelihood ratio varies by as much as its mean differs between the
        # sides. That of a rough model varies by more, and is tempered to match.
        gap, variance = sides[0].mean() - sides[1].mean(), rest.var() * autocorrelation_time(rest)
        weight = np.clip(gap / (variance + 1e-300), 0, 1)
        below = softmax(weight * lead[:-1].cumsum()).cumsum()
        low, high = start + 1 + np.searchsorted(below, [(1 - _LEVEL) / 2, (1 + _LEVEL) / 2])
        found.append((switch, min(low, switch), max(high, switch)))
    rows = np.arange(series.n_rows) if series.source_rows is None else series.source_rows
    switches, earliest, latest = np.array(found, dtype=int).reshape(-1, 3).T
    return {
        "against": labels[switches - 1],
        "regime": labels[switches],
        "switch_row": rows[switches],
        "earliest_row": rows[earliest],
        "latest_row": rows[latest],
    }
