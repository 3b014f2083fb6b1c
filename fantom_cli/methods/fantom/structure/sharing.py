"""Which regimes share a variable's mechanism, and whose mechanism differs between two regimes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise

import numpy as np

from fantom_cli.core.method import Table, Task
from fantom_cli.methods.fantom.fitting.evidence import PARAMETER_COST, weigh
from fantom_cli.methods.fantom.fitting.fitter import FLEXIBLE, LINEAR, Estimate, Fitter
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.fitting.scoring import Problem
from fantom_cli.methods.fantom.fitting.screening import promises
from fantom_cli.methods.fantom.fitting.workers import Workers, fit_anywhere
from fantom_cli.methods.fantom.recording.background import Background
from fantom_cli.methods.fantom.recording.excerpt import Parent, thinned
from fantom_cli.methods.fantom.recording.sample import Sample
from fantom_cli.methods.fantom.recording.survey import FEWEST_ROWS, Survey
from fantom_cli.methods.fantom.structure.search import MAX_PARENTS

_DECISIVE, _BEYOND_DOUBT = 15.0, 250.0  # nats
_CHANCE_GAIN = 1.25  # nats a parameter; a network fitted apart gains about 1 by chance
_ROWS = 1200  # of each regime
_APART_ITERATIONS, _FURTHER_FITS = 6, 5
_POLL = 6  # variables: if half of all have changed, the whole poll has once in 64 times
_ALL_PAIRS_UP_TO = 5  # regimes; of more, the table compares each with the next to appear

Group = tuple[int, ...]  # regimes
Pair = tuple[int, int]
Parents = list[list[Sequence[Parent]]]  # [regime][variable]


class Comparer:
    def __init__(self, survey: Survey, n_regimes: int, task: Task, workers: Workers) -> None:
        self.survey, self.task, self.workers = survey, task, workers
        self.rows = [survey.excerpt.rows_of([regime]) for regime in range(n_regimes)]
        self.variables = range(survey.excerpt.n_variables)
        self._samples: dict[Pair, Sample] = {}
        self._backgrounds: dict[tuple[int, Pair], Background] = {}
        self._gains: dict[tuple[object, ...], float] = {}

    def groups(self, parents: Parents) -> list[list[Group]]:
        """For each variable, the regimes that share its links. The longest stands for a group."""
        order = sorted(range(len(self.rows)), key=lambda regime: -len(self.rows[regime]))
        groups: list[dict[int, Group]] = [{} for _ in self.variables]
        for place, regime in enumerate(order):
            waiting = set(self.variables)
            for leader in order[:place]:
                asked = [variable for variable in sorted(waiting) if leader in groups[variable]]
                gains = self._gains_unless_all_changed(asked, (leader, regime), parents)
                # Where most mechanisms have clearly changed, the rest probably have too.
                changed = sum(gain > _DECISIVE for gain in gains.values()) / len(self.variables)
                for variable, gain in gains.items():
                    if gain < _DECISIVE * min(1, 2 - 4 * changed):
                        groups[variable][leader] += (regime,)
                        waiting.remove(variable)
            for variable in waiting:
                groups[variable][regime] = (regime,)
        return [[tuple(sorted(group)) for group in own.values()] for own in groups]

    def table(self, names: tuple[str, ...], parents: Parents) -> Table:
        """For pairs of regimes and each variable, the nats that two mechanisms gain over one."""
        order = sorted(range(len(self.rows)), key=lambda regime: self.rows[regime][0])
        pairs = list(combinations(order, 2) if len(order) <= _ALL_PAIRS_UP_TO else pairwise(order))
        evidence = np.concatenate([self._each(self.variables, p, parents, True) for p in pairs])
        regime_a, regime_b = np.repeat(pairs, len(names), axis=0).T
        return {
            "regime_a": regime_a,
            "regime_b": regime_b,
            "variable": names * len(pairs),
            "evidence": evidence.round(2),
            "changed": evidence > _DECISIVE,
        }

    def differs(self, variable: int, pair: Pair, parents: Parents) -> bool:
        """In any way, its level and the size of its noise included."""
        return self.gain_apart(variable, pair, parents, True) > _DECISIVE

    def gain_apart(self, variable: int, pair: Pair, parents: Parents, whole: bool = False) -> float:
        """In nats. A change of level or of the noise's size counts only if `whole`.

        Both models have the parents of either regime, so the one nests the other.
        """
        pair = (min(pair), max(pair))
        union = {parent for regime in pair for parent in parents[regime][variable]}
        key = (variable, pair, tuple(sorted(union)[:MAX_PARENTS]), whole)
        if key not in self._gains:
            self._gains[key] = self._measure(*key)
        return self._gains[key]

    def _each(
        self, variables: Sequence[int], pair: Pair, parents: Parents, whole: bool = False
    ) -> list[float]:
        gains: list[float] = []
        work = partial(self.gain_apart, pair=pair, parents=parents, whole=whole)
        for gain in self.workers.each(work, variables):
            self.task.monitor.progress("comparing mechanisms", len(gains), len(variables))
            gains.append(gain)
        return gains

    def _gains_unless_all_changed(
        self, variables: list[int], pair: Pair, parents: Parents
    ) -> dict[int, float]:
        """By variable, and none if every one in a poll has clearly changed."""
        poll = np.random.default_rng(self.task.seed).permutation(variables)[:_POLL].tolist()
        if len(poll) == _POLL and min(self._each(poll, pair, parents)) > _DECISIVE:
            return {}
        return dict(zip(variables, self._each(variables, pair, parents), strict=True))

    def _measure(self, variable: int, pair: Pair, parents: Sequence[Parent], whole: bool) -> float:
        excerpt = self.survey.excerpt
        if pair not in self._samples:
            rows = np.concatenate([thinned(self.rows[regime], _ROWS) for regime in pair])
            self._samples[pair] = Sample(excerpt, np.sort(rows), self.task.seed)
        sample = self._samples[pair]
        first = excerpt.regime[sample.seen_rows(variable)] == pair[0]
        if min(first.sum(), (~first).sum()) < FEWEST_ROWS or sample.flat[variable]:
            return 0.0
        if (variable, pair) not in self._backgrounds:
            self._backgrounds[variable, pair] = self.survey.sketch(sample, variable).background
        background = self._backgrounds[variable, pair]
        if whole:  # a trend or a burst would stand in for the step that is asked about
            background = replace(background, trend=min(1, background.trend), bursts=False)
        fitter = Fitter(sample, variable, background, levels=not whole)
        joint = fitter.fresh(parents, LINEAR)
        if FLEXIBLE in fitter.affordable(len(parents)):
            joint = min(joint, fitter.fresh(parents, FLEXIBLE), key=_cost)
        gain = self._gain(fitter, fitter.refit(joint), first)
        if whole and _DECISIVE < gain < _BEYOND_DOUBT:
            # Where the causes move, two small networks beat one though nothing has changed.
            joint = fitter.fresh(parents, fitter.affordable(len(parents))[-1])
            for _ in range(_FURTHER_FITS):
                joint = fitter.refit(joint)
            gain = min(gain, self._gain(fitter, joint, first))
        return gain

    def _gain(self, fitter: Fitter, joint: Estimate, first: np.ndarray) -> float:
        target, inputs, (level, scale), bandwidth = fitter.problem(joint.parents)
        gains, n_parameters = joint.losses.copy(), -joint.n_parameters
        for side in (first, ~first):
            own = Problem(
                target[side], inputs[:, side], (level[:, side], scale[:, side]), bandwidth
            )
            _, losses, used = fit_anywhere(joint.networks, own, _APART_ITERATIONS)
            gains[side] -= losses
            n_parameters += used
        evidence = weigh(gains, n_parameters, "blocks" not in self.survey.without)
        return evidence.raw / evidence.inflation - _CHANCE_GAIN * n_parameters


def local_parents(node: Node, candidates: Sequence[Parent]) -> dict[int, Parent]:
    """By regime, the candidate that clearly acts in it alone.

    A link that flips its sign cancels over the regimes of a shared mechanism, where the search
    would never try it.
    """
    fitter, found = node.fitter, {}
    listed = [parent for parent in candidates if not fitter.sample.flat[parent.cause]]
    if len(node.regimes) < 2 or not listed or fitter.sample.flat[node.variable]:
        return {}
    columns = fitter.sample.columns(listed, fitter.rows).astype(np.float32)
    for regime in node.regimes:
        inside = fitter.sample.excerpt.regime[fitter.rows] == regime
        _, straight = promises(fitter, node.current, columns * inside)
        if straight.max() > _DECISIVE:
            found[regime] = listed[straight.argmax()]
    return found


def _cost(mechanism: Estimate) -> float:
    return mechanism.losses.sum() + PARAMETER_COST * mechanism.n_parameters
