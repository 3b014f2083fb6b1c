"""Any test of independence, each time on the subjects that have all of its values."""

from collections.abc import Callable, Sequence

import numpy as np

from fantom_cli.methods.cim.testing.independence import Given, IndependenceTest

MIN_SUBJECTS = 20
SUBJECTS_A_CONDITION = 5  # as many as the spline has terms for a column


class OnAvailableSubjects(IndependenceTest):
    """`build` makes the test for complete values. With too few subjects, the answer is `unsure`."""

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
