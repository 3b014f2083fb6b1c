"""The regimes under their graphs: joined where no mechanism differs, and cut where one does."""

import math
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from fantom_cli.core.series import standardised
from fantom_cli.methods.fantom.graph.homogeneity import CLEAR, Linearised
from fantom_cli.methods.fantom.graph.sharing import RegimeSearches
from fantom_cli.methods.fantom.settings import SHORTEST
from fantom_cli.methods.fantom.stats.paths import segment_edges
from fantom_cli.methods.fantom.stats.regression import partialled
from fantom_cli.methods.fantom.workers import side_by_side

_AT_ONCE = 4  # variables that are compared before the total is looked at
_SHORTEST_SPLIT = 50  # rows: the passage from one regime to the next must not become a third
# Times `CLEAR`. At 0, a fifth of the real pumps' states are cut where only a vibration settles.
_ROUGHNESS = 2.5
_SET = 0.8  # of a partition's variance that an input explains; a ramp explains 3/4 of a step


class Revision:
    """`labels` (rows,) are of the whole series.

    Two sets of rows are regimes if their differences, each less `CLEAR`, pay for the switches
    between them. An input that steps is no evidence: it is what the others respond to.
    """

    def __init__(self, searches: RegimeSearches, labels: np.ndarray) -> None:
        self.searches, self.labels, self.excerpt = searches, labels.copy(), searches.excerpt
        self.inputs = (*sorted({*self.excerpt.stepping(), *searches.task.inputs}),)
        self.variables = [v for v in searches.variables if v not in self.inputs]

    def is_unexplained(self) -> bool:
        """Whether one step describes the recording badly, and no input explains its regimes."""
        searches, rows = dict.fromkeys(self.searches.searches), self.excerpt.fitted
        nodes = [(*node, own.terms) for search in searches for node, own in search.best.items()]
        # Few rows cannot pay for a long memory, so a second lag of its own counts half.
        long_memories = sum(
            len({*bank.lags[terms][bank.sources[terms] == variable]} & {2, 3}) / 2
            for bank, variable, terms in nodes
        )
        members = np.eye(self.labels.max() + 1)[self.labels[self.excerpt.time[rows]]].T
        inputs = standardised(self.excerpt.values[[*self.inputs]][:, rows].T).T
        rest = partialled(members, np.vstack([np.ones(len(rows)), inputs]))
        return 2.5 * long_memories >= len(nodes) and bool(
            (4 * rest.var(1) >= 3 * members.var(1)).all()
        )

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
            if is_open and (
                self._is_padding(pair[1]) or self._is_input(*pair) or not self._differ(*pair)
            ):
                self.labels[self.labels == max(pair)] = min(pair)
        self.labels = pd.factorize(self.labels)[0]

    def split(self, most: int, shortest: int, is_rough: bool) -> None:
        """Binary segmentation, up to `most` regimes, into segments of `shortest` rows or more."""
        waiting = list(range(self.labels.max() + 1))
        while waiting and self.labels.max() + 1 < most:
            worth, inside = self._best_split(regime := waiting.pop(0), shortest, is_rough)
            if worth > 0:
                self.labels[inside] = new = self.labels.max() + 1
                waiting += [regime, new]

    def _rows(self, regime: int) -> np.ndarray:
        """Of the excerpt."""
        return self.excerpt.fitted[self.labels[self.excerpt.time[self.excerpt.fitted]] == regime]

    def _is_padding(self, regime: int) -> bool:
        """Whether it recurs at the least length allowed, as round events that are briefer still."""
        edges = np.array(segment_edges(self.labels))
        stays = np.diff(edges)[self.labels[edges[:-1]] == regime]
        return len(stays) > 2 and bool(np.median(stays) <= SHORTEST + 1)

    def _is_input(self, one: int, other: int) -> bool:
        """Whether the two are just the positions of one of the user's inputs."""
        rows = self._rows(one), self._rows(other)
        side = standardised(np.repeat([[0.0], [1.0]], [*map(len, rows)], axis=0))
        inputs = self.excerpt.values[[*self.searches.task.inputs]][:, np.concatenate(rows)]
        return bool((np.nanmean(side * standardised(inputs.T), axis=0) ** 2 > _SET).any())

    def _differ(self, one: int, other: int) -> bool:
        rows, labels = (self._rows(one), self._rows(other)), self.labels
        total = -_penalty(labels[np.isin(labels, (one, other))])
        # An input that stands still in each regime has no edges, yet may explain them.
        for asked in np.array_split(self.variables, 1 + len(self.variables) // _AT_ONCE):
            if total <= 0:
                found = self.searches.linearised(asked.tolist(), np.concatenate(rows), self.inputs)
                changes = (own for joint in found.values() for own in joint.differences(*rows))
                total += sum(max(0.0, own.support - CLEAR) for own in changes)
        return total > 0

    def _best_split(self, regime: int, shortest: int, is_rough: bool) -> tuple[float, np.ndarray]:
        """What this regime's best stretch gains in one variable, and whether each row is in it."""
        rows, time, own = self._rows(regime), self.excerpt.time, self.labels == regime
        shortest = max(_SHORTEST_SPLIT, math.ceil(shortest * len(rows) / own.sum()))

        def scanned(joint: Linearised) -> list[tuple[float, np.ndarray]]:
            found: list[tuple[float, np.ndarray]] = []
            for first, last in joint.suspects(rows, shortest):
                inside = own.copy()
                inside[: time[first]] = False
                inside[len(own) if last is None else time[last] + 1 :] = False
                # Padded against a switch, it holds only the rows by which that is misplaced.
                less = min(inside, own & ~inside, key=np.sum)
                if less[time[rows]].sum() <= shortest + 1 and (np.diff(less) & np.diff(own)).any():
                    continue
                within = inside[time[rows]]
                bar = (penalty := _penalty(inside[own])) + 2 * CLEAR
                for each in joint.differences(rows[~within], rows[within]):
                    found += [(each.evidence - penalty, inside)] * bool(each.ratio > bar)
            return found

        fits = self.searches.linearised(self.variables * (len(rows) > 2 * shortest), rows)
        asked, monitor = [*fits.values()], self.searches.task.monitor
        found = list(filter(None, side_by_side(scanned, asked, monitor, "scanning mechanisms")))
        splits = (split for each in found for split in each)
        worth, inside = max(splits, key=lambda split: split[0], default=(0.0, own))
        # Where other variables' scores wander too, the model is rough, and more must be shown.
        rough = max(is_rough, (len(found) - 1) / max(1, len(self.variables) - 1))
        return worth - CLEAR * (1 / 2 + _ROUGHNESS * rough), inside


def _penalty(labels: np.ndarray) -> float:
    """The nats that it takes to name the switches in `labels` (rows,)."""
    switches = max(1, len(np.flatnonzero(np.diff(labels))))
    return switches * math.log(len(labels) / switches)
