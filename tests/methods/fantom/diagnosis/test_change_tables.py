"""A simulated chain valve → flow → pressure, whose graph is given, with one planted change."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.diagnosis.changes import Structure, change_tables
from fantom_cli.methods.fantom.diagnosis.wander import Wander
from fantom_cli.methods.fantom.recording.excerpt import Parent

NAMES = ("valve", "flow", "pressure")
PARENTS = [[], [Parent(0, 1)], [Parent(1, 3)]]
USUAL = {"level": 0.0, "noise": 1.0, "link": 1.5, "memory": 0.5}


def chain(rows=1600, onset=800, seed=0, **changed):
    valve, shocks, pressure = np.random.default_rng(seed).normal(size=(3, rows))
    flow = np.zeros(rows)
    for t in range(1, rows):
        now = USUAL | changed if t >= onset else USUAL
        flow[t] = now["level"] + now["link"] * valve[t - 1] + now["memory"] * flow[t - 1]
        flow[t] += now["noise"] * shocks[t]
    pressure[3:] += flow[:-3]
    return np.column_stack([valve, 30 + 10 * flow, pressure])


def tables(values, switch=800, fitted=(True, True), **extras):
    structure = Structure([PARENTS] * 2, [[()] * 3] * 2, fitted, lambda *_: False)
    labels = (np.arange(len(values)) >= switch).astype(int)
    found = change_tables(Series(values, NAMES, **extras), labels, structure)
    return {name: pd.DataFrame(table) for name, table in found.items()}


@pytest.mark.parametrize(
    ("kind", "value", "cause", "before", "after"),
    [
        ("level", 2.0, "", 30, 70),
        ("noise", 2.5, "", 10, 25),
        ("link", -1.5, "valve", 15, -15),
        ("memory", -0.3, "", 0.5, -0.3),
    ],
)
def test_each_kind_is_named_with_its_values_and_no_follower_is_blamed(
    kind, value, cause, before, after
):
    changes = tables(chain(**{kind: value}))["changes"]
    top = changes.iloc[0]
    assert set(changes["variable"]) == {"flow"}
    assert (top["regime"], top["against"], top["kind"], top["cause"]) == (1, 0, kind, cause)
    assert [top["before"], top["after"]] == pytest.approx(
        [before, after], abs=0.1 * abs(after - before)
    )


def test_a_follower_is_listed_apart_with_its_delay():
    followers = tables(chain(level=2.0))["followers"]
    assert followers[["variable", "follows", "delay"]].values.tolist() == [["pressure", "flow", 3]]


def test_the_onset_is_the_variables_own_and_in_the_inputs_terms():
    time, reverse = 0.5 * np.arange(1600), np.arange(1600)[::-1]
    top = tables(chain(level=3.0, onset=830), time=time, source_rows=reverse)["changes"].iloc[0]
    assert top["onset_time"] == pytest.approx(415, abs=1.5)
    assert top["onset_row"] == 1599 - 2 * top["onset_time"]


def test_neither_chance_nor_a_drift_is_a_change():
    for seed in range(5):
        values = chain(seed=seed)
        values[:, 2] += 0.2 * np.random.default_rng([seed, 1]).normal(size=1600).cumsum()
        assert tables(values)["changes"].empty


def test_four_rows_with_empty_cells_are_judged_under_the_earlier_regime():
    values = chain(304, 300, level=12.0)
    values[np.random.default_rng(1).random(values.shape) < 0.03] = np.nan
    changes = tables(values, 300, (True, False))["changes"]
    assert changes[["variable", "kind", "onset_row"]].values.tolist() == [["flow", "level", 300]]


def test_the_span_of_an_autoregression_is_that_of_theory():
    values = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=100_000))
    assert Wander.of(values).span == pytest.approx((1 + 0.8) / (1 - 0.8), rel=0.1)


def test_a_gross_change_at_the_very_end_of_the_stay_is_not_the_origin():
    values = chain(level=0.5)
    values[-40:, 2] += 300
    changes = tables(values)["changes"].drop_duplicates("variable")
    assert changes["variable"].tolist() == ["flow", "pressure"]
    assert changes["score"].is_monotonic_increasing


def test_a_stepped_gauge_that_rests_on_a_far_level_left_at_its_leap():
    values, rng = chain(), np.random.default_rng(1)
    steps = 0.1 * (rng.random(1600) < 0.01)
    steps[800], steps[-6:] = 5, 30 * rng.normal(size=6)
    values[:, 2] = steps.cumsum()
    top = tables(values)["changes"].iloc[0]
    assert (top["variable"], top["onset_row"]) == ("pressure", 800)
