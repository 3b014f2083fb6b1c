import itertools

import numpy as np
import pytest

from fantom_cli.core.errors import FitError
from fantom_cli.core.monitor import Monitor
from fantom_cli.methods import window_em as em
from fantom_cli.methods.window_em import Schedule, window_em


class Keeper(Monitor):
    saved = None

    def save_checkpoint(self, name, state):
        self.saved = state

    def load_checkpoint(self, name):
        return self.saved


def shifted_means(*lengths):
    truth = np.repeat(np.arange(len(lengths)), lengths)
    return 8.0 * truth + np.random.default_rng(0).normal(size=len(truth)), truth


def gaussian_fit(values, calls=None):
    def fit(labels, iteration):
        if calls is not None:
            calls.append((iteration, labels))
        means = np.array([values[labels == k].mean() for k in range(labels.max() + 1)])
        return -0.5 * (values[:, None] - means) ** 2

    return fit


def test_e_step_equals_the_sum_over_every_labelling():
    rng = np.random.default_rng(0)
    prior, density = rng.dirichlet(np.ones(3), size=4), rng.random((4, 3))
    rows, marginals = np.arange(4), np.zeros((4, 3))
    for labelling in itertools.product(range(3), repeat=4):
        marginals[rows, labelling] += (prior * density)[rows, labelling].prod()
    expected = marginals / marginals.sum(axis=1, keepdims=True)
    # Densities this small are zero outside log space.
    found = em.log_posterior(np.log(prior), np.log(density) - 5000)
    np.testing.assert_allclose(np.exp(found), expected)


@pytest.mark.parametrize("n_windows", [2, 6])
def test_prior_follows_the_windows_and_stays_soft(n_windows):
    labels = np.repeat(np.arange(n_windows), 100)
    log_prior = em.fit_time_prior(np.arange(len(labels)), labels)
    assert 0.05 < -log_prior[np.arange(len(labels)), labels].mean() < 0.86
    assert log_prior[[0, -1]].argmax(axis=1).tolist() == [0, n_windows - 1]


def test_prior_ends_on_labels_that_time_cannot_explain(monkeypatch):
    monkeypatch.setattr(em, "MAX_PRIOR_STEPS", 2000)
    log_prior = em.fit_time_prior(np.arange(6000), np.arange(6000) % 3)
    np.testing.assert_allclose(np.exp(log_prior), 1 / 3, atol=0.1)


def test_boundary_leaves_the_window_edge_and_dropped_rows_sit_out():
    values, truth = shifted_means(130, 170)
    calls = []
    found = window_em(np.arange(300), gaussian_fit(values, calls), Schedule(100, 90, 4), Monitor())
    assert found.labels.tolist() == truth.tolist()
    assert calls[1][1].max() == 1 and (calls[1][1] == -1).any()
    assert (calls[2][1] >= 0).all()


@pytest.mark.parametrize(("window", "wanted"), [(50, 3), (400, 3), (50, 1)])
def test_the_number_of_regimes_can_be_fixed(window, wanted):
    values, truth = shifted_means(150, 100, 200)
    schedule = Schedule(window, 10, 5, wanted)
    found = window_em(np.arange(450), gaussian_fit(values), schedule, Monitor())
    assert len(set(found.labels)) == len(set(zip(found.labels, truth % wanted, strict=True)))
    assert len(found.kept) == wanted


def test_the_largest_regime_outlives_any_minimum_length():
    values, _ = shifted_means(100, 100)
    found = window_em(np.arange(200), gaussian_fit(values), Schedule(50, 999, 2), Monitor())
    assert not found.labels.any()


def test_resuming_repeats_only_the_last_step():
    values, _ = shifted_means(130, 170)
    monitor, calls, schedule = Keeper(), [], Schedule(100, 90, 3)
    whole = window_em(np.arange(300), gaussian_fit(values), schedule, monitor)
    resumed = window_em(np.arange(300), gaussian_fit(values, calls), schedule, monitor)
    assert [iteration for iteration, _ in calls] == [2]
    np.testing.assert_array_equal(whole.probability, resumed.probability)


def test_a_density_that_is_not_a_number_fails_with_its_cause():
    with pytest.raises(FitError, match="not finite"):
        window_em(np.arange(9), lambda *_: np.full((9, 3), np.nan), Schedule(3, 1, 1), Monitor())
