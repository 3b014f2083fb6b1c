"""What if of a switch, along an edge that was not found, and where there is no answer."""

import numpy as np
import pandas as pd
import pytest

from fantom_cli import InputError, discover
from fantom_cli.methods.fantom.explain.what_if import WhatIf
from fantom_cli.methods.fantom.model.switching import SwitchingModel

pytestmark = pytest.mark.filterwarnings("error::fantom_cli.OpenAnswerWarning")
QUICK = {"max_lag": 1, "n_regimes": 1}


@pytest.fixture(scope="module")
def pump():
    """Running adds 2 to the flow on average. The head's link to the noise is too weak to find."""
    rng = np.random.default_rng(0)
    on, head = 1.0 * (rng.random(800) < 0.7), 1 + rng.normal(size=800)
    flow = np.roll(on * (1 + head), 1) + 0.3 * rng.normal(size=800)
    noise = 0.03 * np.roll(head, 1) + rng.standard_t(3, 800)
    return discover(pd.DataFrame({"on": on, "head": head, "flow": flow, "noise": noise}), **QUICK)


def test_a_switch_gets_the_contrast_between_its_values(pump):
    edge = pump.edges.query("cause == 'on' and effect == 'flow'").iloc[0]
    assert edge["strength"] == pytest.approx(2, abs=0.1)
    curve, pushed = pump.response("on", "flow"), pump.effect("on", "flow", steps=1)
    model = SwitchingModel.from_arrays(pump.model)
    drawn = WhatIf(model, model.regime(0)).responses([0, 1], [2], 1)[1, 0, 0]
    assert curve["value"].tolist() == [0, 1]
    answers = [curve["effect"].diff()[1], pushed["effect"][1], drawn]
    np.testing.assert_allclose(answers, edge["strength"], rtol=0.01)
    assert pushed["low"][0] < 0 < pushed["high"][0]  # an edge within the row was not ruled out


def test_an_edge_that_was_not_found_leaves_an_interval(pump):
    assert "noise" not in {*pump.edges["effect"]}
    _, effect, low, high = pump.effect("head", "noise", steps=1).iloc[1]
    assert effect == 0 and -0.25 < low < -0.02 and 0.03 < high < 0.25


def test_a_noisy_variable_with_an_honest_band_is_answered(pump):
    tested = pump.tables["backtest"].query("variable == 'noise'")
    assert tested["skill"].max() < 0.05 and tested["covered"].min() > 0.88
    assert len(pump.response("head", "noise")) and len(pump.simulate(5, do={"head": 1}))


def test_a_path_that_failed_its_backtest_is_refused_with_the_figure():
    """Each fifth of the rows has its own stretch of a zigzag, which the others cannot foretell."""
    rng = np.random.default_rng(0)
    dial, noise = np.arange(1000) // 200 + rng.random(1000), rng.normal(size=(3, 1000))
    zigzag = 3 * np.abs(dial % 2 - 1) + 0.05 * noise[0]
    columns = {"dial": dial, "zigzag": zigzag, "echo": np.roll(zigzag, 1) + 0.1 * noise[1]}
    frame = pd.DataFrame(columns).assign(line=dial + noise[2])
    result = discover(frame, inputs=["dial"], **QUICK)
    covered = result.tables["backtest"].query("variable == 'zigzag'")["covered"].iloc[0]
    for ask in (
        lambda: result.effect("dial", "zigzag"),
        lambda: result.response("dial", "echo"),
        lambda: result.simulate(5, do={"dial": 2}),
        lambda: result.counterfactual(frame, do={"dial": 2}),
    ):
        with pytest.raises(InputError, match=r"'(zigzag|echo)', which failed its backtest"):
            ask()
    with pytest.raises(InputError, match=f"1 row ahead its 95% band held {covered:.0%}"):
        result.effect("dial", "zigzag")
    assert result.response("dial", "line")["effect"].diff().sum() == pytest.approx(5, abs=0.5)


def test_a_simulation_that_runs_away_is_refused():
    noise = np.random.default_rng(0).normal(size=(2, 900))
    frame = pd.DataFrame({"x": noise[0], "y": np.exp(np.arange(900) / 150) + 0.2 * noise[1]})
    with pytest.raises(InputError, match="run away in 'y'"):
        discover(frame, totals=[], **QUICK).simulate(100)
