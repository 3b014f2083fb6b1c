"""Random batches of rows for several models at once, drawn on the device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


class Batches:
    def __init__(self, windows: Sequence[np.ndarray], size: int, device: str) -> None:
        """`windows` holds each model's own rows, as (rows, lags, variables)."""
        self.size = size
        self.windows = torch.as_tensor(np.concatenate(windows), dtype=torch.float32, device=device)
        self.n_rows = torch.tensor([len(rows) for rows in windows], device=device)  # (models,)
        self._first_row = self.n_rows.cumsum(0) - self.n_rows

    def draw(self) -> Tensor:
        """(models, size, lags, variables), with replacement."""
        draws = torch.randint(2**31, (len(self.n_rows), self.size), device=self.windows.device)
        return self.windows[self._first_row[:, None] + draws % self.n_rows[:, None]]
