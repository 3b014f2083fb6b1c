"""Where a fit starts. From random weights, a sharp curve takes hundreds of steps to find."""

import numpy as np

from fantom_cli.methods.fantom.fitting.network import Network, Shape
from fantom_cli.methods.fantom.fitting.scoring import Problem
from fantom_cli.methods.fantom.recording.excerpt import thinned
from fantom_cli.methods.fantom.stats.regression import gram_matrix, least_squares

_ROUNDING = 1e-9  # keeps the ridge above 0 where the line is exact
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
        some = np.vstack([own[:, rows] for own in (inputs, problem.backgrounds[0])])
        target, gram = problem.target[rows], gram_matrix(some)
        slopes = np.linalg.solve(gram, some @ target)
        along = np.vstack([slopes[1 : len(inputs)], network.inner[1:, 1:]])
        along /= (along @ inputs[1:]).std(1, keepdims=True) + np.finfo(float).eps
        if shape.linear:
            along = np.vstack([along, np.eye(len(inputs) - 1)])
        units = np.column_stack([np.tile(-_CENTRES, len(along)), along.repeat(len(_CENTRES), 0)])
        units = np.multiply.outer(_STEEPNESS, units).reshape(-1, len(inputs))
        kept = np.r_[: len(network.linear), len(inputs) : len(some)]
        basis = np.linalg.inv(np.linalg.cholesky(gram[np.ix_(kept, kept)])) @ some[kept]
        target = target - (basis @ target) @ basis
        ridge = target @ target / len(rows) + _ROUNDING  # a prior of 1 on each unit's output
        columns = np.tanh(units.astype(np.float32) @ some[: len(inputs)].astype(np.float32))
        chosen = _best_columns(columns, basis.astype(np.float32), target, shape.units, ridge)
        network = network._replace(inner=units[chosen])
    design = np.vstack([np.tanh(network.inner @ inputs), straight])
    precision = (np.arange(len(design)) < shape.units) * (ridge if shape.units else 0)
    solved = least_squares(design, problem.target, precision)
    return network.with_weights(np.concatenate([network.inner.ravel(), solved]))


def _best_columns(
    columns: np.ndarray, basis: np.ndarray, target: np.ndarray, count: int, ridge: float
) -> list[int]:
    """Forward selection among `columns` (units, rows), beside an orthonormal `basis`."""
    columns = columns - (columns @ basis.T) @ basis
    squares = np.einsum("ur,ur->u", columns, columns).astype(float)
    products, chosen = (columns @ target.astype(np.float32)).astype(float), []
    factor = np.zeros((count, len(columns)))  # the chosen rows of Cholesky's
    for step in range(count):
        chosen.append(at := int(np.argmax(products**2 / (squares + ridge))))
        pivot = np.sqrt(squares[at] + ridge)
        factor[step] = (columns @ columns[at] - factor[:, at] @ factor) / pivot
        products -= factor[step] * products[at] / pivot
        squares = (squares - factor[step] ** 2).clip(0)
    return chosen
