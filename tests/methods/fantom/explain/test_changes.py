"""A simulated chain valve → flow → pressure, with planted changes of its mechanisms."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli import discover
from fantom_cli.methods.fantom.stats.dependence import autocorrelation_time

USUAL = {"level": 0.0, "noise": 1.0, "link": 1.5, "memory": 0.5}


def chain(rows=1600, during=slice(800, None), seed=0, smooth=0.0, **changed):
    valve, shocks, pressure = np.random.default_rng(seed).normal(size=(3, rows))
    valve = lfilter([1], [1, -smooth], valve)
    flow, faulty = np.zeros(rows), range(rows)[during]
    for t in range(1, rows):
        now = USUAL | changed if t in faulty else USUAL
        flow[t] = now["level"] + now["link"] * valve[t - 1] + now["memory"] * flow[t - 1]
        flow[t] += now["noise"] * shocks[t]
    pressure[3:] += flow[:-3]
    return pd.DataFrame({"valve": valve, "flow": 30 + 10 * flow, "pressure": pressure})


def given(frame, switch=800, **settings):
    frame = frame.assign(after=(np.arange(len(frame)) >= switch).astype(int))
    return discover(frame, label_column="after", known_regimes=True, **settings)


@pytest.mark.parametrize(
    ("kind", "value", "cause", "before", "after"),
    [
        ("level", 2.0, "", 30, 70),
        ("noise", 2.5, "", 10, 25),
        ("link", -1.5, "valve", 15, -15),
        ("memory", -0.3, "", 0.5, -0.3),
    ],
)
def test_each_kind_is_named_with_its_values_and_no_follower_is_blamed(
    kind, value, cause, before, after
):
    tables = given(chain(**{kind: value})).tables
    top = tables["changes"].iloc[0]
    assert set(tables["changes"]["variable"]) == {"flow"}
    assert (top["regime"], top["against"], top["kind"], top["cause"]) == (1, 0, kind, cause)
    assert [top["before"], top["after"]] == pytest.approx(
        [before, after], abs=0.1 * abs(after - before)
    )
    if kind == "level":
        followers = tables["followers"][["variable", "follows", "delay"]]
        assert followers.values.tolist() == [["pressure", "flow", 3]]


WORDS = {"level": "its level", "noise": "its noise", "link": "one unit of valve", "memory": "past"}
SIZES = {"level": (1, 20), "noise": (0.4, 2, 8), "link": (0.6, -3), "memory": (0.0, 0.9)}


@pytest.mark.parametrize(("kind", "size"), [(k, size) for k in SIZES for size in SIZES[k]])
def test_the_headline_has_the_time_the_variable_and_the_kind(kind, size):
    seed = 1 + SIZES[kind].index(size) % 2
    switch = 300 + 150 * seed
    result = discover(chain(1000, slice(switch, None), seed, **{kind: size}))
    told = re.match(
        r"At row (\d+) the mechanism of (\w+) changed: ([^,]*)", result.run["answer"][0]
    )
    assert abs(int(told[1]) - switch) <= 20 and told[2] == "flow" and WORDS[kind] in told[3]
    assert result.segments["start_row"].tolist() == [0, int(told[1])]
    assert set(result.tables["changes"]["variable"]) == {"flow"}


@pytest.mark.parametrize(
    ("during", "regimes"), [(slice(1800, None), [0, 1]), (slice(700, 1300), [0, 1, 0])]
)
def test_a_late_or_passing_fault_is_found_under_an_input_that_swings_far_more(during, regimes):
    frame = chain(2000, during, smooth=0.97, level=1.5)
    result = discover(frame)
    assert result.segments["regime"].tolist() == regimes
    switches = [during.start, during.stop][: len(regimes) - 1]
    assert result.segments["start_row"][1:].tolist() == pytest.approx(switches, abs=10)
    assert result.label(frame).regimes["regime"].equals(result.regimes["regime"])
    assert len(discover(frame, without=["revision"]).segments) != len(regimes)


def test_a_second_fault_is_a_third_regime():
    frame = chain(2400, smooth=0.97, level=1.5)
    frame.loc[1600:, "pressure"] += 1.5
    result = discover(frame)
    assert result.segments["start_row"].tolist() == pytest.approx([0, 800, 1600], abs=10)
    lines = result.tables["changes"].query("regime == against + 1")
    assert lines.groupby("regime")["variable"].agg(set).tolist() == [{"flow"}, {"pressure"}]


def test_a_curve_and_a_stepping_input_are_no_change():
    rng = np.random.default_rng(0)
    wind = lfilter([0.28], [1, -0.96], rng.normal(size=2000))
    mode = rng.integers(2, size=60).repeat(rng.integers(30, 90, 60))[:2000]
    pitch = 3 * np.maximum(wind - 0.5, 0) + 0.1 * rng.normal(size=2000)
    load = 4 * mode + wind + 0.3 * rng.normal(size=2000)
    result = discover(pd.DataFrame({"wind": wind, "mode": mode, "pitch": pitch, "load": load}))
    assert result.run["answer"] == ["No change was found: one regime holds throughout."]


def test_the_onset_is_the_variables_own_and_in_the_inputs_terms():
    frame = chain(during=slice(830, None), level=3.0).assign(time=0.5 * np.arange(1600))
    frame["after"] = (frame.index >= 800).astype(int)
    result = discover(frame[::-1], time_column="time", label_column="after", known_regimes=True)
    top = result.tables["changes"].iloc[0]
    assert top["onset_time"] == pytest.approx(415, abs=1.5)
    assert top["onset_row"] == 1599 - 2 * top["onset_time"]


@pytest.mark.parametrize("seed", range(3))
def test_neither_chance_nor_a_drift_is_a_change(seed):
    frame = chain(seed=seed)
    frame["pressure"] += 0.2 * np.random.default_rng([seed, 1]).normal(size=1600).cumsum()
    assert given(frame).tables["changes"].empty


def test_four_rows_with_empty_cells_are_judged_under_the_earlier_regime():
    frame = chain(304, slice(300, None), level=12.0)
    changes = given(frame.mask(np.random.default_rng(1).random(frame.shape) < 0.03), 300)
    lines = changes.tables["changes"][["variable", "kind", "onset_row"]]
    assert lines.values.tolist() == [["flow", "level", 300]]


def test_the_autocorrelation_time_of_an_autoregression_is_that_of_theory():
    values = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=100_000))
    assert autocorrelation_time(values) == pytest.approx((1 + 0.8) / (1 - 0.8), rel=0.1)


def test_a_stepped_gauge_that_rests_on_a_far_level_left_at_its_leap():
    frame, rng = chain(), np.random.default_rng(1)
    steps = 0.1 * (rng.random(1600) < 0.01)
    steps[800], steps[-6:] = 5, 30 * rng.normal(size=6)
    result = given(frame.assign(pressure=steps.cumsum()), totals=[], held=[])
    top = result.tables["changes"].iloc[0]
    assert (top["variable"], top["onset_row"]) == ("pressure", 800)


def test_the_impact_on_a_coarse_sensor_is_the_fall_of_its_mean():
    level = np.where(np.arange(1600) < 800, 32.3, 31.55)
    flow = (level + 0.3 * np.random.default_rng(1).normal(size=1600)).round()
    impact = given(chain()[["valve"]].assign(coarse=flow)).tables["impact"]
    fall = flow[800:].mean() - flow[:800].mean()
    assert impact["mean_change"].sum() == pytest.approx(fall, abs=0.03)


@pytest.mark.parametrize("seed", range(2))
def test_a_controller_that_integrates_is_no_origin(seed):
    setpoint, shocks, noise, heat = np.random.default_rng(seed).normal(size=(4, 1600))
    valve, flow = np.zeros((2, 1600))
    for t in range(1, 1600):
        valve[t] = valve[t - 1] + 0.3 * (setpoint[t - 1] - flow[t - 1]) + 0.05 * shocks[t]
        flow[t] = 0.5 * flow[t - 1] + 0.5 * valve[t - 1] + 0.1 * noise[t]
    frame = pd.DataFrame({"setpoint": setpoint, "valve": valve, "flow": flow})
    frame["heat"] = heat + 3 * (frame.index >= 800)
    assert set(given(frame).tables["changes"]["variable"]) == {"heat"}


def test_a_drifting_regime_returns_at_once_after_a_far_one():
    rng, far = np.random.default_rng(0), np.isin(np.arange(1600) // 400, (1, 3))
    drift = np.sin(np.arange(1600) / 130) + 0.2 * rng.normal(size=1600)
    frame = chain().assign(light=np.where(far, 400 + 15 * rng.normal(size=1600), drift))
    result = discover(frame.assign(far=1 * far), label_column="far", known_regimes=True)
    assert (result.label(frame).regimes["regime"] == far).mean() > 0.99
