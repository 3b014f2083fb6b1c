"""Cycles and drift that lie on a reading, and are no part of the quantity that acts.

A straight link cannot tell the two apart, and need not. A curved one can: its effect follows
either the reading or the reading less its artefact.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.graph.bank import OWN_PRICE, Bank
from fantom_cli.methods.fantom.graph.excerpt import thinned
from fantom_cli.methods.fantom.graph.fits import fit
from fantom_cli.methods.fantom.graph.homogeneity import CLEAR
from fantom_cli.methods.fantom.graph.search import batches, request
from fantom_cli.methods.fantom.graph.sharing import RegimeSearches
from fantom_cli.methods.fantom.model.readings import Artefact
from fantom_cli.methods.fantom.stats.fourier import slow_cosines, waves
from fantom_cli.methods.fantom.stats.regression import least_squares
from fantom_cli.methods.fantom.stats.scaling import Scaling, quantisation_step

_ROWS = 20_000  # at a time


class Background(NamedTuple):
    trend: int  # slow cosines
    cycles: tuple[float, ...]  # frequencies in turns a row


class Cleaned(NamedTuple):
    series: Series
    artefacts: dict[int, Artefact]  # by variable
    drifts: dict[int, np.ndarray]  # (rows,) what was taken out of each that drifts


def suspected(
    searches: RegimeSearches, series: Series, labels: np.ndarray
) -> dict[int, Background]:
    """By variable, the cycles and trend to take off, if several curves then fit clearly better."""
    regime = max(range(len(searches.rows)), key=lambda own: len(searches.rows[own]))
    bank, excerpt = searches.nodes[regime][0][0], searches.excerpt
    terms = [searches.terms(bank, variable, [regime]) for variable in searches.variables]
    before, t, is_curved = _fitted(bank, terms)
    # A variable's causes can stand in for its own cycle or trend, so the others' are tried on it.
    trends, lines = zip(*map(bank.background, t), strict=True)
    cycles = tuple(sorted({line for own in lines for line in own}))
    # Readings that pile up on a few values, such as counts or zeros, have nothing added to them.
    trial = {
        v: Background(max(trends) * bool(trends[v]), cycles)
        for v in searches.variables
        if (cycles or trends[v]) and not quantisation_step(excerpt.values[v, excerpt.seen[v]])
    }
    is_curved &= [bool(trial.keys() & {*bank.sources[own]}) for own in terms]
    if 2 * is_curved.sum() < len(terms):
        return {}
    moved = np.nan_to_num(cleaned(series, labels, trial).series.values - series.values)
    clean = excerpt._replace(values=excerpt.values + moved[excerpt.time].T)
    other = Bank(clean, bank.rows, bank.offer)
    background = [[term for term in own if bank.sources[term] < 0] for own in terms]
    terms = [other.adopted(bank, own) + more for own, more in zip(terms, background, strict=True)]
    gains = (_fitted(other, terms)[0] - before)[is_curved]
    return trial if (gains > CLEAR).sum() > 1 else {}


def is_better(searches: RegimeSearches, other: RegimeSearches) -> bool:
    """Whether its mechanisms describe the readings more briefly, with backgrounds free in both."""

    def total(own: RegimeSearches) -> float:
        nodes = [each for search in dict.fromkeys(own.searches) for each in search.best.items()]
        return sum(
            (
                found.evidence
                + OWN_PRICE * (bank.sources[found.terms] < 0).sum()
                - _in_units(bank)[v]
            )
            * sum(
                len(rows) for rows, its in zip(own.rows, own.nodes, strict=True) if (bank, v) in its
            )
            / bank.n_rows
            for (bank, v), found in nodes
        )

    return total(searches) > total(other) + CLEAR


def _in_units(bank: Bank) -> np.ndarray:
    """(variables,) the nats by which standardising them raised their likelihoods."""
    return bank.counts.cpu().numpy() * np.log(np.where(bank.live, bank.scaling.deviation, 1))


def _fitted(bank: Bank, terms: list[list[int]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By variable: the log-likelihood, each column's t in the mean, and whether that is curved."""
    nats, t = -_in_units(bank), np.zeros(bank.is_open.shape)
    is_curved = np.array([bool(bank.curves[own].any()) for own in terms])
    for listed, batch in batches(request((bank, v), own) for v, own in enumerate(terms)):
        fits, own = fit(bank, batch), np.array([node[1] for node, _ in listed])
        nats[own] += fits.blocks.sum(1).cpu().numpy()
        t[own[:, None], batch.terms.cpu().numpy()] = fits.mean.terms.t.cpu().numpy()
        is_curved[own] |= (fits.mean.bends > 0).cpu().numpy()
    return nats, t, is_curved


def cleaned(series: Series, labels: np.ndarray, backgrounds: dict[int, Background]) -> Cleaned:
    """Without these variables' cycles and trends, which are fitted beside each regime's level."""
    if not backgrounds:
        return Cleaned(series, {}, {})
    values, artefacts, drifts, every = series.values.copy(), {}, {}, np.arange(series.n_rows)
    for variable, background in backgrounds.items():
        column, frequencies = values[:, variable], np.array(background.cycles)
        scaling, seen = Scaling.fit(column), np.isfinite(column)

        def basis(rows: np.ndarray, own: Background = background) -> np.ndarray:
            return np.vstack([waves(own.cycles, rows), slow_cosines(own.trend, rows / len(every))])

        rows = thinned(every[seen], _ROWS)
        design = np.vstack([basis(rows), labels[rows] == np.unique(labels[rows])[:, None]])
        weights = least_squares(design, scaling.apply(column[rows]), 1.0) * scaling.deviation
        weights = weights[: 2 * len(frequencies) + background.trend]
        parts = np.repeat(np.eye(2), [2 * len(frequencies), background.trend], axis=1) * weights
        chunks = np.array_split(every, 1 + len(every) // _ROWS)
        cycles, drift = np.hstack([parts @ basis(rows) for rows in chunks])
        column -= cycles + drift
        if background.trend:
            drifts[variable] = drift
        amplitudes = np.hypot(*weights[: 2 * len(frequencies)].reshape(-1, 2).T)
        span = len(every) / background.trend if background.trend else 0.0
        artefacts[variable] = Artefact(span, frequencies, amplitudes)
    return Cleaned(replace(series, values=values), artefacts, drifts)
