"""Proposes a partition for each count of regimes from the regressions, by splits, EM and merges."""

import math
from itertools import combinations, pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.fantom.segmentation.deviations import Deviations, Moments, Tally
from fantom_cli.methods.fantom.stats.paths import segment_edges, viterbi
from fantom_cli.methods.fantom.workers import side_by_side

_FOLD_BLOCK = 20  # rows: the two folds take turns in blocks of at most so many
_EM_ITERATIONS = 6
_SETTLED = 0.002  # the share of the rows that may still move when EM stops
_SEEDS = 4  # stretches from which a further regime is grown
_MAX_STRETCHES = 40  # of one length
_LOOK_AHEAD = 2  # counts tried beyond the best, since a split may pay only with the next

_by_evidence = attrgetter("evidence")


class Partition(NamedTuple):
    labels: np.ndarray  # (rows,)
    evidence: float


class RegimeSearch:
    """A switch into a row costs its entry of `penalties` (rows,). No stay is under `min_length`."""

    def __init__(
        self, innovations: np.ndarray, model: Deviations, penalties: np.ndarray, min_length: int
    ) -> None:
        self.innovations, self.model = innovations, model
        self.penalties, self.min_length = penalties, min_length
        folds = np.arange(len(innovations)) // min(_FOLD_BLOCK, max(1, min_length // 4)) % 2
        self.fold_rows = [np.flatnonzero(folds == fold) for fold in (0, 1)]
        self.undivided = [Tally.undivided(innovations[rows]) for rows in self.fold_rows]

    def run(self, least: int, most: int, monitor: Monitor) -> list[np.ndarray]:
        """The best labels for each count up to `least`, and on while the evidence grows."""
        found = {1: self._scored(np.zeros(len(self.innovations), dtype=int))}
        for count in range(2, most + 1):
            monitor.progress("finding regimes", count - 1, most)
            tried = list(side_by_side(self.improve, self._splits(found[count - 1].labels)))
            if not tried:
                break
            found[count] = max(tried, key=_by_evidence)
            best_count = max(found, key=lambda count: found[count].evidence)
            if count >= max(best_count + _LOOK_AHEAD, least):
                break
        for count in range(max(found), 2, -1):
            merged = self.improve(self._best_merge(found[count].labels))
            found[count - 1] = max(found[count - 1], merged, key=_by_evidence)
        monitor.progress("finding regimes", most, most)
        return [partition.labels for partition in found.values()]

    def improve(self, labels: np.ndarray) -> Partition:
        """Hard EM, which stops short of emptying a regime."""
        visited, tallies = [], self.undivided
        for _ in range(_EM_ITERATIONS):
            tallies = self.tallies(labels, tallies)
            density, evidence = self.held_out_density(tallies)
            visited.append(Partition(labels, evidence - self._penalty(labels)))
            path = viterbi(density, self.penalties, self.min_length)
            if not np.bincount(path, minlength=labels.max() + 1).all():
                break
            moved, labels = np.mean(path != labels), path
            if moved < _SETTLED:
                break
        # Held-out densities place switches better than the evidence does: it only vetoes a loss.
        last, best = self._scored(labels, tallies), max(visited, key=_by_evidence)
        return best if best.evidence > last.evidence + self.penalties.max() else last

    def tallies(self, labels: np.ndarray, similar: list[Tally] | None = None) -> list[Tally]:
        """Each fold's, updated from those of a `similar` partition."""
        folds = zip(similar or self.undivided, self.fold_rows, strict=True)
        return [tally.under(labels[rows], labels.max() + 1) for tally, rows in folds]

    def held_out_density(self, tallies: list[Tally]) -> tuple[np.ndarray, float]:
        """(rows, regimes) each row's log-density under the other fold's fit; and the evidence."""
        options = self.model.options(_pooled(tallies))
        density = np.empty((len(self.innovations), options.shape[1]))
        for tally, rows, other in zip(tallies, self.fold_rows, tallies[::-1], strict=True):
            filters = self.model.filters(other.moments, options.argmax(0))
            density[rows] = self.model.log_density(tally.innovations, filters)
        return density, float(np.logaddexp.reduce(options).sum())

    def _scored(self, labels: np.ndarray, similar: list[Tally] | None = None) -> Partition:
        evidence = self.model.evidence(_pooled(self.tallies(labels, similar))).sum()
        return Partition(labels, float(evidence - self._penalty(labels)))

    def _penalty(self, labels: np.ndarray) -> float:
        """Of the partition's switches and regimes."""
        switches = self.penalties[1:][np.diff(labels) != 0].sum()
        return float(switches + 2 * math.log(len(labels)) * labels.max())

    def _splits(self, labels: np.ndarray) -> list[np.ndarray]:
        """Partitions with one more regime, seeded by the stretches that fit their regime worst."""
        whole = _pooled(self.tallies(labels))
        before = self.model.evidence(whole)

        def gain(stretch: slice) -> float:
            regime, part = labels[stretch.start], Moments.of([self.innovations[stretch]])
            rest = Moments(whole.gram[regime] - part.gram, whole.rows[regime] - part.rows)
            pair = Moments(*map(np.concatenate, zip(part, rest, strict=True)))
            return float(self.model.evidence(pair).sum() - before[regime])

        taken = np.zeros(len(labels), dtype=bool)
        splits: list[np.ndarray] = []
        for stretch in sorted(self._stretches(labels), key=gain, reverse=True):
            if len(splits) < _SEEDS and taken[stretch].mean() < 0.5:
                taken[stretch] = True
                splits.append(labels.copy())
                splits[-1][stretch] = labels.max() + 1
        return splits

    def _stretches(self, labels: np.ndarray) -> list[slice]:
        """Each segment, cut ever finer down to twice the minimum, but never a whole regime."""
        sizes, segments = np.bincount(labels), list(pairwise(segment_edges(labels)))
        stretches, pieces = [], 1
        while pieces <= len(labels) // self.min_length:
            shortest = self.min_length * (1 if pieces <= 2 else 2)
            level = [
                slice(*ends)
                for start, end in segments
                if shortest <= (end - start) // pieces < sizes[labels[start]]
                for ends in pairwise(np.linspace(start, end, pieces + 1).astype(int).tolist())
            ]
            stretches += level[:: 1 + len(level) // _MAX_STRETCHES]
            pieces = math.floor(2.5 * pieces)
        return stretches

    def _best_merge(self, labels: np.ndarray) -> np.ndarray:
        whole = _pooled(self.tallies(labels))
        apart = self.model.evidence(whole)

        def merged(pair: tuple[int, int]) -> np.ndarray:
            return np.where(labels == pair[1], pair[0], labels - (labels > pair[1]))

        def gain(pair: tuple[int, int]) -> float:
            union = Moments(*(field[list(pair)].sum(0, keepdims=True) for field in whole))
            lost = apart[list(pair)].sum() + self._penalty(merged(pair))
            return float(self.model.evidence(union)[0] - lost)

        return merged(max(combinations(range(len(apart)), 2), key=gain))


def _pooled(tallies: list[Tally]) -> Moments:
    first, second = (tally.moments for tally in tallies)
    return Moments(first.gram + second.gram, first.rows + second.rows)
