"""The models behind the large steps of the search, against brute force."""

from itertools import permutations

import networkx as nx
import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from fantom_cli.methods.fantom.stats import dependence
from fantom_cli.methods.fantom.structure import factors, leaks
from fantom_cli.methods.fantom.structure.ordering import best_order


def drawn(n_factors, seed=0):
    rng = np.random.default_rng(seed)
    targets, columns = (rng.normal(size=(20, n, 2)) @ [1, 1j] for n in (4, 3))
    spectra = factors.Spectra(np.linspace(0.1, 3, 20), targets, columns, np.array([0, 2, 2]))
    shapes = (3, 4, (4, n_factors, factors.TAPS), n_factors)
    return factors.FactorModel(np.arange(3), *(rng.normal(size=s) / 2 for s in shapes)), spectra


@pytest.mark.parametrize("n_factors", [0, 1, 2])
def test_whittles_misfit_equals_the_one_with_full_matrices(n_factors):
    model, spectra = drawn(n_factors)
    residuals, expected = spectra.targets - spectra.columns @ model.weights(spectra.owners), 0
    for angle, residual in zip(spectra.angles, residuals, strict=True):
        delay = np.exp(-1j * angle)
        response = (
            model.loadings @ delay ** np.arange(factors.TAPS) / (1 - model.persistence * delay)
        )
        covariance = np.diag(model.variances) + response @ response.conj().T
        expected += np.linalg.slogdet(covariance)[1]
        expected += (residual.conj() @ np.linalg.solve(covariance, residual)).real
    assert factors.scores(model, spectra)[0] == pytest.approx(expected)


@pytest.mark.parametrize("n_factors", [0, 1, 2])
def test_its_gradient_equals_differences(n_factors):
    model, spectra = drawn(n_factors)

    def misfit(shift):
        return factors.scores(model.with_weights(model.flat + shift), spectra)[0]

    expected = [(misfit(step) - misfit(-step)) / 2e-6 for step in 1e-6 * np.eye(len(model.flat))]
    np.testing.assert_allclose(factors.scores(model, spectra)[1].sum(0), expected, atol=1e-5)


def test_the_forecast_is_the_gaussian_mean_given_all_earlier_rows():
    model, n_rows, taps = drawn(2)[0], 40, np.arange(factors.TAPS)
    rows = np.arange(n_rows)
    covariance = np.kron(np.eye(n_rows), np.diag(model.variances))
    for loadings, rho in zip(model.loadings.swapaxes(0, 1), model.persistence, strict=True):
        times = (rows[:, None] - taps).ravel()
        spread = np.kron(np.eye(n_rows), loadings)
        covariance += spread @ (rho ** np.abs(times[:, None] - times) / (1 - rho**2)) @ spread.T
    values = np.random.default_rng(1).normal(size=(n_rows, 4))
    expected = covariance[-4:, :-4] @ np.linalg.solve(covariance[:-4, :-4], values[:-1].ravel())
    np.testing.assert_allclose(factors.forecasts(model, values)[-1], expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_the_order_search_reaches_the_best_order_of_a_chain(seed):
    rng = np.random.default_rng(seed)
    chain, weights = rng.permutation(6).tolist(), rng.uniform(1, 2, 6)
    costs = {
        v: lambda before, at=at: weights[at] * len(set(chain[:at]) - before)
        for at, v in enumerate(chain)
    }

    def total(order):
        return sum(costs[v](frozenset(order[:at])) for at, v in enumerate(order))

    assert best_order([list(range(6))], costs) == list(min(permutations(range(6)), key=total))


@pytest.mark.parametrize("seed", range(10))
def test_the_widest_detour_is_that_of_all_simple_paths(seed):
    rng, links = np.random.default_rng(seed), nx.MultiGraph([(0, 1, (0, False), {"weight": 9.0})])
    others = nx.empty_graph(6)
    for cause, effect in np.argwhere(np.tril(rng.random((6, 6)) < 0.5, -1)).tolist():
        links.add_edge(cause, effect, (cause, False), weight=(size := rng.random()))
        others.add_edge(cause, effect, weight=size)
    paths = nx.all_simple_edge_paths(others, 0, 1)
    widths = (min(others.edges[edge]["weight"] for edge in path) for path in paths)
    assert leaks.widest_detour(links, 0, 1) == max(widths, default=0.0)


@pytest.mark.parametrize("feedback", [[1.0], [1, -0.9], [1, -0.5, 0.2, 0.1]])
@pytest.mark.parametrize("shape", [(1,), (50,), (3, 2, 50)])
def test_an_autoregression_is_scipys_filter(feedback, shape):
    shocks = np.random.default_rng(0).normal(size=shape)
    expected = lfilter([1], feedback, shocks)
    np.testing.assert_allclose(dependence.autoregression(shocks, np.array(feedback)), expected)


@pytest.mark.parametrize("t", [0.0, 3.0, 1e200])
def test_students_surprise_is_scipys_even_where_the_tail_underflows(t):
    by_density = -stats.t.logpdf(1e150, 4) + 5 * np.log(t / 1e150) if t > 1e150 else None
    expected = by_density or -np.log(2 * stats.t.sf(t, 4))
    assert dependence.student_surprise(t, 4) == pytest.approx(expected)
