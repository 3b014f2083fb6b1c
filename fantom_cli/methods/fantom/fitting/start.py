"""Where a fit starts. From random weights, a sharp curve takes hundreds of steps to find."""

import numpy as np

from fantom_cli.methods.fantom.fitting.scoring import Problem
from fantom_cli.methods.fantom.model.network import Network, Shape
from fantom_cli.methods.fantom.recording.excerpt import thinned
from fantom_cli.methods.fantom.stats.regression import gram_matrix, least_squares, partialled

_ROWS = 1000  # on which the units are chosen
_CENTRES, _STEEPNESS = np.linspace(-1.5, 1.5, 5), np.array([0.5, 1.5])  # in deviations


def starting_location(shape: Shape, problem: Problem, rng: np.random.Generator) -> Network:
    """Units from a dictionary by orthogonal least squares (Chen, Cowan and Grant, 1991).

    They lie along each parent, along the linear regression, and at random.
    """
    network, inputs = (
        shape.fresh(len(problem.inputs), len(problem.backgrounds[0]), rng),
        problem.inputs,
    )
    straight = np.vstack([inputs[: len(network.linear)], problem.backgrounds[0]])
    if shape.units:
        rows = thinned(np.arange(len(problem.target)), _ROWS)
        slopes = least_squares(np.vstack([inputs, problem.backgrounds[0]]), problem.target)
        along = np.vstack([slopes[1 : len(inputs)], network.inner[1:, 1:]])
        along /= (along @ inputs[1:]).std(1, keepdims=True) + np.finfo(float).eps
        if shape.linear:
            along = np.vstack([along, np.eye(len(inputs) - 1)])
        units = np.array([[-centre, *own] for own in along for centre in _CENTRES])
        units = np.multiply.outer(_STEEPNESS, units).reshape(-1, len(inputs))
        columns = np.vstack([np.tanh(units @ inputs[:, rows]), problem.target[rows]])
        gram, chosen = gram_matrix(partialled(columns, straight[:, rows])), []
        ridge = gram[-1, -1] / len(rows)  # a prior of 1 on each unit's output
        for _ in range(shape.units):
            chosen.append(at := np.argmax(gram[-1, :-1] ** 2 / (gram.diagonal()[:-1] + ridge)))
            gram = gram - np.outer(gram[at], gram[at]) / (gram[at, at] + ridge)
        network = network._replace(inner=units[chosen])
    design = np.vstack([np.tanh(network.inner @ inputs), straight])
    precision = (np.arange(len(design)) < shape.units) * (ridge if shape.units else 0)
    solved = least_squares(design, problem.target, precision)
    return network.with_weights(np.concatenate([network.inner.ravel(), solved]))
