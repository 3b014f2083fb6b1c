import numpy as np
import pytest
from scipy.signal import lfilter

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.stats.fourier import spectral_lines

ROWS = np.arange(2000)


def persistent(seed=0):
    return lfilter([1], [1, -0.8], np.random.default_rng(seed).normal(size=(2000, 2)), axis=0)


@pytest.mark.parametrize("period", [2.5, 7, 23.7, 168])
def test_a_cycle_of_any_period_is_found(period):
    values = persistent() + 3 * np.sin(2 * np.pi * ROWS / period)[:, None]
    assert 1 / spectral_lines(Series(values, ("a", "b"))).every == pytest.approx([period], rel=0.01)


def test_a_memory_or_a_walk_is_no_cycle():
    draws = [
        values for seed in range(10) for values in (persistent(seed), persistent(seed).cumsum(0))
    ]
    assert sum(len(spectral_lines(Series(values, ("a", "b"))).every) for values in draws) <= 1


def test_a_sparse_sensor_shows_its_cycle_and_no_alias():
    values = persistent()
    values[:, 0] = np.where(ROWS % 5, np.nan, values[:, 0] / 10 + np.sin(2 * np.pi * ROWS / 24))
    assert 1 / spectral_lines(Series(values, ("a", "b"))).every == pytest.approx([24], rel=0.01)
