import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli import discover
from fantom_cli.report.html import _environment
from fantom_cli.report.story import two_values


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ((32.04, 30.11), ("32.0", "30.1")),
        ((101_325.2, 101_327.4), ("101,325.2", "101,327.4")),
        ((0.0649, 95.0), ("0.065", "95.000")),
        ((-1e-9, 1.5), ("0.0000", "1.5000")),
        ((2e-9, 3.1e-9), ("2e-09", "3.1e-09")),
    ],
)
def test_two_values_show_their_difference(values, shown):
    assert two_values(*values) == shown


def test_a_figure_that_rounds_to_zero_has_no_sign():
    figure_of = _environment().get_template("parts.html").module.figure_of
    assert [figure_of(value, "{:,.0f}") for value in (-0.3, -0.7, 10)] == ["0", "-1", "10"]


def test_a_changed_memory_is_told_with_the_swings_that_it_caused():
    noise = np.random.default_rng(0).normal(size=(2, 2000))
    halves = [
        lfilter([1], [1, -rho], own[:1000]) for rho, own in zip((0.2, 0.9), noise, strict=True)
    ]
    frame = pd.DataFrame({"x": np.concatenate(halves), "y": noise[0, ::-1]})
    frame["regime"] = frame.index // 1000
    result = discover(frame, label_column="regime", known_regimes=True, without=["variational"])
    before, after = two_values(*(half.std() for half in halves))
    assert "the weight of its own past rose" in result.run["answer"][0]
    assert f"its usual swing grew from {before} to {after}." in result.run["answer"][0]
