"""Whether a mechanism is the same in two sets of rows, and where it might have changed.

The mechanism is linearised at its fit, which makes each question a regression (Davidson and
MacKinnon's Gauss-Newton regression). A difference must pass a Wald test with White's variance, and
must explain the slow part of its score better than a drift does.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from fantom_cli.methods.fantom.fitting.fitter import Estimate, Fitter
from fantom_cli.methods.fantom.fitting.network import FREE
from fantom_cli.methods.fantom.fitting.scoring import evaluate
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.stats.regression import gram_matrix, partialled
from fantom_cli.methods.fantom.stats.scaling import normal_scores, robust_deviation
from fantom_cli.methods.fantom.stats.whittle import shape_evidence

Kind = Literal["level", "noise", "link", "memory"]

CLEAR = 10.0  # nats: a pair of regimes asks about a hundred questions, and chance passes 1 in 10^5
NOTABLE = 0.15  # deviations of the noise: in a long recording, slighter differences are clear too
_COSINES, _COSINES_PER_SWITCH = 96, 8
_WANDER_PENALTY = 8.0  # nats
_HUBER = 3.0  # deviations, beyond which a row weighs less
_KNOTS = (0.15, 0.5, 0.85)  # quantiles of a cause, at which its curve may bend
_SCAN_CELLS = 150


class Difference(NamedTuple):
    kind: Kind
    cause: int | None  # of a link
    ratio: float  # the log-likelihood ratio
    evidence: float  # what remains of it if the variable may also drift
    support: float  # the evidence if it is seen to drift within the regimes, and else the ratio


class _Equation(NamedTuple):
    """The location or the log of the scale as a regression. Each row is weighted already."""

    target: np.ndarray  # (rows,)
    terms: np.ndarray  # (1 + parents, rows) whose weights may differ: the constant, the parents
    nuisance: np.ndarray  # (columns, rows) whose weights may not
    trend: np.ndarray  # (cosines, rows)
    drifts: bool

    def at(self, rows: np.ndarray) -> "_Equation":
        target, terms, nuisance, trend = (own[..., rows] for own in self[:4])
        return _Equation(target, terms, nuisance, trend, self.drifts)


class Linearised:
    def __init__(
        self,
        fitter: Fitter,
        estimate: Estimate,
        further: Sequence[Parent],
        fixed: Sequence[Parent],
        drift: np.ndarray | None,
    ) -> None:
        """`further` and `fixed` parents enter in a straight line. The latter may not differ.

        A `drift` (series' rows,) that was taken off the readings is in question too.
        """
        problem, background = fitter.problem(estimate.parents), fitter.background
        point, (location, scale) = evaluate(estimate.networks, problem), estimate.networks
        self.variable, self.rows = fitter.variable, fitter.rows
        memory = [Parent(self.variable, lag + 1) for lag in range(min(2, background.memory))]
        listed = dict.fromkeys([*estimate.parents, *further, *memory])
        self.parents = [parent for parent in listed if not parent.noise]
        filled = fitter.problem(self.parents).inputs
        read = fitter.read(self.parents)
        read[1:] &= fitter.comparable(self.parents, ())
        terms = filled * read
        # An effect whose cause moves along a curve has not changed. Its own past excuses nothing.
        is_cause = [parent.cause != self.variable for parent in self.parents]
        causes = filled[1:][is_cause]
        bends = np.abs(causes - np.quantile(causes, _KNOTS, axis=1)[..., None])
        noise = point.residuals - point.residuals.mean()
        size = robust_deviation(noise) + np.finfo(float).tiny
        self.huber = 1 / np.sqrt(np.maximum(1, np.abs(noise) / size / _HUBER))
        weight = np.exp(-point.log_scale) / size * self.huber
        # What the fit gave to the regimes, the trend and the bursts is in question, so it returns.
        level, spread = problem.backgrounds
        steps, trend, bursts = fitter.slow_terms
        slow = np.r_[trend, steps]
        target = noise / size * self.huber + weight * (location.background[slow] @ level[slow])
        # Its own past was filled in from the levels and the trend, and would hide them.
        inputs, kept = problem.inputs.copy(), level.copy()
        own = np.array([False, *(parent.cause == self.variable for parent in estimate.parents)])
        inputs[own] *= fitter.read(estimate.parents)[own]
        lags = [Parent(self.variable, lag + 1) for lag in range(background.memory)]
        kept[: len(lags)] *= fitter.read(lags)[1:]
        hidden = location.evaluate(problem.inputs, level)[0] - location.evaluate(inputs, kept)[0]
        target += weight * hidden
        if drift is not None:
            unit = fitter.sample.unit(Parent(self.variable, 0))
            target += weight * drift[fitter.sample.excerpt.time[self.rows]] / unit
        self.volatility = np.exp(scale.background[bursts] @ spread[bursts])
        # The noise need not have a mean of 0, so its size moves the variable too.
        target += point.residuals.mean() / size * self.huber * (1 - 1 / self.volatility)

        patterns = np.array([*{own.tobytes(): own for own in read if not own.all()}.values()])
        patterns = patterns.reshape(-1, len(target))

        def equation(at: int, factor: np.ndarray, left_out: np.ndarray, drifts: bool) -> _Equation:
            gates = (1 - point.outputs[at].active ** 2) * estimate.networks[at].outer[:, None]
            curves = np.vstack([bends, gates[:, None] * causes]).reshape(-1, len(factor))
            others = np.delete((kept, spread)[at], left_out, axis=0)
            nuisance = (
                np.vstack(
                    [
                        terms,
                        causes,
                        patterns,
                        others,
                        curves,
                        fitter.problem(fixed).inputs[1:],
                    ]
                )
                * factor
            )
            return _Equation(target, terms * factor, nuisance, level[trend] * factor, drifts)

        self.location = equation(0, weight, slow, bool(background.trend) or drift is not None)
        self.scale = equation(1, np.ones(len(weight)), bursts, background.bursts)
        # A stretch's first rows lack its memory, and in a smooth variable would pass for a change.
        reach = self.rows - fitter.sample.excerpt.start[self.rows]
        self.judged = reach >= min(background.memory, np.median(reach))

    def differences(self, before: np.ndarray, after: np.ndarray) -> list[Difference]:
        """Between two sets of the excerpt's rows: the level, the noise, and each clear slope."""
        later = np.isin(self.rows, after)
        rows = np.flatnonzero((np.isin(self.rows, before) | later) & self.judged)
        if min((later := later[rows]).sum(), (~later).sum()) < 2:
            return []
        found, residual = self._two_samples(self.location.at(rows), later, "level")
        sizes = self._sizes(residual, rows)
        return (
            found + self._two_samples(self.scale.at(rows)._replace(target=sizes), later, "noise")[0]
        )

    def suspects(self, among: np.ndarray, shortest: int) -> list[tuple[int, int | None]]:
        """For the location and the scale, the stretch of `among` whose scores sum furthest from 0.

        Each is its first row, and its last unless it lasts. This is the scan for an epidemic
        change (Levin and Kline, 1985), of which a single step is one case.
        """
        rows = np.flatnonzero(np.isin(self.rows, among) & self.judged)
        if len(rows) < 2 * shortest:
            return []
        location, scale = self.location.at(rows), self.scale.at(rows)
        residual = partialled(location.target, location.nuisance, FREE)
        sizes = partialled(self._sizes(residual, rows), scale.nuisance, FREE)
        terms = np.vstack([location.terms[:1], partialled(location.terms[1:], location.terms[:1])])
        scans = (_scan(scores, shortest) for scores in (terms * residual, sizes[None]))
        found = self.rows[rows].tolist()
        return [
            (found[a], found[b - 1] if b < len(rows) else None)
            for nats, a, b in scans
            if nats > CLEAR
        ]

    def _sizes(self, residual: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(rows,) normal scores of the noise's size, so that a few outliers are no change."""
        size = np.abs(residual - np.median(residual)) / self.huber[rows] * self.volatility[rows]
        return normal_scores(size)

    def _two_samples(
        self, equation: _Equation, later: np.ndarray, first: Kind
    ) -> tuple[list[Difference], np.ndarray]:
        """The constant's difference and the clear slopes', by forward selection; the residuals."""
        weight = equation.terms[0]
        centres = (equation.terms[1:, later] / weight[later]).mean(1)
        terms = np.vstack([weight, equation.terms[1:] - np.outer(centres, weight)])
        columns = np.vstack([terms * later, equation.target, equation.trend])
        columns = partialled(columns, equation.nuisance, FREE)
        steps, target, trend = columns[: len(terms)], columns[len(terms)], columns[len(terms) + 1 :]
        count = max(_COSINES, _COSINES_PER_SWITCH * int(np.diff(later).sum()))

        def test(term: int, step: np.ndarray, rest: np.ndarray) -> tuple[float, float]:
            """The ratio and the evidence. A few rows must not carry a slope, but a level leaps."""
            slope = step @ rest / (information := step @ step + 1)
            residual = rest - slope * step
            variance = max(np.sum((step * residual) ** 2), information * residual.var() / 2)
            ratio = (step @ rest) ** 2 / (variance + FREE) / 2
            if term and (step @ rest) ** 2 < 2 * CLEAR * np.sum((step * rest) ** 2):
                ratio = min(ratio, CLEAR)
            # A slope means something only as far as its cause moves on both sides.
            reach = (
                min(terms[term][side].std() for side in (later, ~later)) if term else weight.mean()
            )
            if ratio <= CLEAR or abs(slope) * reach < NOTABLE:
                return min(ratio, CLEAR), min(ratio, CLEAR)
            local = terms[term] * residual / np.mean(terms[term] ** 2) + slope * later
            return ratio, min(ratio, shape_evidence(local, later, count, _WANDER_PENALTY))

        # Two drifts would pass for a slope, so the slopes are judged beside the trend.
        rest = partialled(np.vstack([steps, target]), np.vstack([steps[:1], trend]), FREE)
        found, chosen, waiting = [], [], list(range(1, len(terms)))
        while waiting:
            gram = gram_matrix(rest[[*waiting, -1]])
            term = waiting.pop(int(np.argmax(gram[-1, :-1] ** 2 / (gram.diagonal()[:-1] + 1))))
            ratio, evidence = test(term, rest[term], rest[-1])
            if ratio <= CLEAR:
                break
            if evidence > CLEAR:
                cause = self.parents[term - 1].cause
                kind: tuple[Kind, int | None] = ("link", cause)
                if cause == self.variable:
                    kind = ("memory", None)
                found.append(
                    Difference(*kind, ratio, evidence, evidence if equation.drifts else ratio)
                )
                chosen.append(term)
                rest = partialled(rest, rest[[term]])
        ratio, evidence = test(0, *partialled(np.vstack([steps[0], target]), steps[chosen]))
        support = evidence if equation.drifts else ratio
        return [Difference(first, None, ratio, evidence, support), *found], rest[-1]


def _scan(scores: np.ndarray, shortest: int) -> tuple[float, int, int]:
    """The nats, the start and the stop of the best stretch in any of `scores` (series, rows)."""
    n_rows = scores.shape[1]
    totals = np.pad((scores - scores.mean(1, keepdims=True)).cumsum(1), ((0, 0), (1, 0)))
    grid = np.unique(np.linspace(0, n_rows, _SCAN_CELLS + 1).astype(int))
    # Differences of neighbouring cells give a long-run variance that no step inflates.
    variance = np.square(np.diff(totals[:, grid], 2)).sum(1) / (2 * n_rows) + FREE
    totals /= np.sqrt(variance)[:, None]

    def best(starts: np.ndarray, stops: np.ndarray) -> tuple[float, int, int]:
        starts, stops = starts[starts >= shortest][:, None], stops[None]
        inside, after = stops - starts, n_rows - stops
        legal = (inside >= shortest) & ((after == 0) | (after >= shortest))
        squares = np.square(totals[:, stops] - totals[:, starts]).max(0)
        nats = squares * n_rows / (2 * inside * (n_rows - inside)).clip(1)
        nats = np.where(legal, nats - math.log(n_rows) * (after > 0), -np.inf)
        start, stop = np.unravel_index(nats.argmax(), nats.shape)
        return float(nats.max()), int(starts[start, 0]), int(stops[0, stop])

    _, start, stop = best(np.append(grid, shortest), grid)
    near = np.arange(-(reach := n_rows // _SCAN_CELLS + 1), reach + 1)
    return best((start + near).clip(0, n_rows), (stop + near).clip(0, n_rows))
