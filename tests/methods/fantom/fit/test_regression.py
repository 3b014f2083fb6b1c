"""The regression on Gram matrices, against densities and solvers that see the rows."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge

from fantom_cli.methods.fantom.fit.regression import Group, Posterior, Problem, _gains, select

GROUPS = [[1], [2, 3, 4], [5], [6, 7], [8, 9, 10, 11]]


def draw(seed, weights, rows=150):
    """Correlated columns (columns, rows) after a constant, and the target."""
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(12, rows)) + 0.7 * rng.normal(size=rows)
    columns[0] = 1
    return columns, rng.normal(size=rows) + sum(w * columns[at] for at, w in weights.items())


def problem_of(columns, target, groups=GROUPS):
    both = np.vstack([columns, target])
    return Problem(both @ both.T, len(target), [0], list(map(Group, groups)))


def covariance_of_rows(columns, precision):
    return np.eye(len(columns.T)) + columns.T / precision @ columns


def test_the_posterior_is_a_ridge_regressions():
    (columns, target), chosen = draw(0, {1: 1.0, 3: -2.0}), [0, 1, 3, 7]
    precision = np.array([0.1, 2.0, 30.0, 5.0])
    found = Posterior.of(problem_of(columns, target), chosen, precision)
    scaled = columns[chosen].T / np.sqrt(precision)
    ridge = Ridge(1.0, fit_intercept=False).fit(scaled, target)
    np.testing.assert_allclose(found.weights, ridge.coef_ / np.sqrt(precision), rtol=1e-6)
    # As a Gaussian process has them, from the rows' covariance.
    inverse = np.linalg.inv(covariance_of_rows(columns[chosen], precision))
    cross = columns[chosen] / precision[:, None]
    covariance = np.diag(1 / precision) - cross @ inverse @ cross.T
    np.testing.assert_allclose(found.covariance, covariance, atol=1e-8)
    assert found.variance == pytest.approx(target @ inverse @ target / len(target))


@pytest.mark.parametrize("places", [[1], [2, 3]])
def test_the_evidence_is_the_ratio_of_two_marginal_likelihoods(places):
    (columns, target), precision = draw(1, {1: 0.5, 2: 0.1}), np.array([0.1, 2.0, 9.0, 9.0])
    found = Posterior.of(problem_of(columns, target), [0, 1, 2, 3], precision)

    def likelihood(kept):
        covariance = found.variance * covariance_of_rows(columns[kept], precision[kept])
        return stats.multivariate_normal(cov=covariance).logpdf(target)

    without = [at for at in range(4) if at not in places]
    assert found.evidence(places) == pytest.approx(likelihood([0, 1, 2, 3]) - likelihood(without))


def test_a_groups_gain_is_its_bayes_factor_with_the_noise_integrated_out():
    (columns, target), precisions = draw(2, {2: 0.4, 5: 0.3}), [0.5, 40.0]
    rows = np.array([np.pad(columns[g], [(0, 4 - len(g)), (0, 0)]) for g in GROUPS])
    found = _gains(
        rows @ rows.mT, rows @ target, target @ target, len(target), np.array(precisions)
    )

    def likelihood(shape):
        return stats.multivariate_t(shape=1e3 * shape, df=1e-6).logpdf(target * 1e3**0.5)

    none = likelihood(np.eye(len(target)))
    true = [[likelihood(covariance_of_rows(columns[g], p)) for p in precisions] for g in GROUPS]
    np.testing.assert_allclose(found, np.subtract(true, none), atol=1e-4)


def test_the_true_groups_are_chosen_from_any_start():
    problems = [
        problem_of(*draw(3, {1: 1.0, 6: 1.0, 7: -1.0})),
        problem_of(*draw(4, {}, rows=80)),
        problem_of(draw(5, {})[0][:6], draw(5, {3: 2.0})[1], GROUPS[:3]),
    ]
    for start in ({}, {1: 1.0, 5: 1.0, 8: 1.0}):
        found = [sorted(select(problem, start).columns) for problem in problems]
        assert found == [[0, 1, 6, 7], [0], [0, 2, 3, 4]]


def test_a_stand_in_goes_once_the_true_columns_are_in():
    columns, target = draw(6, {1: 1.0, 5: 1.0})
    columns[6] = columns[1] + columns[5] + 0.5 * np.random.default_rng(0).normal(size=len(target))
    found = select(problem_of(columns, target, [[1], [5], [6]]))
    assert sorted(found.columns) == [0, 1, 5]


def test_chance_seldom_pays_for_a_group():
    found = [select(problem_of(*draw(seed, {}))) for seed in range(400)]
    entered = sum(group[0] in posterior.columns for posterior in found for group in GROUPS)
    assert entered <= 2 * len(found) * len(GROUPS) / 400
