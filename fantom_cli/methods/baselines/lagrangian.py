"""Minimises a loss over graphs that are acyclic at lag 0, as NOTEARS does."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from fantom_cli.core.errors import FitError, NotConverged
from fantom_cli.core.graph import Kind, RegimeGraphs, strongest_acyclic

ROUNDS = 40
TOLERANCE = 1e-8
MAX_RHO = 1e16
STILL_CYCLIC = 1e-3

Progress = Callable[[], None]


class Problem(Protocol):
    """Both functions take a flat vector, and return a value and its gradient."""

    lower: np.ndarray
    upper: np.ndarray

    def loss(self, point: np.ndarray) -> tuple[float, np.ndarray]: ...

    def cyclicity(self, point: np.ndarray) -> tuple[float, np.ndarray]: ...


def trace_exponential(strength: np.ndarray) -> tuple[float, np.ndarray]:
    """tr(exp(S)) - d and its gradient, for a (d, d) S >= 0. It is 0 only if S is acyclic."""
    from scipy.linalg import expm

    exponential = expm(strength)
    return np.trace(exponential) - len(strength), exponential.T


def minimise_acyclic(
    problem: Problem, start: np.ndarray, steps: int, progress: Progress
) -> np.ndarray:
    """The augmented Lagrangian, with up to `steps` of L-BFGS-B in each round."""
    from scipy.optimize import Bounds, minimize

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        progress()
        loss, gradient = problem.loss(point)
        h, h_gradient = problem.cyclicity(point)
        return loss + (alpha + 0.5 * rho * h) * h, gradient + (alpha + rho * h) * h_gradient

    point, bounds = start, Bounds(problem.lower, problem.upper)
    rho, alpha, last_h = 1.0, 0.0, np.inf
    for _ in range(ROUNDS):
        # A trial step may overflow; the line search then backs off.
        with np.errstate(over="ignore", invalid="ignore"):
            found = minimize(
                objective, point, jac=True, method="L-BFGS-B", bounds=bounds,
                options={"maxiter": steps},
            )  # fmt: skip
        if not np.isfinite(found.fun):
            raise FitError("The loss is not finite, since the values are too large: standardise.")
        point = found.x
        h = problem.cyclicity(point)[0]
        if h <= TOLERANCE or rho >= MAX_RHO:
            break
        if h > 0.25 * last_h:
            rho *= 10
        else:
            alpha, last_h = alpha + rho * h, h
    if h > STILL_CYCLIC:
        raise NotConverged(f"The lag-0 graph stayed cyclic: tr(exp(W*W)) - d ended at {h:.3g}.")
    return point


def thresholded(strengths: np.ndarray, allowed: np.ndarray, threshold: float) -> RegimeGraphs:
    """Graphs from (regimes, lags, cause, effect) strengths. What is left of a cycle is cut."""
    edges = (strengths >= threshold) & (strengths > 0) & allowed
    for regime, scores in zip(edges, strengths, strict=True):
        regime[0] = strongest_acyclic(scores[0], regime[0])
    kinds = np.where(edges, Kind.DIRECTED, Kind.NONE)
    return RegimeGraphs(kinds, np.where(allowed, strengths, np.nan), threshold)
