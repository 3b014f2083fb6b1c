"""How one variable's equation differs between two regimes: level, noise, links and memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from fantom_cli.methods.fantom.diagnosis.equation import Equation
from fantom_cli.methods.fantom.diagnosis.readings import Readings
from fantom_cli.methods.fantom.diagnosis.wander import Wander, student_surprise
from fantom_cli.methods.fantom.fitting.evidence import block_sums

Kind = Literal["level", "noise", "link", "memory"]

_ROWS_TO_REFIT, _ROWS_PER_WEIGHT = 30, 5  # with fewer, only the level can be judged
# A very steady gauge is thousands of deviations off after any restart. So beyond `_GROSS` of them,
# a deviation counts as at least this share of the variable's level.
_GROSS, _STEADIEST = 10.0, 0.01
_WILD = 5.0  # usual sizes, at which a shock is cut off when the noise is measured


class Difference(NamedTuple):
    kind: Kind
    cause: int | None
    before: float  # in the data's units
    after: float
    size: float  # how far it moves the variable, in the earlier regime's usual deviations
    surprise: float  # minus the log of the chance of such a difference where there is none


@dataclass(frozen=True)
class Contrast:
    readings: Readings
    old: Equation  # fitted to `before`
    before: np.ndarray  # rows
    after: np.ndarray

    @cached_property
    def new(self) -> Equation | None:
        """None where the later regime is too brief to fit."""
        needed = max(_ROWS_TO_REFIT, _ROWS_PER_WEIGHT * len(self.old.weights))
        enough = len(self.read(self.after)) >= needed
        return self.old.refitted(self.readings, self.after) if enough else None

    @cached_property
    def departures(self) -> np.ndarray:
        """(all rows,) from the old equation. NaN outside the two regimes and where unread."""
        both = np.sort(np.concatenate([self.before, self.after]), kind="stable")
        found = np.full(len(self.readings.start), np.nan)
        found[both] = self.old.departures(self.readings, both)
        found[self.before] = self.old.departures(self.readings, self.before)
        return np.where(self.readings.seen[self.old.variable], found, np.nan)

    @cached_property
    def usual(self) -> Wander:
        return Wander.of(self.departures[self.read(self.before)], self.floor)

    @cached_property
    def floor(self) -> float:
        return self.readings.resolution(self.old.variable)

    @property
    def _values(self) -> np.ndarray:
        return self.readings.values[self.old.variable]

    def read(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.old.counts(self.readings, rows)]

    @property
    def can_be_judged(self) -> bool:
        return len(self.read(self.before)) > 2 and len(self.read(self.after)) > 0

    def score(self) -> float:
        """The geometric mean of how far the later rows lie from the earlier mean and equation.

        In an incident many mechanisms differ clearly, so size tells more than significance does.
        """
        variable, after = self.old.variable, self.read(self.after)
        own = Wander.of(self._values[self.read(self.before)], self.floor)
        level = own.mean + self.readings.centre[variable] / self.readings.unit[variable]
        sizes = []
        for values, usual in ((self._values, own), (self.departures, self.usual)):
            distance = np.abs(values[after] - usual.mean).mean()
            capped = _GROSS * np.tanh(distance / usual.deviation / _GROSS)
            sizes.append(max(capped, distance / np.hypot(usual.deviation, _STEADIEST * level)))
        return float(np.sqrt(np.prod(sizes)))

    def differences(self) -> Iterator[Difference]:
        """Of the variable's own mechanism, clear or not."""
        yield self._level(self.departures)
        if self.new is not None:
            yield self._noise(self.new)
            yield from self._slopes(self.new)

    def movements(self) -> list[Difference]:
        """Of the variable's plain mean and spread, whatever moved them."""
        found = [self._level(self._values)]
        if self.new is not None:
            sides = (self._values[self.read(rows)] for rows in (self.before, self.after))
            found.append(self._spread(*(side - side.mean() for side in sides)))
        return found

    def _level(self, offsets: np.ndarray) -> Difference:
        """`offsets` (all rows,) are the variable less whatever is to be allowed for."""
        after = self.read(self.after)
        usual = Wander.of(offsets[self.read(self.before)], self.floor)
        shift, error = offsets[after].mean() - usual.mean, usual.error(len(after))
        if self.new is not None:  # a noisier regime's mean is less sure
            later = Wander.of(offsets[after])
            quick = np.diff(offsets[after]).var() / 2 * min(later.span, usual.span) / len(after)
            error = max(error, np.sqrt(quick))
        surprise = float(student_surprise(shift / error, usual.freedom))
        centre, unit = (
            own[self.old.variable] for own in (self.readings.centre, self.readings.unit)
        )
        level = centre + unit * self._values[after].mean()
        size = abs(shift) / usual.deviation
        return Difference("level", None, level - unit * shift, level, size, surprise)

    def _noise(self, new: Equation) -> Difference:
        sides = ((self.old, self.before), (new, self.after))
        return self._spread(*(own.shocks(self.readings, self.read(rows)) for own, rows in sides))

    def _spread(self, *sides: np.ndarray) -> Difference:
        """Each side is (rows,) round 0."""
        sizes = [np.minimum(np.abs(side), _WILD * 1.25 * np.abs(side).mean()) for side in sides]
        before, after = (max(self.floor, np.sqrt(np.mean(own**2))) for own in sizes)
        old, new = (Wander.of(own / (own.mean() + 1e-300)) for own in sizes)
        error = np.hypot(*(own.deviation * np.sqrt(own.span / own.n_rows) for own in (old, new)))
        ratio = np.log(max(self.floor, sizes[1].mean()) / max(self.floor, sizes[0].mean()))
        surprise = float(student_surprise(ratio / error, min(old.freedom, new.freedom)))
        unit = self.readings.unit[self.old.variable]
        size = abs(after - before) / before
        return Difference("noise", None, unit * before, unit * after, size, surprise)

    def _slopes(self, new: Equation) -> Iterator[Difference]:
        """A cause's lags are judged together, and its slope is their sum."""
        old, units = self.old, self.readings.unit
        (first, inputs, noise), (second, later_inputs, _) = (
            self._doubt(own, rows) for own, rows in ((old, self.before), (new, self.after))
        )
        for cause in np.unique(old.causes).tolist():
            terms = np.flatnonzero(old.causes == cause)
            gap, block = (new.weights - old.weights)[1 + terms], np.ix_(terms, terms)
            squares = min(
                gap @ np.linalg.pinv(a[block] + b[block], hermitian=True) @ gap
                for a, b in zip(first, second, strict=True)
            )
            # A slope means something only as far as its cause moves in both regimes.
            moved = min(gap @ own[block] @ gap for own in (inputs, later_inputs))
            unit = units[old.variable] / units[cause]
            before, after = (unit * own.weights[1 + terms].sum() for own in (old, new))
            yield Difference(
                "memory" if cause == old.variable else "link",
                None if cause == old.variable else cause,
                before,
                after,
                np.sqrt(max(moved, 0)) / noise,
                -float(stats.chi2.logsf(min(squares, 1000), len(terms))),
            )

    def _doubt(
        self, equation: Equation, rows: np.ndarray
    ) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray, float]:
        """Two covariances of the slopes, that of the inputs, and the noise's deviation.

        The first takes rows as independent, and the second only blocks of time.
        """
        rows = equation.fitted_rows(self.readings, rows)
        design, shocks = (
            equation.design(self.readings, rows)[1:],
            equation.shocks(self.readings, rows),
        )
        design -= design.mean(1, keepdims=True)
        gram, noise = design @ design.T, max(self.floor, float(shocks.std()))
        inverse = np.linalg.inv(gram + np.diag(1e-6 * gram.diagonal() + 1e-18))
        pulls = inverse @ block_sums(design * shocks)
        return (inverse * noise**2, pulls @ pulls.T), gram / len(rows), noise
