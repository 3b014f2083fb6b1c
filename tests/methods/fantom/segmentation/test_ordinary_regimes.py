"""Whole fits of small systems whose regimes, or lack of them, anyone can see."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli import discover
from fantom_cli.methods.fantom.model.switching import Chain
from fantom_cli.methods.fantom.segmentation.criterion import Verdict

ROWS = np.arange(800)


def smooth(rng, rows=800):
    return lfilter([0.7], [1, -0.7], rng.normal(size=rows))


def step_on_a_slope(rng):
    return {"y": -0.01 * ROWS + 3 * (ROWS >= 300) + rng.normal(size=800)}, [300]


def many_levels(rng):
    levels = np.repeat(rng.permutation(8), 100)
    return {"y": 10 * levels + rng.normal(size=800)}, ROWS[100::100]


def relay_that_inverts(rng):
    x = rng.random(800) < 0.5
    y = np.roll(x, 1) ^ (rng.random(800) < np.where(ROWS < 350, 0.05, 0.95))
    return {"x": 1 * x, "y": 1 * y}, [350]


def louder_noise_that_follows_a_cause(rng):
    x = smooth(rng)
    return {"x": x, "y": np.exp(x / 2) * rng.normal(size=800) * (1 + 2 * (ROWS >= 450))}, [450]


@pytest.mark.parametrize(
    "draw", [step_on_a_slope, many_levels, relay_that_inverts, louder_noise_that_follows_a_cause]
)
def test_a_change_is_placed_and_its_variable_is_named(draw):
    columns, switches = draw(np.random.default_rng(0))
    result = discover(pd.DataFrame(columns))
    assert result.segments["start_row"].tolist() == pytest.approx([0, *switches], abs=15)
    assert set(result.tables["changes"]["variable"]) == {"y"}


def test_a_brief_regime_has_a_link_of_its_own():
    rng, rows = np.random.default_rng(0), np.arange(1500)
    x, gain = smooth(rng, 1500), np.where(abs(rows - 600) < 20, -2, 2)
    result = discover(pd.DataFrame({"x": x, "y": gain * np.roll(x, 1) + rng.normal(size=1500)}))
    assert result.segments["start_row"].tolist() == pytest.approx([0, 581, 620], abs=10)
    strengths = result.edges.query("cause == 'x' and effect == 'y'").groupby("regime")["strength"]
    usual, brief = strengths.sum()
    assert usual == pytest.approx(2, abs=0.1) and brief < -0.5


NO_CHANGE = {
    "Cauchy noise": lambda rng: lfilter([1], [1, -0.6], rng.standard_cauchy((800, 2)), axis=0),
    "growth": lambda rng: np.exp(rng.normal([0.005, 0.002], [0.03, 0.004], (800, 2)).cumsum(0)),
    "brief outages": lambda rng: (230 + rng.normal(size=(800, 2))) * (ROWS % 97 > 2)[:, None],
}


@pytest.mark.parametrize("kind", NO_CHANGE)
def test_what_the_model_holds_is_no_change(kind):
    assert len(discover(NO_CHANGE[kind](np.random.default_rng(0))).segments) == 1


@pytest.mark.parametrize("seed", range(2))
def test_the_order_and_units_of_the_columns_move_neither_regimes_nor_headline(seed):
    rng = np.random.default_rng(seed)
    a, later = smooth(rng), rng.integers(200, 600) <= ROWS
    b = np.where(later, rng.uniform(-1, 0), 1) * np.roll(a, 1) + rng.standard_t(5, 800) / 2
    frame = pd.DataFrame({"a": a, "b": b, "c": np.tanh(b) + smooth(rng) / 2})
    other = (frame * 10 ** rng.uniform(-3, 3, 3) + rng.normal(size=3))[["c", "a", "b"]]
    first, second = discover(frame), discover(other)
    assert len(first.segments) == 2
    assert first.regimes["regime"].equals(second.regimes["regime"])
    words = [re.sub(r"-?\d[\d.,e+-]*", "", " ".join(fit.run["answer"])) for fit in (first, second)]
    assert words[0] == words[1] and "the mechanism of b changed" in words[0]


def test_regimes_are_dropped_until_the_stored_model_chooses_each(monkeypatch):
    """Here every model passes over its last regime, so that one drop leads to the next."""
    path = Chain.path
    monkeypatch.setattr(
        Chain, "path", lambda *given: path(*given).clip(max=max(0, given[1].shape[1] - 2))
    )
    monkeypatch.setattr(Verdict, "keeps_profile_of", lambda *_: True)
    levels = np.repeat([0, 10, 20, 30], 100) + np.random.default_rng(0).normal(size=400)
    result = discover(pd.DataFrame({"y": levels}), without=["revision"])
    assert result.tables["regime_counts"].set_index("n_regimes")["score"].idxmax() == 4
    assert len(result.segments) == 1
