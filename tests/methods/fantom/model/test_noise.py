"""The residual's memory and its cut at a bound, against pandas and sampling."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

from fantom_cli.methods.fantom.model.noise import SCORES, Memory, censoring_shifts, interpolated

MEMORY = Memory(np.array([1, 3, 2]), np.array([1.0, 1.0, 8.0]), np.array([0.4, -0.2, 0.5]), 0.6)


def test_a_memory_weighs_lags_and_running_means():
    residual, rows = pd.Series(np.random.default_rng(0).normal(size=400)), np.arange(400)
    true = [residual.shift(1), residual.shift(3), residual.ewm(alpha=1 / 8).mean().shift(2)]
    found = MEMORY.terms(residual.to_numpy(), rows >= 0, 0 * rows)
    np.testing.assert_allclose(found[:, 200:], np.array(true)[:, 200:], atol=1e-8)
    by_lag = np.convolve(residual, MEMORY.response(199))[200:400]
    np.testing.assert_allclose(by_lag, MEMORY.weights @ found[:, 200:], atol=1e-8)


def test_a_memory_takes_nothing_from_another_stretch_a_later_row_or_an_empty_cell():
    rng, rows = np.random.default_rng(0), np.arange(60)
    known, start, residual = rows % 7 != 3, 20 * (rows >= 20), rng.normal(size=60)
    other = np.where(known & (rows >= 20) & (rows < 40), residual, rng.normal(size=60))
    found = [MEMORY.terms(series, known, start)[:, 20:41] for series in (residual, other)]
    np.testing.assert_allclose(*found, atol=1e-12)


def test_the_doubt_after_a_gap_is_that_of_an_autoregression():
    known = ~np.isin(range(9), [3, 4, 5])
    doubt = MEMORY.doubt(known, np.zeros(9, dtype=int))
    added = np.cumsum(0.6 ** (2 * np.arange(1, 4)))
    np.testing.assert_allclose(doubt, [0.36 / 0.64, 0, 0, 0, *added, 0, 0])


def test_noise_that_is_cut_at_a_floor_keeps_its_mean():
    skewed = stats.gamma(3, loc=-1.5, scale=0.5)
    noise, rooms = skewed.ppf(stats.norm.cdf(SCORES)), np.array([0.05, 0.3, 1.0, 4.0])
    drawn = skewed.ppf((np.arange(20_000) + 0.5) / 20_000)[:, None]
    values = (rooms - censoring_shifts(noise, rooms) + drawn).clip(0)
    np.testing.assert_allclose(values.mean(0), rooms, atol=0.01)


def test_the_flow_can_be_undone_beyond_its_knots():
    values, knots = np.linspace(-90, 90, 1001), np.sinh(SCORES)
    scores = interpolated(values, knots, SCORES)
    np.testing.assert_allclose(interpolated(scores, SCORES, knots), values, atol=1e-9)
    np.testing.assert_allclose(scores[450:550], np.arcsinh(values[450:550]), atol=1e-3)


@pytest.mark.parametrize("weights", [(0.1, 0.0, 0.85), (1.2, -0.9, 0.1), (0.99, 0.0, -0.5)])
def test_a_quick_memory_piles_up_a_lasting_shock_little_and_stays_stable(weights):
    memory = Memory(np.ones(3, dtype=int), np.array([1.0, 4.0, 64.0]), np.array(weights))
    feedback = np.append(1, -memory.quick().response(2000)[1:])
    assert 0 < lfilter([1], feedback, np.ones(2000))[-1] < 2.5
