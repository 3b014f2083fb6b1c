import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.series import Series
from fantom_cli.pipeline.assemble import regime_tables
from fantom_cli.report.html import macros
from fantom_cli.report.story import tell
from fantom_cli.report.words import rounded, two_values
from tests.evaluation.builders import make_result, noise


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ((32.04, 30.11), ("32.0", "30.1")),
        ((101_325.2, 101_327.4), ("101,325.2", "101,327.4")),
        ((0.0649, 95.0), ("0.065", "95.000")),
        ((-1e-9, 1.5), ("0.0000", "1.5000")),
        ((0.0, 0.25), ("0", "0.250")),
        ((2e-9, 3.1e-9), ("2e-09", "3.1e-09")),
    ],
)
def test_two_values_show_their_difference(values, shown):
    assert two_values(*values) == shown


@pytest.mark.parametrize(
    ("value", "shown"), [(1191.4, "+1,191"), (-0.04221, "-0.0422"), (2.5, "+2.5"), (3e-7, "+3e-07")]
)
def test_a_size_has_three_digits_and_seldom_an_exponent(value, shown):
    assert rounded(value, "+") == shown


def test_a_figure_that_rounds_to_zero_has_no_sign():
    figure_of = macros("parts.html", {}).figure_of
    assert [figure_of(value, "{:,.0f}") for value in (-0.3, -0.7, 10)] == ["0", "-1", "10"]


def test_a_changed_memory_is_told_with_the_swings_that_it_caused():
    shocks = np.random.default_rng(0).normal(size=(2, 1000))
    calm, ringing = lfilter([1], [1, -0.2], shocks[0]), lfilter([1], [1, -0.9], shocks[1])
    text = told(np.r_[calm, ringing], np.repeat([0, 1], 1000), kind="memory")
    before, after = two_values(calm.std(), ringing.std())
    assert "the weight of its own past rose" in text
    assert f"its standard deviation grew from {before} to {after}." in text


def told(values, labels, kind="level", onset=None, counts=None, **series):
    """The headline for one variable whose first switch is to regime 1."""
    series = Series(np.asarray(values)[:, None], ("x",), **series)
    result = make_result(series, labels)
    result.regimes, result.segments = regime_tables(labels, np.ones(len(labels)), series)
    result.dataset = Dataset(series)
    result.run["config"] = {}
    line = {"regime": 1, "against": 0, "rank": 1, "variable": "x", "kind": kind, "cause": ""}
    line |= {"before": 1.0, "after": 9.0, "score": 5.0, "onset_row": onset or np.argmax(labels)}
    followers = pd.DataFrame(columns=["regime", "against", "variable", "follows", "delay"])
    result.tables = {"changes": pd.DataFrame([line]), "followers": followers}
    result.tables["regime_counts"] = counts
    return " ".join(tell(result))


NOISE, THERE_AND_BACK = np.random.default_rng(0).normal(size=900), np.repeat([0, 1, 0], 300)
FAULT = 1 + NOISE + 8 * THERE_AND_BACK
LAST = np.arange(900) >= 600


def test_the_headline_has_the_timelines_date_and_names_an_onset_that_differs():
    assert told(FAULT, THERE_AND_BACK, onset=270).startswith(
        "At row 300 the mechanism of x changed: its level rose from 1.00 to 9.00. That is the "
        "timeline's switch; the variable's own onset is at row 270."
    )
    assert "onset" not in told(FAULT, THERE_AND_BACK)


def test_seconds_since_1970_are_told_as_a_date():
    time = 1_700_000_000 + 60 * np.arange(900)
    assert told(FAULT, THERE_AND_BACK, time=time).startswith("At 2023-11-15 03:13:20 UTC the")


@pytest.mark.parametrize(
    ("slopes", "words"),
    [
        ((0, 4e-4), "its noise rose from 1.00 to 2.00, and it began to depend on y."),
        ((4e-4, 0), "its noise rose from 1.00 to 2.00, and it ceased to depend on y."),
        ((0, 0), "its noise rose from 1.00 to 2.00, and it came to depend on y in another way."),
        ((0, 0.5), "its response to one unit of y went from 0 to 0.500, and its noise rose"),
    ],
)
def test_a_slope_leads_the_headline_only_if_it_moves_the_variable(slopes, words):
    series = noise(600, "xy")
    result = make_result(series, THERE_AND_BACK[:600], config={})
    result.dataset = Dataset(series)
    lines = [(1, "link", "y", *slopes), (2, "noise", "", 1.0, 2.0)]
    changes = pd.DataFrame(lines, columns=["rank", "kind", "cause", "before", "after"])
    changes = changes.assign(regime=1, against=0, variable="x", score=1.0, onset_row=300)
    result.tables = {"changes": changes, "followers": changes.assign(follows="", delay=0)}
    assert f"x changed: {words}" in tell(result)[0]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (FAULT, "At row 600 the earlier regime returned."),
        (FAULT + 2 * LAST, "nearest to the earlier regime again, but x averages 2.9"),
        (FAULT + 2 * LAST * (NOISE - NOISE[LAST].mean()), "but the standard deviation of x is"),
    ],
)
def test_a_regime_has_returned_only_if_the_readings_have(values, words):
    text = told(values, THERE_AND_BACK)
    assert words in text and ("returned" in text) == ("returned" in words)


def test_a_healthy_recording_after_a_faulty_one_is_no_return():
    recording = np.where(LAST, "second", "first")
    assert "earlier regime" not in told(FAULT, THERE_AND_BACK, recording=recording, breaks=(600,))


@pytest.mark.parametrize(
    ("scores", "near", "others"),
    [
        ([0, 100, 95], 0, "3"),
        ([0, 100, 50], 1, "1"),
        ([0, 100, 50], 0, None),
        ([0, 50, 99], 0, None),
    ],
)
def test_the_headline_says_when_another_count_of_regimes_nearly_won(scores, near, others):
    counts = pd.DataFrame({"n_regimes": [1, 2, 3], "score": scores})
    counts = counts.assign(chosen=counts["n_regimes"] == 2, near=counts["n_regimes"] == near)
    text = told(FAULT, THERE_AND_BACK, counts=counts)
    assert ("near thing" in text) == bool(others)
    assert not others or f"{others} would fit about as well as 2." in text
