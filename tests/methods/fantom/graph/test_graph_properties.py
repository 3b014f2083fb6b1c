"""What holds for the graph of any system, tried on draws that the posterior was not trained on."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch.overrides import TorchFunctionMode

from fantom_cli import discover
from fantom_cli.core.graph import Kind
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom import workers
from fantom_cli.methods.fantom.graph import posterior
from fantom_cli.methods.fantom.graph.edges import inferred
from fantom_cli.methods.fantom.graph.findings import findings
from fantom_cli.methods.fantom.graph.sharing import RegimeSearches
from fantom_cli.methods.fantom.prior.draw import draw
from fantom_cli.methods.fantom.settings import EngineSettings
from tests.methods.fantom.graph.search_only import searched, searched_scores

UNSEEN = 10**9


def frame_of(kind, seed=0):
    return pd.DataFrame(draw(UNSEEN + seed, 5, 600, kind).values, columns=list("abcde"))


def reordered(frame):
    """In other units and in the order c, e, b, a, d."""
    rng = np.random.default_rng(0)
    return (frame * 10 ** rng.uniform(-3, 3, 5) + rng.normal(0, 10, 5))[list("cebad")]


def links(result):
    """An edge without a direction is listed in the columns' order, so its ends are sorted."""
    edges = result.edges[["cause", "effect", "lag", "kind"]].itertuples(index=False)
    return {(*(e[:2] if e.kind == "directed" else sorted(e[:2])), *e[2:]) for e in edges}


def test_the_result_is_invariant_to_the_order_and_units_of_the_columns():
    frame = frame_of("machine")
    first, second = discover(frame, n_regimes=1), discover(reordered(frame), n_regimes=1)
    assert links(first) and links(first) == links(second)
    both = first.scores.merge(second.scores, on=["cause", "effect", "lag"], validate="1:1")
    np.testing.assert_allclose(both["score_x"], both["score_y"], atol=0.02)


@pytest.mark.parametrize("kind", ["dense", "autoregression", "rivers", "control", "activity"])
def test_the_search_is_invariant_to_the_order_and_units_of_the_columns(kind):
    frame = frame_of(kind)
    first, second = searched(frame), searched(other := reordered(frame))
    back = (..., *np.ix_(*[np.argsort(other.columns)] * 2))
    np.testing.assert_allclose(first.scores, second.scores[back], atol=0.02)
    # An edge without a direction is stored once, in the columns' order.
    both = np.array([first.kinds, second.kinds[back]])
    both = np.where(both.mT > Kind.DIRECTED, both.mT, both)
    assert first.kinds.any() and (both[0] == both[1]).all()


@pytest.mark.parametrize("seed", range(3))
def test_what_the_user_knows_holds_and_no_row_has_a_cycle(seed):
    frame = frame_of("dense", seed)
    free = searched_scores(frame)
    cause, effect, _ = max((edge for edge in free if edge[2] == "directed"), key=free.get)
    given = next(name for name in frame if name not in (cause, effect))
    edges = discover(
        frame,
        n_regimes=1,
        threshold=0.05,
        inputs=[given],
        forbid=[{"cause": cause, "effect": effect}],
        require=[{"cause": effect, "effect": cause, "lag": 0}],
    ).edges.query("cause != effect and kind == 'directed'")
    assert (cause, effect) not in zip(edges["cause"], edges["effect"], strict=True)
    assert given not in set(edges["effect"])
    within = nx.from_pandas_edgelist(edges.query("lag == 0"), "cause", "effect", None, nx.DiGraph)
    assert within.has_edge(effect, cause) and nx.is_directed_acyclic_graph(within)


class AsOnAGpu(TorchFunctionMode):
    """Refuses what only a tensor on the host allows: to meet an array, or to become one."""

    TAKE_ARRAYS = frozenset({"as_tensor", "__getitem__", "__setitem__"})

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, options or {}
        assert name in self.TAKE_ARRAYS or not any(isinstance(a, np.ndarray) for a in arguments)
        if name in ("numpy", "__array__"):
            assert getattr(arguments[0], "is_fetched", False), "lacks .cpu()"
        if name == "cpu":
            fetched = arguments[0].clone()
            fetched.is_fetched = True
            return fetched
        return function(*arguments, **options)


def test_the_search_and_the_posterior_keep_to_the_device_that_they_are_given(monkeypatch):
    monkeypatch.setattr(workers, "usable_cores", lambda: 1)  # a mode holds in one thread
    values = np.random.default_rng(0).laplace(size=(800, 3))
    values[:, 1] += np.roll(values[:, 0], 9) + np.sin(np.arange(800) / 3)
    values[:, 2] += values[:, 1] * np.repeat([1, -1], 400)
    values[::50, 0] = np.nan
    series, rows = Series(values, ("a", "b", "c")), np.split(np.arange(1, 800), [400])
    posterior.load()
    # A tensor that is made without naming a device lands on the meta device, and fails the fit.
    with torch.device("meta"), AsOnAGpu():
        found = inferred(
            RegimeSearches(series, rows, Task(open_lag=True), EngineSettings()).run(True)
        )
        findings(found, series, {})
    assert found.graphs.kinds[:, 9, 0, 1].all() and found.graphs.kinds[:, 0, 1, 2].all()
