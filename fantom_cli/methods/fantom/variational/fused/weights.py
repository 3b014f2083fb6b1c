"""AdamW in NumPy. The one copy of it: without PyTorch, a default step takes a quarter as long."""

import math
from collections.abc import Sequence

import numpy as np

from fantom_cli.methods.fantom.variational.recipe import ADAM_BETAS


class Weights:
    """`values` and `gradients` are views of two flat arrays, so a step is a few passes in all."""

    def __init__(self, initial: Sequence[np.ndarray], decay: float = 0.0) -> None:
        self.decay, self.count = decay, 0
        self._value = np.concatenate([part.ravel() for part in initial], dtype=np.float32)
        self._gradient, self._sum, self._squares = np.zeros((3, self._value.size), np.float32)
        ends = np.cumsum([part.size for part in initial])[:-1]
        self.values, self.gradients = (
            [own.reshape(p.shape) for own, p in zip(np.split(flat, ends), initial, strict=True)]
            for flat in (self._value, self._gradient)
        )

    def step(self, rate: float) -> None:
        """Apply the gradients, whose memory then serves as scratch space."""
        (slow, slower), scratch = ADAM_BETAS, self._gradient
        self.count += 1
        # Decaying sums stand in for Adam's means, which saves a pass over each.
        self._sum *= slow
        self._sum += scratch
        self._squares *= slower
        self._squares += np.square(scratch, out=scratch)
        to_mean = (1 - slow) / (1 - slow**self.count)
        to_spread = math.sqrt((1 - slower) / (1 - slower**self.count))
        np.sqrt(self._squares, out=scratch)
        scratch += 1e-8 / to_spread  # Adam's usual epsilon
        np.divide(self._sum, scratch, out=scratch)
        scratch *= rate * to_mean / to_spread
        if self.decay:
            self._value *= 1 - rate * self.decay
        self._value -= scratch
