"""Random structural equations, and the noise that drives them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Mechanism = Literal["paper", "signed", "linear"]
Noise = Literal[
    "heteroscedastic", "non_gaussian", "triangular", "gaussian", "heavy_tailed", "skewed", "bounded"
]
Activation = Literal["tanh", "exp"]

MAX_HIDDEN = 64  # the paper's width is the node count, and it stops at 40
SIGNED_STRENGTH = 2.35  # parents then explain about 70% of a variable's variance


@dataclass(frozen=True)
class Equation:
    """One variable's weights. `Family.evaluate` takes them stacked, with a leading axis."""

    parents: np.ndarray  # (P,) places in a flattened (lag, variable) window
    inner: np.ndarray  # (P, H)
    bias: np.ndarray  # (H,)
    outer: np.ndarray  # (H,) hidden units to mean
    spread: np.ndarray  # (H,) hidden units to the noise's scale
    amplitude: float = 1.0  # of non-Gaussian noise
    frequency: float = 1.0  # inside its sine


@dataclass(frozen=True)
class Family:
    """The form that all equations of one series share."""

    mechanism: Mechanism
    noise: Noise
    activation: Activation
    n_nodes: int

    @property
    def is_paper_network(self) -> bool:
        return self.mechanism == "paper" and self.noise == "heteroscedastic"

    def draw(self, parents: np.ndarray, rng: np.random.Generator, lag_gain: float = 1) -> Equation:
        """`lag_gain` scales a linear equation's lagged weights."""
        count = len(parents)
        amplitude, frequency = rng.uniform(0.5, 2, 2) if self.mechanism == "paper" else (1, 1)
        if self.mechanism == "paper":
            width = min(self.n_nodes, MAX_HIDDEN) if self.is_paper_network else 1
            inner, bias = rng.uniform(0.5, 1, (count, width)), np.zeros(width)
            outer, spread = rng.uniform(0.5, 1, (2, width))
            if not self.is_paper_network:
                outer = np.ones(1)
                if self.activation == "exp":  # a rising one would drive every variable to its cap
                    inner, bias = -inner, inner.sum(axis=0)
        else:
            outer, spread = rng.uniform(0.5, 1, (2, count)) * rng.choice([-1, 1], (2, count))
            spread /= np.linalg.norm(spread)
            if self.mechanism == "signed":
                inner, bias = np.diag(rng.uniform(0.5, 1.2, count)), rng.normal(0, 0.5, count)
                outer *= SIGNED_STRENGTH / max(float(np.linalg.norm(outer)), 0.5)
            else:
                inner, bias = np.eye(count), np.zeros(count)
                outer *= np.where(parents < self.n_nodes, 0.9, 0.7 * lag_gain)
        return Equation(parents, inner, bias, outer * (count > 0), spread, amplitude, frequency)

    def draw_noise(self, equation: Equation, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        if self.noise == "non_gaussian":
            return equation.amplitude * np.sin(rng.normal(0, equation.frequency, n_rows))
        if self.noise == "triangular":
            return equation.amplitude * rng.triangular(-5, 0, 5, n_rows)
        if self.noise == "heavy_tailed":
            return rng.standard_t(4, n_rows) / np.sqrt(2)
        if self.noise == "skewed":
            return rng.exponential(size=n_rows) - 1
        if self.noise == "bounded":
            return rng.uniform(-np.sqrt(3), np.sqrt(3), n_rows)
        return rng.standard_normal(n_rows)

    def evaluate(self, layer: Equation, inputs: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """(variables, chains) values from (variables, chains, P) inputs and like-shaped noise."""
        hidden = inputs @ layer.inner + layer.bias[:, None]
        mean = np.einsum("vch,vh->vc", self._activate(hidden), layer.outer)
        if self.noise != "heteroscedastic":
            return mean + noise
        if not self.is_paper_network:
            drive = np.einsum("vch,vh->vc", np.tanh(hidden), layer.spread)
            return mean + noise * np.exp(0.7 * np.tanh(drive) - 0.15)
        sigmoid = np.exp(-np.logaddexp(0, -hidden))
        variance = np.einsum("vch,vh->vc", sigmoid, layer.spread)
        if self.n_nodes <= 10:
            variance = np.exp(variance)
        has_parents = layer.outer[:, :1] != 0
        return np.tanh(mean) + noise * np.sqrt(np.where(has_parents, variance, 1.0))

    def _activate(self, hidden: np.ndarray) -> np.ndarray:
        if self.mechanism == "linear":
            return hidden
        if self.activation == "tanh":
            return np.tanh(hidden)
        # A chain of bare exponentials overflows within a few rows. Under the network's outer
        # tanh the cap changes nothing.
        return np.exp(np.minimum(hidden, 50.0 if self.is_paper_network else 1.0))


def spectral_radius(equations: list[Equation], max_lag: int) -> float:
    """Of linear equations' companion matrix. Under 1, the series is stationary."""
    n = len(equations)
    weights = np.zeros((n, (max_lag + 1) * n))
    for node, equation in enumerate(equations):
        weights[node, equation.parents] = equation.outer
    companion = np.eye(max_lag * n, k=-n)
    companion[:n] = np.linalg.solve(np.eye(n) - weights[:, :n], weights[:, n:])
    return float(np.abs(np.linalg.eigvals(companion)).max())
