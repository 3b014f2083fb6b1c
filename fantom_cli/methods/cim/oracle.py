"""A mixture of graphs, its fused graph, and the independences that it implies."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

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
        vertices = range(mixture.n_vertices * len(mixture.components))
        edges = mixture.graph()
        self._parents = [{parent for parent, child in edges if child == v} for v in vertices]
        self._children = [{child for parent, child in edges if parent == v} for v in vertices]
        self._columns = [mixture.copies([vertex]) for vertex in observed]
        self._selection = mixture.copies(selection)

    def compute(self, x: int, y: int, sets: Sequence[Given]) -> list[float]:
        return [float(self._separated(x, y, given)) for given in sets]

    def _separated(self, x: int, y: int, given: Given) -> bool:
        """By the Bayes ball (Shachter, 1998), which rises to parents and falls to children."""
        blocked = self._selection.union(*(self._columns[column] for column in given))
        moves = [(vertex, True) for vertex in self._columns[x]]  # (vertex, reached from a child)
        seen = set(moves)
        for vertex, rising in moves:
            if vertex in self._columns[y] and vertex not in blocked:
                return False
            following = []
            if vertex not in blocked:
                following += [(child, False) for child in self._children[vertex]]
            if rising != (vertex in blocked):  # it rises on, or bounces off a collider
                following += [(parent, True) for parent in self._parents[vertex]]
            moves += set(following) - seen
            seen.update(following)
        return True
