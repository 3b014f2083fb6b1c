"""Cycles and drift that lie on a reading, and are no part of the quantity that acts.

A straight link cannot tell the two apart, and need not. A curved one can: its effect follows
either the reading or the reading less its artefact.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.graph.bank import BASE_PRICE, Background, Bank
from fantom_cli.methods.fantom.graph.batches import Node, batches, requests_for
from fantom_cli.methods.fantom.graph.excerpt import thinned
from fantom_cli.methods.fantom.graph.fits import fit
from fantom_cli.methods.fantom.graph.homogeneity import CLEAR
from fantom_cli.methods.fantom.graph.sharing import RegimeSearches
from fantom_cli.methods.fantom.model.readings import Artefact
from fantom_cli.methods.fantom.stats.fourier import slow_cosines, waves
from fantom_cli.methods.fantom.stats.regression import least_squares
from fantom_cli.methods.fantom.stats.scaling import Scaling, quantisation_step

_ROWS = 20_000  # at a time


class Cleaned(NamedTuple):
    series: Series
    artefacts: dict[int, Artefact]  # by variable
    drifts: dict[int, np.ndarray]  # (rows,) what was taken out of each that drifts


def suspected(
    searches: RegimeSearches, series: Series, labels: np.ndarray
) -> dict[int, Background]:
    """By variable, the cycles and trend to take off, if several curves then fit clearly better."""
    longest = int(np.argmax([len(rows) for rows in searches.rows]))
    bank, excerpt = searches.nodes[longest][0].bank, searches.excerpt
    terms = [searches.terms(Node(bank, variable), [longest]) for variable in searches.variables]
    before, t, is_curved = _fitted(bank, terms)
    # A variable's causes can stand in for its own cycle or trend, so the others' are tried on it.
    trends, lines = zip(*map(bank.background, t), strict=True)
    cycles = tuple(sorted(set().union(*lines)))
    # Readings that pile up on a few values, such as counts or zeros, have nothing added to them.
    trial = {
        v: Background(max(trends) if trends[v] else 0, cycles)
        for v in searches.variables
        if (cycles or trends[v]) and not quantisation_step(excerpt.values[v, excerpt.seen[v]])
    }
    is_curved &= [bool(trial.keys() & {*bank.sources[kept]}) for kept in terms]
    if 2 * is_curved.sum() < len(terms):
        return {}
    moved = np.nan_to_num(cleaned(series, labels, trial).series.values - series.values)
    clean = excerpt._replace(values=excerpt.values + moved[excerpt.time].T)
    other = Bank(clean, bank.rows, bank.offer)
    terms = [other.adopted(bank, kept) + [t for t in kept if bank.sources[t] < 0] for kept in terms]
    gains = (_fitted(other, terms)[0] - before)[is_curved]
    return trial if (gains > CLEAR).sum() > 1 else {}


def is_better(searches: RegimeSearches, other: RegimeSearches) -> bool:
    """Whether the first has clearly more evidence, with the backgrounds free in both."""
    return _total_evidence(searches) > _total_evidence(other) + CLEAR


def _total_evidence(searches: RegimeSearches) -> float:
    """Each regime takes a share of its nodes' evidence, by its number of rows."""
    total = 0.0
    for rows, nodes, search in zip(searches.rows, searches.nodes, searches.searches, strict=True):
        for node in nodes:
            bank, found = node.bank, search.best[node]
            nats = found.evidence + BASE_PRICE * (bank.sources[found.terms] < 0).sum()
            total += (nats - _in_units(bank)[node.variable]) * len(rows) / bank.n_rows
    return total


def _in_units(bank: Bank) -> np.ndarray:
    """(variables,) the nats by which standardising them raised their likelihoods."""
    return bank.counts.cpu().numpy() * np.log(np.where(bank.live, bank.scaling.deviation, 1))


def _fitted(bank: Bank, terms: list[list[int]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By variable: the log-likelihood, each column's t in the mean, and whether that is curved."""
    nats, t = -_in_units(bank), np.zeros(bank.is_open.shape)
    is_curved = np.array([bool(bank.curves[kept].any()) for kept in terms])
    for batch in batches(requests_for(bank, terms)):
        fits, variables = fit(batch), batch.variables.cpu().numpy()
        nats[variables] += fits.blocks.sum(1).cpu().numpy()
        t[variables[:, None], batch.terms.cpu().numpy()] = fits.mean.t.cpu().numpy()
        is_curved[variables] |= (fits.mean.bends > 0).cpu().numpy()
    return nats, t, is_curved


def cleaned(series: Series, labels: np.ndarray, backgrounds: dict[int, Background]) -> Cleaned:
    """Removes these variables' cycles and trends, which are fitted beside each regime's level."""
    if not backgrounds:
        return Cleaned(series, {}, {})
    values, artefacts, drifts, every = series.values.copy(), {}, {}, np.arange(series.n_rows)

    def basis(trend: int, cycles: tuple[float, ...], rows: np.ndarray) -> np.ndarray:
        return np.vstack([waves(cycles, rows), slow_cosines(trend, rows / len(every))])

    for variable, (trend, cycles) in backgrounds.items():
        column, n_waves = values[:, variable], 2 * len(cycles)
        scaling, rows = Scaling.fit(column), thinned(every[np.isfinite(column)], _ROWS)
        levels = labels[rows] == np.unique(labels[rows])[:, None]
        design = np.vstack([basis(trend, cycles, rows), levels])
        weights = least_squares(design, scaling.apply(column[rows]), 1.0) * scaling.deviation
        parts = np.repeat(np.eye(2), [n_waves, trend], axis=1) * weights[: n_waves + trend]
        chunks = np.array_split(every, 1 + len(every) // _ROWS)
        cyclic, drift = np.hstack([parts @ basis(trend, cycles, chunk) for chunk in chunks])
        column -= cyclic + drift
        if trend:
            drifts[variable] = drift
        amplitudes = np.hypot(*weights[:n_waves].reshape(-1, 2).T)
        span = len(every) / trend if trend else 0.0
        artefacts[variable] = Artefact(span, np.array(cycles), amplitudes)
    return Cleaned(replace(series, values=values), artefacts, drifts)
