"""Near copies: two readings within a row, of which either is almost a function of the other.

The shape of the noise then names the noisier sensor as the effect, whichever acts, and the quieter
sensor's past predicts the noisier one. Neither is evidence of a cause.
"""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
from numpy.polynomial import Polynomial

from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.stats.regression import partialled
from fantom_cli.methods.fantom.stats.scaling import ranks
from fantom_cli.methods.fantom.structure.leaks import Odds

_SENSOR_NOISE = 0.25  # of a reading's deviation: what one leaves of the other can be its sensor's
_IN_STEP = 0.6  # the rank correlation of their moves, which a shared trend or cycle lacks
_KNOTS = np.linspace(0.1, 0.9, 7)  # quantiles at which the curve between them may bend
_TOP, _FEWEST_AT_TOP = 0.05, 20  # the share of the rows in which a ceiling shows, and their number
_PINNED, _UNMOVED = 0.25, 0.5  # there: the ratio of the two spreads, and the rank correlation
_BELOW = 0.3, 1.5  # deviations under a ceiling, between which the curve still rises
_CEILING, _SWITCH = (
    4.0,
    2.0,
)  # log-odds. An alarm on a machine that is on or off looks like a switch
_CLUSTERED = 0.8  # of a variance: a threshold explains 0.64 of a normal's, and 0.75 of a uniform's
_FEWEST_ROWS, _FEWEST_LEVELS = 100, 12
_ONE_OF_TWO = 1.0  # log-odds of a link, where one of two is true and both may be


class Pair:
    """The readings of a node's variable and of one cause, in the rows that have both."""

    def __init__(self, node: Node, cause: int) -> None:
        sample, ends = node.fitter.sample, [Parent(cause, 0), Parent(node.variable, 0)]
        rows = node.fitter.rows[node.fitter.read(ends).all(0)]
        self.values = sample.columns(ends, rows)  # (2, rows), the cause first
        self.regimes = sample.excerpt.regime[rows]

    @cached_property
    def is_near_copy(self) -> bool:
        if len(self.regimes) < _FEWEST_ROWS:
            return False
        if min(len(np.unique(own)) for own in self.values) < _FEWEST_LEVELS:
            return False
        if abs(_rank_correlation(np.diff(self.values))) < _IN_STEP:
            return False
        return min(self._left(*self.values), self._left(*self.values[::-1])) < _SENSOR_NOISE

    def orientation(self) -> float:
        """Log-odds that the cause acts, where the curve shows it whatever their noise; or else 0.

        Only an effect saturates: it stands at its ceiling while the cause goes on. A floor tells
        nothing, since a cause may be switched off. And only an effect of a switch falls into two
        clusters, as a threshold would not leave a gap in what it reads.
        """
        if len(self.regimes) < _FEWEST_ROWS:
            return 0
        odds, shows = (_CEILING, _saturates) if self.is_near_copy else (_SWITCH, _switches)
        return odds * (shows(*self.values) - shows(*self.values[::-1]))

    def _left(self, one: np.ndarray, other: np.ndarray) -> float:
        """The deviation of `other` about a broken line in `one`."""
        bends = np.abs(one - np.quantile(one, _KNOTS)[:, None])
        levels = self.regimes == np.unique(self.regimes)[:, None]
        return float(partialled(other, np.vstack([one, bends, levels])).std())


def less_doubles(
    odds: Mapping[Node, Odds], copies: Collection[tuple[int, int]]
) -> dict[Node, Odds]:
    """Where two near copies drive a third variable, either may be a second reading of the other."""
    lowered = {node: dict(own) for node, own in odds.items()}
    for node, own in lowered.items():
        links = [p for p in node.parents if p.cause != node.variable and not p.noise and own[p] > 0]
        for parent in links:
            if own[parent] < np.inf and any((parent.cause, p.cause) in copies for p in links):
                own[parent] = min(own[parent], _ONE_OF_TWO)
    return lowered


def _saturates(cause: np.ndarray, effect: np.ndarray) -> bool:
    """A cause may stand at a bound too, but its effect then stays on the line that led there."""
    highest = np.argsort(effect)[-max(_FEWEST_AT_TOP, round(_TOP * len(effect))) :]
    top = np.array([cause, effect])[:, highest]
    if top[1].std() >= _PINNED * top[0].std() or abs(_rank_correlation(top)) >= _UNMOVED:
        return False
    depth = top[1].min() - effect
    if (rising := (_BELOW[0] < depth) & (depth < _BELOW[1])).sum() < _FEWEST_AT_TOP:
        return False
    line = Polynomial.fit(effect[rising], cause[rising], 1)
    beyond = np.sign(line.deriv()(0)) * (top[0].mean() - line(top[1].mean()))
    return bool(beyond > np.std(cause[rising] - line(effect[rising])))


def _switches(cause: np.ndarray, effect: np.ndarray) -> bool:
    is_switch = len(np.unique(cause)) == 2 < len(np.unique(effect))
    return bool(is_switch and np.corrcoef(cause, effect)[0, 1] ** 2 > _CLUSTERED)


def _rank_correlation(pair: np.ndarray) -> float:
    """Spearman's, of (2, rows), and 0 where either is flat."""
    one, other = (ranks(own) - (len(own) + 1) / 2 for own in pair)
    return float(one @ other / np.sqrt((one @ one) * (other @ other) + 1))
