"""`GraphPosterior` and `log_cyclicity`. Graphs are (models, lags, cause, effect)."""

import numpy as np

from fantom_cli.core.knowledge import Constraints
from fantom_cli.methods.fantom.variational.fused.weights import Weights
from fantom_cli.methods.fantom.variational.recipe import logit_offsets, squarings

# The product of two smaller numbers would be subnormal, which processors are very slow at.
_NEGLIGIBLE = 1e-18


class Edges:
    def __init__(self, n_models: int, constraints: Constraints, temperature: float) -> None:
        self.offsets, self.temperature = logit_offsets(constraints), temperature
        self.weights = Weights([np.zeros((n_models, *self.offsets.shape))])
        self._upper = np.triu(np.ones(self.offsets.shape[1:], dtype=bool))

    def logits(self) -> np.ndarray:
        return self.weights.values[0] + self.offsets

    def probabilities(self) -> np.ndarray:
        return _normalised(self.logits().astype(float))

    def gumbel_noise(self, rng: np.random.Generator) -> np.ndarray:
        """Each edge's draw, less that of "no edge"."""
        draws = rng.random((2, *self.weights.values[0].shape), dtype=np.float32)
        draws += _NEGLIGIBLE
        present, absent = np.log(draws, out=draws)
        # The two directions of a pair compete with one and the same "neither".
        absent[:, 0] = np.where(self._upper, absent[:, 0], absent[:, 0].mT)
        return np.log(absent / present)

    def sample(self, noise: np.ndarray) -> np.ndarray:
        self._noisy = noisy = self.logits() + noise
        graph = noisy > 0
        graph[:, 0] &= noisy[:, 0] > noisy[:, 0].mT
        return graph.astype(np.float32)

    def backward(self, of_graph: np.ndarray, sparsity: float, n_rows: np.ndarray) -> None:
        """Set the gradient: through the last sample's relaxation, and of `divergence / n_rows`."""
        logits = self.logits()
        # An edge's log-odds against "no edge" are also the slope of minus the entropy.
        of_prior = _through_normalised(logits, sparsity + logits) / n_rows[:, None, None, None]
        of_noisy = _through_normalised(self._noisy / self.temperature, of_graph)
        self.weights.gradients[0][:] = of_noisy / self.temperature + of_prior

    def divergence(self, sparsity: float) -> np.ndarray:
        """(models,) the expected cost of the edges, less the entropy."""
        present = self.probabilities()
        absent = 1 - present
        absent[:, 0] -= present[:, 0].mT
        of_present, of_absent = (p * np.log(p.clip(_NEGLIGIBLE)) for p in (present, absent))
        of_absent[:, 0] /= 2
        return (sparsity * present + of_present + of_absent).sum((1, 2, 3))


def _normalised(logits: np.ndarray) -> np.ndarray:
    """A softmax over the edge, no edge, and at lag 0 the reverse edge."""
    top = np.maximum(logits, 0)
    top[:, 0] = np.maximum(top[:, 0], top[:, 0].mT)
    odds = np.exp(logits - top)
    total = np.exp(-top) + odds
    total[:, 0] += odds[:, 0].mT
    return odds / total


def _through_normalised(logits: np.ndarray, of_probabilities: np.ndarray) -> np.ndarray:
    probabilities = _normalised(logits)
    expected = probabilities * of_probabilities
    expected[:, 0] = expected[:, 0] + expected[:, 0].mT
    return probabilities * (of_probabilities - expected)


def cyclicity_gradient(adjacency: np.ndarray) -> np.ndarray:
    """Of `log_cyclicity`, for (models, d, d): that of tr(P^n) is the transpose of P^(n - 1)."""
    n_variables = adjacency.shape[-1]
    count, identity = squarings(n_variables), np.eye(n_variables, dtype=np.float32)
    base = identity + adjacency / 2**count
    power, shrunk = base, np.ones_like(base[:, :1, :1])  # P^(2^k) times `shrunk` cannot overflow
    for _ in range(count):
        power = power @ power
        scale = power.diagonal(axis1=1, axis2=2).max(1)[:, None, None]
        shrunk = shrunk * shrunk / scale
        power /= scale
        power *= power > _NEGLIGIBLE
    excess = power.trace(axis1=1, axis2=2)[:, None, None] - (n_variables - 1) * shrunk
    return np.linalg.solve(base, power).mT / excess  # P's diagonal dominates, so it has an inverse
