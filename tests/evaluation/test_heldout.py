from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from fantom_cli.evaluation.heldout import block_folds, heldout_loglik, refit
from tests.evaluation.builders import driven, make_result, noise

A_TO_B = [(0, "a", "b", 1)]


def loglik(series, *arguments, **keywords):
    return heldout_loglik(series, make_result(series, *arguments, **keywords))


def test_without_edges_it_is_the_density_of_students_t():
    series = noise(4_000, "ab").standardised()
    scale = np.abs(series.values).mean(axis=0)
    expected = stats.t(4, scale=scale).logpdf(series.values).sum(axis=1).mean()
    assert loglik(series) == pytest.approx(expected, abs=0.01)


def test_a_true_edge_gains_its_mutual_information_and_a_false_one_nothing():
    series = driven(6_000)
    empty = loglik(series)
    assert loglik(series, edges=A_TO_B) - empty == pytest.approx(np.log(1.64) / 2, abs=0.03)
    assert -0.01 < loglik(series, edges=[(0, "c", "b", 1), (0, "a", "c", 0)]) - empty < 0


@pytest.mark.parametrize("mechanism", [lambda x, e: x**2 + e / 2, lambda x, e: np.exp(x) * e])
def test_nonlinear_and_heteroscedastic_edges_gain(mechanism):
    series = noise(3_000, "ab")
    series.values[:, 1] = mechanism(*series.values.T)
    assert loglik(series, edges=[(0, "a", "b", 0)]) > loglik(series) + 0.2


def test_a_row_is_predicted_without_its_own_fold():
    values, folds = driven(500).values, block_folds(499)
    cause, effect = values[:-1, :1], values[1:, 1]
    before, after = (refit(cause, effect + shift * (folds == 2), folds) for shift in (0, 10))
    assert (after.residual - before.residual)[folds == 2] == pytest.approx(10)
    assert after.scale[folds == 2] == pytest.approx(before.scale[folds == 2])


def test_a_cycle_earns_no_more_than_one_of_its_edges():
    series, one_way = driven(lag=0), [(0, "a", "b", 0)]
    assert loglik(series, edges=[*one_way, (0, "b", "a", 0)]) == loglik(series, edges=one_way)


def test_a_summary_edge_is_tried_at_every_lag():
    series = driven()
    summary = loglik(series, edges=[(0, "a", "b", None)], summary=True)
    assert summary == pytest.approx(loglik(series, edges=A_TO_B), abs=0.04)


def test_true_regimes_gain_and_labels_that_follow_the_noise_do_not():
    series = driven()
    follow_noise = (series.values[:, 2] > 0).astype(int)
    assert loglik(series, follow_noise) < loglik(series)
    series.values[1_000:, 1] *= -1
    both = [*A_TO_B, (1, "a", "b", 1)]
    assert loglik(series, np.repeat([0, 1], 1_000), both) > loglik(series, edges=A_TO_B) + 0.15


def test_no_lag_crosses_a_join():
    series = noise(2_000, "ab", breaks=tuple(range(2, 2_000, 2)))
    series.values[2::2, 1] = series.values[1:-1:2, 0]  # a link across the joins and nowhere else
    assert loglik(series, edges=A_TO_B) < loglik(series) + 0.005
    unaware = replace(series, breaks=())
    assert loglik(unaware, edges=A_TO_B) > loglik(unaware) + 0.1


@pytest.mark.filterwarnings("error")
def test_units_do_not_matter():
    series = driven()
    rescaled = replace(series, values=series.values * [1e3, 1e-300, 1] + [5, 0, 1e6])
    assert loglik(rescaled, edges=A_TO_B) == pytest.approx(loglik(series, edges=A_TO_B))


def test_gaps_a_flat_regime_and_a_regime_of_one_row_stay_finite():
    series, labels = driven(), np.repeat([0, 1, 2], [1_000, 1, 999])
    series.values[::50, 0], series.values[1_000:, 2] = np.nan, 0
    assert -6 < loglik(series, labels, [*A_TO_B, (1, "a", "b", 1), (2, "c", "b", 0)]) < 0


def test_there_is_no_score_without_a_graph_or_rows():
    assert np.isnan(loglik(driven(), has_graph=False))
    assert np.isnan(loglik(driven(10)))


def test_a_long_delay_gains_on_the_cells_that_were_read_though_no_row_has_a_complete_past():
    series = driven(6_000, lag=100)
    series.values[np.random.default_rng(1).random((6_000, 3)) < 0.2] = np.nan
    gain = loglik(series, edges=[(0, "a", "b", 100)], max_lag=100) - loglik(series, max_lag=100)
    assert gain == pytest.approx(0.8**2 * np.log(1.64) / 2, abs=0.03)


def test_no_long_delay_crosses_a_join():
    series, late = driven(lag=30, breaks=tuple(range(25, 2_000, 25))), [(0, "a", "b", 30)]
    assert loglik(series, edges=late, max_lag=30) == pytest.approx(loglik(series, max_lag=30))


@pytest.mark.parametrize("kind", ["undirected", "bidirected"])
def test_an_edge_without_a_direction_gains_once(kind):
    series = driven(lag=0)
    gain = loglik(series, edges=[(0, "a", "b", 0, kind)]) - loglik(series)
    assert gain == pytest.approx(np.log(1.64) / 2, abs=0.04)
