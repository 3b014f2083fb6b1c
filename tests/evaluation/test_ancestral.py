from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from fantom_cli.core.dataset import TrueEdge, Truth
from fantom_cli.core.graph import AncestralGraph, Mark
from fantom_cli.evaluation.ancestral import score_ancestral

NAMES = tuple(f"{column}@{wave}" for wave in (1, 2, 3) for column in "abc")
MARKS = {"-": Mark.TAIL, "o": Mark.CIRCLE, ">": Mark.ARROW}


def marks(*edges):
    matrix = np.zeros((9, 9), dtype=int)
    for first, (at_first, at_second), second in map(str.split, edges):
        i, j = NAMES.index(first), NAMES.index(second)
        matrix[j, i], matrix[i, j] = MARKS[at_first], MARKS[at_second]
    return matrix


def graph(*edges):
    return AncestralGraph(NAMES, (1, 1, 1, 2, 2, 2, 3, 3, 3), marks(*edges), np.zeros((9, 9)))


def truth(*pairs, complete=True):
    return Truth(tuple(TrueEdge(None, *pair.split(), 0) for pair in pairs), complete=complete)


def test_only_edges_within_the_later_waves_count():
    known = truth("a@1 b@1", "a@2 b@2", "b@2 c@2", "a@3 b@3", "b@3 c@3", "hidden a@2")
    known = replace(known, edges=(*known.edges, TrueEdge(None, "a@1", "a@2", 1)))
    found = graph("a@1 -> b@1", "a@1 -> a@2", "a@2 -o b@2", "b@2 -- c@2", "a@3 o> b@3")
    expected = {"sensitivity": 0.5, "fallout": 0.25, "distance": 0.3125**0.5, "n_scored_edges": 4}
    expected |= {"n_adjacencies": 3, "adjacency_precision": 1}
    assert score_ancestral(found, known) == pytest.approx(expected)


def test_a_column_name_stands_for_every_wave():
    assert score_ancestral(graph("a@3 -o b@3"), truth("a b"))["sensitivity"] == 0.5


def test_a_tail_on_a_true_cycle_is_no_false_alarm_even_through_a_hidden_variable():
    found = graph("a@2 -- b@2")
    assert score_ancestral(found, truth("a@2 b@2"))["fallout"] == 1
    assert score_ancestral(found, truth("a@2 b@2", "b@2 h", "h a@2"))["fallout"] == 0


def test_without_edges_to_score_both_rates_are_zero():
    scores = score_ancestral(graph("a@2 -o b@2"), truth("a@1 b@1"))
    assert (scores["sensitivity"], scores["fallout"], scores["distance"]) == (0, 0, 1)


def test_a_partial_truth_takes_its_fallout_from_the_merged_waves():
    merged = marks("a@2 o- a@3", "b@2 -o b@3", "c@2 oo c@3", "a@2 -> c@3", "a@3 -- b@3")
    found = replace(graph("a@2 -- b@2"), merged_marks=merged[None])
    assert score_ancestral(found, truth("a b", complete=False))["fallout"] == 0.25
    assert score_ancestral(found, truth("a b"))["fallout"] == 0.5
    assert score_ancestral(found, Truth()) == {"merged_fallout": 0.25}


def test_bootstraps_give_a_mean_and_students_interval():
    fits = [marks(), marks("a@2 -o b@2"), marks("a@2 -o b@2", "a@3 -o b@3")] * 4
    scores = score_ancestral(replace(graph(), resampled_marks=np.array(fits)), truth("a b"))
    interval = stats.ttest_1samp([0, 0.5, 1] * 4, 0).confidence_interval()
    assert scores["sensitivity"] == 0.5
    assert (scores["sensitivity_low"], scores["sensitivity_high"]) == pytest.approx(interval)


def test_a_false_adjacency_lowers_the_precision_unless_the_truth_is_partial():
    found = graph("a@2 -o b@2", "a@2 oo c@2")
    assert score_ancestral(found, truth("a b"))["adjacency_precision"] == 0.5
    assert "adjacency_precision" not in score_ancestral(found, truth("a b", complete=False))
