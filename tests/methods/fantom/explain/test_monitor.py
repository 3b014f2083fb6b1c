"""The monitor on a simulated chain a → b → c."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli import InputError, discover


def chain(rows, seed, shift=0.0, slope=1.0, noise=1.0, drift=0.0, cycle=0.0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.laplace(size=(3, rows))
    a = lfilter([1], [1, -0.7], a) + cycle * np.sin(2 * np.pi * np.arange(rows) / 24.3)
    b = noise * b + shift + slope * np.roll(a, 1)
    walks = drift * rng.normal(size=(rows, 3)).cumsum(0)
    return pd.DataFrame(np.column_stack([a, b, c + 2 * b]) + walks, columns=list("abc"))


def fitted(frame, rate=1e-4, labels=0):
    known = {"label_column": "state", "known_regimes": True, "without": ["variational"]}
    return discover(frame.assign(state=labels), false_alarms=rate, **known)


@pytest.fixture(scope="module")
def healthy():
    return fitted(chain(1000, 0).assign(lamp=0.0))


@pytest.fixture(scope="module")
def two_levels():
    labels = np.repeat([0, 1], 800)
    return fitted(chain(1600, 0, shift=15 * labels), labels=labels)


@pytest.mark.parametrize("rate", [0.01, 0.002])
@pytest.mark.parametrize("flaw", [{}, {"drift": 0.1}, {"cycle": 4}], ids=str)
def test_false_alarms_follow_the_setting(rate, flaw):
    recordings = (chain(12_000, seed, **flaw) for seed in range(4))
    shares = [fitted(x[:2000], rate).label(x[2000:]).regimes["unfamiliar"] for x in recordings]
    assert rate / 2 < np.mean(shares) < 2 * rate


FAULTS = [{"shift": 5}, {"shift": 1e4}, {"slope": -4}, {"slope": 3}, {"noise": 10}, {"noise": 3}]


@pytest.mark.parametrize("fault", FAULTS, ids=str)
def test_a_fault_is_flagged_while_it_lasts_and_its_follower_is_not_blamed(healthy, fault):
    during = np.isin(np.arange(1000), np.arange(200, 700))
    new = chain(1000, 1, **{k: np.where(during, v, k != "shift") for k, v in fault.items()})
    rows = healthy.label(new).regimes
    assert rows["unfamiliar"][220:700].mean() > 0.7
    assert rows["unfamiliar"][:200].sum() + rows["unfamiliar"][780:].sum() < 5
    assert (rows.query("unfamiliar == 1")["suspect"] == "b").mean() > 0.9


def test_a_frozen_sensor_is_blamed_and_not_its_effect(healthy):
    new = chain(400, 1)
    new.loc[200:, "b"] = new["b"][200]
    rows = healthy.label(new).regimes
    assert rows["unfamiliar"][215:].all() and set(rows["suspect"][215:]) == {"b"}


@pytest.mark.parametrize("size", [60, 1e5])
def test_a_spike_in_a_cause_is_never_blamed_on_its_effect(healthy, size):
    new = chain(400, 1)
    new.loc[200, "a"] += size
    rows = healthy.label(new).regimes
    assert rows["unfamiliar"][200:202].any() and set(rows["suspect"]) == {"", "a"}


def test_empty_rows_are_not_healthy_and_the_headline_says_who_is_silent(healthy):
    new = chain(600, 1)
    new[100:] = np.nan
    result = healthy.label(new)
    assert result.regimes["unfamiliar"][120:].all()
    assert (
        result.run["answer"][0] == "Every sensor fell silent: there is no reading from row 100 on."
    )


def test_with_a_dead_sensor_no_regime_is_sure_and_no_other_variable_is_blamed(two_levels):
    new = chain(600, 1, shift=np.repeat([0, 15], 300))
    new.loc[100:, "b"] = np.nan
    result = two_levels.label(new)
    assert result.regimes["probability"][400:].max() < 0.95
    assert set(result.regimes["suspect"]) == {"", "b"}
    assert result.run["answer"][0].startswith("b fell silent")
    with pytest.raises(InputError, match="b"):
        two_levels.label(new.drop(columns="b"))


def test_the_first_movement_of_a_constant_column_is_flagged(healthy):
    rows = healthy.label(chain(100, 1).assign(lamp=np.repeat([0.0, 1.0], 50))).regimes
    assert rows["suspect"].tolist() == [""] * 50 + ["lamp"] * 50


def test_a_switch_between_known_regimes_is_familiar_and_a_third_level_is_not(two_levels):
    new = chain(1000, 1, shift=np.repeat([15, 0, 15, 0, -15], 200))
    flagged = two_levels.label(new).regimes["unfamiliar"]
    assert flagged[:800].sum() < 20 and flagged[820:].all()


def test_no_verdict_depends_on_a_later_row(two_levels):
    new = chain(400, 1, shift=np.repeat([0, 15, 40, 0], 100))
    new = new.mask(np.random.default_rng(0).random(new.shape) < 0.1)
    columns = ["surprise", "unfamiliar", "suspect"]
    whole = two_levels.label(new).regimes[columns]
    for rows in (3, 101, 104, 205, 310):
        assert two_levels.label(new[:rows]).regimes[columns].equals(whole[:rows])
