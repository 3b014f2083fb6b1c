import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from fantom_cli.methods.fantom.stats import dependence


@pytest.mark.parametrize("feedback", [[1.0], [1, -0.9], [1, -0.5, 0.2, 0.1]])
@pytest.mark.parametrize("shape", [(1,), (50,), (3, 2, 50)])
def test_an_autoregression_is_scipys_filter(feedback, shape):
    shocks = np.random.default_rng(0).normal(size=shape)
    expected = lfilter([1], feedback, shocks)
    np.testing.assert_allclose(dependence.autoregression(shocks, np.array(feedback)), expected)


@pytest.mark.parametrize("t", [0.0, 3.0, 1e200])
def test_students_surprise_is_scipys_even_where_the_tail_underflows(t):
    by_density = -stats.t.logpdf(1e150, 4) + 5 * np.log(t / 1e150) if t > 1e150 else None
    expected = by_density or -np.log(2 * stats.t.sf(t, 4))
    assert dependence.student_surprise(t, 4) == pytest.approx(expected)
