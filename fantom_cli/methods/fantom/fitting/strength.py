"""What each parent does to its effect: the mean slope, its error, and its share of the variance."""

from typing import NamedTuple

import numpy as np

from fantom_cli.methods.fantom.fitting.network import bounded_log_scale
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.fitting.scoring import (
    Point,
    Problem,
    evaluate,
)
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.stats.dependence import block_sums

_STEP = 0.25  # deviations of the cause either side, which also spans a near-step in the mechanism


class Strength(NamedTuple):
    slope: float  # in the data's nodes
    error: float  # its standard error
    share: float


class Quadratic(NamedTuple):
    information: np.ndarray  # (weights, weights)
    precision: np.ndarray  # (weights,) of the prior

    def solve(self, right: np.ndarray) -> np.ndarray:
        rounding = 1e-11 * self.information.diagonal()
        return np.linalg.solve(self.information + np.diag(self.precision + rounding), right)


def location_covariance(point: Point, problem: Problem) -> tuple[Quadratic, np.ndarray]:
    """The misfit in the location's weights, and each row's pull on them, (weights + 1, rows)."""
    output, network = point.outputs[0], point.networks[0]
    background = problem.backgrounds[0]
    pulls = network.jacobian(problem.inputs, background, output.active, output.root_information)
    # The noise has any shape, and so need not have a mean of 0: that is one more weight.
    pulls = np.vstack([pulls, np.exp(point.log_scale) * output.root_information])
    quadratic = Quadratic(pulls @ pulls.T, np.append(point.precision, 1))
    return quadratic, pulls * output.score


def strengths(node: Node) -> dict[Parent, Strength]:
    """Of every parent, and of each lag of the variable's memory.

    The error is the model's own, or that shown by blocks of time if it is larger. The share is
    the variance that the effect would lose if the parent stood still, with the others as they were.
    """
    fitter, mechanism = node.fitter, node.current
    problem, network = fitter.problem(mechanism.parents), mechanism.networks[0]
    point = evaluate(mechanism.networks, problem)
    inputs, background = problem.inputs, problem.backgrounds[0]
    quadratic, pulls = location_covariance(point, problem)
    block_pulls = block_sums(pulls)
    location = problem.target - (point.residuals - point.residuals.mean()) * np.exp(point.log_scale)
    memory = [Parent(node.variable, lag + 1) for lag in range(fitter.background.memory)]

    spread, background_means = mechanism.networks[1], background.mean(1)
    unmoved, usual = network.background @ background, spread.background @ problem.backgrounds[1]

    def moved(parent: Parent, shift: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The expected value (rows,), and its mean's derivatives (weights,)."""
        own, means, values = inputs.copy(), background_means.copy(), unmoved
        if parent in mechanism.parents:
            own[1 + mechanism.parents.index(parent)] += shift
        if parent in memory:
            values = values + network.background[parent.lag - 1] * shift
            means[parent.lag - 1] += np.mean(shift)
        output, derivatives = network.with_mean_derivatives(own)
        scale = np.exp(bounded_log_scale(spread.with_mean_derivatives(own)[0] + usual))
        expected = values + output + point.residuals.mean() * scale
        return expected, np.r_[derivatives, means, scale.mean()]

    found = {}
    for parent in dict.fromkeys([*mechanism.parents, *memory]):
        (above, rising), (below, falling) = moved(parent, _STEP), moved(parent, -_STEP)
        gradient = (rising - falling) / (2 * _STEP)
        direction = quadratic.solve(gradient)
        variance = max(gradient @ direction, np.sum((direction @ block_pulls) ** 2))
        column = fitter.problem([parent]).inputs[1]
        alone = location - moved(parent, column.mean() - column)[0]
        rest = np.var(problem.target - alone)
        ratio = fitter.sample.unit(Parent(node.variable, 0)) / fitter.sample.unit(parent)
        slope, error = (above - below).mean() / (2 * _STEP), np.sqrt(variance)
        share = alone.var() / (alone.var() + rest)
        found[parent] = Strength(float(slope * ratio), float(error * ratio), float(share))
    return found
