"""Score tests, which guess what a further parent would gain without fitting it."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from fantom_cli.methods.fantom.fitting.fitter import Estimate, Fitter
from fantom_cli.methods.fantom.fitting.scoring import evaluate
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample

_SHORTLIST = 64  # of the candidates, that get the exact test in any case
_SIGN = 1.5  # nats of a rough straight test, from which a candidate gets it too


class Columns:
    """Candidate parents on one sample's rows, kept since all its variables ask for the same."""

    def __init__(self, sample: Sample, near: Sequence[Parent]) -> None:
        self.sample, self.near = sample, near
        self._values = sample.columns(near, sample.rows).astype(np.float32)
        self._kept = dict(zip(near, self._values, strict=True))
        if len(near) > 2 * _SHORTLIST:
            self._bends = _bends(self._values)
            self._squares = [np.square(own).mean(1) for own in (self._bends, self._values)]

    def of(self, parents: Sequence[Parent], variable: int) -> np.ndarray:
        """(parents, rows) in which that variable was read."""
        new = [parent for parent in parents if parent not in self._kept]
        columns = self.sample.columns(new, self.sample.rows).astype(np.float32)
        self._kept.update(zip(new, columns, strict=True))
        columns = np.array([self._kept[parent] for parent in parents])
        seen = self.sample.excerpt.seen[variable, self.sample.rows]
        return columns if seen.all() else columns[:, seen]

    def shortlist(self, fitter: Fitter, mechanism: Estimate) -> Sequence[Parent]:
        """Of many `near` candidates, those that a test with evenly weighted rows favours."""
        if len(self.near) <= 2 * _SHORTLIST:
            return self.near
        basis, pulls, sizes, split = _scores(fitter, mechanism)
        seen = self.sample.excerpt.seen[fitter.variable, self.sample.rows]
        every = np.zeros((2 * len(pulls) + len(basis), len(seen)), np.float32)
        every[:, seen] = np.vstack([pulls, pulls - (pulls @ basis.T) @ basis, basis])
        bent = self._bends @ every[: len(pulls)].T
        straight, known = np.split(self._values @ every[len(pulls) :].T, [len(pulls)], axis=1)
        left = (self._squares[1] - np.square(known).sum(1) / seen.sum()).clip(1e-5)
        total = np.zeros(len(self.near))
        for sums, squares in ((bent, self._squares[0]), (straight, left)):
            tests = sums**2 / (np.outer(squares, sizes.sum(1)) + 1e-3)
            total += tests[:, :split].max(1) + tests[:, split:].max(1)
        kept = tests[:, 0] / 2 > _SIGN
        kept[np.argsort(-total)[:_SHORTLIST]] = True
        return list(compress(self.near, kept))


def promises(
    fitter: Fitter, mechanism: Estimate, candidates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(candidates,) nats if `candidates` (candidates, rows) act in any way, and if straight."""
    basis, pulls, sizes, split = _scores(fitter, mechanism)
    total = np.zeros(len(candidates))
    for feature in (_bends(candidates), candidates - (candidates @ basis.T) @ basis):
        tests = (feature @ pulls.T) ** 2 / ((feature * feature) @ sizes.T + 1e-3)
        total += tests[:, :split].max(1) + tests[:, split:].max(1)
    return total / 2, tests[:, 0] / 2


def _bends(candidates: np.ndarray) -> np.ndarray:
    bends = np.exp(-np.minimum(candidates * candidates, 30))
    return bends - bends.mean(1, keepdims=True)


def _scores(fitter: Fitter, mechanism: Estimate) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """An orthonormal basis (terms, rows) of what the mechanism has; each gate's score and
    information (gates, rows); and how many of the gates are the location's.
    """
    problem = fitter.problem(mechanism.parents)
    point = evaluate(mechanism.networks, problem)
    given = np.vstack([problem.inputs, problem.backgrounds[0]])
    spread, directions = np.linalg.eigh(given @ given.T)
    kept = spread > 1e-10 * spread[-1]
    basis = (directions[:, kept] / np.sqrt(spread[kept])).T @ given
    # A new parent acts directly, or through one of the units.
    gates = [
        np.vstack([problem.inputs[:1], 1 - output.active**2]) * output.root_information
        for output in point.outputs
    ]
    pulls = np.vstack([gate * out.score for gate, out in zip(gates, point.outputs, strict=True)])
    sizes = np.vstack(gates, dtype=np.float32) ** 2
    return basis.astype(np.float32), pulls.astype(np.float32), sizes, len(gates[0])
