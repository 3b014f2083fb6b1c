"""One location-scale model on given rows: its likelihood, and its fit."""

from typing import NamedTuple

import numpy as np

from fantom_cli.methods.fantom.fitting import compiled
from fantom_cli.methods.fantom.fitting.density import kernel_for
from fantom_cli.methods.fantom.fitting.network import Network, Shape

Networks = tuple[Network, Network]  # of the location, and of the log of the scale


class Problem(NamedTuple):
    target: np.ndarray  # (rows,)
    inputs: np.ndarray  # (1 + parents, rows)
    backgrounds: tuple[np.ndarray, np.ndarray]  # (terms, rows) for each network


class Output(NamedTuple):
    """How the misfit depends on one network's output, row by row."""

    active: np.ndarray  # (units, rows)
    root_information: np.ndarray  # (rows,)
    score: np.ndarray  # (rows,) the misfit's derivative over `root_information`


class Point(NamedTuple):
    networks: Networks
    residuals: np.ndarray  # (rows,) over their scale
    log_scale: np.ndarray  # (rows,)
    outputs: tuple[Output, ...]  # of each network
    precision: np.ndarray  # of the prior on the location's weights


class Fitted(NamedTuple):
    networks: Networks
    losses: np.ndarray  # (rows,) negative log-likelihoods
    n_parameters: float  # how many weights the data determine, and not the prior


def in_single(problem: Problem) -> Problem:
    """The precision that it is fitted in. Arrays that have it already are not copied."""
    target, inputs, level, spread = (
        np.ascontiguousarray(own, np.float32) for own in (*problem[:2], *problem.backgrounds)
    )
    return Problem(target, inputs, (level, spread))


def packed(networks: Networks, problem: Problem) -> tuple[np.ndarray, compiled.Data]:
    """As the compiled loops take them."""
    location, scale = (network.flat for network in networks)
    first, second = ((len(network.outer), len(network.linear)) for network in networks)
    given = *in_single(problem), kernel_for(len(problem.target))
    return np.concatenate([location, scale]), compiled.Data(len(location), (first, second), *given)


def evaluate(networks: Networks, problem: Problem) -> Point:
    weights, data = packed(networks, problem)
    state = compiled.state_at(weights, data)
    by_network = state.actives, state.roots.astype(float), state.scores.astype(float)
    residuals, log_scale = state.residuals.astype(float), state.log_scale.astype(float)
    outputs = tuple(map(Output, *by_network))
    return Point(networks, residuals, log_scale, outputs, state.precision[: data.split])


def fitted(
    networks: Networks,
    problem: Problem,
    iterations: int,
    hopeless: float,
    richer: tuple[Networks, Problem] | None = None,
) -> Fitted:
    """It stops early once it has converged, or cannot get its misfit under `hopeless`.

    What only a `richer` model's parents gave is first made up for by the linear terms that remain.
    """
    weights, data = packed(networks, problem)
    if richer:
        old = compiled.state_at(*packed(*richer))
        wanted = data.target - old.residuals * np.exp(old.log_scale)
        compiled.make_up(weights, data, wanted, old.roots[0])
    weights, losses, n_parameters = compiled.descend(weights, data, iterations, hopeless)
    location = networks[0].with_weights(weights[: data.split])
    scale = networks[1].with_weights(weights[data.split :])
    return Fitted((location, scale), losses.astype(float), n_parameters)


def load_compiled() -> None:
    """The first call after installing compiles the loops, and later ones read Numba's cache."""
    rows, orphan = np.linspace(0, 1, 10), Shape(0, False).fresh(1, 0, np.random.default_rng(0))
    model = (orphan, orphan), Problem(rows, np.ones((1, 10)), (np.empty((0, 10)),) * 2)
    fitted(*model, 0, np.inf, model)
