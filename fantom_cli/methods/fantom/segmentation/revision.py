"""Joins and cuts regimes by the criterion, now that there are graphs and fitted mechanisms."""

import math
from collections.abc import Iterator
from itertools import chain, combinations, pairwise

import numpy as np
import pandas as pd

from fantom_cli.core.series import standardised
from fantom_cli.methods.fantom.graph.homogeneity import CLEAR, Linearised
from fantom_cli.methods.fantom.graph.sharing import RegimeSearches
from fantom_cli.methods.fantom.segmentation.criterion import profile_weight, switch_cost
from fantom_cli.methods.fantom.segmentation.proposer import Proposer
from fantom_cli.methods.fantom.stats.paths import segment_edges
from fantom_cli.methods.fantom.workers import side_by_side

_AT_ONCE = 4  # variables that are compared before the total is looked at
# The fewest rows of a stay that is cut out. Fewer cannot show a changed link, and at either end of
# a regime they are mostly its start-up or the passage to the next.
_BRIEF_STAY, _STAY_AT_AN_END = 20, 50
_TRIED_CUTS = 3  # of a regime, the strongest first
_SET_BY_INPUT = 0.8  # of a partition's variance; a ramp explains 3/4 of a step's
_NEAR = 3.0  # nats, or odds of 20, within which the other answer is a fair one too


class Revision:
    """`labels` (rows,) are of the whole series, and `near` holds the counts that nearly won.

    An input, or a variable that steps as one does, is no evidence: the others respond to it.
    """

    def __init__(self, searches: RegimeSearches, labels: np.ndarray, proposer: Proposer) -> None:
        self.searches, self.labels, self.proposer = searches, labels.copy(), proposer
        self.excerpt, self.long_memories = searches.excerpt, searches.long_memories()
        self.inputs = tuple(sorted({*self.excerpt.stepping(), *searches.task.inputs}))
        self.variables = [v for v in searches.variables if v not in self.inputs]
        self.near: set[int] = set()

    def run(self, most: int) -> np.ndarray:
        """The labels after joins, cuts up to `most` regimes, and joins of what was cut out."""
        self._merge(settled=0)
        settled = self.labels.max() + 1
        self._split(most)
        self._merge(settled)
        return self.labels

    def _merge(self, settled: int) -> None:
        """Joins regimes that do not differ, neighbours first, but no two of the first `settled`."""
        sequence = self.labels[segment_edges(self.labels)[:-1]]
        neighbours = set(map(frozenset, pairwise(sequence)))
        largest_first = np.argsort(-np.bincount(self.labels), kind="stable").tolist()
        pairs = sorted(combinations(largest_first, 2), key=lambda p: frozenset(p) not in neighbours)
        for pair in pairs:
            is_open = max(pair) >= settled and np.isin(pair, self.labels).all()
            if is_open and not self._differ(self.labels, *pair):
                self.labels[self.labels == max(pair)] = min(pair)
        self.labels = pd.factorize(self.labels)[0]

    def _split(self, most: int) -> None:
        """Binary segmentation."""
        waiting = list(range(self.labels.max() + 1))
        while waiting and (new := self.labels.max() + 1) < most:
            regime = waiting.pop(0)
            for finer in self._cuts(regime):
                if self._differ(finer, regime, new):
                    self.labels = finer
                    waiting += [regime, new]
                    break

    def _differ(self, labels: np.ndarray, one: int, other: int) -> bool:
        """Whether telling these two regimes apart pays for the switches between them."""
        rows = self._rows(labels == one), self._rows(labels == other)
        if self._are_positions_of_an_input(*rows):
            return False
        pair = labels[np.isin(labels, (one, other))]
        weight = profile_weight(pair, self.long_memories)
        apart = self.proposer.screen(labels).profile(weight)
        joined = self.proposer.screen(np.where(labels == other, one, labels)).profile(weight)
        total = max(0.0, apart - max(0.0, joined)) - _cost_of_naming(pair)
        for variables in np.array_split(self.variables, 1 + len(self.variables) // _AT_ONCE):
            if total > _NEAR:
                break
            # An input that stands still in each regime has no edges, yet may explain a difference.
            fits = self.searches.linearised(variables.tolist(), np.concatenate(rows), self.inputs)
            changes = [change for fit in fits.values() for change in fit.differences(*rows)]
            total += sum(max(0.0, change.support - CLEAR) for change in changes)
        return self._pays(total, len(np.unique(labels)))

    def _pays(self, gain: float, count: int) -> bool:
        """Whether `count` regimes gain over one fewer. A narrow loser is noted in `near`."""
        if abs(gain) < _NEAR:
            self.near.add(count - 1 if gain > 0 else count)
        return gain > 0

    def _are_positions_of_an_input(self, one: np.ndarray, other: np.ndarray) -> bool:
        """Whether an input tells two sets of the excerpt's rows apart. They are then no regimes."""
        side = standardised(np.repeat([[0.0], [1.0]], [len(one), len(other)], axis=0))
        inputs = self.excerpt.values[list(self.searches.task.inputs)][:, np.r_[one, other]]
        return bool((np.nanmean(side * standardised(inputs.T), axis=0) ** 2 > _SET_BY_INPUT).any())

    def _rows(self, among: np.ndarray) -> np.ndarray:
        """The excerpt's fitted rows that lie in a mask (rows,) of the series."""
        return self.excerpt.fitted[among[self.excerpt.time[self.excerpt.fitted]]]

    def _cuts(self, regime: int) -> Iterator[np.ndarray]:
        """Labels with a stretch cut out in which some variable changes, and does not just drift."""
        in_regime, sample = self.labels == regime, self.proposer.sample
        time, rows = self.excerpt.time, self._rows(in_regime)
        kept_share = len(rows) / in_regime.sum()
        at_an_end = max(_STAY_AT_AN_END, math.ceil(sample.usual_stay * kept_share))
        brief = max(_BRIEF_STAY, math.ceil(sample.shortest * kept_share))
        if len(rows) <= 2 * at_an_end:
            return

        def scanned(fit: Linearised) -> list[tuple[float, np.ndarray]]:
            """Each clear change's gain, and the mask (rows,) of its stretch."""
            cuts = []
            for first, last in fit.suspects(rows, at_an_end, brief):
                inside = in_regime.copy()
                inside[: time[first]] = False
                if last is not None:
                    inside[time[last] + 1 :] = False
                # A stay of the least length beside a switch only shows that switch to be misplaced.
                smaller = min(inside, in_regime & ~inside, key=np.sum)
                is_least = smaller[time[rows]].sum() <= at_an_end + 1
                if is_least and (np.diff(smaller) & np.diff(in_regime)).any():
                    continue
                within, cost = inside[time[rows]], _cost_of_naming(inside[in_regime])
                for change in fit.differences(rows[~within], rows[within]):
                    if change.ratio > cost + 2 * CLEAR:
                        cuts.append((change.evidence - cost - CLEAR / 2, inside))
            return cuts

        fits = list(self.searches.linearised(self.variables, rows).values())
        found = side_by_side(scanned, fits, self.searches.task.monitor, "scanning mechanisms")
        present = self.proposer.screen(self.labels)
        for gain, inside in sorted(chain(*found), key=lambda cut: -cut[0])[:_TRIED_CUTS]:
            finer = np.where(inside, self.labels.max() + 1, self.labels)
            # The score must rise too, and it prefers the simpler partition.
            growth = self.proposer.screen(finer).complexity / present.complexity - 1
            if self._pays(gain - growth * max(0.0, present.profile()), present.n_regimes + 1):
                yield finer


def _cost_of_naming(labels: np.ndarray) -> float:
    """The nats for the switches between the two regimes of `labels` (rows,), and for a rare one."""
    switches = max(1, len(segment_edges(labels)) - 2)
    rarer = np.unique(labels, return_counts=True)[1].min()
    return switches * switch_cost(len(labels), switches) + math.log(len(labels) / (2 * rarer))
