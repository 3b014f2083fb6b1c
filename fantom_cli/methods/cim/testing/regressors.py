"""The regressions behind the GCM test. Each works on ranks, (columns, subjects) in [-0.5, 0.5]."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from fantom_cli.methods.cim.testing.independence import Given
from fantom_cli.methods.threads import limited_threads

_RIDGE = 1e-11  # keeps the equations solvable when columns repeat each other
_KNOTS = (-1 / 6, 1 / 6)  # the terciles


class Regressor(Protocol):
    batch: int

    def residuals(self, target: int, sets: Sequence[Given]) -> np.ndarray:
        """(len(sets), subjects). The sets have one size, above zero."""


class AdditiveRegressor:
    """Least squares on a few features of each column, solved from one Gram matrix."""

    batch = 32

    def __init__(self, ranks: np.ndarray, expand: Callable[[np.ndarray], np.ndarray]) -> None:
        self._targets = ranks - ranks.mean(axis=1, keepdims=True)
        self._features = np.stack([_orthonormal(expand(column)) for column in ranks])
        flat = self._features.reshape(-1, ranks.shape[1])  # (columns * width, subjects)
        self._gram = flat @ flat.T + _RIDGE * np.eye(len(flat))
        self._moments = self._targets @ flat.T

    def residuals(self, target: int, sets: Sequence[Given]) -> np.ndarray:
        _, width, n_subjects = self._features.shape
        columns = np.array(sets)
        rows = (columns[:, :, None] * width + np.arange(width)).reshape(len(sets), -1)
        gram = self._gram[rows[:, :, None], rows[:, None, :]]
        solved = np.linalg.solve(gram, self._moments[target, rows, None])[:, :, 0]
        # One product over the columns that any set uses is far cheaper than one for each set.
        weights = np.zeros((len(sets), len(self._features), width))
        weights[np.arange(len(sets))[:, None], columns] = solved.reshape(*columns.shape, width)
        used = sorted(set().union(*sets))
        features = self._features[used].reshape(-1, n_subjects)
        fitted = weights[:, used].reshape(len(sets), -1) @ features
        return np.subtract(self._targets[target], fitted, out=fitted)


class TreeRegressor:
    """Boosted trees, scored in sample, with the settings of the XGBoost in the author's code."""

    batch = 1

    def __init__(self, ranks: np.ndarray) -> None:
        self._ranks = ranks

    def residuals(self, target: int, sets: Sequence[Given]) -> np.ndarray:
        return np.stack([self._residual(target, given) for given in sets])

    def _residual(self, target: int, given: Given) -> np.ndarray:
        from sklearn.ensemble import HistGradientBoostingRegressor

        model = HistGradientBoostingRegressor(
            max_iter=50,
            max_depth=6,
            learning_rate=0.3,
            max_leaf_nodes=None,
            min_samples_leaf=1,
            l2_regularization=1.0,
            early_stopping=False,
            random_state=0,
        )
        inputs, output = self._ranks[list(given)].T, self._ranks[target]
        with limited_threads():  # scikit-learn brings an OpenMP of its own
            return output - model.fit(inputs, output).predict(inputs)


def _cubic_spline(column: np.ndarray) -> np.ndarray:
    bends = [np.maximum(column - knot, 0) ** 3 for knot in _KNOTS]
    return np.stack([column, column**2, column**3, *bends])


def _orthonormal(features: np.ndarray) -> np.ndarray:
    """Centred orthonormal rows of the same span. A column with few values leaves rows of zeros."""
    centred = features - features.mean(axis=1, keepdims=True)
    _, lengths, directions = np.linalg.svd(centred, full_matrices=False)
    return directions * (lengths > 1e-8)[:, None]


REGRESSORS: dict[str, Callable[[np.ndarray], Regressor]] = {
    "linear": lambda ranks: AdditiveRegressor(ranks, np.atleast_2d),
    "spline": lambda ranks: AdditiveRegressor(ranks, _cubic_spline),
    "trees": TreeRegressor,
}
