"""Stamps are written from a known time, which the reader must give back."""

import numpy as np
import pandas as pd
import pytest

from fantom_cli.core.errors import InputError
from fantom_cli.data.frame import dataset_from_frame

N = 120
ROWS = np.arange(N)


def read(options=None, **columns):
    frame = pd.DataFrame(columns)
    frame["a"] = np.random.default_rng(0).normal(size=len(frame))
    return dataset_from_frame(frame, **options or {})


def stamps(start, step, **options):
    return pd.date_range(start, periods=N, freq=step, **options)


def assert_in_order(dataset, names=("a",)):
    assert dataset.data.names == names and dataset.data.source_rows is None
    assert dataset.data.breaks == ()


@pytest.mark.parametrize(
    ("start", "step", "spelling"),
    [
        ("2023-01-01", "D", "%y-%m-%d"),
        ("2023-01-01", "h", "%y/%m/%d %H:%M"),
        ("2023-01-05", "D", "%y-%b-%d"),
        ("2023-01-05", "D", "%d-%b-%y"),
        ("2001-01-01", "MS", "%b-%y"),
        ("1995-01-01", "MS", "%y-%b"),
        ("1995-01-01", "MS", "%m/%y"),
        ("1995-01-01", "MS", "%B %Y"),
        ("1995-01-01", "MS", "%m/%d/%Y"),
        ("1995-01-01", "MS", "%YM%m"),
        ("1955-01-03", "8W-MON", "%m/%d/%y"),
        ("2020-11-02", "W-MON", "%G-W%V"),
        ("2023-03-01", "h", "%a %b %d %H:%M:%S %Y"),
        ("2023-03-01", "h", "%a, %d %b %Y %H:%M:%S GMT"),
        ("2023-03-01", "h", "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Time)"),
        ("2023-03-11", "h", "[%d/%b/%Y:%H:%M:%S +0000]"),
        ("2023-03-11", "h", "%d.%m.%Y %H.%M.%S"),
        ("2023-03-11", "h", "%H:%M %d/%m/%Y"),
        ("2023-03-01", "h", "%Y-%m-%d_%H-%M"),
        ("2023-03-01", "h", "%Y-%m-%d %H"),
        ("2004-02-12 10:32:39", "10min", "%Y.%m.%d.%H.%M.%S"),
        ("2004-02-12 10:32:39", "10min", "%Y-%m-%d-%H-%M-%S"),
        ("2004-02-12 10:32:39", "10min", "%Y_%m_%d_%H_%M_%S"),
        ("2004-02-12 10:32:39", "10min", "%Y%m%d-%H%M%S"),
        ("2004-02-12 10:32:39", "10min", "%Y:%m:%d %H:%M:%S"),
        ("2004-02-13 10:32:00", "10min", "%d.%m.%Y.%H.%M"),
        ("2023-03-01", "h", "%Y%m%dT%H%M%SZ"),
        ("2023-03-01", "h", "%Y年%m月%d日 %H:%M"),
        ("2023-03-01", "250ms", "%Y/%m/%d %H:%M:%S.%f"),
        ("2023-03-01 14:00", "30min", "%Y-%m-%d %I:%M"),
        ("2023-03-11 08:00", "30min", "%d.%m.%Y %I:%M"),
    ],
)
def test_a_spelling_gives_the_true_time_guessed_or_stated(start, step, spelling):
    true = stamps(start, step)
    dataset = read(when=true.strftime(spelling))
    assert_in_order(dataset)
    assert np.array_equal(dataset.data.time, true)
    if not {"%I", "%G", "%z"} & {spelling[i : i + 2] for i in range(len(spelling))}:
        stated = read({"time_format": spelling}, when=true.strftime(spelling))
        assert np.array_equal(stated.data.time, true)


@pytest.mark.parametrize(
    ("start", "step", "spelling"),
    [
        ("2023-12-31 23:00", "min", "%b %d %H:%M:%S"),
        ("2023-12-01", "D", "%d %b"),
        ("2022-12-01", "D", "%d.%m."),
        ("2023-12-29", "h", "%m/%d %H:%M"),
        ("2023-01-01 08:00", "17min", "%I:%M"),
        ("2023-01-01 08:00", "17min", "%I:%M:%S"),
        ("2023-01-01 08:00", "6h", "%H:%M"),
        ("2023-01-01 08:00", "17min", "%I:%M %p"),
        ("2023-01-01", "47s", "%M:%S"),
        ("2023-01-01", "47100ms", "%M:%S.%f"),
    ],
)
def test_stamps_without_a_year_or_a_date_run_on_past_each_turn(start, step, spelling):
    true = stamps(start, step)
    for options in ({}, {"time_format": spelling}):
        dataset = read(options, when=true.strftime(spelling))
        assert_in_order(dataset)
        steps = np.diff(dataset.data.time)
        seconds = steps / np.timedelta64(1, "s") if steps.dtype.kind == "m" else steps
        assert np.allclose(seconds, (true[1] - true[0]).total_seconds())


@pytest.mark.parametrize(
    ("zone", "start"), [("Europe/Berlin", "2022-10-29"), ("America/New_York", "2022-11-05")]
)
def test_named_zones_across_the_change_of_the_clocks(zone, start):
    true = stamps(start, "30min", tz=zone)
    dataset = read(when=true.strftime("%Y-%m-%d %H:%M %Z"))
    assert_in_order(dataset)
    assert np.array_equal(dataset.data.time, true.tz_convert(None))


def test_the_end_of_a_day_durations_quarters_and_other_languages():
    true = stamps("2023-03-01 01:00", "h")
    ending = [f"{t - pd.Timedelta('1h'):%Y-%m-%d} {t.hour or 24:02}:00" for t in true]
    assert np.array_equal(read(when=ending).data.time, true)
    days, hours = zip(*map(str.split, ending), strict=True)
    assert np.array_equal(read(day=days, hour=hours).data.time, true)
    elapsed = pd.to_timedelta(ROWS, unit="h")
    for column in (
        map(str, elapsed.to_pytimedelta()),
        elapsed.astype(str),
        map("{}:00".format, ROWS),
    ):
        assert np.array_equal(read(when=list(column)).data.time, 3600 * ROWS)
    quarters = pd.period_range("1990", periods=N, freq="Q")
    assert np.array_equal(read(when=quarters).data.time, quarters.start_time)
    names = "Jan Feb März Apr Mai Juni Juli Aug Sept Okt Nov Dez".split()  # noqa: SIM905
    months = stamps("2001", "MS")
    german = [f"1. {names[month.month - 1]} {month.year}" for month in months]
    assert np.array_equal(read(when=german).data.time, months)


@pytest.mark.parametrize(
    ("step", "width"), [("MS", 6), ("D", 8), ("h", 10), ("30min", 12), ("s", 14)]
)
def test_dates_as_digits_with_a_start_and_an_end(step, width):
    true = pd.date_range("2021-01-01", periods=N + 1, freq=step)
    digits = true.strftime("%Y%m%d%H%M%S").str[:width].astype(int)
    dataset = read(begin=digits[:-1], end=digits[1:])
    assert_in_order(dataset)
    assert np.array_equal(dataset.data.time, true[:-1])


def test_a_date_in_several_columns():
    true = stamps("2021-12-30", "h")
    for columns in (
        {"YY": true.year, "MM": true.month, "DD": true.day, "hh": true.hour},
        {"Year": true.year, "DoY": true.day_of_year, "Hour": true.hour},
        {"date": true.strftime("%Y-%m-%d"), "hr": true.hour},
        {"date": true.strftime("%Y%m%d").astype(int), "at": 100 * true.hour},
    ):
        dataset = read(**columns)
        assert_in_order(dataset)
        assert np.array_equal(dataset.data.time, true)


@pytest.mark.parametrize(
    "counter",
    [
        ROWS + 1,
        ROWS / 4,
        (ROWS / 30).round(2),
        1299 + 100 * ROWS + np.random.default_rng(0).integers(-6, 7, N),
        np.delete(np.arange(N + 15), np.arange(5, 110, 7)),
        1.7e9 + 60 * ROWS,
        ROWS // 4,
    ],
)
def test_a_counter_is_known_by_its_values(counter):
    assert np.array_equal(read(кадр=counter).data.time, counter)
    beside = read(when=stamps("2023", "h"), кадр=counter)
    assert beside.data.names == ("a",) and "'кадр', which counts" in " ".join(beside.notes)
    assert read({"columns": ["кадр", "a"]}, кадр=counter).data.names == ("кадр", "a")


def test_what_only_rises_or_falls_is_a_variable():
    noise = np.random.default_rng(1).normal(size=N)
    flow = 20 + np.convolve(noise, np.ones(5) / 3, "same")
    columns = {
        "meter": flow.cumsum(),
        "T": 90 - 70 * np.exp(-ROWS / 50),
        "t": 90 - ROWS / 2,
        "TS": 90 - ROWS / 2 + noise / 20,
        "stage": ROWS // 30,
        "phase": ROWS % 24,
    }
    assert_in_order(read(**columns), (*columns, "a"))


def test_a_time_that_falls_is_sorted_only_where_it_is_a_date():
    for column in (1.7e9 - 60 * ROWS, 2020 - ROWS, stamps("2023", "h")[::-1].strftime("%H:%M")):
        assert read(time=column).data.source_rows.tolist() == ROWS[::-1].tolist()
    with pytest.raises(InputError, match=r"dataset\.time_column"):
        read(time=ROWS[::-1])
    assert read({"time_column": "time"}, time=ROWS[::-1]).data.source_rows[0] == N - 1
    numbered = read(Lfd=ROWS + 1, wann=stamps("2023", "h")[::-1])
    assert numbered.data.names == ("a",) and numbered.data.source_rows[0] == N - 1


def test_a_file_that_reads_two_ways_is_refused_with_the_setting():
    rng, days = np.random.default_rng(0), stamps("2023", "D")
    with pytest.raises(InputError, match=r"'made', 'sold'.*dataset\.time_column"):
        read(made=rng.permutation(days), sold=rng.permutation(days))
    events = pd.Timestamp("2023") + pd.to_timedelta(rng.uniform(0, 1e6, N), unit="s")
    with pytest.raises(InputError, match=r"dataset\.time_column"):
        read(timestamp=events)
    assert np.array_equal(
        read({"time_column": "when"}, when=events).data.time, events.sort_values()
    )
    with pytest.raises(InputError, match=r"dataset\.time_format"):
        read({"time_format": "%d|%m"}, when=days.astype(str))


def test_a_clock_with_jitter_that_is_set_back_is_not_shuffled():
    seconds = 60.0 * np.r_[0:300, 290:400] + np.random.default_rng(0).uniform(0, 5, 410)
    series = read(when=pd.Timestamp("2023") + pd.to_timedelta(seconds, unit="s")).data
    assert series.source_rows is None and series.breaks == (300,)


SPELLINGS = ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%y %H:%M", "%y-%m-%d %H:%M", "%b %d %H:%M"]


def decoys(rng):
    """Columns that look like time and are not."""
    day = pd.Timestamp("2024-01-01")
    due = day + pd.to_timedelta(rng.integers(0, rng.choice([30, 300, 3000]), N), unit="D")
    pace = rng.normal(330, 25, N).astype(int)
    found = {
        rng.choice(["T", "t", "ts", "step"]): 90
        - ROWS / 2
        + rng.normal(0, rng.choice([0, 0.1, 2]), N),
        "due": due.strftime(str(rng.choice(["%Y-%m-%d", "%d/%m/%y", "%b-%y"]))),
        "born": due.strftime("%Y%m%d").astype(int),
        "pace": [f"{seconds // 60}:{seconds % 60:02}" for seconds in pace],
        "bedtime": (day + pd.to_timedelta(rng.uniform(0, 24, N), unit="h")).strftime("%H:%M:%S"),
        "day": rng.integers(1, 32, N),
        "seconds": rng.exponential(5, N).round(1),
    }
    return {str(name): found[name] for name in rng.permutation(list(found))[: rng.integers(1, 4)]}


@pytest.mark.parametrize("seed", range(16))
def test_no_guess_changes_the_order_except_by_a_true_clock(seed):
    rng = np.random.default_rng(seed)
    frame, clock = pd.DataFrame(decoys(rng)), seed % 4
    start = pd.Timestamp("1960-01-01") + pd.Timedelta(days=int(rng.integers(25_000)))
    true = stamps(start, str(rng.choice(["7min", "h", "D"])))
    if clock:
        columns = [true.strftime(str(rng.choice(SPELLINGS))), 0.5 * ROWS]
        frame.insert(rng.integers(frame.shape[1] + 1), "wann", columns[clock == 1])
    frame["a"] = rng.normal(size=N)
    written = [ROWS, ROWS, ROWS, (rng.permutation(N), ROWS[::-1])[seed % 8 == 3]][clock]
    series = dataset_from_frame(frame.iloc[written]).data
    assert np.array_equal(series.values[:, -1], frame["a"])
