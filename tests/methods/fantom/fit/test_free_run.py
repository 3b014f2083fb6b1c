"""Fitted mechanisms that run freely, against the generator without its noise."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli import discover

pytestmark = pytest.mark.filterwarnings("ignore::fantom_cli.OpenAnswerWarning")
QUICK = {"n_regimes": 1}


def test_it_knows_the_hour_and_the_weekday():
    time = pd.date_range("2024-01-03 05:00", periods=6 * 168, freq="h")
    true = 10 + 3.0 * ((time.day_of_week < 5) & (time.hour >= 8) & (time.hour < 18))
    frame = pd.DataFrame({"time": time, "load": np.random.default_rng(0).normal(true, 0.3)})
    found = discover(frame[:-168], **QUICK).forecast(frame[:-168], 168)["load"]
    assert np.sqrt(np.mean(np.square(found - true[-168:]))) < 0.2


def test_it_follows_a_slow_causes_long_past_beneath_the_noise_of_a_sensor():
    rng = np.random.default_rng(0)
    heat = rng.normal(size=260).repeat(5)
    true = lfilter([0, 4 / 30], [1, -29 / 30], heat)
    frame = pd.DataFrame({"heat": heat, "wall": rng.normal(true, 0.3)})
    result = discover(frame[:1000], inputs=["heat"], **QUICK)
    found = result.forecast(frame[:1000], frame[1000:])["wall"]
    assert np.sqrt(np.mean(np.square(found - true[1000:]))) < 0.1 * true.std()
    pushed = result.effect("heat", "wall", steps=60)["effect"][[10, 30, 60]]
    np.testing.assert_allclose(pushed, 4 / 30 * (29 / 30) ** (pushed.index - 1), rtol=0.2)


@pytest.fixture(scope="module")
def weather():
    rng = np.random.default_rng(0)
    wet = lfilter([1], [1, -0.9], rng.normal(size=900))
    before = np.roll(wet, 1)
    columns = {
        "wet": wet,
        "humidity": rng.normal(85 + 5 * before, 3).clip(0, 100),
        "raining": 1.0 * (rng.logistic(before) > 0),
        "calls": rng.poisson(np.exp(1.5 + 0.3 * before)),
    }
    frame = pd.DataFrame(columns)
    return frame, discover(frame, max_lag=1, **QUICK)


def test_a_long_run_keeps_the_readings_mean_and_spread(weather):
    frame, result = weather
    drawn, true = (rows.agg(["mean", "std"]) for rows in (result.simulate(4000), frame))
    np.testing.assert_allclose((drawn - true) / frame.std(), 0, atol=0.2)


@pytest.mark.parametrize("far", [-40, 40])
def test_values_stay_possible_far_from_the_data_and_come_back(weather, far):
    frame, result = weather
    history = frame.assign(wet=frame["wet"].where(frame.index < 890, far))
    ahead = result.forecast(history, 80)
    answers = [result.simulate(100, do={"wet": far}), result.counterfactual(frame, do={"wet": far})]
    for rows in answers:
        assert rows["humidity"].between(0, 100).all() and rows["raining"].isin([0, 1]).all()
        assert (rows["calls"] >= 0).all() and (rows["calls"] % 1 == 0).all()
    for name, highest in {"humidity": 100, "raining": 1, "calls": np.inf}.items():
        assert ahead.filter(like=name).stack().between(0, highest).all()
    assert abs(ahead["wet"].iloc[0]) > 30 and abs(ahead["wet"].iloc[-1]) < 1
