"""Some rows of an excerpt, on their own scale, and safe for a likelihood of continuous values."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fantom_cli.methods.fantom.recording.excerpt import Excerpt, Parent
from fantom_cli.methods.fantom.stats.scaling import (
    Scaling,
    pile_widths,
    quantisation_step,
    robust_deviation,
)

# Of the usual move: the blur of a reading that sits on a bound. Unblurred, whatever foretells an
# exact 0 gains thousands of nats. From 0.5, a simulated solar plant's power drives its sunshine.
_PILE_BLUR = 0.2
_NOISE_FLOOR = 1e-3  # keeps the likelihood of an exact relation finite


class Sample:
    """Standardised over `rows` alone, since a regime may fill a small part of a column's range."""

    def __init__(self, excerpt: Excerpt, rows: np.ndarray, seed: int) -> None:
        self.excerpt, self.rows, self.seed = excerpt, rows, seed
        self._scalings: dict[int, Scaling] = {}
        self._standard: dict[tuple[int, bool], np.ndarray] = {}  # (excerpt's rows,)

    def scaling(self, variable: int) -> Scaling:
        if variable not in self._scalings:
            rows = self.seen_rows(variable)
            values = self.excerpt.values[variable, rows] if len(rows) else np.zeros(1)
            self._scalings[variable] = Scaling.fit(values)
        return self._scalings[variable]

    @cached_property
    def flat(self) -> np.ndarray:
        """(variables,)."""
        return np.isinf([self.scaling(v).deviation for v in range(self.excerpt.n_variables)])

    def seen_rows(self, variable: int) -> np.ndarray:
        return self.rows[self.excerpt.seen[variable, self.rows]]

    def columns(self, parents: Sequence[Parent], rows: np.ndarray) -> np.ndarray:
        """(parents, rows)."""
        columns = np.empty((len(parents), len(rows)))
        earlier = {lag: self.excerpt.earlier(rows, lag) for lag in {p.lag for p in parents}}
        for column, (cause, lag, noise) in zip(columns, parents, strict=True):
            if (cause, noise) not in self._standard:
                self._standard[cause, noise] = (
                    self.excerpt.noise[cause] / self.unit(Parent(cause, 0, True))
                    if noise
                    else self.scaling(cause).apply(self.excerpt.values[cause])
                )
            self._standard[cause, noise].take(earlier[lag], out=column, mode="clip")
        return columns

    def refresh(self, variable: int) -> None:
        """After its values in the excerpt have been changed in place."""
        self._standard.pop((variable, False), None)

    def unit(self, parent: Parent) -> float:
        """What 1 in the parent's column is in the data's units. Any will do for a flat one."""
        if parent.noise:
            rows = self.seen_rows(parent.cause)
            size = robust_deviation(self.excerpt.noise[parent.cause, rows])
        else:
            size = self.scaling(parent.cause).deviation
        return float(size) if 0 < size < np.inf else 1.0

    def target(self, variable: int, rows: np.ndarray) -> np.ndarray:
        """(rows,) with quantisation steps and piles blurred, by the same draws in every sample."""
        rng = np.random.default_rng([self.seed, variable])
        steps = rng.uniform(-0.5, 0.5, len(self.excerpt.time))[rows]
        floor = rng.standard_normal(len(self.excerpt.time))[rows]
        (values,) = self.columns([Parent(variable, 0)], rows)
        step = quantisation_step(values[self.excerpt.seen[variable, rows]])
        is_flat = np.isinf(self.scaling(variable).deviation)
        least = np.maximum(1.0 if is_flat else _NOISE_FLOOR, _PILE_BLUR * pile_widths(values))
        return values + step * steps + least * floor

    def windows(self, max_lag: int) -> np.ndarray:
        """(rows, max_lag + 1, variables)."""
        variables = range(self.excerpt.n_variables)
        past = [Parent(cause, lag) for lag in range(1, max_lag + 1) for cause in variables]
        present = [self.target(variable, self.rows) for variable in variables]
        columns = np.vstack([present, self.columns(past, self.rows)])
        return columns.T.reshape(len(self.rows), max_lag + 1, -1)
