"""Systems in continuous time, whose links have no lag in rows."""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from fantom_cli.methods.fantom.prior.parts import (
    delayed,
    pick,
    random_links,
    settled,
    signs,
    source,
    spread,
    standardised,
    switch,
    wander,
)
from fantom_cli.methods.fantom.prior.scene import LEAD_IN, Scene


def _integrate(
    scene: Scene,
    slope: Callable[[np.ndarray], np.ndarray],
    interval: float,
    n_steps: int,
    diffusion: np.ndarray,
    start: float = 0.1,
) -> None:
    """The midpoint rule with noise, in `n_steps` for each row's `interval` of time."""
    dt = interval / n_steps
    kicks = scene.rng.normal(size=(scene.n_rows, n_steps, scene.n_variables))
    kicks = kicks * scene.loudness[:, None] + scene.push[:, None] / np.sqrt(n_steps)

    def step(past: np.ndarray, row_kicks: np.ndarray) -> np.ndarray:
        x = past[-1]
        for kick in row_kicks.swapaxes(0, 1):
            x = x + dt * slope(x + dt / 2 * slope(x)) + kick
        return x

    scene.step_through(step, diffusion * np.sqrt(dt) * kicks, start=start)


def rates(scene: Scene) -> None:
    """Differential equations with feedback, sampled faster or more slowly than they act."""
    rng, count = scene.rng, scene.n_variables
    links = random_links(rng, count, rng.uniform(0.7, 2), pick(rng, [0, 0, 0.2, 0.5]))
    weights = links * spread(rng, 0.5, 1.8, links.shape)
    weights *= signs(rng, pick(rng, [0.5, 0.8, 1]), links.shape)
    curve = pick(rng, [np.tanh, np.positive])
    growth = np.linalg.eigvals(weights)
    weights /= max(1, growth.real.max() / (1.3 if curve is np.tanh else 0.8), growth.imag.max() / 2)
    pace, interval = spread(rng, 0.5, 2, count), spread(rng, 0.1, 3)
    diffusion = spread(rng, 0.4, 1.5, count) * np.sqrt(pace)
    scene.link_all(links)
    _integrate(
        scene, lambda x: pace * (curve(x) @ weights - x), interval, 1 + int(3 * interval), diffusion
    )


def modes(scene: Scene) -> None:
    """Forced, damped modes, often chaotic. One mode carries energy between two, as in a fluid."""
    rng, count = scene.rng, scene.n_variables
    n_triads, nearby = max(1, round(count * rng.uniform(0.5, 1.2))), pick(rng, [0, 0.7, 1, 1])
    triads = [
        (place + rng.permutation(3)) % count
        if rng.random() < nearby
        else rng.permutation(count)[:3]
        for place in np.arange(n_triads) * count // n_triads
    ]
    carrier, giver, taker = np.transpose(triads)
    links, unit = np.zeros((count, count), bool), np.eye(count)
    links[carrier, giver] = links[carrier, taker] = links[giver, taker] = links[taker, giver] = True
    coupling = rng.uniform(0.6, 1.3, (n_triads, 1))
    gains, losses = coupling * unit[taker], coupling * unit[giver]
    force = spread(rng, 3, 30) * rng.uniform(0.7, 1.3, count)
    damping, interval = spread(rng, 0.7, 1.4, count), spread(rng, 0.02, 0.13)

    def slope(x: np.ndarray) -> np.ndarray:
        flow = x.take(carrier, 1)
        exchange = (flow * x.take(giver, 1)) @ gains - (flow * x.take(taker, 1)) @ losses
        return force - damping * x + exchange

    scene.link_all(links)
    n_steps = 2 + int(2.5 * interval * force.max())
    _integrate(scene, slope, interval, n_steps, np.full(count, spread(rng, 0.3, 3)), start=3)
    scene.add_sensor_noise(pick(rng, [0, spread(rng, 0.005, 0.1)]))


def heat(scene: Scene) -> None:
    """Bodies that exchange heat both ways, warmed by heaters or by the weather."""
    rng, count = scene.rng, scene.n_variables
    n_sources = max(1, rng.binomial(count - 1, 0.35))
    n_bodies = count - n_sources
    contact = (
        random_links(rng, n_bodies, rng.uniform(0.4, 1.1)) if n_bodies > 1 else np.zeros((1, 1))
    )
    conductance = contact * spread(rng, 0.4, 2, contact.shape)
    conductance += conductance.T
    heating = np.zeros((n_sources, n_bodies))
    heating[np.arange(n_sources), rng.integers(n_bodies, size=n_sources)] = 1
    heating[0] += rng.random(n_bodies) < pick(rng, [0, 0.7])  # The air may reach most bodies.
    for j in range(n_sources):
        scene.put(j, scene.disturbed(j, source(rng, scene.n_rows)))
    draughts = np.column_stack([scene.noise(j) for j in range(n_sources, count)])
    power = scene.values[:, :n_sources] @ heating + spread(rng, 0.2, 2) * draughts
    cooling = np.diag(conductance.sum(0) + spread(rng, 0.2, 1.5, n_bodies)) - conductance
    decays, shapes = np.linalg.eigh(cooling)
    slowness, forced = spread(rng, 2, 50), delayed(power, pick(rng, [0, 1])) @ shapes
    amplitudes = [
        settled(x, slowness / decay) / decay for x, decay in zip(forced.T, decays, strict=True)
    ]
    scene.values[:, n_sources:] = np.transpose(amplitudes) @ shapes.T
    links = np.zeros((count, count), bool)
    links[:, n_sources:] = np.vstack([heating, conductance]) > 0
    scene.link_all(links)
    scene.add_sensor_noise(pick(rng, [0, 1]) * spread(rng, 0.003, 0.08, count))


def tanks(scene: Scene) -> None:
    """Levels that sum what pumps and higher tanks deliver, with a leak or without."""
    rng = scene.rng
    links = random_links(rng, scene.n_variables, rng.uniform(0.8, 1.4))
    for j, own in enumerate(links.T):
        causes = np.flatnonzero(own)
        if not len(causes):
            flow = scene.disturbed(j, source(rng, scene.n_rows))
            scene.put(j, flow + pick(rng, [0, 0.1, 0.4]) * scene.noise(j))
            continue
        heads = scene.values[:, causes] - scene.values[:, causes].min(0)
        flows = standardised(heads ** pick(rng, [1, 0.5]))
        net = flows @ (signs(rng, 0.75, len(causes)) * spread(rng, 0.5, 1.5, len(causes)))
        net = delayed(net, pick(rng, [0, 1, 1, 3])) + spread(rng, 0.1, 1.5) * scene.noise(j)
        retention = pick(rng, [1, 1 - spread(rng, 0.005, 0.3)], [1, 4])
        scene.put(j, standardised(lfilter([1], [1, -retention], net)), causes)
    scene.add_sensor_noise(pick(rng, [0, 1]) * spread(rng, 0.002, 0.05, scene.n_variables))


def kinetics(scene: Scene) -> None:
    """Genes or reactions with Hill kinetics, in short runs that each follow a perturbation."""
    rng, count = scene.rng, scene.n_variables
    links = random_links(rng, count, rng.uniform(0.8, 2.2), pick(rng, [0, 0.15]))
    weights = links * spread(rng, 2, 7, links.shape) * signs(rng, 0.55, links.shape)
    half, steepness = rng.uniform(0.2, 0.7, count), rng.uniform(1, 4, count)
    pace = spread(rng, 0.1, 0.8) * spread(rng, 0.5, 2, count) / 2  # For each half of a row.
    length = int(spread(rng, 10, 51))
    place = np.arange(scene.n_rows) - LEAD_IN
    scene.runs = place // length - place[0] // length
    shape = (length, scene.runs[-1] + 1, count)
    push, loudness = np.zeros(shape), np.ones(shape)
    push[place % length, scene.runs] = scene.push
    loudness[place % length, scene.runs] = scene.loudness
    kicks = pick(rng, [0, 0.02, 0.06]) * loudness * rng.normal(size=shape)
    kicks += 0.02 * (loudness - 1) * rng.normal(size=shape)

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
        x = abs(relaxed(x, treatment * (t < length / 2) + push[t] / 2) + kicks[t])
    scene.values[:] = path[place % length, scene.runs]
    scene.link_all(links)
    sizes = spread(rng, 0.005, 0.08) * (1 if rng.random() < 0.5 else 0.3 + scene.values)
    scene.misread(sizes * rng.normal(size=scene.values.shape))


def activity(scene: Scene) -> None:
    """Fast bursts through a mostly excitatory network, seen by sensors that are far slower."""
    rng, count, n_rows = scene.rng, scene.n_variables, scene.n_rows
    links = random_links(rng, count, rng.uniform(0.8, 1.6), pick(rng, [0, 0, 0.15]))
    weights = links * rng.uniform(0.25, 0.75, links.shape) * spread(rng, 0.6, 1.4)
    weights *= signs(rng, pick(rng, [1, 0.85]), links.shape)
    weights /= max(1, 1.3 * abs(np.linalg.eigvals(weights)).max())
    n_steps = pick(rng, [1, 2, 4, 6])
    n_fine, stay, busy = n_rows * n_steps, spread(rng, 1.5, 12), rng.uniform(0.1, 0.5)
    bursts = np.column_stack([switch(rng, n_fine, stay, busy) for _ in range(count)])
    drive = standardised(bursts) + spread(rng, 0.1, 0.7) * rng.normal(size=bursts.shape)
    drive = drive * scene.loudness.repeat(n_steps, 0) + scene.push.repeat(n_steps, 0) / 2
    drive *= spread(rng, 1, pick(rng, [1.1, 2]), count)
    transit, firing = pick(rng, [0.1, 0.3, 1]), drive
    for _ in range(8):  # Each pass carries the bursts one link further.
        firing = drive + settled(firing @ weights, transit)
    width, unevenness, rebound = (
        spread(rng, 0.7, 4),
        pick(rng, [1.05, 1.15, 1.4]),
        rng.uniform(0, 0.3),
    )
    for j in range(count):
        age = np.arange(1, 15 * width) / (width * spread(rng, 1 / unevenness, unevenness))
        response = age**3 * (np.exp(-age) - rebound / 16 * np.exp(-age / 2))
        scene.values[:, j] = np.convolve(firing[:, j], response)[:n_fine:n_steps]
    scene.link_all(links)
    scene.add_sensor_noise(spread(rng, 0.03, 0.5) * spread(rng, 0.7, 1.4, count))


def rivers(scene: Scene) -> None:
    """Flows that gather down a tree, under much the same rain."""
    rng, count = scene.rng, scene.n_variables
    n_steps, pace = pick(rng, [(1, 1), (3, 1), (6, 1), (1, spread(rng, 2, 15))], [3, 2, 2, 5])
    n_fine, spell = scene.n_rows * n_steps, pace * spread(rng, 0.7, 30)
    travel, drainage = pace**0.5 * spread(rng, 0.7, 12), pace * spread(rng, 2, 30)
    storms, shared = wander(rng, n_fine, spell), rng.uniform(0.5, 0.98)
    dryness, front = rng.uniform(0.3, 1.3), pick(rng, [0, 0, travel])
    wetness = np.exp(rng.uniform(0, 0.6) * wander(rng, n_fine, 300))
    joined, ungauged, digits = pick(rng, [0.7, 1, 1]), pick(rng, [1, 3, 30]), pick(rng, [2, 3, 9])
    links, flows = np.zeros((count, count), bool), np.zeros((count, n_fine))
    basins, branching = np.zeros(count), pick(rng, [0.25, 0.6, 0.6])
    for j in range(count):
        # The land that drains to this gauge alone. The more of it, the slower its water comes.
        above = basins @ links[:, j]
        land = above * spread(rng, 0.05, ungauged) or spread(rng, 0.1, 4)
        basins[j], slowness = above + land, land**0.3 * spread(rng, 0.6, 1.7)
        clouds = shared * delayed(storms, rng.poisson(front))
        clouds += np.sqrt(1 - shared**2) * wander(rng, n_fine, spell)
        clouds = clouds * scene.loudness[:, j].repeat(n_steps) ** 0.5
        rain = wetness * (clouds + scene.push[:, j].repeat(n_steps) / 4 - dryness).clip(0) ** 1.5
        runoff = settled(settled(rain, drainage * slowness), slowness * spread(rng, 0.2, 5 * pace))
        flows[j] = land * (0.01 + runoff + rng.random() * settled(rain, 200))
        for upstream in np.flatnonzero(links[:, j]):
            arriving = delayed(flows[upstream], rng.poisson(travel))
            flows[j] += settled(arriving, travel * rng.uniform(0.1, 1))
        if j < count - 1:
            links[j, min(count - 1, j + rng.geometric(branching))] = rng.random() < joined
    scene.values[:] = flows.T.reshape(-1, n_steps, count).mean(1)
    scene.link_all(links)
    scene.followers.append(set(range(count)))
    scene.add_sensor_noise(spread(rng, 0.002, 0.06) * spread(rng, 0.5, 2, count), relative=True)
    step = 10.0 ** (np.ceil(np.log10(abs(scene.values) * spread(rng, 1, 10, count))) - 1 - digits)
    scene.values[:] = (scene.values / step).round() * step  # Gauges report a few digits.
