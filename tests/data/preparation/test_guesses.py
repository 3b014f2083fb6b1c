"""Each guess fires on its kind, and not on the near misses. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli.core.errors import InputError
from fantom_cli.data.frame import dataset_from_frame
from fantom_cli.data.preparation.guess import Kinds
from fantom_cli.data.preparation.model import Preparation

N = 1000
ROWS = np.arange(N)
MINUTES = pd.date_range("2024-03-04", periods=N, freq="min")
KINDS = ("totals", "angles", "states", "derived", "held", "baselines", "on_change")


def noise(seed, memory=0.8):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=N))


def uniform(seed):
    return np.random.default_rng(seed).random(N)


def read(frame, kinds=None, **options):
    """The series that a method gets, the preparation, and the columns of each kind that has any."""
    dataset = dataset_from_frame(pd.DataFrame(frame), how=Kinds(**kinds or {}), **options)
    how = Preparation.from_arrays(dataset.preparation)
    found = {kind: list(getattr(how, kind)) for kind in KINDS if getattr(how, kind)}
    assert all(f"{name!r}" in " ".join(dataset.notes) for names in found.values() for name in names)
    return dataset.on_grid().data, how, found


def since_restart(rate, every):
    return pd.Series(rate).groupby(ROWS // every).cumsum()


RATE = 20 + 2 * noise(0)
TOTALS = {
    "a meter": (1e6 + RATE.cumsum(), RATE),
    "a meter without memory": ((20 + 2 * noise(0, 0)).cumsum(), 20 + 2 * noise(0, 0)),
    "a daily reset": (since_restart(RATE, 24), RATE),
    "an overflow": (RATE.cumsum() % 4096, RATE),
    "a rain gauge": ((uniform(0) < 0.1).cumsum() * 0.2, (uniform(0) < 0.1) * 0.2),
    "a meter that drops out": (np.where(ROWS % 301 == 99, 0, 100 + RATE.cumsum()), RATE),
}


@pytest.mark.parametrize("case", TOTALS)
def test_a_total_becomes_its_rate(case):
    total, rate = TOTALS[case]
    series, _, found = read({"x": total, "y": noise(1)})
    known = np.isfinite(series.values[:, 0])
    assert found == {"totals": ["x"]} and known.mean() > 0.95
    assert np.allclose(series.values[known, 0], rate[known])


def test_a_steady_counter_beside_a_clock_and_a_held_meter_are_totals():
    counts = np.random.default_rng(0).poisson(1000, N).cumsum()
    series, _, found = read({"time": MINUTES, "x": counts, "y": RATE.cumsum()[ROWS // 5 * 5]})
    assert found == {"totals": ["x", "y"], "held": ["y"]}
    assert np.allclose(series.values[5::5, 1], RATE[1:-4].reshape(-1, 5).mean(axis=1))


def test_a_total_that_is_read_at_uneven_times_is_a_rate_by_time():
    seconds = 60 * ROWS + 20 * uniform(2)
    total = (RATE * np.diff(seconds, prepend=0) / 60).cumsum()
    series = read({"time": seconds, "x": total})[0]
    assert series.n_rows == N and np.allclose(series.values[1:, 0], RATE[1:], rtol=0.02)


ANGLES = {
    "round north": (10 * noise(0), 360, 0),
    "noisy, round north": (30 * noise(0, 0), 360, 0),
    "round south, from -180": (180 + 10 * noise(0), 360, -180),
    "radians": (np.pi + 0.2 * noise(0), 2 * np.pi, -np.pi),
}


@pytest.mark.parametrize("case", ANGLES)
def test_an_angle_loses_its_jumps(case):
    true, turn, low = ANGLES[case]
    series, _, found = read({"x": (true - low) % turn + low})
    assert found == {"angles": ["x"]}
    assert np.allclose(np.diff(series.values[:, 0]), np.diff(true))


SHIFTS = 12 * noise(0, 0)
BEARING = SHIFTS.cumsum()
ROUND = {
    "a shaft": ((3 + 5 * noise(0, 0)).cumsum(), noise(1), True),
    "a ship's heading, beside its rudder": (BEARING, SHIFTS + 4 * noise(1, 0), True),
    "the wind, beside its push": (BEARING, np.cos(np.radians(BEARING)) + noise(1, 0) / 5, False),
    "the wind alone": (BEARING, noise(1), False),
}


@pytest.mark.parametrize("case", ROUND)
def test_an_angle_that_goes_round_reads_the_same_on_any_stretch(case):
    true, other, by_speed = ROUND[case]
    series, how, found = read(frame := pd.DataFrame({"x": true % 360, "y": other}))
    assert found == {"angles": ["x"]} | ({"totals": ["x"]} if by_speed else {})
    steps = series.values[1:, 0] if by_speed else np.diff(series.values[:, 0])
    known = np.isfinite(steps)
    assert known.mean() > 0.9 and np.allclose(steps[known], np.diff(true)[known])
    later = dataset_from_frame(frame[600:], how=how).data
    assert np.allclose(later.values[1:], series.values[601:], equal_nan=True)


ON = np.repeat(uniform(0)[: N // 10] < 0.5, 10)
LOOK_ALIKES = {
    "a tank that is emptied": (25 * uniform(0)).cumsum() % 300,
    "a dose that is raised": (uniform(0) < 0.06).cumsum() * 50.0,
    "a load of 0 or 350 W": np.where(
        ON, 352 + 3 * noise(0, 0).clip(-2.5, 2.5), np.abs(noise(0, 0))
    ),
}


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_a_column_that_others_follow_as_written_stays_so_and_is_named(case):
    column = LOOK_ALIKES[case]
    assert read({"x": column, "y": noise(1)})[2]
    frame = pd.DataFrame({"x": column, "y": np.roll(column, 1) / 30 + noise(1, 0)})
    dataset = dataset_from_frame(frame, how=Kinds())
    assert np.array_equal(dataset.data.values, frame) and "as written: 'x'" in dataset.notes[-1]


BESIDE_A_METER = {
    "its rate's slow effect": lfilter([0, 0.1], [1, -0.9], RATE - 20) + noise(1, 0) / 10,
    "its rate's late effect": np.roll(RATE, 10) + noise(1, 0),
    "a trend": ROWS / 10 + noise(1, 0),
    "a random walk in noise": noise(1, 1) + 3 * noise(2, 0),
    "a shift's hours": 3.0 * (ROWS % 24 > 8) + noise(1, 0) / 3,
}


@pytest.mark.parametrize("meter", ["a meter", "a daily reset"])
@pytest.mark.parametrize("case", BESIDE_A_METER)
def test_a_total_stays_one_beside_what_merely_goes_with_it(meter, case):
    assert read({"x": TOTALS[meter][0], "y": BESIDE_A_METER[case]})[2] == {"totals": ["x"]}


@pytest.mark.parametrize("seed", range(4))
def test_the_column_that_an_identity_sets_aside_is_the_idle_one_in_any_order_and_units(seed):
    rng, parts = np.random.default_rng(seed), np.exp([noise(k) / 5 for k in range(3)])
    frame = pd.DataFrame(dict(zip("pqr", parts / parts.sum(0), strict=True)))
    frame = frame.assign(all=noise(3) + noise(4), north=noise(3), south=noise(4))
    frame["price"] = np.roll(30 * frame["r"] + frame["south"], 1) + noise(5, 0)
    shuffled = frame[rng.permutation(frame.columns)] * 10.0 ** rng.integers(-3, 4, 7)
    assert {*read(shuffled)[1].derived} == {"all", "q"}


STEPS = np.repeat(uniform(0), 20)[:N]
NEAR_MISSES = {
    "a trend in noise": 0.05 * ROWS + noise(0),
    "a trend that never falls": 6.0 * ROWS + noise(0),
    "a random walk that drifts up": (0.8 + noise(0, 0)).cumsum(),
    "a setting that is raised a few times": ROWS // 150 * 10.0,
    "the hour of the day": ROWS % 24,
    "draws from 0 to 360": 360 * uniform(0),
    "a level between 0 and 360": np.interp(noise(0), [noise(0).min(), noise(0).max()], [0, 360]),
    "off at 5 and on at 355": np.where(noise(0) > 0, 355, 5) + noise(1, 0).clip(-4, 4),
    "draws within pi": noise(0, 0).clip(-3.1, 3.1),
    "a coarse, slow sensor": (0.1 * noise(0, 0.99)).round(1),
    "a whole-number sensor on slow ramps": (np.abs(ROWS % 700 - 350) / 5).round(),
    "a setting that steps": np.repeat(uniform(0), 15 + (45 * uniform(1)).astype(int))[:N],
    "sunshine": np.maximum(0, np.sin(ROWS / 4)) * (1 + uniform(0)),
    "a triangle wave": np.abs(ROWS % 40 - 20),
    "a close follower": noise(9) + 0.005 * noise(0),
    "a rounded close follower": (noise(9) + 0.05 * noise(0, 0)).round(1),
}


@pytest.mark.parametrize("case", NEAR_MISSES)
def test_a_near_miss_stays_as_it_is(case):
    frame = {"y": noise(9), "x": NEAR_MISSES[case]}
    series, _, found = read(frame, columns=["y", "x"], time_column="none")
    assert not found and np.array_equal(series.values[:, 1], frame["x"])


def test_a_held_sensor_is_told_from_an_input_that_steps_as_evenly():
    def effect(cause):
        return lfilter([0, 1], [1, -0.5], cause) + 0.1 * noise(1, 0)

    assert not read({"x": STEPS, "y": effect(STEPS)})[2]
    series, _, found = read({"x": noise(0)[ROWS // 5 * 5], "y": effect(noise(0))})
    assert found == {"held": ["x"]}
    assert np.array_equal(np.isfinite(series.values[:, 0]), ROWS % 5 == 0)


def test_values_held_at_random_or_interpolated_keep_their_real_readings():
    real = (uniform(3) < 0.25) | (ROWS == 0)
    held = pd.Series(noise(0)).where(real).ffill()
    lines = np.interp(ROWS, ROWS[::9], noise(1)[::9]).round(3)
    series, _, found = read({"x": held, "y": lines})
    assert found == {"held": ["x", "y"]} and np.array_equal(np.isfinite(series.values[:, 0]), real)
    assert np.array_equal(np.isfinite(series.values[20:, 1]), ROWS[20:] % 9 == 0)


@pytest.mark.parametrize("digits", [1, 3, 12])
def test_a_copy_and_a_sum_are_derived_however_they_are_rounded(digits):
    a, b, c = 20 + noise(0), noise(1), 50 * noise(2)
    frame = pd.DataFrame({"a": a, "b": b, "f": 1.8 * a + 32, "c": c, "sum": a + b + c})
    derived = read(frame.round(digits))[1].derived
    assert list(derived) == ["f", "sum"]
    assert derived["f"].weights == pytest.approx({"a": 1.8}, abs=0.01)
    assert derived["sum"].weights == pytest.approx(dict.fromkeys("abc", 1), abs=0.01)


def test_switches_that_mostly_agree_are_not_derived():
    on = noise(0) > 0
    assert not read({"heater": on, "lamp": on ^ (uniform(0) < 0.005)})[2]


def test_words_are_states_but_remarks_and_identifiers_are_not():
    mode = (3 * uniform(0)).astype(int)
    frame = {
        "valve": np.where(noise(0) > 0, "Open", "closed"),
        "mode": np.array(["eco", "normal", "boost"])[mode],
        "power": mode + 0.3 * noise(1),
        "remark": [f"seen {row}" for row in ROWS],
        "site": np.array(list("ABCD"))[ROWS // 250],
        "operator_id": np.array(list("ABC"))[mode],
    }
    series, how, _ = read(frame)
    assert series.names == ("valve", "mode", "power")
    assert how.states["valve"].words == ("closed", "Open")
    assert np.array_equal(series.values[:, :2].T, [noise(0) > 0, mode])


def test_a_zero_is_kept_where_another_column_answers_to_it():
    volts = np.where(uniform(0) < 0.02, 0, 230 + noise(0))
    answer = lfilter([0, 0, 0.03], [1, -0.7], volts - 230) + noise(1)
    assert np.array_equal(read({"x": volts, "y": answer})[0].values[:, 0], volts)
    assert np.array_equal(np.isnan(read({"x": volts, "y": noise(1)})[0].values[:, 0]), volts == 0)


def test_subjects_lose_their_baselines_but_one_odd_recording_keeps_its_level():
    subject = ROWS // 100
    series, _, found = read(
        {"id": subject, "x": noise(0) + 5 * noise(1, 0)[subject]}, id_column="id"
    )
    assert found == {"baselines": ["x"]} and np.ptp(series.values.reshape(10, -1).mean(1)) < 1e-9
    assert not read({"id": subject, "x": noise(0) + 9 * (subject == 3)}, id_column="id")[2]


@pytest.mark.parametrize(
    "kept", [uniform(0) < 0.8, (ROWS < 300) | (ROWS % 3 == 0), (ROWS > 900) | (ROWS % 4 == 0)]
)
def test_absent_rows_are_empty_rows(kept):
    kept = kept | (ROWS == 0) | (ROWS == N - 1)
    time = MINUTES + pd.to_timedelta(6 * uniform(1), unit="s")
    series = read(pd.DataFrame({"time": time, "x": noise(0)})[kept])[0]
    assert np.array_equal(series.values[:, 0], np.where(kept, noise(0), np.nan), equal_nan=True)


@pytest.mark.parametrize(
    "time",
    [
        MINUTES + pd.to_timedelta(40 * uniform(1), unit="s"),
        (MINUTES[0] + pd.to_timedelta(1.05 * ROWS, unit="s")).floor("s"),
        pd.date_range("1930", periods=N, freq="MS"),
        pd.bdate_range("2020", periods=N),
    ],
)
def test_jitter_months_and_weekends_are_no_lost_rows(time):
    series = read({"time": time, "x": noise(0)})[0]
    assert series.n_rows == N and not series.breaks


def test_an_event_log_gives_the_table_that_it_was_made_from():
    wide = pd.DataFrame({"door": noise(0, 0.95) > 0, "warmth": (0.1 * noise(1)).round(1)})
    wide["flow"] = noise(2)
    entries = wide.astype(object).assign(door=np.where(wide["door"], "on", "off"))
    entries.loc[500:503] = "unavailable"
    log = entries.where(entries != entries.shift()).assign(at=MINUTES).melt("at").dropna()
    log["at"] += pd.to_timedelta(np.random.default_rng(0).uniform(-3, 3, len(log)), unit="s")
    series, _, found = read(log.rename(columns={"variable": "entity_id", "value": "state"}))
    assert found == {"states": ["door"], "on_change": ["door", "warmth"]}
    expected = wide.astype(float).mask(entries == "unavailable")
    assert np.array_equal(series.time, MINUTES)
    assert np.allclose(series.values, expected, equal_nan=True)


def test_a_coarse_sensor_with_lost_readings_is_not_logged_on_change():
    coarse = np.where(uniform(0) < 0.3, np.nan, noise(0).round())
    assert not read({"time": MINUTES, "x": coarse, "y": noise(1)})[2]


def test_the_settings_replace_the_guesses():
    frame = {"meter": RATE.cumsum(), "wind": 10 * noise(1) % 360, "net": noise(2).cumsum()}
    frame |= {"copy": 2 * frame["net"], "door": np.where(noise(3) > 0, "on", "off")}
    assert not read(frame, dict.fromkeys(KINDS[:-1], ()))[2]
    series, _, found = read(frame, {"totals": ["NET"], "angles": [], "derived": ["wind"]})
    assert found == {"totals": ["net"], "states": ["door"], "derived": ["wind"]}
    assert np.allclose(series.values[1:, 2], noise(2)[1:])
    for kinds, cause in [
        ({"totals": ["nope"]}, "dataset.totals names 'nope'"),
        ({"totals": ["net"], "angles": ["net"]}, "both"),
        ({"states": ["net"]}, "1,000 different values"),
        ({"baselines": ["net"]}, "id_column"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(frame, kinds)
