"""The batched run, against a loop over single numbers and against each mechanism's predictions."""

import numpy as np
import pandas as pd
import pytest

from fantom_cli.methods.fantom.explain.counterfactual import counterfactual
from fantom_cli.methods.fantom.model.calendar import DAILY, WEEKEND, calendar_signal, seconds_of
from fantom_cli.methods.fantom.model.noise import Memory
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.fantom.model.system import Drive, Layout, System, normal_scores
from tests.methods.fantom.model.builders import (
    mechanism_of,
    plain_features,
    random_basis,
    random_mechanism,
    readings_of,
)

ROWS = 300
TIME = pd.date_range("2024-03-01", periods=ROWS, freq="h").to_numpy()
SECONDS = seconds_of(TIME)
MEMORY = Memory(np.array([1, 2]), np.array([1.0, 4.0]), np.array([0.4, 0.3]), 0.5)


def random_system(seed, memory=MEMORY):
    """Causes come first. Variable 3 has no mechanism, and the others feed back."""
    rng = np.random.default_rng(seed)
    return [
        random_mechanism(2, [(3, 0, 1), (0, 3, 1), (DAILY[1], 0, 1)], rng, 0, 1),
        random_mechanism(0, [(2, 0, 1), (0, 1, 1), (3, 1, 5), (1, 2, 1)], rng, memory=memory),
        random_mechanism(4, [(2, 0, 1), (1, 1, 2)], rng, 4, 0),
        random_mechanism(1, [(0, 0, 1), (2, 0, 1), (WEEKEND, 0, 1)], rng, 1, 3, memory=memory),
    ]


def earlier(series, row, lag, span):
    """A lag or a running mean of a series that was 0 before its first row."""
    past = series[: max(0, row - lag + 1)][::-1]
    return past @ (1 - 1 / span) ** np.arange(len(past)) / span


def plain_run(mechanisms_at, noise, given):
    """(variables, rows) from rest. `given` has the rows of the variables that are set."""
    values, residuals = np.zeros((2, *noise.shape))
    values[list(given)] = list(given.values())
    for row in range(len(noise.T)):
        for m in (m for m in mechanisms_at(row) if m.variable not in given):
            terms = [
                earlier(values[s], row, lag, span) if s >= 0 else calendar_signal(s, SECONDS[row])
                for s, lag, span in m.basis.terms
            ]
            features, residual = plain_features(m.basis, np.array(terms)), residuals[m.variable]
            scale = np.exp(np.clip(m.log_scale @ features, *m.scale_bounds))
            residual[row] = scale * noise[m.variable, row]
            for lag, span, weight in zip(*m.memory[:3], strict=True):
                residual[row] += weight * earlier(residual, row, lag, span)
            values[m.variable, row] = m.weights @ features + residual[row]
    return values


def run(mechanisms, readings, state, noise, rows, **options):
    """(variables, rows) in one chain."""
    places = [m.variable for m in mechanisms]
    system = System(Layout(mechanisms, readings.sensors), mechanisms, **options)
    given = {3: readings.values[3, rows, None]}
    drive = Drive(noise[places, rows].T[..., None], given, SECONDS[rows, None])
    found, state = system.run(state, drive)
    return found[:, np.argsort(places)].swapaxes(0, 1), state


@pytest.fixture(scope="module")
def noise():
    return np.random.default_rng(0).normal(size=(5, ROWS))


@pytest.fixture(scope="module")
def readings(noise):
    return readings_of(plain_run(lambda _: random_system(0), noise, {3: noise[3]}), TIME)


@pytest.mark.parametrize("cut", [1, 6, 7])
def test_a_run_in_two_parts_is_the_plain_loop(readings, noise, cut):
    mechanisms = random_system(0)[::-1]
    state = Layout(mechanisms, readings.sensors).at_rest(np.zeros(5), 1)
    first, state = run(mechanisms, readings, state, noise, slice(cut))
    second, _ = run(mechanisms, readings, state, noise, slice(cut, None))
    found = np.hstack([first, second])[..., 0]
    np.testing.assert_allclose(found, readings.values[[0, 1, 2, 4]], atol=1e-7)


def test_a_run_goes_on_from_a_recording(readings, noise):
    mechanisms = random_system(0)
    state = Layout(mechanisms, readings.sensors).before(readings, np.array([200]), mechanisms)
    found, _ = run(mechanisms, readings, state, noise, slice(200, None))
    np.testing.assert_allclose(found[..., 0], readings.values[[0, 1, 2, 4], 200:], atol=0.02)


def test_a_prediction_gives_back_the_noise_of_a_run(readings, noise):
    for m in random_system(0):
        found = m.predict(readings).standardised
        np.testing.assert_allclose(found[100:], noise[m.variable, 100:], atol=1e-6)


def test_each_chain_has_its_own_weights_and_mechanisms(readings, noise):
    first, swapped, scaled = random_system(0), random_system(0), random_system(0)
    swapped[1] = random_system(1)[1]
    scaled[2] = first[2]._replace(weights=2 * first[2].weights)
    mechanisms, acts = [*first, swapped[1]], np.ones((5, 3))
    acts[[1, 4]] = [1, 0, 1], [0, 1, 0]
    weights = [m.weights[:, None] for m in mechanisms]
    weights[2] = weights[2] * [1, 1, 2]
    state = Layout(mechanisms, readings.sensors).at_rest(np.zeros(5), 3)
    found, _ = run(mechanisms, readings, state, noise, slice(40), weights=weights, acts=acts)
    for chain, system in enumerate((first, swapped, scaled)):
        true = plain_run(lambda _, system=system: system, noise[:, :40], {3: noise[3, :40]})
        np.testing.assert_allclose(found[..., chain], true[[0, 0, 1, 2, 4]], atol=1e-7)


@pytest.mark.parametrize(("regime", "held"), [(None, [3]), (0, []), (1, [2]), (None, [1])])
def test_a_counterfactual_across_switches_is_the_loop_on_the_same_noise(noise, regime, held):
    """Variable 1 drives nothing in regime 1, but its past counts once regime 0 is back."""
    rng, places, start = np.random.default_rng(2), np.arange(ROWS) // 40 % 2, 130
    regimes = [random_system(seed, Memory()) for seed in (0, 1)]
    regimes[1][1] = random_mechanism(0, [(2, 0, 1), (0, 2, 1)], rng)
    regimes[1][2] = random_mechanism(4, [(0, 1, 1)], rng)
    real = plain_run(lambda row: regimes[places[row]], noise, {3: noise[3]})
    given = {v: np.where(np.arange(ROWS) < start, real[v], 1.0) for v in held}
    other = np.where(np.arange(ROWS) < start, places, places if regime is None else regime)
    true = plain_run(lambda row: regimes[other[row]], noise, {3: noise[3]} | given)
    readings = readings_of(real, TIME)
    table = np.array([[1, 3, 0, -1, 2], [5, 7, 4, -1, 6]])
    mechanisms = [*regimes[0], *regimes[1]]
    model = SwitchingModel(list("01234"), readings.sensors, mechanisms, table, np.arange(2))
    moves = counterfactual(model, readings, places, regime, given, start)
    np.testing.assert_allclose(real + moves, true, atol=1e-6)


def test_a_bounded_variable_and_a_switch_stay_possible_and_keep_their_means():
    rng, means = np.random.default_rng(0), np.array([0.2, 0.9, 2.6])
    values = [
        rng.normal(size=500).clip(0),
        rng.normal(size=500).clip(max=1),
        2 + np.arange(500) % 2,
    ]
    sensors, basis = readings_of(np.array(values)).sensors, random_basis([(0, 1, 1)], rng, 0, 0)
    mechanisms = [
        mechanism_of(v, basis, np.array([mean, 0]), span=np.array([x.min(), mean, x.max()]))
        for v, (mean, x) in enumerate(zip(means, values, strict=True))
    ]
    system = System(layout := Layout(mechanisms, sensors), mechanisms)
    drive = Drive(system.noise(normal_scores(mechanisms, (50, 3, 1000), rng)))
    found = system.run(layout.at_rest(means, 1000), drive)[0]
    assert found[:, 0].min() == 0 and found[:, 1].max() == 1 and {*found[:, 2].flat} == {2, 3}
    np.testing.assert_allclose(found.mean((0, 2)), means, atol=0.01)


def test_shared_noise_has_the_correlations_of_its_loadings():
    true = np.array([[1, 0.6, -0.3], [0.6, 1, 0.3], [-0.3, 0.3, 1]])
    mechanisms = [
        random_system(0)[0]._replace(
            variable=v, partners=np.arange(v), loadings=np.linalg.solve(true[:v, :v], true[:v, v])
        )
        for v in range(3)
    ]
    scores = normal_scores(mechanisms, (1, 3, 100_000), np.random.default_rng(0))[0]
    np.testing.assert_allclose(np.cov(scores), true, atol=0.02)
