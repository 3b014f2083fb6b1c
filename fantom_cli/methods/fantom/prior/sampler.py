"""The random numbers, series and graphs that the simulators are built from.

Time is the first axis of every series. The shipped posterior was trained on these draws, so
`make posterior` gives other weights once a simulator asks for its numbers in another order.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from scipy.signal import lfilter

Option = TypeVar("Option")
Curve = Callable[[np.ndarray], np.ndarray]

# The shapes of nonlinear links. Each takes a standardised cause.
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
NOISES: dict[str, Callable[["Sampler", int], np.ndarray]] = {
    "normal": lambda rng, size: rng.normal(size=size),
    "uniform": lambda rng, size: rng.random(size),
    "triangular": lambda rng, size: rng.triangular(-1, rng.uniform(-1, 1), 1, size),
    "laplace": lambda rng, size: rng.laplace(size=size),
    "student": lambda rng, size: rng.standard_t(rng.uniform(2.5, 7), size),
    "exponential": lambda rng, size: rng.exponential(size=size),
    "gamma": lambda rng, size: rng.pick([1, 1, -1]) * rng.gamma(rng.log_uniform(0.5, 6), size=size),
    "lognormal": lambda rng, size: rng.lognormal(0, rng.uniform(0.3, 1), size),
    "sine": lambda rng, size: np.sin(rng.normal(0, rng.uniform(0.5, 2), size)),
    "rippled": lambda rng, size: (z := rng.normal(size=size)) + np.sin(rng.uniform(1, 3) * z),
}
CALENDAR_PERIODS = (7, 12, 24, 24, 48, 96, 144, 288, 365)


def standardised(x: np.ndarray) -> np.ndarray:
    centred = x - x.mean(0)
    return centred / (np.sqrt((centred**2).mean(0)) + 1e-12)


def delayed(x: np.ndarray, rows: int) -> np.ndarray:
    return x[np.maximum(np.arange(len(x)) - rows, 0)] if rows else x


def lowpass(x: np.ndarray, time_constant: float) -> np.ndarray:
    """The first-order response to `x`, which starts at the mean of its first rows."""
    pole, start = np.exp(-1 / time_constant), x[: 1 + int(3 * time_constant)].mean(0)
    return start + lfilter([1 - pole], [1, -pole], x - start, axis=0)


class Sampler(np.random.Generator):
    """NumPy's default generator, with the further distributions that the prior draws from."""

    def __init__(self, seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def pick(self, options: Sequence[Option], weights: Any = None) -> Option:
        """One of `options`. An option that is listed twice is twice as likely."""
        if weights is None:
            return options[int(self.integers(len(options)))]
        return options[self.choice(len(options), p=np.divide(weights, np.sum(weights)))]

    def weighted(self, weights: Mapping[Option, float]) -> Option:
        return self.pick(list(weights), list(weights.values()))

    def log_uniform(self, low: float, high: float, size: Any = None) -> Any:
        return low * (high / low) ** self.random(size)

    def signs(self, positive: float = 0.5, size: Any = None) -> Any:
        """1 with the probability `positive`, and otherwise -1."""
        return np.where(self.random(size) < positive, 1.0, -1.0)

    def noise_shapes(self, n: int, normal: float = 0.35) -> list[str]:
        """A name from `NOISES` for each of `n` variables. Most often they all have the same."""
        if self.random() < normal:
            return ["normal"] * n
        if self.random() < 0.3:
            return [self.pick(list(NOISES)) for _ in range(n)]
        return [self.pick(list(NOISES)[1:])] * n

    def ar1(self, size: Any, time_constant: float) -> np.ndarray:
        """A standardised Gaussian autoregression of order 1."""
        return standardised(lowpass(self.normal(size=size), time_constant))

    def steps(self, n_rows: int, stay: float) -> np.ndarray:
        """Levels between 0 and 1, each held for `stay` rows on average."""
        return self.random(n_rows + 1)[np.cumsum(self.random(n_rows) < 1 / stay)]

    def switch(self, n_rows: int, stay: float, share_on: float = 0.5) -> np.ndarray:
        """0 and 1 in turn. A spell of each lasts `2 * stay` rows together, on average."""
        lengths = 1 + self.exponential(2 * stay, (n_rows // 2 + 1, 2)) * [1 - share_on, share_on]
        return np.searchsorted(lengths.cumsum(), np.arange(n_rows)) % 2.0

    def period(self, n_rows: int) -> float:
        """A period in rows that repeats within the series. Most often it is a calendar's."""
        if self.random() < 0.6:
            return self.pick([period for period in CALENDAR_PERIODS if period < n_rows / 2])
        return self.log_uniform(5, max(6, n_rows / 3))

    def cycle(self, n_rows: int, period: float = 0, phase: float | None = None) -> np.ndarray:
        """A standardised wave with up to three overtones. What is not given is drawn."""
        turns = np.arange(n_rows) / (period or self.period(n_rows))
        angle = 2 * np.pi * (turns + (self.random() if phase is None else phase))
        wave = np.sin(angle)
        for order in range(2, self.integers(2, 6)):
            wave += self.random() / order * np.sin(order * angle + self.uniform(0, 2 * np.pi))
        return standardised(wave)

    def trend(self, n_rows: int) -> np.ndarray:
        """A standardised power of time, or random walk."""
        if self.random() < 0.5:
            return standardised(np.linspace(0, 1, n_rows) ** self.pick([1, 1, 0.5, 2, 3]))
        return standardised(self.normal(self.pick([0, 0.1]), 1, n_rows).cumsum())

    def exogenous(self, n_rows: int) -> np.ndarray:
        """A standardised input: the weather, an operator's steps and ramps, or the day."""
        stay = self.log_uniform(2, max(3, n_rows / 10))
        knots = np.sort(self.uniform(0, n_rows, 3 + int(n_rows / stay / 4)))
        clouds = np.exp(self.uniform(0.1, 0.5) * self.ar1(n_rows, self.log_uniform(2, 30)))
        processes = [
            lambda: self.ar1(n_rows, stay),
            lambda: lowpass(self.ar1(n_rows, stay), self.log_uniform(0.5, 10)),
            lambda: self.steps(n_rows, stay),
            lambda: self.switch(n_rows, stay, self.uniform(0.2, 0.7)),
            lambda: np.interp(np.arange(n_rows), knots, self.random(len(knots))),
            lambda: self.cycle(n_rows) + clouds,
            lambda: self.cycle(n_rows).clip(0) * clouds,
        ]
        return standardised(self.pick(processes)())

    def graph(self, n: int, parents: float, loops: float = 0) -> np.ndarray:
        """(cause, effect) booleans in causal order, with about `parents` causes a variable.

        A share `loops` of the links runs backwards. Half of those keep the forward link too.
        """
        links = np.zeros((n, n), bool)
        layout = self.weighted({"random": 5, "hubs": 1.5, "grown": 2.5, "chain": 1})
        if layout in ("random", "hubs"):
            reach = self.pareto(1.5, n) + 0.1 if layout == "hubs" else np.ones(n)
            odds = np.triu(np.outer(reach, np.ones(n)), 1)
            links = self.random(odds.shape) < np.minimum(parents * n * odds / odds.sum(), 0.8)
        else:
            for j in range(1, n):
                degree = 1 + links.sum(0)[:j] + links.sum(1)[:j]
                log_odds = np.log(degree) if layout == "grown" else 2.0 * np.arange(j)
                n_causes = int(parents + self.random())
                links[np.argsort(-log_odds - self.gumbel(size=j))[:n_causes], j] = True
            if self.random() < 0.4:  # The hubs become effects.
                links = links[::-1, ::-1].T
        backwards = links & (self.random(links.shape) < loops)
        return links & ~(backwards & (self.random(links.shape) < 0.5)) | backwards.T
