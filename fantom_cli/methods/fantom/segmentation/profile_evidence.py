"""The evidence that a partition's regimes differ in their profile, and do not merely wander."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fantom_cli.methods.fantom.model.profile import LEVEL
from fantom_cli.methods.fantom.stats import whittle
from fantom_cli.methods.fantom.stats.dependence import cell_means
from fantom_cli.methods.fantom.stats.fourier import slow_cosines
from fantom_cli.methods.fantom.stats.regression import partialled

_COSINES = 64  # so a difference counts by its size and duration, and not by the number of rows
_COSINES_PER_SWITCH = 4
# Nats. At 20 most series that drift are cut, and at 3 steps that are not quite sharp are lost.
_WANDER_PENALTY = 6.0
# A feature is cut off this share of its range beyond these tails, so that a burst is no regime.
_MARGIN, _TAIL = 0.1, 0.05
_VIEW_WEIGHTS = np.array([2.0, 1.0, 0.5])  # a variable has one level, but many energies and skews
_SHARES = np.array([0.003, 0.05, 0.5])  # equally likely: of a view's features, those that differ


class ProfileEvidence(NamedTuple):
    gain: float  # nats, against one regime
    redundancy: float  # how many times over the features tell the same thing; at least 1
    fineness: float  # at least 1; it divides the gain where many switches bring in more cosines
    slopes: np.ndarray  # (features, regimes); with `offsets`, a row's log-density in each regime
    offsets: np.ndarray  # (regimes,)


class ProfileTest:
    """Compares steps with a wandering level, in the slowest cosines of the features' cell means."""

    def __init__(
        self, features: np.ndarray, views: np.ndarray, turns: np.ndarray, inputs: np.ndarray
    ) -> None:
        """`features` (rows, features + levels) and their `views` (features,) are a profile's.

        `turns` (cycles,) is how often each of its cycles repeats. What the `inputs` (rows, columns)
        explain is no evidence.
        """
        self.features, self.views, self.turns = features, views, turns
        self._levels = np.flatnonzero(views == LEVEL)
        self.weights = _VIEW_WEIGHTS[views]
        self.cell_rows = max(1, len(features) // whittle.CELLS)
        cells = cell_means(features, self.cell_rows)
        low, high = np.quantile(cells, [_TAIL, 1 - _TAIL], axis=0)
        cells = cells.clip(low - _MARGIN * (high - low), high + _MARGIN * (high - low))
        self._inputs = whittle.cosines(cell_means(inputs, self.cell_rows)).T
        self.centre = cells.mean(0)
        self.cells = cells - self.centre
        self._cosines = whittle.cosines(self.cells)
        places = (np.arange(len(cells)) + 0.5) / len(cells)
        self._slowest = math.sqrt(2 / len(cells)) * slow_cosines(_COSINES, places)
        self._undivided: dict[int, np.ndarray] = {}

    @property
    def levels(self) -> np.ndarray:
        """(cells, variables) as they were read, with their cycles."""
        return self.cells[:, len(self.views) :]

    def of_rows(self, labels: np.ndarray) -> np.ndarray:
        """(rows,) from the cells' `labels`. The rows that fill no cell go with the last."""
        return labels[(np.arange(len(self.features)) // self.cell_rows).clip(max=len(labels) - 1)]

    def of(self, labels: np.ndarray) -> ProfileEvidence:
        n_regimes, n_switches = labels.max() + 1, int(np.count_nonzero(np.diff(labels)))
        count = min(len(self._cosines), max(_COSINES, _COSINES_PER_SWITCH * n_switches))
        cells = np.arange(len(self.cells)).repeat(self.cell_rows)
        pairs = cells * n_regimes + labels[: len(cells)]
        counts = np.bincount(pairs, minlength=len(self.cells) * n_regimes)
        members = counts.reshape(-1, n_regimes) / self.cell_rows  # each regime's share of a cell
        sizes = members.sum(0).clip(min=1e-9)
        means = members.T @ self.cells / sizes[:, None]
        steps = self._slowest @ members if count == _COSINES else whittle.cosines(members)[:count]
        rest = self._cosines[:count] - steps @ means
        if count not in self._undivided:
            self._undivided[count] = self._likelier(self._cosines[:count], steps[:, :0])[0]
        fits, used = self._likelier(rest, steps[:, 1:])
        means, rest = means[:, used], rest[:, used]
        gains = (fits - self._undivided[count]) * (1 - (n_regimes - 1) / count)
        gains -= (n_regimes - 1) / 2 * math.log(count)  # for each further mean

        weighed = means * self.weights * expit(gains) / (np.square(rest).mean(0) + 1e-9)
        leads = (weighed * means).sum(1)
        # The variance of a calibrated log-likelihood ratio equals its lead between the regimes.
        redundancy = max(1.0, sizes @ np.square(rest @ weighed.T).mean(0) / (sizes @ leads + 1e-9))
        slopes = np.zeros((len(self.centre), n_regimes))
        slopes[used] = weighed.T / (self.cell_rows * redundancy)
        offsets = -leads / (2 * self.cell_rows * redundancy) - self.centre @ slopes
        fineness = math.sqrt(max(1, count / _COSINES))
        return ProfileEvidence(self._total(gains) / fineness, redundancy, fineness, slopes, offsets)

    def _likelier(self, cosines: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(features,) log-likelihoods, and the columns that gave them.

        A level has two columns, with and without its cycles, of which the likelier is used.
        """
        cosines = partialled(cosines.T, self._inputs[: len(cosines) // 4, : len(cosines)]).T
        fits, used = whittle.log_likelihood(cosines, _WANDER_PENALTY), np.arange(len(self.views))
        fits[used] -= np.count_nonzero(2 * self.turns < len(cosines)) * math.log(len(cosines))
        levels = [*self._levels, *range(len(used), len(fits))]
        fits[levels] = np.logaddexp(fits[levels], _about_a_ramp(cosines[:, levels], steps))
        twins = len(used) + np.arange(len(self._levels))
        used[self._levels] = np.where(fits[twins] > fits[self._levels], twins, self._levels)
        return fits[used], used

    def _total(self, gains: np.ndarray) -> float:
        """Of `gains` (features,), given that few, some or half of each view's features differ."""
        either = np.logaddexp(gains + np.log(_SHARES)[:, None], np.log1p(-_SHARES)[:, None])
        by_view = either @ (self.views[:, None] == np.arange(len(_VIEW_WEIGHTS)))
        return float((np.logaddexp.reduce(by_view) - math.log(len(_SHARES))) @ _VIEW_WEIGHTS)


def _about_a_ramp(cosines: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """As `log_likelihood`, for white noise about a straight line, which costs only its slope.

    The `steps` (count, regimes - 1) are fitted together with that line.
    """
    order = np.arange(1, len(cosines) + 1)
    rest = partialled(cosines.T, np.vstack([order % 2 / order**2, steps.T])).T
    return -len(order) / 2 * np.log(np.square(rest).sum(0) + 1e-6) - math.log(len(order))
