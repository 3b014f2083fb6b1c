import numpy as np
import pytest

from fantom_cli.core.series import Series

NAN = np.nan


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1, 1e-170, 1e-300, 1e200])
def test_standardising_does_not_depend_on_the_scale(scale):
    values = np.array([[1, 0.1, NAN], [NAN, 0.1, NAN], [5, 0.1, NAN]]) * scale
    standard = Series(values, tuple("abc")).standardised().values
    np.testing.assert_allclose(standard, [[-1, 0, NAN], [NAN, 0, NAN], [1, 0, NAN]])


def test_only_short_gaps_are_bridged_and_none_across_a_break():
    values = np.array([[0, NAN, NAN, 3, NAN, NAN, NAN, 7, NAN, NAN, 20]]).T
    bridged = Series(values, ("a",), breaks=(9,)).bridged(2).values[:, 0]
    np.testing.assert_array_equal(bridged, [0, 1, 2, 3, NAN, NAN, NAN, 7, 7, 20, 20])
    assert np.isnan(values).sum() == 7
