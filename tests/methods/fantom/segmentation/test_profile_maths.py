import itertools

import numpy as np
import pytest
from scipy import optimize, stats

from fantom_cli.methods.fantom.model.profile import LEVEL, RHYTHM, Profile
from fantom_cli.methods.fantom.segmentation.guesses import binary_segmentation, cheapest_paths
from fantom_cli.methods.fantom.segmentation.profile_evidence import ProfileTest
from fantom_cli.methods.fantom.stats.whittle import log_likelihood

HALVES = np.repeat([0, 1], 500)
NO_INPUTS = np.empty((1000, 0))


def contrast(features, view, inputs=NO_INPUTS):
    columns = np.tile(features, 2) if view == LEVEL else features
    return ProfileTest(columns, np.full(features.shape[1], view), np.array([]), inputs).of(HALVES)


def test_the_cheapest_paths_equal_brute_force():
    costs = np.random.default_rng(0).normal(size=(6, 5, 3))
    for problem, path in zip(costs.swapaxes(0, 1), cheapest_paths(costs), strict=True):
        paths = np.array(list(itertools.product(range(3), repeat=6)))
        totals = problem[np.arange(6), paths].sum(1) + (np.diff(paths) != 0).sum(1)
        assert path.tolist() == paths[totals.argmin()].tolist()


def test_white_cosines_have_the_likelihood_of_normal_noise_of_the_best_size():
    cosines = np.random.default_rng(0).normal(size=(64, 2)) * [1, 7]

    def best(column):
        fit = optimize.minimize_scalar(lambda s: -stats.norm(0, np.exp(s)).logpdf(column).sum())
        return -fit.fun

    assert np.diff(log_likelihood(cosines, 20)) == pytest.approx(np.diff([*map(best, cosines.T)]))


def test_a_step_gains_and_a_walk_of_the_same_spread_does_not():
    noise, walk = np.random.default_rng(0).normal(size=(2, 1000, 1))
    step, drift = (
        contrast(noise + 2 * level / level.std(), LEVEL).gain
        for level in (HALVES[:, None], walk.cumsum(0))
    )
    assert step > 50 and drift < 0


def test_a_step_that_an_input_explains_gains_nothing():
    level = np.random.default_rng(0).normal(size=(1000, 1)) + 2 * HALVES[:, None]
    assert contrast(level, LEVEL, inputs=HALVES[:, None]).gain < 0


def test_each_step_of_the_binary_segmentation_is_the_best_by_least_squares():
    cells = np.arange(120)
    level = 0.1 * cells + 6 * (cells >= 30) - 4 * (cells >= 85)
    level += np.random.default_rng(0).normal(size=120)
    taken = []
    for start in binary_segmentation(level[:, None], 5):

        def squares(new):
            design = np.column_stack([cells, *(cells >= at for at in (0, *taken, new))])
            return np.linalg.lstsq(design, level)[1][0]

        free = [at for at in range(5, 116) if all(abs(at - step) >= 5 for step in taken)]
        assert start == min(free, key=squares)
        taken.append(start)
    assert sorted(taken) == [30, 85]


def test_a_feature_given_five_times_is_five_times_as_redundant():
    feature = np.random.default_rng(0).normal(size=(1000, 1)) + HALVES[:, None]
    once, often = (contrast(feature.repeat(n, axis=1), RHYTHM) for n in (1, 5))
    assert (once.redundancy, often.redundancy) == pytest.approx((1, 5))
    assert feature.repeat(5, axis=1) @ often.slopes == pytest.approx(feature @ once.slopes)


def test_a_wide_profile_keeps_the_feature_that_changes():
    values = np.random.default_rng(0).normal(size=(1000, 60))
    values[:, 17] += HALVES
    profile = Profile.fit(values, np.array([]))
    assert profile.kept[17, 0] and not profile.kept.all()
    assert profile.features(values, np.arange(1000)).shape[1] == 400 + profile.kept[:, 0].sum()
