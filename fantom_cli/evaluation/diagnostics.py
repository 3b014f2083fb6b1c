"""Checks of a finished fit that hold for any method: what its graphs leave unexplained."""

from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.result import Result
from fantom_cli.core.series import Series, standardised
from fantom_cli.evaluation import heldout
from fantom_cli.evaluation.matching import labels_in_time_order
from fantom_cli.methods.lag_choice import LONGEST_LAG, late_links

MIN_ROWS = 30  # fewer say nothing of a column's spread or shape
NAMES_IN_A_WARNING = 8
LAG_ADVICE = "Try max_lag="
# The kinds of background that tie a variable to the distant past.
LINGERING = ("memory", "trend", "cycle", "hidden_driver", "sensor_noise")


def diagnose(
    series: Series, result: Result, check_lag: bool = True
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The table `residuals`, where the method gives a graph, and warnings in plain words."""
    labels = labels_in_time_order(result, series)
    series = heldout.varying(series)
    warnings = _flat_in_a_regime(series, labels)
    if not result.run.get("has_graph", True) or not series.n_variables:
        return {}, warnings
    if check_lag and not any(LAG_ADVICE in text for text in result.warnings):
        warnings += _lag_too_short(series, labels, result)
    residuals = _residual_table(series, labels, result)
    return ({"residuals": residuals} if len(residuals) else {}), warnings


def lingering(result: Result) -> set[str]:
    """The variables whose autocorrelation the method has modelled as background."""
    table = result.tables.get("background")
    return set() if table is None else set(table.loc[table["kind"].isin(LINGERING), "variable"])


def _flat_in_a_regime(series: Series, labels: np.ndarray) -> list[str]:
    warnings = []
    for regime in np.unique(labels[labels >= 0]):
        values = series.values[labels == regime]
        flat = np.array(series.names)[np.fmax.reduce(values) == np.fmin.reduce(values)]
        if len(flat) and len(values) >= MIN_ROWS:
            names = ", ".join(f"'{name}'" for name in flat[:NAMES_IN_A_WARNING])
            if len(flat) > NAMES_IN_A_WARNING:
                names += f" and {len(flat) - NAMES_IN_A_WARNING} more"
            warnings.append(
                f"Flat throughout regime {regime}, though not elsewhere: {names}. A column that "
                "does not move shows no causes or effects; check for a stuck or idle sensor."
            )
    return warnings


def _lag_too_short(series: Series, labels: np.ndarray, result: Result) -> list[str]:
    max_lag, modelled = result.run["max_lag"], lingering(result)
    links = late_links(series, max_lag, labels)
    links = [link for link in links if not {link.cause, link.effect} & modelled]
    if not links:
        return []
    cause, effect, lag, correlation = links[0]
    source = "its own value" if cause == effect else f"'{cause}'"
    return [
        f"The residuals stay autocorrelated beyond max_lag={max_lag}: '{effect}' still follows "
        f"{source} at lag {lag} (partial correlation {correlation:.2f}), so edges may be missing "
        f"or spurious. {LAG_ADVICE}{links[-1].lag}."
    ]


def _residual_table(series: Series, labels: np.ndarray, result: Result) -> pd.DataFrame:
    usable = heldout.scored_rows(series, result.run["max_lag"])
    limit = int(np.clip(40_000 // series.n_variables, 1_000, 4_000))
    records = []
    for regime in np.unique(labels[labels >= 0]):
        rows = heldout.sample_rows(usable[labels[usable] == regime], limit)
        if len(rows) < MIN_ROWS:
            continue
        # This clock jumps by more than any lag at a break or a gap, so no pair of rows spans one.
        jumps = (np.diff(rows, prepend=0) != 1) | np.isin(rows, series.breaks)
        clock = np.cumsum(1 + LONGEST_LAG * jumps)
        for column, parents in enumerate(heldout.found_parents(result, regime, series.names)):
            inputs = heldout.parent_values(series, rows, parents)
            target = series.values[rows, column]
            seen = ~np.isnan(target) & ~np.isnan(inputs).any(axis=1)
            if seen.sum() < MIN_ROWS or np.ptp(target[seen]) == 0:
                continue
            target = standardised(target[seen, None])[:, 0]
            fit = heldout.refit(inputs[seen], target, heldout.block_folds(len(target)))
            described = _describe(fit, clock[seen])
            records.append({"regime": int(regime), "variable": series.names[column]} | described)
    return pd.DataFrame(records)


def _describe(fit: heldout.HeldOut, clock: np.ndarray) -> dict[str, Any]:
    """A line of the table, from the refit of a standardised column at the increasing `clock`."""
    noise = fit.residual / fit.scale
    noise = (noise - noise.mean()) / max(noise.std(), 1e-12)
    correlations = []
    for lag in range(1, LONGEST_LAG + 1):
        later = np.searchsorted(clock[:-1], clock + lag)
        paired = clock[later] == clock + lag
        correlations.append((noise * noise[later]) @ paired / max(paired.sum(), len(noise) / 2))
    strongest = int(np.argmax(np.abs(correlations)))
    skewness, excess_kurtosis = np.mean(noise**2 * noise), np.mean((noise**2) ** 2) - 3
    return {
        "rows": len(noise),
        "explained": max(0.0, 1 - np.mean(fit.residual**2)),
        "spread_ratio": np.divide(*np.quantile(fit.scale, [0.9, 0.1])),
        "autocorrelation": np.clip(correlations[strongest], -1, 1),
        "autocorrelation_lag": strongest + 1,
        "skewness": skewness,
        "excess_kurtosis": excess_kurtosis,
        "shape": _shape(skewness, excess_kurtosis, len(noise)),
    }


def _shape(skewness: float, excess_kurtosis: float, n_rows: int) -> str:
    """A departure from the Gaussian counts if it is both sizeable and three standard errors."""
    error = (6 / n_rows) ** 0.5
    if abs(skewness) > max(0.5, 3 * error):
        return "skewed"
    if excess_kurtosis > max(1.0, 6 * error):
        return "heavy tails"
    if excess_kurtosis < -max(0.5, 6 * error):
        return "light tails"
    return "near Gaussian"
