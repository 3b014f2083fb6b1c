"""Networks small enough for second-order fitting: a linear term and a few tanh units."""

from typing import NamedTuple

import numpy as np

MAX_UNITS = 6
FREE = 1e-3  # the prior precision of a weight that only the data should set
LOG_SCALE_BOUND = 5.0


def bounded_log_scale(raw: np.ndarray) -> np.ndarray:
    return LOG_SCALE_BOUND * np.tanh(raw / LOG_SCALE_BOUND)


class Network(NamedTuple):
    """The first input is the constant 1, which is all that remains of an absent linear term."""

    inner: np.ndarray  # (units, inputs)
    outer: np.ndarray  # (units,)
    linear: np.ndarray  # (inputs,) or (1,)
    background: np.ndarray  # (terms,)

    @property
    def flat(self) -> np.ndarray:
        return np.concatenate([self.inner.ravel(), *self[1:]])

    def with_weights(self, flat: np.ndarray) -> "Network":
        """`flat` is (..., weights)."""
        first = self.inner.size
        second = first + len(self.outer)
        third = second + len(self.linear)
        inner = flat[..., :first].reshape(*flat.shape[:-1], *self.inner.shape)
        return Network(inner, flat[..., first:second], flat[..., second:third], flat[..., third:])

    def output(self, inputs: np.ndarray) -> np.ndarray:
        """(..., rows) from (..., inputs, rows), where the weights may have leading axes too."""
        output = self.linear[..., None, :] @ inputs
        if self.outer.size:
            output += self.outer[..., None, :] @ np.tanh(self.inner @ inputs)
        return output[..., 0, :]

    def evaluate(self, inputs: np.ndarray, background: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Outputs (rows,) and activations (units, rows), from (inputs, rows) and (terms, rows)."""
        active = np.tanh(np.dot(self.inner, inputs))
        output = np.dot(self.linear, inputs[: len(self.linear)])
        if len(self.outer):
            output += np.dot(self.outer, active)
        if len(background):
            output += np.dot(self.background, background)
        return output, active

    def with_mean_derivatives(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Without the background: outputs (rows,), and their mean's derivatives by the weights."""
        active, straight = np.tanh(self.inner @ inputs), inputs[: len(self.linear)]
        inner = self.outer[:, None] * (1 - active * active) @ inputs.T / inputs.shape[1]
        output = self.linear @ straight + self.outer @ active
        return output, np.concatenate([inner.ravel(), active.mean(1), straight.mean(1)])

    def jacobian(
        self, inputs: np.ndarray, background: np.ndarray, active: np.ndarray, factor: np.ndarray
    ) -> np.ndarray:
        """(weights, rows): the output's derivatives, each row times its `factor`."""
        result = np.empty((sum(part.size for part in self[:3]) + len(background), len(factor)))
        slopes = (1 - active * active) * factor * self.outer[:, None]
        start = self.inner.size
        np.multiply(slopes[:, None], inputs, out=result[:start].reshape(-1, *inputs.shape))
        for part in (active, inputs[: len(self.linear)], background):
            np.multiply(part, factor, out=result[start : (start := start + len(part))])
        return result


class Shape(NamedTuple):
    units: int
    linear: bool

    def size(self, n_inputs: int) -> int:
        return self.units * (n_inputs + 1) + (n_inputs if self.linear else 1)

    def fresh(self, n_inputs: int, n_terms: int, rng: np.random.Generator) -> Network:
        """The first unit starts in its linear range, so that the first step is a regression."""
        inner = rng.normal(size=(self.units, n_inputs)) * 1.2 / n_inputs**0.5
        inner[:1] *= 0.05
        outer = (np.arange(self.units) == 0).astype(float)
        return Network(inner, outer, np.zeros(n_inputs if self.linear else 1), np.zeros(n_terms))

    def carried(self, network: Network, sources: list[int]) -> Network:
        """With other inputs: `sources` has each one's old place, or -1 for a new one."""
        kept = np.array(sources) >= 0
        linear = network.linear[sources] * kept if self.linear else network.linear
        return network._replace(inner=network.inner[:, sources] * kept, linear=linear)
