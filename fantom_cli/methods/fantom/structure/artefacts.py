"""Cycles and drift that lie on a reading, and are no part of the quantity that acts.

A straight link cannot tell the two apart, and need not. A curved one can: its effect follows
either the reading or the reading less its artefact.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.fit.design import MOST_ROWS
from fantom_cli.methods.fantom.fitting.evidence import cost
from fantom_cli.methods.fantom.fitting.fitter import FLEXIBLE, LINEAR, Estimate, Fitter
from fantom_cli.methods.fantom.model.readings import Artefact
from fantom_cli.methods.fantom.recording.background import Background
from fantom_cli.methods.fantom.recording.excerpt import Parent, thinned
from fantom_cli.methods.fantom.recording.sample import Sample
from fantom_cli.methods.fantom.stats.fourier import slow_cosines, waves
from fantom_cli.methods.fantom.stats.regression import least_squares
from fantom_cli.methods.fantom.stats.scaling import Scaling, quantisation_step
from fantom_cli.methods.fantom.structure.refinement import Refinement
from fantom_cli.methods.fantom.structure.search import SETTLED

_POLLED = 8  # effects, those with the most such causes first


class Cleaned(NamedTuple):
    series: Series
    artefacts: dict[int, Artefact]  # by variable
    drifts: dict[int, np.ndarray]  # (rows,) what was taken out of each that drifts


def suspected(search: Refinement, series: Series, labels: np.ndarray) -> dict[int, Background]:
    """By variable, the cycles and the trend to take off, if some curve then fits clearly better."""
    nodes, excerpt = search.search.nodes, search.survey.excerpt
    # A variable's causes can stand in for its own cycle or trend, so the others' are tried on it.
    cycles = tuple(sorted({line for node in nodes for line in node.fitter.background.cycles}))
    drifting = {node.variable for node in nodes if node.fitter.background.trend}
    trend = max(node.fitter.background.trend for node in nodes)
    causes = {node.variable for node in nodes} if cycles else drifting
    # Readings that pile up on a few values, such as counts or zeros, have nothing added to them.
    causes = {v for v in causes if not quantisation_step(excerpt.values[v, excerpt.seen[v]])}
    trial = {v: Background(trend=trend * (v in drifting), cycles=cycles) for v in causes}
    counts = {node: len(causes & {parent.cause for parent in node.parents}) for node in nodes}
    curved = [node for node in nodes if counts[node] and node.current.form != LINEAR]
    if 2 * len(curved) < len(nodes):
        return {}
    moved = np.nan_to_num(cleaned(series, labels, trial).series.values - series.values)
    clean, gains = replace(excerpt, values=excerpt.values + moved[excerpt.time].T), []
    for done, node in enumerate(sorted(curved, key=lambda node: -counts[node])[:_POLLED]):
        search.task.monitor.progress("cleaning the readings", done, _POLLED)
        parents, costs = [parent for parent in node.parents if not parent.noise], []
        for own in (excerpt, clean):
            sample = Sample(own, node.fitter.sample.rows, search.task.seed)
            fitter = Fitter(sample, node.variable, node.fitter.background)
            costs.append(_cost(fitter, fitter.fresh(parents, FLEXIBLE)))
        gains.append(costs[0] - costs[1])
    return trial if sum(gain > SETTLED for gain in gains) > 1 else {}


def is_better(search: Refinement, other: Refinement) -> bool:
    """Whether its mechanisms describe the readings more briefly, their edges included."""
    costs = []
    for own in (search.search, other.search):
        penalties = own.penalties()
        costs.append(
            sum(_cost(n.fitter, n.current) + penalties.of(n, n.parents) for n in own.nodes)
        )
    return costs[0] < costs[1] - SETTLED


def _cost(fitter: Fitter, estimate: Estimate) -> float:
    """In the data's units, so that readings on two scales compare."""
    unit = fitter.sample.unit(Parent(fitter.variable, 0))
    return cost(estimate) + len(fitter.rows) * np.log(unit)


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

        rows = thinned(every[seen], MOST_ROWS)
        design = np.vstack([basis(rows), labels[rows] == np.unique(labels[rows])[:, None]])
        weights = least_squares(design, scaling.apply(column[rows]), 1.0) * scaling.deviation
        weights = weights[: 2 * len(frequencies) + background.trend]
        parts = np.repeat(np.eye(2), [2 * len(frequencies), background.trend], axis=1) * weights
        chunks = np.array_split(every, 1 + len(every) // MOST_ROWS)
        cycles, drift = np.hstack([parts @ basis(rows) for rows in chunks])
        column -= cycles + drift
        if background.trend:
            drifts[variable] = drift
        amplitudes = np.hypot(*weights[: 2 * len(frequencies)].reshape(-1, 2).T)
        span = len(every) / background.trend if background.trend else 0.0
        artefacts[variable] = Artefact(span, frequencies, amplitudes)
    return Cleaned(replace(series, values=values), artefacts, drifts)
