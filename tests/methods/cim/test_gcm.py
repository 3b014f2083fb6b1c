from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from fantom_cli.methods.cim import gcm
from fantom_cli.methods.cim.gcm import REGRESSORS, GcmTest, centred_ranks


def correlated(seed, n=300):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, 6)) @ (np.eye(6) + 0.2 * rng.standard_normal((6, 6)))


def residual(target, design):
    design = np.column_stack([np.ones(len(target)), design])
    return target - design @ np.linalg.lstsq(design, target)[0]


def test_ranks_match_scipy_and_random_ties_only_reorder_equals():
    values = np.random.default_rng(0).integers(4, size=(50, 3)).astype(float)
    assert np.allclose(centred_ranks(values).T, stats.rankdata(values, axis=0) / 50 - 0.5)
    for ranks, column in zip(
        centred_ranks(values, np.random.default_rng(1)), values.T, strict=True
    ):
        assert len(set(ranks)) == 50 and (np.diff(column[np.argsort(ranks)]) >= 0).all()


@pytest.mark.parametrize("size", [0, 1, 3])
def test_batched_p_values_match_the_formula(size):
    ranks = centred_ranks(correlated(size))
    sets = list(combinations(range(2, 6), size))
    for given, p in zip(sets, GcmTest(ranks, "linear").p_values(0, 1, sets), strict=True):
        x, y = (residual(ranks[i], ranks[list(given)].T) if given else ranks[i] for i in (0, 1))
        z = np.sqrt(len(x)) * np.mean(x * y) / np.std(x * y)
        assert p == pytest.approx(2 * stats.norm.sf(abs(z)), rel=1e-6)


def test_the_spline_regressor_matches_scikit_learns_b_splines():
    from sklearn.preprocessing import SplineTransformer

    ranks = centred_ranks(correlated(0))
    knots = np.tile([[-0.5], [-1 / 6], [1 / 6], [0.5]], 2)
    design = SplineTransformer(knots=knots).fit_transform(ranks[[2, 4]].T)
    [found] = REGRESSORS["spline"](ranks)(0, [(2, 4)])
    assert np.allclose(found, residual(ranks[0], design), atol=1e-7)


def confounded(shape, seed=0):
    u, v, *noise = np.random.default_rng(seed).standard_normal((4, 600))
    return np.column_stack([shape(u, v) + noise[0], shape(u, v) + noise[1], u, v])


@pytest.mark.parametrize(
    ("shape", "too_simple", "able"),
    [(lambda u, v: np.abs(2 * u), "linear", "spline"), (np.multiply, "spline", "trees")],
)
def test_a_richer_regressor_removes_what_a_simpler_one_leaves(shape, too_simple, able):
    ranks = centred_ranks(confounded(shape))
    assert GcmTest(ranks, too_simple).p_values(0, 1, [(2, 3)])[0] < 1e-6
    assert GcmTest(ranks, able).p_values(0, 1, [(2, 3)])[0] > 0.01


def test_conditioning_on_a_binary_column_holds_the_level():
    p_values = []
    for seed in range(100):
        values = confounded(lambda u, v: 3.0 * (u > 0), seed)
        values[:, 2] = values[:, 2] > 0
        p_values += GcmTest(centred_ranks(values), "spline").p_values(0, 1, [(2,)])
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_a_set_that_repeats_a_column_or_fixes_the_target_is_harmless():
    values = correlated(0)
    values[:, 3] = np.exp(values[:, 2])
    test = GcmTest(centred_ranks(values), "spline")
    assert test.p_values(0, 1, [(2, 3)]) == pytest.approx(test.p_values(0, 1, [(2,)]), rel=1e-4)
    assert test.p_values(0, 3, [(2,)]) == [1.0]


def test_residuals_are_computed_once_and_a_full_cache_changes_nothing(monkeypatch):
    ranks, calls = centred_ranks(correlated(0)), []
    expected = [GcmTest(ranks, "linear").p_values(0, y, [(4, 5)]) for y in (1, 2, 3)]
    regress = REGRESSORS["linear"](ranks)

    def counted(target, sets):
        calls.append(target)
        return regress(target, sets)

    monkeypatch.setitem(REGRESSORS, "linear", lambda _: counted)
    test = GcmTest(ranks, "linear")
    assert [test.p_values(0, y, [(4, 5)]) for y in (1, 2, 3)] == expected
    assert calls == [0, 1, 2, 3]
    monkeypatch.setattr(gcm, "_CACHE_BYTES", 1)
    test = GcmTest(ranks, "linear")
    assert [test.p_values(0, y, [(4, 5)]) for y in (1, 2, 3)] == expected
