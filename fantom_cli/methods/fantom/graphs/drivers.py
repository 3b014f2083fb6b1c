"""Unrecorded drivers with a memory, which would otherwise pass for a web of links."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from fantom_cli.core.graph import leads_to
from fantom_cli.methods.fantom.graphs import factors
from fantom_cli.methods.fantom.graphs.factors import FactorModel, Spectra
from fantom_cli.methods.fantom.graphs.proposals import Proposal, clusters
from fantom_cli.methods.fantom.graphs.rules import without_parents
from fantom_cli.methods.fantom.graphs.search import GraphSearch
from fantom_cli.methods.fantom.mechanisms.evidence import PARAMETER_COST
from fantom_cli.methods.fantom.mechanisms.fitter import Fitter
from fantom_cli.methods.fantom.mechanisms.scoring import evaluate
from fantom_cli.methods.fantom.mechanisms.unit import Unit
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample

MOST_FACTORS = 3
_ROWS_PER_TERM = 10
_TERM_PRICE = 7.0  # nats, about what the search asks of a link
_LOADING_PRICE = 1.0  # nats: twice what an idle loading gains by chance
_LOADED = 80.0  # rows times the variance that drivers give a variable; chance gives about 20
_CLEAR = 6.0  # rows times a squared correlation, from which two noises are shared


def propose_drivers(search: GraphSearch) -> Iterator[Proposal]:
    """Units whose noises are tied, each time with those that hidden drivers would put there."""
    for units in clusters(search, lagged=True):
        equations = _Equations(units)
        if len(equations.rows) < _ROWS_PER_TERM * (len(equations.terms) + len(units)):
            continue
        if (model := _best_model(equations)) is not None:
            driven = _driven_units(search, equations, model)
            yield Proposal(units, driven, _LOADING_PRICE * model.loadings.size)


class _Equations:
    """The units' mechanisms made linear, less their backgrounds, in deviations of their noise."""

    def __init__(self, units: list[Unit]) -> None:
        self.units, self.sample = units, units[0].fitter.sample
        self.rows = self.sample.rows
        self.terms: list[tuple[int, Parent]] = []  # a place in `units`, and its parent
        targets, columns, self.sizes = [], [], []
        for place, unit in enumerate(units):
            own = [Parent(unit.variable, lag) for lag in (1, 2)]
            parents = list(dict.fromkeys([*unit.parents, *own]))
            target, inputs, size = self._linearised(unit, parents)
            self.terms += [(place, parent) for parent in parents]
            targets.append(target)
            columns.append(inputs)
            self.sizes.append(size)
        self.targets, self.columns = np.array(targets).T, np.vstack(columns).T
        self.owners = np.array([place for place, _ in self.terms])

    def _linearised(
        self, unit: Unit, parents: list[Parent]
    ) -> tuple[np.ndarray, np.ndarray, float]:
        fitter = unit.fitter
        point = evaluate(unit.current.networks, fitter.problem(unit.parents))
        residual = point.residuals * np.exp(point.log_scale)
        residual -= residual.mean()
        size = 1.25 * np.abs(residual).mean()
        inputs = fitter.problem(parents).inputs
        background = np.vstack(
            [inputs[:1], fitter.backgrounds[0][min(2, fitter.background.memory) :]]
        )
        both = np.vstack([inputs[1:], fitter.target - residual]).T
        both -= background.T @ np.linalg.lstsq(background.T, both, rcond=1e-9)[0]
        linear = both[:, :-1] @ np.linalg.lstsq(both[:, :-1], both[:, -1], rcond=1e-9)[0]
        whole = np.zeros((len(parents) + 1, len(self.rows)))
        places = np.searchsorted(self.rows, fitter.rows)
        whole[:, places] = np.vstack([linear + residual.clip(-4 * size, 4 * size), both[:, :-1].T])
        return whole[0] / size, whole[1:] / size, size

    def spectra(self) -> Spectra:
        """Without the frequencies that a trend has taken."""
        n_rows = len(self.rows)
        kept = slice(1 + max(u.fitter.background.trend for u in self.units) // 2, (n_rows + 1) // 2)
        targets, columns = (
            np.fft.rfft(part, axis=0, norm="ortho")[kept] for part in (self.targets, self.columns)
        )
        return Spectra(2 * np.pi * np.fft.rfftfreq(n_rows)[kept], targets, columns, self.owners)


def _best_model(equations: _Equations) -> FactorModel | None:
    """With as many factors as pay for themselves, or None."""
    spectra, parents = equations.spectra(), [parent for _, parent in equations.terms]
    own = [parent.cause == equations.units[place].variable for place, parent in equations.terms]
    prices = np.where(own, PARAMETER_COST, _TERM_PRICE)
    every = np.arange(len(parents))
    lagged = every[[bool(parent.lag) and not parent.noise for parent in parents]]
    present = every[[not parent.lag and not parent.noise for parent in parents]]
    best, lowest = None, factors.pruned(factors.regression(every, spectra), spectra, prices)[1]
    # The factors start without the edges at lag 0, which would leave them nothing to explain.
    start, last = factors.regression(lagged, spectra), np.inf
    misfit = factors.scores(start, spectra)[0]
    for left in range(min(MOST_FACTORS, len(equations.units) // 2), 0, -1):
        before = misfit
        start, misfit, _ = factors.fit(factors.with_a_factor(start, spectra), spectra)
        if before - left * (before - misfit) > lowest:  # each further factor gains less
            break
        model = factors.pruned(start, spectra, prices)[0]
        slopes = np.append(model.slopes, np.zeros(len(present)))
        model = replace(model, terms=np.append(model.terms, present), slopes=slopes)
        model, cost = factors.pruned(model, spectra, prices)
        cost += _LOADING_PRICE * model.loadings.size + _TERM_PRICE * len(model.memory)
        if cost > last:
            break
        last = cost
        if cost < lowest:
            best, lowest = model, cost
    return best


def _driven_units(search: GraphSearch, equations: _Equations, model: FactorModel) -> list[Unit]:
    """Each gets the drivers' forecast as background, and the noise that it shares as parents."""
    units, rows, old = equations.units, equations.rows, equations.sample
    weights = model.weights(equations.owners)
    residuals = equations.targets - equations.columns[:, model.terms] @ weights
    expected = factors.forecasts(model, residuals)  # (rows, units)
    news = residuals - expected
    noise = old.excerpt.noise.copy()
    for unit, own, size in zip(units, news.T, equations.sizes, strict=True):
        scale = size * old.unit(Parent(unit.variable, 0))
        noise[unit.variable, rows] = own * scale * old.excerpt.seen[unit.variable, rows]
    sample = Sample(replace(old.excerpt, noise=noise), rows, old.seed)

    parents: list[list[Parent]] = [[] for _ in units]
    for place, parent in (equations.terms[term] for term in model.terms):
        if search.rules.allows(parent, units[place].variable):
            parents[place].append(parent)
    for unit, own in zip(units, parents, strict=True):
        own += [
            p for p in unit.parents if search.rules.needs(p.cause, unit.variable) and p not in own
        ]
    _share_noise(search, units, parents, len(rows) * np.corrcoef(news.T) ** 2 > _CLEAR)
    driven = []
    for place, unit in enumerate(units):
        forecast = expected[None, np.searchsorted(rows, unit.fitter.rows), place]
        reach = np.sum(model.loadings[place] ** 2) + forecast.var()
        drivers = forecast if len(rows) * reach > _LOADED else None
        fitter = Fitter(sample, unit.variable, unit.fitter.background, drivers=drivers)
        driven.append(Unit(fitter, without_parents(parents[place], ()), unit.blocks))
        driven[-1].choose_form()
    return driven


def _share_noise(
    search: GraphSearch, units: list[Unit], parents: list[list[Parent]], tied: np.ndarray
) -> None:
    """Add to `parents` the noise of each pair in `tied` (units, units), closing no cycle."""
    present = search.present(units[0].regimes, dict(zip(units, parents, strict=True)))
    for one, other in combinations(range(len(units)), 2):
        if leads_to(present, units[other].variable, units[one].variable):
            one, other = other, one
        shared, effect = Parent(units[one].variable, 0, True), units[other].variable
        if (
            tied[one, other]
            and not present[shared.cause, effect]
            and search.rules.allows(shared, effect)
        ):
            parents[other].append(shared)
            present[shared.cause, effect] = True
