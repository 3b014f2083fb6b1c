"""What a fit is given: the recording, and each variable's parents."""

from typing import NamedTuple

import numpy as np

from fantom_cli.methods.fantom.model.basis import Term
from fantom_cli.methods.fantom.model.calendar import Calendar
from fantom_cli.methods.fantom.model.readings import Readings

FOLDS = 5  # successive parts of each regime's rows, of which a backtest holds back one at a time


class Outline(NamedTuple):
    """One variable, in the regimes that share its links. Each has its own level and noise."""

    variable: int
    regimes: tuple[int, ...]
    parents: tuple[Term, ...]  # its own lags included
    optional: tuple[int, ...] = ()  # further causes, whose terms enter by their evidence
    cycles: tuple[float, ...] = ()  # frequencies in turns a row
    trend: int = 0  # slow cosines that may stand for a drift


class Recording(NamedTuple):
    readings: Readings
    labels: np.ndarray  # (rows,) regimes, and -1 for a row that is in none
    folds: np.ndarray  # (rows,)
    calendar: Calendar
    inputs: tuple[int, ...]
    allowed: np.ndarray  # (lags, cause, effect) the edges that could be listed
    device: str

    @classmethod
    def of(
        cls,
        readings: Readings,
        labels: np.ndarray,
        inputs: tuple[int, ...],
        allowed: np.ndarray,
        device: str,
    ) -> "Recording":
        folds = np.zeros(len(labels), dtype=int)
        for regime in np.unique(labels):
            count = np.count_nonzero(inside := labels == regime)
            folds[inside] = np.arange(count) * FOLDS // count
        return cls(readings, labels, folds, Calendar.of(readings.seconds), inputs, allowed, device)
