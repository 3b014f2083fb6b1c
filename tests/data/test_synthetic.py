import numpy as np
import pytest

from fantom_cli.core.errors import InputError
from fantom_cli.core.graph import is_acyclic
from fantom_cli.data.simulation.equations import Equation, Family, Simulator
from fantom_cli.data.synthetic import SyntheticSettings, generate


def draw(seed=0, **settings):
    return generate(SyntheticSettings(**settings), seed)


def graph(dataset, regime=0, max_lag=1):
    names = dataset.data.names
    cells = np.zeros((max_lag + 1, len(names), len(names)), dtype=bool)
    for edge in dataset.truth.edges:
        if edge.regime == regime:
            cells[edge.lag, names.index(edge.cause), names.index(edge.effect)] = True
    return cells


def test_the_default_is_small_simulated_and_repeatable():
    dataset = draw()
    assert dataset.data.n_variables == 10 and "simulated" in dataset.description
    assert set(np.bincount(dataset.truth.regimes)) <= {1000, 1500, 2000, 2500, 3000}
    assert set(dataset.truth.regimes) == {0, 1}
    assert np.array_equal(dataset.data.values, draw().data.values)
    assert dataset.truth.edges != draw(seed=1, regime_lengths=5).truth.edges


@pytest.mark.parametrize("noise", ["heteroscedastic", "non_gaussian", "triangular", "heavy_tailed"])
@pytest.mark.parametrize(
    ("mechanism", "activation"),
    [
        ("paper", "tanh"),
        ("paper", "exp"),
        ("signed", "tanh"),
        ("signed", "exp"),
        ("linear", "tanh"),
    ],
)
def test_every_family_stays_finite_and_varies(mechanism, activation, noise):
    dataset = draw(mechanism=mechanism, activation=activation, noise=noise, regime_lengths=100)
    assert np.abs(dataset.data.values).max() < 1e4
    assert dataset.data.values.std(axis=0).min() > 0.1


@pytest.mark.parametrize(("now", "lagged"), [("ba", "er"), ("er", "ba")])
def test_graphs_are_acyclic_with_the_asked_density_and_no_order_in_the_columns(now, lagged):
    dataset = draw(n_nodes=40, max_lag=3, inst_graph=now, lag_graph=lagged, regime_lengths=5)
    cells = graph(dataset, max_lag=3)
    assert is_acyclic(cells[0]) and np.triu(cells[0]).any() and np.tril(cells[0]).any()
    assert 55 < cells[0].sum() < 105 and 55 < cells[1:].sum() < 105
    assert cells[1:].any(axis=(1, 2)).all()


def test_the_listed_parents_leave_unit_noise_that_nothing_earlier_explains():
    dataset = draw(mechanism="linear", max_lag=2, n_regimes=1, regime_lengths=20_000)
    windows = dataset.data.windows(dataset.data.usable_rows(2), 2)
    cells = graph(dataset, max_lag=2)
    for node in range(10):
        parents, target = windows[:, cells[:, :, node]], windows[:, 0, node]
        weights = np.linalg.lstsq(parents, target)[0]
        residual = target - parents @ weights
        assert residual.std() == pytest.approx(1, abs=0.03)
        assert (np.abs(weights) > 0.1).all()
        past = windows[:, 1:].reshape(len(windows), -1)
        assert np.abs(np.corrcoef(residual, past.T)[0, 1:]).max() < 0.04


def test_the_papers_equation_equals_its_formula():
    rng = np.random.default_rng(0)
    family = Family("paper", "heteroscedastic", "tanh", 3)
    equations = [family.draw(np.array(p, dtype=int), rng) for p in ([], [0, 5], [0, 1, 3])]
    noise, past = rng.normal(size=(6, 3)), rng.normal(size=(1, 3))
    got = Simulator(family, equations).run(past[None], noise[None])[0]
    for row, before, shock in zip(got, np.vstack([past, got]), noise, strict=False):
        assert row[0] == pytest.approx(shock[0])  # no parents: unit variance
        for node in (1, 2):
            weights = equations[node]
            hidden = np.r_[row, before][weights.parents] @ weights.inner
            variance = np.exp(1 / (1 + np.exp(-hidden)) @ weights.spread)
            mean = np.tanh(np.tanh(hidden) @ weights.outer)
            assert row[node] == pytest.approx(mean + np.sqrt(variance) * shock[node])


@pytest.mark.parametrize("memory", [0.5, 1.0])
def test_stretches_run_side_by_side_equal_one_run_even_when_nothing_is_forgotten(memory):
    equation = Equation(np.array([1]), np.eye(1), np.zeros(1), np.array([memory]), np.zeros(1))
    simulator = Simulator(Family("linear", "gaussian", "tanh", 1), [equation])
    values = simulator.draw(np.zeros((1, 1)), 1700, np.random.default_rng(3))[:, 0]
    noise = np.random.default_rng(3).standard_normal(1700)
    assert np.allclose(values[1:] - memory * values[:-1], noise[1:])


def test_regimes_recur_in_segments_of_drawn_length():
    labels = draw(regime_order=(0, 1, 0, 2, 1, 0), length_range=(33, 64)).truth.regimes
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    assert labels[starts].tolist() == [0, 1, 0, 2, 1, 0]
    assert set(np.diff([*starts, len(labels)])) <= set(range(33, 65))


@pytest.mark.parametrize("mechanism", ["signed", "linear"])
@pytest.mark.parametrize("seed", range(4))
def test_later_regimes_change_one_variable_each(seed, mechanism):
    dataset = draw(seed, mechanism=mechanism, changed_variables=1, regime_lengths=(9, 9, 9))
    changed = [(graph(dataset, k) != graph(dataset)).any(axis=(0, 1)) for k in (1, 2)]
    assert [mask.sum() for mask in changed] == [1, 1] and not (changed[0] & changed[1]).any()
    assert all(is_acyclic(graph(dataset, k)[0]) for k in range(3))


def test_standardising():
    values = draw(standardise=True, regime_lengths=100).data.values
    assert np.allclose(values.mean(axis=0), 0) and np.allclose(values.std(axis=0), 1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"n_nodes": 1}, "n_nodes"),
        ({"n_regimes": 3, "regime_order": (0, 1)}, "regime_order"),
        ({"regime_order": (0, 2)}, "regime_order"),
        ({"n_regimes": 3, "regime_lengths": (10, 10)}, "regime_lengths"),
        ({"regime_lengths": -5}, "regime_lengths"),
        ({"regime_lengths": 10**9}, "limit"),
        ({"length_range": (9, 3)}, "length_range"),
        ({"changed_variables": 11}, "changed_variables"),
    ],
)
def test_nonsense_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        draw(**settings)
