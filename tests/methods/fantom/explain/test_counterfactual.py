"""Counterfactuals, impacts and curves, against the generator run again on the same noise."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

from fantom_cli import InputError, OpenAnswerWarning, discover, load_result
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.explain.impacts import shapley_weights
from fantom_cli.methods.fantom.model.noise import Memory
from fantom_cli.methods.fantom.model.switching import SwitchingModel

ROWS = 3000
AFTER = np.arange(ROWS) >= ROWS // 2
pytestmark = pytest.mark.filterwarnings("ignore::fantom_cli.OpenAnswerWarning")


def linear(shift=0.0, gain=0.0, b=None, seed=0):
    """Independent rows. `shift` moves b, and `gain` adds to its slope on c."""
    noise = np.random.default_rng(seed).uniform(-1, 1, (3, ROWS))
    a = 1 + noise[0]
    b = 2 * a + shift * AFTER + noise[1] if b is None else b
    return pd.DataFrame({"a": a, "b": b, "c": (1 + gain * AFTER) * b + noise[2]})


def given(frame):
    known = {"label_column": "after", "known_regimes": True}
    return discover(frame.assign(after=AFTER.astype(int)), **known)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return load_result(given(linear(1.0, 0.5)).save(tmp_path_factory.mktemp("linear")))


def test_a_linear_counterfactual_is_the_closed_form(result):
    frame = linear(1.0, 0.5)
    pd.testing.assert_frame_equal(result.counterfactual(frame), frame)
    healthy = result.counterfactual(frame, regime=0, start=ROWS // 2)
    assert healthy[: ROWS // 2].equals(frame[: ROWS // 2]) and healthy["a"].equals(frame["a"])
    assert (healthy - linear()).abs().mean().max() < 0.04
    ramp = np.linspace(1, 3, ROWS)
    held = result.counterfactual(frame, do={"b": ramp})
    assert (held - linear(1.0, 0.5, b=ramp)).abs().mean().max() < 0.04


def test_the_impacts_are_shapleys_and_add_up(result):
    impact = result.tables["impact"].set_index(["origin", "variable"])
    # c moves by 1 with the shift alone, by 0.5 * 2 with the gain alone, and by 2.5 with both.
    true = {("b", "b"): 1.0, ("b", "c"): 1.25, ("c", "c"): 1.25}
    for key, line in impact.iterrows():
        assert line["mean_change"] == pytest.approx(true.get(key, 0), abs=0.06)
        assert (line["mean_change"] != 0) == (key in true)
        assert (0 < line["high"] - line["low"] < 0.25) == (key in true)
    frame = linear(1.0, 0.5)
    whole = (frame - result.counterfactual(frame, regime=0))[AFTER].mean()
    np.testing.assert_allclose(impact.groupby("variable")["mean_change"].sum(), whole, atol=0.02)


def test_a_noise_that_comes_to_follow_another_cause_moves_no_mean():
    a, b, noise = np.random.default_rng(3).normal(size=(3, ROWS))
    y = np.exp(2.5 * np.tanh(2 * np.roll(np.where(AFTER, b, a), 1))) * noise
    impact = given(pd.DataFrame({"a": a, "b": b, "y": y})).tables["impact"].set_index("variable")
    error = 2 * y.std() / ROWS**0.5  # of the difference of the halves' means
    assert impact["total"]["y"] == pytest.approx(y[AFTER].mean() - y[~AFTER].mean(), abs=2 * error)


def test_shapleys_weights_average_over_all_orders():
    members, weights = shapley_weights(3)
    values = dict(zip(map(tuple, members), np.random.default_rng(0).normal(size=8), strict=True))
    shares = np.zeros(3)
    for order in permutations(range(3)):
        for at, player in enumerate(order):
            before, after = (tuple(np.isin(range(3), order[:n])) for n in (at, at + 1))
            shares[player] += (values[after] - values[before]) / 6
    np.testing.assert_allclose(np.array(list(values.values())) @ weights, shares)


def test_the_innovations_are_the_generators_noise_as_normal_scores(result):
    frame = linear(1.0, 0.5)
    frame.loc[7, "c"] = np.nan
    found = result.innovations(frame)
    true = stats.norm.ppf(np.random.default_rng(0).uniform(size=(3, ROWS)))
    assert np.argwhere(found.isna()).tolist() == [[7, 2]]
    assert found.corrwith(pd.DataFrame(true.T, columns=list("abc"))).min() > 0.98
    np.testing.assert_allclose(found.agg(["mean", "std"]), [[0] * 3, [1] * 3], atol=0.03)


@pytest.mark.parametrize("memory", [Memory(), Memory(*np.array([[1], [50]]), np.array([0.9]))])
def test_a_prediction_of_some_rows_is_that_of_all_at_those_rows(result, memory):
    model, values = SwitchingModel.from_arrays(result.model), linear(1.0, 0.5).to_numpy(copy=True)
    values[100:140, 0] = values[7, 2] = np.nan
    series, rows = Series(values, ("a", "b", "c")), np.arange(1, ROWS, 3)
    for mechanism in (m._replace(memory=memory) for m in model.mechanisms):
        whole = np.array(mechanism.predict(model.read(series)))
        np.testing.assert_allclose(mechanism.predict_at(model.read(series), rows), whole[:, rows])


def test_a_far_value_goes_on_at_the_slope_of_the_outer_quarter_and_is_named(result):
    frame = linear(1.0, 0.5)[:100]
    with pytest.warns(OpenAnswerWarning, match="'a' held at 50 lies outside"):
        far = result.counterfactual(frame, do={"a": 50})["b"].mean()
    curve = result.response("a", "b")
    (inner, first), (outer, last) = curve[["value", "effect"]].to_numpy()[[-7, -1]]
    slope = (last - first) / (outer - inner)
    assert far == pytest.approx(last + slope * (50 - outer), rel=0.01)
    # Its 375 rows tell that slope to within 0.2, so a curve may be that far from the true line.
    assert slope == pytest.approx(2, abs=0.4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"start": ROWS}, "start must"), ({"regime": 2}, "choose from 0, 1"), ({"do": 3}, "do must")],
)
def test_a_bad_counterfactual_is_refused(result, arguments, message):
    with pytest.raises(InputError, match=message):
        result.counterfactual(linear(), **arguments)


def tank(leak=0.0):
    rng = np.random.default_rng(0)
    valve = np.where(rng.random(ROWS) < 0.3, "open", "closed")
    inflow = 2.0 * (np.roll(valve, 2) == "open") + 0.3 * rng.normal(size=ROWS)
    level = lfilter([0.2], [1, -0.8], inflow - leak * AFTER + 0.3 * rng.normal(size=ROWS))
    outflow = np.tanh(2 * level) + 0.05 * rng.normal(size=ROWS)
    return pd.DataFrame({"valve": valve, "inflow": inflow, "level": level, "outflow": outflow})


def test_the_answers_run_through_a_state_a_delay_a_memory_a_curve_and_gaps():
    frame = tank(0.5)
    frame.loc[2000:2002, "level"] = np.nan
    result = given(frame)
    healthy = result.counterfactual(frame, regime=0, start=ROWS // 2)
    assert healthy.isna().equals(frame.isna()) and healthy["valve"].tolist() == list(frame["valve"])
    assert (healthy.iloc[:, 1:] - tank().iloc[:, 1:]).abs().mean().max() < 0.03
    shut = result.counterfactual(frame, do={"valve": "closed"}, start=100)
    assert shut["inflow"][102:].mean() == pytest.approx(0, abs=0.05)
    curve = result.response("level", "outflow")
    np.testing.assert_allclose(curve["effect"], np.tanh(2 * curve["value"]), atol=0.03)
    drawn = result.simulate(2000)["valve"]
    assert set(drawn) == {"open", "closed"} and 0.26 < (drawn == "open").mean() < 0.34
