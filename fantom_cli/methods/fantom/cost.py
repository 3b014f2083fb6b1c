"""A rough forecast of the default method's cost, fitted to runs on sparse simulations."""

from fantom_cli.methods.fantom.settings import EngineSettings

_REGIMES = 2  # not known before the fit


def estimate_cost(n_rows: int, n_variables: int, max_lag: int) -> tuple[float, float]:
    """Seconds on two fast cores with a sparse graph, and bytes at the peak."""
    candidates = _REGIMES * (max_lag + 1) * n_variables**2
    values, fitted = n_rows * n_variables, min(n_rows, _REGIMES * EngineSettings.max_rows)
    seconds = 5 + 2.5e-6 * values + 1.4e-4 * fitted * n_variables + 2.9e-4 * candidates
    return seconds, 5e8 + 110 * values + 800 * candidates
