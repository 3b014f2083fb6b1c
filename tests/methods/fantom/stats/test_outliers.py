import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.stats.outliers import outlier_limits, without_outliers


def test_only_a_lone_leap_gives_way_to_the_median_of_its_neighbours():
    values = np.random.default_rng(0).normal(size=(400, 3))
    values[:, 2] = np.arange(400) % 97 == 0  # rare events
    values[50, 0] = 60
    values[120, :2] = 60  # a shock in two variables
    values[200:, 1] += 60  # a step
    limits = outlier_limits(values)
    values[300, 0] = np.nan
    expected = values.copy()
    expected[50, 0] = np.median(values[48:53, 0])
    series = Series(values, ("a", "b", "c"))
    np.testing.assert_array_equal(without_outliers(series, limits).values, expected)
    assert series.values[50, 0] == 60
