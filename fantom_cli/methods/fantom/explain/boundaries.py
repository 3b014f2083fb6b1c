"""How well the data place each switch."""

import numpy as np
from scipy.special import softmax

from fantom_cli.core.method import Table
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.stats.paths import leads, segment_edges

_LEVEL = 0.95


def boundaries(log_density: np.ndarray, labels: np.ndarray, series: Series) -> Table:
    """For each switch in `labels` (rows,), its posterior interval, given the switches around it.

    `log_density` is (rows, regimes).
    """
    edges, found = segment_edges(labels), []
    for at, (lead, tempering) in enumerate(leads(log_density, labels)):
        start, switch = edges[at : at + 2]
        below = softmax(tempering * lead[:-1].cumsum()).cumsum()
        low, high = start + 1 + np.searchsorted(below, [(1 - _LEVEL) / 2, (1 + _LEVEL) / 2])
        found.append((switch, min(low, switch), max(high, switch)))
    switches, earliest, latest = np.array(found, dtype=int).reshape(-1, 3).T
    return {
        "against": labels[switches - 1],
        "regime": labels[switches],
        "switch_row": series.input_rows[switches],
        "earliest_row": series.input_rows[earliest],
        "latest_row": series.input_rows[latest],
    }
