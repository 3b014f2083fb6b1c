"""A simulated room. The heater is set from outside, and warms it an hour later."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot
from scipy.signal import lfilter

from fantom_cli import InputError, OpenAnswerWarning, discover
from fantom_cli.methods.fantom.model.packing import pack
from fantom_cli.methods.fantom.model.trust import Failure

LEARNT = 600


def room():
    rng = np.random.default_rng(0)
    heater = rng.uniform(0, 4, 130).repeat(5)
    warmth = (
        15 + lfilter([0, 2], [1, -0.5], heater) + lfilter([0.2], [1, -0.5], rng.normal(size=650))
    )
    time = pd.date_range("2024-03-01", periods=650, freq="h")
    return pd.DataFrame({"time": time, "heater": heater, "room": warmth})


@pytest.fixture(scope="module")
def case():
    """The fit, its rows, and the rows that followed."""
    past, later = room()[:LEARNT], room()[LEARNT:]
    return discover(past, inputs=["heater"], max_lag=1, n_regimes=1), past, later


def test_given_inputs_tell_the_rows_to_come_within_a_narrow_band(case):
    result, past, later = case
    told = result.forecast(past, later[["time", "heater"]])
    assert list(told) == ["room", "room_low", "room_high"] and told.index.equals(later.index)
    assert (told["room"] - later["room"]).std() < 0.35 and later["room"].std() > 2
    assert later["room"].between(told["room_low"], told["room_high"]).mean() > 0.85
    assert (told["room_high"] - told["room_low"]).mean() == pytest.approx(0.9, rel=0.3)


def test_other_variables_of_the_rows_to_come_are_not_read(case):
    result, past, later = case
    told = result.forecast(past, later[["time", "heater"]])
    assert result.forecast(past, later.assign(room=-50.0)).equals(told)


def test_the_order_of_either_frame_does_not_matter(case):
    result, past, later = case
    told = result.forecast(past[::-1], later[::-1])
    assert told.index.equals(later.index[::-1])
    pd.testing.assert_frame_equal(told[::-1], result.forecast(past, later))


def test_a_number_of_rows_continues_the_stamps_and_runs_the_inputs_too(case):
    result, past, later = case
    with pytest.warns(OpenAnswerWarning, match="No values were given for the inputs .'heater'"):
        told = result.forecast(past, 3)
    assert told.index.tolist() == later["time"][:3].tolist()
    assert list(told) == [n + end for n in ("heater", "room") for end in ("", "_low", "_high")]
    assert told["room"].iloc[0] == pytest.approx(later["room"].iloc[0], abs=0.6)


def test_a_long_table_is_read_as_the_wide_one(case):
    result, past, later = case
    long = [wide.melt("time", var_name="name") for wide in (past, later[["time", "heater"]])]
    told = result.forecast(*long, name_column="name")
    assert told.to_numpy() == pytest.approx(result.forecast(past, later).to_numpy())


def test_only_the_last_recording_goes_on(case):
    result, past, later = case
    past = past.assign(flat=np.repeat(["north", "south"], 300))
    assert len(result.forecast(past, later.assign(flat="south"), id_column="flat")) == 50
    with pytest.raises(InputError, match="the history's last: 'south'"):
        result.forecast(past, later.assign(flat="north"), id_column="flat")


def test_a_gap_before_the_rows_to_come_is_run_through(case):
    result, past, later = case
    told = result.forecast(past, later[20:].assign(heater=3.5))
    assert told["room"].to_numpy() == pytest.approx(15 + 4 * 3.5, abs=0.5)


def test_without_stamps_the_rows_are_counted_on_and_a_state_keeps_its_words():
    is_open = np.random.default_rng(0).random(300) < 0.9
    frame = pd.DataFrame({"door": np.where(is_open, "open", "shut"), "room": room()["room"][:300]})
    result = discover(frame, max_lag=1, n_regimes=1)
    told = result.forecast(frame, 2)
    assert told.index.tolist() == [300, 301]
    assert told[["door", "door_low", "door_high"]].values.tolist() == [["open", "shut", "open"]] * 2
    figure = result.plot_forecast(frame, 2, ["door"])
    assert figure.axes[0].get_title("left") == "door (0 is shut, 1 is open)"
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("future", "words"),
    [
        (lambda later: 0, "whole number from 1"),
        (lambda later: 2.5, "whole number from 1"),
        (lambda later: True, "its type is bool"),
        (lambda later: later.to_numpy(), "must be a DataFrame or a number of rows"),
        (lambda later: 200_000, "at most 150,000 rows"),
        (lambda later: later[:0], "no rows"),
        (lambda later: later[["time"]], "lack the input 'heater'"),
        (lambda later: later.assign(heater=np.nan), "lack the input 'heater'"),
        (lambda later: room()[590:], "not after the history's last row"),
    ],
)
def test_wrong_rows_to_come_are_refused(case, future, words):
    result, past, later = case
    with pytest.raises(InputError, match=words):
        result.forecast(past, future(later))


def test_an_input_beyond_its_fitted_range_is_named(case):
    result, past, later = case
    with pytest.warns(OpenAnswerWarning, match="'heater' leaves its fitted range"):
        result.forecast(past, later.assign(heater=9.0))


@pytest.mark.filterwarnings("error::fantom_cli.OpenAnswerWarning")
def test_a_failed_variable_is_named_only_beyond_the_rows_that_it_passed(case):
    fitted, past, later = case
    result = fitted.of(fitted)
    result.model = fitted.model | pack("failure", [Failure(1, 10, 5, 3.0, 0.9)])
    result.forecast(past, later[:5])
    with pytest.warns(OpenAnswerWarning, match="'room' .10 rows ahead its error was 3 times"):
        result.forecast(past, later[:6])


def test_the_plot_has_the_history_and_then_the_forecast(case):
    result, past, later = case
    figure = result.plot_forecast(past[::-1], later[::-1])
    pyplot.close(figure)
    (axes,) = figure.axes
    read, told = (line.get_xydata() for line in axes.lines)
    assert read[:30, 1] == pytest.approx(past["room"][-30:].to_numpy())
    assert told[:, 0] == pytest.approx(dates.date2num(later["time"]), abs=1e-6)
    assert told[:, 1] == pytest.approx(result.forecast(past, later)["room"].to_numpy())
    with pytest.raises(InputError, match="choose from room"):
        result.plot_forecast(past, later, ["heater"])


def test_a_plan_of_one_row_keeps_its_stamp(case):
    result, past, later = case
    one, two = (result.forecast(past, later[["time", "heater"]][20:stop]) for stop in (21, 22))
    assert one["room"].iloc[0] == pytest.approx(two["room"].iloc[0], abs=0.1)


def test_one_far_value_of_an_input_is_warned_of_in_the_caller_s_line(case):
    result, past, later = case
    with pytest.warns(OpenAnswerWarning, match="fitted range") as caught:
        result.forecast(past, later.assign(heater=later["heater"].mask(later.index == 610, 50)))
    assert caught[0].filename == __file__


def test_a_total_counts_the_rows_that_were_neither_read_nor_run():
    rng, time = np.random.default_rng(0), pd.date_range("2024-03-01", periods=2000, freq="h")
    rows = pd.DataFrame({"time": time, "load": rng.normal(size=2000), "lamp": 5.0})
    rows["meter"] = np.cumsum(10 + rows["load"] + rng.normal(size=2000))
    result = discover(past := rows[:400], inputs=["load"], max_lag=1, n_regimes=1)
    unread = past.assign(meter=past["meter"].mask(past.index >= 350), lamp=7.0)
    for history, plan in ((unread, rows[400:410]), (past, rows[1900:1910])):
        told = result.forecast(history, plan)
        assert plan["meter"].between(told["meter_low"], told["meter_high"]).all()
        np.testing.assert_allclose(told["meter"], plan["meter"], rtol=0.02)
        assert (told["lamp"] == history["lamp"].iloc[-1]).all()


def test_a_level_that_an_input_sets_in_each_recording_is_no_baseline():
    rng, unit = np.random.default_rng(0), np.repeat(range(5), 100)
    valve, noise, air = rng.normal(size=(3, 500))
    valve += 4 * unit
    columns = {
        "unit": unit,
        "valve": valve,
        "flow": 2 * valve + noise,
        "air": air + 10 * (unit % 3),
    }
    result = discover(
        pd.DataFrame(columns), id_column="unit", inputs=["valve"], max_lag=1, n_regimes=1
    )
    curve = result.response("valve", "flow")
    np.testing.assert_allclose(curve["effect"], 2 * curve["value"], atol=0.5)
