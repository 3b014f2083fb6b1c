"""The flaws of real recordings, as settings of `dataset=synthetic`."""

from dataclasses import dataclass, fields

import numpy as np

from fantom_cli.core.errors import require_between

_DRIVER_PERSISTENCE, _DRIVER_EFFECTS = 0.9, 3
_VOLATILITY_PERSISTENCE = 0.98
_OUTLIER_SIZE = (5.0, 15.0)  # standard deviations


@dataclass(frozen=True, kw_only=True)
class Flaws:
    """Sizes are in standard deviations of the variable or its noise. No flaw changes the truth."""

    # These act on the noise, and so pass on to a variable's effects.
    memory: float = 0.0  # the noise's autocorrelation
    bursts: float = 0.0  # the standard deviation of the noise's log scale, which moves slowly
    hidden_drivers: int = 0  # unrecorded, persistent, and each a cause of three variables

    # These act on the readings.
    cycle: float = 0.0  # the amplitude of a cycle in every variable
    cycle_rows: float = 24.0
    drift: float = 0.0  # how far a random walk, added to each variable, strays over the series
    sensor_noise: float = 0.0
    wild_share: float = 0.0  # the share of cells that are outliers
    missing_share: float = 0.0
    first_sensor_every: int = 1  # x0 reports once in so many rows

    def check_flaws(self) -> None:
        require_between(self, 0, 0.999, "memory")
        require_between(self, 0, 3, "bursts")
        require_between(self, 0, 100, "hidden_drivers", "cycle", "drift", "sensor_noise")
        require_between(self, 2, 1e7, "cycle_rows")
        require_between(self, 0, 0.9, "wild_share", "missing_share")
        require_between(self, 1, 1000, "first_sensor_every")

    @property
    def flaws(self) -> list[str]:
        """The names of those that are switched on."""
        changed = (f.name for f in fields(Flaws) if getattr(self, f.name) != f.default)
        return [name for name in changed if name != "cycle_rows"]

    def driver_loadings(self, n_variables: int, rng: np.random.Generator) -> np.ndarray:
        """(drivers, variables): the weight of each hidden driver in each variable's noise."""
        loadings = np.zeros((self.hidden_drivers, n_variables))
        for row in loadings:
            effects = rng.permutation(n_variables)[:_DRIVER_EFFECTS]
            row[effects] = rng.uniform(0.7, 1.3, len(effects)) * rng.choice([-1, 1], len(effects))
        return loadings

    def disturbed(
        self, noise: np.ndarray, loadings: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """`noise` (rows, variables) with its memory, its bursts and its hidden drivers."""
        size = noise.std(0)
        if self.bursts:
            volatility = _persistent(rng.standard_normal(noise.shape), _VOLATILITY_PERSISTENCE)
            noise = noise * np.exp(self.bursts * volatility - self.bursts**2)
        if self.memory:
            noise = _persistent(noise, self.memory)
        if len(loadings):
            shocks = rng.standard_normal((len(noise), len(loadings)))
            noise = noise + size * (_persistent(shocks, _DRIVER_PERSISTENCE) @ loadings)
        return noise

    def as_read(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`values` (rows, variables) with the flaws of the readings."""
        (n_rows, n_variables), size = values.shape, values.std(0)
        rows = np.arange(n_rows)[:, None]
        if self.cycle:
            angles = 2 * np.pi * (rows / self.cycle_rows + rng.random(n_variables))
            values = values + self.cycle * size * np.sin(angles)
        if self.drift:
            walks = rng.standard_normal(values.shape).cumsum(0) / np.sqrt(n_rows)
            values = values + self.drift * size * walks
        if self.sensor_noise:
            values = values + self.sensor_noise * size * rng.standard_normal(values.shape)
        if self.wild_share:
            errors = rng.uniform(*_OUTLIER_SIZE, values.shape) * rng.choice([-1, 1], values.shape)
            values = values + size * errors * (rng.random(values.shape) < self.wild_share)
        if self.missing_share:
            values = np.where(rng.random(values.shape) < self.missing_share, np.nan, values)
        if self.first_sensor_every > 1:
            silent = (rows % self.first_sensor_every > 0) & (np.arange(n_variables) == 0)
            values = np.where(silent, np.nan, values)
        return values


def _persistent(shocks: np.ndarray, persistence: float) -> np.ndarray:
    """Autoregressive columns with the variance of their `shocks` (rows, columns)."""
    from scipy.signal import lfilter

    return lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], shocks, axis=0)
