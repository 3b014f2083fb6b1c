"""The generalised covariance measure (Shah and Peters, 2020), on ranks."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fantom_cli.core.extras import needs
from fantom_cli.methods.cim.independence import Given, IndependenceTest
from fantom_cli.methods.threads import limited_threads

_CACHE_BYTES = 2**27
_NO_VARIANCE = 1e-16  # of a product of residuals, when the set determines x or y
_RIDGE = 1e-11  # keeps the equations solvable when columns repeat each other
_KNOTS = (-1 / 6, 1 / 6)  # of the spline: the terciles of the ranks
_BATCH = 32  # least-squares regressions that are solved together

# (target, conditioning sets of one size above 0) -> (sets, subjects) residuals
Regressor = Callable[[int, Sequence[Given]], np.ndarray]


def centred_ranks(values: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
    """rank / n - 0.5, as (columns, subjects). Ties share a rank, unless `rng` breaks them."""
    ranks = np.empty(values.T.shape)
    for ranked, column in zip(ranks, values.T, strict=True):
        if rng is None or np.ptp(column) == 0:
            _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
            ranked[:] = (np.cumsum(counts) - (counts - 1) / 2)[level]
        else:
            ranked[np.lexsort((rng.random(len(column)), column))] = np.arange(1, len(column) + 1)
    return ranks / len(values) - 0.5


class GcmTest(IndependenceTest):
    """Regresses x and y on the set, and asks whether the residuals' product has mean zero."""

    def __init__(self, ranks: np.ndarray, regressor: str) -> None:
        super().__init__()
        self._ranks, self._regressor = ranks, REGRESSORS[regressor](ranks)
        self._cache: dict[tuple[int, Given], np.ndarray] = {}
        self._capacity = _CACHE_BYTES // ranks[0].nbytes
        self._flat = np.ptp(ranks, axis=1) == 0
        self.batch = 1 if regressor == "trees" else max(1, min(_BATCH, self._capacity // 8))

    def compute(self, x: int, y: int, sets: Sequence[Given]) -> list[float]:
        if self._flat[x] or self._flat[y]:
            return [1.0] * len(sets)
        pairs = zip(self._residuals(x, sets), self._residuals(y, sets), strict=True)
        return [_p_value(first * second) for first, second in pairs]

    def _residuals(self, target: int, sets: Sequence[Given]) -> list[np.ndarray]:
        if not sets[0]:
            return [self._ranks[target]]
        if len(self._cache) > self._capacity:
            self._cache.clear()
        if new := [given for given in sets if (target, given) not in self._cache]:
            keys = [(target, given) for given in new]
            self._cache.update(zip(keys, self._regressor(target, new), strict=True))
        return [self._cache[target, given] for given in sets]


def _p_value(product: np.ndarray) -> float:
    n = len(product)
    mean, mean_square = float(product.sum()) / n, float(product @ product) / n
    if mean_square < _NO_VARIANCE:
        return 1.0
    variance = max(mean_square - mean**2, _NO_VARIANCE)
    return math.erfc(abs(mean) * math.sqrt(n / (2 * variance)))


def _additive(expand: Callable[[np.ndarray], np.ndarray], ranks: np.ndarray) -> Regressor:
    """Least squares on the features that `expand` makes of each column, from one Gram matrix."""
    targets = ranks - ranks.mean(axis=1, keepdims=True)
    features = np.stack([_orthonormal(expand(column)) for column in ranks])
    n_columns, width, n_subjects = features.shape
    flat = features.reshape(-1, n_subjects)
    gram, moments = flat @ flat.T + _RIDGE * np.eye(len(flat)), targets @ flat.T

    def residuals(target: int, sets: Sequence[Given]) -> np.ndarray:
        columns = np.array(sets)
        rows = (columns[:, :, None] * width + np.arange(width)).reshape(len(sets), -1)
        solved = np.linalg.solve(gram[rows[:, :, None], rows[:, None]], moments[target, rows, None])
        # One product over the columns that any set uses is far cheaper than one for each set.
        weights = np.zeros((len(sets), n_columns, width))
        weights[np.arange(len(sets))[:, None], columns] = solved.reshape(*columns.shape, width)
        used = sorted(set().union(*sets))
        fitted = weights[:, used].reshape(len(sets), -1) @ features[used].reshape(-1, n_subjects)
        return np.subtract(targets[target], fitted, out=fitted)

    return residuals


def _trees(ranks: np.ndarray) -> Regressor:
    """Boosted trees, scored in sample, with the settings of the XGBoost in Strobl's code."""
    with needs("scikit-learn", "method.regressor=trees"):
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

    def residuals(target: int, sets: Sequence[Given]) -> np.ndarray:
        inputs, output = [ranks[list(given)].T for given in sets], ranks[target]
        with limited_threads():  # scikit-learn loads another OpenMP
            return output - np.stack([model.fit(x, output).predict(x) for x in inputs])

    return residuals


def _cubic_spline(column: np.ndarray) -> np.ndarray:
    bends = [np.maximum(column - knot, 0) ** 3 for knot in _KNOTS]
    return np.stack([column, column**2, column**3, *bends])


def _orthonormal(features: np.ndarray) -> np.ndarray:
    """Centred orthonormal rows of the same span. A column with few values leaves rows of zeros."""
    centred = features - features.mean(axis=1, keepdims=True)
    _, lengths, directions = np.linalg.svd(centred, full_matrices=False)
    return directions * (lengths > 1e-8)[:, None]


REGRESSORS: dict[str, Callable[[np.ndarray], Regressor]] = {
    "linear": partial(_additive, np.atleast_2d),
    "spline": partial(_additive, _cubic_spline),
    "trees": _trees,
}
