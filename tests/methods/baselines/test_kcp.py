import tracemalloc

import numpy as np
import pytest
from ruptures import KernelCPD
from scipy.signal import lfilter

from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines import kcp
from fantom_cli.methods.baselines.kcp import KcpSettings


def steps(*lengths, size=2.0):
    levels = size * (np.repeat(np.arange(len(lengths)), lengths) % 2)
    values = np.random.default_rng(0).normal(size=(len(levels), 3)) + levels[:, None]
    return Series(values, ("a", "b", "c"))


def changes(fit):
    return (np.flatnonzero(np.diff(fit.labels)) + 1).tolist()


@pytest.mark.parametrize(("n_regimes", "penalty"), [(4, None), (None, 3.0)])
def test_equals_the_library(n_regimes, penalty):
    series = steps(200, 300, 250, size=0.7)
    fit = kcp.fit(series, Task(n_regimes=n_regimes), KcpSettings(penalty))
    search = KernelCPD("rbf", min_size=20).fit(series.standardised().values)
    expected = search.predict(n_regimes and n_regimes - 1, penalty)[:-1]
    assert changes(fit) == expected and len(expected) >= 2
    assert fit.graph is None


@pytest.mark.parametrize("n_variables", [1, 5])
@pytest.mark.parametrize("memory", [0, 0.9])
def test_autocorrelation_is_not_a_change(n_variables, memory):
    values = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(n_variables, 3000))).T
    assert (
        changes(kcp.fit(Series(values, tuple("abcde"[:n_variables])), Task(), KcpSettings())) == []
    )


def test_missing_rows_do_not_shift_a_boundary():
    series = steps(200, 300, size=6)
    series.values[50:80, 0] = np.nan
    assert changes(kcp.fit(series, Task(), KcpSettings())) == [200]


def test_a_long_series_is_subsampled_openly_and_the_boundary_stays_exact():
    series, task = steps(41_003, 58_997, size=6), Task()
    tracemalloc.start()
    fit = kcp.fit(series, task, KcpSettings(max_rows=3000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert changes(fit) == [41_003] and peak < 100e6
    assert "3,000 evenly spaced rows of 100,000" in task.monitor.warnings[0]


def test_segments_too_long_for_n_regimes_are_refused():
    with pytest.raises(InputError):
        kcp.fit(steps(50, 50), Task(n_regimes=2), KcpSettings(min_length=60))


@pytest.mark.parametrize("n_regimes", [2, None])
def test_a_regime_returns(n_regimes):
    labels = kcp.fit(
        steps(200, 300, 250, 150, size=4), Task(n_regimes=n_regimes), KcpSettings()
    ).labels
    assert labels.tolist() == np.repeat([0, 1, 0, 1], [200, 300, 250, 150]).tolist()
