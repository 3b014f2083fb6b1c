"""A simulated plant, as its logger wrote it, through fit, save, label and monitor."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli import InputError, discover, load_result
from fantom_cli.cli import main
from fantom_cli.pipeline.user_terms import Recording, held_value, simulated_frame

VERDICTS = ["surprise", "unfamiliar", "suspect"]


def plant(rows, seed, step="min"):
    rng = np.random.default_rng(seed)
    noise = lfilter([1], [1, -0.6], rng.normal(size=(5, rows)))
    is_open = rng.random(rows) < 0.5
    flow = 20 + 3 * np.roll(is_open, 2) + noise[0]
    frame = pd.DataFrame({"time": pd.date_range("2024-03-04", periods=rows, freq=step)}).assign(
        valve=np.where(is_open, "open", "closed"),
        meter=flow.cumsum() % 5000,
        wind=10 * noise[1] % 360,
        heat=(40 + np.roll(noise[1], 1) + 0.5 * noise[2]).round(2),
        room=noise[3][np.arange(rows) // 4 * 4],
    )
    frame["heat_f"] = (1.8 * frame["heat"] + 32).round(2)
    return frame[(rng.random(rows) > 0.05) | (frame.index < 10)].reset_index(drop=True)


def links(result):
    edges = result.edges.query("cause != effect")
    return set(zip(edges["cause"], edges["effect"], edges["lag_time"], strict=True))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return discover(plant(700, 0), n_regimes=1).save(tmp_path_factory.mktemp("plant") / "run")


@pytest.fixture(scope="module")
def fitted(folder):
    return load_result(folder)


def test_the_fit_has_the_true_links_and_the_rows_of_the_input(fitted):
    assert links(fitted) >= {("valve", "meter", 120), ("wind", "heat", 60)}
    assert {link[:2] for link in links(fitted)} == {("valve", "meter"), ("wind", "heat")}
    assert np.array_equal(fitted.regimes["time"], plant(700, 0)["time"])
    assert fitted.with_threshold(0).edges.eval("lag_time == 60 * lag").all()
    assert fitted.segments["end_row"].tolist() == [len(plant(700, 0)) - 1]


def test_a_rival_gets_the_same_columns():
    frame = plant(700, 0)
    result = discover(frame, "varlingam", max_lag=2)
    assert ("valve", "meter", 120) in links(result) and "heat_f" not in {*result.scores["effect"]}
    assert len(result.regimes) == len(frame)


def test_an_onset_counts_the_rows_of_the_input():
    frame = plant(500, 0)[["time", "heat"]].assign(late=lambda rows: rows.index >= 300)
    frame["heat"] += 9 * frame["late"]
    result = discover(frame[::-1], label_column="late", known_regimes=True)
    first = result.tables["changes"].iloc[0]
    assert abs(first["onset_row"] - (len(frame) - 301)) <= 1
    assert first["onset_time"] == result.regimes["time"][first["onset_row"]]


def test_the_monitor_reads_new_rows_as_the_fit_did_and_never_looks_ahead(fitted):
    today = plant(300, 1)
    today.loc[40, ["heat", "valve"]] = -9999, "unavailable"
    today.loc[200:, "meter"] += 12 * np.arange(len(today) - 200)
    rows = fitted.label(today).regimes
    assert len(rows) == len(today) and rows["unfamiliar"][:200].mean() < 0.02
    assert not rows["unfamiliar"][40] and rows["suspect"][200:220].mode()[0] == "meter"
    assert rows[VERDICTS][:25].equals(fitted.label(today[:25]).regimes[VERDICTS])


def test_the_command_reads_new_rows_as_the_fit_did(
    fitted, folder, tmp_path, monkeypatch, no_reports
):
    monkeypatch.chdir(tmp_path)
    plant(100, 1).to_csv("today.csv", index=False)
    command = ["dataset=file", "dataset.path=today.csv", f"model={folder}", "tracking=none"]
    assert main([*command, "hydra.run.dir=out"]) == 0
    surprise = fitted.label(plant(100, 1)).regimes["surprise"]
    assert np.allclose(load_result("out").regimes["surprise"], surprise, equal_nan=True)
    assert main([*command, "dataset.totals=[]"]) == 1


def test_faster_rows_are_thinned_and_slower_ones_refused(fitted):
    today = plant(100, 1)
    between = today.assign(time=today["time"] + pd.Timedelta("30s"), heat=0.0)
    faster = fitted.label(pd.concat([today, between]))
    assert faster.regimes[VERDICTS][: len(today)].equals(fitted.label(today).regimes[VERDICTS])
    for step in ("5min", "40s"):
        with pytest.raises(InputError, match=f"every 1min.* every {step}"):
            fitted.label(plant(100, 1, step))
    with pytest.raises(InputError, match="max_lag cannot change a saved model"):
        fitted.label(today, max_lag=2)


def test_resampling_and_stated_codes_are_remembered():
    frame = plant(900, 0, "10s")[["time", "heat"]]
    frame.loc[::50, "heat"] = 7.0
    result = discover(frame, resample="1min", missing=[7], n_regimes=1)
    assert np.array_equal(result.label(frame).series.values, result.series.values)
    with pytest.raises(InputError, match=r"resample is 2min.*1min"):
        result.label(frame, resample="2min")


def test_a_new_subject_is_measured_from_its_own_mean_so_far():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"who": np.repeat(range(9), 60), "x": rng.normal(size=540)})
    frame["x"] += 10 * frame["who"]
    result = discover(frame[:480], id_column="who")
    assert result.metrics["n_regimes"] == 1
    assert result.label(frame[420:]).regimes["unfamiliar"].mean() < 0.05


def test_held_values_come_back_as_the_user_wrote_them(fitted):
    today = plant(300, 1)[::-1]
    recording = Recording(fitted, today, {})
    unmoved, names = 0 * recording.series.values, recording.series.names
    assert names == ("valve", "meter", "wind", "heat", "room")
    back = recording.moved(pd.DataFrame(unmoved, columns=names))
    pd.testing.assert_frame_equal(back, today.drop(columns="time"), check_dtype=False)

    moved = recording.moved(pd.DataFrame(np.add(unmoved, [0.9, 1, 20, 1, 1]), columns=names))[::-1]
    change = moved.drop(columns="valve") - today
    assert set(moved["valve"]) == {"open"} and moved["wind"].between(0, 360).all()
    assert np.allclose(change["meter"][:10], range(10)) and np.allclose(change["room"], 1)
    assert np.allclose(change["heat_f"], 1.8, atol=0.01)

    drawn = simulated_frame(fitted, pd.DataFrame([[0.2, 20, -10, 100, 0]] * 3, columns=names))
    assert drawn.iloc[2].tolist() == ["closed", 60, 350, 100, 0, pytest.approx(212, abs=0.1)]


def test_a_value_to_hold_is_given_in_the_users_terms(fitted):
    assert held_value(fitted, "valve", "OPEN") == 1 and held_value(fitted, "heat", 3) == 3
    assert held_value(fitted, "wind", 10) - held_value(fitted, "wind", 350) == 20
    today = plant(100, 1)
    recording = Recording(fitted, today, {})
    along = recording.held("valve", today["valve"])
    assert np.array_equal(along[recording.rows], today["valve"] == "open")
    for name, value in [("valve", "ajar"), ("heat", "hot"), ("heat", [1, 2]), ("heat_f", 1)]:
        with pytest.raises(InputError, match=name):
            fitted.simulate(3, do={name: value})


def test_a_word_that_the_fit_never_saw_is_given_no_meaning(fitted):
    today = plant(100, 1)
    strange, empty = (
        today.assign(valve=today["valve"].mask(today.index >= 90, w)) for w in ("ajar", None)
    )
    labelled = fitted.label(strange)
    assert any("never saw" in warning for warning in labelled.warnings)
    suspects = labelled.regimes["suspect"]
    assert suspects.tolist() == np.where(strange["valve"] == "ajar", "valve", "").tolist()
    for ask in (
        lambda rows: fitted.counterfactual(rows, do={"heat": 40}),
        lambda rows: fitted.innovations(rows),
        lambda rows: fitted.forecast(rows, 3),
    ):
        with pytest.raises(
            InputError, match=r"'valve' .* never saw, first in row 90.*closed, open"
        ):
            ask(strange)
        assert len(ask(empty))
    with pytest.raises(InputError, match="one of closed, open, but is 'ajar'"):
        fitted.counterfactual(today, do={"valve": strange["valve"]})


def test_a_series_is_matched_by_its_index_and_a_start_looks_forward_in_time(fitted):
    today = plant(100, 1)
    newest_first, heat = today[::-1], today["heat"] + 0.5
    found = fitted.counterfactual(
        newest_first, do={"heat": heat.sample(frac=1, random_state=0)}, start=30
    )
    np.testing.assert_allclose(found["heat"][:31], heat[::-1][:31])
    assert found["heat"][31:].equals(newest_first["heat"][31:])
    for rows, do, words in [
        (today, {"heat": heat[1:]}, "index is not the frame's"),
        (today, {"heat": [[1], [1, 2]]}, "must be a number"),
        (today.drop(columns="room"), {"room": 0}, "lacks room"),
    ]:
        with pytest.raises(InputError, match=words):
            fitted.counterfactual(rows, do=do)


def test_numbered_columns_are_taken_by_their_numbers():
    frame = plant(500, 0)[["time", "valve", "meter", "heat"]].set_axis([7, 2, 1, 0], axis=1)
    result = discover(frame, n_regimes=1, time_column=7, inputs=[2], exclude=0, totals=[1])
    assert result.variables == ("2", "1") and ("2", "1", 120) in links(result)
    assert result.effect(2, 1, steps=2)["effect"][2] == pytest.approx(3, abs=0.3)
    assert result.response(np.int64(2), 1)["effect"].diff()[1] == pytest.approx(3, abs=0.6)
    assert result.simulate(3, do={2: "open"})["2"].tolist() == ["open"] * 3
    opened = result.counterfactual(frame, do={2: "open"})
    assert list(opened) == list(result.innovations(frame)) == [2, 1] and {*opened[2]} == {"open"}
    assert len(result.label(frame, time_column=7).regimes) == len(frame)
    assert list(result.forecast(frame[:50], frame[50:55])) == ["1", "1_low", "1_high"]
    to_come = frame[50:55].replace("open", "ajar")
    with pytest.raises(InputError, match="'2' holds a word that the fit never saw"):
        result.forecast(frame[:50], to_come)
