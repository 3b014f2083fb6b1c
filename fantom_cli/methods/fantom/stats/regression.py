"""Least squares. A design is (terms, rows)."""

import numpy as np

_RIDGE = 1e-10  # of the largest sum of squares, so that copies of a column share its weight


def gram_matrix(design: np.ndarray) -> np.ndarray:
    """(terms, terms) the Gram matrix, with a ridge so that it is never singular."""
    gram = (design @ design.T).astype(float, copy=False)
    gram.flat[:: len(gram) + 1] += _RIDGE * (gram.diagonal().max(initial=0) + 1)
    return gram


def least_squares(
    design: np.ndarray, target: np.ndarray, precision: np.ndarray | float = 0.0
) -> np.ndarray:
    """(terms, ...) the weights for `target` (rows, ...), under a normal prior of `precision`."""
    return np.linalg.solve(gram_matrix(design) + precision * np.eye(len(design)), design @ target)


def partialled(
    columns: np.ndarray, design: np.ndarray, precision: np.ndarray | float = 0.0
) -> np.ndarray:
    """`columns` (..., rows) less their regression on `design`."""
    return columns - least_squares(design, columns.T, precision).T @ design
