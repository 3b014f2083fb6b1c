"""Sparse structural models that are acyclic at lag 0, fitted as in NOTEARS (Zheng et al., 2018).

The gradients are written out, so that these methods run without loading PyTorch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np

from fantom_cli.core.errors import FitError, NotConverged
from fantom_cli.core.graph import Kind, RegimeGraphs, strongest_acyclic

MAX_ROUNDS = 40  # of the augmented Lagrangian
TOLERANCE, MAX_RHO = 1e-8, 1e16  # NOTEARS' limits on the cyclicity h and on its penalty rho
STILL_CYCLIC = 1e-3  # a final h above this is a failure

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]  # a point to its value and gradient


class SparseModel(ABC):
    """Each edge has `width` weights, which stay at 0 outside `allowed` (lags, cause, effect).

    A point holds the weights' positive parts, their negative parts, and then `n_free` other
    parameters. That split makes the L1 penalty linear.
    """

    def __init__(self, allowed: np.ndarray, l1: float, width: int = 1, n_free: int = 0) -> None:
        self.shape, self.n_variables, self.l1 = (*allowed.shape, width), allowed.shape[-1], l1
        limits = np.tile(np.repeat(np.where(allowed, np.inf, 0.0), width), 2)
        self.n_split = len(limits)
        self.lower = np.append(np.zeros_like(limits), np.full(n_free, -np.inf))
        self.upper = np.append(limits, np.full(n_free, np.inf))
        self.point = np.zeros_like(self.lower)

    @abstractmethod
    def loss_on(self, columns: np.ndarray) -> Loss:
        """The penalised loss on the centred `columns` (rows, lags * variables)."""

    @abstractmethod
    def _output(self, columns: np.ndarray) -> np.ndarray:
        """(rows, variables) centred predictions from the centred `columns`."""

    def residuals(self, windows: np.ndarray) -> np.ndarray:
        """(rows, variables) from `windows` (rows, lags, variables)."""
        output = self._output((windows - self.centre).reshape(len(windows), -1))
        return windows[:, 0] - (output + self.centre[0])

    def weights(self, point: np.ndarray) -> np.ndarray:
        """(lags, cause, effect, width)."""
        positive, negative = point[: self.n_split].reshape(2, *self.shape)
        return positive - negative

    @property
    def strengths(self) -> np.ndarray:
        """(lags, cause, effect): the norm of each edge's weights."""
        return np.linalg.norm(self.weights(self.point), axis=-1)

    def cyclicity(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """h = tr(exp(W*W)) - d at lag 0, and its gradient. It is 0 only if W is acyclic."""
        from scipy.linalg import expm

        present = self.weights(point)[0]
        exponential = expm((present**2).sum(axis=-1))
        gradient = np.zeros_like(point)
        positive, negative = gradient[: self.n_split].reshape(2, *self.shape)
        positive[0] = 2 * present * exponential.T[:, :, None]
        negative[0] = -positive[0]
        return np.trace(exponential) - self.n_variables, gradient

    def fit(self, windows: np.ndarray, steps: int, progress: Callable[[], None]) -> Self:
        """Minimise the augmented Lagrangian, with up to `steps` of L-BFGS-B in each round."""
        from scipy.optimize import Bounds, minimize

        self.centre: np.ndarray = windows.mean(axis=0)
        loss = self.loss_on((windows - self.centre).reshape(len(windows), -1))

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            progress()
            (value, gradient), (h, h_gradient) = loss(point), self.cyclicity(point)
            return value + (alpha + 0.5 * rho * h) * h, gradient + (alpha + rho * h) * h_gradient

        solver = {"bounds": Bounds(self.lower, self.upper), "options": {"maxiter": steps}}
        rho, alpha, last_h = 1.0, 0.0, np.inf
        for _ in range(MAX_ROUNDS):
            # A trial step may overflow; the line search then backs off.
            with np.errstate(over="ignore", invalid="ignore"):
                found = minimize(objective, self.point, method="L-BFGS-B", jac=True, **solver)
            if not np.isfinite(found.fun):
                raise FitError(
                    "The loss is not finite, since the values are too large: standardise."
                )
            self.point, h = found.x, self.cyclicity(found.x)[0]
            if h <= TOLERANCE or rho >= MAX_RHO:
                break
            if h > 0.25 * last_h:
                rho *= 10
            else:
                alpha, last_h = alpha + rho * h, h
        if h > STILL_CYCLIC:
            raise NotConverged(f"The lag-0 graph stayed cyclic: tr(exp(W*W)) - d ended at {h:.3g}.")
        return self


class LinearModel(SparseModel):
    """X = XW + YA + noise (Pamfil et al., 2020), by half the mean squared residual plus L1."""

    def loss_on(self, columns: np.ndarray) -> Loss:
        gram = columns.T @ columns / len(columns)  # so a step's cost does not grow with the rows
        identity = np.eye(len(gram), self.n_variables)

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            error = self.weights(point).reshape(identity.shape) - identity
            gradient = gram @ error
            value = 0.5 * np.vdot(error, gradient) + self.l1 * point.sum()
            return value, np.append(gradient, -gradient) + self.l1

        return loss

    def _output(self, columns: np.ndarray) -> np.ndarray:
        return columns @ self.weights(self.point).reshape(-1, self.n_variables)


class Networks(SparseModel):
    """One sigmoid layer for each variable, as in NOTEARS-MLP (Zheng et al., 2020).

    The loss is half the mean squared residual, L1 on the first layer and half L2 on both. The free
    parameters are the first bias and the second layer, each (effect, hidden), and the second bias.
    """

    def __init__(self, allowed: np.ndarray, l1: float, l2: float, hidden: int, seed: int) -> None:
        super().__init__(allowed, l1, hidden, n_free=allowed.shape[-1] * (2 * hidden + 1))
        start = np.random.default_rng(seed).uniform(-0.3, 0.3, len(self.lower))
        self.l2, self.point = l2, start.clip(self.lower, self.upper)

    def loss_on(self, columns: np.ndarray) -> Loss:
        inputs, n_rows, n = columns.astype(np.float32), len(columns), self.n_variables

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            first, second = self.weights(point), point[self.n_split : -n].reshape(2, n, -1)[1]
            hidden, readout, output = self._layers(point, inputs)
            residual = output - inputs[:, :n]
            value = 0.5 * np.vdot(residual, residual) / n_rows
            value += self.l1 * point[: self.n_split].sum()
            value += 0.5 * self.l2 * ((first**2).sum() + (second**2).sum())

            d_output = (residual / n_rows).astype(np.float32)
            d_second = np.einsum("eeh->eh", (d_output.T @ hidden).reshape(n, n, -1)) / 2
            d_hidden = d_output @ (readout.T / 2) * (1 - hidden * hidden)
            d_first = (inputs.T @ d_hidden).ravel() + self.l2 * first.ravel()
            d_free = d_hidden.sum(axis=0), d_second + self.l2 * second, d_output.sum(axis=0)
            return value, np.concatenate([self.l1 + d_first, self.l1 - d_first, *d_free], axis=None)

        return loss

    def _output(self, columns: np.ndarray) -> np.ndarray:
        return self._layers(self.point, columns)[-1]

    def _layers(self, point: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """The units (rows, effect * hidden), the second layers as one matrix, and the outputs.

        A unit is kept as 2 sigmoid(z) - 1 = tanh(z / 2), which NumPy computes much faster.
        """
        n, dtype = self.n_variables, inputs.dtype
        bias, second = point[self.n_split : -n].reshape(2, n, -1)
        hidden = inputs @ (self.weights(point).reshape(inputs.shape[1], -1) / 2).astype(dtype)
        hidden += (bias.ravel() / 2).astype(dtype)
        np.tanh(hidden, out=hidden)
        readout = (second[:, :, None] / 2 * np.eye(n)[:, None]).reshape(-1, n).astype(dtype)
        return hidden, readout, hidden @ readout + point[-n:]


def thresholded(strengths: np.ndarray, allowed: np.ndarray, threshold: float) -> RegimeGraphs:
    """Graphs from (regimes, lags, cause, effect) strengths. A cycle loses its weakest edge."""
    edges = (strengths >= threshold) & (strengths > 0) & allowed
    for regime, scores in zip(edges, strengths, strict=True):
        regime[0] = strongest_acyclic(scores[0], regime[0])
    kinds = np.where(edges, Kind.DIRECTED, Kind.NONE)
    return RegimeGraphs(kinds, np.where(allowed, strengths, np.nan), threshold)
