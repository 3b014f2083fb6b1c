"""Score tests, which guess what a further parent would gain without fitting it."""

from collections.abc import Sequence

import numpy as np

from fantom_cli.methods.fantom.fitting.fitter import Estimate, Fitter
from fantom_cli.methods.fantom.fitting.scoring import evaluate
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample


class Columns:
    """Candidate parents on one sample's rows, kept since all its variables ask for the same."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._kept: dict[Parent, np.ndarray] = {}

    def of(self, parents: Sequence[Parent], rows: np.ndarray) -> np.ndarray:
        """(parents, rows)."""
        new = [parent for parent in parents if parent not in self._kept]
        columns = self.sample.columns(new, self.sample.rows).astype(np.float32)
        self._kept.update(zip(new, columns, strict=True))
        columns = np.array([self._kept[parent] for parent in parents])
        if len(rows) == len(self.sample.rows):
            return columns
        return columns[:, np.searchsorted(self.sample.rows, rows)]


def promises(
    fitter: Fitter, mechanism: Estimate, candidates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(candidates,) nats if `candidates` (candidates, rows) act in any way, and if straight."""
    problem = fitter.problem(mechanism.parents)
    point = evaluate(mechanism.networks, problem)
    given = np.vstack([problem.inputs, problem.backgrounds[0]])
    spread, directions = np.linalg.eigh(given @ given.T)
    kept = spread > 1e-10 * spread[-1]
    basis = ((directions[:, kept] / np.sqrt(spread[kept])).T @ given).astype(np.float32)
    news = candidates - (candidates @ basis.T) @ basis
    bends = np.exp(-np.minimum(candidates * candidates, 30))
    bends -= bends.mean(1, keepdims=True)
    # A new parent acts directly, or through one of the units.
    gates = [
        np.vstack([problem.inputs[:1], 1 - output.active**2]) * output.root_information
        for output in point.outputs
    ]
    pulls = np.vstack([gate * out.score for gate, out in zip(gates, point.outputs, strict=True)])
    sizes = (np.vstack(gates) ** 2).astype(np.float32)
    total = np.zeros(len(candidates))
    for feature in (bends, news):
        tests = (feature @ pulls.T.astype(np.float32)) ** 2 / ((feature * feature) @ sizes.T + 1e-3)
        total += sum(part.max(1) for part in np.split(tests, [len(gates[0])], axis=1))
    return total / 2, tests[:, 0] / 2
