import networkx as nx
import numpy as np
import pytest

from fantom_cli.core.errors import InputError
from fantom_cli.report.graphs import to_networkx, write_graphml
from tests.evaluation.builders import make_result, noise

NAMES = A, B, ALONE = "<script>x()</script>", 'a & "b"', "温度"
EDGES = [(0, A, B, 0, "undirected"), (0, A, B, 1), (1, B, A, None)]


def result(**run):
    return make_result(noise(10, NAMES), np.repeat([0, 1], 5), EDGES, **run)


def test_a_graph_has_every_variable_and_one_edge_for_each_lag():
    graph = to_networkx(result(), 0)
    assert tuple(graph) == NAMES
    edges = [(u, v, data["lag"], data["kind"]) for u, v, data in graph.edges(data=True)]
    assert edges == [(A, B, 0, "undirected"), (A, B, 1, "directed")]


def test_graphml_reads_back_as_the_same_graph(tmp_path):
    write_graphml(result(), tmp_path)
    for regime in (0, 1):
        read = nx.read_graphml(tmp_path / f"regime_{regime}.graphml", force_multigraph=True)
        assert tuple(read) == NAMES
        assert list(read.edges(data=True)) == list(to_networkx(result(), regime).edges(data=True))


def test_a_control_character_in_a_name_leaves_the_file_readable(tmp_path):
    write_graphml(make_result(noise(10, ["a\x07"])), tmp_path)
    assert list(nx.read_graphml(tmp_path / "regime_0.graphml")) == ["a\\x07"]


def test_an_unknown_regime_is_refused():
    with pytest.raises(InputError, match=r"no regime 2: choose from \[0, 1\]"):
        to_networkx(result(), 2)


def test_a_method_without_a_graph_gives_no_empty_one(tmp_path):
    write_graphml(result(has_graph=False), tmp_path)
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="regimes only"):
        to_networkx(result(has_graph=False), 0)


def test_graphml_keeps_each_kind_and_the_strengths_that_there_are(tmp_path):
    edges = [(0, "a", "b", 0, "bidirected"), (0, "b", "c", 0, "undirected"), (0, "a", "c", 30)]
    sized = make_result(noise(10, "abc"), edges=edges)
    sized.edges["strength"] = [0.5, np.nan, -2.0]
    write_graphml(sized, tmp_path)
    read = nx.read_graphml(tmp_path / "regime_0.graphml").edges(data=True)
    assert {(u, v): (data["kind"], data.get("strength")) for u, v, data in read} == {
        ("a", "b"): ("bidirected", 0.5),
        ("b", "c"): ("undirected", None),
        ("a", "c"): ("directed", -2.0),
    }
