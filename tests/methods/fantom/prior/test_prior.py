"""The prior's draws are well formed, and their truth is what acts."""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from fantom_cli.core.errors import InputError
from fantom_cli.methods.fantom.prior import flaws
from fantom_cli.methods.fantom.prior.dataset import PriorSettings, generate
from fantom_cli.methods.fantom.prior.draw import KINDS, draw
from fantom_cli.methods.fantom.prior.sampler import Sampler
from fantom_cli.methods.fantom.prior.simulation import Simulation
from fantom_cli.methods.fantom.prior.system import System


def simulated(kind, seed, n_variables=6, n_rows=360, pushed=None):
    """Without flaws, but for a pulse in the mechanism of the variable `pushed`."""
    sim = Simulation(Sampler(seed), n_variables, n_rows)
    if pushed is not None:
        sim.noise_mean[150:200, pushed] = 4
    KINDS[kind].simulate(sim)
    return sim


def test_a_seed_gives_the_same_system_and_another_seed_does_not():
    for seed in range(10):
        first, again = draw(seed, n_rows=100), draw(seed, n_rows=100)
        for field in fields(System):
            np.testing.assert_array_equal(getattr(first, field.name), getattr(again, field.name))
    assert not np.array_equal(draw(0, 4, 100).values, draw(1, 4, 100).values, equal_nan=True)


@pytest.mark.parametrize(
    ("seed", "kind", "total"),
    [(1, "linear", -509938.87), (2, "machine", -32084.39), (4, "unrelated", -64435.7)],
)
def test_a_seed_draws_what_it_drew_when_the_shipped_weights_were_trained(seed, kind, total):
    system = draw(seed, 4, 100)
    assert system.kind == kind and np.nansum(system.values) == pytest.approx(total, rel=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "n_rows"), [(2, 30), (3, 500), (9, 200)])
def test_a_draw_has_the_size_asked_for_and_a_consistent_truth(kind, count, n_rows):
    for seed in range(5):
        system, diagonal = draw(seed, count, n_rows, kind), np.eye(count, dtype=bool)
        assert system.values.shape == (n_rows, count) and not np.isinf(system.values).any()
        assert (np.nanstd(system.values, 0) > 0).all()
        assert not system.links[diagonal].any() and not system.hidden[diagonal].any()
        assert ((system.lags != 0).any(0) == system.links)[~diagonal].all()
        assert not np.linalg.matrix_power(1.0 * (system.lags[0] == 1), count).any()
        assert (system.hidden == system.hidden.T).all()
        assert all(0 < row < n_rows for row in system.breaks)
        assert system.regimes.shape == (n_rows,) and np.bincount(system.regimes).all()
        assert not system.links[:, list(system.inputs)].any()


# The others draw counts, whose random numbers depend on the rates.
@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"weather", "services"}))
def test_an_intervention_reaches_the_children_and_nothing_but_descendants(kind):
    reached = []
    for seed in range(4):
        plain = simulated(kind, seed)
        paths = np.linalg.matrix_power(plain.links + np.eye(6), 6) > 0
        for cause in range(0, 6, 2):
            change = simulated(kind, seed, pushed=cause).values - plain.values
            moved = abs(change).max(0) > 1e-4 * plain.values.std(0)
            # Where a loop is solved by sweeps, their number may change with the pulse.
            if kind != "machine" or not np.tril(plain.links).any():
                assert not moved[~paths[cause]].any()
            reached += list(moved[plain.links[cause]])
    assert kind == "unrelated" or np.mean(reached) > 0.8


@pytest.mark.parametrize("kind", ["autoregression", "machine"])
def test_least_squares_finds_the_declared_lags_and_not_the_others(kind):
    declared, others = [], []
    for seed in range(25):
        sim = simulated(kind, seed, 5, 1500)
        x = stats.zscore(sim.values)
        past = np.hstack([x[6 - lag : -lag] for lag in range(1, 7)])
        inverse = np.linalg.pinv(past.T @ past)
        weights = inverse @ past.T @ x[6:]
        errors = np.outer(np.sqrt(inverse.diagonal()), (x[6:] - past @ weights).std(0))
        found = (abs(weights / errors) > 4).reshape(6, 5, 5)[:3]
        if not (sim.lags[0] == 1).any():
            between = sim.lags[1:4] + np.diag(np.full(5, np.nan))
            declared += list(found[between == 1])
            others += list(found[between == 0])
    assert np.mean(declared) > 0.6 and np.mean(others) < 0.03


def test_stretches_that_are_simulated_at_once_equal_one_run_or_are_marked_as_several():
    drive = np.random.default_rng(0).normal(size=(500, 2))
    sim = Simulation(Sampler(1), 2, 500)
    sim.step_through(lambda past, news: np.tanh(past[-1, :, ::-1]) / 2 + news, drive)
    assert not sim.runs.any()
    expected = np.tanh(sim.values[:-1, ::-1]) / 2 + drive[1:]
    np.testing.assert_allclose(sim.values[1:], expected, atol=1e-6)

    sim.step_through(lambda past, news: past[-1] + news, drive)
    jumps = ~np.isclose(np.diff(sim.values, axis=0), drive[1:]).all(1)
    assert jumps.any() and (jumps == np.diff(sim.runs)).all()


def test_an_unrecorded_variable_passes_its_links_on_and_ties_its_children():
    sim = Simulation(Sampler(0), 5, 30)
    for cause, effect in [(0, 1), (1, 2), (1, 3), (3, 4)]:
        sim.link(cause, effect, [1])
    sim.keep_variables(np.array([4, 2, 0]))
    assert np.argwhere(sim.links).tolist() == [[2, 0], [2, 1]]
    assert np.isnan(sim.lags[:, sim.links]).all()
    assert [group for group in sim.confounded if len(group) > 1] == [{0, 1}]


def test_a_confounder_touches_exactly_its_declared_children():
    sim = Simulation(Sampler(0), 12, 100)
    touched = np.flatnonzero(flaws.confounders(sim).any(0))
    assert set(touched) == set().union(*sim.confounded)


def test_a_sensor_is_noisy_against_the_innovation_and_not_the_range():
    sim = Simulation(Sampler(0), 2, 500)
    shocks = sim.rng.normal(size=500)
    sim.values[:] = np.column_stack([shocks, shocks.cumsum()])
    sim.add_sensor_noise(0.2)
    assert sim.noisy.tolist() == [False, True]


def test_a_system_of_your_own_needs_only_values_and_links():
    system = System.of(np.zeros((9, 2)), [[1, 1], [0, 0]], kind="mine")
    assert system.links.tolist() == [[False, True], [False, False]] and system.kind == "mine"
    assert np.isnan(system.lags[:, 0, 1]).all() and not system.lags[:, 1, 0].any()
    with pytest.raises(ValueError, match="shape"):
        System.of(np.zeros((9, 3)), np.eye(2))


def test_the_data_set_holds_the_draw_and_is_scored(run):
    dataset, system = generate(PriorSettings("kinetics", 4, 200), 3), draw(3, 4, 200, "kinetics")
    assert dataset.data.breaks == tuple(system.breaks) and "simulated" in dataset.description
    assert len(dataset.truth.edges) == system.links.sum()
    assert run("dataset=prior", "dataset.n_variables=4", "dataset.n_rows=200", "seed=3") == 0
    (metrics,) = Path().rglob("metrics.json")
    assert "summary_f1" in json.loads(metrics.read_text())


@pytest.mark.parametrize("wrong", [{"kind": "river"}, {"n_variables": 1}, {"n_rows": 5}])
def test_a_wrong_setting_is_refused(wrong):
    with pytest.raises(InputError):
        generate(PriorSettings(**wrong), 0)
