"""Unrecorded drivers with a memory, which would otherwise pass for a web of links."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from fantom_cli.core.graph import leads_to
from fantom_cli.methods.fantom.fitting.evidence import PARAMETER_COST
from fantom_cli.methods.fantom.fitting.fitter import Fitter
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.fitting.scoring import evaluate
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample
from fantom_cli.methods.fantom.stats.regression import least_squares, partialled
from fantom_cli.methods.fantom.stats.scaling import robust_deviation
from fantom_cli.methods.fantom.structure import factors
from fantom_cli.methods.fantom.structure.factors import FactorModel, Spectra
from fantom_cli.methods.fantom.structure.proposals import Proposal, clusters
from fantom_cli.methods.fantom.structure.rules import without_parents
from fantom_cli.methods.fantom.structure.search import GraphSearch

MOST_FACTORS = 3
_ROWS_PER_TERM = 10
_TERM_PENALTY = 7.0  # nats, about what the search asks of a link
_LOADING_PENALTY = 1.0  # nats: twice what an idle loading gains by chance
_LOADED = 80.0  # rows times the variance that drivers give a variable; chance gives about 20
_CLEAR = 6.0  # rows times a squared correlation, from which two noises are shared


def propose_drivers(search: GraphSearch) -> Iterator[Proposal]:
    """Nodes whose noises are tied, each time with those that hidden drivers would put there."""
    for nodes in clusters(search, lagged=True):
        equations = _Equations(nodes)
        if len(equations.rows) < _ROWS_PER_TERM * (len(equations.terms) + len(nodes)):
            continue
        if (model := _best_model(equations)) is not None:
            driven = _driven_nodes(search, equations, model)
            yield Proposal(nodes, driven, _LOADING_PENALTY * model.loadings.size)


class _Equations:
    """The nodes' mechanisms made linear, less their backgrounds, in deviations of their noise."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes, self.sample = nodes, nodes[0].fitter.sample
        self.rows = self.sample.rows
        self.terms: list[tuple[int, Parent]] = []  # a place in `nodes`, and its parent
        targets, columns, self.sizes = [], [], []
        for place, node in enumerate(nodes):
            own = [Parent(node.variable, lag) for lag in (1, 2)]
            parents = list(dict.fromkeys([*node.parents, *own]))
            target, inputs, size = self._linearised(node, parents)
            self.terms += [(place, parent) for parent in parents]
            targets.append(target)
            columns.append(inputs)
            self.sizes.append(size)
        self.targets, self.columns = np.array(targets).T, np.vstack(columns).T
        self.owners = np.array([place for place, _ in self.terms])

    def _linearised(
        self, node: Node, parents: list[Parent]
    ) -> tuple[np.ndarray, np.ndarray, float]:
        fitter = node.fitter
        point = evaluate(node.current.networks, fitter.problem(node.parents))
        residual = point.residuals * np.exp(point.log_scale)
        residual -= residual.mean()
        size = float(robust_deviation(residual))
        inputs = fitter.problem(parents).inputs
        background = np.vstack(
            [inputs[:1], fitter.backgrounds[0][min(2, fitter.background.memory) :]]
        )
        both = partialled(np.vstack([inputs[1:], fitter.target - residual]), background)
        linear = least_squares(both[:-1], both[-1]) @ both[:-1]
        whole = np.zeros((len(parents) + 1, len(self.rows)))
        places = np.searchsorted(self.rows, fitter.rows)
        whole[:, places] = np.vstack([linear + residual.clip(-4 * size, 4 * size), both[:-1]])
        return whole[0] / size, whole[1:] / size, size

    def spectra(self) -> Spectra:
        """Without the frequencies that a trend has taken."""
        n_rows = len(self.rows)
        kept = slice(1 + max(u.fitter.background.trend for u in self.nodes) // 2, (n_rows + 1) // 2)
        targets, columns = (
            np.fft.rfft(part, axis=0, norm="ortho")[kept] for part in (self.targets, self.columns)
        )
        return Spectra(2 * np.pi * np.fft.rfftfreq(n_rows)[kept], targets, columns, self.owners)


def _best_model(equations: _Equations) -> FactorModel | None:
    """With as many factors as pay for themselves, or None."""
    spectra, parents = equations.spectra(), [parent for _, parent in equations.terms]
    own = [parent.cause == equations.nodes[place].variable for place, parent in equations.terms]
    penalties = np.where(own, PARAMETER_COST, _TERM_PENALTY)
    every = np.arange(len(parents))
    lagged = every[[bool(parent.lag) and not parent.noise for parent in parents]]
    present = every[[not parent.lag and not parent.noise for parent in parents]]
    best, lowest = None, factors.pruned(factors.regression(every, spectra), spectra, penalties)[1]
    # The factors start without the edges at lag 0, which would leave them nothing to explain.
    start, last = factors.regression(lagged, spectra), np.inf
    misfit = factors.scores(start, spectra)[0]
    for left in range(min(MOST_FACTORS, len(equations.nodes) // 2), 0, -1):
        before = misfit
        start, misfit, _ = factors.fit(factors.with_a_factor(start, spectra), spectra)
        if before - left * (before - misfit) > lowest:  # each further factor gains less
            break
        model = factors.pruned(start, spectra, penalties)[0]
        slopes = np.append(model.slopes, np.zeros(len(present)))
        model = replace(model, terms=np.append(model.terms, present), slopes=slopes)
        model, cost = factors.pruned(model, spectra, penalties)
        cost += _LOADING_PENALTY * model.loadings.size + _TERM_PENALTY * len(model.memory)
        if cost > last:
            break
        last = cost
        if cost < lowest:
            best, lowest = model, cost
    return best


def _driven_nodes(search: GraphSearch, equations: _Equations, model: FactorModel) -> list[Node]:
    """Each gets the drivers' forecast as background, and the noise that it shares as parents."""
    nodes, rows, old = equations.nodes, equations.rows, equations.sample
    weights = model.weights(equations.owners)
    residuals = equations.targets - equations.columns[:, model.terms] @ weights
    expected = factors.forecasts(model, residuals)  # (rows, nodes)
    news = residuals - expected
    noise = old.excerpt.noise.copy()
    for node, own, size in zip(nodes, news.T, equations.sizes, strict=True):
        scale = size * old.unit(Parent(node.variable, 0))
        noise[node.variable, rows] = own * scale * old.excerpt.seen[node.variable, rows]
    sample = Sample(replace(old.excerpt, noise=noise), rows, old.seed)

    parents: list[list[Parent]] = [[] for _ in nodes]
    for place, parent in (equations.terms[term] for term in model.terms):
        if search.rules.allows(parent, nodes[place].variable):
            parents[place].append(parent)
    for node, own in zip(nodes, parents, strict=True):
        own += [
            p for p in node.parents if search.rules.needs(p.cause, node.variable) and p not in own
        ]
    _share_noise(search, nodes, parents, len(rows) * np.corrcoef(news.T) ** 2 > _CLEAR)
    driven = []
    for place, node in enumerate(nodes):
        forecast = expected[None, np.searchsorted(rows, node.fitter.rows), place]
        reach = np.sum(model.loadings[place] ** 2) + forecast.var()
        drivers = forecast if len(rows) * reach > _LOADED else None
        fitter = Fitter(sample, node.variable, node.fitter.background, drivers=drivers)
        driven.append(Node(fitter, without_parents(parents[place], ()), node.blocks))
        driven[-1].choose_form()
    return driven


def _share_noise(
    search: GraphSearch, nodes: list[Node], parents: list[list[Parent]], tied: np.ndarray
) -> None:
    """Add to `parents` the noise of each pair in `tied` (nodes, nodes), closing no cycle."""
    present = search.present(nodes[0].regimes, dict(zip(nodes, parents, strict=True)))
    for one, other in combinations(range(len(nodes)), 2):
        if leads_to(present, nodes[other].variable, nodes[one].variable):
            one, other = other, one
        shared, effect = Parent(nodes[one].variable, 0, True), nodes[other].variable
        if (
            tied[one, other]
            and not present[shared.cause, effect]
            and search.rules.allows(shared, effect)
        ):
            parents[other].append(shared)
            present[shared.cause, effect] = True
