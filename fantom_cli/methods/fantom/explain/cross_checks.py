"""Each sensor against what the others imply: analytical redundancy (Chow and Willsky, 1984).

A variable's own past absorbs an offset after one row. The other sensors never absorb it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from fantom_cli.methods.fantom.explain.charts import LEVEL_SPAN, LevelChart, OutlierChart
from fantom_cli.methods.fantom.fit.fitted import Refit, fit_outlines
from fantom_cli.methods.fantom.fit.outline import Outline, Recording
from fantom_cli.methods.fantom.graph.excerpt import thinned
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.noise import Memory
from fantom_cli.methods.fantom.model.readings import Readings
from fantom_cli.methods.fantom.stats.dependence import LongRun, run_lengths, running_mean

_PEERS, _MOST_ROWS = 6, 6000  # with half the rows, real faults were named 4 points less often
# Of independent rows. With fewer, their number is itself overestimated (Sokal, 1997): on real pumps
# that were learnt from 400 rows, taking it as it is flags 19% of healthy rows in place of 13%.
_FEW = 30
_LEAST_FREEDOM = 4  # with 1, the limit would be some ten thousand deviations
_CONTENDS = 3  # a sensor may be the culprit if it strays at least a third as far as the farthest
_STANDING = 1.5  # the share of its limit that a leap counts as
_VERDICT_SPAN = 200  # rows


class CrossCheck(NamedTuple):
    """An EWMA chart without a baseline, so that it never learns a fault."""

    mechanism: Mechanism  # of the other sensors and the calendar, in all regimes
    spread: float  # of the running mean of its residuals, in rows that it was not fitted to
    limit: float
    leap: float  # the least step of the residual that is flagged

    @classmethod
    def fit(cls, refit: Refit, recording: Recording, chance: float) -> "CrossCheck":
        """The limit is Student's t, since a slow residual gives few degrees of freedom."""
        readings, rows, mechanism = recording.readings, refit.rows, refit.mechanism
        features = mechanism.basis.features(mechanism.terms(readings, rows))
        weights = np.array([fold.weights for fold in refit.held_back])[recording.folds[rows]]
        residual = readings.values[mechanism.variable, rows] - (weights * features.T).sum(1)
        # Each regime's level is allowed for, and is no sign that the residual wanders.
        regimes = np.unique(recording.labels[rows], return_inverse=True)[1]
        levels = (np.bincount(regimes, residual) / np.bincount(regimes))[regimes]
        residual, floor = residual - levels, readings.sensors[mechanism.variable].resolution
        usual = LongRun.of(running_mean(residual, LEVEL_SPAN), floor)
        freedom = max(_LEAST_FREEDOM, usual.freedom**2 / (usual.freedom + _FEW))
        limit = -special.stdtrit(freedom, chance / 2) * usual.deviation
        limit = max(limit, LevelChart.fit(residual, floor, chance).limit) + np.abs(levels).max()
        spread = float(np.sqrt(usual.deviation**2 + np.mean(levels**2)))
        steps = np.abs(np.diff(residual + levels))
        leap = OutlierChart.fit(steps, floor).flags_from(-np.log(chance))
        return cls(mechanism._replace(memory=Memory()), spread, float(limit), leap)

    def strays(self, readings: Readings) -> tuple[np.ndarray, np.ndarray]:
        """(rows,) the residuals' running mean; and its certain part, as a share of the limit."""
        residual, _, _, doubt, guess, known = self.mechanism.predict(readings)
        unsure, cut = guess + 3 * np.sqrt(doubt), 2 * self.limit
        sure = residual - residual.clip(-unsure, unsure)
        means, lasting = running_mean(np.array([residual, sure.clip(-cut, cut)]), LEVEL_SPAN)
        shares, rows = np.abs(lasting) / self.limit, np.flatnonzero(known)
        follows = (np.diff(rows, prepend=-2) == 1) & (rows > readings.start[rows])
        steps = np.diff(residual[rows], prepend=0) * follows
        is_leap = np.abs(steps) > self.leap + unsure[rows] + unsure[rows - 1]
        # However slow the residual, a leap stands for as long as half of it is left.
        latest = np.maximum.accumulate(np.arange(len(rows)) * is_leap)
        is_left = is_leap[latest] & (2 * residual[rows] * steps[latest] > steps[latest] ** 2)
        stands = run_lengths(is_left) > np.arange(len(rows)) - latest
        shares[rows] = np.maximum(shares[rows], _STANDING * stands)
        return means, shares


def fit_cross_checks(recording: Recording, chance: float) -> list[CrossCheck]:
    """An input has none, since it may be set to anything."""
    readings, count = recording.readings, len(recording.readings.sensors)
    rows = thinned(np.flatnonzero(recording.labels >= 0), _MOST_ROWS, _MOST_ROWS // 20)
    labels = np.where(np.isin(range(len(recording.labels)), rows), recording.labels, -1)
    pooled = Recording.of(readings, labels, (), np.ones((2, count, count), bool), recording.device)
    regimes = tuple(np.unique(labels[rows]).tolist())
    wanted = [Outline(v, regimes, (), peers) for v, peers in enumerate(_peers(readings, rows))]
    wanted = [outline for outline in wanted if outline.variable not in recording.inputs]
    fits = fit_outlines(wanted, pooled, own_past=False, varying_noise=False)
    refits = (fit.for_regimes(regimes) for fit in fits)
    return [CrossCheck.fit(refit, pooled, chance) for refit in refits if refit]


def culprits(
    checks: Sequence[CrossCheck], readings: Readings, means: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """(rows,) the sensor whose correction best calms all checks (Dunia and others, 1996).

    `means` (checks, all rows) are the running means of their residuals.
    """
    sizes = np.abs(means[:, rows]) / np.array([[check.spread] for check in checks])
    gains = np.where(_CONTENDS * sizes >= sizes.max(0), sizes**2, 0.0)
    for at, check in enumerate(checks):
        variable, places = check.mechanism.variable, np.flatnonzero(gains[at] > 0)
        contested = rows[places]
        weight = 1 - (1 - 1 / LEVEL_SPAN) ** (1 + np.arange(len(places)))  # of a young running mean
        for other, (mechanism, spread, *_) in enumerate(checks):
            if len(contested) and variable in mechanism.causes:
                terms = mechanism.terms(readings, contested)
                correction = np.outer(mechanism.basis.sources == variable, means[at, contested])
                moved = mechanism.moments(terms - correction)[0] - mechanism.moments(terms)[0]
                left = means[other, contested] - running_mean(moved, LEVEL_SPAN) / weight
                gains[at, places] += sizes[other, places] ** 2 - (left / spread) ** 2
    # One fault has one culprit, so the evidence adds up for as long as the alarm stands.
    shares = gains.clip(0) / np.square(sizes).sum(0)
    alarms = np.split(shares, np.flatnonzero(np.diff(rows) > LEVEL_SPAN) + 1, axis=1)
    best = np.concatenate([running_mean(alarm, _VERDICT_SPAN).argmax(0) for alarm in alarms])
    return np.array([check.mechanism.variable for check in checks])[best]


def _peers(readings: Readings, rows: np.ndarray) -> Iterator[tuple[int, ...]]:
    """For each variable, those with the largest partial correlation."""
    mean, deviation = np.array([sensor[:2] for sensor in readings.sensors]).T[..., None]
    values = ((readings.values[:, rows] - mean) / deviation).clip(-5, 5)
    precision = np.linalg.inv(values @ values.T / len(rows) + 1e-3 * np.eye(len(values)))
    for variable, ties in enumerate(np.abs(precision) / np.sqrt(precision.diagonal())):
        yield tuple(v for v in np.argsort(-ties).tolist() if v != variable)[:_PEERS]
