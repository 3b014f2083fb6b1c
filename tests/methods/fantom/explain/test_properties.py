"""On random linear systems, the answers agree with one another and their intervals cover."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli import discover
from fantom_cli.methods.fantom.explain.what_if import WhatIf
from fantom_cli.methods.fantom.model.switching import SwitchingModel

pytestmark = pytest.mark.filterwarnings("ignore::fantom_cli.OpenAnswerWarning")


def delayed(values, lag):
    return np.r_[np.zeros(lag), values[:-lag]]


def remembered(values, memory):
    return lfilter([1], [1, -memory], values)


@pytest.mark.parametrize("seed", range(2))
def test_strength_change_impact_and_curve_agree(seed):
    """A chain from a to b to c, in any units. The gain of b changes, and the level of c."""
    rng, late = np.random.default_rng(seed), np.arange(1200) >= 600
    gain, onward = rng.choice([-1, 1], 2) * rng.uniform(0.7, 1.5, 2)
    gains, lag, memory = gain * np.array([1, 2]), rng.integers(1, 3), rng.uniform(0.3, 0.6)
    noise, units = rng.laplace(size=(3, 1200)), 10.0 ** rng.integers(-3, 4, 3)
    a = 3 + noise[0]
    b = remembered(gains[1 * late] * delayed(a, lag) + noise[1] / 2, memory)
    c = onward * delayed(b, 1) + 4 * late + noise[2]
    frame = pd.DataFrame({"a": a, "b": b, "c": c})[20:] * units
    given = {"label_column": "late", "known_regimes": True}
    result = discover(frame.assign(late=1 * late[20:]), max_lag=2, **given)
    strength = result.edges.set_index(["cause", "effect", "lag", "regime"])["strength"].sort_index()
    changes = result.tables["changes"].set_index(["variable", "kind"])[["before", "after"]]
    impact = result.tables["impact"].set_index(["origin", "variable"])
    direct, past = strength["a", "b", lag].to_numpy(), strength["b", "b", 1].to_numpy()
    np.testing.assert_allclose(direct, gains * units[1] / units[0], rtol=0.08)
    np.testing.assert_allclose(changes.loc["b", "link"], direct)

    model = SwitchingModel.from_arrays(result.model)
    pushed = result.effect("a", "b", units[0], steps=30, regime=1)["effect"] / units[0]
    drawn = WhatIf(model, model.regime(1)).responses([0], [1], 30)[:, 0, 0]  # in the report
    curve = result.response("a", "b", regime=1)
    slope = np.polyfit(curve["value"], curve["effect"], 1)[0]
    assert pushed[lag] == pytest.approx(direct[1], rel=0.02)
    np.testing.assert_allclose(drawn, pushed, atol=0.02 * abs(direct[1]))
    np.testing.assert_allclose([pushed.sum(), direct[1] / (1 - past[1])], slope, rtol=0.03)

    moved = (frame - result.counterfactual(frame, regime=0))[late[20:]].mean()
    parts = impact.groupby("variable")["mean_change"].sum()
    totals = impact.groupby("variable")["total"].first()
    np.testing.assert_allclose(parts, totals)
    np.testing.assert_allclose(totals / units, moved / units, atol=0.03)
    assert totals["b"] / units[1] == pytest.approx(gain * a[late].mean() / (1 - memory), rel=0.1)
    before, after = changes.loc["c", "level"]
    assert after - before == pytest.approx(impact["mean_change"]["c", "c"])
    passed_on = totals["b"] * strength["b", "c", 1].mean()
    assert impact["mean_change"]["b", "c"] == pytest.approx(passed_on, rel=0.03)


def test_the_intervals_cover_and_are_no_wider_than_they_need_be():
    """Each frame holds four unrelated pairs, of which a drives b and both have a memory."""
    strengths, effects, forecasts = [], [], []
    for seed in range(4):
        rng, frame, pairs = np.random.default_rng(seed), pd.DataFrame(), []
        for a, b in ("ab", "cd", "ef", "gh"):
            gain, lag = rng.choice([-1, 1]) * rng.uniform(0.5, 1.2), rng.integers(1, 3)
            memories, noise = rng.uniform(0.3, 0.8, 2), rng.laplace(size=(2, 800))
            frame[a] = remembered(noise[0], memories[0])
            frame[b] = remembered(gain * delayed(frame[a].to_numpy(), lag) + noise[1], memories[1])
            pairs.append((a, b, gain, lag, *memories))
        result = discover(frame[:500], max_lag=2, n_regimes=1)
        edges = result.edges.set_index(["cause", "effect", "lag"])
        for a, b, gain, lag, first, second in pairs:
            for edge, true in {(a, b, lag): gain, (a, a, 1): first, (b, b, 1): second}.items():
                strengths.append([true, *edges.loc[edge, ["strength_low", "strength_high"]]])
            true = remembered(remembered(gain * np.eye(6)[lag], first), second)
            effects += list(np.c_[true, result.effect(a, b, steps=5)[["low", "high"]]][lag:])
        for origin in range(500, 800, 50):
            found = result.forecast(frame[:origin], 10).to_numpy().reshape(-1, 3)
            forecasts += list(np.c_[frame[origin : origin + 10].to_numpy().ravel(), found[:, 1:]])
    for lines, least in ((strengths, 0.87), (effects, 0.85), (forecasts, 0.92)):
        true, low, high = np.transpose(lines)
        misses = np.abs(true - (low + high) / 2) / ((high - low) / 2)
        assert np.mean(misses <= 1) >= least
        assert np.mean(misses <= 1 / 2) <= 0.85  # of a normal posterior, two thirds
