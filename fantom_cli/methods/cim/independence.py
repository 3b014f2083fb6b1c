"""Tests of conditional independence: their interface, causal-learn's, and missing values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from fantom_cli.methods.libraries import numpy_seed

MIN_SUBJECTS = 20
SUBJECTS_A_CONDITION = 5  # as many as the spline has terms for a column

Given = tuple[int, ...]  # a conditioning set: column numbers, ascending


class IndependenceTest(ABC):
    """A test that remembers its p-values, so that none is computed twice."""

    batch = 1  # how many conditioning sets are worth computing at once
    n_unanswered = 0  # the tests for which too few subjects had all the values

    def __init__(self) -> None:
        self._known: dict[tuple[int, int], dict[Given, float]] = {}

    @abstractmethod
    def compute(self, x: int, y: int, sets: Sequence[Given]) -> Sequence[float]:
        """One p-value for each of `sets`, which all have the same size."""

    def p_values(self, x: int, y: int, sets: Sequence[Given]) -> list[float]:
        pair = (min(x, y), max(x, y))
        known = self._known.setdefault(pair, {})
        if new := [given for given in sets if given not in known]:
            known.update(zip(new, self.compute(*pair, new), strict=True))
        return [known[given] for given in sets]

    @property
    def n_tests(self) -> int:
        return sum(map(len, self._known.values()))


class LibraryTest(IndependenceTest):
    """One of causal-learn's tests, by its name there."""

    def __init__(self, values: np.ndarray, name: str, rng: np.random.Generator) -> None:
        from causallearn.utils.cit import CIT

        super().__init__()
        self._test, self._rng = CIT(values, name), rng

    def compute(self, x: int, y: int, sets: Sequence[Given]) -> list[float]:
        with numpy_seed(int(self._rng.integers(2**32))):
            return [float(self._test(x, y, list(given))) for given in sets]


class OnAvailableSubjects(IndependenceTest):
    """Test-wise deletion: each test uses the subjects that have all of its values.

    `build` makes the test for complete values. With too few subjects, the p-value is `unsure`.
    """

    def __init__(
        self, values: np.ndarray, build: Callable[[np.ndarray], IndependenceTest], unsure: float
    ) -> None:
        super().__init__()
        self._columns, self._seen = values.T.copy(), np.isfinite(values.T)
        self._build, self._unsure = build, unsure

    def compute(self, x: int, y: int, sets: Sequence[Given]) -> list[float]:
        return [self._p_value([x, y, *given]) for given in sets]

    def _p_value(self, columns: list[int]) -> float:
        values = self._columns[columns][:, self._seen[columns].all(axis=0)]
        if values.shape[1] < MIN_SUBJECTS + SUBJECTS_A_CONDITION * (len(columns) - 2):
            self.n_unanswered += 1
            return self._unsure
        varies = np.ptp(values, axis=1) > 0
        if not varies[:2].all():
            return 1.0
        given = tuple(range(2, int(varies.sum())))
        return self._build(values[varies].T).compute(0, 1, [given])[0]
