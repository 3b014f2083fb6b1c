"""What all five algorithms share: the settings, the separating sets and the skeleton."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice
from math import comb
from typing import Literal

import numpy as np

from fantom_cli.core.errors import InputError, require_between
from fantom_cli.methods.cim.independence import Given, IndependenceTest
from fantom_cli.methods.cim.marks import ARROW, MarkedGraph, Triple

# Where edges do not thin out, the tests grow exponentially with the size of the sets. Without a
# cap from the user, the search stops before a size that could take more tests than this.
TEST_BUDGET = 250_000


@dataclass(frozen=True)
class SearchSettings:
    alpha: float = 0.01  # a p-value of at least this counts as independence
    test: Literal["gcm", "fisherz", "rcit", "kci", "chisq", "gsq"] = "gcm"  # or causal-learn's
    regressor: Literal["linear", "spline", "trees"] = "spline"  # of gcm: linear, spline or trees
    ties: Literal["average", "random"] = "average"  # in rank; random is the author's way
    max_conditioning: int | None = None  # the largest set; None: within 250,000 tests a size
    earlier_waves: bool = False  # also condition on waves before both variables
    bootstraps: int = 0  # resamples of the subjects, the same for every method
    merged_check: bool = True  # search again with the last two waves merged

    def __post_init__(self) -> None:
        if not 0 < self.alpha < 1:
            raise InputError(f"alpha must be above 0 and below 1, but is {self.alpha}.")
        require_between(self, 0, 1000, "max_conditioning", "bootstraps")
        for name in ("regressor", "ties"):
            if self.test != "gcm" and getattr(self, name) != getattr(SearchSettings, name):
                raise InputError(f"{name} is a setting of test=gcm, but test is {self.test}.")


@dataclass(frozen=True)
class BaselineSettings(SearchSettings):
    wave_arrowheads: bool = True  # False uses the waves for the skeleton only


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
        """PC-stable (Colombo and Maathuis, 2014), within each pair's window of waves."""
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

    def put_colliders(self, triples: Iterable[Triple]) -> None:
        """Orient each unshielded triple whose middle is not in the separator of its ends."""
        for a, b, c in triples:
            if b not in self.separators[a, c]:
                self.graph.put(ARROW, at=b, facing=a)
                self.graph.put(ARROW, at=b, facing=c)


def extensions(base: Given, pool: Sequence[int], size: int) -> Iterable[Given]:
    """`base` joined with each subset of `pool` of that size."""
    return (tuple(sorted(base + extra)) for extra in combinations(pool, size))
