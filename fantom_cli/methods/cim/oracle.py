"""A mixture of graphs, its fused graph, and the independences that it implies."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from fantom_cli.methods.cim.independence import Given, IndependenceTest

Edge = tuple[int, int]  # (parent, child)


@dataclass(frozen=True)
class Mixture:
    """Component graphs on the same vertices. The `mixing` vertices choose among them."""

    n_vertices: int
    components: Sequence[Collection[Edge]]
    mixing: Collection[int] = ()

    def fused(self) -> np.ndarray:
        """(parent, child) booleans: the components' union, which defines ancestry."""
        adjacency = np.zeros((self.n_vertices, self.n_vertices), dtype=bool)
        for edges in self.components:
            for parent, child in edges:
                adjacency[parent, child] = True
        return adjacency

    def copy_of(self, vertex: int, component: int) -> int:
        return vertex if vertex in self.mixing else vertex + component * self.n_vertices

    def copies(self, vertices: Iterable[int]) -> set[int]:
        return {self.copy_of(v, k) for v in vertices for k in range(len(self.components))}

    def graph(self) -> set[Edge]:
        """The mixture graph: one copy of each component, sharing only the mixing vertices."""
        return {
            (self.copy_of(parent, k), self.copy_of(child, k))
            for k, edges in enumerate(self.components)
            for parent, child in edges
        }


class Oracle(IndependenceTest):
    """p is 1 when all copies of x are d-separated from all copies of y, and 0 otherwise.

    Column k is the vertex `observed[k]`. The `selection` vertices are always conditioned on.
    A component may be cyclic.
    """

    def __init__(
        self, mixture: Mixture, observed: Sequence[int], selection: Collection[int] = ()
    ) -> None:
        super().__init__()
        vertices, edges = range(mixture.n_vertices * len(mixture.components)), mixture.graph()
        self._parents = [{parent for parent, child in edges if child == v} for v in vertices]
        self._children = [{child for parent, child in edges if parent == v} for v in vertices]
        self._columns = [mixture.copies([vertex]) for vertex in observed]
        self._selection = mixture.copies(selection)
        self._connected = cache(self._bayes_ball)  # one walk from x serves every y

    def compute(self, x: int, y: int, sets: Sequence[Given]) -> list[float]:
        return [float(self._columns[y].isdisjoint(self._connected(x, given))) for given in sets]

    def _bayes_ball(self, x: int, given: Given) -> tuple[int, ...]:
        """The vertices that are d-connected to column x (Shachter, 1998)."""
        blocked = self._selection.union(*[self._columns[column] for column in given])
        rising: set[int] = self._columns[x]  # just reached from a child
        falling: set[int] = set()  # just reached from a parent
        risen, fallen = rising, falling
        while rising or falling:
            up = [self._parents[v] for v in (rising - blocked) | (falling & blocked)]
            down = [self._children[v] for v in (rising | falling) - blocked]
            rising, falling = set().union(*up) - risen, set().union(*down) - fallen
            risen, fallen = risen | rising, fallen | falling
        return tuple((risen | fallen) - blocked)
