"""What the searches ask of a test of conditional independence, and causal-learn's tests."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

Given = tuple[int, ...]  # a conditioning set: column numbers, ascending


class IndependenceTest(ABC):
    """Remembers its p-values, so that no question is computed twice."""

    batch = 1  # how many conditioning sets are worth computing at once
    n_unanswered = 0  # questions that too few subjects had the values for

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
        self._test = CIT(values, name)
        self._rng = rng

    def compute(self, x: int, y: int, sets: Sequence[Given]) -> list[float]:
        # The kernel tests draw from NumPy's global generator, which belongs to the caller.
        callers_state = np.random.get_state()
        np.random.seed(self._rng.integers(2**32))
        try:
            return [float(self._test(x, y, list(given))) for given in sets]
        finally:
            np.random.set_state(callers_state)
