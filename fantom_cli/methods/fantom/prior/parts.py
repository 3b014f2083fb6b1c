"""Random numbers, series, curves and graphs that the kinds of system are built from.

Time is the first axis of every series.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

Option = TypeVar("Option")
Curve = Callable[[np.ndarray], np.ndarray]

# Each is meant for a standardised argument.
CURVES: tuple[Curve, ...] = (
    np.tanh,
    np.abs,
    lambda x: np.tanh(2.5 * x),
    lambda x: np.maximum(x, 0),
    lambda x: np.minimum(x, 0.5),
    lambda x: np.minimum(x**2, 9),
    lambda x: np.sin(1.5 * x),
    lambda x: np.exp(0.6 * np.minimum(x, 4)),
    lambda x: x * (1 - 2.5 * np.exp(-(x**2) / 2)),
    lambda x: np.heaviside(x - 0.3, 0),
)
NOISES: dict[str, Callable[[Generator, Any], np.ndarray]] = {
    "normal": lambda rng, size: rng.normal(size=size),
    "uniform": lambda rng, size: rng.random(size),
    "triangular": lambda rng, size: rng.triangular(-1, rng.uniform(-1, 1), 1, size),
    "laplace": lambda rng, size: rng.laplace(size=size),
    "student": lambda rng, size: rng.standard_t(rng.uniform(2.5, 7), size),
    "exponential": lambda rng, size: rng.exponential(size=size),
    "gamma": lambda rng, size: pick(rng, [1, 1, -1]) * rng.gamma(spread(rng, 0.5, 6), size=size),
    "lognormal": lambda rng, size: rng.lognormal(0, rng.uniform(0.3, 1), size),
    "sine": lambda rng, size: np.sin(rng.normal(0, rng.uniform(0.5, 2), size)),
    "rippled": lambda rng, size: (z := rng.normal(size=size)) + np.sin(rng.uniform(1, 3) * z),
}


def pick(rng: Generator, options: Sequence[Option], weights: Any = None) -> Option:
    if weights is None:
        return options[int(rng.integers(len(options)))]
    return options[rng.choice(len(options), p=np.divide(weights, np.sum(weights)))]


def spread(rng: Generator, low: float, high: float, size: Any = None) -> Any:
    """Uniform on a log scale."""
    return low * (high / low) ** rng.random(size)


def signs(rng: Generator, positive: float = 0.5, size: Any = None) -> Any:
    return np.where(rng.random(size) < positive, 1.0, -1.0)


def noise_shapes(rng: Generator, count: int, normal: float = 0.35) -> list[str]:
    """Names from `NOISES`: most often the same for all variables."""
    if rng.random() < normal:
        return ["normal"] * count
    if rng.random() < 0.3:
        return [pick(rng, list(NOISES)) for _ in range(count)]
    return [pick(rng, list(NOISES)[1:])] * count


def standardised(x: np.ndarray) -> np.ndarray:
    centred = x - x.mean(0)
    return centred / (np.sqrt((centred**2).mean(0)) + 1e-12)


def delayed(x: np.ndarray, rows: int) -> np.ndarray:
    return x[np.maximum(np.arange(len(x)) - rows, 0)] if rows else x


def settled(x: np.ndarray, rows: float) -> np.ndarray:
    """The first-order response with that time constant, from rest at the early level."""
    memory, start = np.exp(-1 / rows), x[: 1 + int(3 * rows)].mean(0)
    return start + lfilter([1 - memory], [1, -memory], x - start, axis=0)


def wander(rng: Generator, size: Any, rows: float) -> np.ndarray:
    """A standardised autoregression with that time constant."""
    return standardised(settled(rng.normal(size=size), rows))


def steps(rng: Generator, n_rows: int, stay: float) -> np.ndarray:
    """Levels between 0 and 1, each held for `stay` rows on average."""
    return rng.random(n_rows + 1)[np.cumsum(rng.random(n_rows) < 1 / stay)]


def switch(rng: Generator, n_rows: int, stay: float, share_on: float = 0.5) -> np.ndarray:
    """0 and 1 in turn, for `2 * stay` rows a round on average."""
    lengths = 1 + rng.exponential(2 * stay, (n_rows // 2 + 1, 2)) * [1 - share_on, share_on]
    return np.searchsorted(lengths.cumsum(), np.arange(n_rows)) % 2.0


def random_period(rng: Generator, n_rows: int) -> float:
    calendar = [period for period in (7, 12, 24, 24, 48, 96, 144, 288, 365) if period < n_rows / 2]
    return pick(rng, calendar) if rng.random() < 0.6 else spread(rng, 5, max(6, n_rows / 3))


def cycle(rng: Generator, n_rows: int, period: float, phase: float | None = None) -> np.ndarray:
    """A standardised wave with up to three overtones."""
    angle = 2 * np.pi * (np.arange(n_rows) / period + (rng.random() if phase is None else phase))
    wave = np.sin(angle)
    for order in range(2, rng.integers(2, 6)):
        wave += rng.random() / order * np.sin(order * angle + rng.uniform(0, 2 * np.pi))
    return standardised(wave)


def trend(rng: Generator, n_rows: int) -> np.ndarray:
    """A standardised slope, bend or random walk."""
    if rng.random() < 0.5:
        return standardised(np.linspace(0, 1, n_rows) ** pick(rng, [1, 1, 0.5, 2, 3]))
    return standardised(rng.normal(pick(rng, [0, 0.1]), 1, n_rows).cumsum())


def source(rng: Generator, n_rows: int) -> np.ndarray:
    """What drives a system from outside: weather, an operator's steps and ramps, the day."""
    stay = spread(rng, 2, max(3, n_rows / 10))
    knots = np.sort(rng.uniform(0, n_rows, 3 + int(n_rows / stay / 4)))
    clouds = np.exp(rng.uniform(0.1, 0.5) * wander(rng, n_rows, spread(rng, 2, 30)))
    looks = [
        lambda: wander(rng, n_rows, stay),
        lambda: settled(wander(rng, n_rows, stay), spread(rng, 0.5, 10)),
        lambda: steps(rng, n_rows, stay),
        lambda: switch(rng, n_rows, stay, rng.uniform(0.2, 0.7)),
        lambda: np.interp(np.arange(n_rows), knots, rng.random(len(knots))),
        lambda: cycle(rng, n_rows, random_period(rng, n_rows)) + clouds,
        lambda: cycle(rng, n_rows, random_period(rng, n_rows)).clip(0) * clouds,
    ]
    return standardised(pick(rng, looks)())


def random_links(rng: Generator, count: int, parents: float, loops: float = 0) -> np.ndarray:
    """(cause, effect), with about so many `parents` a variable. Causes come first.

    A share `loops` of the links runs backwards, half of them beside the forward link.
    """
    links = np.zeros((count, count), bool)
    layout = pick(rng, ["random", "hubs", "grown", "chain"], [5, 1.5, 2.5, 1])
    if layout in ("random", "hubs"):
        reach = rng.pareto(1.5, count) + 0.1 if layout == "hubs" else np.ones(count)
        odds = np.triu(np.outer(reach, np.ones(count)), 1)
        links = rng.random(odds.shape) < np.minimum(parents * count * odds / odds.sum(), 0.8)
    else:
        for j in range(1, count):
            degree = 1 + links.sum(0)[:j] + links.sum(1)[:j]
            appeal = np.log(degree) if layout == "grown" else 2.0 * np.arange(j)
            n_causes = int(parents + rng.random())
            links[np.argsort(-appeal - rng.gumbel(size=j))[:n_causes], j] = True
        if rng.random() < 0.4:  # Hubs gather as well as spread.
            links = links[::-1, ::-1].T
    backwards = links & (rng.random(links.shape) < loops)
    return links & ~(backwards & (rng.random(links.shape) < 0.5)) | backwards.T
