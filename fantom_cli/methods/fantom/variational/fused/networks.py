"""`PerVariableNetwork` for a few variables of one model, so few that they stay in the cache."""

import numpy as np

from fantom_cli.methods.fantom.variational.fused.weights import Weights
from fantom_cli.methods.fantom.variational.recipe import WEIGHT_DECAY


class Networks:
    def __init__(self, n_networks: int, n_inputs: int, hidden: int, rng: np.random.Generator):
        def normal(deviation: float, *shape: int) -> np.ndarray:
            return deviation * rng.standard_normal((n_networks, *shape), dtype=np.float32)

        first = normal(0.5 / n_inputs**0.5, hidden, n_inputs), normal(0.5, hidden, 1)
        second = normal(hidden**-0.5, hidden, hidden), np.zeros((n_networks, hidden, 1))
        last = np.zeros((n_networks, 2, hidden)), np.zeros((n_networks, 2, 1))
        self.weights = Weights([*first, *second, *last], WEIGHT_DECAY)

    def forward(self, inputs: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """(networks, 2, rows) from `inputs` (rows, inputs) and `parents` (networks, inputs)."""
        first, first_bias, second, second_bias, last, last_bias = self.weights.values
        masked = (first * parents[:, None]).reshape(-1, inputs.shape[1])
        state, first_slope = _silu((masked @ inputs.T).reshape(*first.shape[:2], -1), first_bias)
        features, second_slope = _silu(second @ state, second_bias)
        features += state
        self._saved = inputs, parents, state, first_slope, features, second_slope
        return last @ features + last_bias

    def backward(self, of_outputs: np.ndarray) -> np.ndarray:
        """Set the weights' gradients from the outputs', and return that of `parents`."""
        inputs, parents, state, first_slope, features, second_slope = self._saved
        first, _, second, _, last, _ = self.weights.values
        of_first, of_first_bias, of_second, of_second_bias, of_last, of_last_bias = (
            self.weights.gradients
        )
        ones = np.ones_like(inputs[:, :1])  # BLAS sums short rows faster than `sum` does
        np.matmul(of_outputs, features.mT, out=of_last)
        np.matmul(of_outputs, ones, out=of_last_bias)
        of_state = np.matmul(last.mT, of_outputs, out=features)
        of_layer = np.multiply(of_state, second_slope, out=second_slope)
        np.matmul(of_layer, state.mT, out=of_second)
        np.matmul(of_layer, ones, out=of_second_bias)
        of_state += np.matmul(second.mT, of_layer, out=state)
        of_state *= first_slope
        np.matmul(of_state, ones, out=of_first_bias)
        np.matmul(
            of_state.reshape(-1, len(inputs)), inputs, out=of_first.reshape(-1, inputs.shape[1])
        )
        of_parents = np.einsum("nhi,nhi->ni", of_first, first)
        of_first *= parents[:, None]
        return of_parents


def _silu(layer: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The activation of `layer + bias`, in the memory of `layer`, and its slope."""
    layer += bias
    gate = np.multiply(layer, 0.5)
    np.tanh(gate, out=gate)  # the logistic function by way of tanh, which cannot overflow
    gate *= 0.5
    gate += 0.5
    layer *= gate
    slope = np.subtract(1, gate)
    slope *= layer
    slope += gate
    return layer, slope
