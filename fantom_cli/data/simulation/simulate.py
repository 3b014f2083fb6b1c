"""Runs structural equations forward in time, a topological layer at once."""

from collections.abc import Callable

import numpy as np

from fantom_cli.data.simulation.equations import Equation, Family

CHAIN_ROWS = 500
OVERLAP_ROWS = 100


class Simulator:
    """One regime's equations, listed in a topological order of its lag-0 graph."""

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

        Stretches of the series run side by side, each starting early on the same noise as the one
        before. One that has not met its predecessor by the join is run again from the true state.
        """
        n_chains = max(1, -(-(n_rows - OVERLAP_ROWS) // CHAIN_ROWS))
        total = n_chains * CHAIN_ROWS + OVERLAP_ROWS
        noise = np.column_stack([self.family.draw_noise(e, total, rng) for e in self.equations])
        noise = disturb(noise)
        rows = np.arange(n_chains)[:, None] * CHAIN_ROWS + np.arange(CHAIN_ROWS + OVERLAP_ROWS)
        chains = self.run(np.tile(past, (n_chains, 1, 1)), noise[rows])
        own, lags = slice(OVERLAP_ROWS, None), len(past)
        for chain in range(1, n_chains):
            state = chains[chain - 1, -lags:]
            guess = chains[chain, OVERLAP_ROWS - lags : OVERLAP_ROWS]
            if not np.allclose(guess, state, rtol=0, atol=1e-3):
                chains[chain, own] = self.run(state[None], noise[None, rows[chain, own]])[0]
        return np.concatenate([chains[0, :OVERLAP_ROWS], *chains[:, own]])[:n_rows]

    def run(self, past: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Like `noise`, (chains, rows, variables), from `past`, (chains, max_lag, variables)."""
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

    return Equation(
        padded("parents"), padded("inner"), padded("bias"), padded("outer"), padded("spread")
    )
