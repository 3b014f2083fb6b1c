"""Pairs found regimes with true ones, and puts a result's rows back in time order."""

import numpy as np

from fantom_cli.core.result import Result
from fantom_cli.core.series import Series


def labels_in_time_order(result: Result, series: Series) -> np.ndarray:
    """(rows,) the found regime of each row of `series`; -1 where there is none."""
    by_row = result.regimes.set_index("row")["regime"]
    rows = np.arange(series.n_rows) if series.source_rows is None else series.source_rows
    return by_row.reindex(rows).fillna(-1).to_numpy(dtype=int)


def best_pairs(overlap: np.ndarray) -> list[tuple[int, int]]:
    """The one-to-one (row, column) pairs with the largest total overlap."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(-overlap)
    return list(zip(rows.tolist(), columns.tolist(), strict=True))


def match_regimes(found: np.ndarray, true: np.ndarray) -> tuple[dict[int, int], float]:
    """Found regime to true regime, and the share of rows on which the pairs agree.

    Rows without a true label (-1) are left out. Rows without a found label count as wrong.
    """
    both = (found >= 0) & (true >= 0)
    found_regimes, found_index = np.unique(found[both], return_inverse=True)
    true_regimes, true_index = np.unique(true[both], return_inverse=True)
    overlap = np.zeros((len(found_regimes), len(true_regimes)), dtype=int)
    np.add.at(overlap, (found_index, true_index), 1)
    pairs = best_pairs(overlap)
    accuracy = sum(overlap[pair] for pair in pairs) / max(1, (true >= 0).sum())
    return {int(found_regimes[i]): int(true_regimes[j]) for i, j in pairs}, float(accuracy)
