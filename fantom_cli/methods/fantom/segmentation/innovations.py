"""The model that all regimes share: it turns each row into white innovations."""

from dataclasses import dataclass

import numpy as np

_CLIP = 3.0  # residuals are compressed beyond this many deviations
_ROWS_PER_COLUMN = 25  # with fewer, or with too many columns, the nonlinear ones are left out
_MAX_BENT_COLUMNS = 260
_RIDGE = 1e-6
_FARTHEST = 1e16  # the compression is flat long before, and a square cannot overflow


@dataclass(frozen=True)
class Innovations:
    """Regresses each column on all before it: a constant, the past, then the present in order.

    Any order gives a valid joint density, so telling regimes apart needs no graph. A variable's
    past hides a lasting shift in it, so each variable's plain level and amplitude are appended.
    """

    centre: np.ndarray  # (variables,) median
    core: np.ndarray  # (variables,) typical distance from the centre
    bent: np.ndarray  # () whether each value is followed by its magnitude and its soft sign
    first: np.ndarray  # (columns, columns) triangular whitening
    spread: np.ndarray  # (columns,) the typical size of what remains
    second: np.ndarray  # (columns, columns) whitening again, after the compression
    plain_moments: np.ndarray  # (2, 2 * variables) mean and deviation of levels and amplitudes

    @classmethod
    def fit(cls, windows: np.ndarray, baseline: np.ndarray) -> "Innovations":
        """`windows` is (rows, lags, variables), standardised, and `baseline` (rows, variables)."""
        levels, windows = windows[:, 0], windows - baseline[:, None]
        n_rows, n_lags, n_variables = windows.shape
        bent = 3 * n_lags * n_variables <= min(n_rows / _ROWS_PER_COLUMN, _MAX_BENT_COLUMNS)
        centre = np.median(windows[:, 0], axis=0)
        core = np.median(np.abs(windows[:, 0] - centre), axis=0).clip(min=0.05)
        columns = _columns(windows - centre, core, bent)
        first = _whitening(columns)
        residuals = columns @ first
        spread = np.maximum(1.25 * np.abs(residuals).mean(0), 0.05)
        second = _whitening(_compress(residuals / spread))
        plain = _plain(levels, windows[:, 0] - centre, core)
        moments = np.array([plain.mean(0), plain.std(0).clip(min=0.05)])
        return cls(centre, core, np.array(bent), first, spread, second, moments)

    @property
    def targets(self) -> np.ndarray:
        """(kinds, variables) the columns that describe the present.

        The kinds are the value, its magnitude if the model is bent, the level and the amplitude.
        """
        n_variables, n_columns, each = len(self.core), len(self.first), 3 if self.bent else 1
        values = np.arange(n_columns - each * n_variables, n_columns, each)
        plain = n_columns + np.arange(2 * n_variables).reshape(2, -1)
        return np.vstack([values, values + 1, plain] if self.bent else [values, plain])

    def transform(self, windows: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        """(rows, columns + 2 * variables), of unit variance over the rows it was fitted to."""
        centred = windows - baseline[:, None] - self.centre
        residuals = _columns(centred, self.core, bool(self.bent)) @ self.first
        mean, deviation = self.plain_moments
        plain = (_plain(windows[:, 0], centred[:, 0], self.core) - mean) / deviation
        dynamics = _compress(residuals / self.spread) @ self.second
        return np.hstack([dynamics, plain], dtype=np.float32)


def _columns(centred: np.ndarray, core: np.ndarray, bent: bool) -> np.ndarray:
    values = np.concatenate([centred[:, 1:], centred[:, :1]], axis=1)
    if bent:
        sign = np.tanh(values / (1.5 * core))
        values = np.stack([values, sign**2, sign], axis=3)
    return np.column_stack([np.ones(len(values)), values.reshape(len(values), -1)])


def _plain(levels: np.ndarray, centred: np.ndarray, core: np.ndarray) -> np.ndarray:
    return np.hstack([_compress(levels), np.log(np.abs(centred) + core.clip(min=0.1))])


def _whitening(columns: np.ndarray) -> np.ndarray:
    gram = columns.T @ columns / len(columns) + _RIDGE * np.eye(columns.shape[1])
    return np.triu(np.linalg.inv(np.linalg.cholesky(gram)).T)


def _compress(residuals: np.ndarray) -> np.ndarray:
    """Close to the identity near 0 and bounded, so that no outlier decides anything."""
    ratio = (residuals / _CLIP).clip(-_FARTHEST, _FARTHEST)
    below = ratio * ratio + 1  # tanh(arcsinh(ratio) / 2), faster and in place
    np.sqrt(below, out=below)
    below += 1
    ratio *= 2 * _CLIP
    return np.divide(ratio, below, out=ratio)
