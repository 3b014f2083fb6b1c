"""Small systems with one difficulty each, which the other kinds show too rarely to teach it."""

import numpy as np

from fantom_cli.methods.fantom.prior import flaws, machines
from fantom_cli.methods.fantom.prior.sampler import delayed, lowpass, standardised
from fantom_cli.methods.fantom.prior.simulation import Simulation


def drill(sim: Simulation) -> None:
    """One of the systems below."""
    drills = {_confounded: 20, _common_trend: 9, _common_load: 5, _markov_equivalent: 14, _rig: 12}
    drills |= {_sparse: 6, _non_gaussian: 8, _discrete: 9, _noisy: 11, _stepped: 6}
    sim.rng.weighted(drills)(sim)


def _sparse(sim: Simulation) -> None:
    """A few plain links between variables with a short memory."""
    rng = sim.rng
    style = machines.Style(
        gain=rng.log_uniform(0.4, 1.5),
        memory=rng.pick([(0, 0), (0.2, 0.7), (0.2, 0.7), (0.5, 0.9)]),
        shapes=rng.noise_shapes(sim.n_variables, normal=0.6),
        instant=rng.pick([0, 0, 0, 0.3]),
        longest_lag=rng.pick([1, 1, 3]),
    )
    parents = rng.pick([0, rng.uniform(0.2, 1.3)], [1, 3])
    links = rng.graph(sim.n_variables, parents, rng.pick([0, 0, 0.15]))
    machines.solve(sim, links, style)


def _non_gaussian(sim: Simulation) -> None:
    """Linear contemporaneous links, which only the shape of the noise can orient."""
    rng, n = sim.rng, sim.n_variables
    style = machines.Style(rng.log_uniform(0.5, 1.4), (0, 0), rng.noise_shapes(n, 0), instant=1)
    machines.solve(sim, rng.graph(n, rng.uniform(0.6, 1.4)), style)


def _discrete(sim: Simulation) -> None:
    """Switches, counts and few levels, as causes and as effects."""
    rng, n = sim.rng, sim.n_variables
    style = machines.Style(
        gain=rng.log_uniform(0.7, 4),
        memory=rng.pick([(0, 0), (0, 0), (0, 0.8)]),
        shapes=rng.noise_shapes(n),
        instant=rng.pick([0, 0.5, 0.5, 1]),
        curved=rng.pick([0, 0.5]),
        discrete=rng.pick([0.3, 0.5, 1]),
    )
    machines.solve(sim, rng.graph(n, rng.uniform(0.6, 1.3)), style)
    if rng.random() < 0.4:
        flaws.quantisation(sim)


def _noisy(sim: Simulation) -> None:
    """Links, loops and slow responses, all read through sensors of about the same noise."""
    rng, n = sim.rng, sim.n_variables
    if rng.random() < 0.35:
        for j in range(n):
            series = sim.red_noise(j, 1, 30)
            causes = rng.permutation(j)[: rng.pick([0, 1, 1])]
            if len(causes):
                followed = lowpass(sim.values[:, causes[0]], rng.log_uniform(0.5, 8))
                series = followed + rng.pick([0, rng.log_uniform(0.05, 0.5)]) * series
            sim.put(j, series, causes)
    else:
        memory, instant = rng.pick([(0.2, 0.6), (0.3, 0.9)]), rng.pick([0, 0.5, 1])
        style = machines.Style(rng.log_uniform(0.5, 1.5), memory, rng.noise_shapes(n), instant)
        links = rng.graph(n, rng.uniform(0.5, 1.2))
        machines.solve(sim, links | (links.T & (rng.random(links.shape) < 0.35)), style)
    sim.add_sensor_noise(rng.log_uniform(0.08, 0.5) * rng.log_uniform(0.75, 1.3, n))


def _stepped(sim: Simulation) -> None:
    """An input that moves only a few times, so that its lag is hard to tell."""
    rng, n_rows = sim.rng, sim.n_rows
    moves = np.sort(rng.uniform(0.2, 0.9, rng.pick([1, 1, 2, 3, 5]))) * n_rows
    dial = rng.normal(size=len(moves) + 1)[np.searchsorted(moves, np.arange(n_rows))]
    sim.put(0, standardised(dial))
    machines.attach(sim, 1)


def _confounded(sim: Simulation) -> None:
    """Autocorrelated confounders, which make each child's past predict the other children."""
    rng, n = sim.rng, sim.n_variables
    for _ in range(rng.pick([1, 1, 2])):
        children = rng.permutation(n)[: rng.pick([2, 3, 3, 4, 4, n])]
        cause = rng.ar1(sim.n_rows, rng.log_uniform(1, 40))
        size, lags = rng.log_uniform(0.5, 2), rng.pick([[0], [0], [0], [0, 1], [0, 1, 2]])
        for j in children:
            loading = size * rng.signs() * rng.log_uniform(0.7, 1.4)
            sim.noise_mean[:, j] += loading * delayed(cause, rng.pick(lags))
        sim.confounded.append(set(children))
    _sparse(sim)


def _common_trend(sim: Simulation) -> None:
    """One trend or cycle is added to the readings. An unlinked column may hold it alone."""
    _sparse(sim)
    rng, n_rows = sim.rng, sim.n_rows
    if rng.random() < 0.5:
        flaws.bystanders(sim)
        return
    slow = np.cos(np.arange(n_rows) / n_rows * rng.log_uniform(2, 20) + rng.uniform(0, 7))
    series = rng.pick([slow, rng.trend(n_rows), rng.cycle(n_rows)])
    sizes = rng.log_uniform(0.5, 6) * rng.log_uniform(0.7, 1.4, sim.n_variables)
    sim.values += np.outer(standardised(series), sizes)


def _common_load(sim: Simulation) -> None:
    """An unrecorded load multiplies every reading."""
    _sparse(sim)
    rng, n_rows = sim.rng, sim.n_rows
    load = rng.log_uniform(0.2, 0.8) * rng.ar1(n_rows, rng.log_uniform(3, 100))
    load += rng.log_uniform(0.05, 0.4) * rng.ar1(n_rows, 0.8)
    sim.values[:] = np.exp(load[:, None] + rng.log_uniform(0.08, 0.4) * sim.values)
    sim.confounded.append(set(range(sim.n_variables)))


def _markov_equivalent(sim: Simulation) -> None:
    """Linear Gaussian contemporaneous links, from a random graph of the equivalence class.

    Otherwise a direction could be guessed from the sizes of the correlations (Reisach et al.,
    2023). Reversing covered edges walks through the class (Chickering, 1995).
    """
    rng, n = sim.rng, sim.n_variables
    links = rng.graph(n, rng.uniform(0.6, 1.4))
    weights = links * rng.log_uniform(0.4, 1.5, links.shape) * rng.signs(size=links.shape)
    mixing = np.linalg.inv(np.eye(n) - weights)
    mixing *= rng.log_uniform(0.7, 1.4, (n, 1))
    covariance, pairs = mixing.T @ mixing, np.argwhere(links)
    for pair in rng.choice(pairs, 10 * len(pairs)) if len(pairs) else ():
        cause, effect = pair if links[tuple(pair)] else pair[::-1]
        if rng.random() < 0.5 and (links[:, cause] != links[:, effect]).sum() == 1:
            links[cause, effect], links[effect, cause] = False, True
    for j in [*range(n)] * n:  # Each sweep settles one more generation.
        causes = np.flatnonzero(links[:, j])
        slopes = np.linalg.solve(covariance[np.ix_(causes, causes)], covariance[causes, j])
        size = np.sqrt(covariance[j, j] - covariance[j, causes] @ slopes)
        if not sim.values[:, j].any() and sim.values[:, causes].any(0).all():
            sim.values[:, j] = sim.values[:, causes] @ slopes + size * sim.noise(j)
            sim.link(causes, j, 0)


def _rig(sim: Simulation) -> None:
    """Inputs that are switched or ramped, without noise, and outputs that follow several."""
    rng, n_rows, n = sim.rng, sim.n_rows, sim.n_variables
    n_inputs, is_quick = max(1, round(n * rng.uniform(0.15, 0.45))), rng.random() < 0.55
    stay, reach = rng.log_uniform(1.5, 25), rng.pick([0.4, 0.7, 1])
    for j in range(n_inputs):
        corners = np.sort(rng.uniform(0, n_rows, rng.integers(2, 6)))
        ramps = np.interp(np.arange(n_rows), corners, rng.normal(size=len(corners)))
        sim.put(j, sim.disturbed(j, 1.0 * rng.switch(n_rows, stay) if is_quick else ramps))
    shared = rng.pick([0, 1]) * is_quick * rng.ar1(n_rows, rng.log_uniform(1, 100))
    if shared.any():
        sim.confounded.append(set(range(n_inputs, n)))
    noise_size = rng.log_uniform(0.03, 0.7 if is_quick else 0.15)
    for j in range(n_inputs, n):
        causes = np.flatnonzero(rng.random(n_inputs) < reach * (1 if is_quick else 0.7))
        response, tau = np.zeros(n_rows), rng.log_uniform(0.5, 30)
        for cause in causes:
            acting = delayed(standardised(sim.values[:, cause]), int(rng.log_uniform(0.7, 6)))
            acting = lowpass(lowpass(acting, tau), tau * rng.log_uniform(0.05, 1))
            response += rng.signs() * rng.log_uniform(0.15, 1) * acting
        noise = sim.red_noise(j, 0.3, 30) + shared
        sim.put(j, standardised(response) + noise_size * noise, causes)
