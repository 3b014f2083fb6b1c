"""From the graphs to the mechanisms of the switching model."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import NamedTuple

import networkx as nx
import numpy as np

from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.series import standardised
from fantom_cli.methods.fantom.fit.choice import fit_by_free_run
from fantom_cli.methods.fantom.fit.fitted import Fitted, Refit, fit_outlines
from fantom_cli.methods.fantom.fit.near_misses import near_misses
from fantom_cli.methods.fantom.fit.outline import Outline, Recording
from fantom_cli.methods.fantom.graph import homogeneity
from fantom_cli.methods.fantom.graph.batches import Node
from fantom_cli.methods.fantom.graph.edges import Inferred
from fantom_cli.methods.fantom.graph.homogeneity import Difference
from fantom_cli.methods.fantom.model.basis import Term
from fantom_cli.methods.fantom.model.departures import Departures
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.system import within_a_row
from fantom_cli.methods.fantom.stats.regression import least_squares
from fantom_cli.methods.fantom.stats.scaling import normal_scores

Differences = Mapping[tuple[int, int], dict[int, list[Difference]]]  # by regimes and variable

_GROSS = {"level": 3.0, "noise": 1.5}  # usual deviations, from which a change need be no step


class Mechanisms(NamedTuple):
    refits: list[Refit]  # each once, however many regimes share it
    places: np.ndarray  # (regimes, variables) among them, or -1
    evidence: list[dict[int, float]]  # for each, the log-odds of the inputs that it follows


def outlines(found: Inferred, inputs: tuple[int, ...]) -> Iterator[Outline]:
    """Each has the listed parents, and the clear lags of those and of the variable itself."""
    grouped: dict[tuple[Node, tuple[Term, ...]], list[int]] = {}
    for regime, nodes in enumerate(found.searches.nodes):
        for node in (node for node in nodes if node.is_live):
            bank, variable = node
            acting = np.argwhere(found.acting[regime, : found.graphs.kinds.shape[1], :, variable])
            parents = {Term(cause, lag) for lag, cause in acting.tolist()}
            causes = {variable, *(term.source for term in parents)}
            clear = bank.lines_of(np.flatnonzero(found.is_clear(node)))
            terms = (Term(int(bank.sources[at]), int(bank.lags[at])) for at in clear)
            parents |= {term for term in terms if term.lag and term.source in causes}
            grouped.setdefault((node, tuple(sorted(parents))), []).append(regime)
    for (node, listed), regimes in grouped.items():
        trend, cycles = found.background(node)
        optional = () if node.variable in inputs else inputs
        yield Outline(node.variable, tuple(regimes), listed, optional, cycles, trend)


def fit_mechanisms(
    wanted: list[Outline],
    graphs: RegimeGraphs,
    differences: Differences,
    recording: Recording,
    monitor: Monitor,
) -> Mechanisms:
    """Fits the outlines, and joins regimes that are alike. Adds gross changes to `differences`."""
    wanted = [part for outline in wanted for part in _apart(outline, differences)]
    fits, count = fit_by_free_run(wanted, recording, monitor), len(recording.readings.sensors)
    by_variable: list[dict[int, Fitted]] = [{} for _ in range(count)]
    for fitted in fits:
        by_variable[fitted.outline.variable] |= dict.fromkeys(fitted.outline.regimes, fitted)
    found = Mechanisms([], np.full((len(graphs.kinds), count), -1), [])
    for variable, by_regime in enumerate(by_variable):
        monitor.progress("storing mechanisms", variable, count)
        _add_gross_changes(variable, by_regime, differences, recording)
        for group in _alike(variable, by_regime, differences):
            fitted = by_regime[group[0]]
            if not {*group} <= {*fitted.outline.regimes}:
                pooled = fitted.outline._replace(regimes=tuple(group))
                fitted = next(fit_outlines([pooled], recording, fitted.own_past), fitted)
            if refit := fitted.for_regimes(group):
                found.places[group, variable] = len(found.refits)
                found.refits.append(refit)
                found.evidence.append(fitted.evidence)
    within = [within_a_row(found.refits[at].mechanism for at in p[p >= 0]) for p in found.places]
    for at, refit in enumerate(found.refits):
        variable = refit.mechanism.variable
        regime = int(np.argmax(found.places[:, variable] == at))
        allowed = recording.allowed[..., variable].copy()
        allowed[0, list(nx.descendants(within[regime], variable))] = False
        shares = graphs.kinds[regime, 0, :variable, variable] == Kind.BIDIRECTED
        if variable in recording.inputs:  # they may move together
            shares |= np.isin(range(variable), recording.inputs)
        partners = [found.refits[p] for p in found.places[regime, :variable][shares] if p >= 0]
        misses = near_misses(refit, recording.readings, allowed)
        mechanism = _with_partners(refit, partners)._replace(near_misses=misses)
        found.refits[at] = refit._replace(mechanism=mechanism)
    return found


def _apart(outline: Outline, differences: Differences) -> list[Outline]:
    """Splits it by regime, if the search shared links that clearly differ."""
    variable, regimes = outline.variable, {*outline.regimes}
    found = [d for pair in differences if {*pair} <= regimes for d in differences[pair][variable]]
    if any(difference.is_clear and difference.is_of_a_slope for difference in found):
        return [outline._replace(regimes=(regime,)) for regime in outline.regimes]
    return [outline]


def _with_partners(refit: Refit, partners: list[Refit]) -> Mechanism:
    """Adds the loadings of its noise on the partners', from the rows that all were fitted to."""
    rows = reduce(np.intersect1d, (partner.rows for partner in partners), refit.rows)
    if not partners or len(rows) <= len(partners) + 1:
        return refit.mechanism
    noises = (r.innovation[np.searchsorted(r.rows, rows)] for r in (refit, *partners))
    scores = np.array([standardised(normal_scores(noise)[:, None])[:, 0] for noise in noises])
    places = np.array([partner.mechanism.variable for partner in partners])
    return refit.mechanism._replace(partners=places, loadings=least_squares(scores[1:], scores[0]))


def _add_gross_changes(
    variable: int, fits: Mapping[int, Fitted], differences: Differences, recording: Recording
) -> None:
    readings, labels = recording.readings, recording.labels
    for (against, regime), found in differences.items():
        if variable in recording.inputs:  # its moves are no change
            found[variable] = []
        elif against in fits and (old := fits[against].for_regimes([against])):
            departures = Departures.of(old.mechanism, readings, labels == against, labels == regime)
            gross = _gross(departures, old.mechanism, readings.values[variable])
            # Under another link or level, the old mechanism's residuals grow too.
            is_explained = any(difference.is_clear for difference in found[variable])
            found[variable] += [d for d in gross if d.kind == "level" or not is_explained]


def _gross(departures: Departures, mechanism: Mechanism, values: np.ndarray) -> list[Difference]:
    """Gross changes of level or noise. On a curve, they must exceed the doubt of extrapolation."""
    prediction, rows, found = departures.prediction, departures.after, []
    jolts = np.abs(np.diff(prediction.standardised, prepend=0))
    signs: dict[homogeneity.Kind, np.ndarray] = {"level": departures.values, "noise": jolts}
    for kind, series in signs.items() if departures.can_be_judged else ():
        size, nats = departures.shift(series)
        if kind == "level":  # it must show in the `values` too: an integrator's departures walk
            size = min(size, np.sqrt(size * departures.shift(values)[0]))
        guess = prediction.guess[rows].mean() if any(mechanism.basis.sizes[2:]) else 0
        if size > _GROSS[kind] and np.abs(prediction.residual[rows]).mean() > guess:
            found.append(Difference(kind, None, size * len(rows) / 2, nats, nats))
    return found


def _alike(variable: int, fits: Mapping[int, Fitted], differences: Differences) -> list[list[int]]:
    """The regimes of one variable's `fits`, in groups with the same edges and no clear change."""
    groups: list[list[int]] = []
    for regime, fitted in sorted(fits.items()):
        for group in groups:
            pairs = [pair for pair in differences if regime in pair and {*pair} & {*group}]
            is_clear = any(d.is_clear for pair in pairs for d in differences[pair][variable])
            if pairs and not is_clear and _causes(fitted) == _causes(fits[group[0]]):
                group.append(regime)
                break
        else:
            groups.append([regime])
    return groups


def _causes(fitted: Fitted) -> set[Term]:
    return {term for term in fitted.outline.parents if term.source != fitted.outline.variable}
