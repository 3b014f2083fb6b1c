"""The searches under a perfect test: no mark may be false."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from fantom_cli.core.graph import Mark, reachable
from fantom_cli.methods.cim.cci import run_cci
from fantom_cli.methods.cim.cim import CimSettings, run_cim
from fantom_cli.methods.cim.fci import DsepSettings, run_fci
from fantom_cli.methods.cim.independence import IndependenceTest
from fantom_cli.methods.cim.oracle import Mixture, Oracle
from fantom_cli.methods.cim.pc import run_pc
from fantom_cli.methods.cim.rfci import run_rfci
from fantom_cli.methods.cim.search import BaselineSettings, Search

UNLIMITED = DsepSettings(max_dsep_size=None)


def random_dag(rng, size, neighbours):
    return [pair for pair in combinations(range(size), 2) if rng.random() < neighbours / size]


def random_mixture(rng):
    """Three waves of four. Each component orders every wave anew, so the fused graph has cycles."""
    waves = np.repeat([1, 2, 3], 4)
    pairs = {*random_dag(rng, 12, 2.0), *((v, v + 4) for v in range(8) if rng.random() < 0.7)}
    components = []
    for _ in range(rng.integers(2, 4)):
        rank = waves + rng.random(12)
        kept = [pair for pair in sorted(pairs) if rng.random() < 0.9]
        components.append({tuple(sorted(pair, key=rank.__getitem__)) for pair in kept})
    varying = set.union(*components) - set.intersection(*components)
    switch_edges = {(12, child) for _, child in varying}
    return Mixture(13, [edges | switch_edges for edges in components], [12]), waves


def hide_and_select(rng, size, most_selected=2):
    order = rng.permutation(size).tolist()
    n_hidden, n_selected = rng.integers(3), rng.integers(most_selected + 1)
    return order[n_hidden + n_selected :], order[:n_selected]


def search_marks(algorithm, settings, mixture, observed, selection=(), waves=None, prior=None):
    column_waves = [1 if waves is None else waves[vertex] for vertex in observed]
    search = Search(Oracle(mixture, observed, selection), column_waves, settings, prior)
    algorithm(search, settings)
    return search.graph.to_array()


def ancestry(mixture, observed, selection):
    """[i, j]: whether column j is an ancestor of i, and whether of i or of the selection."""
    reach = reachable(mixture.fused())
    of_column = reach[np.ix_(observed, observed)].T
    return of_column, of_column | reach[np.ix_(observed, selection)].any(axis=1)


@pytest.mark.parametrize(
    "settings",
    [
        CimSettings(),
        CimSettings(reference_compatible=True),
        CimSettings(max_conditioning=1),
        CimSettings(earlier_waves=True),
    ],
)
def test_cim_makes_no_false_mark_on_cyclic_mixtures(settings):
    tails = cyclic = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        mixture, waves = random_mixture(rng)
        observed, selection = hide_and_select(rng, 12)
        of_column, or_selection = ancestry(mixture, observed, selection)
        prior = ~of_column.T & (rng.random(of_column.shape) < 0.15)
        marks = search_marks(run_cim, settings, mixture, observed, selection, waves, prior)
        assert or_selection[marks == Mark.TAIL].all(), seed
        assert not of_column[marks == Mark.ARROW].any(), seed
        tails += (marks == Mark.TAIL).sum()
        cyclic += reachable(mixture.fused()).diagonal().any()
    assert tails > 20 and cyclic > 15


def assert_sound(algorithm, settings, draw_edges, size, seeds):
    counts = np.zeros(4, dtype=int)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        graph = Mixture(size, [draw_edges(rng)])
        observed, selection = hide_and_select(rng, size, most_selected=seed % 3)
        marks = search_marks(algorithm, settings, graph, observed, selection)
        _, or_selection = ancestry(graph, observed, selection)
        assert or_selection[marks == Mark.TAIL].all(), seed
        assert not or_selection[marks == Mark.ARROW].any(), seed
        counts += np.bincount(marks.ravel(), minlength=4)
    assert counts[Mark.TAIL] > len(seeds) / 2 and counts[Mark.ARROW] > len(seeds)


@pytest.mark.parametrize("algorithm", [run_fci, run_rfci, run_cci])
def test_baseline_is_sound_on_a_single_dag(algorithm):
    assert_sound(algorithm, UNLIMITED, lambda rng: random_dag(rng, 10, 3.0), 10, range(100))


def random_cyclic_graph(rng):
    edges = [(a, b) if rng.random() < 0.7 else (b, a) for a, b in random_dag(rng, 9, 2.2)]
    cycle = rng.choice(9, rng.integers(2, 5), replace=False).tolist()
    return [*edges, *zip(cycle, [*cycle[1:], cycle[0]], strict=True)]


def test_cci_is_sound_on_a_single_cyclic_graph():
    assert_sound(run_cci, UNLIMITED, random_cyclic_graph, 9, range(300))


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        (run_rfci, BaselineSettings()),
        (run_fci, DsepSettings(max_dsep_size=None, earlier_waves=True)),
        (run_cci, DsepSettings(max_dsep_size=None, earlier_waves=True)),
    ],
)
def test_baseline_stays_sound_with_wave_arrowheads(algorithm, settings):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        dag = Mixture(9, [random_dag(rng, 9, 3.0)])
        observed, _ = hide_and_select(rng, 9, most_selected=0)
        marks = search_marks(algorithm, settings, dag, observed, waves=np.repeat([1, 2, 3], 3))
        of_column, _ = ancestry(dag, observed, [])
        assert of_column[marks == Mark.TAIL].all(), seed
        assert not of_column[marks == Mark.ARROW].any(), seed


def test_a_mixture_shows_fci_a_false_collider_but_not_cim():
    # 0 -> 1 in one component and 1 -> 2 in the other: 1 is an ancestor of 2, yet 0 and 2 are
    # independent. The switch is left out, as if it were observed and held fixed.
    mixture = Mixture(3, [[(0, 1)], [(1, 2)]])
    assert search_marks(run_fci, UNLIMITED, mixture, [0, 1, 2])[2, 1] == Mark.ARROW
    assert search_marks(run_cim, CimSettings(), mixture, [0, 1, 2])[2, 1] == Mark.CIRCLE


def test_cci_finds_the_two_cycle_that_fci_misreads():
    graph = Mixture(4, [[(0, 2), (1, 3), (2, 3), (3, 2)]])
    marks = search_marks(run_cci, UNLIMITED, graph, [0, 1, 2, 3])
    assert marks[2, 3] == marks[3, 2] == Mark.TAIL
    assert search_marks(run_fci, UNLIMITED, graph, [0, 1, 2, 3])[2, 3] == Mark.CIRCLE


class TwoSeparators(IndependenceTest):
    """Columns 0 and 3 are independent given 1 alone or 2 alone; nothing else is."""

    def compute(self, x, y, sets):
        return [float((x, y) == (0, 3) and len(given) == 1) for given in sets]


@pytest.mark.parametrize(("compatible", "expected"), [(False, Mark.TAIL), (True, Mark.CIRCLE)])
def test_only_the_default_mode_seeks_a_second_separator_in_the_last_wave(compatible, expected):
    settings = CimSettings(reference_compatible=compatible)
    search = Search(TwoSeparators(), [1, 2, 2, 2], settings)
    run_cim(search, settings)
    assert search.separators[0, 3] == (1,)
    assert search.graph.at[3][1:3] == [Mark.TAIL, expected]


def test_the_oracle_agrees_with_networkx_on_the_mixture_graph():
    answers = set()
    for seed in range(20):
        rng = np.random.default_rng(seed)
        mixture, _ = random_mixture(rng)
        graph = nx.DiGraph(mixture.graph())
        graph.add_nodes_from(mixture.copies(range(13)))
        oracle = Oracle(mixture, range(11), selection=[11])
        for _ in range(30):
            x, y, *given = rng.permutation(11)[: rng.integers(2, 8)].tolist()
            groups = (mixture.copies(group) for group in ([x], [y], [*given, 11]))
            expected = nx.is_d_separator(graph, *groups)
            assert oracle.p_values(x, y, [tuple(sorted(given))]) == [expected]
            answers.add(expected)
    assert answers == {True, False}


def test_pc_finds_the_pattern_that_causal_learn_derives_from_the_dag():
    from causallearn.graph.Dag import Dag
    from causallearn.graph.GraphNode import GraphNode
    from causallearn.utils.DAG2CPDAG import dag2cpdag

    for seed in range(60):
        edges = random_dag(np.random.default_rng(seed), 8, 3.5)
        nodes = [GraphNode(str(vertex)) for vertex in range(8)]
        dag = Dag(nodes)
        for parent, child in edges:
            dag.add_directed_edge(nodes[parent], nodes[child])
        pattern = dag2cpdag(dag).graph
        marks = search_marks(run_pc, BaselineSettings(), Mixture(8, [edges]), list(range(8)))
        assert np.array_equal(marks != Mark.NONE, pattern != 0), seed
        assert np.array_equal(marks == Mark.ARROW, pattern.T == 1), seed


@pytest.mark.parametrize("algorithm", [run_fci, run_rfci])
def test_baseline_finds_the_graph_of_causal_learns_fci(algorithm):
    from causallearn.search.ConstraintBased.FCI import fci

    codes = {0: Mark.NONE, 2: Mark.CIRCLE, 1: Mark.ARROW, -1: Mark.TAIL}
    for seed in range(25):
        rng = np.random.default_rng(seed)
        edges = random_dag(rng, 8, 3.0)
        dag = nx.DiGraph(edges)
        dag.add_nodes_from(range(8))
        observed = rng.permutation(8)[:7].tolist()
        renamed = nx.relabel_nodes(dag, {v: observed.index(v) if v in observed else 7 for v in dag})
        theirs, _ = fci(np.zeros((9, 7)), "d_separation", true_dag=renamed, show_progress=False)
        marks = search_marks(algorithm, UNLIMITED, Mixture(8, [edges]), observed)
        assert np.array_equal(marks, np.vectorize(codes.get)(theirs.graph.T)), seed
