"""Proposes a partition for each number of regimes from the mechanisms, by splits, EM and merges."""

import math
from itertools import combinations, pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.fantom.segmentation.deviations import Deviations, Moments, Tally
from fantom_cli.methods.fantom.stats.paths import segment_edges, viterbi
from fantom_cli.methods.fantom.workers import side_by_side

_FOLD_BLOCK = 20  # rows
_EM_ITERATIONS = 6
_SETTLED = 0.002  # share of the rows that still move
_SEEDS = 4
_MAX_STRETCHES = 40  # of one length
_LOOK_AHEAD = 2  # counts tried beyond the best, since a split may pay only with the next


class Partition(NamedTuple):
    labels: np.ndarray  # (rows,)
    evidence: float


def _best_count(found: dict[int, Partition]) -> int:
    return max(found, key=lambda count: found[count].evidence)


def _joined(halves: list[Tally]) -> Moments:
    return Moments(*map(np.add, *(own.moments for own in halves)))


class RegimeSearch:
    def __init__(
        self,
        innovations: np.ndarray,
        model: Deviations,
        penalty: np.ndarray,
        min_length: int,
        monitor: Monitor,
    ) -> None:
        """`penalty` (rows,) is the penalty of a switch into each row."""
        self.innovations, self.model, self.monitor = innovations, model, monitor
        self.penalty, self.min_length = penalty, min_length
        folds = np.arange(len(innovations)) // min(_FOLD_BLOCK, max(1, min_length // 4)) % 2
        self.fold_rows = [np.flatnonzero(folds == fold) for fold in (0, 1)]
        self.folds = [Tally.undivided(innovations[rows]) for rows in self.fold_rows]

    def run(self, least: int, most: int) -> dict[int, Partition]:
        """The best partition for each count up to `least`, and on while the evidence grows."""
        by_evidence = attrgetter("evidence")
        found = {1: self.scored(np.zeros(len(self.innovations), dtype=int))}
        for count in range(2, most + 1):
            self.monitor.progress("finding regimes", count - 1, most)
            tried = list(side_by_side(self.improve, self._splits(found[count - 1].labels)))
            if not tried:
                break
            found[count] = max(tried, key=by_evidence)
            if count >= max(_best_count(found) + _LOOK_AHEAD, least):
                break
        for count in range(max(found), 2, -1):
            merged = self.improve(self._best_merge(found[count].labels))
            found[count - 1] = max(found[count - 1], merged, key=by_evidence)
        self.monitor.progress("finding regimes", most, most)
        return found

    def halves(self, labels: np.ndarray, like: list[Tally] | None = None) -> list[Tally]:
        """Of the two folds, from those of a `like` partition."""
        both = zip(like or self.folds, self.fold_rows, strict=True)
        return [own.under(labels[rows], labels.max() + 1) for own, rows in both]

    def held_out_density(self, halves: list[Tally]) -> tuple[np.ndarray, float]:
        """(rows, regimes), each row scored by models that never saw it; and the evidence."""
        options = self.model.options(_joined(halves))
        density = np.empty((len(self.innovations), options.shape[1]))
        for own, rows, other in zip(halves, self.fold_rows, halves[::-1], strict=True):
            filters = self.model.filters(other.moments, options.argmax(0))
            density[rows] = self.model.log_density(own.innovations, filters)
        return density, float(np.logaddexp.reduce(options).sum())

    def scored(self, labels: np.ndarray, like: list[Tally] | None = None) -> Partition:
        evidence = self.model.evidence(_joined(self.halves(labels, like))).sum()
        return Partition(labels, float(evidence - self._penalty(labels)))

    def _penalty(self, labels: np.ndarray) -> float:
        """Of the partition's switches and regimes."""
        switches = self.penalty[1:][np.diff(labels) != 0].sum()
        return float(switches + 2 * math.log(len(labels)) * labels.max())

    def improve(self, labels: np.ndarray) -> Partition:
        """Hard EM, which stops short of emptying a regime."""
        visited, halves = [], self.folds
        for _ in range(_EM_ITERATIONS):
            density, evidence = self.held_out_density(halves := self.halves(labels, halves))
            visited.append(Partition(labels, evidence - self._penalty(labels)))
            new = viterbi(density, self.penalty, self.min_length)
            if not np.bincount(new, minlength=labels.max() + 1).all():
                break
            moved, labels = np.mean(new != labels), new
            if moved < _SETTLED:
                break
        # Held-out densities place switches better than the evidence does: it only vetoes a loss.
        last, best = self.scored(labels, halves), max(visited, key=attrgetter("evidence"))
        return best if best.evidence > last.evidence + self.penalty.max() else last

    def _splits(self, labels: np.ndarray) -> list[np.ndarray]:
        """Partitions with one more regime, seeded by the stretches that fit their own worst."""
        whole = _joined(self.halves(labels))
        before = self.model.evidence(whole)

        def gain(stretch: tuple[int, int]) -> float:
            regime, part = labels[stretch[0]], Moments.of([self.innovations[slice(*stretch)]])
            rest = Moments(whole.gram[regime] - part.gram, whole.rows[regime] - part.rows)
            pair = Moments(*map(np.concatenate, zip(part, rest, strict=True)))
            return float(self.model.evidence(pair).sum() - before[regime])

        taken = np.zeros(len(labels), dtype=bool)
        splits: list[np.ndarray] = []
        for start, end in sorted(self._stretches(labels), key=gain, reverse=True):
            if len(splits) < _SEEDS and taken[start:end].mean() < 0.5:
                taken[start:end] = True
                splits.append(labels.copy())
                splits[-1][start:end] = labels.max() + 1
        return splits

    def _stretches(self, labels: np.ndarray) -> list[tuple[int, int]]:
        """Each segment, cut ever finer down to twice the minimum, but never a whole regime."""
        sizes, segments = np.bincount(labels), list(pairwise(segment_edges(labels)))
        stretches, pieces = [], 1
        while pieces <= len(labels) // self.min_length:
            shortest = self.min_length * (1 if pieces <= 2 else 2)
            level = [
                stretch
                for start, end in segments
                if shortest <= (end - start) // pieces < sizes[labels[start]]
                for stretch in pairwise(np.linspace(start, end, pieces + 1).astype(int).tolist())
            ]
            stretches += level[:: 1 + len(level) // _MAX_STRETCHES]
            pieces = math.floor(2.5 * pieces)
        return stretches

    def _best_merge(self, labels: np.ndarray) -> np.ndarray:
        whole = _joined(self.halves(labels))
        own = self.model.evidence(whole)

        def merged(pair: tuple[int, int]) -> np.ndarray:
            return np.where(labels == pair[1], pair[0], labels - (labels > pair[1]))

        def gain(pair: tuple[int, int]) -> float:
            union = Moments(*(field[list(pair)].sum(0, keepdims=True) for field in whole))
            lost = own[list(pair)].sum() + self._penalty(merged(pair))
            return float(self.model.evidence(union)[0] - lost)

        return merged(max(combinations(range(len(own)), 2), key=gain))
