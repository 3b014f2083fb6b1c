"""One variable's mechanism over the regimes that share it, fitted for any set of parents."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from fantom_cli.methods.fantom.fitting.density import flow_losses, normal_losses
from fantom_cli.methods.fantom.fitting.network import MAX_UNITS, Shape
from fantom_cli.methods.fantom.fitting.scoring import (
    Fitted,
    Networks,
    Problem,
    evaluate,
    fitted,
    in_single,
)
from fantom_cli.methods.fantom.fitting.start import starting_location
from fantom_cli.methods.fantom.recording.background import Background, regime_levels
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample
from fantom_cli.methods.fantom.stats.regression import partialled
from fantom_cli.methods.fantom.stats.scaling import quantisation_step


class Form(NamedTuple):
    location: Shape
    scale: Shape


_CONSTANT, _LINEAR, _ONE_UNIT = Shape(0, False), Shape(0, True), Shape(1, False)
_MEDIUM, _LARGE = Shape(2, True), Shape(MAX_UNITS, True)
# From simple to flexible. A simple form pays few parameters for an edge, and so finds weak ones.
FORMS = (
    Form(_LINEAR, _CONSTANT),
    Form(_ONE_UNIT, _CONSTANT),
    Form(_ONE_UNIT, _ONE_UNIT),
    Form(_MEDIUM, _ONE_UNIT),
    Form(_LARGE, _ONE_UNIT),
)
LINEAR, FLEXIBLE = FORMS[0], FORMS[3]
COLD_ITERATIONS, WARM_ITERATIONS = 20, 10
_MAX_WEIGHTS = 130  # of a location: the cost of a fit grows with their square
_ROWS_PER_WEIGHT = 4
_OWN_SHARE = 0.1  # of a term's variance, so that collinearity at most triples its weight's error
_ENOUGH = 0.2  # of the rows
_COMPLETE = 0.97  # share of its cells, from which a column's gaps do not widen anyone's noise


@dataclass(frozen=True, eq=False)
class Estimate:
    parents: tuple[Parent, ...]
    form: Form
    networks: Networks
    losses: np.ndarray  # (rows,) negative log-likelihoods
    n_parameters: float  # effective


class Fitter:
    """Holds a variable's rows and background.

    Each regime has its own level and size of noise. `drivers` (1, rows) is what the past says of
    unrecorded causes.
    """

    def __init__(
        self,
        sample: Sample,
        variable: int,
        background: Background,
        drivers: np.ndarray | None = None,
    ) -> None:
        self.sample, self.variable, self.background = sample, variable, background
        self.rows = rows = sample.seen_rows(variable)
        self.target = sample.target(variable, rows)
        steps = regime_levels(sample, rows)[1:]
        self._has_gaps = bool(sample.excerpt.seen.mean(1).min() < _COMPLETE)
        doubts = np.zeros((2 * self._has_gaps, len(rows)))  # filled in for each set of parents
        scale = np.vstack([background.scale(sample, variable, rows), steps, doubts])
        self.drivers = np.empty((0, len(rows))) if drivers is None else drivers
        self.backgrounds = (
            np.vstack([background.location(sample, variable, rows), steps, self.drivers]),
            scale - scale.mean(1, keepdims=True),
        )
        level, spread = (np.arange(len(own)) for own in self.backgrounds)
        # The places of the regimes' levels and of the trend; and in the scale, of all but the gaps.
        self.slow_terms = (
            level[len(level) - len(self.drivers) - len(steps) :][: len(steps)],
            level[background.memory :][: background.trend],
            spread[: len(spread) - len(doubts)],
        )
        self._orphan = Problem(self.target, np.ones((1, len(rows))), self.backgrounds)
        self._orphan_single = in_single(self._orphan)
        self.rng = np.random.default_rng([sample.seed, variable])
        self.work = 0.0  # roughly the multiplications so far
        self._columns: dict[Parent, np.ndarray] = {}
        self._shaped: WeakKeyDictionary[Estimate, np.ndarray] = WeakKeyDictionary()
        self._read: dict[Parent, np.ndarray] = {}

    @cached_property
    def regimes(self) -> tuple[int, ...]:
        return tuple(np.unique(self.sample.excerpt.regime[self.sample.rows]).tolist())

    @cached_property
    def _is_coarse(self) -> bool:
        """Whether its noise is under the sensor's step, so that a curve would fit the rounding."""
        values = self.sample.excerpt.values[self.variable, self.rows]
        return len(np.unique(values)) > 2 and bool(
            np.diff(values).std() < quantisation_step(values)
        )

    def problem(self, parents: Sequence[Parent], single: bool = False) -> Problem:
        """In `single` precision, it can be fitted without a copy."""
        new = [parent for parent in parents if parent not in self._columns]
        self._columns.update(zip(new, self.sample.columns(new, self.rows), strict=True))
        target, ones, (level, scale) = self._orphan_single if single else self._orphan
        inputs = np.array([ones[0], *(self._columns[p] for p in parents)], dtype=target.dtype)
        if self._has_gaps:
            scale = np.vstack([scale[:-2], self._doubts(parents)], dtype=target.dtype)
        return Problem(target, inputs, (level, scale))

    def _doubts(self, parents: Sequence[Parent]) -> np.ndarray:
        """(2, rows) how many present and past parents are filled in, which widens the noise."""
        is_past = np.array([False, *(parent.lag > 0 for parent in parents)])
        return np.array([~is_past, is_past], dtype=float) @ ~self.read(parents)

    def read(self, parents: Sequence[Parent]) -> np.ndarray:
        """(1 + parents, rows) whether each input was really read."""
        for parent in {*parents} - {*self._read}:
            self._read[parent] = self.sample.excerpt.known(parent, self.rows)
        return np.array([np.ones(len(self.rows), dtype=bool), *map(self._read.get, parents)])

    def comparable(self, parents: Collection[Parent], disputed: Collection[Parent]) -> np.ndarray:
        """(rows,) those in which all parents were read, or failing that all but its own lags.

        Where an earlier row is missing, what it would have explained shows as a link within a row.
        """
        if (complete := np.logical_and.reduce(self.read([*parents]))).mean() > _ENOUGH:
            return complete
        parents = [own for own in parents if own.cause != self.variable or own in disputed]
        return np.logical_and.reduce(self.read(parents))

    def redundant(self, parents: Sequence[Parent]) -> list[Parent]:
        """The past noises among the parents that the others all but determine.

        Huge weights that cancel would blow up the rest, which is the cause's level in each regime.
        """
        found = []
        for parent in (p for p in parents if p.noise and p.lag):
            others = [p for p in parents if p != parent]
            if any(p.cause == parent.cause for p in others):
                inputs = self.problem([*others, parent]).inputs
                known = np.vstack([inputs[1:-1], regime_levels(self.sample, self.rows)])
                if partialled(inputs[-1], known).var() < _OWN_SHARE * inputs[-1].var():
                    found.append(parent)
        return found

    def affordable(self, n_parents: int) -> list[Form]:
        most = min(_MAX_WEIGHTS, len(self.rows) / _ROWS_PER_WEIGHT) if n_parents else 0
        most *= not self._is_coarse
        return [LINEAR, *(form for form in FORMS[1:] if form.location.size(n_parents + 1) <= most)]

    def fresh(self, parents: Iterable[Parent], form: Form) -> Estimate:
        parents = tuple(parents)
        problem = self.problem(parents)
        location = starting_location(form.location, problem, self.rng)
        scale = form.scale.fresh(len(problem.inputs), len(self.backgrounds[1]), self.rng)
        problem = self.problem(parents, single=True)
        found = fitted((location, scale), problem, COLD_ITERATIONS, math.inf)
        return self._estimate(parents, form, problem, found, COLD_ITERATIONS)

    def refit(
        self, old: Estimate, parents: Iterable[Parent] | None = None, slack: float = math.inf
    ) -> Estimate:
        """Onwards from `old`. A fit that is sure to lose more than `slack` nats stops early."""
        parents = old.parents if parents is None else tuple(parents)
        sources = [0, *(old.parents.index(p) + 1 if p in old.parents else -1 for p in parents)]
        location, scale = (
            shape.carried(network, sources)
            for shape, network in zip(old.form, old.networks, strict=True)
        )
        richer = None
        if not set(old.parents) <= set(parents):
            richer = old.networks, self.problem(old.parents, single=True)
        problem, bar = self.problem(parents, single=True), old.losses.sum() + slack
        found = fitted((location, scale), problem, WARM_ITERATIONS, bar, richer)
        return self._estimate(parents, old.form, problem, found, WARM_ITERATIONS)

    def losses_by_shape(self, mechanism: Estimate) -> np.ndarray:
        """(3, rows) with normal noise, its kernel estimate, and its flow."""
        if mechanism not in self._shaped:
            point = evaluate(mechanism.networks, self.problem(mechanism.parents, single=True))
            shapes = normal_losses(point.residuals), flow_losses(point.residuals)
            normal, flow = np.array(shapes) + point.log_scale
            self._shaped[mechanism] = np.array([normal, mechanism.losses, flow])
        return self._shaped[mechanism]

    def _estimate(
        self, parents: tuple[Parent, ...], form: Form, problem: Problem, fit: Fitted, steps: int
    ) -> Estimate:
        networks, losses, n_parameters = fit
        if self._has_gaps:  # or gaps in one variable would count against its being the cause
            n_parameters -= problem.backgrounds[1][-2:].any(1).sum()
        size = len(networks[0].flat)
        self.work += size * (size + 100) * len(self.rows) * steps
        return Estimate(parents, form, networks, losses, n_parameters)
