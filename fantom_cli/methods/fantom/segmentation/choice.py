"""Gathers partitions from the mechanisms and from the profile, and keeps the best of each count."""

import math
from itertools import chain
from operator import attrgetter

import numpy as np
import pandas as pd

from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.fantom.segmentation.alternation import alternations, by_thirds
from fantom_cli.methods.fantom.segmentation.clusters import propose
from fantom_cli.methods.fantom.segmentation.criterion import Criterion, Verdict
from fantom_cli.methods.fantom.segmentation.deviations import Deviations
from fantom_cli.methods.fantom.segmentation.search import RegimeSearch
from fantom_cli.methods.fantom.segmentation.steps import stepped
from fantom_cli.methods.fantom.stats.paths import place_switches, shortest_segment, viterbi
from fantom_cli.methods.fantom.workers import side_by_side

_FINALISTS = 3  # of the profile's proposals for a count, whose mechanisms are weighed too
_LOOK_AHEAD = 3  # counts
_SETTLING_ROUNDS = 3

_by_score = attrgetter("score")


class Choice:
    def __init__(self, criterion: Criterion, shortest: int, monitor: Monitor) -> None:
        """No stay is under `shortest` rows."""
        self.criterion, self.shortest, self.monitor = criterion, shortest, monitor
        self.evidence = criterion.evidence
        self.n_rows = len(self.evidence.innovations)
        self.best = {1: criterion.judge(np.zeros(self.n_rows, dtype=int))}

    @property
    def winner(self) -> Verdict:
        return max(self.best.values(), key=_by_score)

    def try_mechanisms(self, stay: int, least: int, most: int) -> None:
        """With stays of `stay` rows or more."""
        search = self._search(self.criterion.model, 2 * math.log(self.n_rows), stay)
        for partition in search.run(least, most).values():
            self._weigh(partition.labels)

    def try_alternations(self) -> None:
        evidence = self.evidence
        for size, guess in alternations(evidence.innovations, evidence.shared.targets):
            if (stay := max(self.shortest, 2 * size)) * 2 > self.n_rows:
                continue
            # Most windows may hold a switch, so drift is judged over less, and then within regimes.
            search = self._search(evidence.departures(size), 2 * math.log(2 * stay), stay)
            labels = search.improve(guess).labels
            if shortest_segment(labels) < self.shortest:
                continue
            often = 2 * evidence.window * np.count_nonzero(np.diff(labels)) > self.n_rows
            model = evidence.departures(evidence.window, labels) if often else self.criterion.model
            whole, thirds = (evidence.moments(own) for own in (labels, by_thirds(labels)))
            # Stays that differ from start to end are the phases of a wave.
            if model.evidence(whole).sum() > model.evidence(thirds).sum():
                self._weigh(labels, model)

    def try_profile(self, most: int) -> None:
        proposed: dict[int, list[Verdict]] = {}
        contrasts = self.criterion.contrasts
        steps = stepped(contrasts.levels, math.ceil(self.shortest / contrasts.cell_rows), most)
        for labels in chain(propose(contrasts, most), map(contrasts.of_rows, steps)):
            if shortest_segment(labels) >= self.shortest:
                guess = self.criterion.screen(labels)
                own = [*proposed.get(guess.n_regimes, []), guess]
                proposed[guess.n_regimes] = sorted(own, key=_by_score)[-_FINALISTS:]
        for count, guesses in sorted(proposed.items()):
            self.monitor.progress("weighing regimes", count, most)
            # Far beyond the best count so far, one guess is enough for the table of counts.
            rivals = guesses if count <= self.winner.n_regimes + _LOOK_AHEAD else []
            tried = [*(guess.labels for guess in rivals), self._settled(guesses[-1])]
            distinct = list({labels.tobytes(): labels for labels in tried}.values())
            for verdict in side_by_side(self.criterion.judge, distinct):
                self._keep(verdict)

    def finish(self, count: int) -> Verdict:
        """That count's best with brief segments and exact switches."""
        verdict = self.best[count]
        if count == 1:
            return verdict
        search = self._search(
            verdict.model, verdict.switch_penalty, shortest_segment(verdict.labels)
        )
        density = search.held_out_density(search.halves(verdict.labels))[0]
        if "profile" not in self.criterion.without:
            density += self.evidence.features @ verdict.contrast.slopes + verdict.contrast.offsets
        finer = viterbi(density, search.penalty, self.shortest)
        if len(np.unique(finer)) == count:
            rival = self.criterion.judge(finer, verdict.model)
            verdict = max(verdict, rival, key=attrgetter("evidence"))
        placed = place_switches(density, search.penalty, verdict.labels, self.shortest)
        is_kept = self.criterion.screen(placed).keeps_profile_of(verdict)
        return verdict._replace(labels=placed) if is_kept else verdict

    def _search(self, model: Deviations, switch_penalty: float, stay: int) -> RegimeSearch:
        penalties = switch_penalty * self.evidence.switch_shares
        return RegimeSearch(self.evidence.innovations, model, penalties, stay, self.monitor)

    def _weigh(self, labels: np.ndarray, model: Deviations | None = None) -> None:
        self._keep(self.criterion.judge(labels, model))

    def _keep(self, verdict: Verdict) -> None:
        held = self.best.get(verdict.n_regimes, verdict)
        self.best[verdict.n_regimes] = max(held, verdict, key=_by_score)

    def _settled(self, guess: Verdict) -> np.ndarray:
        """The guess after a few rounds of hard EM on the profile."""
        contrasts = self.criterion.contrasts
        size, cells = contrasts.cell_rows, contrasts.cells + contrasts.centre
        for _ in range(_SETTLING_ROUNDS):
            stay = max(self.shortest, shortest_segment(guess.labels) // 2)
            density = size * (cells @ guess.contrast.slopes + guess.contrast.offsets)
            penalties = np.full(len(cells), guess.switch_penalty / guess.contrast.redundancy)
            path = pd.factorize(viterbi(density, penalties, math.ceil(stay / size)))[0]
            better = self.criterion.screen(contrasts.of_rows(path))
            if better.n_regimes != guess.n_regimes or better.score <= guess.score:
                break
            guess = better
        return guess.labels
