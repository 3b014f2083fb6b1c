import numpy as np
import pandas as pd
import pytest

from fantom_cli.core.errors import InputError
from fantom_cli.data.frame import dataset_from_frame

HOURS = pd.date_range("2024-03-11 22:00", periods=60, freq="h")


def table(n=60, **columns):
    values = np.random.default_rng(0).normal(size=(n, 2))
    return pd.DataFrame({**columns, "a": values[:, 0], "b": values[:, 1]})


def series(frame, **options):
    return dataset_from_frame(frame, **options).data


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S+02:00",
        "%Y-%m-%d %H:%M:%S,000",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y %H:%M",
    ],
)
def test_date_spellings(spelling):
    dataset = dataset_from_frame(table(when=HOURS.strftime(spelling)))
    assert np.array_equal(dataset.data.time, HOURS) and dataset.data.names == ("a", "b")
    assert "Time: when." in dataset.notes and not dataset.warnings


def test_time_from_an_index_from_two_columns_and_from_a_clock_past_midnight():
    assert np.array_equal(series(table().set_index(HOURS)).time, HOURS)
    assert np.array_equal(series(table().set_index(HOURS.tz_localize("Asia/Tokyo"))).time, HOURS)
    split = table(Date=HOURS.strftime("%d/%m/%Y"), Time=HOURS.strftime("%H:%M:%S"))
    assert np.array_equal(series(split).time, HOURS)
    assert set(np.diff(series(split.drop(columns="Date")).time)) == {3600}


def test_a_change_to_summer_time_is_no_gap():
    stamps = pd.date_range("2024-03-31 01:30", periods=60, freq="min", tz="Europe/Berlin")
    for column in (stamps, stamps.astype(str)):
        dataset = dataset_from_frame(table(time=column))
        assert dataset.data.breaks == () and "UTC" in dataset.warnings[0]


def test_ambiguous_dates_are_named():
    stamps = pd.date_range("2024-03-01", periods=60, freq="h")
    frame = table(date=stamps.strftime("%m/%d/%Y %H:%M"))
    dataset = dataset_from_frame(frame)
    assert np.array_equal(dataset.data.time, stamps)
    assert "'03/01/2024 00:00' are ambiguous" in dataset.warnings[0]
    assert not dataset_from_frame(frame, day_first=False).warnings
    assert series(frame, day_first=True).breaks == (24, 48)
    with pytest.raises(InputError, match="day_first"):
        series(table(2, date=["01/02/2024", "02/01/2024"]))
    with pytest.raises(InputError, match="not a time"):
        series(table(date=HOURS.strftime("%d/%m/%Y %H:%M")), day_first=False)


def test_a_name_alone_does_not_make_a_column_time():
    rng = np.random.default_rng(1)
    frame = table(T=rng.normal(20, 1, 60).round(1), time=rng.exponential(size=60))
    assert series(frame).names == ("T", "time", "a", "b")
    assert series(table(t=np.arange(60) / 10)).names == ("a", "b")
    assert series(table(t=np.arange(60)), time_column="none").names == ("t", "a", "b")


def test_a_gap_breaks_the_series_and_jitter_does_not():
    steps = np.ones(60)
    steps[[10, 20]], steps[40] = 2, 30
    found = series(table(time=steps.cumsum()))
    assert found.breaks == (40,) and 40 not in found.usable_rows(1)


@pytest.mark.parametrize("seed", range(2))
def test_shuffled_rows_of_interleaved_recordings_come_back_in_order(seed):
    lengths = [25, 15, 20]
    frame = table(trial=np.repeat(list("xyz"), lengths), time=np.r_[0:25, 0:15, 0:20], y=0)
    frame["y"] = (frame["a"] > 0).astype(int)
    shuffled = frame.sample(frac=1, random_state=seed)
    dataset = dataset_from_frame(shuffled, id_column="trial", label_column="y")
    found = dataset.data
    assert np.array_equal(found.values, shuffled[["a", "b"]].to_numpy()[found.source_rows])
    assert np.array_equal(dataset.truth.regimes, found.values[:, 0] > 0)
    for trial, rows in frame.groupby("trial"):
        assert np.array_equal(found.values[found.recording == trial], rows[["a", "b"]])
    usable = found.usable_rows(2)
    assert len(usable) == 60 - 3 * 2
    assert (found.recording[usable] == found.recording[usable - 2]).all()


def test_trials_without_an_id_are_not_shuffled_together():
    dataset = dataset_from_frame(table(time=np.tile(np.arange(20), 3)))
    assert dataset.data.source_rows is None and dataset.data.breaks == (20, 40)
    assert "goes back" in dataset.warnings[0]


def test_newest_first():
    assert series(table(time=HOURS[::-1])).source_rows.tolist() == list(range(59, -1, -1))


def test_labels_as_text_with_blanks_and_a_slip():
    labels = ["Normal"] * 20 + ["normal "] * 10 + [None] + ["fault"] * 28 + ["fualt"]
    dataset = dataset_from_frame(table(state=labels), label_column="STATE")
    assert dataset.truth.regimes.tolist() == [0] * 30 + [-1] + [1] * 28 + [2]
    assert "'fualt'" in dataset.warnings[0]


def test_columns_that_are_no_variables_are_named():
    frame = table(index=np.arange(60), site="north", spare=np.nan, on=np.arange(60) % 2 == 0)
    frame.loc[3, "a"] = np.inf
    before = frame.copy()
    dataset = dataset_from_frame(frame)
    assert dataset.data.names == ("on", "a", "b") and np.isnan(dataset.data.values[3, 1])
    said = " ".join(dataset.notes + dataset.warnings)
    assert all(word in said for word in ("'index'", "'site'", "'spare'", "infinite"))
    pd.testing.assert_frame_equal(frame, before)


def test_text_among_numbers_is_named_with_its_row():
    frame = table().astype(object)
    frame.loc[6, "b"] = "ERR"
    with pytest.raises(InputError, match="'b' holds the text 'ERR' in data row 7"):
        series(frame)
    assert series(frame, exclude=["b"]).names == ("a",)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": ["c"]}, "'c', which is not among: a, b"),
        ({"exclude": ["a", "b"]}, "No column"),
        ({"label_column": "a", "id_column": "a"}, "both"),
        ({"label_column": "a", "columns": ["a", "b"]}, "both"),
    ],
)
def test_wrong_choices_of_columns(options, cause):
    with pytest.raises(InputError, match=cause):
        series(table(), **options)


def test_arrow_types_periods_and_cells_that_hold_lists():
    frame = table(when=HOURS, count=np.arange(60) % 7, word=["on", "off"] * 30)
    arrow = series(frame.convert_dtypes(dtype_backend="pyarrow"))
    assert np.array_equal(arrow.values, series(frame).values) and np.array_equal(arrow.time, HOURS)
    weeks = pd.period_range("2024-01-01", periods=60, freq="W")
    assert np.array_equal(series(table(tags=[[1]] * 60).set_index(weeks)).time, weeks.start_time)
