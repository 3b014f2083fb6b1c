"""Random structural equations, their noise, and the series that they generate."""

from collections.abc import Callable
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
CHAIN_ROWS, OVERLAP_ROWS = 500, 100  # of each parallel chain in `Simulator.draw`, and its burn-in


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
        amplitude = frequency = 1.0
        if self.mechanism == "paper":
            amplitude, frequency = rng.uniform(0.5, 2, 2)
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
        amplitude, frequency = equation.amplitude, equation.frequency
        distributions: dict[str, Callable[[int], np.ndarray]] = {
            "non_gaussian": lambda n: amplitude * np.sin(rng.normal(0, frequency, n)),
            "triangular": lambda n: amplitude * rng.triangular(-5, 0, 5, n),
            "heavy_tailed": lambda n: rng.standard_t(4, n) / np.sqrt(2),
            "skewed": lambda n: rng.exponential(size=n) - 1,
            "bounded": lambda n: rng.uniform(-np.sqrt(3), np.sqrt(3), n),
        }
        return distributions.get(self.noise, rng.standard_normal)(n_rows)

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
    """The companion matrix's largest eigenvalue. Under 1, a linear system is stationary."""
    n = len(equations)
    weights = np.zeros((n, (max_lag + 1) * n))
    for node, equation in enumerate(equations):
        weights[node, equation.parents] = equation.outer
    companion = np.eye(max_lag * n, k=-n)
    companion[:n] = np.linalg.solve(np.eye(n) - weights[:, :n], weights[:, n:])
    return float(np.abs(np.linalg.eigvals(companion)).max())


class Simulator:
    """One regime's equations, in a topological order of lag 0. Each layer is solved at once."""

    def __init__(self, family: Family, equations: list[Equation]) -> None:
        self.family = family
        self.equations = equations
        depth = np.zeros(len(equations), dtype=int)
        for node, equation in enumerate(equations):
            now = equation.parents[equation.parents < len(equations)]
            depth[node] = depth[now].max(initial=-1) + 1
        groups = [np.flatnonzero(depth == level) for level in range(depth.max() + 1)]
        self.layers = [(nodes, _stack([equations[node] for node in nodes])) for nodes in groups]

    def draw(
        self,
        past: np.ndarray,
        n_rows: int,
        rng: np.random.Generator,
        disturb: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> np.ndarray:
        """(n_rows, variables) that continue `past`, (max_lag, variables) with the latest last.

        For speed, stretches of the series run as parallel chains. Each burns in on the noise of the
        rows before it. A chain that has not met its predecessor by then runs again from its state.
        """
        n_chains = max(1, -(-(n_rows - OVERLAP_ROWS) // CHAIN_ROWS))
        total = n_chains * CHAIN_ROWS + OVERLAP_ROWS
        noise = np.column_stack([self.family.draw_noise(e, total, rng) for e in self.equations])
        noise = disturb(noise)
        length = min(n_rows, CHAIN_ROWS + OVERLAP_ROWS)
        rows = np.arange(n_chains)[:, None] * CHAIN_ROWS + np.arange(length)
        chains = self.run(np.tile(past, (n_chains, 1, 1)), noise[rows])
        kept, lags = slice(OVERLAP_ROWS, None), len(past)
        for chain in range(1, n_chains):
            state = chains[chain - 1, -lags:]
            guess = chains[chain, OVERLAP_ROWS - lags : OVERLAP_ROWS]
            if not np.allclose(guess, state, rtol=0, atol=1e-3):
                chains[chain, kept] = self.run(state[None], noise[None, rows[chain, kept]])[0]
        return np.concatenate([chains[0, :OVERLAP_ROWS], *chains[:, kept]])[:n_rows]

    def run(self, past: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Continues `past` (chains, max_lag, variables) on `noise` (chains, rows, variables)."""
        n_chains, n_rows, n = noise.shape
        window = np.zeros(((past.shape[1] + 1) * n, n_chains))
        window[n:] = past[:, ::-1].reshape(n_chains, -1).T
        values = np.empty_like(noise)
        for row in range(n_rows):
            shocks = noise[:, row].T
            for nodes, layer in self.layers:
                inputs = window[layer.parents].transpose(0, 2, 1)
                window[nodes] = self.family.evaluate(layer, inputs, shocks[nodes])
            values[:, row] = window[:n].T
            window[n:] = window[:-n].copy()
        return values


def _stack(equations: list[Equation]) -> Equation:
    """Each array gains a leading axis, padded with zeros that have no effect."""

    def padded(name: str) -> np.ndarray:
        arrays = [getattr(equation, name) for equation in equations]
        shape = np.max([array.shape for array in arrays], axis=0)
        stacked = np.zeros((len(arrays), *shape), dtype=arrays[0].dtype)
        for target, array in zip(stacked, arrays, strict=True):
            target[tuple(map(slice, array.shape))] = array
        return stacked

    parents, inner, bias = padded("parents"), padded("inner"), padded("bias")
    return Equation(parents, inner, bias, padded("outer"), padded("spread"))
