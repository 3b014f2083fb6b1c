"""`SplineNoise`: minus the log-density of each residual, with its gradients."""

import math

import numpy as np

from fantom_cli.methods.fantom.variational.fused.weights import Weights
from fantom_cli.methods.fantom.variational.recipe import SPLINE_FLOOR


class Splines:
    def __init__(self, n_splines: int, bins: int, bound: float) -> None:
        self.bins, self.bound = bins, bound
        # The logits of the bins' widths and heights, and the log-slopes at the inner knots.
        self.weights = Weights([np.zeros((2, n_splines, bins)), np.zeros((n_splines, bins - 1))])
        self._is_before = np.triu(np.ones((bins, bins), np.float32), 1)
        self._first_bin = bins * np.arange(n_splines)[:, None]

    def misfit(self, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The misfit and its slope, shaped like `residuals` (splines, rows).

        The weights' gradients are set to those of its mean over the rows.
        """
        logits, log_slopes = self.weights.values
        log_range = -math.log(SPLINE_FLOOR)
        size_squeeze = 1 / (1 + np.abs(logits) * (2 / log_range))
        slope_squeeze = 1 / (1 + np.abs(log_slopes) / log_range)
        shares = np.exp(logits * size_squeeze)
        shares /= shares.sum(2, keepdims=True)
        inner = np.exp(log_slopes * slope_squeeze)
        # Each bin's left, bottom, width and height, and the slopes at its two ends.
        table = np.ones((6, *shares.shape[1:]), np.float32)
        table[2:4] = 2 * self.bound * shares
        table[:2] = table[2:4] @ self._is_before - self.bound
        table[4, :, 1:] = table[5, :, :-1] = inner

        passed = residuals > table[0].T[1:, :, None]
        index = (passed.sum(0, dtype=np.int16) + self._first_bin).ravel()
        of_rows = table.reshape(6, -1).take(index, axis=1).reshape(6, *residuals.shape)
        misfit, slope, by_row = _within_bins(residuals, np.abs(residuals) < self.bound, of_rows)
        by_bin = [np.bincount(index, part.ravel(), table[0].size) for part in by_row]
        of_table = np.array(by_bin, np.float32).reshape(table.shape) / residuals.shape[1]

        of_logits, of_log_slopes = self.weights.gradients
        of_shares = 2 * self.bound * (of_table[2:4] + of_table[:2] @ self._is_before.T)
        of_shares -= (of_shares * shares).sum(2, keepdims=True)
        of_logits[:] = of_shares * shares * size_squeeze**2
        of_log_slopes[:] = (of_table[4, :, 1:] + of_table[5, :, :-1]) * inner * slope_squeeze**2
        return misfit, slope


def _within_bins(
    residuals: np.ndarray, inside: np.ndarray, bins: np.ndarray
) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, ...]]:
    """The misfit, and its gradients by the residuals and by each part of `bins` (6, ...).

    A residual beyond the bound is taken at the bound, where no weight moves the curve or its slope.
    """
    left, bottom, width, height, first, last = bins
    along, mean_slope = ((residuals - left) / width).clip(0, 1), height / width
    rest = 1 - along
    early, middle, late = rest * rest, along * rest, along * along
    twice_mean = 2 * mean_slope
    bend = first + last - twice_mean
    denominator = mean_slope + bend * middle
    risen = (mean_slope * late + first * middle) / denominator
    steepness = first * early + twice_mean * middle + last * late
    normal = np.where(inside, bottom + height * risen, residuals)
    log_slope = np.log(steepness * (mean_slope / denominator) ** 2)
    misfit = 0.5 * (normal * normal + math.log(2 * math.pi)) - log_slope

    of_bottom = normal * inside
    of_numerator, of_steepness = of_bottom * height / denominator, -1 / steepness
    of_denominator = 2 / denominator - of_numerator * risen
    of_bend = of_denominator * middle
    of_mean_slope = of_numerator * late + of_denominator
    of_mean_slope += 2 * (of_steepness * middle - of_bend - 1 / mean_slope)
    of_first = of_numerator * middle + of_bend + of_steepness * early
    of_last = of_bend + of_steepness * late
    of_middle = of_numerator * first + of_denominator * bend + of_steepness * twice_mean
    of_along = of_middle * (rest - along) + of_numerator * twice_mean * along
    of_along += 2 * of_steepness * (last * along - first * rest)
    of_left, of_rise = -of_along * inside / width, of_mean_slope / width
    of_width, of_height = of_left * along - of_rise * mean_slope, of_bottom * risen + of_rise
    slope = np.where(inside, -of_left, residuals)
    return misfit, slope, (of_left, of_bottom, of_width, of_height, of_first, of_last)
