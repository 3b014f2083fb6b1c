"""Where a model failed its backtest, which is stored beside it."""

from typing import NamedTuple

LEAST_COVERED = 0.8  # of the readings, in a 95% band


class Failure(NamedTuple):
    """The first horizon at which a variable's free run failed, and its figures there."""

    variable: int
    horizon: int
    trusted: int  # the horizon before it, or 0
    error: float  # over that of a constant
    covered: float

    @property
    def reason(self) -> str:
        ahead = f"{self.horizon:,} row{'s' * (self.horizon > 1)} ahead"
        if self.covered < LEAST_COVERED:
            return f"{ahead} its 95% band held {self.covered:.0%} of the readings"
        return f"{ahead} its error was {self.error:,.3g} times that of a constant"
