"""A system under construction: its series, its truth so far, and what disturbs it."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.random import Generator

from fantom_cli.methods.fantom.graph.excerpt import N_LAG_SLOTS
from fantom_cli.methods.fantom.prior.parts import NOISES, standardised

Index = int | np.integer

LEAD_IN = 60  # Rows that are simulated before the recording starts.
STRETCH = 120  # Rows that `Scene.step_through` simulates one after the other.
WARM_UP = 30
NOISY_SENSOR = 0.3  # Of the innovation.


class Scene:
    """A kind of system fills `values` and declares its links.

    Flaws of the mechanisms are set beforehand, in `push` and `loudness`. They reach a variable
    through `noise` or `disturbed`, so that its descendants follow.
    """

    def __init__(self, rng: Generator, n_variables: int, n_rows: int) -> None:
        self.rng, self.n_variables, self.n_rows = rng, n_variables, n_rows
        self.values = np.zeros((n_rows, n_variables), order="F")
        self.push = np.zeros_like(self.values)  # In units of each variable's noise.
        self.loudness = np.ones_like(self.values)
        self.runs = np.zeros(n_rows, int)
        self.regimes = np.zeros(n_rows, int)
        self.links = np.zeros((n_variables, n_variables), bool)
        self.lags = np.zeros((N_LAG_SLOTS, n_variables, n_variables), np.float32)
        self.noisy = np.zeros(n_variables, bool)
        self.followers: list[set[int]] = []  # Of each unrecorded cause.

    def link(self, cause: Index, effect: Index, lags: Iterable[int] | None = None) -> None:
        """Declares a link, or a variable's own memory. Without `lags` they are not defined."""
        self.links[cause, effect] = cause != effect
        if lags is None:
            self.lags[:, cause, effect] = np.nan
        else:
            self.lags[[min(lag, N_LAG_SLOTS - 1) for lag in lags], cause, effect] = 1

    def link_all(self, links: np.ndarray) -> None:
        """Declares links (cause, effect) in continuous time, where every variable has a memory."""
        for cause, effect in np.argwhere(links | np.eye(self.n_variables, dtype=bool)):
            self.link(cause, effect)

    def put(self, j: int, series: np.ndarray, causes: Iterable[int] = ()) -> None:
        """Sets a variable, with no lags defined for its own past or for these `causes`."""
        self.values[:, j] = series
        for cause in (j, *causes):
            self.link(cause, j)

    def blur_lags(self, variables: Iterable[int]) -> None:
        """The readings of these variables no longer keep time with their mechanisms."""
        for j in variables:
            self.lags[:, self.links[:, j], j] = self.lags[:, j, self.links[j]] = np.nan
            self.link(j, j)

    def noise(self, j: int, shape: str = "normal") -> np.ndarray:
        shocks = standardised(NOISES[shape](self.rng, self.n_rows))
        return shocks * self.loudness[:, j] + self.push[:, j]

    def noises(self, shapes: Iterable[str]) -> np.ndarray:
        return np.column_stack([self.noise(j, shape) for j, shape in enumerate(shapes)])

    def disturbed(self, j: int, series: np.ndarray) -> np.ndarray:
        """For a variable that has no noise but its own course."""
        departure = series - series.mean()
        return series + departure * (self.loudness[:, j] - 1) + series.std() * self.push[:, j] / 2

    def misread(self, errors: np.ndarray) -> None:
        """Adds the sensors' errors (rows, variables), which no other variable follows."""
        head = standardised(self.values[:600])
        for j in np.flatnonzero(errors.any(0)):
            causes = head[:, self.links[:, j]]
            known = np.column_stack([head[1:-1, j], head[:-2, j], causes[2:], causes[1:-1]])
            gram = known.T @ known + 1e-6 * np.eye(known.shape[1])
            residual = head[2:, j] - known @ np.linalg.solve(gram, known.T @ head[2:, j])
            innovation = residual.std() * self.values[:600, j].std()
            self.noisy[j] |= errors[:, j].std() > NOISY_SENSOR * innovation
        # Rounded, so that readings which were quantised to one level are one number.
        self.values[:] = (self.values + errors).astype(np.float32)

    def add_sensor_noise(self, shares: Any, relative: bool = False) -> None:
        """Normal errors, as shares of each variable's spread, or of the reading itself."""
        sizes = shares * (self.values if relative else self.values.std(0))
        self.misread(sizes * self.rng.normal(size=self.values.shape))

    def step_through(
        self,
        step: Callable[[np.ndarray, np.ndarray], np.ndarray],
        drive: np.ndarray,
        memory: int = 1,
        start: float = 0.1,
    ) -> None:
        """Fills `values` by `step(past, drive[row])`, with `past` as (memory, runs, variables).

        For speed, all stretches are simulated at once, each warmed up on the rows before it. A
        system that forgets its start joins them seamlessly. Any other gets a new run there.
        """
        rows = np.arange(-WARM_UP, min(STRETCH, self.n_rows))[:, None]
        rows = (rows + np.arange(0, self.n_rows, STRETCH)) % self.n_rows
        path = self.rng.normal(0, start, (memory + len(rows), rows.shape[1], self.n_variables))
        for t, driven in enumerate(drive[rows]):
            path[memory + t] = step(path[t : memory + t], driven)
        warmed, path = path[memory + WARM_UP - 1], path[memory + WARM_UP :]
        torn = abs(warmed[1:] - path[-1, :-1]) > 0.1 * np.diff(path, axis=0).std((0, 1))
        self.runs = np.repeat(np.append(0, torn.any(1)).cumsum(), STRETCH)[: self.n_rows]
        self.values[:] = np.concatenate(path.swapaxes(0, 1))[: self.n_rows]

    def keep_rows(self, rows: np.ndarray) -> None:
        self.values, self.n_rows = self.values[rows], len(rows)
        self.runs, self.regimes = self.runs[rows], self.regimes[rows]

    def keep_variables(self, kept: np.ndarray) -> None:
        """Leaves the others unrecorded. Links through them remain, and their children are tied."""
        for gone in np.setdiff1d(np.arange(self.n_variables), kept):
            children = set(np.flatnonzero(self.links[gone]).tolist())
            for cause in np.flatnonzero(self.links[:, gone]):
                for child in children:
                    self.link(cause, child)
            self.followers = [
                group | children if gone in group else group for group in self.followers
            ]
            self.followers.append(children)
            self.links[gone] = self.links[:, gone] = False
        self.followers = [
            {new for new, old in enumerate(kept) if old in group} for group in self.followers
        ]
        self.values, self.noisy = self.values[:, kept], self.noisy[kept]
        self.links, self.lags = self.links[kept][:, kept], self.lags[:, kept][:, :, kept]
        self.n_variables = len(kept)
