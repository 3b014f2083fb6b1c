"""What all five algorithms share: the tests, the separating sets and the skeleton."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice
from math import comb

import numpy as np

from fantom_cli.methods.cim.marks import ARROW, MarkedGraph
from fantom_cli.methods.cim.settings import SearchSettings
from fantom_cli.methods.cim.testing.independence import Given, IndependenceTest

# Where edges do not thin out, the tests grow exponentially with the size of the sets. Without a
# cap from the user, the search stops before a size that could take more tests than this.
TEST_BUDGET = 250_000


@dataclass
class Search:
    """One run of an algorithm. `not_ancestor[j, i]` says that j is no ancestor of i."""

    test: IndependenceTest
    waves: Sequence[int]
    settings: SearchSettings
    not_ancestor: np.ndarray | None = None
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None
    separators: dict[tuple[int, int], Given] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        size = len(self.waves)
        self.graph = MarkedGraph(size)
        self.largest_p = np.zeros((size, size))  # over the tests that could remove the edge
        cap = self.settings.max_conditioning
        self.max_size = size if cap is None else cap
        self.tests_declined = 0  # what the next size could have taken, if the budget stopped it
        self.stage = ("the search", 0, 1)

    def in_window(self, x: int, y: int, candidates: Iterable[int]) -> list[int]:
        """The candidates that may separate x and y, going by their waves."""
        first, last = sorted((self.waves[x], self.waves[y]))
        if self.settings.earlier_waves:
            first = min(self.waves)
        return [v for v in candidates if first <= self.waves[v] <= last and v not in (x, y)]

    def first_separator(self, x: int, y: int, sets: Iterable[Given]) -> Given | None:
        """The first of `sets`, all of one size, given which x and y are independent."""
        remaining = iter(sets)
        while batch := list(islice(remaining, self.test.batch)):
            self.progress(*self.stage)
            p_values = self.test.p_values(x, y, batch)
            found = next((i for i, p in enumerate(p_values) if p >= self.settings.alpha), None)
            if self.graph.at[x][y]:
                largest = max(p_values) if found is None else p_values[found]
                self.largest_p[x, y] = self.largest_p[y, x] = max(self.largest_p[x, y], largest)
            if found is not None:
                return batch[found]
        return None

    def independent(self, x: int, y: int, given: Iterable[int]) -> bool:
        self.progress(*self.stage)
        return self.test.p_values(x, y, [tuple(sorted(given))])[0] >= self.settings.alpha

    def smallest_separator(
        self, x: int, y: int, pool: Sequence[int], limit: int | None = None, base: Given = ()
    ) -> Given | None:
        """`base` with the fewest members of `pool`, `limit` at most, that separate x and y."""
        most = min(len(pool), self.max_size - len(base), len(pool) if limit is None else limit)
        for size in range(most + 1):
            found = self.first_separator(x, y, extensions(base, pool, size))
            if found is not None:
                return found
        return None

    def separate(self, x: int, y: int, given: Given) -> None:
        self.graph.remove(x, y)
        self.separators[x, y] = self.separators[y, x] = given

    def find_skeleton(self) -> None:
        """PC-stable, conditioning only on neighbours within the pair's window of waves."""
        for size in range(self.max_size + 1):
            # The pools are fixed before any edge goes, so no edge depends on the order of pairs.
            pools = {
                (x, y): self.in_window(x, y, self.graph.neighbours[x]) if size else []
                for x, y in self.graph.steps()
            }
            most_tests = sum(comb(len(pool), size) for pool in pools.values())
            if not most_tests:
                break
            if self.settings.max_conditioning is None and size > 1 and most_tests > TEST_BUDGET:
                self.max_size, self.tests_declined = size - 1, most_tests
                break
            for done, ((x, y), pool) in enumerate(pools.items()):
                if self.graph.at[x][y]:
                    self.stage = (f"conditioning sets of size {size}", done, len(pools))
                    given = self.first_separator(x, y, combinations(pool, size))
                    if given is not None:
                        self.separate(x, y, given)
        self.stage = ("orientation", 0, 1)

    def put_known_arrowheads(self, from_waves: bool = True) -> None:
        if from_waves:
            self.graph.put_all(ARROW, np.less.outer(self.waves, self.waves))
        if self.not_ancestor is not None:
            self.graph.put_all(ARROW, self.not_ancestor.T)

    def put_colliders(self) -> None:
        for a, b, c in self.graph.unshielded_triples():
            if b not in self.separators[a, c]:
                self.graph.put(ARROW, at=b, facing=a)
                self.graph.put(ARROW, at=b, facing=c)


def extensions(base: Given, pool: Sequence[int], size: int) -> Iterable[Given]:
    """`base` joined with each subset of `pool` of that size."""
    return (tuple(sorted(base + extra)) for extra in combinations(pool, size))
