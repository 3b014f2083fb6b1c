import numpy as np
import pytest
from causallearn.graph.GraphNode import GraphNode
from causallearn.search.ConstraintBased.CDNOD import cdnod as library_cdnod
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

from fantom_cli.core.errors import FitError, InputError
from fantom_cli.core.graph import Kind
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines import cdnod
from fantom_cli.methods.baselines.cdnod import CdnodSettings


def noise(n_rows, n_variables=2):
    return np.random.default_rng(0).normal(size=(n_rows, n_variables))


@pytest.mark.parametrize("seed", range(4))
def test_equals_the_library_on_lagged_copies(linear_series, seed):
    series, _, _ = linear_series(300, 300, n_variables=5, present_share=0.4, seed=seed)
    kinds = cdnod.fit(series, Task(), CdnodSettings("fisherz", max_conditioning=None)).graph.kinds[
        0, 0
    ]

    time_order = BackgroundKnowledge()
    for node in range(10):
        time_order.add_node_to_tier(GraphNode(f"X{node + 1}"), int(node < 5))
    copies = np.hstack([series.values[1:], series.values[:-1]])
    time = np.arange(599.0)[:, None]
    marks = library_cdnod(copies, time, 0.01, background_knowledge=time_order).G.graph
    ends = [(i, j) for i in range(10) for j in range(5) if i % 5 != j and marks[i, j] == -1]
    directed = {(i % 5, j) for i, j in ends if marks[j, i] == 1}
    unoriented = {(i, j) for i, j in ends if marks[j, i] == -1 and i < j}
    unoriented -= directed | {(j, i) for i, j in directed if marks[i + 5, j]}
    assert directed
    assert set(map(tuple, np.argwhere(kinds == Kind.DIRECTED))) == directed
    assert set(map(tuple, np.argwhere(kinds == Kind.UNDIRECTED))) == unoriented


def test_a_changing_mechanism_is_named_and_orients_its_edge():
    values, partition = noise(1000), np.repeat([0, 1], 500)
    values[:, 0] += 2 * partition
    values[:, 1] += values[:, 0]
    fit = cdnod.fit(Series(values, ("a", "b")), Task(partition=partition), CdnodSettings())
    assert fit.tables["changing_variables"]["changed"].tolist() == [True, False]
    assert fit.graph.kinds[:, 0].tolist() == [[[0, Kind.DIRECTED], [0, 0]]] * 2


def test_a_regime_that_comes_and_goes_is_seen():
    values = noise(900)
    values[300:600, 0] += 2
    fit = cdnod.fit(Series(values, ("a", "b")), Task(), CdnodSettings())
    assert fit.tables["changing_variables"]["changed"].tolist() == [True, False]


@pytest.mark.parametrize(("test", "max_rows"), [("rcit", None), ("kci", 200)])
def test_kernel_tests_subsample_openly_and_see_what_correlation_misses(test, max_rows):
    values, partition = noise(100_000), np.repeat([0, 1], 50_000)
    values[1:, 1] += 3 * np.abs(values[:-1, 0])
    series, task = Series(values, ("a", "b")), Task(partition=partition)
    state = np.random.get_state()[1].copy()
    first, again = (cdnod.fit(series, task, CdnodSettings(test, max_rows=max_rows)) for _ in "12")
    assert first.graph.kinds[0, 0, 0, 1] == Kind.DIRECTED
    assert "evenly spaced rows of 99,998" in task.monitor.warnings[0]
    np.testing.assert_array_equal(first.graph.scores, again.graph.scores)
    np.testing.assert_array_equal(state, np.random.get_state()[1])


def test_a_kernel_matrix_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match="GB of memory"):
        cdnod.fit(Series(noise(10**6), ("a", "b")), Task(), CdnodSettings("kci", max_rows=10**6))


def test_a_cycle_is_kept_and_reported(monkeypatch):
    marks = np.zeros((7, 7), dtype=int)
    marks[[0, 1, 2], [1, 2, 0]], marks[[1, 2, 0], [0, 1, 2]] = -1, 1
    monkeypatch.setattr(cdnod, "_search", lambda *_: (marks, np.zeros((7, 7))))
    task = Task()
    fit = cdnod.fit(Series(noise(50, 3), ("a", "b", "c")), task, CdnodSettings())
    assert fit.graph.kinds.sum() == 3
    assert "cycle at lag 0 through a, b, c" in task.monitor.warnings[0]


def test_a_failure_of_the_library_keeps_its_reason(monkeypatch):
    monkeypatch.setattr("causallearn.utils.cit.RCIT.__call__", lambda *_: 1 / 0)
    with pytest.raises(FitError, match="causal-learn failed: ZeroDivisionError"):
        cdnod.fit(Series(noise(50), ("a", "b")), Task(), CdnodSettings())
