"""The batched features and their slopes, against a plain loop and automatic differentiation."""

import numpy as np
import pytest
import torch

from fantom_cli.methods.fantom.model.basis import Bases, Basis
from tests.methods.fantom.model.builders import plain_features, random_basis, readings_of

TERMS = [(0, 1, 1), (1, 0, 1), (2, 2, 1)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def spanning(terms, rng):
    """A basis whose range is that of the `terms` (3, rows)."""
    basis = random_basis(TERMS, rng)
    ends = np.array([terms.min(1), terms.max(1)])
    return basis._replace(bounds=(ends - basis.centres) / basis.units)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float64, 1e-8), (torch.float32, 1e-4)])
def test_padded_bases_give_each_ones_own_sum(rng, dtype, error):
    shapes = [(3, 4, 0), (1, 0, 0), (2, 1, 3)]
    bases = [random_basis(TERMS[:count], rng, *rest) for count, *rest in shapes]
    terms, stacked = 2 * rng.normal(size=(3, 3, 40)), Bases(bases, "cpu", dtype)
    weights = [rng.normal(size=(sum(basis.sizes), 1)) for basis in bases]
    found = (
        stacked.features(torch.as_tensor(terms)) * stacked.weights([w[1:] for w in weights])
    ).sum(1)
    for basis, weight, rows, sums in zip(bases, weights, terms, found, strict=True):
        plain = np.array([plain_features(basis, row) for row in rows[: len(basis.lags)].T])
        np.testing.assert_allclose(sums + weight[0, 0], plain @ weight[:, 0], atol=error)
        np.testing.assert_allclose(basis.features(rows[: len(basis.lags)]).T, plain, atol=1e-8)


def test_a_basis_without_terms_keeps_its_constant_bends():
    basis = Basis.of_lines([], np.empty((0, 1)))
    basis = basis._replace(inner=np.empty((2, 0)), knots=np.ones(2), tails=np.empty((2, 2, 0)))
    found = Bases([basis], "cpu", torch.float64).features(torch.empty(1, 0, 3))
    np.testing.assert_allclose(found, np.full((1, 2, 3), np.logaddexp(0, 1)))


def test_the_gradients_are_the_mean_derivatives(rng):
    terms = rng.normal(size=(3, 900))
    basis = spanning(terms, rng)
    stacked = Bases([basis], "cpu", torch.float64)
    true = torch.autograd.functional.jacobian(
        lambda move: stacked.features((torch.as_tensor(0.999 * terms) + move)[None])[0].mean(1),
        torch.zeros(3, 1, dtype=torch.float64),
    )
    found = basis.gradients(terms, readings_of(terms).sensors)
    np.testing.assert_allclose(found[:, 1:], true[..., 0].T, atol=0.01)


def test_the_gradient_of_a_switch_is_the_contrast_between_its_values(rng):
    terms = rng.normal(size=(3, 500))
    terms[1] = 2.0 + 3.0 * (terms[1] > 1)
    basis, ends = spanning(terms, rng), []
    for value in (2.0, 5.0):
        ends.append(np.mean([plain_features(basis, [a, value, c]) for a, _, c in terms.T], 0))
    found = basis.gradients(terms, readings_of(terms).sensors)[1]
    np.testing.assert_allclose(found, (ends[1] - ends[0]) / 3, atol=1e-8)


def test_beyond_its_range_a_curve_goes_on_at_the_slope_of_its_outer_quarter(rng):
    terms = rng.uniform(-2, 2, size=(3, 90))
    basis = spanning(terms, rng)._replace(pairs=np.empty((0, 2), dtype=int))
    basis = basis.with_tails(terms, variable=0)

    def slope(at, start, stop):
        means = [
            np.mean([plain_features(basis, np.where(np.eye(3)[at], x, row)) for row in terms.T], 0)
            for x in (start, stop)
        ]
        return (means[1] - means[0]) / (stop - start)

    low, high = terms[1].min(), terms[1].max()
    quarter = (high - low) / 4
    np.testing.assert_allclose(slope(1, 10, 50), slope(1, high - quarter, high), atol=1e-8)
    np.testing.assert_allclose(slope(1, -50, -10), slope(1, low, low + quarter), atol=1e-8)
    among_the_data = basis.gradients(terms, readings_of(terms).sensors)[0]
    for ends in ((10, 50), (-50, -10)):  # of its own past
        np.testing.assert_allclose(slope(0, *ends), among_the_data, atol=0.03)


def test_kept_features_and_further_lines_keep_their_values(rng):
    basis, terms = random_basis(TERMS, rng), 2 * rng.normal(size=(3, 30))
    basis.inner[:, 0], basis.tails[..., 0], basis.pairs[:] = 0, 0, [[0, 1], [1, 2]]
    whole = basis.features(terms)
    smaller, kept = basis.keeping(np.isin(range(9), [5, 8]))
    assert np.flatnonzero(kept).tolist() == [0, 2, 3, 5, 8]
    np.testing.assert_allclose(smaller.features(terms[1:]), whole[kept])
    wider = smaller.with_lines(basis.keeping(np.arange(9) == 1)[0])
    np.testing.assert_allclose(wider.features(terms[[1, 2, 0]]), whole[[0, 2, 3, 1, 5, 8]])
