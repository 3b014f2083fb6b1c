"""Where a model failed its backtest, which is stored beside it."""

from typing import NamedTuple

LEAST_COVERED = 0.8  # the share of the readings that a 95% band must hold


class Failure(NamedTuple):
    """The first horizon at which a variable's free run failed, and its figures there."""

    variable: int
    horizon: int
    trusted: int  # the horizon before it, or 0
    error: float  # as a multiple of a constant's
    covered: float

    @property
    def reason(self) -> str:
        ahead = f"{self.horizon:,} row{'s' if self.horizon > 1 else ''} ahead"
        if self.covered < LEAST_COVERED:
            return f"{ahead} its 95% band held {self.covered:.0%} of the readings"
        return f"{ahead} its error was {self.error:,.3g} times that of a constant"
