"""What real recordings suffer from: disturbances of the mechanisms, and faults of the readings."""

import numpy as np

from fantom_cli.methods.fantom.prior.parts import (
    NOISES,
    cycle,
    delayed,
    pick,
    random_period,
    settled,
    signs,
    spread,
    standardised,
    switch,
    trend,
    wander,
)
from fantom_cli.methods.fantom.prior.scene import LEAD_IN, Scene


def _some(scene: Scene) -> np.ndarray:
    """The variables that a flaw touches: one, a few, or all."""
    share = pick(scene.rng, [0.15, 0.4, 1, 1])
    return scene.rng.permutation(scene.n_variables)[: max(1, round(share * scene.n_variables))]


def _sizes(scene: Scene, low: float, high: float) -> np.ndarray:
    """(variables,), of about one size for some variables, and 0 for the others."""
    rng, touched, sizes = scene.rng, _some(scene), np.zeros(scene.n_variables)
    sizes[touched] = spread(rng, low, high) * spread(rng, 0.6, 1.5, len(touched))
    return sizes


def _unrecorded(scene: Scene) -> np.ndarray:
    shocks = NOISES[pick(scene.rng, ["normal"] * 6 + list(NOISES))](scene.rng, scene.n_rows)
    return standardised(settled(shocks, pick(scene.rng, [0.1, 0.1, 1, 3, 10, 30])))


# Backgrounds are (rows, variables). Each may act in the mechanisms or be added to the readings.


def confounders(scene: Scene) -> np.ndarray:
    """Unrecorded causes of two to four variables each, which may reach them at different lags."""
    rng, background = scene.rng, np.zeros(scene.values.shape)
    for _ in range(1 + rng.poisson(scene.n_variables / 12)):
        followers = rng.permutation(scene.n_variables)[: pick(rng, [2, 2, 2, 3, 4])]
        cause, lags = _unrecorded(scene), pick(rng, [[0], [0], [0, 1], [0, 1, 2, 3]])
        for j in followers:
            background[:, j] += signs(rng) * spread(rng, 0.6, 2) * delayed(cause, pick(rng, lags))
        scene.followers.append(set(followers.tolist()))
    return background


def factors(scene: Scene) -> np.ndarray:
    """Up to three unrecorded causes of most variables."""
    rng, background = scene.rng, np.zeros(scene.values.shape)
    size, lags = spread(rng, 0.4, 2.5), pick(rng, [[0], [0], [0], [0, 1, 2]])
    for _ in range(pick(rng, [1, 1, 2, 3])):
        cause, positive = _unrecorded(scene), pick(rng, [0.5, 1])
        followers = np.flatnonzero(rng.random(scene.n_variables) < pick(rng, [0.6, 1, 1]))
        for j in followers:
            loading = size * spread(rng, 0.5, 1.5) * signs(rng, positive)
            background[:, j] += loading * delayed(cause, pick(rng, lags))
        scene.followers.append(set(followers.tolist()))
    return background


def cycles(scene: Scene) -> np.ndarray:
    """One period for all, at times with a week of seven of them."""
    rng, n_rows = scene.rng, scene.n_rows
    period, phase = random_period(rng, n_rows), rng.random()
    phases = rng.normal(phase, pick(rng, [0.03, 0.5]), scene.n_variables)
    waves = np.column_stack([cycle(rng, n_rows, period, own) for own in phases])
    if rng.random() < 0.25:
        waves += rng.normal(0, 0.5, len(phases)) * cycle(rng, n_rows, 7 * period)[:, None]
    return waves * _sizes(scene, 0.4, 3)


def drifts(scene: Scene) -> np.ndarray:
    rng, count = scene.rng, scene.n_variables
    courses = [trend(rng, scene.n_rows) for _ in range(pick(rng, [1, count, count]))]
    return np.transpose(courses) * signs(rng, size=count) * _sizes(scene, 0.4, 3)


def shifts(scene: Scene) -> np.ndarray:
    """Levels that jump, together or each at its own time."""
    rng, count = scene.rng, scene.n_variables
    rows = rng.integers(scene.n_rows, size=(rng.integers(1, 4), 1, pick(rng, [1, count])))
    jumps = (np.arange(scene.n_rows)[:, None] > rows) * signs(rng, size=(len(rows), 1, count))
    return jumps.sum(0) * _sizes(scene, 0.5, 3)


# These disturb the mechanisms.


def volatility(scene: Scene) -> None:
    """Noises that swell together, each by itself, or with the time of day."""
    rng, n_rows = scene.rng, scene.n_rows
    swell = wander(rng, (n_rows, pick(rng, [1, 1, scene.n_variables])), spread(rng, 3, 100))
    if rng.random() < 0.2:
        swell = cycle(rng, n_rows, random_period(rng, n_rows))[:, None]
    scene.loudness *= np.exp(swell * _sizes(scene, 0.25, 0.7))


def regimes(scene: Scene) -> None:
    """Two or three regimes, in each of which a few mechanisms have another level or noise size."""
    rng, count = scene.rng, pick(scene.rng, [2, 2, 3])
    order = [*range(count), *([0] if rng.random() < 0.3 else [])]
    ends = np.cumsum(rng.uniform(1, 2.5, len(order)))
    ends = LEAD_IN + ends[:-1] / ends[-1] * (scene.n_rows - LEAD_IN)
    scene.regimes = np.take(order, np.searchsorted(ends, np.arange(scene.n_rows)))
    for regime in range(1, count):
        rows = scene.regimes == regime
        for j in rng.permutation(scene.n_variables)[: 1 + rng.poisson(scene.n_variables / 6)]:
            if rng.random() < 0.6:
                scene.push[rows, j] += signs(rng) * spread(rng, 1, 4)
            else:
                scene.loudness[rows, j] *= spread(rng, 1.7, 3.5) ** signs(rng, 0.7)


# These spoil the readings.


def slow_sensors(scene: Scene) -> None:
    touched = _some(scene)
    for j in touched:
        scene.values[:, j] = settled(scene.values[:, j], spread(scene.rng, 0.7, 10))
    scene.blur_lags(touched)


def sensor_noise(scene: Scene) -> None:
    scene.add_sensor_noise(_sizes(scene, pick(scene.rng, [0.03, 0.2]), 0.9))


def bystanders(scene: Scene) -> None:
    """An idle column shows the bare cycle or trend that others have too, and causes nothing."""
    rng, n_rows = scene.rng, scene.n_rows
    course = pick(rng, [cycle(rng, n_rows, random_period(rng, n_rows)), trend(rng, n_rows)], [2, 1])
    is_idle = (scene.links | scene.links.T).sum(0) == 0
    is_idle[[j for group in scene.followers for j in group]] = False
    for j, size in enumerate(_sizes(scene, 0.7, 20) * scene.values.std(0) * is_idle.any()):
        scene.values[:, j] += signs(rng) * size * settled(course, spread(rng, 0.1, 10))
    for j in np.flatnonzero(is_idle)[:1]:
        scene.put(j, course + pick(rng, [0, 0.05]) * rng.normal(size=n_rows))


def warps(scene: Scene) -> None:
    """A sensor whose scale is monotone, but not straight."""
    for j in _some(scene):
        x = scene.rng.uniform(0.3, 0.9) * standardised(scene.values[:, j]).clip(-6, 6)
        scene.values[:, j] = pick(scene.rng, [np.exp, np.exp, np.tanh, np.sinh])(x)


def quantisation(scene: Scene) -> None:
    """From a coarse last digit to two or three levels."""
    ticks = _sizes(scene, 0.1, 1.5) * scene.values.std(0)
    errors = np.zeros(scene.values.shape)
    for j in np.flatnonzero(ticks):
        errors[:, j] = np.round(scene.values[:, j] / ticks[j]) * ticks[j] - scene.values[:, j]
    scene.misread(errors)


def clipping(scene: Scene) -> None:
    for j in _some(scene):
        low, high = scene.rng.uniform(0.02, 0.3, 2) * pick(scene.rng, [(0, 1), (1, 0), (0.5, 0.5)])
        bounds = np.quantile(scene.values[:, j], [low, 1 - high])
        if bounds[0] < bounds[1]:
            scene.values[:, j] = scene.values[:, j].clip(*bounds)


def wild_readings(scene: Scene) -> None:
    """Spikes of one sensor, or of all at once."""
    rng, shape = scene.rng, scene.values.shape
    wild = rng.random((shape[0], pick(rng, [1, shape[1], shape[1]]))) < spread(rng, 0.001, 0.02)
    sizes = _sizes(scene, 4, 20) * scene.values.std(0)
    scene.values += wild * sizes * rng.normal(pick(rng, [0, 1]), 0.7, shape)


def held_values(scene: Scene) -> None:
    """A sensor that is read less often than it is logged, or that sticks."""
    rng, rows = scene.rng, np.arange(scene.n_rows)
    for j in _some(scene)[: max(1, scene.n_variables // 3)]:
        if rng.random() < 0.6:
            fresh = rows % rng.integers(2, 7) == 0
            scene.blur_lags([j])
        else:
            fresh = switch(rng, scene.n_rows, spread(rng, 5, 100), spread(rng, 0.03, 0.25)) == 0
        scene.values[:, j] = scene.values[np.maximum.accumulate(rows * fresh), j]


def gaps(scene: Scene) -> None:
    """Empty cells, singly or in stretches, of single sensors or of the whole logger."""
    rng, share = scene.rng, spread(scene.rng, 0.01, 0.3)
    if rng.random() < 0.3:  # One sensor is read less often.
        is_skipped = np.arange(scene.n_rows) % rng.integers(2, 7) > 0
        scene.values[is_skipped, rng.integers(scene.n_variables)] = np.nan
        share *= rng.random() < 0.5
    length, together = pick(rng, [0, 0, 5, scene.n_rows / 60]), rng.random() < 0.25
    empty = None
    for j in _some(scene) if share else ():
        if empty is None or not together:
            stretches = switch(rng, scene.n_rows, length / share / 2, share) > 0
            empty = stretches if length else rng.random(scene.n_rows) < share
        scene.values[empty, j] = np.nan
