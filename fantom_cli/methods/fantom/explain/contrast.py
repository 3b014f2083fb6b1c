"""One variable in two regimes: how its mechanism changed and since when, or how it merely moved."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fantom_cli.core.graph import Kind
from fantom_cli.methods.fantom.graph.homogeneity import CLEAR, NOTABLE, Difference
from fantom_cli.methods.fantom.model.departures import Departures
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.readings import Readings
from fantom_cli.methods.fantom.stats.scaling import Scaling

_FAR = 4.0  # usual deviations, beyond which a row cannot be the earlier mechanism's
_SHOWN_ROWS = (60, 500)  # the fewest and most on either side of a switch, in `expected`
# A very steady gauge is thousands of deviations off after any restart. So beyond `_GROSS` of them,
# a deviation counts as at least this share of the variable's level.
_GROSS, _STEADIEST = 10.0, 0.01
# The weight, in a score, of the distance from the plain mean. It needs no graph, whose links within
# a row may point either way. At 1/2, one more of 37 incidents is ranked wrongly.
_PLAIN = 2 / 3


class Change(NamedTuple):
    """Of a variable's mechanism."""

    score: float
    onset: int
    values: dict[tuple[str, int | None], tuple[float, float]]  # before and after, by kind and cause
    expected: list[tuple[int, float, float]]  # a row, the old mechanism's value, and its deviation


class Movement(NamedTuple):
    """Of a variable's plain mean or spread, whatever moved it."""

    size: float  # in usual deviations
    kind: str
    before: float
    after: float


class Contrast:
    """`sides` masks the two regimes' rows, and `kinds` has their edges.

    A regime that was too brief to fit has no `new` mechanism.
    """

    def __init__(
        self,
        old: Mechanism,
        new: Mechanism | None,
        kinds: Sequence[np.ndarray],
        readings: Readings,
        sides: Sequence[np.ndarray],
    ) -> None:
        self.old, self.new, self.kinds, self.readings = old, new, kinds, readings
        self.values = readings.values[old.variable]
        self.judged = Departures.of(old, readings, sides[0], sides[1])
        self.prediction, self.departures, self.before, self.after, _ = self.judged

    def level_alone(self) -> Difference:
        """All that can be judged of a few rows."""
        _, nats = self.judged.shift(self.departures)
        return Difference("level", None, nats, nats, nats)

    def movement(self) -> Movement | None:
        before, after = self.values[self.before], self.values[self.after]
        size, nats = self.judged.shift(self.values)
        if nats > CLEAR and size > NOTABLE:
            return Movement(size, "level", before.mean(), after.mean())
        swings = self.values.copy()
        swings[self.before], swings[self.after] = before - before.mean(), after - after.mean()
        size, nats = self.judged.shift(np.abs(swings))
        if nats > CLEAR and size > NOTABLE and self.new is not None:
            return Movement(size, "spread", before.std(), after.std())
        return None

    def change(self, clear: list[Difference], earlier: np.ndarray, later: np.ndarray) -> Change:
        """Of the `clear` differences. `earlier` and `later` are the segments round the switch."""
        usual = self.judged.usual(self.departures)
        shown = later[: _SHOWN_ROWS[1]]
        shown = np.append(earlier[-max(_SHOWN_ROWS[0], len(shown)) :], shown)
        shown = shown[self.prediction.known[shown]]
        expected = self.values[shown] - self.departures[shown] + usual.mean
        return Change(
            self._score(),
            self._onset(earlier, later),
            {(d.kind, d.cause): self._values(d) for d in sorted(clear, key=self._precedence)},
            [(row, value, usual.deviation) for row, value in zip(shown, expected, strict=True)],
        )

    def _precedence(self, difference: Difference) -> tuple[bool, float]:
        """The largest first, but a changed link goes before the shift in level that it explains."""
        if difference.cause is None:
            return True, -difference.ratio
        before, after = self._values(difference)
        explained = (after - before) * self.readings.values[difference.cause, self.after].mean()
        shift = self.prediction.residual[self.after].mean()
        is_notable = abs(shift) > NOTABLE * self.prediction.scale[self.after].mean()
        return not (is_notable and 2 * explained * shift > shift**2), -difference.ratio

    def _values(self, difference: Difference) -> tuple[float, float]:
        if difference.kind == "level" or self.new is None:
            level = self.values[self.after].mean()
            shift = self.departures[self.after].mean() - self.departures[self.before].mean()
            return level - shift, level
        if difference.kind == "noise":
            later = self.new.predict_at(self.readings, self.after).residual
            return _deviation(self.prediction.residual[self.before]), _deviation(later)
        cause = self.old.variable if difference.cause is None else difference.cause
        return _strength(self.old, cause, self.kinds[0]), _strength(self.new, cause, self.kinds[1])

    def _score(self) -> float:
        """A geometric mean of how far the later rows lie from the earlier mean and mechanism.

        In an incident many mechanisms differ clearly, so size tells more than significance does.
        """
        level, sizes = self.values[self.before].mean(), []
        for series in (self.values, self.departures):
            usual = self.judged.usual(series)
            distance = np.abs(series[self.after] - usual.mean).mean()
            capped = _GROSS * np.tanh(distance / usual.deviation / _GROSS)
            sizes.append(max(capped, distance / np.hypot(usual.deviation, _STEADIEST * level)))
        return float(sizes[0] ** _PLAIN * sizes[1] ** (1 - _PLAIN))

    def _onset(self, earlier: np.ndarray, later: np.ndarray) -> int:
        """The switch, unless the likelihood ratio's running sum (Page, 1954) peaks elsewhere."""
        if self.new is None or not len(earlier):
            return int(later[0])
        earlier = earlier[-1 - len(earlier) // 4 :]  # the old mechanism was fitted to them
        rows = np.append(earlier, later)
        ratio = self.new.log_prob(self.new.predict_at(self.readings, rows))
        ratio -= self.old.log_prob(self.prediction.at(rows))
        # On a far level, a smooth variable's steps look as they did before, and the new mechanism
        # still remembers the old level.
        usual = self.judged.usual(self.departures)
        is_far = np.abs(self.departures[rows] - usual.mean) > _FAR * usual.deviation
        ratio[is_far] = np.fmax(ratio[is_far], 1)
        totals = np.nan_to_num(ratio)[::-1].cumsum()[::-1]
        totals[len(earlier)] += CLEAR * self.old.dependence
        return int(rows[totals.argmax()])


def _deviation(residuals: np.ndarray) -> float:
    return float(Scaling.fit(residuals).deviation) if np.ptp(residuals) else 0.0


def _strength(mechanism: Mechanism, cause: int, kinds: np.ndarray) -> float:
    """Summed over the lags that the graph lists; for a memory or an open link, over all fitted."""
    lags = set(np.flatnonzero(kinds[:, cause, mechanism.variable] == Kind.DIRECTED).tolist())
    if cause == mechanism.variable or not lags:
        lags |= {
            lag for source, lag, span in mechanism.basis.terms if source == cause and span == 1
        }
    return mechanism.strength(cause, lags)
