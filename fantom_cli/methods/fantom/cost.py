"""A forecast of the default method's cost, before the density of the graphs is known."""

from typing import NamedTuple

from fantom_cli.methods.fantom.settings import EngineSettings

_REGIMES = 2  # not known before the fit
_DENSE = 6  # times the search's work on a sparse simulation: a hydraulic rig's and an EEG's


class Cost(NamedTuple):
    least_seconds: float  # of the whole command, on two cores of a 2.6 GHz Xeon
    most_seconds: float
    peak_bytes: float


def search_seconds(n_rows: int, n_variables: int) -> float:
    """Unmeasured, for sparse graphs. Screening makes a variable's cost grow with their number."""
    fitted = min(n_rows, _REGIMES * EngineSettings.max_rows)
    return 6e-5 * fitted * n_variables * (1 + n_variables / 400)


def estimate_cost(n_rows: int, n_variables: int, max_lag: int) -> Cost:
    candidates, values = _REGIMES * (max_lag + 1) * n_variables**2, n_rows * n_variables
    reading, search = 6 + 4e-6 * values, search_seconds(n_rows, n_variables)
    memory = 9e8 + 130 * values + 2500 * candidates
    return Cost(reading + search, 2 * reading + _DENSE * search, memory)
