"""Columns that look real and have nothing to do with each other, unless a link is planted."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from fantom_cli.methods.fantom.prior import dynamics, installations, machines
from fantom_cli.methods.fantom.prior.parts import (
    CURVES,
    cycle,
    delayed,
    pick,
    random_links,
    random_period,
    settled,
    signs,
    source,
    spread,
    standardised,
    steps,
    switch,
    trend,
    wander,
)
from fantom_cli.methods.fantom.prior.scene import Scene

DONORS = (
    dynamics.rivers,
    dynamics.heat,
    installations.control,
    installations.services,
    installations.step_test,
    installations.weather,
    machines.relays,
)


def unrelated(scene: Scene) -> None:
    """Each column has a look of its own, or is cut from another system."""
    rng = scene.rng
    for j in range(scene.n_variables):
        column = np.zeros(scene.n_rows)
        if rng.random() < 0.3:
            donor = Scene(rng, 4, scene.n_rows)
            pick(rng, DONORS)(donor)
            column = donor.values[:, rng.integers(4)]
        while not np.ptp(column):
            column = _look(rng, scene.n_rows)
        scene.put(j, scene.disturbed(j, standardised(column)))


def planted(scene: Scene) -> None:
    """Unrelated columns, with a lagged and perhaps curved share of one added to another."""
    unrelated(scene)
    rng, values = scene.rng, scene.values
    links = random_links(rng, scene.n_variables, rng.uniform(0.6, 1.2))
    lags, curved = pick(rng, [[1], [1, 2], [1, 2, 3], [0, 1, 2, 3, 5]]), pick(rng, [0, 0.5])
    strength, by_changes = spread(rng, 0.35, 1.2), rng.random() < 0.5
    for effect, cause in np.argwhere(links.T):
        lag, curve = pick(rng, lags), pick(rng, CURVES) if rng.random() < curved else np.positive
        share = standardised(delayed(curve(standardised(values[:, cause])), lag))
        if by_changes:  # Sized against the effect's changes from row to row, not its range.
            share *= min(3, np.diff(values[:, effect]).std() / (np.diff(share).std() + 1e-12))
        values[:, effect] += strength * spread(rng, 0.7, 1.4) * signs(rng) * share
        scene.link(cause, effect, [lag])


def _look(rng: Generator, n_rows: int) -> np.ndarray:
    noise, stay = rng.normal(size=n_rows), spread(rng, 2, max(3, n_rows / 8))
    slow, period = wander(rng, n_rows, stay), random_period(rng, n_rows)
    pole, angle = 1 - spread(rng, 0.005, 0.2), spread(rng, 0.05, 2)
    phase = np.cumsum(np.exp(0.1 * slow)) / period
    spectrum = np.fft.rfft(noise) / np.arange(1, n_rows // 2 + 2) ** rng.uniform(0.3, 1.2)
    looks = {
        "walk": lambda: np.cumsum(rng.standard_t(spread(rng, 2.5, 30), n_rows)),
        "smooth": lambda: settled(settled(slow, spread(rng, 1, 20)), spread(rng, 1, 10)),
        "ringing": lambda: lfilter([1], [1, -2 * pole * np.cos(angle), pole**2], noise),
        "beating": lambda: np.exp(spread(rng, 0.5, 8) * np.sin(2 * np.pi * phase)),
        "sawtooth": lambda: phase % 1,
        "spiky": lambda: settled((noise > rng.uniform(1, 2.5)) * np.exp(slow), spread(rng, 0.2, 9)),
        "bursty": lambda: settled(noise, spread(rng, 0.1, 3)) * np.exp(rng.uniform(0.4, 1) * slow),
        "plateaus": lambda: slow.clip(rng.uniform(-1.5, 0), rng.uniform(0.3, 1.5)),
        "duty": lambda: settled(switch(rng, n_rows, stay) * (3 + slow), spread(rng, 0.2, 10)),
        "seasonal": lambda: cycle(rng, n_rows, period) + spread(rng, 0.1, 1.5) * slow,
        "growing": lambda: trend(rng, n_rows) + spread(rng, 0.02, 0.5) * slow,
        "long memory": lambda: np.fft.irfft(spectrum, n_rows),
        "shifting": lambda: 5 * steps(rng, n_rows, n_rows / 5) + wander(rng, n_rows, stay / 5),
        "skewed": lambda: np.exp(rng.uniform(0.4, 1.2) * slow),
        "source": lambda: source(rng, n_rows),
    }
    column = standardised(pick(rng, list(looks.values()))())
    column += pick(rng, [0, spread(rng, 0.005, 0.4)]) * rng.normal(size=n_rows)
    return np.round(column * spread(rng, 1, 20)) if rng.random() < 0.25 else column
