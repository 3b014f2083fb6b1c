"""Control charts on one mechanism's standardised residuals.

Each is fitted to healthy rows, and gives later ones a surprise in nats from the past alone.
`chance` is how often a healthy row may pass the limit, and `floor` is the sensor's resolution.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from fantom_cli.methods.fantom.stats.dependence import (
    LongRun,
    delayed,
    running_mean,
    student_surprise,
)
from fantom_cli.methods.fantom.stats.scaling import sorted_quantiles
from fantom_cli.methods.fantom.stats.whittle import cosines

# On real pumps, about twice the healthy rows are flagged without the allowance or the baseline.
LEVEL_SPAN, QUICK_SPAN, SLOW_SPAN = 10, 3, 15  # rows: time constants of the running means
_ALLOWANCE = 0.27  # deviations that a healthy level strays, beyond all that the fitted rows show
_SLOWEST_BASELINE = 400  # rows: the time constant with which it follows a level that held still
_HASTE = 10  # how much faster it follows, for each unit of drift over noise
_DRIFT_COSINES, _MOST_DRIFT = 8, 0.98  # the slowest count as drift, up to this share
_CUT = 4.0  # deviations: one outlier must not move a running mean far
_KNOTS = 25
_TAIL_POWER, _TAIL_SHARE = 4, 0.02  # a Pareto tail's index, and the share that it must lie above


class LevelChart(NamedTuple):
    """An EWMA chart (Roberts, 1959) against both the healthy mean and a baseline.

    The baseline follows a drift. During an alarm it moves only at the pace of the healthy drift, so
    a steady variable's fault is not learnt. An alarm stands down at half the limit.
    """

    centre: float
    spread: float  # of the running mean
    limit: float  # of the running mean's distance
    cut: float  # at which a single value is clipped
    baseline_span: float  # rows: the baseline's time constant

    @classmethod
    def fit(cls, values: np.ndarray, floor: float, chance: float) -> "LevelChart":
        centre, deviation = float(values.mean()), max(floor, float(values.std()))
        slow, fast = np.split(cosines(values) ** 2, [min(_DRIFT_COSINES, len(values) // 2 - 1)])
        share = np.clip((slow - fast.mean()).sum() / len(values) / deviation**2, 0, _MOST_DRIFT)
        drift = float(share / (1 - share))
        allowance = deviation * np.sqrt(_ALLOWANCE**2 + drift)
        means = running_mean(values - centre, LEVEL_SPAN)
        spread = float(np.hypot(means.std(), allowance))
        span = max(LEVEL_SPAN, _SLOWEST_BASELINE / (1 + _HASTE * drift))
        critical, cut = -special.ndtri(chance / 2), _CUT * deviation
        # The `distances` of rows in which no alarm stands, which need no loop.
        clipped = running_mean((values - centre).clip(-cut, cut), LEVEL_SPAN)
        baseline = delayed(running_mean(clipped, span))
        distances = np.abs(clipped - clipped.clip(baseline.clip(max=0), baseline.clip(0)))
        seen = sorted_quantiles(np.sort(distances), 1 - chance)
        tails = _tail_freedom(means, -1)  # of a quantity that comes in spells, as rain does
        spells = means.std() * np.sqrt(1 - 2 / tails) * -special.stdtrit(tails, chance / 2)
        limit = float(max(critical * spread, seen, spells))
        return cls(centre, limit / critical, limit, max(cut, 2 * limit), span)

    def distances(self, values: np.ndarray) -> np.ndarray:
        """(rows,) of the running mean from the range between the centre and the baseline.

        A distance is doubled while an alarm stands.
        """
        centre, _, limit, cut, span = self
        mean = baseline = farthest = 0.0
        alarm, found = False, []
        for value in (values - centre).tolist():
            low, high = (baseline, 0.0) if baseline < 0 else (0.0, baseline)
            if not low - cut < value < high + cut:
                value = high + cut if value > 0 else low - cut
            mean += (value - mean) / LEVEL_SPAN
            distance = mean - high if mean > high else low - mean if mean < low else 0.0
            found.append(2 * distance if alarm else distance)
            alarm = found[-1] > limit
            if not alarm:
                baseline += (mean - baseline) / span
                if abs(baseline) > farthest:  # a drift that the fitted rows did not show
                    farthest = abs(baseline)
                    shown = _SLOWEST_BASELINE / (1 + 2 * _HASTE * (baseline / limit) ** 2)
                    span = min(span, max(shown, 2 * SLOW_SPAN))
            else:
                baseline += math.copysign(limit / span - limit / _SLOWEST_BASELINE, mean)
        return np.array(found)

    def surprise(self, values: np.ndarray) -> np.ndarray:
        return -np.log(2) - special.log_ndtr(-self.distances(values) / self.spread)


class ScoreChart(NamedTuple):
    """An EWMA chart of normal scores, which is near normal whatever the values' distribution."""

    knots: np.ndarray = np.arange(2.0)  # quantiles of the healthy values
    scores: np.ndarray = np.zeros(2)
    centre: float = 0.0
    spread: float = np.inf
    freedom: float = 1.0
    span: float = QUICK_SPAN

    @classmethod
    def fit(cls, values: np.ndarray, floor: float, chance: float, span: int) -> "ScoreChart":
        scores = np.linspace(-1, 1, _KNOTS) * -special.ndtri(1 / (len(values) + 1))
        knots = sorted_quantiles(np.sort(values), special.ndtr(scores))
        knots += floor * np.linspace(0, _TAIL_SHARE / 2, _KNOTS)  # so that tied ones still rise
        means = cls(knots, scores, span=span).means(values)
        usual = LongRun.of(means, floor=np.sqrt(1 / span) / 2)
        freedom = 2 * usual.freedom  # squares lose their memory twice as fast
        tails = _tail_freedom(means, 1 / 2)  # a short recording seldom shows its longest tails
        error, freedom = usual.error(1) * np.sqrt(1 - 2 / tails), min(freedom, tails)
        seen = sorted_quantiles(np.sort(np.abs(means - usual.mean)), 1 - chance)
        spread = max(error, seen / -special.stdtrit(freedom, chance / 2))
        return cls(knots, scores, usual.mean, float(spread), freedom, span)

    def means(self, values: np.ndarray) -> np.ndarray:
        return running_mean(np.interp(values, self.knots, self.scores), self.span)

    def surprise(self, values: np.ndarray) -> np.ndarray:
        t, nats = np.abs(self.means(values) - self.centre) / self.spread, np.zeros(len(values))
        nats[t > 1] = student_surprise(t[t > 1], self.freedom)  # tail areas are slow to work out
        return nats


class OutlierChart(NamedTuple):
    """Shewhart's chart of single values, under a power law far above every large healthy one."""

    scale: float

    @classmethod
    def fit(cls, sizes: np.ndarray, floor: float) -> "OutlierChart":
        largest = np.sort(sizes)[::-1][: 1 + int(_TAIL_SHARE * len(sizes))]
        shares = _TAIL_POWER * np.arange(1, len(largest) + 1) / len(sizes)
        return cls(max(floor, float((largest * shares ** (1 / _TAIL_POWER)).max())))

    def surprise(self, sizes: np.ndarray) -> np.ndarray:
        return _TAIL_POWER * np.log(np.maximum(sizes / self.scale, 1))

    def flags_from(self, nats: float) -> float:
        """The size whose surprise is `nats`."""
        return self.scale * math.exp(nats / _TAIL_POWER)


def _tail_freedom(means: np.ndarray, errors: float) -> float:
    """Of Student's t with the kurtosis of these (rows,) values, plus so many standard errors."""
    usual = LongRun.of(means, np.finfo(float).eps)
    excess = np.mean((((means - usual.mean) / usual.deviation) ** 2) ** 2) - 3
    excess += errors * np.sqrt(12 / usual.freedom)  # squares lose their memory twice as fast
    return float(4 + 6 / max(excess, np.finfo(float).eps))
