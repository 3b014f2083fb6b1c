from dataclasses import make_dataclass

import numpy as np
import pandas as pd
import pytest

from fantom_cli import InputError, discover, load_result
from fantom_cli.core.graph import EdgeStrengths, Kind, RegimeGraphs
from fantom_cli.core.method import Fit, Method


@pytest.fixture(scope="module")
def result():
    """a ↔ b at 0.7, b — c at 0.6 and a → c at lag 1, with a weak link a — c left out."""
    kinds, scores = np.zeros((1, 2, 3, 3), dtype=int), np.full((1, 2, 3, 3), np.nan)
    kinds[0, 0, 0, 1], kinds[0, 0, 1, 2], kinds[0, 1, 0, 2] = Kind.BIDIRECTED, Kind.UNDIRECTED, 1
    scores[0, 0] = [[np.nan, 0.7, 0.3], [0.7, np.nan, 0.6], [0.3, 0.6, np.nan]]
    scores[0, 1, 0, 2] = 0.99
    strengths = EdgeStrengths(*np.arange(4.0 * scores.size).reshape(4, *scores.shape))
    graph = RegimeGraphs(kinds, scores, 0.5, strengths=strengths)
    method = Method(make_dataclass("Settings", []), lambda *_: Fit(graph, "a probability"))
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=["a", "b", "c"])
    return discover(frame, method, max_lag=1)


def test_a_lower_threshold_leaves_a_pair_without_a_direction_as_one_edge(result):
    edges = result.with_threshold(0.1).edges
    assert list(edges) == list(result.edges)
    assert edges["kind"].tolist() == ["bidirected", "undirected", "undirected", "directed"]
    pd.testing.assert_frame_equal(edges.dropna().reset_index(drop=True), result.edges)


@pytest.mark.usefixtures("no_reports")
def test_edges_come_back_with_their_kinds_and_strengths_even_after_saving(result, tmp_path):
    higher = result.with_threshold(0.9)
    assert higher.edges["kind"].tolist() == ["directed"]
    again = load_result(higher.save(tmp_path)).with_threshold(0.5)
    pd.testing.assert_frame_equal(again.edges, result.edges)
    assert again.tables.keys() == result.tables.keys()


def test_the_residuals_are_those_of_the_new_graph(frame):
    fitted = discover(frame, "dynotears")
    bare = discover(frame, "dynotears", threshold=1e6).tables["residuals"]
    assert not fitted.tables["residuals"].equals(bare)
    pd.testing.assert_frame_equal(fitted.with_threshold(1).tables["residuals"], bare)
    fitted.dataset = None
    assert "residuals" not in fitted.with_threshold(1).tables


@pytest.mark.parametrize(
    ("threshold", "words"),
    [(90, "scores run from 0.3 to 0.99"), ("0.9", "a number"), (None, "a number")],
)
def test_a_threshold_that_is_no_score_is_refused(result, threshold, words):
    with pytest.raises(InputError, match=words):
        result.with_threshold(threshold)
