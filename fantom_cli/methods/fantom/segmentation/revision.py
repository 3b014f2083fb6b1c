"""The regimes under their graphs: joined or cut, by the criterion with the fitted mechanisms."""

import math
from collections.abc import Iterator
from itertools import chain, combinations, pairwise

import numpy as np
import pandas as pd

from fantom_cli.core.series import standardised
from fantom_cli.methods.fantom.graph.homogeneity import CLEAR, Linearised
from fantom_cli.methods.fantom.graph.sharing import RegimeSearches
from fantom_cli.methods.fantom.segmentation.criterion import profile_weight
from fantom_cli.methods.fantom.segmentation.proposer import Proposer
from fantom_cli.methods.fantom.stats.paths import segment_edges
from fantom_cli.methods.fantom.workers import side_by_side

_AT_ONCE = 4  # variables that are compared before the total is looked at
# Rows of a cut's stay. Fewer cannot show a changed link, and at either end of a regime they are
# mostly its start-up or the passage to the next.
_BRIEF_STAY, _STAY_AT_AN_END = 20, 50
_TRIED_CUTS = 3  # of a regime, the most promising first
_SET = 0.8  # of a partition's variance that an input explains; a ramp explains 3/4 of a step
_NEAR = 3.0  # nats, or odds of 20, within which the other answer is a fair one too


class Revision:
    """`labels` (rows,) are of the whole series, and `near` holds the counts that nearly won.

    An input, or a variable that steps as one does, is no evidence: the others respond to it.
    """

    def __init__(self, searches: RegimeSearches, labels: np.ndarray, proposer: Proposer) -> None:
        self.searches, self.labels, self.proposer = searches, labels.copy(), proposer
        self.excerpt, self.long_memories = searches.excerpt, searches.long_memories()
        self.inputs = (*sorted({*self.excerpt.stepping(), *searches.task.inputs}),)
        self.variables = [v for v in searches.variables if v not in self.inputs]
        self.near: set[int] = set()

    def merge(self, settled: int = 0) -> None:
        """Joins the regimes that do not differ, neighbours in time first.

        No two of the first `settled` are joined.
        """
        meeting = {
            frozenset(pair) for pair in pairwise(self.labels[segment_edges(self.labels)[:-1]])
        }
        pairs = combinations(np.argsort(-np.bincount(self.labels), kind="stable").tolist(), 2)
        for pair in sorted(pairs, key=lambda pair: frozenset(pair) not in meeting):
            is_open = max(pair) >= settled and {*pair} <= {*np.unique(self.labels)}
            if is_open and not self._differ(self.labels, *pair):
                self.labels[self.labels == max(pair)] = min(pair)
        self.labels = pd.factorize(self.labels)[0]

    def split(self, most: int) -> None:
        """Binary segmentation, up to `most` regimes."""
        waiting = list(range(self.labels.max() + 1))
        while waiting and (new := self.labels.max() + 1) < most:
            for finer in self._cuts(regime := waiting.pop(0)):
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
        finer, joined = (
            max(0.0, self.proposer.screen(own)._replace(weight=weight).profile)
            for own in (labels, np.where(labels == other, one, labels))
        )
        total = max(0.0, finer - joined) - _penalty(pair)
        # An input that stands still in each regime has no edges, yet may explain them.
        for asked in np.array_split(self.variables, 1 + len(self.variables) // _AT_ONCE):
            if total <= _NEAR:
                found = self.searches.linearised(asked.tolist(), np.concatenate(rows), self.inputs)
                changes = (own for joint in found.values() for own in joint.differences(*rows))
                total += sum(max(0.0, own.support - CLEAR) for own in changes)
        return self._is_positive(total, len(np.unique(labels)))

    def _is_positive(self, gain: float, count: int) -> bool:
        """Of what `count` regimes gain over one fewer. A narrow loser is noted."""
        if abs(gain) < _NEAR:
            self.near.add(count - int(gain > 0))
        return gain > 0

    def _are_positions_of_an_input(self, one: np.ndarray, other: np.ndarray) -> bool:
        """Of two sets of the excerpt's rows. What the user sets is no regime, whatever it does."""
        side = standardised(np.repeat([[0.0], [1.0]], [len(one), len(other)], axis=0))
        inputs = self.excerpt.values[[*self.searches.task.inputs]][:, np.r_[one, other]]
        return bool((np.nanmean(side * standardised(inputs.T), axis=0) ** 2 > _SET).any())

    def _rows(self, among: np.ndarray) -> np.ndarray:
        """The excerpt's, for a mask (rows,) of the series'."""
        return self.excerpt.fitted[among[self.excerpt.time[self.excerpt.fitted]]]

    def _cuts(self, regime: int) -> Iterator[np.ndarray]:
        """Labels with a stretch cut out in which some variable changes, and does not just drift."""
        time, rows = self.excerpt.time, self._rows(own := self.labels == regime)
        kept = len(rows) / own.sum()
        at_an_end = max(_STAY_AT_AN_END, math.ceil(self.proposer.usual_length * kept))
        brief = max(_BRIEF_STAY, math.ceil(self.proposer.shortest * kept))

        def scanned(joint: Linearised) -> list[tuple[float, np.ndarray]]:
            found: list[tuple[float, np.ndarray]] = []
            for first, last in joint.suspects(rows, at_an_end, brief):
                inside = own.copy()
                inside[: time[first]] = False
                inside[len(own) if last is None else time[last] + 1 :] = False
                # Padded against a switch, it holds only the rows by which that is misplaced.
                less = min(inside, own & ~inside, key=np.sum)
                is_least = less[time[rows]].sum() <= at_an_end + 1
                if is_least and (np.diff(less) & np.diff(own)).any():
                    continue
                within, penalty = inside[time[rows]], _penalty(inside[own])
                for each in joint.differences(rows[~within], rows[within]):
                    if each.ratio > penalty + 2 * CLEAR:
                        found.append((each.evidence - penalty - CLEAR / 2, inside))
            return found

        fits = self.searches.linearised(self.variables * (len(rows) > 2 * at_an_end), rows)
        asked, monitor = [*fits.values()], self.searches.task.monitor
        found = chain.from_iterable(side_by_side(scanned, asked, monitor, "scanning mechanisms"))
        now = self.proposer.screen(self.labels)
        for gain, inside in sorted(found, key=lambda cut: -cut[0])[:_TRIED_CUTS]:
            finer = np.where(inside, self.labels.max() + 1, self.labels)
            # The score must rise too, and it prefers the plainer partition.
            dearer = self.proposer.screen(finer).intricacy / now.intricacy - 1
            if self._is_positive(gain - dearer * max(0.0, now.profile), now.n_regimes + 1):
                yield finer


def _penalty(labels: np.ndarray) -> float:
    """The nats that it takes to name the switches in `labels` (rows,), and a rare regime."""
    switches = max(1, len(np.flatnonzero(np.diff(labels))))
    rarer = np.unique(labels, return_counts=True)[1].min()
    return switches * math.log(len(labels) / switches) + math.log(len(labels) / (2 * rarer))
