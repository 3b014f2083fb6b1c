from itertools import permutations

import pytest
from statsmodels.tsa.api import VAR

from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Task
from fantom_cli.methods.baselines.var_granger import GrangerSettings, fit


def test_equals_the_librarys_vector_autoregression(linear_series):
    series = linear_series(500, n_variables=4, lagged_share=0.3)[0]
    graph = fit(series, Task(max_lag=2), GrangerSettings()).graph
    direct = VAR(series.values).fit(2)
    for cause, effect in permutations(range(4), 2):
        test = direct.test_causality(effect, cause)
        assert graph.scores[0, 0, cause, effect] == pytest.approx(test.test_statistic)
        assert graph.kinds[0, 0, cause, effect] == (test.pvalue < 0.05)
    assert graph.kinds.any() and not graph.kinds[0, 0].diagonal().any()


@pytest.mark.parametrize("max_lag", [0, 5])
def test_no_past_or_too_few_rows_for_it_are_refused(linear_series, max_lag):
    with pytest.raises(InputError, match="max_lag"):
        fit(linear_series(40)[0], Task(max_lag), GrangerSettings())
