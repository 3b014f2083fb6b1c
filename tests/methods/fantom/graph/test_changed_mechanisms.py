"""Which mechanisms differ between regimes, given their true parents."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli import discover
from fantom_cli.data.synthetic import SyntheticSettings, generate


def test_a_nonlinear_mechanism_whose_causes_moved_has_not_changed():
    settings = SyntheticSettings(
        n_nodes=5,
        mechanism="signed",
        n_regimes=3,
        length_range=(900, 1100),
        changed_variables=1,
    )
    dataset = generate(settings, 0)
    series, truth = dataset.data, dataset.truth
    parents = [[set() for _ in series.names] for _ in range(3)]
    for regime, cause, effect, lag in truth.edges:
        parents[regime][series.names.index(effect)].add((series.names.index(cause), lag))
    frame = pd.DataFrame(series.values, columns=series.names).assign(regime=truth.regimes)
    result = discover(frame, max_lag=1, label_column="regime", known_regimes=True)
    for line in result.tables["mechanism_changes"].itertuples():
        at = series.names.index(line.variable)
        assert line.changed == (parents[line.regime_a][at] != parents[line.regime_b][at])
    listed = result.tables["changes"][["against", "regime", "variable"]].drop_duplicates()
    changed = result.tables["mechanism_changes"].query("changed").iloc[:, :3]
    assert 0 < len(changed) < len(result.tables["mechanism_changes"]) / 2
    assert sorted(listed.values.tolist()) == sorted(changed.values.tolist())


def test_a_step_in_the_level_of_a_slow_variable_is_found_and_lasts():
    rng, late = np.random.default_rng(0), np.arange(3000) >= 1800
    load, noise, other = lfilter([1], [1, -0.5], rng.normal(size=(3, 3000)))
    queue = lfilter([1], [1, -0.6, -0.2, -0.12], np.roll(load, 1) + 0.5 * noise + 0.6 * late)
    result = discover(pd.DataFrame({"load": load, "queue": queue, "other": other}))
    assert result.segments["start_row"].tolist() == pytest.approx([0, 1800], abs=30)
    assert set(result.tables["changes"]["variable"]) == {"queue"}


def test_a_link_that_flips_its_sign_is_found_although_it_cancels_over_the_regimes():
    rng, regime = np.random.default_rng(0), np.repeat([0, 1], 1000)
    cause, noise, other = lfilter([1], [1, -0.7], rng.normal(size=(3, 2000)))
    drive = np.where(regime, -0.3, 0.3) * np.roll(cause, 1)
    effect = noise + lfilter([1], [1, -0.7], drive)
    frame = pd.DataFrame({"cause": cause, "effect": effect, "other": other, "regime": regime})
    edges = discover(frame, label_column="regime", known_regimes=True).edges
    found = edges.query("cause != effect").sort_values("regime")
    assert found[["cause", "effect"]].to_numpy().tolist() == [["cause", "effect"]] * 2
    np.testing.assert_allclose(found["strength"], [0.3, -0.3], atol=0.07)
