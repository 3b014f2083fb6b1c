from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from fantom_cli.evaluation.diagnostics import diagnose
from tests.evaluation.builders import driven, make_result, noise, read_case


def residuals(series, **arguments):
    return diagnose(series, make_result(series, **arguments))[0]["residuals"].set_index("variable")


def test_too_short_a_lag_is_warned_of_with_the_lag_to_try():
    series = driven(lag=3)
    (warning,) = diagnose(series, make_result(series))[1]
    assert "autocorrelated" in warning
    assert "'b' still follows 'a' at lag 3" in warning
    assert warning.endswith("Try max_lag=3.")


def test_a_lag_that_the_method_has_advised_is_not_advised_again():
    series = driven(lag=3)
    assert diagnose(series, make_result(series, warnings=["Late links. Try max_lag=3."]))[1] == []


@pytest.mark.parametrize(
    ("variable", "kind", "n_warnings"), [("b", "cycle", 0), ("b", "bursts", 1), ("c", "cycle", 1)]
)
def test_no_longer_lag_is_advised_for_what_is_background(variable, kind, n_warnings):
    series = noise(2_000, "abc")
    series.values[:, 1] += 2 * np.sin(np.arange(2_000) * 2 * np.pi / 7)
    result = make_result(series)
    result.tables["background"] = pd.DataFrame({"variable": [variable], "kind": [kind]})
    assert len(diagnose(series, result)[1]) == n_warnings


def test_the_true_lag_raises_no_warning():
    series = driven(lag=3)
    assert diagnose(series, make_result(series, edges=[(0, "a", "b", 3)], max_lag=3))[1] == []


def test_reference_cases_raise_a_warning_only_under_their_true_lag(reference_dir):
    for case in sorted((reference_dir / "cases").iterdir()):
        dataset, result = read_case(case)
        assert diagnose(dataset.data, result)[1] == [], case.name
    dataset, _ = read_case(reference_dir / "cases" / "signed_lag3_d10_k2")
    (warning,) = diagnose(dataset.data, make_result(dataset.data, dataset.truth.regimes))[1]
    assert warning.endswith("Try max_lag=3.")


def test_a_missing_self_edge_shows_as_autocorrelation():
    series = noise(4_000, "ab")
    series.values[:, 0] = signal.lfilter([1], [1, -0.7], series.values[:, 0])
    without, within = residuals(series), residuals(series, edges=[(0, "a", "a", 1)])
    assert without.loc["a", "autocorrelation"] == pytest.approx(0.7, abs=0.04)
    assert without.loc["a", "autocorrelation_lag"] == 1
    assert abs(within.loc["a", "autocorrelation"]) < 0.06
    assert within.loc["a", "explained"] == pytest.approx(0.49, abs=0.04)


def test_autocorrelation_does_not_cross_a_join():
    series = noise(2_000, "ab")
    series.values[2::2] = series.values[1:-1:2]  # each recording begins where the last one ended
    assert residuals(series, max_lag=0).loc["a", "autocorrelation"] > 0.4
    joined = replace(series, breaks=tuple(range(2, 2_000, 2)))
    assert abs(residuals(joined, max_lag=0).loc["a", "autocorrelation"]) < 0.1


def test_noise_shapes_are_named_and_measured():
    series, rng = noise(3_000, "abcd"), np.random.default_rng(1)
    for column, draw in enumerate([rng.laplace, rng.uniform, rng.exponential], start=1):
        series.values[:, column] = draw(size=3_000)
    table = residuals(series)
    assert table["shape"].tolist() == ["near Gaussian", "heavy tails", "light tails", "skewed"]
    assert table["skewness"].tolist() == pytest.approx(stats.skew(series.values), abs=0.05)
    assert table["excess_kurtosis"].tolist() == pytest.approx(
        stats.kurtosis(series.values), 0.1, 0.1
    )


def test_a_cause_of_the_spread_is_measured():
    series = noise(3_000, "ab")
    series.values[:, 1] *= np.exp(series.values[:, 0] / 2)
    ratios = residuals(series, edges=[(0, "a", "b", 0)])["spread_ratio"]
    assert ratios["a"] < 1.1
    assert ratios["b"] == pytest.approx(np.exp(stats.norm.ppf(0.9)), rel=0.2)


@pytest.mark.parametrize("has_graph", [True, False])
def test_a_column_flat_in_one_regime_is_named(has_graph):
    series = noise(1_000, ["a", "stuck", "always flat"])
    series.values[500:, 1], series.values[700, 1], series.values[:, 2] = 3.1, np.nan, 0
    result = make_result(series, np.repeat([0, 1], 500), has_graph=has_graph)
    tables, (warning,) = diagnose(series, result)
    assert "regime 1" in warning
    assert "'stuck'." in warning
    assert ("residuals" in tables) == has_graph


def test_a_column_that_moves_once_in_a_long_regime_is_not_flat():
    series = noise(20_000, "ab")
    series.values[10_000:, 1], series.values[11_111, 1] = 0, 1
    assert diagnose(series, make_result(series, np.repeat([0, 1], 10_000)))[1] == []


def test_missing_values_and_an_empty_column_leave_finite_numbers():
    series = driven(names="abcd")
    series.values[::37, 0], series.values[:, 3] = np.nan, np.nan
    table = residuals(series, edges=[(0, "a", "b", 1)])
    assert table.index.tolist() == ["a", "b", "c"]
    assert np.isfinite(table.drop(columns="shape").to_numpy(float)).all()


def test_too_few_rows_give_no_table():
    series = noise(12, "ab")
    assert diagnose(series, make_result(series)) == ({}, [])


def test_a_variable_is_described_on_the_rows_in_which_it_and_its_parents_were_read():
    series = driven(4_000, lag=100)
    series.values[np.arange(4_000) % 5 > 0, 0] = np.nan
    table = residuals(series, edges=[(0, "a", "b", 100)], max_lag=100)
    assert table["rows"].tolist() == [798, 780, 3_990]
    assert table.loc["b", "explained"] == pytest.approx(0.39, abs=0.06)


@pytest.mark.filterwarnings("error")
def test_tiny_values_are_diagnosed_like_any_others():
    series, edges = driven(lag=3), [(0, "a", "b", 1)]
    tiny = replace(series, values=series.values * [1e-300, 1e-170, 1])
    (tables, warnings), usual = (diagnose(s, make_result(s, edges=edges)) for s in (tiny, series))
    assert warnings == usual[1] != []
    pd.testing.assert_frame_equal(tables["residuals"], usual[0]["residuals"])
