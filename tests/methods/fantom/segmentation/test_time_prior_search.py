import math

import numpy as np
import pytest
import torch

from fantom_cli.core.knowledge import Knowledge
from fantom_cli.core.method import Task
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.paper import PaperSettings
from fantom_cli.methods.fantom.segmentation import time_prior_search
from fantom_cli.methods.window_em import fit_time_prior

CONSTRAINTS = Knowledge().constraints("ab", 1)
BRIEF = {"noise": "gaussian", "hidden": 4, "batch_size": 32, "rounds": 1, "round_steps": 15}


class Killed(Exception):
    pass


class Requeued(Monitor):
    """Checkpoints at every chance, and dies after so many reports."""

    def __init__(self, saved, reports=math.inf):
        super().__init__()
        self.saved, self.reports = saved, reports

    def progress(self, stage, done, total):
        self.reports -= 1
        if self.reports < 0:
            raise Killed

    def checkpoint_due(self):
        return True

    def save_checkpoint(self, name, state):
        self.saved[name] = state

    def load_checkpoint(self, name):
        return self.saved.get(name)


def flipping(n_rows, switch):
    """a drives b at lag 1, with a sign that flips at row `switch`."""
    a, b = np.random.default_rng(0).normal(size=(2, n_rows))
    b = 0.1 * b + np.where(np.arange(n_rows) < switch, 1, -1) * np.roll(a, 1)
    return Series(np.column_stack([a, b]), ("a", "b"))


def search(series, task, **changes):
    settings = PaperSettings(**BRIEF | changes)
    *assigned, found = time_prior_search.search_time_prior(series, CONSTRAINTS, task, settings)
    return *assigned, found["scores"]


@pytest.fixture
def trainings(monkeypatch):
    """The settings and the model of each M-step."""
    seen, train = [], time_prior_search.train_models

    def spy(windows, constraints, task, settings):
        seen.append((settings, train(windows, constraints, task, settings)))
        return seen[-1][1]

    monkeypatch.setattr(time_prior_search, "train_models", spy)
    return seen


def test_the_e_step_equals_brute_force(trainings, monkeypatch):
    monkeypatch.setattr(time_prior_search, "_NODES_AT_ONCE", 40)
    series = flipping(25, 12)
    labels, probability, _ = search(
        series, Task(), noise="conditional_spline", window=12, min_regime_length=1, iterations=1
    )
    model = trainings[0][1]
    graph = model.posterior.probabilities().round()
    prior = np.exp(fit_time_prior(np.arange(1, 25), np.repeat([0, 1], 12)))
    for row in range(1, 25):
        window = torch.tensor(series.values[[row, row - 1]]).float().expand(2, 1, 2, 2)
        joint = prior[row - 1] * model.log_density(window, graph).exp().prod(1)[:, 0].tolist()
        assert labels[row] == joint.argmax()
        assert probability[row] == pytest.approx(joint.max() / joint.sum(), rel=1e-4)
    assert labels[0] == -1


@pytest.mark.parametrize("n_regimes", [None, 2])
def test_three_windows_become_the_two_regimes(n_regimes):
    quick = {"round_steps": 250, "learning_rate": 0.02, "temperature": 1.0, "hidden": 16}
    labels, _, scores = search(flipping(900, 450), Task(n_regimes=n_regimes), sparsity=2, **quick)
    assert np.mean(labels[1:] == (np.arange(1, 900) >= 450)) > 0.95
    assert scores.shape == (2, 2, 2, 2) and (scores[:, 1, 0, 1] > 0.5).all()


def test_early_m_steps_are_shorter_and_the_last_is_not(trainings):
    for iterations in (4, 2):
        search(flipping(60, 30), Task(), iterations=iterations, rounds=2, round_steps=3)
    early, late = (1, 2), (2, 3)
    schedules = [(settings.rounds, settings.round_steps) for settings, _ in trainings]
    assert schedules == [early, early, late, late, early, late]


def test_one_window_is_trained_once_with_a_warning(trainings):
    task = Task()
    labels, _, _ = search(flipping(60, 30), task, window=40)
    assert len(trainings) == 1 and set(labels[1:]) == {0}
    assert "only one window of 40" in task.monitor.warnings[0]


def test_a_killed_search_goes_on_to_the_same_result():
    series, settings = flipping(90, 45), {"rounds": 2, "round_steps": 20, "iterations": 2}
    unbroken, saved = Task(monitor=Requeued({})), {}
    expected = search(series, unbroken, **settings)
    with pytest.raises(Killed):
        search(series, Task(monitor=Requeued(saved, reports=6)), **settings)
    resumed = Task(monitor=Requeued(saved))
    for found, wanted in zip(search(series, resumed, **settings), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
    assert len(resumed.monitor.curves["loss"]) == 1 < len(unbroken.monitor.curves["loss"])


def test_of_two_equal_regimes_one_is_dropped_and_a_mixed_one_that_adds_something_stays():
    kinds = np.repeat([0, 0, 0, 1], [200, 200, 90, 110])
    log_density = np.random.default_rng(0).normal(scale=3, size=(600, 3))
    log_density[kinds == 1, :2] -= 15
    held_out = np.split(np.arange(600), 3)
    assert time_prior_search.repeated_regimes(log_density, held_out) in ([0], [1])
