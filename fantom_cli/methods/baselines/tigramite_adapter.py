"""What the methods of tigramite share. It is under the GPL, and is imported only when one runs."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.method import Fit, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines import rcot
from fantom_cli.methods.libraries import library_failures
from fantom_cli.methods.regime_rows import rows_by_regime

LinearTest = Literal["parcorr", "robust_parcorr", "parcorr_wls"]
Test = Literal[LinearTest, "rcot"]
Results = dict[str, np.ndarray]  # the library's arrays, each (cause, effect, lags)
SCORE_MEANING = "absolute partial correlation in the MCI test"
RCOT_MEANING = "nonlinear dependence in the MCI test, from 0 to 1"

_KINDS = {"-->": Kind.DIRECTED, "o-o": Kind.UNDIRECTED, "<->": Kind.BIDIRECTED}
_KINDS |= dict.fromkeys(("o->", "x->"), Kind.PARTIAL)
_KINDS |= dict.fromkeys(("x-x", "x-o", "o-x"), Kind.CONFLICT)


def fit_each_regime(
    name: str, search: Callable[[Any, Any], Results], series: Series, task: Task, test_name: Test
) -> Fit:
    """Run `search` on tigramite's data frame and test, for the series or each given regime."""
    from tigramite.data_processing import DataFrame

    # The MCI test conditions on the parents of a lagged cause, up to twice max_lag back.
    history = 2 * task.max_lag
    groups = rows_by_regime(series, task, history)
    values, results = series.standardised().values, []
    for regime, rows in enumerate(groups):
        progress = partial(task.monitor.progress, name, regime, len(groups))
        read = np.unique(rows[:, None] - np.arange(history + 1))
        only_past = np.repeat(~np.isin(read, rows)[:, None], series.n_variables, axis=1)
        with library_failures("tigramite"), warnings.catch_warnings():
            # The checks around the fit name a column that is flat in one regime.
            warnings.filterwarnings("ignore", "An input array is constant")
            test = independence_test(test_name, task.seed, progress)
            test.set_mask_type("y")  # without it the mask is ignored
            results.append(search(DataFrame(values[read], mask=only_past), test))
    graph = read_graphs(results, task.knowledge.constraints(series.names, task.max_lag).allowed)
    meaning = RCOT_MEANING if test_name == "rcot" else SCORE_MEANING
    return Fit(graph, meaning, labels=task.partition, n_rows=sum(map(len, groups)))


def independence_test(name: Test, seed: int, before_each: Callable[[], None]) -> Any:
    """The library's test, calling `before_each` first: the only hook that its loops offer."""
    from tigramite.independence_tests.independence_tests_base import CondIndTest
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.independence_tests.parcorr_wls import ParCorrWLS
    from tigramite.independence_tests.robust_parcorr import RobustParCorr

    class Rcot(CondIndTest):
        measure, two_sided = "rcot", False

        def get_dependence_measure(self, array: np.ndarray, xyz: np.ndarray, **_: Any) -> float:
            """`array` is (nodes, rows), and `xyz` (nodes,) says which are x, y and z."""
            (x,), (y,), z = (array[xyz == role] for role in range(3))
            return rcot.dependence(x, y, z.T, seed)

        def get_analytic_significance(self, value: float, T: int, **_: Any) -> float:
            return rcot.p_value(value, T)

    linear = {"parcorr": ParCorr, "robust_parcorr": RobustParCorr, "parcorr_wls": ParCorrWLS}
    base: Any = Rcot if name == "rcot" else linear[name]

    class Watched(base):
        def run_test(self, *args: Any, **kwargs: Any) -> Any:
            before_each()
            return super().run_test(*args, **kwargs)

    return Watched(seed=seed)


def read_graphs(results: list[Results], allowed: np.ndarray) -> RegimeGraphs:
    """From the library's results for each regime, and the candidates (lags, cause, effect)."""
    links, values = (
        np.stack([found[key].transpose(2, 0, 1) for found in results])
        for key in ("graph", "val_matrix")
    )
    kinds = np.select([links == link for link in _KINDS], list(_KINDS.values()), Kind.NONE)
    # Lag 0 is mirrored, and an edge without a direction is kept once.
    oriented = np.isin(kinds[:, 0], (Kind.DIRECTED, Kind.PARTIAL))
    kinds[:, 0] = np.where(oriented, kinds[:, 0], np.triu(kinds[:, 0]))
    return RegimeGraphs(kinds, np.where(allowed | (kinds != Kind.NONE), np.abs(values), np.nan))
