"""Least squares. A design is (terms, rows)."""

import math
from itertools import compress

import numpy as np

from fantom_cli.methods.fantom.stats.scaling import TAIL_FREEDOM, local_size

GROUP_PENALTY = 4.0  # nats that a group of terms must gain beyond their BIC penalty
_RIDGE = 1e-10  # of the largest sum of squares, so that copies of a column share its weight


def gram_matrix(design: np.ndarray) -> np.ndarray:
    """(terms, terms), never singular."""
    gram = (design @ design.T).astype(float, copy=False)
    gram.flat[:: len(gram) + 1] += _RIDGE * (gram.diagonal().max(initial=0) + 1)
    return gram


def least_squares(
    design: np.ndarray, target: np.ndarray, precision: np.ndarray | float = 0.0
) -> np.ndarray:
    """(terms, ...) for `target` (rows, ...), under a normal prior of this `precision` (terms,)."""
    return np.linalg.solve(gram_matrix(design) + precision * np.eye(len(design)), design @ target)


def partialled(
    columns: np.ndarray, design: np.ndarray, precision: np.ndarray | float = 0.0
) -> np.ndarray:
    """`columns` (..., rows) less their regression on `design`."""
    return columns - least_squares(design, columns.T, precision).T @ design


class Regression:
    """On any subset of the columns, with Student-t weights and a local scale (IRLS)."""

    def __init__(self, design: np.ndarray, target: np.ndarray, reweightings: int = 2) -> None:
        self.n_rows, self.term_penalty = len(target), math.log(len(target)) / 2
        columns = np.vstack([design, target])
        self._weigh(columns)
        for _ in range(reweightings):
            residual = target - self.coefficients(list(range(len(design)))) @ design
            variance = local_size(residual) ** 2
            self._weigh(columns / np.sqrt(TAIL_FREEDOM * variance + residual**2))

    def _weigh(self, columns: np.ndarray) -> None:
        self.gram = gram_matrix(columns)

    def coefficients(self, terms: list[int]) -> np.ndarray:
        return np.linalg.solve(self.gram[np.ix_(terms, terms)], self.gram[terms, -1])

    def gains(self, base: list[int], further: list[int]) -> np.ndarray:
        """(further + 1,) the nats that none, the first, the first two, ... add to `base`."""
        order = [*base, *further, -1]
        steps = np.linalg.cholesky(self.gram[np.ix_(order, order)])[-1, len(base) :] ** 2
        left = steps[::-1].cumsum()[::-1]
        return (self.n_rows - len(order)) / 2 * np.log(left[0] / left)

    def leading(self, base: list[int], further: list[int]) -> list[int]:
        """None unless some are clearly needed, and then as many as predict best."""
        gains, counts = self.gains(base, further), np.arange(len(further) + 1)
        if (gains - self.term_penalty * counts).max() < GROUP_PENALTY:
            return []
        return further[: int((gains - counts).argmax())]

    def cost(self, terms: list[int]) -> float:
        """Schwarz's criterion in nats, up to a constant."""
        return self.term_penalty * len(terms) - float(self.gains([], terms)[-1])

    def select(self, base: list[int], offered: list[int], bar: float) -> list[int]:
        """Forward selection, while the best of `offered` gains `bar` nats."""
        chosen: list[int] = []
        while gains := {
            at: self.gains(base + chosen, [at])[-1] for at in offered if at not in chosen
        }:
            if gains[best := max(gains, key=gains.__getitem__)] < bar:
                break
            chosen.append(best)
        return chosen

    def eliminate(self, base: list[int], doubtful: list[int], bar: float) -> list[int]:
        """What remains of `doubtful` when the weakest is dropped while its t² is under `bar`."""
        order = [*base, *doubtful, -1]
        factor = np.linalg.cholesky(self.gram[order][:, order])[len(base) :, len(base) :]
        variance = factor[-1, -1] ** 2 / max(1, self.n_rows - len(order))
        root = np.linalg.inv(factor[:-1, :-1])
        covariance, weights = root.T @ root, factor[-1, :-1] @ root
        dropped, variances = np.zeros(len(doubtful)), covariance.diagonal().copy()
        pulls = np.zeros_like(covariance)  # what each drop has taken from the covariance
        for step in range(len(doubtful)):
            squares = weights**2 / variances + dropped
            if squares[at := squares.argmin()] > bar * variance:
                break
            pivot = math.sqrt(abs(variances[at]))
            pull = pulls[step] = (covariance[at] - pulls[:step, at] @ pulls[:step]) / pivot
            weights -= pull * (weights[at] / pivot)
            variances -= pull * pull
            dropped[at] = variances[at] = np.inf
        return list(compress(doubtful, dropped == 0))
