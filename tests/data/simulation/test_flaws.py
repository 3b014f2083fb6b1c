from functools import cache

import numpy as np
import pytest
from scipy import stats

from fantom_cli import load_result
from fantom_cli.cli import main
from fantom_cli.core.errors import InputError
from fantom_cli.data.synthetic import SyntheticSettings, generate

ROWS = 6_000
NO_EDGES = {"mechanism": "linear", "inst_degree": 0, "lag_degree": 0}


@cache
def draw(**settings):
    usual = {"n_nodes": 5, "n_regimes": 1, "regime_lengths": ROWS}
    return generate(SyntheticSettings(**usual | settings), 0)


def noise(**flaws):
    return draw(**NO_EDGES, **flaws).data.values


def added(**flaws):
    """What a flaw adds to the clean series of its seed, in that series' deviations."""
    clean, flawed = draw(), draw(**flaws)
    assert flawed.truth.edges == clean.truth.edges
    return (flawed.data.values - clean.data.values) / clean.data.values.std(0)


def autocorrelation(values, lag=1):
    return np.array([np.corrcoef(x[lag:], x[:-lag])[0, 1] for x in values.T])


@pytest.mark.parametrize(
    ("settings", "first", "last", "total"),
    [
        ({}, 1.058060188, -2.468442705, 10686.291758),
        ({"mechanism": "linear", "max_lag": 2}, -0.178282989, -0.032476986, 7224.304775),
        (
            {"mechanism": "signed", "noise": "heavy_tailed", "changed_variables": 1},
            -0.297184206,
            1.828767256,
            8170.112864,
        ),
        ({"noise": "non_gaussian", "standardise": True}, -0.300732075, -1.002895695, 4604.444051),
    ],
)
def test_without_flaws_a_seed_draws_what_it_drew_in_the_first_release(settings, first, last, total):
    """Not a hash, since the last bits of tanh and of a matrix product depend on the processor."""
    values = generate(SyntheticSettings(n_nodes=4, regime_lengths=700, **settings), 3).data.values
    assert values[[0, -1], [0, -1]] == pytest.approx([first, last], abs=1e-8)
    assert np.abs(values).sum() == pytest.approx(total, abs=1e-5)


def test_memory_is_the_autocorrelation_of_a_noise_of_the_same_size():
    values = noise(memory=0.7)
    assert autocorrelation(values) == pytest.approx(0.7, abs=0.04)
    assert values.std(0) == pytest.approx(1, abs=0.06)


def test_bursts_move_the_log_of_the_noises_size_slowly():
    size = np.log(noise(bursts=0.8) / noise())
    assert size.std() == pytest.approx(0.8, rel=0.15)
    assert autocorrelation(size).min() > 0.95


def test_a_hidden_driver_is_one_persistent_cause_of_three_variables():
    driven = noise(hidden_drivers=1) - noise()
    assert np.count_nonzero(driven.any(axis=0)) == 3 and np.linalg.matrix_rank(driven, 1e-6) == 1
    assert autocorrelation(driven[:, driven.any(axis=0)]) == pytest.approx(0.9, abs=0.03)


def test_a_flaw_of_the_noise_passes_on_to_the_effects():
    driven = added(hidden_drivers=1, mechanism="paper")
    assert np.count_nonzero(driven.any(axis=0)) > 3


def test_a_cycle_has_its_period_and_its_amplitude():
    cycle = added(cycle=2, cycle_rows=50)
    np.testing.assert_allclose(cycle[25:], -cycle[:-25], atol=1e-9)
    assert cycle.max(axis=0) == pytest.approx(2, abs=0.01)


def test_drift_is_a_random_walk_that_strays_so_far():
    steps = np.diff(added(drift=3), axis=0)
    assert steps.std(0) * ROWS**0.5 == pytest.approx(3, rel=0.05)
    assert np.abs(autocorrelation(steps)).max() < 0.05


def test_sensor_noise_is_white_and_reaches_no_effect():
    error = added(sensor_noise=0.5)
    np.testing.assert_allclose(
        np.cov(np.hstack([error[1:], error[:-1]]).T), np.eye(10) / 4, atol=0.02
    )


def test_outliers_are_rare_and_far_out():
    leaps = np.abs(added(wild_share=0.02))
    assert (leaps > 0).mean() == pytest.approx(0.02, abs=0.003)
    assert leaps[leaps > 0].min() >= 5 and leaps.max() <= 15


def test_gaps_leave_the_other_cells_as_they_were():
    change = added(missing_share=0.2)
    assert np.isnan(change).mean(axis=0) == pytest.approx(0.2, abs=0.02)
    assert np.nanmax(np.abs(change)) == 0
    empty = np.isnan(added(first_sensor_every=5))
    assert np.array_equal(np.flatnonzero(~empty[:, 0]), np.arange(0, ROWS, 5))
    assert not empty[:, 1:].any()


def test_skewed_and_bounded_noise_have_their_shape_and_unit_variance():
    skewed, bounded = noise(noise="skewed"), noise(noise="bounded")
    assert stats.skew(skewed, axis=None) == pytest.approx(2, abs=0.2)
    assert np.abs(bounded).max() == pytest.approx(3**0.5, abs=0.01)
    assert [skewed.mean(), skewed.std(), bounded.std()] == pytest.approx([0, 1, 1], abs=0.03)


@pytest.mark.parametrize(
    "setting",
    [
        *({"memory": 1.0}, {"bursts": -1}, {"hidden_drivers": -1}, {"cycle": float("nan")}),
        *({"cycle_rows": 1, "cycle": 1}, {"cycle_rows": 12}, {"drift": float("inf")}),
        *(
            {"sensor_noise": -0.1},
            {"wild_share": 2},
            {"missing_share": 1},
            {"first_sensor_every": 0},
        ),
    ],
    ids=str,
)
def test_nonsense_is_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        draw(**setting)


def test_flaws_are_settings_of_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["dataset=synthetic", "--help"]) == 0
    assert "dataset.missing_share=0.0" in capsys.readouterr().out
    flaws = ["dataset.cycle=1", "dataset.missing_share=0.05", "dataset.regime_lengths=100"]
    rest = ["dataset.n_nodes=2", "method=dynotears", "tracking=none", "hydra.run.dir=out"]
    assert main([*flaws, *rest]) == 0
    result = load_result("out")
    assert result.run["description"].endswith("flawed by cycle, missing share")
    assert np.isnan(result.series.values).any()
