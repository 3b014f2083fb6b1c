import numpy as np
import pandas as pd
import pytest
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.independence_tests.parcorr_wls import ParCorrWLS
from tigramite.independence_tests.robust_parcorr import RobustParCorr
from tigramite.lpcmci import LPCMCI
from tigramite.pcmci import PCMCI
from tigramite.rpcmci import RPCMCI

from fantom_cli import discover
from fantom_cli.core.errors import FitError, InputError, NotConverged
from fantom_cli.core.graph import Kind
from fantom_cli.core.knowledge import EdgeRule, Knowledge
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines import lpcmci, pcmci_plus, rpcmci
from fantom_cli.methods.baselines.pcmci_plus import PcmciPlusSettings
from fantom_cli.methods.baselines.rpcmci import RpcmciSettings
from fantom_cli.methods.baselines.tigramite_adapter import read_graphs

TESTS = {"parcorr": ParCorr, "robust_parcorr": RobustParCorr, "parcorr_wls": ParCorrWLS}


def as_links(kinds):
    """Back to the library's (cause, effect, lags) strings."""
    links = np.full(kinds.shape[::-1], "", dtype="<U3")
    marks = {Kind.DIRECTED: "-->", Kind.UNDIRECTED: "o-o", Kind.CONFLICT: "x-x"}
    marks |= {Kind.BIDIRECTED: "<->", Kind.PARTIAL: "o->"}
    for lag, cause, effect in np.argwhere(kinds):
        link = links[cause, effect, lag] = marks[kinds[lag, cause, effect]]
        if lag == 0:
            links[effect, cause, 0] = link.replace("-->", "<--").replace("o->", "<-o")
    return links


def flipping(n_rows=240, switch=130):
    """a drives b with a sign that flips."""
    values = np.random.default_rng(0).normal(size=(n_rows, 2))
    labels = (np.arange(n_rows) >= switch).astype(int)
    values[1:, 1] = 0.3 * values[1:, 1] + (1 - 2 * labels[1:]) * values[:-1, 0]
    return Series(values, ("a", "b")), labels


def test_lpcmci_equals_the_library_where_a_cause_is_hidden(linear_series):
    series = linear_series(400, n_variables=6, present_share=0.4, seed=1)[0]
    series = series.select(series.names[1:])
    graph = lpcmci.fit(series, Task(), lpcmci.LpcmciSettings()).graph
    direct = LPCMCI(DataFrame(series.values), ParCorr()).run_lpcmci(tau_max=1)
    assert np.isin(graph.kinds, (Kind.BIDIRECTED, Kind.PARTIAL)).any()
    np.testing.assert_array_equal(as_links(graph.kinds[0]), direct["graph"])


@pytest.mark.parametrize("test", TESTS)
def test_pcmci_plus_equals_the_library(linear_series, test):
    series, _, _ = linear_series(200, n_variables=4, present_share=0.5, seed=1)
    graph = pcmci_plus.fit(series, Task(max_lag=2), PcmciPlusSettings(test)).graph
    direct = PCMCI(DataFrame(series.values), TESTS[test]()).run_pcmciplus(tau_max=2, pc_alpha=0.01)
    assert graph.kinds[0, 0].any() and graph.kinds[0, 1].any()
    np.testing.assert_array_equal(as_links(graph.kinds[0]), direct["graph"])


def test_a_regime_that_returns_equals_the_library_on_separate_data_sets(linear_series):
    series, _, _ = linear_series(600, n_variables=4, present_share=0.5)
    partition = np.repeat([0, 1, 0], [150, 250, 200])
    graph = pcmci_plus.fit(series, Task(partition=partition), PcmciPlusSettings()).graph
    parts = DataFrame({0: series.values[:150], 1: series.values[400:]}, analysis_mode="multiple")
    direct = PCMCI(parts, ParCorr()).run_pcmciplus(tau_max=1, pc_alpha=0.01)
    np.testing.assert_array_equal(as_links(graph.kinds[0]), direct["graph"])
    found = graph.kinds[0] != 0
    strengths = np.abs(direct["val_matrix"].transpose(2, 0, 1))
    np.testing.assert_allclose(graph.scores[0][found], strengths[found])


def test_conflicts_and_unoriented_edges_are_kept_once():
    links = np.array([["", "x-x", "<--"], ["x-x", "", "o-o"], ["-->", "o-o", ""]])[:, :, None]
    results = {"graph": links, "val_matrix": np.ones(links.shape)}
    (kinds,) = read_graphs([results], ~np.eye(3, dtype=bool)[None]).kinds
    assert kinds[0].tolist() == [[0, Kind.CONFLICT, 0], [0, 0, Kind.UNDIRECTED], [1, 0, 0]]


def test_pcmci_plus_on_a_linear_gaussian_series(linear_series, f1):
    # Sparse at lag 0: in a dense graph paths cancel, which breaks the faithfulness that it assumes.
    series, true, _ = linear_series(2000, present_share=0.1)
    kinds = pcmci_plus.fit(series, Task(), PcmciPlusSettings()).graph.kinds
    assert f1(kinds[:, 1], true[:, 1]) >= 0.9


def test_forbidding_one_direction_at_lag_0_leaves_the_other():
    values = np.random.default_rng(0).normal(size=(200, 2)) @ [[1, 1], [0, 1]]
    task = Task(knowledge=Knowledge(forbid=(EdgeRule("a", "b"),)))
    kinds = pcmci_plus.fit(Series(values, ("a", "b")), task, PcmciPlusSettings()).graph.kinds
    assert kinds[0, 0].tolist() == [[0, 0], [Kind.DIRECTED, 0]]


def test_a_failure_of_the_library_keeps_its_reason(monkeypatch):
    monkeypatch.setattr(ParCorr, "get_dependence_measure", lambda *_, **__: 1 / 0)
    with pytest.raises(FitError, match="tigramite failed: ZeroDivisionError"):
        pcmci_plus.fit(flipping()[0], Task(), PcmciPlusSettings())
    with pytest.raises(NotConverged, match="ZeroDivisionError"):
        rpcmci.fit(flipping()[0], Task(n_regimes=2), RpcmciSettings())


def test_rpcmci_finds_two_regimes_and_equals_the_library():
    series, labels = flipping()
    settings = RpcmciSettings(max_transitions=1, iterations=5, restarts=1)
    fit = rpcmci.fit(series, Task(n_regimes=2), settings)
    assert max((fit.labels == labels).mean(), (fit.labels != labels).mean()) >= 0.95
    assert (fit.graph.kinds[:, 1, 0, 1] == Kind.DIRECTED).all()

    search = RPCMCI(DataFrame(series.standardised().values), ParCorr(), seed=0)
    direct = search.run_rpcmci(2, 1, num_iterations=5, max_anneal=1, n_jobs=1)
    np.testing.assert_array_equal(fit.labels[1:], direct["regimes"].argmax(axis=0)[1:])
    for regime, kinds in enumerate(fit.graph.kinds):
        np.testing.assert_array_equal(as_links(kinds), direct["causal_results"][regime]["graph"])


def test_rpcmci_says_which_rows_it_left_out():
    frame = pd.DataFrame(flipping()[0].values, columns=["a", "b"])
    frame.loc[180, "a"] = np.nan
    result = discover(frame, "rpcmci", n_regimes=2, iterations=2, restarts=1, max_transitions=1)
    left_out = result.regimes[180:]
    assert set(left_out["regime"]) == {result.regimes["regime"][179]}
    assert set(left_out["probability"]) == {0.5} and result.regimes["probability"][100] > 0.5
    assert any("180 of 240 rows. The others take" in text for text in result.warnings)


@pytest.mark.parametrize(
    ("n_rows", "task", "message"),
    [
        (100_000, Task(n_regimes=2), "GB of memory"),
        (200, Task(), "n_regimes=2"),
        (200, Task(max_lag=0, n_regimes=2), "lagged edges only"),
    ],
)
def test_rpcmci_refuses_before_it_starts(n_rows, task, message):
    with pytest.raises(InputError, match=message):
        rpcmci.fit(flipping(n_rows)[0], task, RpcmciSettings())
