"""Columns that are set from outside."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli import InputError, discover

pytestmark = pytest.mark.filterwarnings("ignore::fantom_cli.OpenAnswerWarning")
ROWS = np.arange(400)
SHAPES = {
    "step": 1.0 * (ROWS >= 200),
    "stairs": np.repeat([0.0, 2, 1, 3], 200),
    "ramp": ROWS / 200,
    "cycle": np.sin(2 * np.pi * ROWS / 50),
}


def plant(dial):
    """The level settles at 4 times the dial."""
    wind, noise = np.random.default_rng(0).normal(size=(2, len(dial)))
    level = lfilter([1], [1, -0.5], 2 * np.r_[dial[0], dial[:-1]] + wind + noise / 2)
    return pd.DataFrame({"dial": dial, "wind": wind, "level": level})


@pytest.mark.parametrize("shape", SHAPES)
def test_an_input_of_any_shape_is_a_cause_and_makes_no_regime(shape):
    frame = plant(dial := SHAPES[shape])
    result = discover(frame, inputs=["dial"])
    links = result.edges.query("cause != effect").groupby(["cause", "effect"])["score"].max()
    assert (links.drop([("dial", "level"), ("wind", "level")]) < 0.9).all()
    assert result.metrics["n_regimes"] == 1
    curve = result.response("dial", "level")
    np.testing.assert_allclose(curve["effect"], 4 * curve["value"], atol=0.35)
    # Run freely, it keeps to its range.
    for run in (result.simulate(300)["dial"], result.forecast(frame, 100).filter(like="dial")):
        assert dial.min() - 1e-9 <= np.min(run) and np.max(run) <= dial.max() + 1e-9
    if shape != "ramp":  # which looks the same at every lag
        pushed = result.effect("dial", "level", steps=3)["effect"]
        np.testing.assert_allclose(pushed, [0, 2, 1, 0.5], atol=0.15)


def test_nothing_drives_an_input():
    frame = plant(SHAPES["cycle"])
    frame["echo"] = frame["level"].shift(1) + frame["wind"].to_numpy()[::-1]
    result = discover(frame, inputs=["dial", "echo"], max_lag=1, n_regimes=1)
    assert result.edges.query("cause != effect and effect in ('dial', 'echo')").empty
    assert not result.effect("level", "echo", steps=2)[["effect", "low", "high"]].any(axis=None)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"inputs": ["dail"]}, "inputs names 'dail', which is not among: dial, wind, level"),
        ({"inputs": ["dial"], "exclude": ["dial"]}, "not among: wind, level"),
        ({"inputs": ["dial", "wind", "level"]}, "nothing to explain"),
        ({"inputs": ["dial"], "derived": ["dial"]}, "both dataset.inputs and derived"),
        ({"inputs": ["dial"], "require": [{"cause": "wind", "effect": "dial"}]}, "is an input"),
        ({"inputs": ["dial"], "method": "dynotears"}, "cannot honour inputs"),
    ],
)
def test_bad_inputs_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        discover(plant(SHAPES["cycle"]), **settings)


def test_a_switch_that_changes_a_link_makes_no_regime():
    wind, noise = np.random.default_rng(0).normal(size=(2, len(ROWS)))
    is_open = ROWS // 50 % 3 == 0
    draught = 3 * is_open * np.r_[0, wind[:-1]] + noise / 2
    frame = pd.DataFrame({"window": 1 * is_open, "wind": wind, "draught": draught})
    assert discover(frame, inputs=["window", "wind"]).metrics["n_regimes"] == 1
