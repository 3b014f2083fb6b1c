"""Equations that are solved row by row, so that any variable's past may act on any other."""

import numpy as np

from fantom_cli.methods.fantom.prior.sampler import CURVES, Curve, Sampler
from fantom_cli.methods.fantom.prior.simulation import Simulation

ACTIVATIONS: tuple[Curve, ...] = (np.tanh, np.tanh, np.tanh, np.sin, lambda x: x.clip(0, 6))


def dense(sim: Simulation) -> None:
    """Small neural networks of contemporaneous and lagged causes, with heteroscedastic noise."""
    rng, n = sim.rng, sim.n_variables
    n_lags = rng.weighted({1: 8, 2: 1, 3: 1})
    graph = rng.random((1 + n_lags, n, n)) < rng.uniform(0.5, 2.5) / max(n, 4) / n_lags
    graph[0] = rng.graph(n, rng.uniform(0.5, 2.5))
    graph[1] |= np.diag(rng.random(n) < rng.pick([0, 0, 0.5, 1]))
    lag, cause, effect = np.nonzero(graph)
    sim.link(cause, effect, lag)

    saturating, n_units = rng.random() < 0.45, rng.pick([1, 1, 3, 8])
    if not saturating and rng.random() < 0.45:
        n_units = 0  # additive in the causes
    activation = np.tanh if saturating else rng.pick(ACTIVATIONS)
    # `swing` is the standard deviation of the log of the noise's scale.
    swing = rng.pick([0, rng.uniform(0.1, 0.5), rng.uniform(0.5, 1.7)], [4, 2, 4])
    inequality = rng.pick([1.2, 1.6, 4])
    size = rng.log_uniform(0.25, 4 if saturating else 2)
    sizes = size * rng.log_uniform(1 / inequality, inequality, n)
    # Unless each variable is scaled back, its effects may spend most rows in saturation.
    rescaled = rng.random() < (0.4 if saturating else 0.85)
    gains = 1 / np.hypot(1, sizes * np.exp(swing**2 / 2)) if rescaled else np.ones(n)
    causes = [np.flatnonzero(graph[:, :, j]) for j in range(n)]
    uneven = swing > 0.5 and rng.random() < 0.5
    networks = [_network(rng, k, n_units, activation, saturating, uneven) for k in map(len, causes)]

    def step(past: np.ndarray, noise: np.ndarray) -> np.ndarray:
        known = np.hstack([np.zeros_like(noise), *past[::-1]])  # (chains, lags * variables)
        for j, network in enumerate(networks):
            mean, log_size = network(known.take(causes[j], 1)).T
            known[:, j] = gains[j] * (mean + np.exp(swing * log_size) * noise[:, j])
        return known[:, :n]

    sim.step_through(step, sizes * sim.noises(rng.noise_shapes(n)), n_lags)


def _network(
    rng: Sampler, n_causes: int, n_units: int, activation: Curve, saturating: bool, uneven: bool
) -> Curve:
    """Maps (chains, causes) to (chains, 2): the mean and the noise's log scale, standardised.

    With `n_units` 0, each cause has one hidden unit to itself. If `uneven`, a cause may act
    mostly on the mean or mostly on the scale.
    """
    wiring = 1 if n_units else np.tile(np.eye(n_causes, max(n_causes, 1)), 2) * n_causes**0.5
    n_units = n_units or max(n_causes, 1)
    inner = wiring * rng.uniform(0.4, 1.4, (n_causes, 2 * n_units))
    outer = rng.uniform(0.5, 1, (2 * n_units, 2)) * np.repeat(np.eye(2), n_units, 0)
    bias = rng.normal(0, 0.1 if saturating else 0.6, 2 * n_units)
    if saturating:
        inner *= rng.log_uniform(0.5, 1.3)
    else:
        inner *= rng.signs(size=inner.shape) * rng.log_uniform(0.7, 1.8) / np.sqrt(max(n_causes, 1))
        outer *= rng.signs(size=outer.shape)
    if uneven:
        shares = np.array([rng.pick([(1, 1), (1, 1), (1, 0.2), (0.1, 1)]) for _ in inner])
        inner *= np.repeat(shares.reshape(-1, 2), n_units, 1) * rng.signs(size=inner.shape)
    trial = activation(rng.normal(size=(100, n_causes)) @ inner + bias) @ outer
    scale = np.maximum(trial.std(0), 0.2)
    outer, centre, bounds = outer / scale, trial.mean(0) / scale, np.array([8, 2])
    return lambda causes: np.minimum(activation(causes @ inner + bias) @ outer - centre, bounds)


def autoregression(sim: Simulation) -> None:
    """A sparse vector autoregression with linear or nonlinear links, and perhaps feedback."""
    rng, n = sim.rng, sim.n_variables
    n_lags = rng.weighted({1: 4, 2: 3, 3: 3, 5: 1})
    links = rng.graph(n, rng.uniform(0.6, 2), rng.pick([0, 0.2, 0.5]))
    causes, effects = np.nonzero(links)
    lags = rng.integers(1, n_lags + 1, len(causes))
    weights = rng.uniform(0.2, rng.pick([0.4, 0.6, 0.9]), len(causes))
    weights *= rng.signs(rng.pick([0.5, 1]), len(causes))
    memory = rng.uniform(*rng.pick([(0, 0), (0.1, 0.5), (0.3, 0.8), (0, 0.9)]), n)
    gathering = weights[:, None] * np.eye(n)[effects]  # (links, variables)
    gain = np.eye(n)[causes].T @ abs(gathering) / (1 - memory)
    gathering /= max(1, 1.05 * abs(np.linalg.eigvals(gain)).max())  # Loops must die away.
    curve = rng.pick(CURVES)
    curved = rng.random(len(causes)) < rng.pick([0, 0, 0.5, 1])
    self_curve = rng.pick([np.tanh, np.sin]) if curved.any() and rng.random() < 0.4 else np.positive
    sim.link(causes, effects, lags)
    sim.link(np.flatnonzero(memory), np.flatnonzero(memory), 1)

    def step(past: np.ndarray, noise: np.ndarray) -> np.ndarray:
        acting = past[-lags, :, causes].T
        acting = np.where(curved, 1.5 * curve(acting).clip(-4, 4), acting)
        return memory * self_curve(past[-1]) + acting @ gathering + noise

    noises = sim.noises(rng.noise_shapes(n, normal=0.55))
    sim.step_through(step, rng.log_uniform(0.6, 1.4, n) * noises, n_lags)


def returns(sim: Simulation) -> None:
    """Asset returns: hardly any memory, weak lagged links, and factors that move them all."""
    rng, n = sim.rng, sim.n_variables
    links = rng.graph(n, rng.log_uniform(0.2, 1.8), rng.pick([0, 0.3]))
    n_lags, n_factors = rng.pick([1, 1, 3]), rng.integers(1, 4)
    weakest = min(0.3, 3 / np.sqrt(sim.n_rows))
    weights = links * rng.log_uniform(weakest, rng.pick([0.3, 0.8]), links.shape)
    weights *= rng.signs(rng.pick([0.5, 1]), links.shape)
    weights /= max(1, 1.2 * abs(np.linalg.eigvals(abs(weights))).max())
    lags = rng.integers(1, n_lags + 1, links.shape)
    by_lag = np.stack([weights * (lags == lag) for lag in range(n_lags, 0, -1)])
    causes, effects = np.nonzero(links)
    sim.link(causes, effects, lags[links])

    factors = rng.ar1((sim.n_rows, n_factors), rng.pick([0.1, 0.5, 1, 5]))
    factors *= np.exp(rng.uniform(0, 0.5) * rng.ar1((sim.n_rows, 1), 40))
    loadings = rng.normal(0, 0.4, (n_factors, n))
    loadings[0] += 1
    common = rng.log_uniform(0.4, 2.5) * factors @ loadings
    sim.confounded.append(set(range(n)))
    noises = rng.log_uniform(0.6, 1.6, n) * sim.noises(rng.noise_shapes(n, normal=0.5))
    passed_on = rng.pick([0, 1, 1])  # Whether the links carry the factors' part too.
    drive = noises + passed_on * common
    sim.step_through(lambda past, shock: (past @ by_lag).sum(0) + shock, drive, n_lags)
    sim.values += (1 - passed_on) * common
