"""A graph whose edges carry a mark at each end, while it is being oriented."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from fantom_cli.core.graph import Mark, reachable

NONE, CIRCLE, ARROW, TAIL = map(int, (Mark.NONE, Mark.CIRCLE, Mark.ARROW, Mark.TAIL))

Step = tuple[int, int]
Triple = tuple[int, int, int]


class MarkedGraph:
    """It starts complete. `at[i][j]` is the mark at j, in lists for fast access to one mark."""

    def __init__(self, size: int) -> None:
        self.vertices = range(size)
        self.at = [[NONE if i == j else CIRCLE for j in self.vertices] for i in self.vertices]
        self.neighbours = [[j for j in self.vertices if j != i] for i in self.vertices]
        self.changes = 0

    def to_array(self) -> np.ndarray:
        return np.array(self.at, dtype=np.int8)

    def remove(self, a: int, b: int) -> None:
        self.at[a][b] = self.at[b][a] = NONE
        self.neighbours[a].remove(b)
        self.neighbours[b].remove(a)
        self.changes += 1

    def put(self, mark: int, *, at: int, facing: int) -> None:
        """Only a circle changes, so prior knowledge and earlier conclusions always stand."""
        if self.at[facing][at] == CIRCLE:
            self.at[facing][at] = mark
            self.changes += 1

    def put_all(self, mark: int, wanted: np.ndarray) -> None:
        """`wanted[i, j]` asks for the mark at j."""
        for i, j in np.argwhere(wanted & (self.to_array() == CIRCLE)).tolist():
            self.put(mark, at=j, facing=i)

    def direct(self, cause: int, effect: int) -> None:
        self.put(TAIL, at=cause, facing=effect)
        self.put(ARROW, at=effect, facing=cause)

    def undirect(self, a: int, b: int) -> None:
        self.put(TAIL, at=a, facing=b)
        self.put(TAIL, at=b, facing=a)

    def clear_marks(self) -> None:
        for a, b in self.steps():
            self.at[a][b] = CIRCLE

    def is_directed(self, cause: int, effect: int) -> bool:
        return self.at[cause][effect] == ARROW and self.at[effect][cause] == TAIL

    def is_collider(self, a: int, b: int, c: int) -> bool:
        return self.at[a][b] == self.at[c][b] == ARROW

    def is_unshielded(self, a: int, b: int, c: int) -> bool:
        return a != c and not self.at[a][c] and bool(self.at[a][b] and self.at[b][c])

    def steps(self) -> list[Step]:
        """Every edge, once in each direction."""
        return [(a, b) for a in self.vertices for b in self.neighbours[a]]

    def circles(self) -> Iterator[Step]:
        """Each (a, b) whose edge has a circle at a when its turn comes."""
        return ((a, b) for a, b in self.steps() if self.at[b][a] == CIRCLE)

    def unshielded_triples(self) -> list[Triple]:
        """Each a - b - c with a < c not adjacent."""
        return [
            (a, b, c)
            for b in self.vertices
            for a, c in combinations(self.neighbours[b], 2)
            if not self.at[a][c]
        ]

    def arrows_into_circles(self) -> Iterator[Triple]:
        """Each a *-> b o-* c with a and c not adjacent."""
        for b, c in self.circles():
            for a in self.neighbours[b]:
                if self.at[a][b] == ARROW and self.is_unshielded(a, b, c):
                    yield a, b, c

    def tail_paths(self) -> np.ndarray:
        """[i, j] is true when a path from i to j has a tail at the start of every edge."""
        return reachable(self.to_array().T == TAIL)

    def put_transitive_tails(self) -> None:
        """An ancestor of an ancestor is an ancestor."""
        self.put_all(TAIL, self.tail_paths().T)

    def walks(self, first: Step, may_pass: Callable[[int, int, int], bool]) -> dict[Step, Step]:
        """Each step of the walks that begin with `first`, mapped to the step before it."""
        before = {first: first}
        queue = deque([first])
        while queue:
            a, b = step = queue.popleft()
            for c in self.neighbours[b]:
                if c != a and (b, c) not in before and may_pass(a, b, c):
                    before[b, c] = step
                    queue.append((b, c))
        return before

    def apply_until_stable(self, *rules: Callable[["MarkedGraph"], None]) -> None:
        """A rule runs only when those before it have nothing left to do."""
        position = 0
        while position < len(rules):
            changes = self.changes
            rules[position](self)
            position = position + 1 if self.changes == changes else 0
