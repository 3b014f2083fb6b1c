"""DYNOTEARS and CASTOR, which have no library to compare with."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Lasso

from fantom_cli.core.errors import FitError, InputError, NotConverged
from fantom_cli.core.knowledge import Knowledge
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines import castor, dynotears
from fantom_cli.methods.baselines.castor import CastorSettings
from fantom_cli.methods.baselines.dynotears import DynotearsSettings
from fantom_cli.methods.baselines.notears import LinearModel, Networks

WINDOWS = np.random.default_rng(0).normal(size=(50, 2, 3))
ALLOWED = Knowledge().constraints("abc", 1).allowed


def assert_matches_autograd(function, expression, start, rtol):
    point = torch.tensor(start, requires_grad=True)
    expected = expression(point)
    value, gradient = function(start)
    assert value == pytest.approx(expected.item(), rel=rtol)
    np.testing.assert_allclose(gradient, torch.autograd.grad(expected, point)[0], rtol, rtol)


def test_linear_objective_equals_its_definition():
    model, rows = LinearModel(ALLOWED, 0.05), torch.tensor(WINDOWS)

    def weights(point):
        return torch.sub(*point.reshape(2, 2, 3, 3))

    def loss(point):
        residual = rows[:, 0] - rows[:, 0] @ weights(point)[0] - rows[:, 1] @ weights(point)[1]
        return residual.square().sum() / 100 + 0.05 * point.sum()

    def cyclicity(point):
        return torch.matrix_exp(weights(point)[0] ** 2).trace() - 3

    start = np.random.default_rng(1).random(36)
    assert_matches_autograd(model.loss_on(WINDOWS.reshape(50, -1)), loss, start, 1e-9)
    assert_matches_autograd(model.cyclicity, cyclicity, start, 1e-9)


def test_network_objective_equals_its_definition():
    model = Networks(ALLOWED, l1=0.02, l2=0.03, hidden=4, seed=0)
    rows = torch.tensor(WINDOWS)

    def first(point):
        return torch.sub(*point[:144].reshape(2, 2, 3, 3, 4))

    def loss(point):
        bias, second = point[144:168].reshape(2, 3, 4)
        hidden = torch.sigmoid(torch.einsum("nlc,lceh->neh", rows, first(point)) + bias) - 0.5
        residual = rows[:, 0] - (hidden * second).sum(-1) - point[168:]
        ridge = first(point).square().sum() + second.square().sum()
        return residual.square().sum() / 100 + 0.02 * point[:144].sum() + 0.015 * ridge

    def cyclicity(point):
        return torch.matrix_exp(first(point)[0].square().sum(-1)).trace() - 3

    start = np.random.default_rng(1).random(171)
    assert_matches_autograd(model.loss_on(WINDOWS.reshape(50, -1)), loss, start, 1e-4)
    assert_matches_autograd(model.cyclicity, cyclicity, start, 1e-9)


def test_without_instantaneous_edges_the_linear_model_is_the_lasso():
    lagged_only = Knowledge(instantaneous=False).constraints("abc", 1).allowed
    model = LinearModel(lagged_only, 0.05).fit(WINDOWS + 5, 1000, lambda: None)
    lasso = Lasso(0.05, tol=1e-10).fit(WINDOWS[:, 1] + 5, WINDOWS[:, 0] + 5)
    np.testing.assert_allclose(model.weights(model.point)[1, ..., 0], lasso.coef_.T, atol=1e-4)
    residuals = WINDOWS[:, 0] - lasso.predict(WINDOWS[:, 1])
    np.testing.assert_allclose(model.residuals(WINDOWS), residuals, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_dynotears_on_a_linear_gaussian_series(linear_series, f1, seed):
    series, true, _ = linear_series(2000, seed=seed)
    kinds = dynotears.fit(series, Task(), DynotearsSettings()).graph.kinds
    assert f1(kinds[:, 0], true[:, 0]) >= 0.9 and f1(kinds[:, 1], true[:, 1]) >= 0.9


@pytest.mark.parametrize(("standardise", "factor"), [("auto", 1000), ("auto", 0.01), (True, 2.54)])
def test_units_that_standardising_undoes(linear_series, standardise, factor):
    series, _, _ = linear_series(1000, n_variables=5)
    scaled = replace(series, values=series.values * np.where(np.arange(5) == 3, factor, 1))
    settings, task = DynotearsSettings(standardise=standardise), Task()
    graphs = [dynotears.fit(data, task, settings).graph for data in (series, scaled)]
    np.testing.assert_array_equal(graphs[0].kinds, graphs[1].kinds)
    expected = [True] if standardise == "auto" else []
    assert ["rescaled x3 by" in warning for warning in task.monitor.warnings] == expected


def test_dynotears_does_not_collapse_on_100_variables(linear_series, f1):
    series, true, _ = linear_series(1000, n_variables=100, present_share=0.01, lagged_share=0.01)
    assert f1(dynotears.fit(series, Task(), DynotearsSettings(steps=8)).graph.kinds, true) >= 0.9


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_overflow_fails_with_its_cause():
    series = Series(1e160 * WINDOWS[:, 0], ("a", "b", "c"))
    with pytest.raises(FitError, match="not finite"):
        dynotears.fit(series, Task(), DynotearsSettings(standardise=False))


def test_a_graph_that_stays_cyclic_is_not_converged():
    model = LinearModel(ALLOWED, 0.05)
    model.lower[[1, 3]] = 1  # a and b drive each other
    model.upper[[19, 21]] = 0
    with pytest.raises(NotConverged, match="cyclic"):
        model.fit(WINDOWS, 10, lambda: None)


def test_castor_on_two_linear_gaussian_regimes(linear_series, f1):
    series, true, labels = linear_series(1250, 750, n_variables=6)
    fit = castor.fit(series, Task(), CastorSettings(steps=50))
    assert (fit.labels == labels).mean() >= 0.95
    assert all(f1(fit.graph.kinds[:, lag], true[:, lag]) >= 0.9 for lag in (0, 1))


def test_castor_as_published_splits_a_stationary_series(linear_series):
    series, _, _ = linear_series(1200, n_variables=3)
    fits = [
        castor.fit(series, Task(), CastorSettings(iterations=4, steps=20, merge=m))
        for m in (True, False)
    ]
    assert [len(set(fit.labels)) for fit in fits] == [1, 2]


def test_only_the_networks_find_an_even_function():
    values = np.random.default_rng(0).normal(size=(1000, 2))
    values[1:, 1] += 3 * np.abs(values[:-1, 0])
    series, task = Series(values, ("a", "b")), Task(n_regimes=1)
    linear = CastorSettings(iterations=1, threshold=0.3, standardise=False)
    networks = replace(linear, linear=False, l2=0.001)
    found = [castor.fit(series, task, s).graph.kinds[0, 1, 0, 1] for s in (linear, networks)]
    assert found == [0, 1]


def test_the_networks_find_two_regimes():
    values, labels = np.random.default_rng(0).normal(size=(800, 2)), np.repeat([0, 1], [450, 350])
    values[1:, 1] += (4 - 8 * labels[1:]) * np.tanh(values[:-1, 0])
    settings = CastorSettings(linear=False, iterations=3, steps=25, standardise=False)
    fit = castor.fit(Series(values, ("a", "b")), Task(), settings)
    assert (fit.labels == labels).mean() >= 0.95 and fit.graph.kinds[:, 1, 0, 1].all()


def test_settings_of_the_networks_are_refused_for_the_linear_model():
    with pytest.raises(InputError, match="linear=false"):
        CastorSettings(hidden=5)


def test_a_given_regime_that_is_too_short_is_refused(linear_series):
    series, _, _ = linear_series(100, n_variables=3)
    with pytest.raises(InputError, match="4 usable rows"):
        dynotears.fit(series, Task(partition=np.repeat([0, 1], [95, 5])), DynotearsSettings())
