import itertools

import numpy as np
import pytest
from scipy import stats

from fantom_cli.methods.fantom.segmentation.deviations import Deviations, Moments
from fantom_cli.methods.fantom.segmentation.drift import walk_variances, wanders
from fantom_cli.methods.fantom.segmentation.innovations import Innovations
from fantom_cli.methods.fantom.segmentation.regressions import (
    burst_gain,
    measure_dispersion,
    within_regimes,
)
from fantom_cli.methods.fantom.stats.paths import (
    filtered,
    place_switches,
    segment_edges,
    smoothed,
    switch_penalties,
    viterbi,
)
from fantom_cli.methods.fantom.stats.whittle import cosines

FLAT = np.zeros((1, 1))  # no baseline


@pytest.mark.parametrize(("seed", "min_length"), [*itertools.product(range(4), (1, 2, 3))])
def test_viterbi_equals_brute_force(seed, min_length):
    rng = np.random.default_rng(seed)
    density, penalty = 2 * rng.normal(size=(7, 3)), rng.uniform(0, 2, 7)

    def score(path):
        if np.diff(segment_edges(path)).min() < min_length:
            return -np.inf
        return density[np.arange(7), path].sum() - penalty[1:][np.diff(path) != 0].sum()

    best = max(map(np.array, itertools.product(range(3), repeat=7)), key=score)
    assert viterbi(density, penalty, min_length).tolist() == best.tolist()


@pytest.mark.parametrize("steps", [1, 4, 7])
def test_the_forward_backward_pass_sums_over_all_paths(steps):
    density, rate = np.random.default_rng(steps).normal(size=(steps, 3)), 0.2

    def marginals(count):
        paths = np.array(list(itertools.product(range(3), repeat=count)))
        moves = np.where(np.diff(paths) == 0, 1 - rate + rate / 3, rate / 3).prod(1)
        weights = moves * np.exp(density[np.arange(count), paths].sum(1))
        return np.tensordot(weights / weights.sum(), np.eye(3)[paths], 1)

    np.testing.assert_allclose(smoothed(density, rate), marginals(steps))
    forward = [marginals(count)[-1] for count in range(1, steps + 1)]
    np.testing.assert_allclose(filtered(density, rate), forward)


def test_a_switch_is_cheaper_only_at_the_first_row_after_a_break():
    penalties = switch_penalties(np.array([1, 2, 3, 6, 7, 8]), breaks=[5], penalty=10.0)
    assert np.flatnonzero(penalties < 10).tolist() == [3]


def windows_of(values):
    values = (values - values.mean(0)) / values.std(0)
    return np.stack([values[1:], values[:-1]], axis=1)


def test_innovations_are_white_and_an_outlier_stays_bounded():
    values = np.random.default_rng(0).normal(size=(2000, 3)).cumsum(1)
    windows = windows_of(values)
    shared = Innovations.fit(windows, FLAT)
    dynamics = shared.transform(windows, FLAT)[:, : len(shared.first)]
    np.testing.assert_allclose(dynamics.T @ dynamics / 1999, np.eye(dynamics.shape[1]), atol=1e-3)
    windows[5, 0, 1] = 1e6
    assert np.abs(shared.transform(windows, FLAT)).max() < 50


def test_the_gain_of_a_departure_is_that_of_a_ridge_regression():
    rng = np.random.default_rng(0)
    rows = np.column_stack([np.ones(60), rng.normal(size=(60, 4))])
    rows[:, 2] += rows[:, 1]
    model = Deviations(np.array([[2], [3], [4]]), np.ones(3))
    moments, (inputs, target) = Moments.of([rows]), (rows[:, :2], rows[:, 2])
    prior = 13.0  # the weak one, for three regressed columns
    weights = np.linalg.solve(inputs.T @ inputs + prior * np.eye(2), inputs.T @ target)
    residuals = target - inputs @ weights
    variance = (residuals @ residuals + prior * (weights @ weights + 1)) / (60 + prior)

    def posterior(weights, variance):
        """The prior acts as rows that follow the shared model."""
        imagined = -prior / 2 * (np.log(variance) + (1 + weights @ weights) / variance)
        return stats.norm(inputs @ weights, variance**0.5).logpdf(target).sum() + imagined

    gain = posterior(weights, variance) - posterior(np.zeros(2), 1.0)
    assert model.fit_and_complexity(moments)[0][3, 0, 0] == pytest.approx(gain)
    filtered = rows @ model.filters(moments, np.full((1, 3), 3))[0, :, 0]
    np.testing.assert_allclose(filtered, residuals / variance**0.5, atol=1e-5)


def test_the_level_of_a_drifting_variable_counts_for_little():
    values = np.random.default_rng(0).normal(size=(4000, 2))
    values[:, 1] = values[:, 1].cumsum()
    windows = windows_of(values)
    shared = Innovations.fit(windows, FLAT)
    dispersion = measure_dispersion(shared.transform(windows, FLAT), shared.targets, 250)
    steady, drifting = dispersion.reshape(shared.targets.shape)[-2]
    assert steady < 2 and drifting > 50


def test_the_cosines_diagonalise_a_noisy_walk():
    waves, variances = cosines(np.eye(9)), walk_variances(9)
    covariance = np.eye(9) + 1000 * np.minimum.outer(np.arange(9), np.arange(9))
    np.testing.assert_allclose(waves @ covariance @ waves.T, np.diag(variances[-1]), atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_a_walk_wanders_and_neither_steps_nor_noise_do(seed):
    noise, walk = np.random.default_rng(seed).normal(size=(2, 3000))
    steps = np.repeat([0, 2, 0, -1, 2, 0, 3, 0, 1, -2], 300)
    assert [wanders(noise + level) for level in (0.1 * walk.cumsum(), steps, 0)] == [1, 0, 0]


def test_a_switch_moves_to_its_likeliest_row_but_leaves_each_stay_its_minimum():
    lead = np.where(np.arange(80) < 46, 1.0, -1.0)
    density, labels = np.column_stack([lead, -lead]), np.repeat([0, 1], 40)
    assert segment_edges(place_switches(density, np.zeros(80), labels, 10)) == [0, 46, 80]
    assert segment_edges(place_switches(density, np.zeros(80), labels, 36)) == [0, 42, 80]


def test_one_changed_term_among_many_pays_and_its_filter_removes_it():
    rng = np.random.default_rng(0)
    rows = np.column_stack([np.ones(1000), rng.normal(size=(1000, 43))])
    noise = rows[:, 41].copy()
    rows[:, 41] += 0.25 * rows[:, 7]
    model, moments = Deviations(np.array([[41], [42], [43]]), np.ones(3)), Moments.of([rows])
    options = model.options(moments)
    assert options[:, 0, 0].argmax() == 4 and options[4, 0, 0] > 10
    filtered = rows @ model.filters(moments, options.argmax(0))[0, :, 0]
    assert np.corrcoef(filtered, noise)[0, 1] > 0.997 > np.corrcoef(rows[:, 41], noise)[0, 1]
    fit, _ = model.fit_and_complexity(moments)
    expected = stats.norm.logpdf(filtered) - np.log(noise.std()) - stats.norm.logpdf(rows[:, 41])
    assert fit[4, 0, 0] == pytest.approx(expected.sum(), rel=0.15)


def test_the_gain_of_bursts_is_nearly_that_of_the_true_garch_model():
    noise, variances = np.random.default_rng(0).normal(size=(2000, 2)), np.ones(2001)
    for row in range(2000):
        noise[row, 0] *= variances[row] ** 0.5
        variances[row + 1] = 0.015 + 0.085 * noise[row, 0] ** 2 + 0.9 * variances[row]
    true, steady = (stats.norm(0, size) for size in (variances[:-1] ** 0.5, noise[:, 0].std()))
    expected = (true.logpdf(noise[:, 0]) - steady.logpdf(noise[:, 0])).sum()
    gains = burst_gain(within_regimes(noise**2, np.zeros(2000, int)))
    assert gains[0] == pytest.approx(expected, rel=0.05) and gains[1] < 1
