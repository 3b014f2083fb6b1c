"""What is usual for one variable in one regime, and how surprising other rows are."""

from typing import Any, NamedTuple

import numpy as np

from fantom_cli.methods.fantom.diagnosis.equation import Equation
from fantom_cli.methods.fantom.diagnosis.readings import Readings
from fantom_cli.methods.fantom.diagnosis.signs import Leap, Least, Level, Size, jolts

_FEWEST_ROWS = 5
_TAIL_FREEDOM = 4
_PARTS: dict[str, Any] = {"equation": Equation, "level": Level, "size": Size, "leap": Leap}


class Gauge(NamedTuple):
    equation: Equation
    level: Level
    size: Size
    leap: Leap
    noise: float  # the shocks' deviation

    @classmethod
    def fit(
        cls, readings: Readings, equation: Equation, rows: np.ndarray, chance: float
    ) -> "Gauge | None":
        """None for a variable that was hardly read in these rows."""
        counts, floor = equation.counts(readings, rows), readings.resolution(equation.variable)
        if counts.sum() < _FEWEST_ROWS:
            return None
        shocks = equation.shocks(readings, rows)[counts]
        # Akaike's final prediction error: new rows are missed by more than the fitted ones.
        used = min(0.5, len(equation.weights) / len(shocks))
        shocks *= np.sqrt((1 + used) / (1 - used))
        level = Level.fit(equation.departures(readings, rows)[counts], floor, chance)
        size, leap = Size.fit(jolts(shocks), floor, chance), Leap.fit(jolts(shocks), floor)
        return cls(equation, level, size, leap, max(floor, float(shocks.std())))

    def judge(
        self, shocks: np.ndarray, counts: np.ndarray, runs: list[slice], least: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """(rows,) the surprise in nats, and the blame, from the equation's `shocks` and `counts`.

        An empty cell repeats the last answer. Both may be too low where the surprise is under
        `least` and the blame under twice that.
        """
        if not counts.any():
            return np.zeros(len(shocks)), np.zeros(len(shocks))
        sizes, departures = jolts(shocks[counts]), self.equation.remembered(shocks, runs)[counts]
        # The level's surprise has a ceiling, at which the larger departure is to blame.
        weight = 1 + np.abs(departures - self.level.centre) / self.level.cut
        wanted = Least(least, weight > 2)
        lasting = np.maximum(
            self.level.surprise(departures, wanted), self.size.surprise(sizes, wanted)
        )
        surprise = np.maximum(lasting, self.leap.surprise(sizes))
        if counts.all():
            return surprise, surprise * weight
        latest = counts.cumsum()
        return np.append(0, surprise)[latest], np.append(0, surprise * weight)[latest]

    def misfit(self, shocks: np.ndarray, readings: Readings) -> np.ndarray:
        """(rows,) the shocks' negative log-likelihood, with heavy tails."""
        squares = (shocks / self.noise) ** 2
        losses = np.log(self.noise) + (_TAIL_FREEDOM + 1) / 2 * np.log1p(squares / _TAIL_FREEDOM)
        return losses * readings.seen[self.equation.variable]

    def record(self) -> dict[str, Any]:
        parts = {part: getattr(self, part)._asdict() for part in _PARTS}
        flat = {f"{part}_{key}": value for part in parts for key, value in parts[part].items()}
        return flat | {"noise": self.noise}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Gauge":
        parts = {
            part: kind(*(record[f"{part}_{key}"] for key in kind._fields))
            for part, kind in _PARTS.items()
        }
        return cls(**parts, noise=record["noise"])
