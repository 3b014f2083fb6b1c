"""A system while it is simulated: its series, its truth so far, and its disturbances."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fantom_cli.methods.fantom.graph.excerpt import N_LAG_SLOTS
from fantom_cli.methods.fantom.prior.sampler import NOISES, Sampler, lowpass, standardised

LEAD_IN = 60  # rows that are simulated before the recording starts
STRETCH, WARM_UP = 120, 30  # rows of each chain in `step_through`, and of its burn-in
NOISY_SENSOR = 0.3  # a sensor is noisy if its error exceeds this share of the innovation
_INNOVATION_ROWS = 600  # enough to estimate the innovation's size


class Simulation:
    """A simulator fills `values` (rows, variables) and declares its links.

    Flaws of the mechanisms are set beforehand, in `noise_mean` and `noise_scale`. They reach a
    variable through `noise` or `disturbed`, and so pass on to its descendants. `links`, `lags`,
    `noisy` and `regimes` are as in `System`.
    """

    def __init__(self, rng: Sampler, n_variables: int, n_rows: int) -> None:
        self.rng, self.n_variables, self.n_rows = rng, n_variables, n_rows
        self.values = np.zeros((n_rows, n_variables), order="F")
        self.noise_mean = np.zeros_like(self.values)  # in standard deviations of the noise
        self.noise_scale = np.ones_like(self.values)
        self.runs = np.zeros(n_rows, int)  # the recording that each row belongs to
        self.regimes = np.zeros(n_rows, int)
        self.links = np.zeros((n_variables, n_variables), bool)
        self.lags = np.zeros((N_LAG_SLOTS, n_variables, n_variables), np.float32)
        self.noisy = np.zeros(n_variables, bool)
        self.confounded: list[set[int]] = []  # the children of each unrecorded cause

    def link(self, causes: ArrayLike, effects: ArrayLike, lags: ArrayLike | None = None) -> None:
        """Declares links, or a variable's own past. The three arguments broadcast together.

        Without `lags`, the links have no lag in whole rows, as in continuous time.
        """
        causes, effects = np.asarray(causes, int), np.asarray(effects, int)
        self.links[causes, effects] = causes != effects
        if lags is None:
            self.lags[:, causes, effects] = np.nan
        else:
            self.lags[np.minimum(lags, N_LAG_SLOTS - 1).astype(int), causes, effects] = 1

    def link_all(self, links: np.ndarray) -> None:
        """Declares links (cause, effect) in continuous time, where every variable has a memory."""
        self.link(*np.nonzero(links | np.eye(self.n_variables, dtype=bool)))

    def put(self, j: int, series: np.ndarray, causes: Iterable[int] = ()) -> None:
        """Sets variable `j`, which follows its own past and `causes` at no particular lag."""
        self.values[:, j] = series
        self.link([j, *causes], j)

    def blur_lags(self, variables: Iterable[int]) -> None:
        """Marks the lags of these variables' links as undefined, since their readings are late."""
        for j in variables:
            self.lags[:, self.links[:, j], j] = self.lags[:, j, self.links[j]] = np.nan
            self.link(j, j)

    def noise(self, j: int, shape: str = "normal") -> np.ndarray:
        shocks = standardised(NOISES[shape](self.rng, self.n_rows))
        return shocks * self.noise_scale[:, j] + self.noise_mean[:, j]

    def noises(self, shapes: Iterable[str]) -> np.ndarray:
        return np.column_stack([self.noise(j, shape) for j, shape in enumerate(shapes)])

    def red_noise(self, j: int, fastest: float, slowest: float) -> np.ndarray:
        """Standardised, autocorrelated noise, with a time constant drawn between the two."""
        return standardised(lowpass(self.noise(j), self.rng.log_uniform(fastest, slowest)))

    def disturbed(self, j: int, series: np.ndarray) -> np.ndarray:
        """Applies the flaws of the mechanisms to a `series` that has no noise term."""
        rescaling = (series - series.mean()) * (self.noise_scale[:, j] - 1)
        return series + rescaling + series.std() * self.noise_mean[:, j] / 2

    def add_errors(self, errors: np.ndarray) -> None:
        """Adds measurement errors (rows, variables), and marks the sensors that become noisy."""
        head = standardised(self.values[:_INNOVATION_ROWS])
        for j in np.flatnonzero(errors.any(0)):
            causes = head[:, self.links[:, j]]
            known = np.column_stack([head[1:-1, j], head[:-2, j], causes[2:], causes[1:-1]])
            gram = known.T @ known + 1e-6 * np.eye(known.shape[1])
            residual = head[2:, j] - known @ np.linalg.solve(gram, known.T @ head[2:, j])
            innovation = residual.std() * self.values[:_INNOVATION_ROWS, j].std()
            self.noisy[j] |= errors[:, j].std() > NOISY_SENSOR * innovation
        # Single precision makes the readings that were quantised to one level exactly equal.
        self.values[:] = (self.values + errors).astype(np.float32)

    def add_sensor_noise(self, shares: Any, relative: bool = False) -> None:
        """Normal errors, as shares of each variable's standard deviation or of the reading."""
        sizes = shares * (self.values if relative else self.values.std(0))
        self.add_errors(sizes * self.rng.normal(size=self.values.shape))

    def step_through(
        self,
        step: Callable[[np.ndarray, np.ndarray], np.ndarray],
        drive: np.ndarray,
        n_lags: int = 1,
        start: float = 0.1,
    ) -> None:
        """Fills `values` by `step(past, drive[row])`, where `past` is (n_lags, chains, variables).

        For speed, stretches of the series run as parallel chains, from normal values of size
        `start`. Each chain burns in on the rows before it. A new run begins wherever a chain has
        not met its predecessor by then.
        """
        rows = np.arange(-WARM_UP, min(STRETCH, self.n_rows))[:, None]
        rows = (rows + np.arange(0, self.n_rows, STRETCH)) % self.n_rows
        path = self.rng.normal(0, start, (n_lags + len(rows), rows.shape[1], self.n_variables))
        for t, driven in enumerate(drive[rows]):
            path[n_lags + t] = step(path[t : n_lags + t], driven)
        warmed, path = path[n_lags + WARM_UP - 1], path[n_lags + WARM_UP :]
        jumps = abs(warmed[1:] - path[-1, :-1]) > 0.1 * np.diff(path, axis=0).std((0, 1))
        self.runs = np.repeat(np.append(0, jumps.any(1)).cumsum(), STRETCH)[: self.n_rows]
        self.values[:] = np.concatenate(path.swapaxes(0, 1))[: self.n_rows]

    def keep_rows(self, rows: np.ndarray) -> None:
        self.values, self.n_rows = self.values[rows], len(rows)
        self.runs, self.regimes = self.runs[rows], self.regimes[rows]

    def keep_variables(self, kept: np.ndarray) -> None:
        """Hides the other variables. Paths through one become links, and it is a confounder."""
        for gone in np.setdiff1d(np.arange(self.n_variables), kept):
            children = np.flatnonzero(self.links[gone])
            self.link(*np.ix_(np.flatnonzero(self.links[:, gone]), children))
            for group in self.confounded:
                if gone in group:
                    group.update(children)
            self.confounded.append(set(children))
            self.links[gone] = self.links[:, gone] = False
        self.confounded = [
            {new for new, old in enumerate(kept) if old in group} for group in self.confounded
        ]
        self.values, self.noisy = self.values[:, kept], self.noisy[kept]
        self.links, self.lags = self.links[kept][:, kept], self.lags[:, kept][:, :, kept]
        self.n_variables = len(kept)
