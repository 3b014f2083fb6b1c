"""Sparse difference equations, solved by filters over whole series."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from fantom_cli.methods.fantom.prior.parts import (
    CURVES,
    Curve,
    delayed,
    noise_shapes,
    pick,
    random_links,
    settled,
    signs,
    source,
    spread,
    standardised,
    switch,
)
from fantom_cli.methods.fantom.prior.scene import Scene

MEMORIES = [(0, 0), (0, 0.6), (0.3, 0.9), (0.3, 0.9), (0.7, 0.995), (0, 0.99), (-0.4, 0.9)]


@dataclass(frozen=True)
class Style:
    """What the mechanisms of one machine have in common. The shares are of links or variables."""

    gain: float  # Of a standardised cause, against the effect's noise.
    memory: tuple[float, float]
    shapes: list[str]
    instant: float
    positive: float = 0.5
    longest_lag: int = 1
    curved: float = 0
    far: float = 0
    smeared: float = 0
    second_order: float = 0
    sources: float = 0
    discrete: float = 0


def random_style(scene: Scene) -> Style:
    rng = scene.rng
    return Style(
        gain=spread(rng, max(0.25, 5 / np.sqrt(scene.n_rows)), pick(rng, [1.2, 2, 6])),
        memory=pick(rng, MEMORIES),
        shapes=noise_shapes(rng, scene.n_variables),
        instant=pick(rng, [0, 0, 0.3, 0.6, 1]),
        positive=pick(rng, [0.5, 0.8]),
        longest_lag=pick(rng, [1, 2, 3, 3]),
        curved=pick(rng, [0, 0, 0.4, 0.9]),
        far=pick(rng, [0, 0, 0, 0.3]),
        smeared=pick(rng, [0, 0, 0, 0.4]),
        second_order=pick(rng, [0, 0.2, 0.5]),
        sources=pick(rng, [0, 0, 0.5, 1]),
        discrete=pick(rng, [0, 0, 0.3]),
    )


def machine(scene: Scene) -> None:
    """Memories, curves, products, delays, loops, counts, switches and outside sources."""
    rng = scene.rng
    parents = pick(rng, [0, 0.5, 0.8, 1, 1.2, 1.5, 2], [1, 2, 3, 4, 3, 2, 1.5])
    links = random_links(rng, scene.n_variables, parents, pick(rng, [0, 0, 0, 0.15, 0.3]))
    solve(scene, links, random_style(scene))


def linear(scene: Scene) -> None:
    """Linear links. Within a row, only the noise's shape, a collider or a memory orients them."""
    rng = scene.rng
    style = Style(
        gain=spread(rng, 0.45, 2),
        memory=pick(rng, [(0, 0), (0, 0), (0.2, 0.7), (0, 0.9)]),
        shapes=noise_shapes(rng, scene.n_variables, normal=0.3),
        instant=pick(rng, [1, 1, 0.7, 0]),
    )
    parents = pick(rng, [0, rng.uniform(0.3, 1.6)], [1, 9])
    solve(scene, random_links(rng, scene.n_variables, parents), style)


def attach(scene: Scene, first: int) -> None:
    """Fills the variables from `first` on, each of which follows up to two earlier ones."""
    style = random_style(scene)
    for j in range(first, scene.n_variables):
        causes = scene.rng.permutation(j)[: pick(scene.rng, [0, 1, 1, 1, 2])]
        scene.values[:, j] = _mechanism(scene, j, causes, style)(0)


def solve(scene: Scene, links: np.ndarray, style: Style) -> None:
    """Sweeps until the loops agree with themselves, and weakens those that will not."""
    mechanisms = [_mechanism(scene, j, np.flatnonzero(own), style) for j, own in enumerate(links.T)]
    for sweep in range(40 if np.tril(links).any() else 1):
        before = scene.values.copy()
        for j, mechanism in enumerate(mechanisms):
            scene.values[:, j] = mechanism(0.6 * 0.7 ** (sweep // 8))
        change = abs(scene.values - before).mean(0)
        if (change <= 0.03 * abs(np.diff(scene.values, axis=0)).mean(0)).all():
            return


def _mechanism(
    scene: Scene, j: int, causes: Iterable[int], style: Style
) -> Callable[[float], np.ndarray]:
    """A function from the strength of links that close a loop to the variable's series."""
    rng, noise = scene.rng, scene.noise(j, style.shapes[j])
    terms = {cause: _term(scene, cause, j, style) for cause in causes}
    if not terms and rng.random() < style.sources:
        course = scene.disturbed(j, source(rng, scene.n_rows))
        course += pick(rng, [0, 0.05, 0.3]) * noise
        scene.link(j, j)
        return lambda _: course
    denominator = _memory(rng, style)
    scene.link(j, j, np.flatnonzero(denominator)[1:])
    gain = style.gain * spread(rng, 0.6, 1.6)
    product = len(terms) > 1 and rng.random() < style.curved / 3
    swing = rng.uniform(0.3, 1) if rng.random() < style.curved / 4 else 0
    outlet: Curve = np.positive
    if rng.random() < style.discrete:
        outlet = _outlet(rng, scene.n_rows)
        scene.link(j, j)

    def series(feedback: float) -> np.ndarray:
        parts = [
            term(scene.values[:, cause]) * (feedback if cause > j else 1)
            for cause, term in terms.items()
        ]
        if product:
            parts.append(parts[0] * parts[1] / 1.5)
        size = np.exp(swing * np.tanh(parts[0])) if swing and parts else 1
        return outlet(standardised(lfilter([1], denominator, gain * sum(parts) + size * noise)))

    return series


def _term(scene: Scene, cause: int, effect: int, style: Style) -> Curve:
    rng = scene.rng
    lag = int(rng.integers(1, style.longest_lag + 1))
    if rng.random() < style.far:
        lag = int(spread(rng, 4, np.clip(scene.n_rows / 20, 5, 60)))
    elif cause < effect and rng.random() < style.instant:
        lag = 0
    taps = rng.uniform(0.4, 1, pick(rng, [2, 2, 3, 6, 12]) if rng.random() < style.smeared else 1)
    scene.link(cause, effect, range(lag, lag + len(taps)))
    curve = pick(rng, CURVES) if rng.random() < style.curved else np.positive
    weight = spread(rng, 0.55, 1.5) * signs(rng, style.positive)

    def term(x: np.ndarray) -> np.ndarray:
        acting = x if curve is np.positive else curve(standardised(x))
        return weight * standardised(np.convolve(delayed(acting, lag), taps)[: len(x)])

    return term


def _memory(rng: Generator, style: Style) -> np.ndarray:
    """The denominator of a filter with one pole, two, or a resonance."""
    pole = rng.uniform(*style.memory)
    if rng.random() >= style.second_order:
        return np.array([1, -pole])
    if rng.random() < 0.4:
        return np.array([1, -2 * pole * np.cos(spread(rng, 0.1, 1.5)), pole**2])
    return np.convolve([1, -pole], [1, -pole * rng.uniform(-0.5, 0.9)])


def _outlet(rng: Generator, n_rows: int) -> Curve:
    """Turns a standardised state into a switch, a floor, a few levels or a count."""
    threshold, rate, seed = rng.uniform(-0.5, 1), spread(rng, 1, 30), rng.integers(2**32)

    def count(x: np.ndarray) -> np.ndarray:
        own, mean = np.random.default_rng(seed), rate * np.exp(0.6 * np.minimum(x, 3))
        if rate > 4:
            return np.round(mean + np.sqrt(mean) * own.normal(size=n_rows)).clip(0)
        # A Poisson count as arrivals before a time, which stay the same in every sweep.
        return (own.exponential(size=(40, n_rows)).cumsum(0) < mean).sum(0).astype(float)

    outlets: list[Curve] = [
        lambda x: np.heaviside(x - threshold, 0),
        lambda x: np.maximum(x - threshold + 0.5, 0),
        lambda x: np.round(x.clip(-2, 2)),
        count,
    ]
    return pick(rng, outlets)


def relays(scene: Scene) -> None:
    """Switches, interlocks, modes and alarms, among the readings that trip or follow them."""
    rng, n_rows, values = scene.rng, scene.n_rows, scene.values
    links = random_links(rng, scene.n_variables, rng.uniform(0.6, 1.5))
    analogue = rng.random(scene.n_variables) < pick(rng, [0, 0.15, 0.4])
    slip, pace = spread(rng, 0.001, 0.1), spread(rng, 3, max(4, n_rows / 15))
    usual_lags = pick(rng, [[0], [1], [0, 0, 1], [0, 1, 1, 2, 3, 6]])
    for j in range(scene.n_variables):
        states = []
        for cause in np.flatnonzero(links[:, j]):
            lag = pick(rng, usual_lags)
            scene.link(cause, j, [lag])
            level = values[:, cause].mean() + analogue[cause] * rng.uniform(-0.5, 1.2)
            states.append(delayed(values[:, cause] > level, lag) ^ (rng.random() < 0.25))
        stay = pace * spread(rng, 0.5, 2)
        if analogue[j]:
            followed = settled(np.sum(states, 0), spread(rng, 0.1, 8)) if states else 0
            own = settled(scene.noise(j), spread(rng, 0.2, 3) if states else stay)
            scene.put(j, standardised(followed + spread(rng, 0.02, 0.4) * standardised(own)))
            continue
        if states:
            gates = [np.all(states, 0), np.any(states, 0), np.sum(states, 0)]
            state = pick(rng, gates, [2, 2, 1]).astype(float)
            faulty = switch(rng, n_rows, pick(rng, [0.5, 2]) / slip, slip) > 0
            state = np.where(faulty, pick(rng, [state == 0, state == 0, 0, 1]), state)
        else:
            modes = range(pick(rng, [1, 1, 1, 3]))
            state = np.sum([switch(rng, n_rows, stay, spread(rng, 0.05, 0.6)) for _ in modes], 0)
        # A disturbance trips the relay, or holds it off.
        upset = scene.push[:, j] + (scene.loudness[:, j] - 1) * rng.normal(size=n_rows)
        scene.put(j, np.where(abs(upset) > 1.5, upset > 0, state))
