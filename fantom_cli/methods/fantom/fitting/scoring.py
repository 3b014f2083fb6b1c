"""Fisher scoring with Levenberg-Marquardt damping, for one location-scale model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from fantom_cli.methods.fantom.fitting.density import kernel_losses
from fantom_cli.methods.fantom.model.network import (
    LOG_SCALE_BOUND,
    Network,
    bounded_log_scale,
    single,
)

_CONVERGED, _NEAR = 0.25, 5.0  # nats that the next step promises

Networks = tuple[Network, Network]  # of the location, and of the log of the scale


class Problem(NamedTuple):
    target: np.ndarray  # (rows,)
    inputs: np.ndarray  # (1 + parents, rows)
    backgrounds: tuple[np.ndarray, np.ndarray]  # (terms, rows) for each network
    bandwidth: float


class Output(NamedTuple):
    """How the misfit depends on one network's output, row by row."""

    active: np.ndarray  # (units, rows)
    root_information: np.ndarray  # (rows,)
    score: np.ndarray  # (rows,) the misfit's derivative over `root_information`


class Point(NamedTuple):
    networks: Networks
    losses: np.ndarray  # (rows,) negative log-likelihoods
    residuals: np.ndarray  # (rows,) over their scale
    log_scale: np.ndarray  # (rows,)
    outputs: tuple[Output, Output]
    objective: float  # misfit and prior
    precisions: list[np.ndarray]


class Fitted(NamedTuple):
    networks: Networks
    losses: np.ndarray  # (rows,)
    n_parameters: float  # how many weights the data determine, and not the prior


class Quadratic(NamedTuple):
    """The objective in one network's weights. Location and scale inform each other little."""

    gradient: np.ndarray
    information: np.ndarray
    precision: np.ndarray

    def solve(self, right: np.ndarray, damping: float = 0.0) -> np.ndarray:
        # The relative term covers rounding, and lets heavy damping reach the best-known weights.
        diagonal = self.information.diagonal() * (1e-11 + 1e-9 * damping**2)
        matrix = self.information + np.diag(self.precision + damping + diagonal)
        _, solution, failed = dposv(matrix, right)
        return np.zeros_like(right) if failed else solution


def evaluate(networks: Networks, problem: Problem) -> Point:
    location, location_active = networks[0].evaluate(problem.inputs, problem.backgrounds[0])
    raw_scale, scale_active = networks[1].evaluate(problem.inputs, problem.backgrounds[1])
    log_scale = bounded_log_scale(raw_scale)
    inverse_scale = single(np.exp, -log_scale)
    residuals = (problem.target - location) * inverse_scale
    losses, by_residual = kernel_losses(residuals, problem.bandwidth)
    losses += log_scale

    def output(active: np.ndarray, derivative: np.ndarray, chain: np.ndarray) -> Output:
        size = math.sqrt(derivative @ derivative / len(derivative)) + 1e-12
        return Output(active, size * chain, derivative / size)

    outputs = (
        output(location_active, -by_residual, inverse_scale),
        output(scale_active, 1 - by_residual * residuals, 1 - (log_scale / LOG_SCALE_BOUND) ** 2),
    )
    penalties, precisions = zip(*(network.prior() for network in networks), strict=True)
    objective = float(losses.sum() + sum(penalties))
    return Point(networks, losses, residuals, log_scale, outputs, objective, list(precisions))


def expand(point: Point, problem: Problem, known: Sequence[Quadratic] = ()) -> list[Quadratic]:
    """With the information of the `known` ones, if any: it costs far more than the gradient."""
    parts = []
    for at, (network, output) in enumerate(zip(point.networks, point.outputs, strict=True)):
        given = problem.inputs, problem.backgrounds[at], output.active
        gradient = network.gradient(*given, output.root_information * output.score)
        if known:
            information = known[at].information
        else:
            information = (rows := network.jacobian(*given, output.root_information)) @ rows.T
        precision = point.precisions[at]
        parts.append(Quadratic(gradient + precision * network.flat, information, precision))
    return parts


def fitted(networks: Networks, problem: Problem, iterations: int, hopeless: float) -> Fitted:
    """It stops early once it has converged, or cannot get its misfit under `hopeless`."""
    best, damping, is_fresh = evaluate(networks, problem), 3.0, True
    parts = expand(best, problem)
    for _ in range(iterations):
        steps = [part.solve(part.gradient, damping) for part in parts]
        promise = sum(step @ part.gradient for step, part in zip(steps, parts, strict=True)) / 2
        if not promise > _CONVERGED:
            break
        if best.losses.sum() - 8 * promise > hopeless:
            break
        location, scale = (
            network.with_weights(network.flat - step)
            for network, step in zip(best.networks, steps, strict=True)
        )
        trial = evaluate((location, scale), problem)
        gain = (best.objective - trial.objective) / promise
        if gain > 0:
            # Where the step gained what it promised, the curvature still holds.
            is_fresh = promise > _NEAR or gain < 1 / 2
            best, parts = trial, expand(trial, problem, () if is_fresh else parts)
            damping *= 0.3 if gain > 0.5 else 1.5
        else:
            parts = parts if is_fresh else expand(best, problem)
            is_fresh, damping = True, max(3.0, 8 * damping)
    n_parameters = float(sum(part.solve(part.information).trace() for part in parts))
    return Fitted(best.networks, best.losses, n_parameters)
