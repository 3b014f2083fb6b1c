"""The flaws of real recordings: disturbances of the mechanisms, and faults of the sensors."""

import numpy as np

from fantom_cli.methods.fantom.prior.sampler import NOISES, delayed, lowpass, standardised
from fantom_cli.methods.fantom.prior.simulation import LEAD_IN, Simulation


def _some(sim: Simulation) -> np.ndarray:
    """The variables that a flaw touches: one, a few, or all."""
    share = sim.rng.pick([0.15, 0.4, 1, 1])
    return sim.rng.permutation(sim.n_variables)[: max(1, round(share * sim.n_variables))]


def _sizes(sim: Simulation, low: float, high: float) -> np.ndarray:
    """A flaw's size for each variable: about equal for those it touches, and 0 for the others."""
    rng, touched, sizes = sim.rng, _some(sim), np.zeros(sim.n_variables)
    sizes[touched] = rng.log_uniform(low, high) * rng.log_uniform(0.6, 1.5, len(touched))
    return sizes


def _unrecorded(sim: Simulation) -> np.ndarray:
    shocks = NOISES[sim.rng.pick(["normal"] * 6 + list(NOISES))](sim.rng, sim.n_rows)
    return standardised(lowpass(shocks, sim.rng.pick([0.1, 0.1, 1, 3, 10, 30])))


# These return (rows, variables), which `draw` adds to the noise or to the readings.


def confounders(sim: Simulation) -> np.ndarray:
    """Unrecorded causes of two to four variables each, which may reach them at different lags."""
    rng, background = sim.rng, np.zeros(sim.values.shape)
    for _ in range(1 + rng.poisson(sim.n_variables / 12)):
        children = rng.permutation(sim.n_variables)[: rng.pick([2, 2, 2, 3, 4])]
        cause, lags = _unrecorded(sim), rng.pick([[0], [0], [0, 1], [0, 1, 2, 3]])
        for j in children:
            loading = rng.signs() * rng.log_uniform(0.6, 2)
            background[:, j] += loading * delayed(cause, rng.pick(lags))
        sim.confounded.append(set(children))
    return background


def factors(sim: Simulation) -> np.ndarray:
    """Up to three unrecorded causes of most variables."""
    rng, background = sim.rng, np.zeros(sim.values.shape)
    size, lags = rng.log_uniform(0.4, 2.5), rng.pick([[0], [0], [0], [0, 1, 2]])
    for _ in range(rng.pick([1, 1, 2, 3])):
        cause, positive = _unrecorded(sim), rng.pick([0.5, 1])
        children = np.flatnonzero(rng.random(sim.n_variables) < rng.pick([0.6, 1, 1]))
        for j in children:
            loading = size * rng.log_uniform(0.5, 1.5) * rng.signs(positive)
            background[:, j] += loading * delayed(cause, rng.pick(lags))
        sim.confounded.append(set(children))
    return background


def cycles(sim: Simulation) -> np.ndarray:
    """Cycles of one period, and at times a weekly cycle of seven periods."""
    rng, n_rows = sim.rng, sim.n_rows
    period, mean_phase = rng.period(n_rows), rng.random()
    phases = rng.normal(mean_phase, rng.pick([0.03, 0.5]), sim.n_variables)
    waves = np.column_stack([rng.cycle(n_rows, period, phase) for phase in phases])
    if rng.random() < 0.25:
        waves += rng.normal(0, 0.5, len(phases)) * rng.cycle(n_rows, 7 * period)[:, None]
    return waves * _sizes(sim, 0.4, 3)


def drifts(sim: Simulation) -> np.ndarray:
    rng, n = sim.rng, sim.n_variables
    trends = [rng.trend(sim.n_rows) for _ in range(rng.pick([1, n, n]))]
    return np.transpose(trends) * rng.signs(size=n) * _sizes(sim, 0.4, 3)


def shifts(sim: Simulation) -> np.ndarray:
    """Levels that jump, together or at different times."""
    rng, n = sim.rng, sim.n_variables
    rows = rng.integers(sim.n_rows, size=(rng.integers(1, 4), 1, rng.pick([1, n])))
    jumps = (np.arange(sim.n_rows)[:, None] > rows) * rng.signs(size=(len(rows), 1, n))
    return jumps.sum(0) * _sizes(sim, 0.5, 3)


# These disturb the mechanisms.


def volatility(sim: Simulation) -> None:
    """The noises' scales vary together, independently or with a cycle."""
    rng, n_rows = sim.rng, sim.n_rows
    swell = rng.ar1((n_rows, rng.pick([1, 1, sim.n_variables])), rng.log_uniform(3, 100))
    if rng.random() < 0.2:
        swell = rng.cycle(n_rows)[:, None]
    sim.noise_scale *= np.exp(swell * _sizes(sim, 0.25, 0.7))


def regimes(sim: Simulation) -> None:
    """Two or three regimes, in each of which a few mechanisms have another level or noise size."""
    rng, n = sim.rng, sim.rng.pick([2, 2, 3])
    order = [*range(n), *([0] if rng.random() < 0.3 else [])]
    ends = np.cumsum(rng.uniform(1, 2.5, len(order)))
    ends = LEAD_IN + ends[:-1] / ends[-1] * (sim.n_rows - LEAD_IN)
    sim.regimes = np.take(order, np.searchsorted(ends, np.arange(sim.n_rows)))
    for regime in range(1, n):
        rows = sim.regimes == regime
        for j in rng.permutation(sim.n_variables)[: 1 + rng.poisson(sim.n_variables / 6)]:
            if rng.random() < 0.6:
                sim.noise_mean[rows, j] += rng.signs() * rng.log_uniform(1, 4)
            else:
                sim.noise_scale[rows, j] *= rng.log_uniform(1.7, 3.5) ** rng.signs(0.7)


# These spoil the readings.


def slow_sensors(sim: Simulation) -> None:
    touched = _some(sim)
    for j in touched:
        sim.values[:, j] = lowpass(sim.values[:, j], sim.rng.log_uniform(0.7, 10))
    sim.blur_lags(touched)


def sensor_noise(sim: Simulation) -> None:
    sim.add_sensor_noise(_sizes(sim, sim.rng.pick([0.03, 0.2]), 0.9))


def bystanders(sim: Simulation) -> None:
    """An unlinked column holds only a cycle or trend, which the other columns share."""
    rng, n_rows = sim.rng, sim.n_rows
    shared = rng.pick([rng.cycle(n_rows), rng.trend(n_rows)], [2, 1])
    is_unlinked = (sim.links | sim.links.T).sum(0) == 0
    is_unlinked[[j for group in sim.confounded for j in group]] = False
    sizes = _sizes(sim, 0.7, 20) * sim.values.std(0)
    if not is_unlinked.any():
        sizes[:] = 0
    for j, size in enumerate(sizes):
        sim.values[:, j] += rng.signs() * size * lowpass(shared, rng.log_uniform(0.1, 10))
    for j in np.flatnonzero(is_unlinked)[:1]:
        sim.put(j, shared + rng.pick([0, 0.05]) * rng.normal(size=n_rows))


def warps(sim: Simulation) -> None:
    """A sensor whose response is monotone but not linear."""
    for j in _some(sim):
        x = sim.rng.uniform(0.3, 0.9) * standardised(sim.values[:, j]).clip(-6, 6)
        sim.values[:, j] = sim.rng.pick([np.exp, np.exp, np.tanh, np.sinh])(x)


def quantisation(sim: Simulation) -> None:
    """Readings are rounded, at worst to two or three levels."""
    ticks = _sizes(sim, 0.1, 1.5) * sim.values.std(0)
    errors = np.zeros(sim.values.shape)
    for j in np.flatnonzero(ticks):
        errors[:, j] = np.round(sim.values[:, j] / ticks[j]) * ticks[j] - sim.values[:, j]
    sim.add_errors(errors)


def clipping(sim: Simulation) -> None:
    for j in _some(sim):
        low, high = sim.rng.uniform(0.02, 0.3, 2) * sim.rng.pick([(0, 1), (1, 0), (0.5, 0.5)])
        bounds = np.quantile(sim.values[:, j], [low, 1 - high])
        if bounds[0] < bounds[1]:
            sim.values[:, j] = sim.values[:, j].clip(*bounds)


def outliers(sim: Simulation) -> None:
    """Spikes of one sensor, or of all at once."""
    rng, shape = sim.rng, sim.values.shape
    is_outlier = rng.random((shape[0], rng.pick([1, shape[1], shape[1]]))) < rng.log_uniform(
        0.001, 0.02
    )
    sizes = _sizes(sim, 4, 20) * sim.values.std(0)
    sim.values += is_outlier * sizes * rng.normal(rng.pick([0, 1]), 0.7, shape)


def held_values(sim: Simulation) -> None:
    """A sensor that is read less often than it is logged, or that sticks."""
    rng, rows = sim.rng, np.arange(sim.n_rows)
    for j in _some(sim)[: max(1, sim.n_variables // 3)]:
        if rng.random() < 0.6:
            fresh = rows % rng.integers(2, 7) == 0
            sim.blur_lags([j])
        else:
            fresh = (
                rng.switch(sim.n_rows, rng.log_uniform(5, 100), rng.log_uniform(0.03, 0.25)) == 0
            )
        sim.values[:, j] = sim.values[np.maximum.accumulate(rows * fresh), j]


def gaps(sim: Simulation) -> None:
    """Empty cells, singly or in stretches, of single sensors or of the whole logger."""
    rng, share = sim.rng, sim.rng.log_uniform(0.01, 0.3)
    if rng.random() < 0.3:  # One sensor is read less often.
        is_skipped = np.arange(sim.n_rows) % rng.integers(2, 7) > 0
        sim.values[is_skipped, rng.integers(sim.n_variables)] = np.nan
        if rng.random() >= 0.5:
            share = 0
    length, together = rng.pick([0, 0, 5, sim.n_rows / 60]), rng.random() < 0.25
    empty = None
    for j in _some(sim) if share else ():
        if empty is None or not together:
            stretches = rng.switch(sim.n_rows, length / share / 2, share) > 0
            empty = stretches if length else rng.random(sim.n_rows) < share
        sim.values[empty, j] = np.nan
