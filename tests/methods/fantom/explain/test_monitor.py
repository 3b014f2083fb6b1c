"""The monitor on a simulated chain a → b → c."""

from itertools import product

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
    known = {"label_column": "state", "known_regimes": True}
    return discover(frame.assign(state=labels), false_alarms=rate, **known)


@pytest.fixture(scope="module")
def healthy():
    return fitted(chain(1000, 0).assign(lamp=0.0))


@pytest.fixture(scope="module")
def two_levels():
    labels = np.repeat([0, 1], 800)
    return fitted(chain(1600, 0, shift=15 * labels), labels=labels)


@pytest.mark.parametrize(("rate", "flaw"), [(0.002, {}), (0.01, {"cycle": 4})], ids=str)
def test_false_alarms_follow_the_setting(rate, flaw):
    recordings = (chain(12_000, seed, **flaw) for seed in range(4))
    shares = [fitted(x[:2000], rate).label(x[2000:]).regimes["unfamiliar"] for x in recordings]
    assert rate / 2 < np.mean(shares) < 2 * rate


def test_a_drift_like_that_of_the_fitted_rows_is_familiar():
    recordings = (chain(3000, seed, drift=0.1) for seed in range(4))
    shares = [fitted(x[:2000]).label(x[2000:]).regimes["unfamiliar"] for x in recordings]
    assert np.mean(shares) < 0.002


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


def slow_pair(rows, seed):
    """Two sensors that change little from row to row, and a quiet one that is tied to neither."""
    rng = np.random.default_rng(seed)
    load, fouling, air = lfilter([0.2], [1, -0.98], rng.normal(size=(3, rows)))
    fumes = load + 0.3 * fouling + 0.05 * rng.normal(size=rows)
    return pd.DataFrame({"load": load, "fumes": fumes, "air": air, "hum": rng.normal(size=rows)})


@pytest.fixture(scope="module")
def slow():
    return fitted(slow_pair(4000, 0).eval("total = load + air"))


@pytest.mark.parametrize("ramp", [1, 600], ids=["offset", "creep"])
def test_a_lasting_fault_of_a_slow_sensor_stays_flagged_under_its_name(slow, ramp):
    new = slow_pair(2000, 1).eval("total = load + air")
    new["fumes"] += 4 * ((new.index.to_numpy() - 500) / ramp).clip(0, 1)
    rows = slow.label(new).regimes
    assert rows["unfamiliar"][:500].sum() < 5
    assert (rows["suspect"][1200:] == "fumes").mean() > 0.9


def test_an_offset_just_past_the_sensitivity_is_not_blamed_on_the_sensor_s_effect(healthy):
    new, table = chain(600, 1), healthy.tables["sensitivity"].set_index("variable")
    new.loc[200:, "b"] += 1.2 * table["offset"]["b"]
    assert (healthy.label(new).regimes["suspect"][250:] == "b").mean() > 0.9


def test_no_alarm_is_carried_into_the_next_recording(healthy):
    units = pd.concat([chain(200, 1, shift=10).assign(unit="x"), chain(200, 2).assign(unit="y")])
    flagged = healthy.label(units, id_column="unit").regimes["unfamiliar"]
    assert flagged[20:200].all() and not flagged[200:].any()


def test_a_broken_identity_is_flagged_at_once(slow):
    new = slow_pair(200, 1).eval("total = load + air")
    new.loc[100:, "total"] += 0.01
    assert slow.label(new).regimes["suspect"].tolist() == [""] * 100 + ["total"] * 100


def test_an_input_may_be_held_or_moved_but_not_far_beyond_its_fitted_range():
    def rows(valve):
        noise = np.random.default_rng(len(valve)).normal(size=len(valve))
        return pd.DataFrame({"valve": valve, "flow": 2 * valve + noise})

    model = discover(rows(np.random.default_rng(0).uniform(0, 10, 600)), inputs=["valve"])
    suspects = model.label(rows(np.repeat([5.0, 9.5, 0.5, 60.0], 100))).regimes["suspect"]
    assert suspects.tolist() == [""] * 300 + ["valve"] * 100


@pytest.mark.parametrize("case", ["healthy", "slow"])
def test_an_offset_of_the_stated_size_is_flagged_in_time_and_a_quarter_of_it_is_not(case, request):
    model, trials = request.getfixturevalue(case), 8
    table = model.tables["sensitivity"]
    assert table["variable"].tolist() == list(model.variables)
    for name, offset, within in table.query("offset > 0").itertuples(index=False):
        caught = {1: 0, 1 / 4: 0}
        for seed, share in product(range(trials), caught):
            new = chain(160, seed + 1).assign(lamp=0.0)
            if case == "slow":
                new = slow_pair(160, seed + 1).eval("total = load + air")
            new.loc[100:, name] += (-1) ** seed * share * offset
            caught[share] += model.label(new).regimes["unfamiliar"][100 : 100 + within].any()
        assert caught[1] >= trials - 1 and caught[1 / 4] <= 1, name
