from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fantom_cli import discover, load_result

FLOW = "flow (l/s)"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Simulated rows, newest first. An open valve adds 2 to the next row's flow."""
    rng = np.random.default_rng(0)
    is_open = rng.random(400) < 0.5
    flow = 2 * np.r_[0, is_open[:-1]] + 0.1 * rng.laplace(size=400)
    time = pd.date_range("2024-03-01", periods=400, freq="min")
    frame = pd.DataFrame({"time": time, "valve": np.where(is_open, "open", "shut"), FLOW: flow})
    frame = frame[::-1].reset_index(drop=True)
    return frame, discover(frame, max_lag=1, n_regimes=1).save(tmp_path_factory.mktemp("model"))


@pytest.fixture
def ask(run, fitted, no_reports):
    fitted[0].to_csv("series.csv", index=False)
    return lambda *more: run("method=fantom", f"model={fitted[1]}", "hydra.run.dir=out", *more)


def test_the_command_writes_what_python_gives(ask, fitted, capsys):
    frame, folder = fitted
    asked = "counterfactual.regime=0", "counterfactual.start=199", "+counterfactual.do={valve:open}"
    assert ask(*asked) == 0
    assert str(Path("out/counterfactual.csv").absolute()) in capsys.readouterr().out
    table = pd.read_csv("out/counterfactual.csv", parse_dates=["time"])
    assert list(table) == ["row", "time", "valve", FLOW] and (table["time"] == frame["time"]).all()
    assert table["valve"].tolist() == ["open"] * 200 + frame["valve"][200:].tolist()
    moved = 2 * (frame["valve"].shift(-1) == "shut") * (frame.index < 199)
    assert (table[FLOW] - frame[FLOW]).to_numpy() == pytest.approx(moved.to_numpy(), abs=0.1)
    expected = load_result(folder).counterfactual(frame, 0, {"valve": "open"}, 199)
    stored = load_result("out").tables["counterfactual"]
    assert stored[FLOW].to_numpy() == pytest.approx(expected[FLOW].to_numpy())


def test_any_name_can_be_held_and_a_doubt_is_kept_with_the_run(ask):
    assert ask(f'counterfactual.do=[["{FLOW}",50]]') == 0
    result = load_result("out")
    assert result.tables["counterfactual"][FLOW].to_numpy() == pytest.approx(50)
    assert any(text.startswith("Of the counterfactual") for text in result.warnings)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["counterfactual.regime=0", "model=null"], "needs a fitted model"),
        (["counterfactual.start=5"], "start alone changes nothing"),
        (["counterfactual.regime=3"], "Regime 3 has no fitted mechanisms"),
        (["counterfactual.regime=3", "check_only=true"], "Regime 3 has no fitted mechanisms"),
        (["counterfactual.regime=0", "counterfactual.start=400"], "start must be"),
        (["counterfactual.do={pump:1}"], "There is no variable 'pump'"),
        (["counterfactual.do={valve:ajar}"], "must be one of"),
        (["counterfactual.do=[[valve,open],[valve,shut]]"], "a variable twice"),
        (["counterfactual.do=valve"], "counterfactual.do is 'valve'"),
        (["+counterfactual.stop=3"], "counterfactual.stop"),
    ],
)
def test_a_wrong_question_is_refused(ask, capsys, settings, words):
    assert ask(*settings) == 1
    assert words in capsys.readouterr().err
    assert not Path("out/regimes.csv").exists()
