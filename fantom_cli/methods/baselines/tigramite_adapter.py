"""Translates to and from tigramite. It is under the GPL, so only this module imports it."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from fantom_cli.core.graph import Kind
from fantom_cli.methods.baselines import rcot

LinearTest = Literal["parcorr", "robust_parcorr", "parcorr_wls"]
Test = Literal[LinearTest, "rcot"]
SCORE_MEANING = "absolute partial correlation in the MCI test"
RCOT_MEANING = "nonlinear dependence in the MCI test, from 0 to 1"

_KINDS = {"-->": Kind.DIRECTED, "o-o": Kind.UNDIRECTED, "x-x": Kind.CONFLICT}
_KINDS |= {"<->": Kind.BIDIRECTED, "o->": Kind.PARTIAL, "x->": Kind.PARTIAL}
_KINDS |= {"x-o": Kind.CONFLICT, "o-x": Kind.CONFLICT}


def independence_test(name: Test, seed: int, before_each: Callable[[], None]) -> Any:
    """The library's test, calling `before_each` first: the only hook that its loops offer."""
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.independence_tests.parcorr_wls import ParCorrWLS
    from tigramite.independence_tests.robust_parcorr import RobustParCorr

    kinds = {"parcorr": ParCorr, "robust_parcorr": RobustParCorr, "parcorr_wls": ParCorrWLS}
    base: Any = _rcot_class(seed) if name == "rcot" else kinds[name]

    class Watched(base):
        def run_test(self, *args: Any, **kwargs: Any) -> Any:
            before_each()
            return super().run_test(*args, **kwargs)

    return Watched(seed=seed)


def _rcot_class(seed: int) -> type:
    from tigramite.independence_tests.independence_tests_base import CondIndTest

    class Rcot(CondIndTest):
        measure, two_sided = "rcot", False

        def get_dependence_measure(self, array: np.ndarray, xyz: np.ndarray, **_: Any) -> float:
            """`array` is (nodes, rows), and `xyz` (nodes,) says which are x, y and z."""
            (x,), (y,), z = (array[xyz == role] for role in range(3))
            return rcot.dependence(x, y, z.T, seed)

        def get_analytic_significance(self, value: float, T: int, **_: Any) -> float:
            return rcot.p_value(value, T)

    return Rcot


def masked(values: np.ndarray, targets: np.ndarray, test: Any) -> Any:
    """Rows of `values` (rows, variables) outside `targets` (rows,) serve as the past only."""
    from tigramite.data_processing import DataFrame

    test.set_mask_type("y")  # without it the mask is ignored
    mask = np.repeat(~targets[:, None], values.shape[1], axis=1)
    return DataFrame(values, mask=mask)


def pcmci(frame: Any, test: Any) -> Any:
    from tigramite.pcmci import PCMCI

    return PCMCI(frame, test)


def lpcmci(frame: Any, test: Any) -> Any:
    from tigramite.lpcmci import LPCMCI

    return LPCMCI(frame, test)


def rpcmci(values: np.ndarray, test: Any, seed: int) -> Any:
    from tigramite.data_processing import DataFrame
    from tigramite.rpcmci import RPCMCI

    return RPCMCI(DataFrame(values), test, seed=seed)


def link_assumptions(allowed: np.ndarray) -> dict[int, dict[tuple[int, int], str]]:
    """The candidate links into each variable, from `allowed` (lags, cause, effect)."""
    links: dict[int, dict[tuple[int, int], str]] = {j: {} for j in range(allowed.shape[-1])}
    # tigramite breaks ties in the order of these keys, and its own order is by cause, then lag.
    for cause, lag, effect in np.argwhere(allowed.transpose(1, 0, 2)).tolist():
        either_way = lag == 0 and allowed[0, effect, cause]
        links[effect][cause, -lag] = "o?o" if either_way else "-?>"
        if lag == 0 and not either_way:
            links[cause][effect, 0] = "<?-"
    return links


def read_graph(
    results: dict[str, np.ndarray], allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Kinds and scores (lags, cause, effect) from the library's (cause, effect, lags) arrays."""
    links = results["graph"].transpose(2, 0, 1)
    kinds = np.select([links == link for link in _KINDS], list(_KINDS.values()), Kind.NONE)
    # Lag 0 is mirrored, and an edge without a direction is kept once.
    kinds[0] = np.where(
        np.isin(kinds[0], (Kind.DIRECTED, Kind.PARTIAL)), kinds[0], np.triu(kinds[0])
    )
    scores = np.abs(results["val_matrix"].transpose(2, 0, 1))
    return kinds, np.where(allowed | (kinds != Kind.NONE), scores, np.nan)
