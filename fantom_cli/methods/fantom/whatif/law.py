"""One variable's fitted mechanism in one regime, in a form that needs none of the data."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from fantom_cli.methods.fantom.fitting.scoring import LOG_SCALE_BOUND
from fantom_cli.methods.fantom.model.network import Network

# The noise is stored as its quantiles at these normal scores, which reach further into the tails.
SCORES = np.linspace(-3.3, 3.3, 133)
LEVELS = ndtr(SCORES)


class Law(NamedTuple):
    """x = centre + unit * (location + scale * noise), where the inputs are standardised terms.

    The terms are the networks' parents, and then the lags of the variable's linear memory.
    """

    regime: int
    variable: int
    centre: float
    unit: float
    mean: float  # of its readings in this regime, and their range
    low: float
    high: float
    causes: np.ndarray  # (terms,)
    lags: np.ndarray  # (terms,)
    of_noise: np.ndarray  # (terms,) whether it is the cause's noise, and not its value
    centres: np.ndarray  # (terms,)
    units: np.ndarray  # (terms,)
    cycles: np.ndarray  # (cycles,) turns a row
    # The location, whose background is the memory, a sine and cosine for each cycle, and a level.
    inner: np.ndarray
    outer: np.ndarray
    linear: np.ndarray
    background: np.ndarray
    # The log of the scale, whose background is a level.
    scale_inner: np.ndarray
    scale_outer: np.ndarray
    scale_linear: np.ndarray
    scale_background: np.ndarray
    noise: np.ndarray  # (scores,)
    errors: np.ndarray  # (draws, weights + 1) of the location's weights and the noise's mean

    @property
    def location(self) -> Network:
        return Network(self.inner, self.outer, self.linear, self.background)

    @property
    def scale(self) -> Network:
        return Network(self.scale_inner, self.scale_outer, self.scale_linear, self.scale_background)

    def nudged(self, draw: int, step: float) -> "Law":
        """With the weights moved by `step` times one draw of their errors."""
        error = step * self.errors[draw]
        location = self.location.with_weights(self.location.flat + error[:-1])
        return self._replace(**location._asdict(), noise=self.noise + error[-1])

    def draw(self, terms: np.ndarray, time: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """(chains,) values from (terms, chains), each chain's row, and standard normal shocks."""
        ones, n_parents = np.ones((1, len(time))), self.inner.shape[1] - 1
        terms = (terms - self.centres[:, None]) / self.units[:, None]
        inputs, angles = (
            np.vstack([ones, terms[:n_parents]]),
            2 * np.pi * np.outer(self.cycles, time),
        )
        waves = np.stack([np.sin(angles), np.cos(angles)], axis=1).reshape(-1, len(time))
        location = _output(self.location, inputs, np.vstack([terms[n_parents:], waves, ones]))
        log_scale = LOG_SCALE_BOUND * np.tanh(_output(self.scale, inputs, ones) / LOG_SCALE_BOUND)
        noise = np.interp(shocks, SCORES, self.noise)
        return self.centre + self.unit * (location + np.exp(log_scale) * noise)


def _output(network: Network, inputs: np.ndarray, background: np.ndarray) -> np.ndarray:
    """In double precision, unlike the fit, since an effect is a small difference of two runs."""
    straight = network.linear @ inputs[: len(network.linear)] + network.background @ background
    return straight + network.outer @ np.tanh(network.inner @ inputs)
