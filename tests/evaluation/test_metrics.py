import importlib.util
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from fantom_cli.core.dataset import TrueEdge, Truth
from fantom_cli.evaluation.matching import match_regimes
from fantom_cli.evaluation.metrics import score_series
from tests.evaluation.builders import make_result, noise

SERIES = noise(100, "abc")
HALVES = np.repeat([0, 1], 50)


def score(found, true, labels=None, true_labels=None, complete=True, **run):
    truth = Truth(tuple(TrueEdge(*edge) for edge in true), true_labels, complete)
    return score_series(make_result(SERIES, labels, found, **run), truth, SERIES)


def random_graphs(rng, n_regimes, density):
    """(regimes, lags 0 to 2, cause, effect) booleans."""
    graphs = rng.random((n_regimes, 3, 3, 3)) < density
    graphs[:, 0] &= ~np.eye(3, dtype=bool)
    return graphs


def as_edges(graphs):
    return [(k, "abc"[i], "abc"[j], lag) for k, lag, i, j in np.argwhere(graphs).tolist()]


def random_labels(rng, n_regimes):
    return rng.permutation(np.append(np.arange(n_regimes), rng.integers(n_regimes, size=100)))[:100]


def stacked(graphs, order):
    """(lags, K d, K d): the block-diagonal matrices of the paper."""
    matrices = np.zeros((3, 3 * len(order), 3 * len(order)), dtype=bool)
    for place, regime in enumerate(order):
        if regime < len(graphs):
            matrices[:, 3 * place : 3 * place + 3, 3 * place : 3 * place + 3] = graphs[regime]
    return matrices


def matrix_scores(prefix, found, true, by_pair):
    wrong = found ^ true
    scores = {
        f"{prefix}_shd": np.triu(wrong | wrong.T).sum() if by_pair else wrong.sum(),
        f"{prefix}_nhd": wrong.mean(),
    }
    if true.any():
        scores[f"{prefix}_f1"] = 2 * (found & true).sum() / (found.sum() + true.sum())
        scores[f"{prefix}_ratio"] = wrong.sum() / (found.sum() + true.sum())
    return scores


@pytest.mark.parametrize("seed", range(30))
def test_scores_equal_those_of_stacked_matrices_under_a_best_matching(seed):
    rng = np.random.default_rng(seed)
    n_found, n_true = rng.integers(1, 4, size=2)
    found, true = random_graphs(rng, n_found, 0.4), random_graphs(rng, n_true, 0.4)
    labels, true_labels = random_labels(rng, n_found), random_labels(rng, n_true)
    blocks = range(max(n_found, n_true))
    agree = {p: np.mean(np.array(p)[true_labels] == labels) for p in permutations(blocks)}
    summaries = [graphs.any(axis=(0, 1)) & ~np.eye(3, dtype=bool) for graphs in (found, true)]
    answers = []
    for order in (p for p in agree if agree[p] == max(agree.values())):
        ours, theirs = stacked(found, order), stacked(true, blocks)
        answers.append(
            matrix_scores("inst", ours[0], theirs[0], by_pair=True)
            | matrix_scores("lag", ours[1:], theirs[1:], by_pair=False)
            | matrix_scores("summary", *summaries, by_pair=True)
            | {"regime_accuracy": agree[order]}
        )
    got = score(as_edges(found), as_edges(true), labels, true_labels, max_lag=2)
    assert any({name: got[name] for name in answer} == pytest.approx(answer) for answer in answers)


@pytest.mark.parametrize("seed", range(8))
def test_the_summary_scores_are_scikit_learns(seed):
    rng, series = np.random.default_rng(seed), noise(100, "abcdef")
    unknown, *pairs = permutations(series.names, 2)
    true, scored = rng.random((2, len(pairs))) < [[0.3], [0.8]]
    scores = rng.random((2, len(pairs))).round(1) * scored  # with ties, at two lags
    lines = [(0, *pair, lag) for lag in (1, 2) for pair in [*pairs, unknown, ("a", "a")]]
    table = make_result(series, None, lines).edges.assign(score=np.c_[scores, [[1, 1]] * 2].ravel())
    result = replace(make_result(series), edges=table.query("score > 0.7"))
    result.scores = table.query("score > 0")
    edges = tuple(TrueEdge(None, *pairs[at], None) for at in np.flatnonzero(true))
    got = score_series(result, Truth(edges, unknown=(unknown,)), series)
    highest, joined = scores.max(0), pd.Series(map(sorted, pairs)).str.join("")
    skeletons = [pd.Series(side).groupby(joined).any() for side in (true, highest > 0.7)]
    expected = {
        "summary_auroc": reference.roc_auc_score(true, highest),
        "summary_auprc": reference.average_precision_score(true, highest),
        "summary_precision": reference.precision_score(true, highest > 0.7),
        "summary_recall": reference.recall_score(true, highest > 0.7),
        "summary_f1": reference.f1_score(true, highest > 0.7),
        "skeleton_f1": reference.f1_score(*skeletons),
    }
    assert {name: got[name] for name in expected} == pytest.approx(expected)


def random_case_with_unoriented_edges(seed):
    rng = np.random.default_rng(seed)
    n_found, n_true = rng.integers(1, 4, size=2)
    kinds = ["directed", "directed", "undirected", "conflict", "bidirected", "partial"]
    found = as_edges(random_graphs(rng, n_found, rng.choice([0.1, 0.5, 1])))
    found = [(*edge, rng.choice(kinds)) for edge in found]
    true = as_edges(random_graphs(rng, n_true, rng.choice([0.1, 0.5, 1])))
    return found, true, random_labels(rng, n_found), random_labels(rng, n_true)


@pytest.mark.parametrize("seed", range(20))
def test_scores_stay_in_range(seed):
    case = random_case_with_unoriented_edges(seed)
    metrics, true = score(*case, max_lag=2), case[1]
    kinds = [(lag == 0, lag > 0, cause != effect) for _, cause, effect, lag in true]
    assert sum(name.endswith("_ratio") for name in metrics) == np.any(kinds, axis=0).sum()
    assert all(0 <= value <= 1 for name, value in metrics.items() if "shd" not in name)


def test_f1_and_accuracy_agree_with_the_reference_scorer(reference_dir, tmp_path):
    spec = importlib.util.spec_from_file_location("check_cases", reference_dir / "check_cases.py")
    reference = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(reference)
    for seed in range(15):
        found, true, labels, true_labels = random_case_with_unoriented_edges(seed)
        for name, edges, regimes in [("found", found, labels), ("true", true, true_labels)]:
            (tmp_path / name).mkdir(exist_ok=True)
            result = make_result(SERIES, regimes, edges)
            result.edges.to_csv(tmp_path / name / "edges.csv", index=False)
            result.regimes.to_csv(tmp_path / name / "regimes.csv", index=False)
        theirs = reference.score(tmp_path / "found", tmp_path / "true")
        ours = score(found, true, labels, true_labels, max_lag=2)
        lags = [lag for *_, lag in true]  # an F1 needs a true edge of its kind
        defined = {"inst_f1": 0 in lags, "lag_f1": any(lags), "regime_accuracy": True}
        for name, their_name in zip(defined, reference.SCORES, strict=True):
            assert (name in ours) == defined[name]
            if defined[name]:
                assert 100 * ours[name] == pytest.approx(theirs[their_name])


@pytest.mark.parametrize(
    ("found", "shd", "f1"),
    [
        ([(0, "a", "b", 0)], 0, 1),
        ([(0, "b", "a", 0)], 1, 0),
        ([(0, "a", "b", 0), (0, "b", "a", 0)], 1, 2 / 3),
        ([(0, "a", "b", 0, "undirected")], 1, 0),
        ([(0, "a", "b", 0, "conflict")], 1, 0),
        ([(0, "a", "b", 0), (0, "a", "c", 0, "undirected")], 1, 2 / 3),
        ([], 1, 0),
    ],
)
def test_one_true_edge_against_every_kind_of_estimate(found, shd, f1):
    metrics = score(found, [(0, "a", "b", 0)])
    for prefix in ("inst", "summary"):
        assert (metrics[f"{prefix}_shd"], metrics[f"{prefix}_f1"]) == (shd, pytest.approx(f1))


def test_a_reversed_lagged_edge_is_two_mistakes():
    assert score([(0, "b", "a", 1)], [(0, "a", "b", 1)])["lag_shd"] == 2


def test_without_a_true_edge_there_is_no_f1_and_false_edges_count_in_shd():
    true = [(0, "a", "b", 1)]
    for false, shd in ([], 0), ([(0, "b", "c", 0)], 1):
        metrics = score(true + false, true)
        assert (metrics["inst_shd"], metrics["lag_f1"]) == (shd, 1)
        assert not {"inst_f1", "inst_ratio"} & metrics.keys()


def test_a_stationary_method_is_matched_to_the_longest_regime_and_misses_the_rest():
    true = [(0, "a", "b", 1), (1, "b", "c", 1)]
    metrics = score([(0, "b", "c", 1)], true, true_labels=np.repeat([0, 1], [30, 70]))
    assert (metrics["regime_accuracy"], metrics["lag_shd"]) == (0.7, 1)
    assert metrics["lag_nhd"] == 1 / 36


def test_a_summary_truth_gives_summary_scores_only():
    found = [(0, "a", "b", 1), (1, "a", "b", 0), (1, "c", "c", 1)]
    metrics = score(found, [(None, "a", "b", None)], HALVES)
    assert (metrics["summary_shd"], metrics["summary_f1"]) == (0, 1)
    assert not any(name.startswith(("inst", "lag")) for name in metrics)


def test_a_summary_method_gives_summary_scores_only():
    metrics = score([(0, "a", "b", None)], [(0, "a", "b", 1), (0, "b", "c", 0)], summary=True)
    assert metrics["summary_f1"] == pytest.approx(2 / 3)
    assert not any(name.startswith(("inst", "lag")) for name in metrics)


def test_a_lag_orients_a_pair_in_the_summary():
    found = [(0, "a", "b", 0, "undirected"), (0, "b", "a", 1)]
    assert score(found, [(None, "b", "a", None)])["summary_f1"] == 1


def test_a_method_without_a_graph_is_scored_on_regimes_alone():
    metrics = score([], [(0, "a", "b", 0)], HALVES, 1 - HALVES, has_graph=False)
    assert metrics == {"regime_accuracy": 1}


def test_a_partial_truth_gives_recall_only():
    found = [(0, "a", "b", 1), (0, "c", "a", 1)]
    true = [(None, "a", "b", None), (None, "b", "c", None)]
    assert score(found, true, complete=False) == {"summary_recall": 0.5}


def test_true_graphs_without_labels_are_matched_by_their_edges():
    found, true = [(0, "a", "b", 1), (1, "b", "c", 1)], [(1, "a", "b", 1), (0, "b", "c", 1)]
    assert score(found, true, HALVES)["lag_f1"] == 1


def test_an_edge_of_no_regime_is_wanted_in_all():
    assert score([(0, "a", "b", 1)], [(None, "a", "b", 1)], HALVES)["lag_shd"] == 1


def test_true_edges_of_excluded_columns_are_not_counted():
    assert score([(0, "a", "b", 1)], [(0, "a", "b", 1), (0, "z", "b", 1)])["lag_f1"] == 1


def test_unlabelled_true_rows_are_left_out_and_unanswered_rows_are_wrong():
    assert match_regimes(np.array([0, 0, -1, 1]), np.array([-1, 5, 5, 7])) == ({0: 5, 1: 7}, 2 / 3)


def test_rows_out_of_time_order_and_missing_labels_are_lined_up():
    series = replace(SERIES, source_rows=np.random.default_rng(0).permutation(100))
    result = make_result(series, HALVES)
    result.regimes["regime"] = result.regimes["regime"].astype("Int64")
    result.regimes.loc[0, "regime"] = pd.NA
    assert score_series(result, Truth(regimes=HALVES), series) == {"regime_accuracy": 0.99}
