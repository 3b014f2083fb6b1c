"""Systems in continuous time, whose links have no lag in whole rows.

`tau` is a time constant in rows, and `pace` is a rate of relaxation.
"""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from fantom_cli.methods.fantom.prior.sampler import delayed, lowpass, standardised
from fantom_cli.methods.fantom.prior.simulation import LEAD_IN, Simulation


def _integrate(
    sim: Simulation,
    slope: Callable[[np.ndarray], np.ndarray],
    interval: float,
    n_steps: int,
    diffusion: np.ndarray,
    start: float = 0.1,
) -> None:
    """Solves dx = slope(x) dt + diffusion dW by the midpoint rule, in `n_steps` steps a row."""
    dt = interval / n_steps
    kicks = sim.rng.normal(size=(sim.n_rows, n_steps, sim.n_variables))
    kicks = kicks * sim.noise_scale[:, None] + sim.noise_mean[:, None] / np.sqrt(n_steps)

    def step(past: np.ndarray, row_kicks: np.ndarray) -> np.ndarray:
        x = past[-1]
        for kick in row_kicks.swapaxes(0, 1):
            x = x + dt * slope(x + dt / 2 * slope(x)) + kick
        return x

    sim.step_through(step, diffusion * np.sqrt(dt) * kicks, start=start)


def rates(sim: Simulation) -> None:
    """Differential equations with feedback, sampled faster or more slowly than they act."""
    rng, n = sim.rng, sim.n_variables
    links = rng.graph(n, rng.uniform(0.7, 2), rng.pick([0, 0, 0.2, 0.5]))
    weights = links * rng.log_uniform(0.5, 1.8, links.shape)
    weights *= rng.signs(rng.pick([0.5, 0.8, 1]), links.shape)
    curve = rng.pick([np.tanh, np.positive])
    growth = np.linalg.eigvals(weights)
    weights /= max(1, growth.real.max() / (1.3 if curve is np.tanh else 0.8), growth.imag.max() / 2)
    pace, interval = rng.log_uniform(0.5, 2, n), rng.log_uniform(0.1, 3)
    diffusion = rng.log_uniform(0.4, 1.5, n) * np.sqrt(pace)
    n_steps = 1 + int(3 * interval)
    sim.link_all(links)
    _integrate(sim, lambda x: pace * (curve(x) @ weights - x), interval, n_steps, diffusion)


def modes(sim: Simulation) -> None:
    """Forced, damped and often chaotic modes, which exchange energy in triads as in a fluid."""
    rng, n = sim.rng, sim.n_variables
    n_triads, nearby = max(1, round(n * rng.uniform(0.5, 1.2))), rng.pick([0, 0.7, 1, 1])
    triads = [
        (place + rng.permutation(3)) % n if rng.random() < nearby else rng.permutation(n)[:3]
        for place in np.arange(n_triads) * n // n_triads
    ]
    carrier, giver, taker = np.transpose(triads)
    links, unit = np.zeros((n, n), bool), np.eye(n)
    links[carrier, giver] = links[carrier, taker] = links[giver, taker] = links[taker, giver] = True
    coupling = rng.uniform(0.6, 1.3, (n_triads, 1))
    gains, losses = coupling * unit[taker], coupling * unit[giver]
    force = rng.log_uniform(3, 30) * rng.uniform(0.7, 1.3, n)
    damping, interval = rng.log_uniform(0.7, 1.4, n), rng.log_uniform(0.02, 0.13)

    def slope(x: np.ndarray) -> np.ndarray:
        flow = x.take(carrier, 1)
        exchange = (flow * x.take(giver, 1)) @ gains - (flow * x.take(taker, 1)) @ losses
        return force - damping * x + exchange

    sim.link_all(links)
    n_steps = 2 + int(2.5 * interval * force.max())
    _integrate(sim, slope, interval, n_steps, np.full(n, rng.log_uniform(0.3, 3)), start=3)
    sim.add_sensor_noise(rng.pick([0, rng.log_uniform(0.005, 0.1)]))


def heat(sim: Simulation) -> None:
    """Bodies that exchange heat both ways, warmed by heaters or by the weather."""
    rng, n = sim.rng, sim.n_variables
    n_sources = max(1, rng.binomial(n - 1, 0.35))
    n_bodies = n - n_sources
    contact = rng.graph(n_bodies, rng.uniform(0.4, 1.1)) if n_bodies > 1 else np.zeros((1, 1))
    conductance = contact * rng.log_uniform(0.4, 2, contact.shape)
    conductance += conductance.T
    heating = np.zeros((n_sources, n_bodies))
    heating[np.arange(n_sources), rng.integers(n_bodies, size=n_sources)] = 1
    heating[0] += rng.random(n_bodies) < rng.pick([0, 0.7])  # The air may reach most bodies.
    for j in range(n_sources):
        sim.put(j, sim.disturbed(j, rng.exogenous(sim.n_rows)))
    draughts = np.column_stack([sim.noise(j) for j in range(n_sources, n)])
    power = sim.values[:, :n_sources] @ heating + rng.log_uniform(0.2, 2) * draughts
    cooling = np.diag(conductance.sum(0) + rng.log_uniform(0.2, 1.5, n_bodies)) - conductance
    decays, shapes = np.linalg.eigh(cooling)
    tau, forced = rng.log_uniform(2, 50), delayed(power, rng.pick([0, 1])) @ shapes
    amplitudes = [lowpass(forced[:, k], tau / decay) / decay for k, decay in enumerate(decays)]
    sim.values[:, n_sources:] = np.transpose(amplitudes) @ shapes.T
    links = np.zeros((n, n), bool)
    links[:, n_sources:] = np.vstack([heating, conductance]) > 0
    sim.link_all(links)
    sim.add_sensor_noise(rng.pick([0, 1]) * rng.log_uniform(0.003, 0.08, n))


def tanks(sim: Simulation) -> None:
    """Tanks whose levels integrate the flows from pumps and higher tanks. Most of them leak."""
    rng = sim.rng
    links = rng.graph(sim.n_variables, rng.uniform(0.8, 1.4))
    for j, causes in enumerate(map(np.flatnonzero, links.T)):
        if not len(causes):
            flow = sim.disturbed(j, rng.exogenous(sim.n_rows))
            sim.put(j, flow + rng.pick([0, 0.1, 0.4]) * sim.noise(j))
            continue
        heads = sim.values[:, causes] - sim.values[:, causes].min(0)
        flows = standardised(heads ** rng.pick([1, 0.5]))
        net = flows @ (rng.signs(0.75, len(causes)) * rng.log_uniform(0.5, 1.5, len(causes)))
        net = delayed(net, rng.pick([0, 1, 1, 3])) + rng.log_uniform(0.1, 1.5) * sim.noise(j)
        retention = rng.pick([1, 1 - rng.log_uniform(0.005, 0.3)], [1, 4])
        sim.put(j, standardised(lfilter([1], [1, -retention], net)), causes)
    sim.add_sensor_noise(rng.pick([0, 1]) * rng.log_uniform(0.002, 0.05, sim.n_variables))


def kinetics(sim: Simulation) -> None:
    """Genes or reactions with Hill kinetics, in short runs that each follow a perturbation."""
    rng, n = sim.rng, sim.n_variables
    links = rng.graph(n, rng.uniform(0.8, 2.2), rng.pick([0, 0.15]))
    weights = links * rng.log_uniform(2, 7, links.shape) * rng.signs(0.55, links.shape)
    half, steepness = rng.uniform(0.2, 0.7, n), rng.uniform(1, 4, n)
    pace = rng.log_uniform(0.1, 0.8) * rng.log_uniform(0.5, 2, n) / 2  # a row takes two steps
    length = int(rng.log_uniform(10, 51))
    place = np.arange(sim.n_rows) - LEAD_IN
    sim.runs = place // length - place[0] // length
    shape = (length, sim.runs[-1] + 1, n)
    noise_mean, noise_scale = np.zeros(shape), np.ones(shape)
    noise_mean[place % length, sim.runs] = sim.noise_mean
    noise_scale[place % length, sim.runs] = sim.noise_scale
    kicks = rng.pick([0, 0.02, 0.06]) * noise_scale * rng.normal(size=shape)
    kicks += 0.02 * (noise_scale - 1) * rng.normal(size=shape)

    def relaxed(x: np.ndarray, treatment: np.ndarray | float) -> np.ndarray:
        for _ in range(2):
            bound = 1 - 1 / (1 + (np.maximum(x, 0) / half) ** steepness)
            x = x + pace * (1 / (1 + np.exp((0.5 - bound) @ weights - treatment)) - x)
        return x

    x, treatment = rng.random(shape[1:]), np.zeros(shape[1:])
    if rng.random() < 0.4:  # Each run starts near rest, and some genes are treated for a while.
        treatment = rng.normal(0, 3, x.shape) * (rng.random(x.shape) < 0.35)
        for _ in range(8):
            x = relaxed(x, 0)
    path = np.zeros(shape)
    for t in range(length):
        path[t] = x
        x = abs(relaxed(x, treatment * (t < length / 2) + noise_mean[t] / 2) + kicks[t])
    sim.values[:] = path[place % length, sim.runs]
    sim.link_all(links)
    sizes = rng.log_uniform(0.005, 0.08) * (1 if rng.random() < 0.5 else 0.3 + sim.values)
    sim.add_errors(sizes * rng.normal(size=sim.values.shape))


def activity(sim: Simulation) -> None:
    """Fast bursts in a mostly excitatory network, read through a slow response as in fMRI."""
    rng, n, n_rows = sim.rng, sim.n_variables, sim.n_rows
    links = rng.graph(n, rng.uniform(0.8, 1.6), rng.pick([0, 0, 0.15]))
    weights = links * rng.uniform(0.25, 0.75, links.shape) * rng.log_uniform(0.6, 1.4)
    weights *= rng.signs(rng.pick([1, 0.85]), links.shape)
    weights /= max(1, 1.3 * abs(np.linalg.eigvals(weights)).max())
    n_steps = rng.pick([1, 2, 4, 6])
    n_fine, stay, busy = n_rows * n_steps, rng.log_uniform(1.5, 12), rng.uniform(0.1, 0.5)
    bursts = np.column_stack([rng.switch(n_fine, stay, busy) for _ in range(n)])
    drive = standardised(bursts) + rng.log_uniform(0.1, 0.7) * rng.normal(size=bursts.shape)
    drive = drive * sim.noise_scale.repeat(n_steps, 0) + sim.noise_mean.repeat(n_steps, 0) / 2
    drive *= rng.log_uniform(1, rng.pick([1.1, 2]), n)
    transit, firing = rng.pick([0.1, 0.3, 1]), drive
    for _ in range(8):  # Each pass carries the bursts one link further.
        firing = drive + lowpass(firing @ weights, transit)
    width, unevenness = rng.log_uniform(0.7, 4), rng.pick([1.05, 1.15, 1.4])
    rebound = rng.uniform(0, 0.3)
    for j in range(n):
        age = np.arange(1, 15 * width) / (width * rng.log_uniform(1 / unevenness, unevenness))
        response = age**3 * (np.exp(-age) - rebound / 16 * np.exp(-age / 2))
        sim.values[:, j] = np.convolve(firing[:, j], response)[:n_fine:n_steps]
    sim.link_all(links)
    sim.add_sensor_noise(rng.log_uniform(0.03, 0.5) * rng.log_uniform(0.7, 1.4, n))


def rivers(sim: Simulation) -> None:
    """The discharge at gauges on a tree of rivers, whose basins get much the same rain."""
    rng, n = sim.rng, sim.n_variables
    n_steps, pace = rng.pick([(1, 1), (3, 1), (6, 1), (1, rng.log_uniform(2, 15))], [3, 2, 2, 5])
    n_fine, spell = sim.n_rows * n_steps, pace * rng.log_uniform(0.7, 30)
    travel, drainage = pace**0.5 * rng.log_uniform(0.7, 12), pace * rng.log_uniform(2, 30)
    storms, shared = rng.ar1(n_fine, spell), rng.uniform(0.5, 0.98)
    dryness, front = rng.uniform(0.3, 1.3), rng.pick([0, 0, travel])
    wetness = np.exp(rng.uniform(0, 0.6) * rng.ar1(n_fine, 300))
    joined, ungauged, digits = rng.pick([0.7, 1, 1]), rng.pick([1, 3, 30]), rng.pick([2, 3, 9])
    links, flows = np.zeros((n, n), bool), np.zeros((n, n_fine))
    basins, branching = np.zeros(n), rng.pick([0.25, 0.6, 0.6])
    for j in range(n):
        # `land` drains to this gauge alone. A larger area drains more slowly.
        above = basins @ links[:, j]
        land = above * rng.log_uniform(0.05, ungauged) or rng.log_uniform(0.1, 4)
        basins[j], tau = above + land, land**0.3 * rng.log_uniform(0.6, 1.7)
        clouds = shared * delayed(storms, rng.poisson(front))
        clouds += np.sqrt(1 - shared**2) * rng.ar1(n_fine, spell)
        clouds = clouds * sim.noise_scale[:, j].repeat(n_steps) ** 0.5
        clouds += sim.noise_mean[:, j].repeat(n_steps) / 4
        rain = wetness * (clouds - dryness).clip(0) ** 1.5
        runoff = lowpass(lowpass(rain, drainage * tau), tau * rng.log_uniform(0.2, 5 * pace))
        flows[j] = land * (0.01 + runoff + rng.random() * lowpass(rain, 200))
        for upstream in np.flatnonzero(links[:, j]):
            arriving = delayed(flows[upstream], rng.poisson(travel))
            flows[j] += lowpass(arriving, travel * rng.uniform(0.1, 1))
        if j < n - 1:
            links[j, min(n - 1, j + rng.geometric(branching))] = rng.random() < joined
    sim.values[:] = flows.T.reshape(-1, n_steps, n).mean(1)
    sim.link_all(links)
    sim.confounded.append(set(range(n)))
    sim.add_sensor_noise(rng.log_uniform(0.002, 0.06) * rng.log_uniform(0.5, 2, n), relative=True)
    step = 10.0 ** (np.ceil(np.log10(abs(sim.values) * rng.log_uniform(1, 10, n))) - 1 - digits)
    sim.values[:] = (sim.values / step).round() * step  # Gauges report a few digits.
