"""Whether a mechanism is the same in two sets of rows, and where it might have changed.

The mechanism is linearised at its fit, which makes each question a regression (Davidson and
MacKinnon's Gauss-Newton regression). A difference must pass a Wald test with White's variance, and
must explain the slow part of its score better than a drift does.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from fantom_cli.methods.fantom.graph.bank import PER_SOURCE, SHAPES
from fantom_cli.methods.fantom.graph.batches import Batch
from fantom_cli.methods.fantom.graph.excerpt import NEAR_LAGS
from fantom_cli.methods.fantom.graph.fits import Fits
from fantom_cli.methods.fantom.stats.outliers import HUBER
from fantom_cli.methods.fantom.stats.regression import gram_matrix, partialled
from fantom_cli.methods.fantom.stats.scaling import normal_scores, robust_deviation
from fantom_cli.methods.fantom.stats.whittle import shape_evidence

Kind = Literal["level", "noise", "link", "memory"]

CLEAR = 10.0  # nats: a pair of regimes asks about a hundred questions, and chance passes 1 in 10^5
NOTABLE = 0.15  # deviations of the noise: in a long recording, slighter differences are clear too
_COSINES, _COSINES_PER_SWITCH = 96, 8
_WANDER_PENALTY = 8.0  # nats
_KNOTS = (0.15, 0.5, 0.85)  # quantiles of a cause, at which its curve may bend
_WIDEST = 0.9  # the quantile at which the noise's fitted size is capped
_SCAN_CELLS = 150
_SUSPECT = 7.0  # nats of a scan, from which a stretch is tested; chance gives up to 6
_FREE = 1e-3  # the prior precision of a weight that only the data should set


class Difference(NamedTuple):
    kind: Kind
    cause: int | None  # of a link
    ratio: float  # the log-likelihood ratio
    evidence: float  # what remains of it if the variable may also drift
    support: float  # the evidence if it is seen to drift within the regimes, and else the ratio

    @property
    def is_clear(self) -> bool:
        return self.evidence > CLEAR

    @property
    def is_of_a_slope(self) -> bool:
        return self.kind in ("link", "memory")


class _Equation(NamedTuple):
    """The location or the log of the scale as a regression. Each row is weighted already."""

    target: np.ndarray  # (rows,)
    terms: np.ndarray  # (1 + parents, rows) whose weights may differ: the constant, the parents
    nuisance: np.ndarray  # (columns, rows) whose weights may not
    trend: np.ndarray  # (cosines, rows)
    drifts: bool

    def at(self, rows: np.ndarray) -> "_Equation":
        target, terms, nuisance, trend = (field[..., rows] for field in self[:4])
        return _Equation(target, terms, nuisance, trend, self.drifts)


class Linearised:
    """The mechanism `at` one place in a batch, as regressions of its `location` and its `scale`.

    The `fixed` variables may explain it too. A `drift` (series' rows,) that was taken off the
    readings is put back, since it may be a change.
    """

    def __init__(
        self, batch: Batch, fits: Fits, at: int, fixed: Sequence[int], drift: np.ndarray | None
    ) -> None:
        (bank, self.variable), places = batch.requests[at].node, batch.terms[at].cpu().numpy()
        counted = batch.completeness(slice(at, at + 1))[0]
        is_read = counted > (0.5 if 2 * (counted == 1).sum() > (counted > 0).sum() else 0)
        # A stretch's first rows lack its memory, and in a smooth variable would pass for a change.
        reach = bank.rows - bank.excerpt.start[bank.rows]
        rows = np.flatnonzero(is_read.cpu().numpy() & (reach >= min(NEAR_LAGS, np.median(reach))))
        self.rows = bank.rows[rows]

        def read(values: Tensor) -> np.ndarray:
            return values.cpu().numpy()[..., rows].astype(float)

        lines = places[bank.is_line[places]]
        self.causes = bank.sources[lines].tolist()
        terms = np.vstack([np.ones(len(rows)), read(bank.columns[lines])])
        # A cause that moves along a curve is no change, so every other cause may bend.
        causes = terms[1:][np.not_equal(self.causes, self.variable)]
        bends = np.abs(causes - np.quantile(causes, _KNOTS, axis=1)[..., None])
        inputs = [cause * PER_SOURCE + lag * SHAPES for cause in fixed for lag in (0, 1)]
        # The last reading always enters: a memory can make long stays, and yet not show within one.
        if bank.is_open[self.variable, previous := self.variable * PER_SOURCE + SHAPES]:
            inputs.append(previous)
        shared = np.vstack([terms, *bends, read(bank.columns[bank.places(inputs)])])

        # The fitted noise may have widened just to take in a brief change, so its peaks are cut.
        scale = np.minimum(fitted := read(fits.scale[at, 0]), np.quantile(fitted, _WIDEST))
        noise = read(fits.residuals[at, 0]) / scale
        size = robust_deviation(noise := noise - noise.mean()) + 1e-30
        self.huber = 1 / np.sqrt(np.maximum(1, np.abs(noise) / size / HUBER))
        weight, target = self.huber / scale / size, read(bank.targets[self.variable])
        if drift is not None:
            target += drift[bank.excerpt.time[self.rows]] / bank.scaling.deviation[self.variable]
        # What the fit gave to regimes, trend and bursts may be the change, so they are left out.
        is_trend = (places >= bank.trend.start) & (places < bank.trend.stop)
        mean, spread = fits.mean.unweighted(at), fits.spread.unweighted(at)
        left_out = np.r_[np.flatnonzero(is_trend), -len(bank.levels) : 0]
        bursts = np.r_[len(places) + 1 : len(places) + 3, -len(bank.levels) : 0]
        self.volatility = np.exp(read(spread[np.union1d(left_out, bursts)].sum(0))) * scale / fitted
        t = np.zeros(len(bank.sources))
        t[places] = fits.mean.t[at].cpu().numpy()
        trend = read(bank.columns[bank.trend][: bank.background(t).trend])

        def equation(fit: Tensor, factor: np.ndarray, free: np.ndarray, drifts: bool) -> _Equation:
            parts = np.delete(read(fit), free, axis=0)
            parts = parts[parts.any(1)]
            parts /= np.sqrt(np.square(parts).mean(1, keepdims=True))
            nuisance = np.vstack([shared, parts]) * factor
            return _Equation(target * weight, terms * factor, nuisance, trend * factor, drifts)

        self.location = equation(mean, weight, left_out, len(trend) > 0 or drift is not None)
        # Regimes that follow its bursts would hide them, so the noise's size may always drift.
        self.scale = equation(spread, np.ones(len(rows)), np.r_[left_out, bursts], True)

    def differences(self, before: np.ndarray, after: np.ndarray) -> list[Difference]:
        """Tests the level, the noise and the slopes between two sets of the excerpt's rows."""
        later = np.isin(self.rows, after)
        rows = np.flatnonzero(np.isin(self.rows, before) | later)
        if min((later := later[rows]).sum(), (~later).sum()) < 2:
            return []
        found, residual = self._two_samples(self.location.at(rows), later, "level")
        scale = self.scale.at(rows)._replace(target=self._sizes(residual, rows, later))
        return found + self._two_samples(scale, later, "noise")[0]

    def suspects(
        self, among: np.ndarray, shortest: int, brief: int
    ) -> list[tuple[int, int | None]]:
        """For the location and the scale, the stretch of `among` whose scores sum furthest from 0.

        Each is its first row, and its last unless it lasts. This is the scan for an epidemic
        change (Levin and Kline, 1985), of which a single step is one case. A stay at either end
        has `shortest` rows, and one between them `brief`.
        """
        rows = np.flatnonzero(np.isin(self.rows, among))
        if len(rows) < 2 * shortest:
            return []
        location, scale = self.location.at(rows), self.scale.at(rows)
        residual = partialled(location.target, location.nuisance, _FREE)
        undivided = np.zeros(len(rows), dtype=bool)
        sizes = partialled(self._sizes(residual, rows, undivided), scale.nuisance, _FREE)
        terms = np.vstack([location.terms[:1], partialled(location.terms[1:], location.terms[:1])])
        scans = [_scan(scores, shortest, brief) for scores in (terms * residual, sizes[None])]
        scans.append(_best_step(location, residual, shortest))
        found = self.rows[rows].tolist()
        ends = [(start, stop) for nats, start, stop in scans if nats > _SUSPECT]
        return [(found[a], found[b - 1] if b < len(rows) else None) for a, b in ends]

    def _sizes(self, residual: np.ndarray, rows: np.ndarray, later: np.ndarray) -> np.ndarray:
        """(rows,) normal scores of the noise's size, so that a few outliers are no change.

        Outliers would also pull the mean of their side, so each side is centred on its median.
        """
        noise = pd.Series(residual / self.huber[rows] * self.volatility[rows])
        return normal_scores((noise - noise.groupby(later).transform("median")).abs().to_numpy())

    def _two_samples(
        self, equation: _Equation, later: np.ndarray, first: Kind
    ) -> tuple[list[Difference], np.ndarray]:
        """Tests the constant, and the slopes by forward selection. Also returns the residuals."""
        weight = equation.terms[0]
        centres = (equation.terms[1:, later] / weight[later]).mean(1)
        terms = np.vstack([weight, equation.terms[1:] - np.outer(centres, weight)])
        line = weight * np.linspace(-1, 1, len(weight))
        columns = np.vstack([terms * later, equation.target, line, equation.trend])
        columns = partialled(columns, equation.nuisance, _FREE)
        steps, (target, line), trend = np.split(columns, [len(terms), len(terms) + 2])
        count = max(_COSINES, _COSINES_PER_SWITCH * int(np.diff(later).sum()))
        # So many rows' worth must agree on a slope, or a quarter of a brief regime's.
        agreeing = np.clip(min(later.sum(), (~later).sum()) / 4, CLEAR, 2 * CLEAR)

        def test(term: int, step: np.ndarray, rest: np.ndarray) -> tuple[float, float]:
            """The ratio and the evidence. A few rows may show a change of level, but no slope."""
            slope = step @ rest / (information := step @ step + 1)
            residual = rest - slope * step
            variance = max(np.sum((step * residual) ** 2), information * residual.var() / 2)
            ratio = (step @ rest) ** 2 / (variance + _FREE) / 2
            if term and (step @ rest) ** 2 < agreeing * np.sum((step * rest) ** 2):
                ratio = min(ratio, CLEAR)
            # A slope means something only as far as its cause moves on both sides.
            reach = min(terms[term][s].std() for s in (later, ~later)) if term else weight.mean()
            if ratio <= CLEAR or abs(slope) * reach < NOTABLE:
                return min(ratio, CLEAR), min(ratio, CLEAR)
            local = terms[term] * residual / np.mean(terms[term] ** 2) + slope * later
            return ratio, min(ratio, shape_evidence(local, later, count, _WANDER_PENALTY))

        # Two drifts would pass for a slope, so the slopes are judged beside the trend.
        rest = partialled(np.vstack([steps, target]), np.vstack([steps[:1], trend]), _FREE)
        found, chosen, waiting = [], [], list(range(1, len(terms)))
        while waiting:
            gram = gram_matrix(rest[[*waiting, -1]])
            term = waiting.pop(int(np.argmax(gram[-1, :-1] ** 2 / (gram.diagonal()[:-1] + 1))))
            ratio, evidence = test(term, rest[term], rest[-1])
            if ratio <= CLEAR:
                break
            if evidence > CLEAR:
                cause, support = self.causes[term - 1], evidence if equation.drifts else ratio
                if cause == self.variable:
                    found.append(Difference("memory", None, ratio, evidence, support))
                else:
                    found.append(Difference("link", cause, ratio, evidence, support))
                chosen.append(term)
                rest = partialled(rest, rest[[term]])
        level = np.vstack([steps[0], target])
        ratio, evidence = test(0, *partialled(level, steps[chosen]))
        plain = Difference(first, None, ratio, evidence, evidence if equation.drifts else ratio)
        # On a linear trend, the memory would absorb a step. So it is also tested beside a line.
        ratio, evidence = test(0, *partialled(level, np.vstack([steps[chosen], line])))
        sloping = Difference(first, None, ratio, evidence, evidence)
        return [sloping if evidence > plain.support + CLEAR else plain, *found], rest[-1]


def _best_step(equation: _Equation, residual: np.ndarray, shortest: int) -> tuple[float, int, int]:
    """As `_scan`, for a lasting step in the level, of which a long memory leaves only a trace."""
    weight, nuisance = equation.terms[0], equation.nuisance
    sums = (nuisance * weight).cumsum(1)
    mimicked = (sums * (np.linalg.inv(gram_matrix(nuisance)) @ sums)).sum(0)
    information = (np.square(weight).cumsum() - mimicked).clip(0) + 1
    nats = np.square((weight * residual).cumsum()) / information / (2 * residual.var() + _FREE)
    start = shortest + int(nats[shortest - 1 : len(nats) - shortest].argmax())
    return float(nats[start - 1]), start, len(nats)


def _scan(scores: np.ndarray, shortest: int, brief: int) -> tuple[float, int, int]:
    """The nats, the start and the stop of the best stretch in any of `scores` (series, rows)."""
    n_rows = scores.shape[1]
    totals = np.pad((scores - scores.mean(1, keepdims=True)).cumsum(1), ((0, 0), (1, 0)))
    grid = np.unique(np.linspace(0, n_rows, _SCAN_CELLS + 1).astype(int))
    # Differences of neighbouring cells give a long-run variance that no step inflates.
    spread = robust_deviation(np.diff(totals[:, grid], 2))
    variance = np.square(spread) * len(grid) / (2 * n_rows) + _FREE
    totals /= np.sqrt(variance)[:, None]

    def best(starts: np.ndarray, stops: np.ndarray) -> tuple[float, int, int]:
        starts, stops = starts[starts >= shortest][:, None], stops[None]
        inside, after = stops - starts, n_rows - stops
        legal = np.where(after == 0, inside >= shortest, (inside >= brief) & (after >= shortest))
        squares = np.square(totals[:, stops] - totals[:, starts]).max(0)
        nats = squares * n_rows / (2 * inside * (n_rows - inside)).clip(1)
        nats = np.where(legal, nats - math.log(n_rows) * (after > 0), -np.inf)
        start, stop = np.unravel_index(nats.argmax(), nats.shape)
        return float(nats.max()), int(starts[start, 0]), int(stops[0, stop])

    _, start, stop = best(np.append(grid, shortest), grid)
    near = np.arange(-(reach := n_rows // _SCAN_CELLS + 1), reach + 1)
    return best((start + near).clip(0, n_rows), (stop + near).clip(0, n_rows))
