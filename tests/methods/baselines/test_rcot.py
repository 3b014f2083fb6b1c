import numpy as np
import pytest
from scipy.stats import kstest

from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines import pcmci_plus, rcot
from fantom_cli.methods.baselines.pcmci_plus import PcmciPlusSettings


def p_value(x, y, z):
    return rcot.p_value(rcot.dependence(x, y, z, seed=0), len(x))


@pytest.mark.parametrize("n_conditions", [0, 1, 3])
def test_p_values_are_uniform_where_only_the_conditions_join_x_and_y(n_conditions):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(100):
        z = rng.normal(size=(1000, n_conditions))
        x, y = rng.normal(size=(2, 1000))
        shared = np.tanh(z.sum(axis=1))
        p_values.append(p_value(x + 2 * shared**2, y * np.exp(shared) + shared**2, z))
    assert kstest(p_values, "uniform").pvalue > 0.01


def test_a_binary_or_constant_column_gives_no_false_link():
    rng = np.random.default_rng(0)
    x, y, z = rng.integers(2, size=(3, 500)).astype(float)
    assert p_value(x + z, y + z, np.column_stack([z, np.ones(500)])) > 0.01


def test_pcmci_plus_finds_at_4000_rows_the_links_that_no_correlation_shows():
    a, b, c = np.random.default_rng(0).normal(size=(3, 4000))
    b[1:] += np.cos(2 * a[:-1])
    c[1:] *= np.exp(np.tanh(b[:-1]))
    series = Series(np.column_stack([a, b, c]), ("a", "b", "c"))

    def links(test):
        graph = pcmci_plus.fit(series, Task(), PcmciPlusSettings(test, alpha=0.001)).graph
        return np.argwhere(graph.kinds[0]).tolist()

    assert links("rcot") == [[1, 0, 1], [1, 1, 2]] and links("parcorr") == []
