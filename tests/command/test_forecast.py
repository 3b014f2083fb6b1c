import json
from pathlib import Path

import pandas as pd
import pytest

from fantom_cli import discover, load_result
from tests.pipeline.test_forecasting import LEARNT, room
from tests.report.test_page import Page, drawn

PAST, LATER = room()[:LEARNT], room()[LEARNT:]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    fitted = discover(PAST, inputs=["heater"], max_lag=1, n_regimes=1)
    return fitted.save(tmp_path_factory.mktemp("model"))


@pytest.fixture
def settings(workspace, model):
    PAST.to_csv("series.csv", index=False)
    LATER[["time", "heater"]].to_csv("plan.csv", index=False)
    return "method=fantom", f"model={model}"


@pytest.fixture
def ask(run, settings):
    return lambda *more: run(*settings, "hydra.run.dir=out", *more)


def test_the_command_fits_with_inputs_and_says_what_can_be_trusted(ask, capsys, no_reports):
    assert ask("model=null", "dataset.inputs=[heater]", "max_lag=1", "n_regimes=1") == 0
    assert "what-ifs about room can be trusted 20 rows ahead" in capsys.readouterr().out
    assert set(pd.read_csv("out/backtest.csv")["variable"]) == {"room"}


def test_the_command_writes_and_draws_what_python_gives(ask, model, capsys):
    assert ask("forecast=plan.csv") == 0
    line = f"Forecast of 50 rows: {Path('out/forecast.csv').absolute()}, drawn in forecast.png"
    assert line in capsys.readouterr().out
    table, expected = pd.read_csv("out/forecast.csv"), load_result(model).forecast(PAST, LATER)
    assert list(table) == ["time", *expected]
    assert pd.to_datetime(table["time"]).tolist() == LATER["time"].tolist()
    assert table[list(expected)].to_numpy() == pytest.approx(expected.to_numpy())
    assert Path("out/forecast.png").read_bytes().startswith(b"\x89PNG")
    html = Path("out/report.html").read_text("utf-8")
    assert "Forecast of 50 rows" in Page(html).text("forecast")
    band, read, mean = (trace["y"] for trace in drawn(html)["charts"]["forecast"]["data"])
    assert [*band[:50], *mean] == pytest.approx([*table["room_low"], *table["room"]])
    assert read[29] == pytest.approx(PAST["room"].iloc[-1])
    stored = load_result("out")
    assert load_result(stored.save("again")) == stored and not stored.warnings
    assert ask() == 0 and not list(Path("out").glob("forecast.*"))
    assert "forecast" not in json.loads(Path("out/run.json").read_text())["config"]


def test_inputs_that_are_not_given_and_columns_that_are_not_read_are_named(ask, no_reports):
    assert ask("forecast=3") == 0
    result = load_result("out")
    assert len(result.tables["forecast"]["heater"]) == 3
    assert "No values were given for the inputs ('heater')" in result.warnings[0]
    LATER.to_csv("plan.csv", index=False)
    assert ask("forecast=plan.csv") == 0
    assert "and so not 'room'" in load_result("out").warnings[0]


def test_the_file_is_spelt_as_the_history_is(ask, no_reports):
    for name, rows in {"series.csv": PAST, "plan.csv": LATER[["time", "heater"]]}.items():
        rows.to_csv(name, index=False, sep=";", decimal=",", date_format="%H/%d/%m/%Y")
    assert ask("forecast=plan.csv", "dataset.time_format='%H/%d/%m/%Y'") == 0
    table = load_result("out").tables["forecast"]
    assert table["time"].tolist() == LATER["time"].tolist()
    assert table["room"].to_numpy() == pytest.approx(LATER["room"].to_numpy(), abs=1)


def test_a_sweep_forecasts_again_only_once_the_file_has_changed(
    sweep, settings, capsys, no_reports
):
    def outcome():
        assert sweep(*settings, "forecast=plan.csv") == 0
        return capsys.readouterr().out

    assert "1 finished" in outcome() and "1 skipped" in outcome()
    LATER[["time"]].assign(heater=1.0).to_csv("plan.csv", index=False)
    assert "1 finished" in outcome()


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        (["forecast=3", "model=null"], "A forecast needs a fitted model"),
        (["forecast=0"], "a number of rows from 1"),
        (["forecast=2.5"], "a number of rows from 1"),
        (["forecast=true"], "a number of rows from 1"),
        (["forecast=absent.csv"], "neither a number of rows nor a file"),
        (["forecast=series.csv"], "not after the history's last row"),
        (["forecast=series.csv", "check_only=true"], "not after the history's last row"),
        (["forecast=3", "counterfactual.regime=0"], "does not apply to a forecast"),
        (["forecast=3", "dataset.inputs=[room]"], "dataset.inputs cannot change a saved model"),
    ],
)
def test_a_wrong_forecast_is_refused(ask, capsys, typed, words):
    assert ask(*typed) == 1
    assert words in capsys.readouterr().err
    assert not Path("out/regimes.csv").exists()
