"""Three signs that a variable has left its regime: its level, its noise's size, and one leap.

Each is fitted to healthy values, and gives later ones a surprise in nats from the past alone.
`chance` is how often a healthy row may pass the limit, and `floor` the sensor's resolution.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, special

from fantom_cli.methods.fantom.diagnosis.baseline import (
    LEVEL_SPAN,
    SLOWEST_BASELINE,
    Follower,
    running,
)
from fantom_cli.methods.fantom.diagnosis.wander import Wander, student_surprise

# docs/benchmarks.md measures the leeways.
_LEEWAY = 0.3  # deviations that a healthy level strays, beyond all that the fitted rows show
_DRIFT_LEEWAY = 1.0  # times the drift that they do show
_HASTE = 10  # how much faster the baseline follows, for each unit of drift over noise
_DRIFT_SWINGS, _MOST_DRIFT = 8, 0.98  # the slowest cosines count as drift, up to this share
_CUT = 4.0  # deviations: one wild row must not move a running mean far
_SIZE_SPAN = 3  # rows
_SIZE_KNOTS = 25
# Standard errors added to the kurtosis, since a short recording seldom shows its longest tails.
# With none, heavy-tailed series had 3 times the false alarms asked for; with 1, others had a fifth.
_TAIL_DOUBT = 0.5
_TAIL_POWER, _TAIL_SHARE = 4, 0.02
_LEAP_CAUTION = 4  # times too likely, so that leaps add few false alarms to those of the size


class Least(NamedTuple):
    """Tail areas are slow to work out, so a surprise too small to matter is given as 0."""

    nats: float
    always: np.ndarray  # (rows,) where any surprise matters


class Level(NamedTuple):
    """A level is judged by how far it lies from both the healthy mean and a baseline.

    The baseline follows a drift, and stands still during an alarm, so a fault is not learnt.
    """

    centre: float
    spread: float  # of the running mean
    limit: float
    cut: float
    baseline_span: float

    @classmethod
    def fit(cls, departures: np.ndarray, floor: float, chance: float) -> "Level":
        centre, deviation = float(departures.mean()), max(floor, float(departures.std()))
        share, centred = _drift_share(departures, deviation), departures - centre
        drift = share / (1 - share)
        leeway = deviation * np.sqrt(_LEEWAY**2 + _DRIFT_LEEWAY**2 * drift)
        spread = float(np.hypot(running(centred, LEVEL_SPAN).std(), leeway))
        span = max(LEVEL_SPAN, SLOWEST_BASELINE / (1 + _HASTE * drift))
        critical, cut = -special.ndtri(chance / 2), _CUT * deviation
        seen = np.quantile(cls(centre, 1.0, np.inf, cut, span).distances(departures), 1 - chance)
        limit = float(max(critical * spread, seen))
        return cls(centre, limit / critical, limit, max(cut, 2 * limit), span)

    def distances(self, departures: np.ndarray) -> np.ndarray:
        """(rows,) in units of `spread`, which narrows while an alarm stands."""
        follower = Follower(self.cut, self.limit, self.baseline_span)
        return follower.distances(departures - self.centre) / self.spread

    def surprise(self, departures: np.ndarray, least: Least) -> np.ndarray:
        distances, nats = self.distances(departures), np.zeros(len(departures))
        wanted = least.always | (distances > -special.ndtri(np.exp(-least.nats) / 2))
        nats[wanted] = -np.log(2) - special.log_ndtr(-distances[wanted])
        return nats


def _drift_share(values: np.ndarray, deviation: float) -> float:
    """Of their variance: what the slowest cosines hold beyond the average one."""
    power = fft.dct(values, norm="ortho")[1:] ** 2
    if len(power) <= 2 * _DRIFT_SWINGS:
        return 0.0
    excess = power[:_DRIFT_SWINGS].sum() - _DRIFT_SWINGS * power[_DRIFT_SWINGS:].mean()
    return float(np.clip(excess / len(values) / deviation**2, 0, _MOST_DRIFT))


def jolts(shocks: np.ndarray) -> np.ndarray:
    """(rows,) the shocks' sizes about their own running mean, which a drift leaves alone."""
    return np.abs(shocks - running(shocks, _SIZE_SPAN))


class Size(NamedTuple):
    """A running mean of the jolts' normal scores: near normal, whatever the noise's shape."""

    knots: np.ndarray  # (knots,) quantiles of the healthy jolts
    scores: np.ndarray  # (knots,)
    centre: float
    spread: float
    freedom: float

    @classmethod
    def fit(cls, sizes: np.ndarray, floor: float, chance: float) -> "Size":
        scores = np.linspace(-1, 1, _SIZE_KNOTS) * -special.ndtri(1 / (len(sizes) + 1))
        knots = np.quantile(sizes, special.ndtr(scores))
        knots += floor * np.linspace(0, 0.01, _SIZE_KNOTS)  # so that tied ones still rise
        means = cls(knots, scores, 0.0, 1.0, 1.0).means(sizes)
        usual = Wander.of(means, floor=0.1)
        freedom = 2 * usual.freedom  # squares lose their memory twice as fast
        kurtosis = np.mean(((means - usual.mean) / usual.deviation) ** 4) - 3
        kurtosis += _TAIL_DOUBT * np.sqrt(24 / freedom)
        # Jolts that come in runs give longer tails, as Student's with this many degrees has.
        tails = 4 + 6 / max(kurtosis, 1e-3)
        error, freedom = usual.error(1) * np.sqrt(1 - 2 / tails), min(freedom, tails)
        seen = np.quantile(np.abs(means - usual.mean), 1 - chance)
        spread = max(error, seen / -special.stdtrit(freedom, chance / 2))
        return cls(knots, scores, usual.mean, float(spread), freedom)

    def means(self, sizes: np.ndarray) -> np.ndarray:
        return running(np.interp(sizes, self.knots, self.scores), _SIZE_SPAN)

    def surprise(self, sizes: np.ndarray, least: Least) -> np.ndarray:
        swings, nats = np.abs(self.means(sizes) - self.centre) / self.spread, np.zeros(len(sizes))
        wanted = least.always | (swings > -special.stdtrit(self.freedom, np.exp(-least.nats) / 2))
        nats[wanted] = student_surprise(swings[wanted], self.freedom)
        return nats


class Leap(NamedTuple):
    """One jolt, under the lightest power-law tail that lies above every large healthy one."""

    scale: float

    @classmethod
    def fit(cls, sizes: np.ndarray, floor: float) -> "Leap":
        largest = np.sort(sizes)[::-1][: 1 + int(_TAIL_SHARE * len(sizes))]
        shares = _LEAP_CAUTION * np.arange(1, len(largest) + 1) / len(sizes)
        return cls(max(floor, float((largest * shares ** (1 / _TAIL_POWER)).max())))

    def surprise(self, sizes: np.ndarray) -> np.ndarray:
        return _TAIL_POWER * np.log(np.maximum(sizes / self.scale, 1))
