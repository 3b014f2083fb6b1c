"""What loggers are attached to: control loops, test rigs, sites in the weather, and services."""

import numpy as np

from fantom_cli.methods.fantom.prior.machines import attach
from fantom_cli.methods.fantom.prior.parts import (
    cycle,
    delayed,
    pick,
    random_period,
    settled,
    signs,
    source,
    spread,
    standardised,
    steps,
    switch,
    wander,
)
from fantom_cli.methods.fantom.prior.scene import Scene


def control(scene: Scene) -> None:
    """Control loops, of which one may load the next, with other variables attached."""
    rng, n_rows, free = scene.rng, scene.n_rows, 0
    plants: list[int] = []
    while free + 4 <= scene.n_variables and (not plants or rng.random() < 0.75):
        if plants and rng.random() < 0.5:
            load = pick(rng, plants)
        else:
            load, free = free, free + 1
            scene.put(load, scene.disturbed(load, source(rng, n_rows)) + scene.noise(load) / 10)
        setpoint = None
        if rng.random() < 0.65:
            setpoint, free = free, free + 1
            levels = steps(rng, n_rows, spread(rng, 10, max(11, n_rows / 8)))
            scene.put(setpoint, scene.disturbed(setpoint, standardised(levels)))
        _close_loop(scene, load, setpoint, actuator=free, plant=free + 1)
        plants.append(free + 1)
        free += 2
    attach(scene, free)
    scene.add_sensor_noise(pick(rng, [0, 1]) * spread(rng, 0.005, 0.1, scene.n_variables))


def _close_loop(scene: Scene, load: int, setpoint: int | None, actuator: int, plant: int) -> None:
    """A first-order plant with dead time, under a P or PI controller or a thermostat."""
    rng, law = scene.rng, pick(scene.rng, ["P", "PI", "PI", "thermostat"])
    slowness, dead_time, wait = spread(rng, 1.5, 30), pick(rng, [1, 1, 2, 3, 6]), pick(rng, [0, 1])
    gain = max(0.4, slowness / (dead_time + wait + 1) * rng.uniform(0.2, 0.8))
    reset = gain / (slowness + 2 * dead_time) if law == "PI" else 0
    limit, band, pace = spread(rng, 2, 8), spread(rng, 0.1, 0.6), 1 - np.exp(-1 / slowness)
    targets = np.zeros(scene.n_rows) if setpoint is None else scene.values[:, setpoint]
    upsets = pace * spread(rng, 0.4, 1.2) * delayed(standardised(scene.values[:, load]), 1)
    upsets += spread(rng, 0.03, 0.4) * np.sqrt(pace) * scene.noise(plant)
    jitters = spread(rng, 0.03, 0.5) * scene.noise(actuator)
    moves, levels, integral = [-limit] * dead_time, [0.0], 0.0
    for target, upset, jitter in np.column_stack([targets, upsets, jitters]).tolist():
        levels.append(levels[-1] + pace * (moves[-dead_time] - levels[-1]) + upset)
        error = target - levels[-1 - wait]
        if law == "thermostat":
            error += jitter / 4
            moves.append(limit if error > band else -limit if error < -band else moves[-1])
        else:
            integral = min(max(integral + reset * error, -limit), limit)
            moves.append(min(max(gain * error + integral + jitter, -limit), limit))
    scene.values[:, actuator], scene.values[:, plant] = moves[dead_time:], levels[1:]
    for cause, lag in ((load, 1), (actuator, dead_time), (plant, 1)):
        scene.link(cause, plant, [lag])
    scene.link(plant, actuator, None if law == "PI" else [wait])
    scene.link(actuator, actuator, [] if law == "P" else None)
    if setpoint is not None:
        scene.link(setpoint, actuator, None if law == "PI" else [0])


def step_test(scene: Scene) -> None:
    """A few stepped inputs, and slow, smooth, quiet outputs that follow after a dead time."""
    rng, n_rows, count = scene.rng, scene.n_rows, scene.n_variables
    n_inputs = max(1, round(count * rng.uniform(0.25, 0.55)))
    stay = max(3, n_rows / spread(rng, 4, 80))
    binary, crossing = rng.random() < 0.35, pick(rng, [0, 0.5, 1.5]) / n_inputs
    for j in range(n_inputs):
        levels = switch(rng, n_rows, stay) if binary else steps(rng, n_rows, stay)
        scene.put(j, scene.disturbed(j, levels))
    for j in range(n_inputs, count):
        weights = np.zeros(j)
        weights[:n_inputs] = (rng.random(n_inputs) < crossing) * spread(rng, 0.2, 0.8, n_inputs)
        weights[rng.integers(j) if rng.random() < 0.25 else (j - n_inputs) % n_inputs] = 1
        causes, response = np.flatnonzero(weights), np.zeros(n_rows)
        for cause in causes:
            acting = delayed(standardised(scene.values[:, cause]), int(spread(rng, 0.7, 10)))
            slowness = stay * spread(rng, 0.03, 1.5)
            acting = settled(settled(acting, slowness), slowness * spread(rng, 0.02, 0.6))
            response += weights[cause] * signs(rng, 0.85) * acting
        response = standardised(response)
        response += pick(rng, [0, 0, rng.uniform(-0.15, 0.15)]) * response**2
        drift = standardised(settled(scene.noise(j), spread(rng, 3, 200)))
        scene.put(j, response + spread(rng, 0.01, 0.15) * drift, causes)
    outputs = np.arange(count) >= n_inputs
    scene.add_sensor_noise(outputs * spread(rng, 0.002, 0.05))
    if rng.random() < 0.6:
        tick = spread(rng, 0.005, 0.1)
        scene.misread(outputs * (np.round(scene.values / tick) * tick - scene.values))


def weather(scene: Scene) -> None:
    """Sun, air and wind, with the power, uptake, warmth and demand that follow them."""
    rng, n_rows, count, values = scene.rng, scene.n_rows, scene.n_variables, scene.values
    period = pick(rng, [24, 24, 48, 96, 144])
    day = np.sin(2 * np.pi * (np.arange(n_rows) / period + rng.random()))
    every = np.array(["sun", "air", "wind", "sky", "workday"])
    n_roles = rng.integers(1, min(4, count - 1) + 1)
    roles = every[np.sort(rng.choice(5, n_roles, False, np.array([3, 3, 2, 1, 1]) / 10))]
    for j, role in enumerate(roles):
        fronts = standardised(settled(scene.noise(j), spread(rng, 3, 60)))
        if role == "sun":
            scene.put(j, (day + rng.uniform(-0.2, 0.3)).clip(0) / (1 + np.exp(-1 - fronts)))
        elif role == "air":
            warmth = standardised(settled(values[:, 0] if j else day, period / 8))
            scene.put(j, rng.uniform(0.4, 1.5) * warmth + settled(fronts, 3), range(j))
        elif role == "wind":
            scene.put(j, np.exp(rng.uniform(0.3, 0.5) * fronts + rng.uniform(0, 0.2) * day))
        elif role == "sky":  # In a few classes.
            scene.put(j, fronts.round().clip(0, 2))
        else:
            days = np.arange(n_rows) // pick(rng, [period, period, 1])
            scene.put(j, 1.0 * (days % 7 < 5) * (rng.random(days[-1] + 1) > 0.04)[days])
    for j in range(len(roles), count):
        causes = rng.permutation(j if rng.random() < 0.4 else len(roles))[: pick(rng, [1, 1, 2, 3])]
        effect = pick(rng, [_converter, _body, _demand, _total], [4, 3, 3.5, 0.8 * (j > 2)])
        effect(scene, j, causes, period)
    gusty = np.arange(count) < len(roles)  # The weather is measured at one point.
    shares = np.where(gusty, spread(rng, 0.01, 0.12, count), spread(rng, 0.003, 0.04, count))
    scale = np.where(values.min(0) >= 0, values, values.std(0)) * (values != values.round()).any(0)
    scene.misread(shares * scale * rng.normal(size=values.shape))


def _converter(scene: Scene, j: int, causes: np.ndarray, period: int) -> None:
    """A near copy of its cause, often with a ceiling: a turbine, a solar panel, a leaf."""
    rng, supply = scene.rng, scene.values[:, causes[0]]
    supply = (supply - supply.min()) / (supply.std() + 1e-12)
    rated = np.quantile(supply, rng.uniform(0.75, 0.97)) + 1e-6
    outputs = [
        np.minimum(supply, rated) ** rng.uniform(1, 3),
        supply / (supply + rated / 2),
        supply,
    ]
    efficiency = spread(rng, 0.01, 0.2) * scene.noise(j)
    efficiency += 0.15 * standardised(scene.values[:, causes[1:]]).sum(1)
    scene.values[:, j] = pick(rng, outputs) * np.exp(efficiency.clip(-2, 2))
    for cause in causes:
        scene.link(cause, j, [0])


def _body(scene: Scene, j: int, causes: np.ndarray, period: int) -> None:
    """Something that warms or dries slowly."""
    rng, lag = scene.rng, pick(scene.rng, [0, 1])
    acting = standardised(scene.values[:, causes]) @ signs(rng, 0.75, len(causes))
    acting = delayed(acting, lag) + spread(rng, 0.1, 1.5) * scene.noise(j)
    scene.values[:, j] = settled(acting, spread(rng, 0.5, period / 3))
    scene.link(j, j, [1])
    for cause in causes:
        scene.link(cause, j, [lag])


def _demand(scene: Scene, j: int, causes: np.ndarray, period: int) -> None:
    """People's use of something, by the hour, the weekday and the weather."""
    rng, n_rows = scene.rng, scene.n_rows
    felt = standardised(scene.values[:, causes]).clip(-3, 3)
    felt = pick(rng, [felt, -felt, abs(felt - 0.5)]) @ spread(rng, 0.15, 0.5, len(causes))
    weekend = np.arange(n_rows) // period % 7 >= 5
    habit = rng.uniform(0.1, 0.8) * cycle(rng, n_rows, period) + rng.normal(0, 0.3) * weekend
    whim = spread(rng, 0.05, 0.3) * standardised(settled(scene.noise(j), spread(rng, 0.3, 8)))
    rate = spread(rng, 3, 300) * np.exp(felt + habit + whim)
    scene.put(j, rng.poisson(rate) if rng.random() < 0.5 else rate)
    for cause in causes:
        scene.link(cause, j, [0])


def _total(scene: Scene, j: int, causes: np.ndarray, period: int) -> None:
    """The sum of a few columns, and of a small part that has no meter."""
    parts = scene.rng.permutation(j)[: scene.rng.integers(2, 5)]
    total = (scene.values[:, parts] / (scene.values[:, parts].std(0) + 1e-12)).sum(1)
    scene.values[:, j] = total + spread(scene.rng, 0.003, 0.2) * scene.noise(j)
    for part in parts:
        scene.link(part, j, [0])


def copies(scene: Scene) -> None:
    """Quantities that are all but functions of others. Any of the sensors may be the noisier."""
    rng, n_rows, values = scene.rng, scene.n_rows, scene.values
    for j in range(scene.n_variables):
        own = standardised(settled(scene.noise(j), spread(rng, 1, 80)))
        if not j or rng.random() < 0.3:
            scene.put(j, pick(rng, [own, np.exp(0.4 * own)]))
            continue
        causes = rng.permutation(j)[: pick(rng, [1, 1, 1, 2])]
        supply = values[:, causes[0]] - values[:, causes[0]].min()
        rated = np.quantile(supply, pick(rng, [1, 1, rng.uniform(0.75, 0.97)]))
        effect = standardised(np.minimum(supply, rated) ** pick(rng, [1, 1, rng.uniform(0.6, 3)]))
        effect += rng.uniform(0.2, 1) * standardised(values[:, causes[1:]]).sum(1)
        if rng.random() < 0.5:
            effect = settled(delayed(effect, pick(rng, [0, 1])), spread(rng, 0.5, 15))
        scene.put(j, standardised(effect) + pick(rng, [0.01, spread(rng, 0.02, 0.4)]) * own, causes)
    shares = spread(rng, 0.02, 0.25) * spread(rng, *pick(rng, [(1, 1), (0.3, 2)]), len(values.T))
    sizes = pick(rng, [1, (values - values.min(0)) / (2 * values.std(0) + 1e-12) + 0.1])
    scene.misread(shares * sizes * values.std(0) * rng.normal(size=(n_rows, len(shares))))


def services(scene: Scene) -> None:
    """Requests, usage, latencies and queues under one load, which may be unrecorded."""
    rng, n_rows = scene.rng, scene.n_rows
    mood = rng.uniform(0, 0.6) * cycle(rng, n_rows, random_period(rng, n_rows))
    mood += spread(rng, 0.1, 0.5) * wander(rng, n_rows, spread(rng, 3, 100))
    load = np.exp(mood + spread(rng, 0.03, 0.35) * wander(rng, n_rows, 0.7))
    recorded, linked = rng.random() < 0.5, pick(rng, [0, 0.6, 0.8, 1], [1, 3, 3, 3])
    usual_lags, loaded = pick(rng, [[0], [0, 0, 1], [0, 1, 1, 2]]), set()
    if recorded:
        scene.put(0, load * np.exp(0.1 * scene.noise(0)))
    for j in range(int(recorded), scene.n_variables):
        causes = rng.permutation(j)[: pick(rng, [1, 1, 2]) if rng.random() < linked else 0]
        work = np.zeros(n_rows)
        if not recorded and (not len(causes) or rng.random() < 0.3):
            loaded.add(j)
            work += load / load.mean()
        role = pick(rng, ["requests", "usage", "latency", "queue", "memory"], [4, 2, 2, 1, 1])
        for cause in causes if len(causes) or not recorded else [0]:
            lag, upstream = pick(rng, usual_lags), scene.values[:, cause]
            scene.link(cause, j, [lag])
            work += delayed(upstream, lag) / (upstream.mean() + 1e-12)
        noise = scene.noise(j, pick(rng, ["normal", "laplace", "exponential"]))
        noise = standardised(settled(noise, pick(rng, [0.1, 0.1, 1, 5])))
        work *= np.exp((spread(rng, 0.04, 0.4) * noise).clip(-3, 3)) / (work.mean() + 1e-12)
        spikes = (rng.random(n_rows) < pick(rng, [0, 0, 0.003, 0.02])) * rng.exponential(3, n_rows)
        scene.put(j, _served(rng, work + spikes, role))
    scene.followers.append(loaded)


def _served(rng: np.random.Generator, work: np.ndarray, role: str) -> np.ndarray:
    """What a service reports under `work`, whose mean is about 1."""
    capacity = np.quantile(work, rng.uniform(0.8, 1)) + 1e-6
    if role == "usage":
        return np.minimum(work / capacity + rng.uniform(0, 0.2), 1)
    if role == "latency":
        return 1 / (1 - rng.uniform(0.5, 0.95) * np.tanh(work / capacity))
    if role == "queue":
        backlog = np.cumsum(work - max(np.quantile(work, 0.8), 1.3 * work.mean()))
        return work + backlog - np.minimum.accumulate(np.minimum(backlog, 0))
    if role == "memory":
        return settled(work, spread(rng, 2, 40))
    return rng.poisson(spread(rng, 10, 3000) * work)
