"""Sparse difference equations, which are solved by filtering whole series."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from fantom_cli.methods.fantom.prior.sampler import (
    CURVES,
    Curve,
    Sampler,
    delayed,
    lowpass,
    standardised,
)
from fantom_cli.methods.fantom.prior.simulation import Simulation

MEMORIES = [(0, 0), (0, 0.6), (0.3, 0.9), (0.3, 0.9), (0.7, 0.995), (0, 0.99), (-0.4, 0.9)]


@dataclass(frozen=True)
class Style:
    """What the mechanisms of one system have in common."""

    gain: float  # a standardised cause's weight, in standard deviations of the effect's noise
    memory: tuple[float, float]  # the range of each variable's autoregressive pole
    shapes: list[str]  # each variable's noise, from `NOISES`
    instant: float  # the share of links at lag 0
    positive: float = 0.5  # the share of links with a positive weight
    longest_lag: int = 1
    curved: float = 0  # the share of links that are nonlinear
    far: float = 0  # the share of links at lags of 4 to 60
    smeared: float = 0  # the share of links that act over several lags
    second_order: float = 0  # the share of variables with two poles
    sources: float = 0  # the share of parentless variables that are exogenous inputs
    discrete: float = 0  # the share of variables that are switches, levels or counts


def random_style(sim: Simulation) -> Style:
    rng = sim.rng
    return Style(
        gain=rng.log_uniform(max(0.25, 5 / np.sqrt(sim.n_rows)), rng.pick([1.2, 2, 6])),
        memory=rng.pick(MEMORIES),
        shapes=rng.noise_shapes(sim.n_variables),
        instant=rng.pick([0, 0, 0.3, 0.6, 1]),
        positive=rng.pick([0.5, 0.8]),
        longest_lag=rng.pick([1, 2, 3, 3]),
        curved=rng.pick([0, 0, 0.4, 0.9]),
        far=rng.pick([0, 0, 0, 0.3]),
        smeared=rng.pick([0, 0, 0, 0.4]),
        second_order=rng.pick([0, 0.2, 0.5]),
        sources=rng.pick([0, 0, 0.5, 1]),
        discrete=rng.pick([0, 0, 0.3]),
    )


def machine(sim: Simulation) -> None:
    """A system with any mix of the features that `Style` lists, and perhaps feedback."""
    rng = sim.rng
    parents = rng.pick([0, 0.5, 0.8, 1, 1.2, 1.5, 2], [1, 2, 3, 4, 3, 2, 1.5])
    links = rng.graph(sim.n_variables, parents, rng.pick([0, 0, 0, 0.15, 0.3]))
    solve(sim, links, random_style(sim))


def linear(sim: Simulation) -> None:
    """Linear links. At lag 0, only non-Gaussian noise, a collider or a memory orients them."""
    rng = sim.rng
    style = Style(
        gain=rng.log_uniform(0.45, 2),
        memory=rng.pick([(0, 0), (0, 0), (0.2, 0.7), (0, 0.9)]),
        shapes=rng.noise_shapes(sim.n_variables, normal=0.3),
        instant=rng.pick([1, 1, 0.7, 0]),
    )
    parents = rng.pick([0, rng.uniform(0.3, 1.6)], [1, 9])
    solve(sim, rng.graph(sim.n_variables, parents), style)


def attach(sim: Simulation, first: int) -> None:
    """Fills the variables from `first` on, each of which follows up to two earlier ones."""
    style = random_style(sim)
    for j in range(first, sim.n_variables):
        causes = sim.rng.permutation(j)[: sim.rng.pick([0, 1, 1, 1, 2])]
        sim.values[:, j] = _mechanism(sim, j, causes, style)(0)


def solve(sim: Simulation, links: np.ndarray, style: Style) -> None:
    """Iterates to the fixed point of any feedback, and weakens it while there is none."""
    mechanisms = [_mechanism(sim, j, np.flatnonzero(links[:, j]), style) for j in range(len(links))]
    for sweep in range(40 if np.tril(links).any() else 1):
        before = sim.values.copy()
        for j, mechanism in enumerate(mechanisms):
            sim.values[:, j] = mechanism(0.6 * 0.7 ** (sweep // 8))
        change = abs(sim.values - before).mean(0)
        if (change <= 0.03 * abs(np.diff(sim.values, axis=0)).mean(0)).all():
            return


def _mechanism(
    sim: Simulation, j: int, causes: Iterable[int], style: Style
) -> Callable[[float], np.ndarray]:
    """Draws variable `j`'s equation. The result maps the feedback links' gain to its series."""
    rng, noise = sim.rng, sim.noise(j, style.shapes[j])
    terms = {cause: _term(sim, cause, j, style) for cause in causes}
    if not terms and rng.random() < style.sources:
        exogenous = sim.disturbed(j, rng.exogenous(sim.n_rows))
        exogenous += rng.pick([0, 0.05, 0.3]) * noise
        sim.link(j, j)
        return lambda _: exogenous
    denominator = _memory(rng, style)
    sim.link(j, j, np.flatnonzero(denominator)[1:])
    gain = style.gain * rng.log_uniform(0.6, 1.6)
    product = len(terms) > 1 and rng.random() < style.curved / 3
    swing = rng.uniform(0.3, 1) if rng.random() < style.curved / 4 else 0
    readout: Curve = np.positive
    if rng.random() < style.discrete:
        readout = _readout(rng, sim.n_rows)
        sim.link(j, j)

    def series(feedback: float) -> np.ndarray:
        parts = [
            term(sim.values[:, cause]) * (feedback if cause > j else 1)
            for cause, term in terms.items()
        ]
        if product:
            parts.append(parts[0] * parts[1] / 1.5)
        size = np.exp(swing * np.tanh(parts[0])) if swing and parts else 1
        return readout(standardised(lfilter([1], denominator, gain * sum(parts) + size * noise)))

    return series


def _term(sim: Simulation, cause: int, effect: int, style: Style) -> Curve:
    """Draws one link. The result maps the cause's series to its term in the equation."""
    rng = sim.rng
    lag = int(rng.integers(1, style.longest_lag + 1))
    if rng.random() < style.far:
        lag = int(rng.log_uniform(4, np.clip(sim.n_rows / 20, 5, 60)))
    elif cause < effect and rng.random() < style.instant:
        lag = 0
    taps = rng.uniform(0.4, 1, rng.pick([2, 2, 3, 6, 12]) if rng.random() < style.smeared else 1)
    sim.link(cause, effect, range(lag, lag + len(taps)))
    curve = rng.pick(CURVES) if rng.random() < style.curved else np.positive
    weight = rng.log_uniform(0.55, 1.5) * rng.signs(style.positive)

    def term(x: np.ndarray) -> np.ndarray:
        acting = x if curve is np.positive else curve(standardised(x))
        return weight * standardised(np.convolve(delayed(acting, lag), taps)[: len(x)])

    return term


def _memory(rng: Sampler, style: Style) -> np.ndarray:
    """The denominator of a filter with one pole, two, or a resonance."""
    pole = rng.uniform(*style.memory)
    if rng.random() >= style.second_order:
        return np.array([1, -pole])
    if rng.random() < 0.4:
        return np.array([1, -2 * pole * np.cos(rng.log_uniform(0.1, 1.5)), pole**2])
    return np.convolve([1, -pole], [1, -pole * rng.uniform(-0.5, 0.9)])


def _readout(rng: Sampler, n_rows: int) -> Curve:
    """Turns a standardised state into a switch, a floor, a few levels or a count."""
    threshold, rate, seed = rng.uniform(-0.5, 1), rng.log_uniform(1, 30), rng.integers(2**32)

    def count(x: np.ndarray) -> np.ndarray:
        fixed = np.random.default_rng(seed)  # the same numbers in every sweep
        mean = rate * np.exp(0.6 * np.minimum(x, 3))
        if rate > 4:
            return np.round(mean + np.sqrt(mean) * fixed.normal(size=n_rows)).clip(0)
        # A Poisson count is the number of arrivals before the time `mean`.
        return (fixed.exponential(size=(40, n_rows)).cumsum(0) < mean).sum(0).astype(float)

    readouts: list[Curve] = [
        lambda x: np.heaviside(x - threshold, 0),
        lambda x: np.maximum(x - threshold + 0.5, 0),
        lambda x: np.round(x.clip(-2, 2)),
        count,
    ]
    return rng.pick(readouts)


def relays(sim: Simulation) -> None:
    """Switches, interlocks, modes and alarms, among the readings that trip or follow them."""
    rng, n_rows, values = sim.rng, sim.n_rows, sim.values
    links = rng.graph(sim.n_variables, rng.uniform(0.6, 1.5))
    analogue = rng.random(sim.n_variables) < rng.pick([0, 0.15, 0.4])
    slip, pace = rng.log_uniform(0.001, 0.1), rng.log_uniform(3, max(4, n_rows / 15))
    usual_lags = rng.pick([[0], [1], [0, 0, 1], [0, 1, 1, 2, 3, 6]])
    for j in range(sim.n_variables):
        states = []
        for cause in np.flatnonzero(links[:, j]):
            lag = rng.pick(usual_lags)
            sim.link(cause, j, [lag])
            level = values[:, cause].mean() + analogue[cause] * rng.uniform(-0.5, 1.2)
            states.append(delayed(values[:, cause] > level, lag) ^ (rng.random() < 0.25))
        stay = pace * rng.log_uniform(0.5, 2)
        if analogue[j]:
            followed = lowpass(np.sum(states, 0), rng.log_uniform(0.1, 8)) if states else 0
            noise = lowpass(sim.noise(j), rng.log_uniform(0.2, 3) if states else stay)
            sim.put(j, standardised(followed + rng.log_uniform(0.02, 0.4) * standardised(noise)))
            continue
        if states:
            gates = [np.all(states, 0), np.any(states, 0), np.sum(states, 0)]
            state = rng.pick(gates, [2, 2, 1]).astype(float)
            faulty = rng.switch(n_rows, rng.pick([0.5, 2]) / slip, slip) > 0
            state = np.where(faulty, rng.pick([state == 0, state == 0, 0, 1]), state)
        else:
            modes = range(rng.pick([1, 1, 1, 3]))
            state = np.sum([rng.switch(n_rows, stay, rng.log_uniform(0.05, 0.6)) for _ in modes], 0)
        # A disturbance trips the relay, or holds it off.
        upset = sim.noise_mean[:, j] + (sim.noise_scale[:, j] - 1) * rng.normal(size=n_rows)
        sim.put(j, np.where(abs(upset) > 1.5, upset > 0, state))
