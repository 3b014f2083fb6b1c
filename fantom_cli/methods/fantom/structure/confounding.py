"""The chance that a link is real, where something unrecorded drives many variables at once.

Rain or load leaves the sizes of the variables' noises tied, which the model rules out. Its own odds
then say little. As in a sensitivity analysis (Cinelli and Hazlett, 2020), a link is believed as far
as it explains more than such a driver could: beside all other variables, under another form, in
both halves of the recording, and at half the rate.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.recording.delays import NEAR_LAGS
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.stats.dependence import cell_means
from fantom_cli.methods.fantom.stats.fourier import waves
from fantom_cli.methods.fantom.stats.regression import Regression, partialled
from fantom_cli.methods.fantom.stats.scaling import normal_scores
from fantom_cli.methods.fantom.structure.leaks import Odds, roughness

# The usual correlation of two noises' sizes under a shared driver. The line falls at half of it.
# Over their fitted scale, series without one show up to 0.02, and most with one over 0.035.
_TIE = 0.04
# That scale absorbs a load which the parents report. But a load lasts, so the sizes as read are
# tied rows apart: from 0.03 on servers, and up to 0.013 where links alone move a noise's size.
_LASTING_TIE, _ROWS_APART = 0.05, 6
_TIE_ERROR = 0.01  # what a rough model leaves of that tie, however many the rows
# Nats a row that such a driver is as likely to lend a link as not, and more for the tie between its
# own ends. docs/benchmarks.md has their effect.
_REACH, _REACH_PER_TIE = 0.002, 0.05
_MOST_BELIEF = 0.9  # however strong a link, a driver that is nearly one of its ends could be it
# Without these other variables beside it, a simulated basin's F1 is about 20 points lower.
_MOST_PROXIES, _ROWS_PER_PROXY = 12, 80
_NEGLIGIBLE, _LIKELY = 1e-3, 0.8  # chances. A short recording stays near a half


class SharedDriver(NamedTuple):
    chance: float = 0.0
    ties: np.ndarray = np.zeros((0, 0))  # (variables, variables)

    @classmethod
    def of(cls, nodes: Collection[Node]) -> "SharedDriver":
        """A short recording cannot rule one out. A rough one has it as often as not beforehand."""
        if not (rough := roughness(nodes)):
            return cls()
        standard, as_read, fitted = _noise_sizes(nodes)
        ties, now = _ties(standard, fitted, 0, _TIE)
        _, lasting = _ties(as_read, fitted, _ROWS_APART, _LASTING_TIE)
        chance = float(expit(logit(rough / 2) + max(now, lasting)))
        return cls(chance, (ties + _ties(as_read, fitted, 0, _TIE)[0]) / 2)

    @property
    def is_likely(self) -> bool:
        return self.chance > _LIKELY

    def discounted(self, odds: Mapping[Node, Odds]) -> dict[Node, Odds]:
        """The log-odds of each parent, given that this driver may be there."""
        lowered = {node: dict(own) for node, own in odds.items()}
        if self.chance < _NEGLIGIBLE:
            return lowered
        excerpt = next(iter(odds)).fitter.sample.excerpt
        for node, own in lowered.items():
            links = [p for p in node.parents if p.cause != node.variable and not p.noise]
            # Nothing drives what was stepped or ramped on purpose.
            causes = {p.cause for p in links if 0 < own[p] < math.inf} - {*excerpt.scheduled}
            for cause, gain in replicated_gains(node, causes).items():
                reach = _REACH + _REACH_PER_TIE * max(0.0, self.ties[cause, node.variable])
                doubt = self.chance * (1 - _MOST_BELIEF * gain / (gain + reach))
                for parent in (p for p in links if p.cause == cause and own[p] < math.inf):
                    own[parent] = min(own[parent], float(logit(expit(own[parent]) * (1 - doubt))))
        return lowered


def _noise_sizes(nodes: Collection[Node]) -> np.ndarray:
    """(3, variables, rows) normal scores within regimes, over the fitted scale and as read.

    The last is 1 in the rows that were fitted.
    """
    excerpt = next(iter(nodes)).fitter.sample.excerpt
    sizes = np.zeros((3, *excerpt.seen.shape), dtype=np.float32)
    for node in nodes:
        point, rows = node.point(), node.fitter.rows
        standard = np.abs(point.residuals - np.median(point.residuals))
        for own in (excerpt.regime[rows] == regime for regime in node.regimes):
            both = standard[own], standard[own] * np.exp(point.log_scale[own])
            sizes[:2, node.variable, rows[own]] = [normal_scores(size) for size in both]
        sizes[2, node.variable, rows] = 1
        if cycles := node.fitter.background.cycles:  # the model knows that days are louder
            read = sizes[1, node.variable, rows]
            sizes[1, node.variable, rows] = partialled(read, waves(cycles, excerpt.time[rows]))
    return sizes


def _ties(
    sizes: np.ndarray, fitted: np.ndarray, lag: int, expected: float
) -> tuple[np.ndarray, float]:
    """(variables, variables) correlations at that lag, and the nats for `expected` against 0."""
    sums, counts = (own[:, lag:] @ own[:, : own.shape[1] - lag].T for own in (sizes, fitted))
    ties, pairs = sums / counts.clip(1), (counts > 0) & ~np.eye(len(counts), dtype=bool)
    if not pairs.any():
        return ties, 0.0
    # The median, since one link that is fitted badly ties its own two ends.
    excess = np.median(ties[pairs]) - expected / 2
    return ties, float(expected * excess / (2 / counts[pairs].sum() + _TIE_ERROR**2))


def replicated_gains(node: Node, causes: Collection[int]) -> dict[int, float]:
    """Nats a row that each cause adds to a robust regression on normal scores.

    The variables most like the effect are in it too, as they are the best readings of a driver.
    It is the geometric mean over the first half of the rows, the second, and means of two rows.
    """
    if not causes:
        return {}
    fitter, excerpt, rows = node.fitter, node.fitter.sample.excerpt, node.fitter.rows
    scores = excerpt.scores
    alike = np.argsort(-np.abs(scores[:, rows] @ scores[node.variable, rows]))
    alike = alike[: 1 + min(_MOST_PROXIES, len(rows) // _ROWS_PER_PROXY)].tolist()
    parents = [Parent(cause, lag) for cause, lag, _ in node.parents]
    own = [Parent(node.variable, lag) for lag in range(NEAR_LAGS + 1)]
    proxies = [Parent(cause, lag) for cause in alike for lag in range(NEAR_LAGS)]
    terms = list(dict.fromkeys([*own, *parents, *proxies]))
    target, *columns = (scores[p.cause, excerpt.earlier(rows, p.lag)] for p in terms)
    terms = terms[1:]
    for cause in causes:  # a square, for an effect that rises to either side
        terms.append(first := next(p for p in parents if p.cause == cause))
        columns.append(columns[terms.index(first)] ** 2)
    rest = fitter.backgrounds[0][fitter.background.memory :]
    table = np.vstack([*columns, np.ones(len(target)), rest, target])
    views = [*np.array_split(table, 2, axis=1), cell_means(table.T, 2).T]
    fits, gains = [Regression(view[:-1], view[-1]) for view in views], {}
    for cause in causes:
        places = [at for at, term in enumerate(terms) if term.cause == cause]
        others = [at for at in range(len(table) - 1) if at not in places]
        places = [at for at in places if terms[at].lag or terms[at] in parents]
        # Less what chance gives, but never 0, which would silence the other views.
        nats = [max(fit.gains(others, places)[-1] - len(places) / 2, 0) + 1 / 2 for fit in fits]
        gains[cause] = float(np.cbrt(np.prod(nats) / math.prod(fit.n_rows for fit in fits)))
    return gains
