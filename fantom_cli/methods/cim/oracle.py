"""A mixture of graphs, its fused graph, and the independences that it implies."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fantom_cli.methods.cim.testing.independence import Given, IndependenceTest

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
    A component may be cyclic. Sets of vertices are held as the bits of an integer.
    """

    def __init__(
        self, mixture: Mixture, observed: Sequence[int], selection: Collection[int] = ()
    ) -> None:
        super().__init__()
        size = mixture.n_vertices * len(mixture.components)
        self._parents, self._children = [0] * size, [0] * size
        for parent, child in mixture.graph():
            self._parents[child] |= 1 << parent
            self._children[parent] |= 1 << child
        self._columns = [_bits(mixture.copies([vertex])) for vertex in observed]
        self._selection = _bits(mixture.copies(selection))

    def compute(self, x: int, y: int, sets: Sequence[Given]) -> list[float]:
        return [float(not self._connected(x, given) & self._columns[y]) for given in sets]

    def _connected(self, x: int, given: Given) -> int:
        """The vertices that are d-connected to x, by the Bayes ball."""
        blocked = self._selection
        for column in given:
            blocked |= self._columns[column]
        rising, falling = self._columns[x], 0  # reached from a child, and from a parent
        risen = fallen = 0
        while rising or falling:
            risen, fallen = risen | rising, fallen | falling
            up = _union(self._parents, rising & ~blocked | falling & blocked)
            down = _union(self._children, (rising | falling) & ~blocked)
            rising, falling = up & ~risen, down & ~fallen
        return (risen | fallen) & ~blocked


def _bits(vertices: set[int]) -> int:
    return sum(1 << vertex for vertex in vertices)


def _members(bits: int) -> Iterator[int]:
    while bits:
        vertex = bits.bit_length() - 1
        yield vertex
        bits ^= 1 << vertex


def _union(neighbours: Sequence[int], bits: int) -> int:
    union = 0
    for vertex in _members(bits):
        union |= neighbours[vertex]
    return union
