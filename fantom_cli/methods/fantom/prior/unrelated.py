"""Independent columns that look like real recordings, with or without planted links."""

import numpy as np
from scipy.signal import lfilter

from fantom_cli.methods.fantom.prior import dynamics, installations, machines
from fantom_cli.methods.fantom.prior.sampler import CURVES, Sampler, delayed, lowpass, standardised
from fantom_cli.methods.fantom.prior.simulation import Simulation

DONORS = (
    dynamics.rivers,
    dynamics.heat,
    installations.control,
    installations.services,
    installations.step_test,
    installations.weather,
    machines.relays,
)


def unrelated(sim: Simulation) -> None:
    """Each column is an independent process, or one column of an independent system."""
    rng = sim.rng
    for j in range(sim.n_variables):
        column = np.zeros(sim.n_rows)
        if rng.random() < 0.3:
            donor = Simulation(rng, 4, sim.n_rows)
            rng.pick(DONORS)(donor)
            column = donor.values[:, rng.integers(4)]
        while not np.ptp(column):
            column = _process(rng, sim.n_rows)
        sim.put(j, sim.disturbed(j, standardised(column)))


def planted(sim: Simulation) -> None:
    """Independent columns, to some of which a lagged function of another is added."""
    unrelated(sim)
    rng, values = sim.rng, sim.values
    links = rng.graph(sim.n_variables, rng.uniform(0.6, 1.2))
    lags, curved = rng.pick([[1], [1, 2], [1, 2, 3], [0, 1, 2, 3, 5]]), rng.pick([0, 0.5])
    strength, by_changes = rng.log_uniform(0.35, 1.2), rng.random() < 0.5
    for effect, cause in np.argwhere(links.T):
        lag, curve = rng.pick(lags), rng.pick(CURVES) if rng.random() < curved else np.positive
        share = standardised(delayed(curve(standardised(values[:, cause])), lag))
        if by_changes:  # Sized against the effect's changes from row to row, not its range.
            share *= min(3, np.diff(values[:, effect]).std() / (np.diff(share).std() + 1e-12))
        values[:, effect] += strength * rng.log_uniform(0.7, 1.4) * rng.signs() * share
        sim.link(cause, effect, [lag])


def _process(rng: Sampler, n_rows: int) -> np.ndarray:
    noise, stay = rng.normal(size=n_rows), rng.log_uniform(2, max(3, n_rows / 8))
    wander, period = rng.ar1(n_rows, stay), rng.period(n_rows)
    pole, angle = 1 - rng.log_uniform(0.005, 0.2), rng.log_uniform(0.05, 2)
    phase = np.cumsum(np.exp(0.1 * wander)) / period
    spectrum = np.fft.rfft(noise) / np.arange(1, n_rows // 2 + 2) ** rng.uniform(0.3, 1.2)
    processes = {
        "walk": lambda: np.cumsum(rng.standard_t(rng.log_uniform(2.5, 30), n_rows)),
        "smooth": lambda: lowpass(lowpass(wander, rng.log_uniform(1, 20)), rng.log_uniform(1, 10)),
        "ringing": lambda: lfilter([1], [1, -2 * pole * np.cos(angle), pole**2], noise),
        "beating": lambda: np.exp(rng.log_uniform(0.5, 8) * np.sin(2 * np.pi * phase)),
        "sawtooth": lambda: phase % 1,
        "spiky": lambda: lowpass(
            (noise > rng.uniform(1, 2.5)) * np.exp(wander), rng.log_uniform(0.2, 9)
        ),
        "bursty": lambda: (
            lowpass(noise, rng.log_uniform(0.1, 3)) * np.exp(rng.uniform(0.4, 1) * wander)
        ),
        "plateaus": lambda: wander.clip(rng.uniform(-1.5, 0), rng.uniform(0.3, 1.5)),
        "duty": lambda: lowpass(rng.switch(n_rows, stay) * (3 + wander), rng.log_uniform(0.2, 10)),
        "seasonal": lambda: rng.cycle(n_rows, period) + rng.log_uniform(0.1, 1.5) * wander,
        "growing": lambda: rng.trend(n_rows) + rng.log_uniform(0.02, 0.5) * wander,
        "long memory": lambda: np.fft.irfft(spectrum, n_rows),
        "shifting": lambda: 5 * rng.steps(n_rows, n_rows / 5) + rng.ar1(n_rows, stay / 5),
        "skewed": lambda: np.exp(rng.uniform(0.4, 1.2) * wander),
        "source": lambda: rng.exogenous(n_rows),
    }
    column = standardised(rng.pick(list(processes.values()))())
    column += rng.pick([0, rng.log_uniform(0.005, 0.4)]) * rng.normal(size=n_rows)
    return np.round(column * rng.log_uniform(1, 20)) if rng.random() < 0.25 else column
