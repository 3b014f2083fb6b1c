"""Systems that data loggers record: control loops, test rigs, weather sites and services."""

import numpy as np

from fantom_cli.methods.fantom.prior.machines import attach
from fantom_cli.methods.fantom.prior.sampler import Sampler, delayed, lowpass, standardised
from fantom_cli.methods.fantom.prior.simulation import Simulation


def control(sim: Simulation) -> None:
    """Control loops, where one's output may disturb the next, and variables that follow them."""
    rng, n_rows, free = sim.rng, sim.n_rows, 0  # `free` is the first variable not yet filled
    plants: list[int] = []
    while free + 4 <= sim.n_variables and (not plants or rng.random() < 0.75):
        if plants and rng.random() < 0.5:
            load = rng.pick(plants)
        else:
            load, free = free, free + 1
            sim.put(load, sim.disturbed(load, rng.exogenous(n_rows)) + sim.noise(load) / 10)
        setpoint = None
        if rng.random() < 0.65:
            setpoint, free = free, free + 1
            levels = rng.steps(n_rows, rng.log_uniform(10, max(11, n_rows / 8)))
            sim.put(setpoint, sim.disturbed(setpoint, standardised(levels)))
        _close_loop(sim, load, setpoint, actuator=free, plant=free + 1)
        plants.append(free + 1)
        free += 2
    attach(sim, free)
    sim.add_sensor_noise(rng.pick([0, 1]) * rng.log_uniform(0.005, 0.1, sim.n_variables))


def _close_loop(
    sim: Simulation, load: int, setpoint: int | None, actuator: int, plant: int
) -> None:
    """A first-order plant with dead time, under a P or PI controller or a thermostat."""
    rng, law = sim.rng, sim.rng.pick(["P", "PI", "PI", "thermostat"])
    tau, dead_time, wait = rng.log_uniform(1.5, 30), rng.pick([1, 1, 2, 3, 6]), rng.pick([0, 1])
    gain = max(0.4, tau / (dead_time + wait + 1) * rng.uniform(0.2, 0.8))
    reset = gain / (tau + 2 * dead_time) if law == "PI" else 0
    limit, band, pace = rng.log_uniform(2, 8), rng.log_uniform(0.1, 0.6), 1 - np.exp(-1 / tau)
    targets = np.zeros(sim.n_rows) if setpoint is None else sim.values[:, setpoint]
    upsets = pace * rng.log_uniform(0.4, 1.2) * delayed(standardised(sim.values[:, load]), 1)
    upsets += rng.log_uniform(0.03, 0.4) * np.sqrt(pace) * sim.noise(plant)
    jitters = rng.log_uniform(0.03, 0.5) * sim.noise(actuator)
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
    sim.values[:, actuator], sim.values[:, plant] = moves[dead_time:], levels[1:]
    sim.link([load, actuator, plant], plant, [1, dead_time, 1])
    sim.link(plant, actuator, None if law == "PI" else [wait])
    sim.link(actuator, actuator, [] if law == "P" else None)
    if setpoint is not None:
        sim.link(setpoint, actuator, None if law == "PI" else [0])


def step_test(sim: Simulation) -> None:
    """A few stepped inputs, and slow, smooth, quiet outputs that follow after a dead time."""
    rng, n_rows, n = sim.rng, sim.n_rows, sim.n_variables
    n_inputs = max(1, round(n * rng.uniform(0.25, 0.55)))
    stay = max(3, n_rows / rng.log_uniform(4, 80))
    binary, crossing = rng.random() < 0.35, rng.pick([0, 0.5, 1.5]) / n_inputs
    for j in range(n_inputs):
        levels = rng.switch(n_rows, stay) if binary else rng.steps(n_rows, stay)
        sim.put(j, sim.disturbed(j, levels))
    for j in range(n_inputs, n):
        weights = np.zeros(j)
        weights[:n_inputs] = (rng.random(n_inputs) < crossing) * rng.log_uniform(0.2, 0.8, n_inputs)
        weights[rng.integers(j) if rng.random() < 0.25 else (j - n_inputs) % n_inputs] = 1
        causes, response = np.flatnonzero(weights), np.zeros(n_rows)
        for cause in causes:
            acting = delayed(standardised(sim.values[:, cause]), int(rng.log_uniform(0.7, 10)))
            tau = stay * rng.log_uniform(0.03, 1.5)
            acting = lowpass(lowpass(acting, tau), tau * rng.log_uniform(0.02, 0.6))
            response += weights[cause] * rng.signs(0.85) * acting
        response = standardised(response)
        response += rng.pick([0, 0, rng.uniform(-0.15, 0.15)]) * response**2
        drift = sim.red_noise(j, 3, 200)
        sim.put(j, response + rng.log_uniform(0.01, 0.15) * drift, causes)
    outputs = np.arange(n) >= n_inputs
    sim.add_sensor_noise(outputs * rng.log_uniform(0.002, 0.05))
    if rng.random() < 0.6:
        tick = rng.log_uniform(0.005, 0.1)
        sim.add_errors(outputs * (np.round(sim.values / tick) * tick - sim.values))


def weather(sim: Simulation) -> None:
    """Sun, air and wind, with the power, uptake, warmth and demand that follow them."""
    rng, n_rows, n, values = sim.rng, sim.n_rows, sim.n_variables, sim.values
    period = rng.pick([24, 24, 48, 96, 144])
    day = np.sin(2 * np.pi * (np.arange(n_rows) / period + rng.random()))
    quantities = np.array(["sun", "air", "wind", "sky", "workday"])
    n_roles = rng.integers(1, min(4, n - 1) + 1)
    roles = quantities[np.sort(rng.choice(5, n_roles, False, np.array([3, 3, 2, 1, 1]) / 10))]
    for j, role in enumerate(roles):
        fronts = sim.red_noise(j, 3, 60)
        if role == "sun":
            sim.put(j, (day + rng.uniform(-0.2, 0.3)).clip(0) / (1 + np.exp(-1 - fronts)))
        elif role == "air":
            warmth = standardised(lowpass(values[:, 0] if j else day, period / 8))
            sim.put(j, rng.uniform(0.4, 1.5) * warmth + lowpass(fronts, 3), range(j))
        elif role == "wind":
            sim.put(j, np.exp(rng.uniform(0.3, 0.5) * fronts + rng.uniform(0, 0.2) * day))
        elif role == "sky":  # in three classes
            sim.put(j, fronts.round().clip(0, 2))
        else:
            days = np.arange(n_rows) // rng.pick([period, period, 1])
            sim.put(j, 1.0 * (days % 7 < 5) * (rng.random(days[-1] + 1) > 0.04)[days])
    for j in range(len(roles), n):
        causes = rng.permutation(j if rng.random() < 0.4 else len(roles))[: rng.pick([1, 1, 2, 3])]
        effect = rng.pick([_converter, _body, _demand, _total], [4, 3, 3.5, 0.8 * (j > 2)])
        effect(sim, j, causes, period)
    is_weather = np.arange(n) < len(roles)  # noisier, since it is measured at one point
    shares = np.where(is_weather, rng.log_uniform(0.01, 0.12, n), rng.log_uniform(0.003, 0.04, n))
    scale = np.where(values.min(0) >= 0, values, values.std(0)) * (values != values.round()).any(0)
    sim.add_errors(shares * scale * rng.normal(size=values.shape))


def _converter(sim: Simulation, j: int, causes: np.ndarray, period: int) -> None:
    """A near copy of its cause, often with a ceiling: a turbine, a solar panel, a leaf."""
    rng, supply = sim.rng, sim.values[:, causes[0]]
    supply = (supply - supply.min()) / (supply.std() + 1e-12)
    rated = np.quantile(supply, rng.uniform(0.75, 0.97)) + 1e-6
    capped = np.minimum(supply, rated) ** rng.uniform(1, 3)
    outputs = [capped, supply / (supply + rated / 2), supply]
    efficiency = rng.log_uniform(0.01, 0.2) * sim.noise(j)
    efficiency += 0.15 * standardised(sim.values[:, causes[1:]]).sum(1)
    sim.values[:, j] = rng.pick(outputs) * np.exp(efficiency.clip(-2, 2))
    sim.link(causes, j, 0)


def _body(sim: Simulation, j: int, causes: np.ndarray, period: int) -> None:
    """A first-order response, as of something that warms or dries."""
    rng, lag = sim.rng, sim.rng.pick([0, 1])
    acting = standardised(sim.values[:, causes]) @ rng.signs(0.75, len(causes))
    acting = delayed(acting, lag) + rng.log_uniform(0.1, 1.5) * sim.noise(j)
    sim.values[:, j] = lowpass(acting, rng.log_uniform(0.5, period / 3))
    sim.link(j, j, [1])
    sim.link(causes, j, lag)


def _demand(sim: Simulation, j: int, causes: np.ndarray, period: int) -> None:
    """Demand, which follows the hour, the weekday and the weather."""
    rng, n_rows = sim.rng, sim.n_rows
    x = standardised(sim.values[:, causes]).clip(-3, 3)
    response = rng.pick([x, -x, abs(x - 0.5)]) @ rng.log_uniform(0.15, 0.5, len(causes))
    weekend = np.arange(n_rows) // period % 7 >= 5
    habit = rng.uniform(0.1, 0.8) * rng.cycle(n_rows, period) + rng.normal(0, 0.3) * weekend
    noise = rng.log_uniform(0.05, 0.3) * sim.red_noise(j, 0.3, 8)
    rate = rng.log_uniform(3, 300) * np.exp(response + habit + noise)
    sim.put(j, rng.poisson(rate) if rng.random() < 0.5 else rate)
    sim.link(causes, j, 0)


def _total(sim: Simulation, j: int, causes: np.ndarray, period: int) -> None:
    """The sum of a few columns, and of a small part that has no meter."""
    parts = sim.rng.permutation(j)[: sim.rng.integers(2, 5)]
    total = (sim.values[:, parts] / (sim.values[:, parts].std(0) + 1e-12)).sum(1)
    sim.values[:, j] = total + sim.rng.log_uniform(0.003, 0.2) * sim.noise(j)
    sim.link(parts, j, 0)


def copies(sim: Simulation) -> None:
    """Nearly deterministic links, where the cause or the effect may have the noisier sensor."""
    rng, n, values = sim.rng, sim.n_variables, sim.values
    for j in range(n):
        noise = sim.red_noise(j, 1, 80)
        if not j or rng.random() < 0.3:
            sim.put(j, rng.pick([noise, np.exp(0.4 * noise)]))
            continue
        causes = rng.permutation(j)[: rng.pick([1, 1, 1, 2])]
        supply = values[:, causes[0]] - values[:, causes[0]].min()
        rated = np.quantile(supply, rng.pick([1, 1, rng.uniform(0.75, 0.97)]))
        effect = standardised(np.minimum(supply, rated) ** rng.pick([1, 1, rng.uniform(0.6, 3)]))
        effect += rng.uniform(0.2, 1) * standardised(values[:, causes[1:]]).sum(1)
        if rng.random() < 0.5:
            effect = lowpass(delayed(effect, rng.pick([0, 1])), rng.log_uniform(0.5, 15))
        noise *= rng.pick([0.01, rng.log_uniform(0.02, 0.4)])
        sim.put(j, standardised(effect) + noise, causes)
    shares = rng.log_uniform(0.02, 0.25) * rng.log_uniform(*rng.pick([(1, 1), (0.3, 2)]), n)
    sizes = rng.pick([1, (values - values.min(0)) / (2 * values.std(0) + 1e-12) + 0.1])
    sim.add_errors(shares * sizes * values.std(0) * rng.normal(size=values.shape))


def services(sim: Simulation) -> None:
    """Requests, usage, latencies and queues under one load, which may be unrecorded."""
    rng, n_rows = sim.rng, sim.n_rows
    log_load = rng.uniform(0, 0.6) * rng.cycle(n_rows)
    log_load += rng.log_uniform(0.1, 0.5) * rng.ar1(n_rows, rng.log_uniform(3, 100))
    load = np.exp(log_load + rng.log_uniform(0.03, 0.35) * rng.ar1(n_rows, 0.7))
    recorded, linked = rng.random() < 0.5, rng.pick([0, 0.6, 0.8, 1], [1, 3, 3, 3])
    usual_lags, loaded = rng.pick([[0], [0, 0, 1], [0, 1, 1, 2]]), set()
    if recorded:
        sim.put(0, load * np.exp(0.1 * sim.noise(0)))
    for j in range(int(recorded), sim.n_variables):
        causes = rng.permutation(j)[: rng.pick([1, 1, 2]) if rng.random() < linked else 0]
        work = np.zeros(n_rows)
        if not recorded and (not len(causes) or rng.random() < 0.3):
            loaded.add(j)
            work += load / load.mean()
        role = rng.weighted({"requests": 4, "usage": 2, "latency": 2, "queue": 1, "memory": 1})
        for cause in causes if len(causes) or not recorded else [0]:
            lag, upstream = rng.pick(usual_lags), sim.values[:, cause]
            sim.link(cause, j, [lag])
            work += delayed(upstream, lag) / (upstream.mean() + 1e-12)
        noise = sim.noise(j, rng.pick(["normal", "laplace", "exponential"]))
        noise = standardised(lowpass(noise, rng.pick([0.1, 0.1, 1, 5])))
        work *= np.exp((rng.log_uniform(0.04, 0.4) * noise).clip(-3, 3)) / (work.mean() + 1e-12)
        spikes = (rng.random(n_rows) < rng.pick([0, 0, 0.003, 0.02])) * rng.exponential(3, n_rows)
        sim.put(j, _served(rng, work + spikes, role))
    sim.confounded.append(loaded)


def _served(rng: Sampler, work: np.ndarray, role: str) -> np.ndarray:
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
        return lowpass(work, rng.log_uniform(2, 40))
    return rng.poisson(rng.log_uniform(10, 3000) * work)
