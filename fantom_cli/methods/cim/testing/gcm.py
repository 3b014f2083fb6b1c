"""The generalised covariance measure (Shah and Peters, 2020), on ranks."""

import math
from collections.abc import Sequence

import numpy as np

from fantom_cli.methods.cim.testing.independence import Given, IndependenceTest
from fantom_cli.methods.cim.testing.regressors import REGRESSORS

_CACHE_BYTES = 2**27
_NO_VARIANCE = 1e-16  # of a product of residuals, when the set determines x or y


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
        self._ranks = ranks
        self._regressor = REGRESSORS[regressor](ranks)
        self._cache: dict[tuple[int, Given], np.ndarray] = {}
        self._capacity = _CACHE_BYTES // ranks[0].nbytes
        self._flat = np.ptp(ranks, axis=1) == 0
        self.batch = max(1, min(self._regressor.batch, self._capacity // 8))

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
            for given, residual in zip(new, self._regressor.residuals(target, new), strict=True):
                self._cache[target, given] = residual
        return [self._cache[target, given] for given in sets]


def _p_value(product: np.ndarray) -> float:
    n = len(product)
    mean, mean_square = float(product.sum()) / n, float(product @ product) / n
    if mean_square < _NO_VARIANCE:
        return 1.0
    variance = max(mean_square - mean**2, _NO_VARIANCE)
    return math.erfc(abs(mean) * math.sqrt(n / (2 * variance)))
