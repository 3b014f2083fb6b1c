"""Gathers partitions from the regressions and the profile, and keeps the best of each count."""

import math
from itertools import chain
from operator import attrgetter

import numpy as np
import pandas as pd

from fantom_cli.core.errors import FitError
from fantom_cli.core.method import Task
from fantom_cli.methods.fantom.segmentation import guesses
from fantom_cli.methods.fantom.segmentation.criterion import Criterion, Verdict
from fantom_cli.methods.fantom.segmentation.deviations import Deviations
from fantom_cli.methods.fantom.segmentation.regressions import Regressions
from fantom_cli.methods.fantom.segmentation.sample import Sample
from fantom_cli.methods.fantom.segmentation.search import RegimeSearch
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.stats.paths import (
    place_switches,
    segment_edges,
    shortest_segment,
    viterbi,
)
from fantom_cli.methods.fantom.workers import side_by_side

_FINALISTS = 3  # of the profile's guesses for a count, which the regressions judge too
_LOOK_AHEAD = 3  # counts beyond the best so far; for larger ones a single guess is judged
_PROFILE_EM_ROUNDS = 3

_by_score = attrgetter("score")


class Choice:
    """`best` has the best partition of the searched rows for each count of regimes."""

    def __init__(
        self, sample: Sample, criterion: Criterion, task: Task, settings: EngineSettings
    ) -> None:
        self.sample, self.criterion, self.task, self.settings = sample, criterion, task, settings
        self.regressions = Regressions(sample)
        self.n_rows, self.shortest = len(sample.rows), sample.thinned_length(sample.shortest)
        self.best = {1: self.judge(np.zeros(self.n_rows, dtype=int))}

    def run(self) -> np.ndarray:
        """(searched rows,) the labels that win, or the best with the task's count of regimes."""
        count, most, without = self.task.n_regimes, self.settings.max_regimes, self.settings.without
        least = (count or 1) + 1  # one beyond a given count, since a merge may beat a split
        if count:
            most = max(least, most)
        if "mechanisms" not in without:
            self._try_splits(least, most)
            if most > 1 and "alternation" not in without:
                self._try_alternations()
        if "profile" not in without:
            self._try_profile(least if count else most)
        if count is None:
            count = self._best_count()
            if count == most > 1:
                self.task.monitor.warn(
                    f"The search stopped at max_regimes={count}, and there may be more."
                )
        elif count not in self.best:
            raise FitError(
                f"No more than {max(found for found in self.best if found < count)} regimes could "
                f"be told apart, and n_regimes is {count}: lower it, or min_regime_length."
            )
        return self.best[1].labels if count == 1 else self._refined(self.best[count])

    def judge(self, labels: np.ndarray, model: Deviations | None = None) -> Verdict:
        """With the regressions' evidence, which takes far longer than the profile's."""
        verdict = self.criterion.screen(labels)
        if "mechanisms" in self.settings.without or not labels.any():
            return verdict
        gain = self.regressions.gain(labels, model or self.regressions.model)
        return verdict._replace(mechanisms=gain, model=model)

    def _try_splits(self, least: int, most: int) -> None:
        stay = self.sample.thinned_length(self.sample.usual_stay)
        search = self._search(self.regressions.model, 2 * math.log(self.n_rows), stay)
        for labels in search.run(least, most, self.task.monitor):
            self._keep(self.judge(labels))

    def _try_alternations(self) -> None:
        regressions = self.regressions
        for size, guess in guesses.alternations(regressions.innovations, regressions.targets):
            if (stay := max(self.shortest, 2 * size)) * 2 > self.n_rows:
                continue
            # Most windows may hold a switch, so drift is judged over less, and then within regimes.
            search = self._search(regressions.deviations(size), 2 * math.log(2 * stay), stay)
            labels, model = search.improve(guess).labels, regressions.model
            if shortest_segment(labels) < self.shortest:
                continue
            if 2 * regressions.window * np.count_nonzero(np.diff(labels)) > self.n_rows:
                model = regressions.deviations(regressions.window, labels)
            # Stays that differ from start to end are the phases of a wave.
            whole, thirds = regressions.moments(labels), regressions.moments(_by_thirds(labels))
            if model.evidence(whole).sum() > model.evidence(thirds).sum():
                self._keep(self.judge(labels, model))

    def _try_profile(self, most: int) -> None:
        finalists: dict[int, list[Verdict]] = {}
        test = self.criterion.test
        proposed = chain(guesses.clusterings(test, most), guesses.steps(test, self.shortest, most))
        for labels in proposed:
            if shortest_segment(labels) >= self.shortest:
                guess = self.criterion.screen(labels)
                rivals = [*finalists.get(guess.n_regimes, []), guess]
                finalists[guess.n_regimes] = sorted(rivals, key=_by_score)[-_FINALISTS:]
        for count, rivals in sorted(finalists.items()):
            self.task.monitor.progress("weighing regimes", count, most)
            tried = [self._after_profile_em(rivals[-1])]
            if count <= self._best_count() + _LOOK_AHEAD:
                tried = [guess.labels for guess in rivals] + tried
            distinct = list({labels.tobytes(): labels for labels in tried}.values())
            for verdict in side_by_side(self.judge, distinct):
                self._keep(verdict)

    def _after_profile_em(self, guess: Verdict) -> np.ndarray:
        """The labels after a few rounds of hard EM on the profile's cells."""
        test = self.criterion.test
        cells = test.cells + test.centre
        for _ in range(_PROFILE_EM_ROUNDS):
            stay = max(self.shortest, shortest_segment(guess.labels) // 2)
            density = test.cell_rows * (cells @ guess.contrast.slopes + guess.contrast.offsets)
            penalties = np.full(len(cells), guess.switch_penalty / guess.contrast.redundancy)
            path = viterbi(density, penalties, math.ceil(stay / test.cell_rows))
            better = self.criterion.screen(test.of_rows(pd.factorize(path)[0]))
            if better.n_regimes != guess.n_regimes or better.score <= guess.score:
                break
            guess = better
        return guess.labels

    def _refined(self, verdict: Verdict) -> np.ndarray:
        """The labels with brief segments added where they pay, and each switch at its best row."""
        model = verdict.model or self.regressions.model
        search = self._search(model, verdict.switch_penalty, shortest_segment(verdict.labels))
        density, _ = search.held_out_density(search.tallies(verdict.labels))
        if self.criterion.uses_profile:
            features = self.criterion.test.features
            density += features @ verdict.contrast.slopes + verdict.contrast.offsets
        finer = viterbi(density, search.penalties, self.shortest)
        if len(np.unique(finer)) == verdict.n_regimes:
            verdict = max(verdict, self.judge(finer, model), key=attrgetter("evidence"))
        placed = place_switches(density, search.penalties, verdict.labels, self.shortest)
        return placed if self.criterion.screen(placed).keeps_profile_of(verdict) else verdict.labels

    def _search(self, model: Deviations, switch_penalty: float, stay: int) -> RegimeSearch:
        penalties = switch_penalty * self.sample.switch_shares
        return RegimeSearch(self.regressions.innovations, model, penalties, stay)

    def _keep(self, verdict: Verdict) -> None:
        held = self.best.get(verdict.n_regimes, verdict)
        self.best[verdict.n_regimes] = max(held, verdict, key=_by_score)

    def _best_count(self) -> int:
        return max(self.best.values(), key=_by_score).n_regimes


def _by_thirds(labels: np.ndarray) -> np.ndarray:
    """Each regime of `labels` (rows,) cut in three: the starts, middles and ends of its stays."""
    edges = np.array(segment_edges(labels))
    stays = np.diff(edges)
    age = np.arange(len(labels)) - edges[:-1].repeat(stays)
    return 3 * labels + 3 * age // stays.repeat(stays)
