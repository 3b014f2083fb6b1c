"""Equations that are solved row by row, so that any variable's past may act on any other."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from fantom_cli.methods.fantom.prior.parts import (
    CURVES,
    noise_shapes,
    pick,
    random_links,
    signs,
    spread,
    wander,
)
from fantom_cli.methods.fantom.prior.scene import Scene

Network = Callable[[np.ndarray], np.ndarray]
ACTIVATIONS: tuple[Network, ...] = (
    np.tanh,
    np.tanh,
    np.tanh,
    np.sin,
    lambda x: np.minimum(np.maximum(x, 0), 6),
)


def dense(scene: Scene) -> None:
    """Nonlinear equations within a row and across rows, with noise that follows the causes."""
    rng, count = scene.rng, scene.n_variables
    n_lags = pick(rng, [1, 2, 3], [8, 1, 1])
    acts = rng.random((1 + n_lags, count, count)) < rng.uniform(0.5, 2.5) / max(count, 4) / n_lags
    acts[0] = random_links(rng, count, rng.uniform(0.5, 2.5))
    acts[1] |= np.diag(rng.random(count) < pick(rng, [0, 0, 0.5, 1]))
    for lag, cause, effect in np.argwhere(acts):
        scene.link(cause, effect, [lag])

    saturating, n_units = rng.random() < 0.45, pick(rng, [1, 1, 3, 8])
    is_additive = not saturating and rng.random() < 0.45
    activation = np.tanh if saturating else pick(rng, ACTIVATIONS)
    swing = pick(rng, [0, rng.uniform(0.1, 0.5), rng.uniform(0.5, 1.7)], [4, 2, 4])
    inequality = pick(rng, [1.2, 1.6, 4])
    sizes = spread(rng, 0.25, 4 if saturating else 2) * spread(
        rng, 1 / inequality, inequality, count
    )
    # Unless each variable is scaled back, its effects may spend most rows in saturation.
    rescaled = rng.random() < (0.4 if saturating else 0.85)
    gains = 1 / np.hypot(1, sizes * np.exp(swing**2 / 2)) if rescaled else np.ones(count)
    causes = [np.flatnonzero(acts[:, :, j]) for j in range(count)]
    uneven = swing > 0.5 and rng.random() < 0.5
    networks = [
        _network(rng, len(own), 0 if is_additive else n_units, activation, saturating, uneven)
        for own in causes
    ]

    def step(past: np.ndarray, noise: np.ndarray) -> np.ndarray:
        known = np.hstack([np.zeros_like(noise), *past[::-1]])  # (runs, lags * variables)
        for j, network in enumerate(networks):
            mean, log_size = network(known.take(causes[j], 1)).T
            known[:, j] = gains[j] * (mean + np.exp(swing * log_size) * noise[:, j])
        return known[:, :count]

    scene.step_through(step, sizes * scene.noises(noise_shapes(rng, count)), n_lags)


def _network(
    rng: Generator, n_causes: int, n_units: int, activation: Network, saturating: bool, uneven: bool
) -> Network:
    """From causes (runs, causes) to a mean and a noise's log size (runs, 2), each of spread 1.

    Without `n_units`, each cause has a unit to itself. If `uneven`, it may act on just one.
    """
    wiring = 1 if n_units else np.tile(np.eye(n_causes, max(n_causes, 1)), 2) * n_causes**0.5
    n_units = n_units or max(n_causes, 1)
    inner = wiring * rng.uniform(0.4, 1.4, (n_causes, 2 * n_units))
    outer = rng.uniform(0.5, 1, (2 * n_units, 2)) * np.repeat(np.eye(2), n_units, 0)
    bias = rng.normal(0, 0.1 if saturating else 0.6, 2 * n_units)
    if saturating:
        inner *= spread(rng, 0.5, 1.3)
    else:
        inner *= signs(rng, size=inner.shape) * spread(rng, 0.7, 1.8) / np.sqrt(max(n_causes, 1))
        outer *= signs(rng, size=outer.shape)
    if uneven:
        shares = np.array([pick(rng, [(1, 1), (1, 1), (1, 0.2), (0.1, 1)]) for _ in inner])
        inner *= np.repeat(shares.reshape(-1, 2), n_units, 1) * signs(rng, size=inner.shape)
    trial = activation(rng.normal(size=(100, n_causes)) @ inner + bias) @ outer
    scale = np.maximum(trial.std(0), 0.2)
    outer, centre, bounds = outer / scale, trial.mean(0) / scale, np.array([8, 2])

    def network(causes: np.ndarray) -> np.ndarray:
        return np.minimum(activation(causes @ inner + bias) @ outer - centre, bounds)

    return network


def autoregression(scene: Scene) -> None:
    """A sparse vector autoregression with clear effects, linear or curved, and any loops."""
    rng, count = scene.rng, scene.n_variables
    n_lags = pick(rng, [1, 2, 3, 5], [4, 3, 3, 1])
    links = random_links(rng, count, rng.uniform(0.6, 2), pick(rng, [0, 0.2, 0.5]))
    causes, effects = np.nonzero(links)
    lags = rng.integers(1, n_lags + 1, len(causes))
    weights = rng.uniform(0.2, pick(rng, [0.4, 0.6, 0.9]), len(causes))
    weights *= signs(rng, pick(rng, [0.5, 1]), len(causes))
    memory = rng.uniform(*pick(rng, [(0, 0), (0.1, 0.5), (0.3, 0.8), (0, 0.9)]), count)
    gathering = weights[:, None] * np.eye(count)[effects]  # (links, variables)
    gain = np.eye(count)[causes].T @ abs(gathering) / (1 - memory)
    gathering /= max(1, 1.05 * abs(np.linalg.eigvals(gain)).max())  # Loops must die away.
    curve = pick(rng, CURVES)
    curved = rng.random(len(causes)) < pick(rng, [0, 0, 0.5, 1])
    own_curve = pick(rng, [np.tanh, np.sin]) if curved.any() and rng.random() < 0.4 else np.positive
    for cause, effect, lag in zip(causes, effects, lags, strict=True):
        scene.link(cause, effect, [lag])
    for j in np.flatnonzero(memory):
        scene.link(j, j, [1])

    def step(past: np.ndarray, noise: np.ndarray) -> np.ndarray:
        acting = past[-lags, :, causes].T
        acting = np.where(curved, 1.5 * curve(acting).clip(-4, 4), acting)
        return memory * own_curve(past[-1]) + acting @ gathering + noise

    noises = scene.noises(noise_shapes(rng, count, normal=0.55))
    scene.step_through(step, spread(rng, 0.6, 1.4, count) * noises, n_lags)


def returns(scene: Scene) -> None:
    """Prices' returns: hardly any memory, weak lagged links, and factors that move them all."""
    rng, count = scene.rng, scene.n_variables
    links = random_links(rng, count, spread(rng, 0.2, 1.8), pick(rng, [0, 0.3]))
    n_lags, n_factors = pick(rng, [1, 1, 3]), rng.integers(1, 4)
    weakest = min(0.3, 3 / np.sqrt(scene.n_rows))
    weights = links * spread(rng, weakest, pick(rng, [0.3, 0.8]), links.shape)
    weights *= signs(rng, pick(rng, [0.5, 1]), links.shape)
    weights /= max(1, 1.2 * abs(np.linalg.eigvals(abs(weights))).max())
    lags = rng.integers(1, n_lags + 1, links.shape)
    by_lag = np.stack([weights * (lags == lag) for lag in range(n_lags, 0, -1)])
    for cause, effect in np.argwhere(links):
        scene.link(cause, effect, [lags[cause, effect]])

    factors = wander(rng, (scene.n_rows, n_factors), pick(rng, [0.1, 0.5, 1, 5]))
    factors *= np.exp(rng.uniform(0, 0.5) * wander(rng, (scene.n_rows, 1), 40))
    loadings = rng.normal(0, 0.4, (n_factors, count))
    loadings[0] += 1
    common = spread(rng, 0.4, 2.5) * factors @ loadings
    scene.followers.append(set(range(count)))
    noises = spread(rng, 0.6, 1.6, count) * scene.noises(noise_shapes(rng, count, normal=0.5))
    passed_on = pick(rng, [0, 1, 1])  # Whether the links carry the factors' part too.
    drive = noises + passed_on * common
    scene.step_through(lambda past, news: (past @ by_lag).sum(0) + news, drive, n_lags)
    scene.values += (1 - passed_on) * common
