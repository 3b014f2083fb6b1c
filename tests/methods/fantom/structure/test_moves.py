"""The links within a row are remembered between moves, and must follow every change."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.structure.moves import Graphs

N = 5


@dataclass(eq=False)
class StandIn:
    variable: int
    regimes: tuple
    parents: tuple = ()
    current: object = None


def test_the_remembered_links_equal_those_read_afresh():
    rng = np.random.default_rng(0)

    def drawn():
        return tuple(Parent(int(c), int(rng.integers(2))) for c in rng.choice(N, 2))

    graphs = Graphs(SimpleNamespace(beyond=np.eye(N)), 2)
    groups = [[(0, 1)], [(0,), (1,)]]
    graphs.nodes = [StandIn(v, group) for v in range(N) for group in groups[v % 2]]
    for _ in range(200):
        moved, tried = rng.choice(graphs.nodes, 2)
        if rng.random() < 0.3:
            moved.parents, moved.current = drawn(), object()
        after, regimes = {tried: drawn()} if rng.random() < 0.5 else {}, rng.choice(2, 2).tolist()
        expected = {
            (parent.cause, unit.variable)
            for unit in graphs.nodes
            for parent in after.get(unit, unit.parents)
            if not parent.lag and {*unit.regimes} & {*regimes}
        }
        present = graphs.present(regimes, after)
        assert {*map(tuple, np.argwhere(present).tolist())} == expected
        present[:] = True  # a caller may write to its copy
