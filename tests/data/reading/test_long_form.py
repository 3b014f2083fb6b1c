import numpy as np
import pandas as pd
import pytest

from fantom_cli.core.errors import InputError
from fantom_cli.data.frame import dataset_from_frame
from fantom_cli.data.preparation.guess import Kinds

TIMES = pd.date_range("2024-03-01 23:30", periods=60, freq="min")
WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["p", "q", "r"])
BY_NAME = WIDE.assign(when=TIMES).melt("when", var_name="what", value_name="x")
BY_TIME = BY_NAME.sort_values("when", kind="stable", ignore_index=True)
FORMS = {
    "by name": BY_NAME,
    "by time": BY_TIME,
    "shuffled": BY_TIME.sample(frac=1, random_state=0),
    "newest first": BY_TIME[::-1],
    "a clock past midnight": BY_NAME.assign(when=BY_NAME["when"].dt.strftime("%H:%M")),
    "bare seconds": BY_TIME.assign(when=np.repeat(np.arange(60) / 2, 3)),
    "units and a row number": BY_TIME.assign(unit=["V", "V", "A"] * 60, n=np.arange(180)),
    "a slip in letter case": BY_TIME.assign(what=["P", *BY_TIME["what"][1:]]),
    "a quality flag": BY_TIME.rename(columns={"x": "Value"}).assign(q=[192] * 170 + [0] * 10),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_long_table_gives_the_wide_one(form):
    dataset = dataset_from_frame(FORMS[form])
    assert np.array_equal(dataset.data.select(list(WIDE)).values, WIDE)
    assert dataset.data.n_variables == 3 and "pivoted" in " ".join(dataset.notes)


def test_numbers_as_names_two_name_columns_and_several_values():
    numbered = dataset_from_frame(
        BY_TIME.drop(columns="what").assign(tag=[101, 102, 107] * 60)
    ).data
    assert numbered.names == ("101", "102", "107") and np.array_equal(numbered.values, WIDE)
    hosts = pd.concat([BY_TIME.assign(host="a"), BY_TIME.assign(host="b", x=-BY_TIME["x"])])
    assert np.array_equal(dataset_from_frame(hosts).data.select(["q b"]).values[:, 0], -WIDE["q"])
    both = BY_TIME.assign(y=BY_TIME["x"] ** 2)
    assert dataset_from_frame(both).data.names == ("x", "y")
    assert dataset_from_frame(both, name_column="what").data.names[2:4] == ("r x", "p y")


def test_the_other_settings_reach_the_wide_table():
    assert dataset_from_frame(BY_TIME, columns=["r", "p"]).data.names == ("r", "p")
    assert dataset_from_frame(BY_TIME, exclude="q").data.names == ("p", "r")
    for options in ({"name_column": "none"}, {"columns": ["x"]}, {"id_column": "what"}):
        assert dataset_from_frame(BY_TIME, **options).data.names == ("x",)
    runs = pd.concat([BY_NAME.assign(run="a", state=0), BY_NAME.assign(run="b", state=1)])
    dataset = dataset_from_frame(runs, id_column="run", label_column="state")
    assert dataset.data.breaks == (60,) and dataset.truth.regimes.tolist() == [0] * 60 + [1] * 60
    with pytest.raises(InputError, match="'s', which is not among: p, q, r"):
        dataset_from_frame(BY_TIME, exclude="s")


@pytest.mark.parametrize("words", [np.repeat(["idle", "busy"], 30), list("MTWRFSU" * 9)[:60]])
def test_states_and_weekdays_beside_one_series_are_no_names(words):
    frame = pd.DataFrame({"when": TIMES, "kind": words, "x": WIDE["p"]})
    assert dataset_from_frame(frame).data.names == ("x",)


def test_sensors_that_report_apart_meet_on_a_grid():
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.choice(3600, 400, replace=False))
    frame = pd.DataFrame({"when": TIMES[0] + pd.to_timedelta(seconds, unit="s")})
    frame = frame.assign(what=rng.choice(list("pq"), 400), x=rng.normal(size=400))
    assert len(set(np.diff(dataset_from_frame(frame, how=Kinds()).data.time))) == 1
    frame.loc[5, "x"] = -9999  # a code must not enter a mean
    series = dataset_from_frame(frame, resample="1min").data
    wide = frame.drop(5).pivot(index="when", columns="what", values="x").resample("1min").mean()
    assert np.array_equal(series.time, wide.index) and series.breaks == ()
    assert np.allclose(series.select(list("pq")).values, wide, equal_nan=True)


def test_sensors_that_are_polled_in_turn():
    polled = BY_TIME.assign(x=BY_TIME["x"] + [0, 20, 40] * 60)
    polled["when"] += pd.to_timedelta([0, 20, 40] * 60, unit="s")
    series = dataset_from_frame(polled, resample="1min").data
    assert np.allclose(series.values - [0, 20, 40], WIDE)


def test_a_grid_keeps_recordings_gaps_and_labels_apart():
    time = np.r_[0:20, 100:120, 0:20] / 10
    frame = WIDE.assign(time=time, run=["a"] * 40 + ["b"] * 20, state=[0] * 20 + [1] * 40)
    for step in (0.2, "200ms"):
        dataset = dataset_from_frame(frame, id_column="run", label_column="state", resample=step)
        assert np.allclose(dataset.data.values, WIDE.to_numpy().reshape(30, 2, 3).mean(axis=1))
        assert dataset.data.breaks == (10, 20) and np.allclose(dataset.data.time, time[::2])
        assert dataset.truth.regimes.tolist() == [0] * 10 + [1] * 20


@pytest.mark.parametrize(
    ("frame", "step", "cause"),
    [
        (WIDE, "1min", "needs time stamps"),
        (BY_TIME, "often", "give a step"),
        (BY_TIME, "-1min", "give a step"),
        (BY_TIME, 5, "needs a unit"),
        (BY_TIME, "1ms", "far finer"),
    ],
)
def test_a_grid_that_cannot_be_made_is_refused(frame, step, cause):
    with pytest.raises(InputError, match=cause):
        dataset_from_frame(frame, resample=step)
