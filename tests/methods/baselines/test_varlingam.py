import numpy as np
import pytest
from causallearn.search.FCMBased.lingam import VARLiNGAM

from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines import varlingam
from fantom_cli.methods.baselines.varlingam import VarLingamSettings

WEIGHTS = np.zeros((3, 3, 3))  # (lags, cause, effect)
WEIGHTS[0, 2, 0], WEIGHTS[0, 0, 1], WEIGHTS[1, 2, 2], WEIGHTS[2, 1, 2] = 0.8, -0.7, 0.4, 0.4


def uniform_series(n_rows):
    values = np.random.default_rng(0).uniform(-1, 1, (n_rows, 3))
    mixing = np.linalg.inv(np.eye(3) - WEIGHTS[0])
    for row in range(2, n_rows):
        past = values[row - 1] @ WEIGHTS[1] + values[row - 2] @ WEIGHTS[2]
        values[row] = (values[row] + past) @ mixing
    return Series(values * [1, 1000, 1] + 5, ("a", "b", "c"))


@pytest.mark.parametrize("settings", [VarLingamSettings(), VarLingamSettings(0.15, prune=False)])
def test_each_given_regime_equals_the_library_and_finds_the_true_graph(settings):
    series, task = uniform_series(2000), Task(2, partition=np.repeat([0, 1], 1000))
    graph = varlingam.fit(series, task, settings).graph
    for scores, kinds, part in zip(
        graph.scores, graph.kinds, np.split(series.values, 2), strict=True
    ):
        direct = VARLiNGAM(2, None, settings.prune).fit((part - part.mean(0)) / part.std(0))
        expected = np.abs(direct.adjacency_matrices_).mT
        np.testing.assert_allclose(np.nan_to_num(scores), expected, atol=1e-9)
        np.testing.assert_array_equal(kinds != 0, WEIGHTS != 0)


def test_it_fits_without_lags():
    graph = varlingam.fit(uniform_series(500), Task(max_lag=0), VarLingamSettings()).graph
    assert graph.kinds.shape == (1, 1, 3, 3) and graph.kinds[0, 0, 0, 1]


def test_fewer_rows_than_coefficients_are_refused():
    with pytest.raises(InputError, match="more than 18 usable rows"):
        varlingam.fit(uniform_series(20), Task(max_lag=5), VarLingamSettings())
