"""A mechanism in the search: where it stands, and the neighbours fitted from there."""

import math
from collections.abc import Iterable
from copy import copy
from dataclasses import replace

import numpy as np

from fantom_cli.methods.fantom.fitting.evidence import Change, compare
from fantom_cli.methods.fantom.fitting.fitter import FLEXIBLE, FORMS, LINEAR, Estimate, Fitter
from fantom_cli.methods.fantom.fitting.scoring import Point, evaluate
from fantom_cli.methods.fantom.recording.background import Background
from fantom_cli.methods.fantom.recording.excerpt import Parent

_POLISHES, _POLISHED = 10, 1.5  # further warm fits, while each gains this many nats


class Node:
    def __init__(self, fitter: Fitter, parents: Iterable[Parent], blocks: bool) -> None:
        self.fitter, self.blocks = fitter, blocks
        self.variable, self.regimes = fitter.variable, fitter.regimes
        self.current = fitter.fresh(parents, LINEAR)
        self._is_polished = True
        self.visited = [frozenset(self.parents)]
        self.promises: dict[Parent, float] = {}
        self.hints: list[Parent] = []  # candidates with some sign of a straight effect
        self._neighbours: dict[frozenset[Parent], tuple[Estimate, float]] = {}

    @property
    def parents(self) -> tuple[Parent, ...]:
        return self.current.parents

    @property
    def has_background(self) -> bool:
        return self.fitter.background != Background() or bool(len(self.fitter.drivers))

    def point(self) -> Point:
        return evaluate(self.current.networks, self.fitter.problem(self.parents))

    def burst_size(self) -> float:
        """The deviation of the log of the noise's size that its earlier sizes explain."""
        fitter = self.fitter
        recent = fitter.background.recent_sizes(fitter.sample, self.variable, fitter.rows)
        return float(np.std(self.current.networks[1].background[: len(recent)] @ recent))

    def for_prediction(self) -> "Node":
        """A copy for new rows, which come at any phase, so its noise follows its parents alone.

        A curve takes the freer form where Akaike's criterion prefers it. The search asks for more.
        """
        old, (location, _), plain = self.fitter, self.current.networks, copy(self)
        if old.background.swings:
            background = replace(old.background, swings=())
            plain.fitter = new = Fitter(old.sample, self.variable, background, old.drivers)
            terms = 1 + len(self.parents), len(new.backgrounds[1])
            scale = self.current.form.scale.fresh(*terms, new.rng)
            plain.current = new.refit(replace(self.current, networks=(location, scale)))
            plain.choose_form()
        if plain.current.form in FORMS[1:3] and FLEXIBLE in old.affordable(len(self.parents)):
            rivals = plain.current, plain.fitter.fresh(self.parents, FLEXIBLE)
            plain.current = min(rivals, key=lambda own: own.losses.sum() + own.n_parameters)
        return plain

    def change(self, parents: Iterable[Parent], slack: float = math.inf) -> Change:
        """To these parents. With endless `slack` the fit is full, and may take a freer form."""
        parents = tuple(parents)
        key = frozenset(parents)
        self.polish()
        if key not in self._neighbours or self._neighbours[key][1] < slack:
            new = self.fitter.refit(self.current, parents, slack)
            gains_one = not key <= set(self.parents)
            freer = FLEXIBLE in self.fitter.affordable(len(parents))
            freer &= new.form in FORMS[:3] or not key >= set(self.parents)
            if slack == math.inf and gains_one and freer:
                new = self._better(new, self.fitter.fresh(parents, FLEXIBLE))
            self._neighbours[key] = new, slack
        return Change(self.fitter, self.current, self._neighbours[key][0])

    def accept(self, mechanism: Estimate) -> None:
        self.visited.append(frozenset(mechanism.parents))
        self.current, self._neighbours, self._is_polished = mechanism, {}, False

    def polish(self) -> None:
        """Fit on to convergence, or any new parent would be credited with the progress left."""
        for _ in range(0 if self._is_polished else _POLISHES):
            before, self.current = self.current, self.fitter.refit(self.current)
            if before.losses.sum() - self.current.losses.sum() < _POLISHED:
                break
        self._is_polished = True

    def choose_form(self) -> None:
        """Refit in each form, and keep the best."""
        self.polish()
        best = self.current
        for form in self.fitter.affordable(len(self.parents)):
            # The largest form costs as much as all others, and pays only where the one before did.
            if form != self.current.form and (form != FORMS[-1] or best.form == FORMS[-2]):
                best = self._better(best, self.fitter.fresh(self.parents, form))
        if best is not self.current:
            self.current, self._neighbours, self._is_polished = best, {}, False
            self.polish()

    def _better(self, one: Estimate, other: Estimate) -> Estimate:
        return other if compare([Change(self.fitter, one, other)], self.blocks).gain > 0 else one
